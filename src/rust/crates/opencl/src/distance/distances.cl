// All distances between the rows of x and y; a work-group takes ITEMS rows of COLUMNS columns.
KERNEL distances(LAUNCH, uint m, uint n, uint k, uint packed, global const real *x,
                 global const real *y, OPTIONAL_INPUTS global real *restrict out) {
  COUNT_LAUNCH;
  const uint bands = (m + ITEMS - 1) / ITEMS;
  const uint row = GROUP % bands * ITEMS + ITEM, first = GROUP / bands * COLUMNS;
  if (row >= m || (packed && row <= first)) return;
  real held[COLUMNS] = {0};
#if USES_PRODUCTS
  UNROLL for (uint i = 0; i < COLUMNS; i++)
    held[i] = products[row + (ulong)min(first + i, n - 1) * m];
#else
  sum_terms(x + row, y, m, n, k, first, held);
#endif
  for (uint i = 0; i < COLUMNS; i++) {
    const ulong col = first + i;
    if (col >= n || (packed && row <= col)) break;
#if USES_PRODUCTS
    const real lengths = x_lengths[row] + y_lengths[col], total = lengths - 2 * held[0];
    const bool is_trusted = total > TRUSTED_SHARE * lengths && IS_IN_RANGE(lengths);
#else
    const real total = held[0];
    const bool is_trusted = sizeof(real) == 8 ? !isnan(total) : IS_IN_RANGE(total);
#endif
    UNROLL for (uint next = 1; next < COLUMNS; next++) held[next - 1] = held[next];
    out[row + col * m - (packed ? (col + 1) * (col + 2) / 2 : 0)] =
      is_trusted ? FINISHED(total) : exactly(x + row, y + col, m, n, k);
  }
  CHECK_LOOPS;
}
