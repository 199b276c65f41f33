// Cumulative folds, in slices of whole tiles of ITEMS * RUN places. `reduce` gives each slice's
// state, `carry` turns those into the state before each slice, and `scan` goes on from there.

// The state of all work-items before this one.
State before(local State *shared, State state) {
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
KERNEL carry(LAUNCH, uint slices, global State *states) {
  local State shared[ITEMS];
  SIGN_LEDGER;
  const uint share = (slices + ITEMS - 1) / ITEMS, end = min(slices, (ITEM + 1) * share);
  State state = empty();
  for (uint slice = ITEM * share; slice < end; slice++) state = merge(state, states[slice]);
  state = before(shared, state);
  for (uint slice = ITEM * share; slice < end; slice++) {
    const State own = states[slice];
    states[slice] = state;
    state = merge(state, own);
  }
}

// A work-item takes RUN neighbours. They pass through local memory, so that global memory is read
// and written in order.
KERNEL scan(LAUNCH, ulong places, ulong slice_depth, GRID, PARAMETERS, global const State *states,
            global result *out) {
  local State shared[ITEMS], carried;
  local union { real element; result folded; } tile[ITEMS * (RUN + 1)];
  SIGN_LEDGER;
  #define SLOT(index) tile[(index) + (index) / RUN]
  ulong alerts = 0;
  ulong target;
  if (ITEM == 0) carried = empty();
  if (ITEM == 0 && GROUP > 0) carried = states[GROUP];
  const ulong end = min((GROUP + 1UL) * slice_depth, places);
  for (ulong first = GROUP * slice_depth; first < end; first += ITEMS * RUN) {
    #pragma unroll 4
    for (uint i = 0; i < RUN; i++) {
      const ulong at = min(first + i * ITEMS + ITEM, places - 1);
      SLOT(i * ITEMS + ITEM).element = EVALUATE(at);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    real held[RUN];
    #pragma unroll
    for (uint i = 0; i < RUN; i++) held[i] = SLOT(ITEM * RUN + i).element;
    State state = empty();
    if (BATCH != RUN || !absorb_all(&state, held, 0, 1))
      for (uint i = 0; i < RUN; i++) state = absorb(state, SLOT(ITEM * RUN + i).element, 0);
    state = merge(carried, before(shared, state));
    for (uint i = 0; i < RUN; i++) {
      state = absorb(state, SLOT(ITEM * RUN + i).element, 0);
      SLOT(ITEM * RUN + i).folded = finish(state, false, &alerts);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (ITEM == ITEMS - 1) carried = state;
    for (uint i = 0; i < RUN; i++)
      if (first + i * ITEMS + ITEM < places) out[first + i * ITEMS + ITEM] = SLOT(i * ITEMS + ITEM).folded;
  }
  REPORT(alerts);
}
