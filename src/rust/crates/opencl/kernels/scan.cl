// Cumulative folds, in tiles of ITEMS * RUN places. `reduce` gives each tile's state, `carry`
// turns those into the state before each tile, and `scan` goes on from there.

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
  return ITEM > 0 ? shared[ITEM - 1] : empty();
}

// One work-group.
KERNEL carry(LAUNCH, uint tiles, global State *states) {
  local State shared[ITEMS];
  SIGN_LEDGER;
  const uint share = (tiles + ITEMS - 1) / ITEMS, end = min(tiles, (ITEM + 1) * share);
  State state = empty();
  for (uint tile = ITEM * share; tile < end; tile++) state = merge(state, states[tile]);
  state = before(shared, state);
  for (uint tile = ITEM * share; tile < end; tile++) {
    const State own = states[tile];
    states[tile] = state;
    state = merge(state, own);
  }
}

// A work-item takes RUN neighbours. They pass through local memory, so that global memory is read
// and written in order.
KERNEL scan(LAUNCH, ulong places, GRID, PARAMETERS, global const State *states, global result *out) {
  local State shared[ITEMS];
  local union { real element; result folded; } tile[ITEMS * (RUN + 1)];
  SIGN_LEDGER;
  #define SLOT(index) tile[(index) + (index) / RUN]
  const ulong first = (ulong)GROUP * (ITEMS * RUN);
  uint alerts = 0;
  ulong target;
  #pragma unroll 4
  for (uint i = 0; i < RUN; i++) {
    const ulong at = min(first + i * ITEMS + ITEM, places - 1);
    SLOT(i * ITEMS + ITEM).element = EVALUATE(at);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  State state = empty();
  for (uint i = 0; i < RUN; i++) state = absorb(state, SLOT(ITEM * RUN + i).element, 0);
  state = before(shared, state);
  if (GROUP > 0) state = merge(states[GROUP], state);
  for (uint i = 0; i < RUN; i++) {
    state = absorb(state, SLOT(ITEM * RUN + i).element, 0);
    SLOT(ITEM * RUN + i).folded = finish(state, false, &alerts);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint i = 0; i < RUN; i++)
    if (first + i * ITEMS + ITEM < places) out[first + i * ITEMS + ITEM] = SLOT(i * ITEMS + ITEM).folded;
  REPORT(alerts);
}
