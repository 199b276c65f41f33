// The nearest rows of y for each row of x. A work-item takes one row of x and one slice of y, and
// keeps its neighbours in a heap whose root is the farthest. The heaps lie side by side, as
// [place][slice][row]. A quick sum, or the products, rule most rows out; the rest get `exactly`.
#define BITS(distance) JOIN(BITS_, real)(distance)
#define BITS_float as_uint
#define BITS_double as_ulong
#define EPSILON JOIN(EPSILON_, real)
#define EPSILON_float FLT_EPSILON
#define EPSILON_double DBL_EPSILON
// NA has the highest bits of any distance, and of any index.
#define IS_FARTHER(distance, index, other, other_index) \
  (BITS(distance) > BITS(other) || (BITS(distance) == BITS(other) && (index) > (other_index)))

// Puts a neighbour in the place of the farthest, in a heap of `count` places `stride` apart.
void replace_root(global real *distances, global uint *indices, ulong stride, uint count,
    real distance, uint index) {
  ulong at = 0;
  for (uint child = 1; child < count; child = 2 * child + 1) {
    ulong next = child * stride;
    if (child + 1 < count &&
        IS_FARTHER(distances[next + stride], indices[next + stride],
                   distances[next], indices[next]))
      child++, next += stride;
    if (!IS_FARTHER(distances[next], indices[next], distance, index)) break;
    distances[at] = distances[next], indices[at] = indices[next];
    at = next;
  }
  distances[at] = distance, indices[at] = index;
}

// A sum beyond this cannot be that of a distance up to `farthest`.
real limit_of(real farthest) {
#ifdef METRIC_Euclidean
  farthest *= farthest;
#endif
  return farthest * (1 + 16 * EPSILON) + JOIN(LEAST_, real);
}

// A launch goes on for `length` rows of each slice, after the first `done`. The first slice's heap
// starts with the earlier neighbours, and the farthest of those is a bound for all.
KERNEL search_slices(LAUNCH, uint m, uint n, uint k, uint count, uint start, uint width,
                     uint own_row, uint slices, uint slice_length, uint done, uint length,
                     float doubt, global const real *x, global const real *y,
                     global const uint *earlier_indices, global const real *earlier_distances,
                     OPTIONAL_INPUTS global uint *indices, global real *distances) {
  COUNT_LAUNCH;
  const uint id = GROUP * ITEMS + ITEM, row = id % m, slice = id / m;
  if (slice >= slices) return;
  const ulong stride = (ulong)slices * m;
  indices += id, distances += id;
  for (uint place = 0; done == 0 && place < count; place++) {
    const ulong from = row + (count - 1UL - place) * m;
    // R's own NA has other bits than ours.
    distances[place * stride] =
        slice || isnan(earlier_distances[from]) ? NA(real) : earlier_distances[from];
    indices[place * stride] = slice ? (uint)NA_int : earlier_indices[from];
  }
  const real bound = earlier_distances[row + (count - 1UL) * m];
  real limit = limit_of(fmin(bound, distances[0]));
  const uint begin = start + slice * slice_length + done;
  const uint end = min(begin + min(length, slice_length - done), start + width);
  for (uint first = begin; first < end; first += COLUMNS) {
    real held[COLUMNS];
#if USES_PRODUCTS
    UNROLL for (uint i = 0; i < COLUMNS; i++) {
      const uint col = min(first + i, end - 1);
      const real lengths = x_lengths[row] + y_lengths[col];
      const real least = lengths - 2 * products[row + (ulong)(col - start) * m] - doubt * lengths;
      held[i] = IS_IN_RANGE(lengths) ? least : 0;
    }
#else
    sum_terms(x + row, y, m, n, k, first, held);
#endif
    uint candidates = 0;
    UNROLL for (uint i = 0; i < COLUMNS; i++) candidates |= (uint)!(held[i] > limit) << i;
    for (; candidates; candidates &= candidates - 1) {
      const uint col = first + 31 - clz(candidates & -candidates);
      if (col >= end || (own_row && own_row + row == col + 1)) continue;
      const real distance = exactly(x + row, y + col, m, n, k);
      if (!IS_FARTHER(distances[0], indices[0], distance, col + 1)) continue;
      replace_root(distances, indices, stride, count, distance, col + 1);
      limit = limit_of(fmin(bound, distances[0]));
    }
  }
  CHECK_LOOPS;
}

// Gives the first slice's heap the others' neighbours, and empties it from the far end.
KERNEL merge_heaps(LAUNCH, uint m, uint count, uint slices, global uint *indices,
                   global real *distances, global uint *out_indices, global real *out_distances) {
  COUNT_LAUNCH;
  const uint row = GROUP * ITEMS + ITEM;
  if (row >= m) return;
  const ulong stride = (ulong)slices * m;
  indices += row, distances += row;
  for (uint slice = 1; slice < slices; slice++) {
    for (uint place = 0; place < count; place++) {
      const ulong at = place * stride + slice * m;
      if (IS_FARTHER(distances[0], indices[0], distances[at], indices[at]))
        replace_root(distances, indices, stride, count, distances[at], indices[at]);
    }
  }
  while (count-- > 0) {
    out_indices[row + (ulong)count * m] = indices[0];
    out_distances[row + (ulong)count * m] = distances[0];
    replace_root(distances, indices, stride, count, distances[count * stride],
                 indices[count * stride]);
  }
  CHECK_LOOPS;
}
