// Cumulative sums and their kin, by reduce-then-scan (Merrill and Grimshaw, "Parallel scan for
// stream architectures", 2009). The positions are cut into slices of whole tiles of ITEMS * RUN.
// `reduce` gives each slice's total, `carry` turns those into the total before each slice, and
// `scan` goes on from there.

// The state of all work-items before this one, by Hillis and Steele's scan.
Accumulator before(local Accumulator *shared, Accumulator state) {
  for (uint gap = 1; gap < ITEMS; gap *= 2) {
    shared[ITEM] = state;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ITEM >= gap) state = merge(shared[ITEM - gap], state);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  shared[ITEM] = state;
  barrier(CLK_LOCAL_MEM_FENCE);
  state = empty();
  if (ITEM > 0) state = shared[ITEM - 1];
  return state;
}

// One work-group.
KERNEL carry(LAUNCH, uint slices, global Accumulator *partials) {
  local Accumulator shared[ITEMS];
  COUNT_LAUNCH;
  const uint share = (slices + ITEMS - 1) / ITEMS, end = min(slices, (ITEM + 1) * share);
  Accumulator state = empty();
  for (uint slice = ITEM * share; slice < end; slice++) state = merge(state, partials[slice]);
  state = before(shared, state);
  for (uint slice = ITEM * share; slice < end; slice++) {
    const Accumulator own = partials[slice];
    partials[slice] = state;
    state = merge(state, own);
  }
}

// A work-item takes RUN neighbours. They pass through local memory, so that global memory is read
// and written in order.
KERNEL scan(LAUNCH, ulong positions, ulong slice_depth, GRID, PARAMETERS,
            global const Accumulator *partials, global result *out) {
  local Accumulator shared[ITEMS], carried;
  local union { real element; result reduced; } tile[ITEMS * (RUN + 1)];
  COUNT_LAUNCH;
  #define PADDED(index) tile[(index) + (index) / RUN]
  ulong flags = 0;
  ulong target;
  if (ITEM == 0) carried = empty();
  if (ITEM == 0 && GROUP > 0) carried = partials[GROUP];
  const ulong end = min((GROUP + 1UL) * slice_depth, positions);
  for (ulong first = GROUP * slice_depth; first < end; first += ITEMS * RUN) {
    #pragma unroll 4
    for (uint i = 0; i < RUN; i++) {
      const ulong at = min(first + i * ITEMS + ITEM, positions - 1);
      PADDED(i * ITEMS + ITEM).element = EVALUATE(at);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    real held[RUN];
    UNROLL for (uint i = 0; i < RUN; i++) held[i] = PADDED(ITEM * RUN + i).element;
    Accumulator state = empty();
    if (BATCH != RUN || !absorb_all(&state, held, 0, 1))
      for (uint i = 0; i < RUN; i++) state = absorb(state, PADDED(ITEM * RUN + i).element, 0);
    state = merge(carried, before(shared, state));
    for (uint i = 0; i < RUN; i++) {
      state = absorb(state, PADDED(ITEM * RUN + i).element, 0);
      PADDED(ITEM * RUN + i).reduced = finish(state, false, &flags);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (ITEM == ITEMS - 1) carried = state;
    for (uint i = 0; i < RUN; i++)
      if (first + i * ITEMS + ITEM < positions)
        out[first + i * ITEMS + ITEM] = PADDED(i * ITEMS + ITEM).reduced;
  }
  REPORT(flags);
  CHECK_LOOPS;
}
