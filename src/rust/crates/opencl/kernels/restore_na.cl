// Writes NA wherever a product's row of A or column of B holds one.
//
//   flags: [ one for each row of A | one for each column of B ]
KERNEL clear_flags(LAUNCH, uint count, global uint *flags) {
  SIGN_LEDGER;
  const uint at = GROUP * ITEMS + ITEM;
  if (at < count) flags[at] = 0;
}

// Element `at` lies in line at / step % lines.
KERNEL flag_lines(LAUNCH, ulong length, uint step, uint lines, uint first_flag,
                  global const real *operand, global uint *flags) {
  SIGN_LEDGER;
  const ulong at = (ulong)GROUP * ITEMS + ITEM;
  if (at < length && IS_NA(real, operand[at])) atomic_or(flags + first_flag + at / step % lines, 1u);
}

KERNEL restore_na(LAUNCH, uint m, uint n, global const uint *flags, global const real *product,
                  global real *restored) {
  SIGN_LEDGER;
  const ulong at = (ulong)GROUP * ITEMS + ITEM;
  if (at < (ulong)m * n) restored[at] = flags[at % m] | flags[m + at / m] ? NA(real) : product[at];
}
