// A segmented reduction of a formula's results. A segment is all of them, a row or a column, as the
// host defines MARGIN_All, MARGIN_Rows or MARGIN_Cols. `lanes` work-items share a segment, as they
// share a row in gemv.cl. A long segment is cut into slices for several work-groups; those leave
// their accumulators in `partials`, as [segment][slice], for `merge_slices`.
#ifdef MARGIN_Rows
#define IS_CONTIGUOUS 0
#else
#define IS_CONTIGUOUS 1
#endif

#if defined(MARGIN_All)
#define EVALUATE_IN(segment, index) EVALUATE(index)
#elif defined(MARGIN_Rows)
#define EVALUATE_IN(segment, index) \
  EVALUATE_AT(segment + index * rows, (uint2)(segment, (uint)index))
#else
#define EVALUATE_IN(segment, index) \
  EVALUATE_AT(index + (ulong)segment * rows, (uint2)((uint)index, segment))
#endif

KERNEL reduce(LAUNCH, uint segments, ulong depth, ulong slice_depth, uint slices, uint lanes,
              uint skip_missing, GRID, PARAMETERS, global Accumulator *partials,
              global result *out) {
  local Accumulator shared[ITEMS];
  COUNT_LAUNCH;
  // Short segments give a work-item so little to do that divisions would show.
  const uint lane_bits = 31 - clz(lanes), height = ITEMS >> lane_bits,
      height_bits = 31 - clz(height);
  const uint lane = IS_CONTIGUOUS ? ITEM & (lanes - 1) : ITEM >> height_bits;
  const uint bands = (segments + height - 1) >> height_bits, slice = slices > 1 ? GROUP / bands : 0;
  const uint segment =
      (GROUP - slice * bands) * height + (IS_CONTIGUOUS ? ITEM >> lane_bits : ITEM & (height - 1));
  const ulong end = segment < segments ? min((slice + 1) * slice_depth, depth) : 0;

  ulong flags = 0;
  ulong target;
  Accumulator state = empty();
  for (ulong first = slice * slice_depth + lane; first < end; first += BATCH * lanes) {
    // A long formula is repeated only IN_FLIGHT times, and its results are shifted along. The batch
    // stays the same, or fusing would change how sums round.
    real held[BATCH] = {0};
    #pragma unroll 1
    for (uint done = 0; done < BATCH; done += IN_FLIGHT) {
      UNROLL for (uint i = IN_FLIGHT; i < BATCH; i++) held[i - IN_FLIGHT] = held[i];
      if (first + done * lanes >= end) continue;
      UNROLL for (uint i = 0; i < IN_FLIGHT; i++) {
        const ulong index = min(first + (done + i) * lanes, end - 1);
        held[BATCH - IN_FLIGHT + i] = EVALUATE_IN(segment, index);
      }
    }
    if (first + (BATCH - 1) * lanes < end && absorb_all(&state, held, first, lanes)) continue;
    // Unrolling this would more than double the time to compile.
    #pragma unroll 1
    for (uint done = 0; done < BATCH && first + done * lanes < end; done++) {
      state = absorb(state, held[0], first + done * lanes);
      UNROLL for (uint i = 1; i < BATCH; i++) held[i - 1] = held[i];
    }
  }

  state = merge_lanes(shared, state, lane, lanes, IS_CONTIGUOUS ? 1 : height);
  if (lane == 0 && segment < segments) {
    if (slices > 1) partials[(ulong)segment * slices + slice] = state;
    else out[segment] = finish(state, skip_missing, &flags);
  }
  REPORT(flags);
  CHECK_LOOPS;
}
