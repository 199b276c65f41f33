// Writes NA wherever a product's row of A or column of B holds one. A product that is far smaller
// than its operands is searched first: if it has no NaN, they have no NA, and are not read.
//
//   found: [ whether to search | whether any NA is found | each row of A | each column of B ]
#define SEARCHES 0
#define ANY 1
#define FIRST_OUTER 2

// A work-group takes ITEMS * SHARE of a kernel's `length` elements.
#define START ((ulong)GROUP * ITEMS * SHARE + ITEM)
#define END min((GROUP + 1UL) * ITEMS * SHARE, length)

KERNEL clear_found(LAUNCH, ulong length, uint searches, global uint *found) {
  COUNT_LAUNCH;
  for (ulong at = START; at < END; at += ITEMS) found[at] = at == SEARCHES && searches;
}

KERNEL find_nan(LAUNCH, ulong length, global const real *product, global uint *found) {
  COUNT_LAUNCH;
  bool has_nan = false;
  for (ulong at = START; at < END; at += ITEMS) has_nan |= isnan(product[at]);
  if (has_nan) found[SEARCHES] = 1;
}

// The operand has `outers` rows (A) or columns (B), each `stride` elements after the last.
KERNEL find_na(LAUNCH, ulong length, uint stride, uint outers, uint first,
               global const real *restrict operand, global uint *restrict found) {
  COUNT_LAUNCH;
  if (!found[SEARCHES]) return;
  for (ulong at = START; at < END; at += ITEMS)
    if (IS_NA(real, operand[at]))
      found[FIRST_OUTER + first + at / stride % outers] = found[ANY] = 1;
}

KERNEL restore_na(LAUNCH, ulong length, uint m, global const uint *found, global real *product) {
  COUNT_LAUNCH;
  if (!found[ANY]) return;
  found += FIRST_OUTER;
  for (ulong at = START; at < END; at += ITEMS)
    if (found[at % m] | found[m + at / m]) product[at] = NA(real);
}
