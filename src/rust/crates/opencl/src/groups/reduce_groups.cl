// The list of rows is cut into chunks, so that no group is too much for the `lanes` work-items that
// share it. A first launch takes each chunk's head, which belongs to a group that began earlier,
// and leaves its accumulator in `partials`, as [column][chunk]. The second takes each group's own
// start, and then those heads. Only the first `depth` rows of a group count.
KERNEL reduce_groups(LAUNCH, uint takes_heads, uint rows, uint cols, uint groups, uint chunk_length,
                     uint lanes, uint depth, uint skip_missing, global const real *x,
                     global const uint *order, global const uint *ends,
                     global Accumulator *partials, global result *out) {
  local Accumulator shared[ITEMS];
  COUNT_LAUNCH;
  const uint chunks = (rows + chunk_length - 1) / chunk_length, lane = ITEM & (lanes - 1);
  const uint units = takes_heads ? chunks : groups;
  const ulong id = (ulong)GROUP * (ITEMS / lanes) + ITEM / lanes, col = id / units;
  const uint unit = id - col * units;
  uint group = unit, first = unit * chunk_length;
  if (takes_heads) {
    group = 0;
    for (uint step = 1u << (31 - clz(groups)); step > 0; step /= 2)
      if (group + step < groups && ends[group + step - 1] <= first) group += step;
  }
  const uint start = group ? ends[group - 1] : 0;
  const uint end = col < cols ? min(ends[group], start + depth) : 0;
  if (!takes_heads) first = start;
  const uint next_chunk = first / chunk_length + 1;
  const uint last = takes_heads && first == start ? 0 : min(end, next_chunk * chunk_length);

  Accumulator state = empty();
  for (uint at = first + lane; at < last; at += BATCH * lanes) {
    real held[BATCH];
    UNROLL for (uint i = 0; i < BATCH; i++)
      held[i] = at + i * lanes < last ? x[col * rows + order[at + i * lanes] - 1] : 0;
    if (at + (BATCH - 1) * lanes < last && absorb_all(&state, held, 0, 0)) continue;
    #pragma unroll 1
    for (uint done = 0; done < BATCH && at + done * lanes < last; done++) {
      state = absorb(state, held[0], 0);
      UNROLL for (uint i = 1; i < BATCH; i++) held[i - 1] = held[i];
    }
  }
  for (uint chunk = next_chunk + lane; !takes_heads && chunk * chunk_length < end; chunk += lanes)
    state = merge(state, partials[col * chunks + chunk]);
  state = merge_lanes(shared, state, lane, lanes, 1);
  ulong flags = 0;
  if (lane == 0 && col < cols) {
    if (takes_heads) partials[id] = state;
    else out[id] = finish(state, skip_missing, &flags);
  }
  CHECK_LOOPS;
}
