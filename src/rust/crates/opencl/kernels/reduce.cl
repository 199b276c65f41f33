// Folds a formula's results along lines: all of them, each row or each column, as the host
// defines MARGIN_All, MARGIN_Rows or MARGIN_Cols. Work-items share lines as in product_thin.cl.
// A line that is cut into slices leaves a state for each, [line][slice], for `merge_slices`.
#ifdef MARGIN_Rows
#define ALONG 0
#else
#define ALONG 1
#endif

// Leaves in lane 0 the state of all lanes, which are `pitch` work-items apart.
State gather(local State *shared, State state, uint lane, uint lanes, uint pitch) {
  shared[ITEM] = state;
  for (uint gap = lanes / 2; gap > 0; gap /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < gap) shared[ITEM] = merge(shared[ITEM], shared[ITEM + gap * pitch]);
  }
  return shared[ITEM];
}

KERNEL reduce(LAUNCH, uint lines, ulong depth, ulong slice_depth, uint slices, uint lanes,
              uint skip_missing, GRID, PARAMETERS, global State *states, global result *out) {
  local State shared[ITEMS];
  SIGN_LEDGER;
  const uint height = ITEMS / lanes, bands = (lines + height - 1) / height;
  const uint lane = ALONG ? ITEM % lanes : ITEM / height;
  const uint line = GROUP % bands * height + (ALONG ? ITEM / lanes : ITEM % height);
  const uint slice = GROUP / bands;
  const ulong end = line < lines ? min((slice + 1) * slice_depth, depth) : 0;

  uint alerts = 0;
  ulong target;
  State state = empty();
  for (ulong first = slice * slice_depth + lane; first < end; first += IN_FLIGHT * lanes) {
    real held[IN_FLIGHT];
    #pragma unroll
    for (uint i = 0; i < IN_FLIGHT; i++) {
      const ulong index = min(first + i * lanes, end - 1);
#if defined(MARGIN_All)
      held[i] = EVALUATE(index);
#elif defined(MARGIN_Rows)
      held[i] = EVALUATE_AT(line + index * rows, (uint2)(line, (uint)index));
#else
      held[i] = EVALUATE_AT(index + (ulong)line * rows, (uint2)((uint)index, line));
#endif
    }
    #pragma unroll
    for (uint i = 0; i < IN_FLIGHT; i++)
      if (first + i * lanes < end) state = absorb(state, held[i], first + i * lanes);
  }

  state = gather(shared, state, lane, lanes, ALONG ? 1 : height);
  if (lane == 0 && line < lines) {
    if (slices > 1) states[(ulong)line * slices + slice] = state;
    else out[line] = finish(state, skip_missing, &alerts);
  }
  REPORT(alerts);
}

KERNEL merge_slices(LAUNCH, uint lines, uint slices, uint lanes, uint skip_missing,
                    global const State *states, global result *out) {
  local State shared[ITEMS];
  SIGN_LEDGER;
  const uint lane = ITEM % lanes, line = GROUP * (ITEMS / lanes) + ITEM / lanes;
  State state = empty();
  for (uint slice = lane; slice < slices && line < lines; slice += lanes)
    state = merge(state, states[(ulong)line * slices + slice]);
  state = gather(shared, state, lane, lanes, 1);
  uint alerts = 0;
  if (lane == 0 && line < lines) out[line] = finish(state, skip_missing, &alerts);
  REPORT(alerts);
}
