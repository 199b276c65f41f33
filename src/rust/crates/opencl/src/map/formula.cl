// What a generated formula builds on. The host appends one function for each operation that the
// formula uses, and then
//
//   value formula(PARAMETERS, ulong at, uint row, uint col, ulong *flags, ulong *target)
//
// R rounds after every operation, so none may be fused with the next.
#pragma OPENCL FP_CONTRACT OFF

#define MISSING_int(x) ((x) == NA_int)
#define MISSING_float(x) isnan(x)
#define MISSING_double(x) isnan(x)
#define MISSING(x) JOIN(MISSING_, real)(x)
#define LITERAL_float(x) x##f
#define LITERAL_double(x) x
#define C(x) JOIN(LITERAL_, real)(x)

// The host defines ROUNDS_LOOSELY where a float's quotient or root may be some ulp off, so that
// 82 / 41 is not 2. One step of Newton's method mends that.
#define DIVIDE(x, y) JOIN(divide_, real)(x, y)
#define ROOT(x) JOIN(root_, real)(x)
#define divide_double(x, y) ((x) / (y))
#define root_double sqrt
#ifdef ROUNDS_LOOSELY
float corrected(float guess, float step) {
  return step != 0 && isfinite(guess + step) ? guess + step : guess;
}
float divide_float(float x, float y) {
  const float guess = x / y;
  return corrected(guess, fma(-guess, y, x) / y);
}
float root_float(float x) {
  const float guess = sqrt(x);
  return corrected(guess, fma(-guess, guess, x) / (2 * guess));
}
#else
#define divide_float divide_double
#define root_float sqrt
#endif

// What the special functions of ops/src/map/special take as given.
#define EPSILON JOIN(EPSILON_, real)
#define EPSILON_float FLT_EPSILON
#define EPSILON_double DBL_EPSILON
#define LEAST JOIN(LEAST_, real)
#define LEAST_float FLT_MIN
#define LEAST_double DBL_MIN
#define PI C(3.14159265358979324)
#define LOG_TWO C(0.69314718055994531)
#define LOG_ROOT_TWO_PI C(0.91893853320467274)
#define power_of_two(exponent) ldexp(C(1.0), (int)(exponent))
#define divide DIVIDE
#define choose(holds, yes, no) ((holds) ? (real)(yes) : (real)(no))

// An operation sets `warns` where base R would warn, and that becomes the step's bit of `flags`.
#define RAISE(step) *flags |= (ulong)warns << step, warns = 0
#define SINK_FLAG 1
// Each flag has a status word, from `first_flag` on. Those are only ever set, so the
// order of the writes does not matter.
#define REPORT(flags) \
  for (uint word = first_flag; flags; word++, flags >>= 1) if (flags & 1) status[word] = 1

#define checked(x) within_int(x, warns)
int within_int(long x, int *warns) {
  if (x > INT_MIN && x <= INT_MAX) return (int)x;
  *warns = 1;
  return NA_int;
}

// The index of the element at a row and column that count from 1, or one beyond any input.
ulong index_of(int row, int col, ulong height) {
  return row > 0 && col > 0 ? row - 1 + (col - 1) * height : ULONG_MAX;
}

// `inverse` is ULONG_MAX / rows, which spares each position a division.
#define GRID uint rows, ulong inverse
uint2 position_of(ulong at, GRID) {
  const ulong col = mul_hi(at, inverse), row = at - col * rows;
  return row < rows ? (uint2)((uint)row, (uint)col) : (uint2)((uint)(row - rows), (uint)col + 1);
}
#define EVALUATE_AT(at, position) \
  formula(ARGUMENTS, at, (position).x, (position).y, &flags, &target)
#define EVALUATE(at) EVALUATE_AT(at, position_of(at, rows, inverse))
