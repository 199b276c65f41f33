// Stores a formula's results, each at its own position unless the formula sets another target.
// A work-item takes IN_FLIGHT positions, ITEMS apart, and has all their loads under way at once.
KERNEL map(LAUNCH, ulong positions, ulong length, GRID, PARAMETERS, global value *restrict out) {
  COUNT_LAUNCH;
  const ulong first = (ulong)GROUP * (ITEMS * IN_FLIGHT) + ITEM;
  if (first >= positions) return;
  ulong flags = 0;
  value results[IN_FLIGHT];
  ulong targets[IN_FLIGHT];
  UNROLL for (uint i = 0; i < IN_FLIGHT; i++) {
    ulong target = first + i * ITEMS;
    const ulong at = min(target, positions - 1);
    results[i] = EVALUATE(at);
    targets[i] = target;
  }
  UNROLL for (uint i = 0; i < IN_FLIGHT; i++)
    if (first + i * ITEMS < positions && targets[i] < length) out[targets[i]] = results[i];
  REPORT(flags);
}
