// Distances between the rows of x (m x k) and y (n x k); a work-group takes ITEMS rows of COLUMNS
// columns. The host defines one METRIC_*, and USES_PRODUCTS where a matrix product gives most
// distances, as |x - y|^2 = |x|^2 + |y|^2 - 2 x.y.
//
// Direct sums run in base R's order and round as its do, so that ties stay ties.
#pragma OPENCL FP_CONTRACT OFF

#if defined(METRIC_Maximum)
#define WITH(total, gap) ((gap) > (total) || isnan(gap) ? (gap) : (total))
#elif defined(METRIC_Manhattan)
#define WITH(total, gap) ((total) + (gap))
#else
#define WITH(total, gap) ((total) + (gap) * (gap))
#endif

#ifdef METRIC_Euclidean
#define FINISHED(total) sqrt(total)
#else
#define FINISHED(total) (total)
#endif

// Whether a sum of squares has lost nothing to the ends of the type's range.
#define IS_IN_RANGE(total) ((total) > JOIN(LEAST_, real) && isfinite(4 * (total)))
#define LEAST_float 0x1p-100f
#define LEAST_double 0x1p-960

// Leaves out the differences that are missing, and multiplies the others by `scale`.
real total_of(global const real *x, global const real *y, uint m, uint n, uint k, real scale) {
  real total = 0;
  uint count = 0;
  for (uint at = 0; at < k; at++) {
    const real gap = fabs(x[(ulong)at * m] - y[(ulong)at * n]) * scale;
    if (isnan(gap)) continue;
    count++;
    total = WITH(total, gap);
  }
#ifndef METRIC_Maximum
  if (count < k) total /= (real)count / k;
#endif
  return count ? total : NA(real);
}

real exactly(global const real *x, global const real *y, uint m, uint n, uint k) {
  const real total = total_of(x, y, m, n, k, 1);
  if (isnan(total)) return total;
#ifdef METRIC_Euclidean
  // Base R has a double's range for the squares of floats.
  if (sizeof(real) == 4 && !IS_IN_RANGE(total)) {
    const real scale = total > 1 ? 0x1p-84f : 0x1p84f;
    return sqrt(total_of(x, y, m, n, k, scale)) * (total > 1 ? 0x1p84f : 0x1p-84f);
  }
#endif
  return FINISHED(total);
}

// OPTIONAL_INPUTS is these, or nothing.
#define PRODUCTS_AND_LENGTHS global const real *restrict products, \
  global const real *restrict x_lengths, global const real *restrict y_lengths

KERNEL distances(LAUNCH, uint m, uint n, uint k, uint packed, global const real *x,
                 global const real *y, OPTIONAL_INPUTS global real *restrict out) {
  COUNT_LAUNCH;
  const uint bands = (m + ITEMS - 1) / ITEMS;
  const uint row = GROUP % bands * ITEMS + ITEM, first = GROUP / bands * COLUMNS;
  if (row >= m || (packed && row <= first)) return;
  real held[COLUMNS] = {0};
#if USES_PRODUCTS
  UNROLL for (uint i = 0; i < COLUMNS; i++)
    held[i] = products[row + (ulong)min(first + i, n - 1) * m];
#else
  for (uint at = 0; at < k; at++) {
    const real own = x[row + (ulong)at * m];
    UNROLL for (uint i = 0; i < COLUMNS; i++) {
      const real gap = fabs(own - y[min(first + i, n - 1) + (ulong)at * n]);
      held[i] = WITH(held[i], gap);
    }
  }
#endif
  for (uint i = 0; i < COLUMNS; i++) {
    const ulong col = first + i;
    if (col >= n || (packed && row <= col)) break;
#if USES_PRODUCTS
    const real lengths = x_lengths[row] + y_lengths[col], total = lengths - 2 * held[0];
    const bool is_trusted = total > TRUSTED_SHARE * lengths && IS_IN_RANGE(lengths);
#else
    const real total = held[0];
    const bool is_trusted = sizeof(real) == 8 ? !isnan(total) : IS_IN_RANGE(total);
#endif
    UNROLL for (uint next = 1; next < COLUMNS; next++) held[next - 1] = held[next];
    out[row + col * m - (packed ? (col + 1) * (col + 2) / 2 : 0)] =
      is_trusted ? FINISHED(total) : exactly(x + row, y + col, m, n, k);
  }
  CHECK_LOOPS;
}
