// The distance between a row of x (m x k) and one of y (n x k). The host defines one METRIC_*, and
// USES_PRODUCTS where a matrix product gives most distances, as |x - y|^2 = |x|^2 + |y|^2 - 2 x.y.
//
// Direct sums run in base R's order and round as its do, so that ties stay ties.
#pragma OPENCL FP_CONTRACT OFF

#if defined(METRIC_Maximum)
#define WITH(total, gap) ((gap) > (total) || isnan(gap) ? (gap) : (total))
#elif defined(METRIC_Manhattan)
#define WITH(total, gap) ((total) + (gap))
#else
#define WITH(total, gap) ((total) + (gap) * (gap))
#endif

#ifdef METRIC_Euclidean
#define FINISHED(total) sqrt(total)
#else
#define FINISHED(total) (total)
#endif

// Whether a sum of squares has lost nothing to the ends of the type's range.
#define IS_IN_RANGE(total) ((total) > JOIN(LEAST_, real) && isfinite(4 * (total)))
#define LEAST_float 0x1p-100f
#define LEAST_double 0x1p-960

// Leaves out the differences that are missing, and multiplies the others by `scale`.
real total_of(global const real *x, global const real *y, uint m, uint n, uint k, real scale) {
  real total = 0;
  uint count = 0;
  for (uint at = 0; at < k; at++) {
    const real gap = fabs(x[(ulong)at * m] - y[(ulong)at * n]) * scale;
    if (isnan(gap)) continue;
    count++;
    total = WITH(total, gap);
  }
#ifndef METRIC_Maximum
  if (count < k) total /= (real)count / k;
#endif
  return count ? total : NA(real);
}

real exactly(global const real *x, global const real *y, uint m, uint n, uint k) {
  const real total = total_of(x, y, m, n, k, 1);
  if (isnan(total)) return total;
#ifdef METRIC_Euclidean
  // Base R has a double's range for the squares of floats.
  if (sizeof(real) == 4 && !IS_IN_RANGE(total)) {
    const real scale = total > 1 ? 0x1p-84f : 0x1p84f;
    return sqrt(total_of(x, y, m, n, k, scale)) * (total > 1 ? 0x1p84f : 0x1p-84f);
  }
#endif
  return FINISHED(total);
}

// The sums between a row of x and COLUMNS rows of y, from `first` on. A missing term makes one NaN.
void sum_terms(global const real *x, global const real *y, uint m, uint n, uint k, uint first,
    real *totals) {
  UNROLL for (uint i = 0; i < COLUMNS; i++) totals[i] = 0;
  for (uint at = 0; at < k; at++) {
    const real own = x[(ulong)at * m];
    global const real *others = y + (ulong)at * n + first;
    if (first + COLUMNS <= n) {
      UNROLL for (uint i = 0; i < COLUMNS; i++) totals[i] = WITH(totals[i], fabs(own - others[i]));
    } else {
      UNROLL for (uint i = 0; i < COLUMNS; i++)
        if (first + i < n) totals[i] = WITH(totals[i], fabs(own - others[i]));
    }
  }
}

// OPTIONAL_INPUTS is these, or nothing.
#define PRODUCTS_AND_LENGTHS global const real *restrict products, \
  global const real *restrict x_lengths, global const real *restrict y_lengths
