// Writes NA wherever a product's row of A or column of B holds one. If the product has no NaN,
// neither operand has an NA, and they are not read.
//
//   flags: [ whether the product has a NaN | one for each row of A | one for each column of B ]
KERNEL clear_flags(LAUNCH, uint count, global uint *flags) {
  SIGN_LEDGER;
  const uint at = GROUP * ITEMS + ITEM;
  if (at < count) flags[at] = 0;
}

KERNEL find_nan(LAUNCH, ulong length, global const real *product, global uint *flags) {
  SIGN_LEDGER;
  const ulong at = (ulong)GROUP * ITEMS + ITEM;
  if (at < length && isnan(product[at])) flags[0] = 1;
}

// Element `at` lies in line at / step % lines. A work-item looks at SHARE of them.
KERNEL flag_lines(LAUNCH, ulong length, uint step, uint lines, uint first_flag,
                  global const real *operand, global uint *flags) {
  SIGN_LEDGER;
  if (!flags[0]) return;
  const ulong first = (ulong)GROUP * ITEMS * SHARE;
  for (ulong at = first + ITEM; at < min(first + ITEMS * SHARE, length); at += ITEMS)
    if (IS_NA(real, operand[at])) flags[first_flag + at / step % lines] = 1;
}

KERNEL restore_na(LAUNCH, uint m, uint n, global const uint *flags, global const real *product,
                  global real *restored) {
  SIGN_LEDGER;
  const ulong at = (ulong)GROUP * ITEMS + ITEM;
  if (at >= (ulong)m * n) return;
  const real element = product[at];
  restored[at] = isnan(element) && (flags[1 + at % m] | flags[1 + m + at / m]) ? NA(real) : element;
}
