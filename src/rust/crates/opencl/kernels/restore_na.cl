// Writes NA wherever a product's row of A or column of B holds one. A product that is far smaller than
// its operands is searched first: if it has no NaN, they have no NA, and are not read.
//
//   flags: [ whether to search | whether any is found | one for each row of A | for each column of B ]
#define SEARCH 0
#define FOUND 1
#define FIRST_LINE 2
#define EACH(at, length)                                                                    \
  for (ulong at = (ulong)GROUP * ITEMS * SHARE + ITEM;                                      \
       at < min((GROUP + 1UL) * ITEMS * SHARE, (ulong)(length)); at += ITEMS)

KERNEL clear_flags(LAUNCH, uint lines, uint search, global uint *flags) {
  SIGN_LEDGER;
  EACH(at, FIRST_LINE + (ulong)lines) flags[at] = at == SEARCH && search;
}

KERNEL find_nan(LAUNCH, ulong length, global const real *product, global uint *flags) {
  SIGN_LEDGER;
  bool found = false;
  EACH(at, length) found |= isnan(product[at]);
  if (found) flags[SEARCH] = 1;
}

// Element `at` lies in line at / step % lines.
KERNEL flag_lines(LAUNCH, ulong length, uint step, uint lines, uint first,
                  global const real *restrict operand, global uint *restrict flags) {
  SIGN_LEDGER;
  if (!flags[SEARCH]) return;
  EACH(at, length) if (IS_NA(real, operand[at])) flags[FIRST_LINE + first + at / step % lines] = flags[FOUND] = 1;
}

KERNEL restore_na(LAUNCH, uint m, uint n, global const uint *flags, global real *product) {
  SIGN_LEDGER;
  if (!flags[FOUND]) return;
  flags += FIRST_LINE;
  EACH(at, (ulong)m * n) if (flags[at % m] | flags[m + at / m]) product[at] = NA(real);
}
