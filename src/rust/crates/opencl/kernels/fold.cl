// The running state of a reduction over elements of the type `real`, which may be int here. The
// host defines one FOLD_* and `result`. States merge in any order that is the same every time.
//
//              a               b                        c
//   sums       the sum         what its rounding lost
//   product    the mantissa    the power of two
//   variance   an element      the mean, less a         the squared deviations
//   extremes   the extreme     its index
#if defined(FOLD_Sum) || defined(FOLD_Mean) || defined(FOLD_Scale)
#define ADDS 1
#else
#define ADDS 0
#endif
#if defined(FOLD_Min) || defined(FOLD_FirstMin)
#define BEATS(x, y) ((x) < (y))
#elif defined(FOLD_Max) || GIVES_INDEX
#define BEATS(x, y) ((x) > (y))
#endif
#ifdef FOLD_LastMax
#define IS_LAST 1
#else
#define IS_LAST 0
#endif
#if defined(FOLD_Sum) && !IS_REAL
typedef long first_type;
#else
typedef real first_type;
#endif
#if ADDS || defined(FOLD_Variance)
typedef first_type second_type;
#else
typedef long second_type;
#endif

typedef struct {
  first_type a;
  second_type b;
#ifdef FOLD_Variance
  real c;
#endif
  long count;
  uint missing;  // 1 after a NaN, 2 after an NA
} State;

State empty(void) {
  const State state = {0};
  return state;
}

State merge(State left, State right) {
  const long count = left.count + right.count;
  const uint missing = left.missing | right.missing;
#if ADDS
  const first_type sum = left.a + right.a, taken = sum - left.a;
  left.b += (left.a - (sum - taken)) + (right.a - taken) + right.b;
  left.a = sum;
#if IS_REAL
  // In floats, what was lost would itself soon grow too large to be exact.
  if (sizeof(real) == 4 && isfinite(sum)) {
    left.a += left.b;
    left.b -= left.a - sum;
  }
#endif
#elif defined(BEATS)
  // Field by field: NVIDIA's compiler copies a whole structure through memory.
  const bool wins = BEATS(right.a, left.a) || (GIVES_INDEX && right.a == left.a && IS_LAST == (right.b > left.b));
  const bool takes = left.count == 0 || (right.count > 0 && wins);
  left.a = takes ? right.a : left.a;
  if (GIVES_INDEX) left.b = takes ? right.b : left.b;
#else
  if (left.count == 0) {
    left.a = right.a;
    left.b = right.b;
#ifdef FOLD_Variance
    left.c = right.c;
#endif
  } else if (right.count > 0) {
#ifdef FOLD_Product
    int exponent;
    left.a = frexp(left.a * right.a, &exponent);
    left.b += right.b + (isfinite(left.a) ? exponent : 0);
#else
    const real gap = (right.a - left.a) + (right.b - left.b);
    const real weight = (real)right.count / (real)count;
    left.b += gap * weight;
    left.c += right.c + gap * gap * ((real)left.count * weight);
#endif
  }
#endif
  left.count = count;
  left.missing = missing;
  return left;
}

State absorb(State state, real x, ulong index) {
  State one = empty();
  if (MISSING(x)) {
    one.missing = IS_NA(real, x) ? 2 : 1;
  } else {
    one.a = x;
    one.count = 1;
#if defined(FOLD_Product)
    int exponent;
    one.a = frexp(x, &exponent);
    one.b = isfinite(x) ? exponent : 0;
#elif defined(FOLD_Scale)
    one.a = x * x;
#elif GIVES_INDEX
    one.b = index + 1;
#endif
  }
  return merge(state, one);
}

// Takes IN_FLIGHT elements, `stride` apart, at once, where that is cheaper and none of them is missing.
bool absorb_all(State *state, const real *held, ulong first, uint stride) {
#if (defined(FOLD_Variance) || ADDS) && IS_REAL && IN_FLIGHT > 1
#ifdef FOLD_Scale
  #define TERM(i) (held[i] * held[i])
#else
  #define TERM(i) held[i]
#endif
  State batch = empty();
  batch.a = TERM(0);
  #pragma unroll
  for (uint i = 1; i < IN_FLIGHT; i++) {
#ifdef FOLD_Variance
    batch.b += (held[i] - held[0]) * (C(1.0) / IN_FLIGHT);
#else
    const real sum = batch.a + TERM(i), taken = sum - batch.a;
    batch.b += (batch.a - (sum - taken)) + (TERM(i) - taken);
    batch.a = sum;
#endif
  }
  if (!isfinite(batch.b)) return false;
#ifdef FOLD_Variance
  #pragma unroll
  for (uint i = 0; i < IN_FLIGHT; i++) {
    const real deviation = held[i] - held[0] - batch.b;
    batch.c = fma(deviation, deviation, batch.c);
  }
#endif
  batch.count = IN_FLIGHT;
  *state = merge(*state, batch);
  return true;
#elif IN_FLIGHT > 1 && !defined(FOLD_Product)
  State batch = empty();
  batch.a = held[0];
  bool is_missing = MISSING(held[0]);
  uint best = 0;
  #pragma unroll
  for (uint i = 1; i < IN_FLIGHT; i++) {
    is_missing |= MISSING(held[i]);
#if ADDS
    batch.a += held[i];
#else
    const bool takes = IS_LAST ? held[i] >= batch.a : BEATS(held[i], batch.a);
    batch.a = takes ? held[i] : batch.a;
    best = takes ? i : best;
#endif
  }
  if (is_missing) return false;
  if (GIVES_INDEX) batch.b = first + best * stride + 1;
  batch.count = IN_FLIGHT;
  *state = merge(*state, batch);
  return true;
#else
  return false;
#endif
}

// The bits of the double nearest below in size, so that counting needs no double precision.
ulong double_bits(long whole) {
  if (whole == 0) return 0;
  const ulong size = abs(whole), shift = clz(size);
  return (ulong)(whole < 0) << 63 | (1086 - shift) << 52 | size << shift << 1 >> 12;
}
#define NA_ulong 0x7FF80000000007A2ul

result finish(State state, bool skip_missing, uint *alerts) {
  if (state.missing && !skip_missing) {
#if IS_REAL && !GIVES_INDEX && !defined(FOLD_Variance)
    if (state.missing == 1) return NAN;
#endif
    return NA(result);
  }
  const real count = (real)state.count;
#if defined(FOLD_Sum) && !IS_REAL
  return sizeof(result) == 8 ? double_bits(state.a) : state.a;
#elif defined(FOLD_Sum)
  return isfinite(state.a) ? state.a + state.b : state.a;
#elif defined(FOLD_Mean)
  const real mean = state.a / count;
  return isfinite(mean) ? mean + (fma(-mean, count, state.a) + state.b) / count : mean;
#elif defined(FOLD_Scale)
  return sqrt((isfinite(state.a) ? state.a + state.b : state.a) / fmax(count - 1, C(1.0)));
#elif defined(FOLD_Product)
  return state.count ? ldexp(state.a, (int)clamp(state.b, -4096l, 4096l)) : 1;
#elif defined(FOLD_Variance)
  return state.count < 2 ? NA(result) : isfinite(state.a + state.b) ? state.c / (count - 1) : NAN;
#elif GIVES_INDEX
  return state.count ? (int)state.b : NA_int;
#elif !IS_REAL
  return state.count ? state.a : NA_int;
#else
  if (state.count) return state.a;
  *alerts |= ALERT_NO_VALUES;
#ifdef FOLD_Min
  return INFINITY;
#else
  return -INFINITY;
#endif
#endif
}
