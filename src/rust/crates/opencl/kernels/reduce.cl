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
  for (uint gap = lanes / 2; gap > 0; gap /= 2) {
    if (lane >= gap && lane < 2 * gap) shared[ITEM] = state;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < gap) state = merge(state, shared[ITEM + gap * pitch]);
  }
  return state;
}

KERNEL reduce(LAUNCH, uint lines, ulong depth, ulong slice_depth, uint slices, uint lanes,
              uint skip_missing, GRID, PARAMETERS, global State *states, global result *out) {
  local State shared[ITEMS];
  SIGN_LEDGER;
  // Short lines give a work-item so little to do that divisions would show.
  const uint lane_bits = 31 - clz(lanes), height = ITEMS >> lane_bits, height_bits = 31 - clz(height);
  const uint lane = ALONG ? ITEM & (lanes - 1) : ITEM >> height_bits;
  const uint bands = (lines + height - 1) >> height_bits, slice = slices > 1 ? GROUP / bands : 0;
  const uint line = (GROUP - slice * bands) * height + (ALONG ? ITEM >> lane_bits : ITEM & (height - 1));
  const ulong end = line < lines ? min((slice + 1) * slice_depth, depth) : 0;

  ulong alerts = 0;
  ulong target;
  State state = empty();
  for (ulong first = slice * slice_depth + lane; first < end; first += BATCH * lanes) {
    // A long formula is repeated only IN_FLIGHT times, and its results are shifted along. The batch
    // stays the same, or fusing would change how sums round.
    real held[BATCH] = {0};
    #pragma unroll 1
    for (uint done = 0; done < BATCH; done += IN_FLIGHT) {
      #pragma unroll
      for (uint i = IN_FLIGHT; i < BATCH; i++) held[i - IN_FLIGHT] = held[i];
      if (first + done * lanes >= end) continue;
      #pragma unroll
      for (uint i = 0; i < IN_FLIGHT; i++) {
        const ulong index = min(first + (done + i) * lanes, end - 1);
#if defined(MARGIN_All)
        const real x = EVALUATE(index);
#elif defined(MARGIN_Rows)
        const real x = EVALUATE_AT(line + index * rows, (uint2)(line, (uint)index));
#else
        const real x = EVALUATE_AT(index + (ulong)line * rows, (uint2)((uint)index, line));
#endif
        held[BATCH - IN_FLIGHT + i] = x;
      }
    }
    if (first + (BATCH - 1) * lanes < end && absorb_all(&state, held, first, lanes)) continue;
    // Unrolling this would more than double the time to compile.
    #pragma unroll 1
    for (uint done = 0; done < BATCH && first + done * lanes < end; done++) {
      state = absorb(state, held[0], first + done * lanes);
      #pragma unroll
      for (uint i = 1; i < BATCH; i++) held[i - 1] = held[i];
    }
  }

  state = gather(shared, state, lane, lanes, ALONG ? 1 : height);
  if (lane == 0 && line < lines) {
    if (slices > 1) states[(ulong)line * slices + slice] = state;
    else out[line] = finish(state, skip_missing, &alerts);
  }
  REPORT(alerts);
}

KERNEL merge_slices(LAUNCH, uint lines, uint slices, uint lanes, uint skip_missing, uint w0,
                    global const State *states, global result *out) {
  local State shared[ITEMS];
  SIGN_LEDGER;
  const uint lane = ITEM % lanes, line = GROUP * (ITEMS / lanes) + ITEM / lanes;
  State state = empty();
  for (uint slice = lane; slice < slices && line < lines; slice += lanes)
    state = merge(state, states[(ulong)line * slices + slice]);
  state = gather(shared, state, lane, lanes, 1);
  ulong alerts = 0;
  if (lane == 0 && line < lines) out[line] = finish(state, skip_missing, &alerts);
  REPORT(alerts);
}
