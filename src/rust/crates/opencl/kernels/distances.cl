// Distances between the rows of x (m x k) and y (n x k); a work-group takes ITEMS rows of COLUMNS
// columns. The host defines one METRIC_*, and TRUSTED_SHARE where products give most distances.
#define COLUMNS 8u

real directly(global const real *x, global const real *y, uint m, uint n, uint k) {
  real total = 0;
  uint count = 0;
  for (uint at = 0; at < k; at++) {
    const real difference = fabs(x[(ulong)at * m] - y[(ulong)at * n]);
    if (isnan(difference)) continue;
    count++;
#if defined(METRIC_Maximum)
    total = fmax(total, difference);
#elif defined(METRIC_Manhattan)
    total += difference;
#else
    total += difference * difference;
#endif
  }
#ifndef METRIC_Maximum
  if (count < k) total /= (real)count / k;
#endif
  return count ? total : NA(real);
}

KERNEL distances(LAUNCH, uint m, uint n, uint k, uint packed,
                 global const real *x, global const real *y,
#ifdef TRUSTED_SHARE
                 global const real *restrict products, global const real *restrict x_lengths,
                 global const real *restrict y_lengths,
#endif
                 global real *restrict out) {
  SIGN_LEDGER;
  const uint bands = (m + ITEMS - 1) / ITEMS;
  const uint row = GROUP % bands * ITEMS + ITEM, first = GROUP / bands * COLUMNS;
  if (row >= m || (packed && row <= first)) return;
#ifdef TRUSTED_SHARE
  real held[COLUMNS];
  #pragma unroll
  for (uint i = 0; i < COLUMNS; i++) held[i] = products[row + (ulong)min(first + i, n - 1) * m];
#endif
  for (uint i = 0; i < COLUMNS; i++) {
    const ulong col = first + i;
    if (col >= n || (packed && row <= col)) return;
#ifdef TRUSTED_SHARE
    const real lengths = x_lengths[row] + y_lengths[col];
    real distance = lengths - 2 * held[0];
    #pragma unroll
    for (uint next = 1; next < COLUMNS; next++) held[next - 1] = held[next];
    if (!(distance > TRUSTED_SHARE * lengths && isfinite(4 * lengths)))
      distance = directly(x + row, y + col, m, n, k);
#else
    real distance = directly(x + row, y + col, m, n, k);
#endif
#ifdef METRIC_Euclidean
    if (!isnan(distance)) distance = sqrt(distance);
#endif
    out[row + col * m - (packed ? (col + 1) * (col + 2) / 2 : 0)] = distance;
  }
}
