// Counts by atomic additions, whose order does not matter for integers.

KERNEL clear_counts(LAUNCH, uint bins, global uint *out) {
  COUNT_LAUNCH;
  if (GROUP * ITEMS + ITEM < bins) out[GROUP * ITEMS + ITEM] = 0;
}

// A work-item takes SHARE codes. The first bins are counted in local memory.
KERNEL tabulate(LAUNCH, ulong length, uint bins, global const uint *codes, global uint *out) {
  local uint counts[LOCAL_BINS];
  COUNT_LAUNCH;
  const uint local_bins = min(bins, (uint)LOCAL_BINS);
  for (uint bin = ITEM; bin < local_bins; bin += ITEMS) counts[bin] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint done = 0; done < SHARE; done += 8) {
    const ulong first = ((ulong)GROUP * SHARE + done) * ITEMS + ITEM;
    uint held[8];
    UNROLL for (uint i = 0; i < 8; i++)
      held[i] = first + i * ITEMS < length ? codes[first + i * ITEMS] - 1 : UINT_MAX;
    UNROLL for (uint i = 0; i < 8; i++) {
      if (held[i] < local_bins) atomic_inc(&counts[held[i]]);
      else if (held[i] < bins) atomic_inc(&out[held[i]]);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint bin = ITEM; bin < local_bins; bin += ITEMS)
    if (counts[bin]) atomic_add(&out[bin], counts[bin]);
}
