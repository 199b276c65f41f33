// Changes each element from the type `source` to `real`; NA stays NA.
KERNEL convert(LAUNCH, ulong length, global const source *from, global real *to) {
  SIGN_LEDGER;
  const ulong at = (ulong)GROUP * ITEMS + ITEM;
  if (at >= length) return;
  const source element = from[at];
  to[at] = IS_NA(source, element) ? NA(real) : (real)element;
}
