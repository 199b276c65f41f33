// Merges the accumulators that other work-groups have left as [segment][slice].
KERNEL merge_slices(LAUNCH, uint segments, uint slices, uint lanes, uint skip_missing,
                    global const Accumulator *partials, global result *out) {
  local Accumulator shared[ITEMS];
  COUNT_LAUNCH;
  const uint lane = ITEM % lanes, segment = GROUP * (ITEMS / lanes) + ITEM / lanes;
  Accumulator state = empty();
  for (uint slice = lane; slice < slices && segment < segments; slice += lanes)
    state = merge(state, partials[(ulong)segment * slices + slice]);
  state = merge_lanes(shared, state, lane, lanes, 1);
  ulong flags = 0;
  if (lane == 0 && segment < segments) out[segment] = finish(state, skip_missing, &flags);
  REPORT(flags);
  CHECK_LOOPS;
}
