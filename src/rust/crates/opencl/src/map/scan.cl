// Cumulative sums and their kin, by reduce-then-scan (Merrill and Grimshaw, "Parallel scan for
// stream architectures", 2009). Segments and their `lanes` are those of reduce.cl. Where segments
// are few, they are cut into slices: `reduce` gives each slice's total, `carry` turns those into
// the total before each slice, and `scan` goes on from there.

// Its size keeps neighbouring work-items in different banks of local memory.
typedef struct {
  Accumulator state;
  long gap;
} Shared;

// The state of all lanes before this one, which are `stride` work-items apart, by Sklansky's scan.
// The last lane's place in `shared` is not read, and not written before the first barrier.
Accumulator before(local Shared *shared, Accumulator state, uint lane, uint lanes,
    uint stride) {
  for (uint gap = 1; gap < lanes; gap *= 2) {
    const uint offset = lane & (2 * gap - 1);
    if (offset == gap - 1) shared[ITEM].state = state;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (offset >= gap) state = merge(shared[ITEM - (offset - gap + 1) * stride].state, state);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  shared[ITEM].state = state;
  barrier(CLK_LOCAL_MEM_FENCE);
  state = empty();
  if (lane > 0) state = shared[ITEM - stride].state;
  return state;
}

// A work-group for each segment.
KERNEL carry(LAUNCH, uint slices, global Accumulator *partials) {
  local Shared shared[ITEMS];
  COUNT_LAUNCH;
  partials += (ulong)GROUP * slices;
  const uint share = (slices + ITEMS - 1) / ITEMS, end = min(slices, (ITEM + 1) * share);
  Accumulator state = empty();
  #pragma unroll 1
  for (uint slice = ITEM * share; slice < end; slice++) state = merge(state, partials[slice]);
  state = before(shared, state, ITEM, ITEMS, 1);
  #pragma unroll 1
  for (uint slice = ITEM * share; slice < end; slice++) {
    const Accumulator own = partials[slice];
    partials[slice] = state;
    state = merge(state, own);
  }
}

// Replaces BATCH elements by their running results, where none is missing or extreme.
bool scan_all(Accumulator *state, real *held) {
  Accumulator next = *state;
  bool is_plain = BATCH > 1 && !next.missing;
#if ADDS && IS_REAL
  UNROLL for (uint i = 0; i < BATCH; i++) {
    const real sum = next.a + held[i], taken = sum - next.a;
    next.b += (next.a - (sum - taken)) + (held[i] - taken);
    next.a = sum;
    held[i] = sum + next.b;
  }
  is_plain &= !next.power && isfinite(next.b);
#elif defined(REDUCE_Prod)
  // The power of two must be a factor that leaves all results in range.
  is_plain &= next.count > 0 && isfinite(next.a) && abs(next.b) < (sizeof(real) == 8 ? 400 : 40);
  const real scale = ldexp(C(1.0), (int)next.b);
  UNROLL for (uint i = 0; i < BATCH; i++) {
    is_plain &= IS_MODERATE(held[i]);
    next.a *= held[i];
    held[i] = next.a * scale;
  }
  int exponent;
  next.a = frexp(next.a, &exponent);
  next.b += exponent;
#else
  UNROLL for (uint i = 0; i < BATCH; i++) {
    is_plain &= !MISSING(held[i]);
#if ADDS
    next.a += held[i];
    held[i] = abs(next.a) > INT_MAX ? NA_int : next.a;
#else
    held[i] = next.a = (i == 0 && !next.count) || BEATS(held[i], next.a) ? held[i] : next.a;
#endif
  }
#endif
  if (is_plain) state->a = next.a, state->b = next.b, state->count += BATCH;
  return is_plain;
}

// A work-item takes RUN neighbours in a segment. They pass through local memory, so that global
// memory is read and written in order. Each segment becomes a column of the result.
KERNEL scan(LAUNCH, uint segments, ulong depth, ulong slice_depth, uint slices, uint lanes, GRID,
            PARAMETERS, global const Accumulator *partials, global result *out) {
  local Shared shared[ITEMS];
  local real tile[ITEMS * (RUN + 1)];
  COUNT_LAUNCH;
#ifdef MARGIN_All
  lanes = ITEMS;
#endif
  const uint lane_bits = 31 - clz(lanes), height = ITEMS >> lane_bits;
  const uint stride = IS_CONTIGUOUS ? 1 : height, width = lanes * RUN;
  const uint lane = IS_CONTIGUOUS ? ITEM & (lanes - 1) : ITEM / height;
  const uint bands = (segments + height - 1) / height, slice = GROUP / bands;
  const uint band = (GROUP - slice * bands) * height;
  const uint own = min(band + (IS_CONTIGUOUS ? ITEM >> lane_bits : ITEM % height), segments - 1);
  // In the order of the result, the tile's element `at` is in this segment, this far on, and here.
  #define SEGMENT(at) ((at) / RUN >> lane_bits)
  #define INDEX(at) ((at) & (width - 1))
  #define SLOT(at) tile[(IS_CONTIGUOUS ? (at) / RUN : INDEX(at) / RUN * height + SEGMENT(at)) * \
                        (RUN + 1) + (at) % RUN]
  #define OWN(i) tile[ITEM * (RUN + 1) + (i)]

  ulong flags = 0;
  ulong target;
  // The last lane hands the state from tile to tile. Mesa 22 loses it if each lane keeps a copy.
  const uint last_lane = ITEM + (lanes - 1 - lane) * stride;
  if (ITEM == last_lane) shared[ITEM].state = empty();
  if (ITEM == last_lane && slice > 0) shared[ITEM].state = partials[(ulong)own * slices + slice];
  const ulong end = min((slice + 1UL) * slice_depth, depth);
  // Where registers hold a whole tile, the next one is under way while this one is scanned.
  #define AHEAD (LOADS == RUN)
  real loaded[LOADS];
  #define LOAD(first, done) UNROLL for (uint i = 0; i < LOADS; i++) { \
    const uint at = ((done) + i) * ITEMS + ITEM, last = min((ulong)width, end - (first)) - 1; \
    const uint segment = IS_CONTIGUOUS ? min(band + SEGMENT(at), segments - 1) : own; \
    const ulong index = (first) + min(IS_CONTIGUOUS ? INDEX(at) : lane * RUN + (done) + i, last); \
    loaded[i] = EVALUATE_IN(segment, index); }
  if (AHEAD) LOAD(slice * slice_depth, 0)
  for (ulong first = slice * slice_depth; first < end; first += width) {
    const uint last = min((ulong)width, end - first) - 1;
    #pragma unroll 1
    for (uint done = 0; done < RUN; done += LOADS) {
      if (!AHEAD) LOAD(first, done)
      UNROLL for (uint i = 0; i < LOADS; i++) {
        if (IS_CONTIGUOUS) SLOT((done + i) * ITEMS + ITEM) = loaded[i];
        else OWN(done + i) = loaded[i];
      }
    }
    if (AHEAD && first + width < end) LOAD(first + width, 0)
    barrier(CLK_LOCAL_MEM_FENCE);

    // Unrolling these loops would take so many registers that few work-groups could run at once.
    real held[BATCH];
    Accumulator state = empty();
    #pragma unroll 1
    for (uint done = 0; done < RUN; done += BATCH) {
      UNROLL for (uint i = 0; i < BATCH; i++) held[i] = OWN(done + i);
      if (absorb_all(&state, held, 0, 1)) continue;
      #pragma unroll 1
      for (uint i = done; i < done + BATCH; i++) state = absorb(state, OWN(i), 0);
    }
    const Accumulator carried = shared[last_lane].state;
    state = merge(carried, before(shared, state, lane, lanes, stride));
    #pragma unroll 1
    for (uint done = 0; done < RUN; done += BATCH) {
      UNROLL for (uint i = 0; i < BATCH; i++) held[i] = OWN(done + i);
      if (scan_all(&state, held)) {
        UNROLL for (uint i = 0; i < BATCH; i++) OWN(done + i) = held[i];
        continue;
      }
      #pragma unroll 1
      for (uint i = done; i < done + BATCH; i++) {
        state = absorb(state, OWN(i), 0);
        OWN(i) = finish(state, false, &flags);
      }
    }
    if (ITEM == last_lane) shared[ITEM].state = state;
    barrier(CLK_LOCAL_MEM_FENCE);

    #pragma unroll 4
    for (uint i = 0; i < RUN; i++) {
      const uint at = i * ITEMS + ITEM, segment = band + SEGMENT(at);
      if (segment < segments && INDEX(at) <= last)
        out[segment * depth + first + INDEX(at)] = SLOT(at);
    }
    if (!IS_CONTIGUOUS) barrier(CLK_LOCAL_MEM_FENCE);
  }
  REPORT(flags);
  CHECK_LOOPS;
}
