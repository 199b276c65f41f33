// Stores a formula's results, each at its own place unless the formula sets another target.
// A work-item takes IN_FLIGHT places, ITEMS apart, and has all their loads under way at once.
KERNEL map(LAUNCH, ulong places, ulong length, GRID, PARAMETERS, global value *restrict out) {
  SIGN_LEDGER;
  const ulong first = (ulong)GROUP * (ITEMS * IN_FLIGHT) + ITEM;
  if (first >= places) return;
  ulong alerts = 0;
  value results[IN_FLIGHT];
  ulong targets[IN_FLIGHT];
  #pragma unroll
  for (uint i = 0; i < IN_FLIGHT; i++) {
    ulong target = first + i * ITEMS;
    const ulong at = min(target, places - 1);
    results[i] = EVALUATE(at);
    targets[i] = target;
  }
  #pragma unroll
  for (uint i = 0; i < IN_FLIGHT; i++)
    if (first + i * ITEMS < places && targets[i] < length) out[targets[i]] = results[i];
  REPORT(alerts);
}
