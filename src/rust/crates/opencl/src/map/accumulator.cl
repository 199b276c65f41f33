// The running state of a reduction over elements of the type `real`, which may be int here. The
// host defines one REDUCE_* and `result`. Accumulators merge in any order that is the same every
// time. Sums are compensated and variances are Welford's; accumulator.rs names the papers.
//
//              a               b                        c
//   sums       the sum         what its rounding lost
//   product    the mantissa    the power of two
//   variance   an element      the mean, less a         the squared deviations
//   extremes   the extreme     its index                (UntiedArgMax) the least gap to a leader
//
// Base R adds in a wider type, where nothing overflows on the way. Here a sum, or the squared
// deviations, stand for themselves times 2^power. The power is 0 unless the data are extreme.
#if defined(REDUCE_Sum) || defined(REDUCE_Mean) || defined(REDUCE_Scale)
#define ADDS 1
#else
#define ADDS 0
#endif
#if defined(REDUCE_Variance) || defined(REDUCE_Deviation)
#define IS_CENTRED 1
#else
#define IS_CENTRED 0
#endif
#if defined(REDUCE_Min) || defined(REDUCE_ArgMin)
#define BEATS(x, y) ((x) < (y))
#elif defined(REDUCE_Max) || GIVES_INDEX
#define BEATS(x, y) ((x) > (y))
#endif
#ifdef REDUCE_LastArgMax
#define IS_LAST 1
#else
#define IS_LAST 0
#endif
#if defined(REDUCE_Sum) && !IS_REAL
typedef long first_type;
#else
typedef real first_type;
#endif
#if ADDS || IS_CENTRED
typedef first_type second_type;
#else
typedef long second_type;
#endif
#if IS_REAL
typedef real gap_type;
#else
typedef long gap_type;
#endif

typedef struct {
  first_type a;
  second_type b;
#if IS_CENTRED
  real c;
#elif defined(REDUCE_UntiedArgMax)
  gap_type c, size;
#endif
  long count;
  uint missing;  // 1 after a NaN, 2 after an NA
#if (ADDS || IS_CENTRED) && IS_REAL
  int power;
#endif
} Accumulator;

Accumulator empty(void) {
  const Accumulator state = {0};
  return state;
}

#if IS_REAL
// Only extreme data come here. NVIDIA's compiler would spend half its time on copies of this.
#ifdef __NV_CL_C_VERSION
__attribute__((noinline))
#endif
real shifted(real x, int power) { return ldexp(x, power); }
#endif

#if (ADDS || IS_CENTRED) && IS_REAL
// Any count of squares of numbers between these can be added.
#define LEAST_ROOT JOIN(LEAST_ROOT_, real)
#define LEAST_ROOT_float 0x1p-40f
#define LEAST_ROOT_double 0x1p-400
#define MOST_ROOT (1 / LEAST_ROOT)

// The square of x over 2^power, which is in range.
real square_of(real x, int *power) {
  const int step = sizeof(real) == 8 ? 600 : 84;
  const int shift = fabs(x) > MOST_ROOT ? step : fabs(x) < LEAST_ROOT && x != 0 ? -step : 0;
  if (shift) x = shifted(x, -shift);
  *power = 2 * shift;
  return x * x;
}

// Base R's scale() squares doubles as they are.
#define SQUARES_IN_RANGE (IS_CENTRED || sizeof(real) == 4)

int common_power(bool has_left, int left, bool has_right, int right) {
  return !has_left ? right : !has_right ? left : max(left, right);
}
#endif

Accumulator merge(Accumulator left, Accumulator right) {
  const long count = left.count + right.count;
  const uint missing = left.missing | right.missing;
#if ADDS
#if IS_REAL
  if ((left.power != right.power || isinf(left.a + right.a)) && isfinite(left.a) &&
      isfinite(right.a)) {
    const int power = left.power == right.power ? left.power + 40
      : common_power(left.a != 0 || left.b != 0, left.power, right.a != 0 || right.b != 0,
          right.power);
    left.a = shifted(left.a, left.power - power), left.b = shifted(left.b, left.power - power);
    right.a = shifted(right.a, right.power - power), right.b = shifted(right.b, right.power - power);
    left.power = power;
  }
#endif
  const first_type sum = left.a + right.a, taken = sum - left.a;
  left.b += (left.a - (sum - taken)) + (right.a - taken) + right.b;
  left.a = sum;
#if IS_REAL
  // In floats, what was lost would itself soon grow too large to be exact.
  if (sizeof(real) == 4 && isfinite(sum + left.b)) {
    left.a += left.b;
    left.b -= left.a - sum;
  }
#endif
#elif defined(BEATS)
#ifdef REDUCE_UntiedArgMax
  // `right` is one element at most.
  if (right.count > 0) {
    const gap_type gap = right.a == left.a
        ? 0 : right.a > left.a ? (gap_type)right.a - left.a : (gap_type)left.a - right.a;
    left.c = left.count == 1 || gap < left.c ? gap : left.c;
    left.size = right.size > left.size ? right.size : left.size;
  }
#endif
  // Field by field: NVIDIA's compiler copies a whole structure through memory.
  const bool wins =
      BEATS(right.a, left.a) || (GIVES_INDEX && right.a == left.a && IS_LAST == (right.b > left.b));
  const bool takes = left.count == 0 || (right.count > 0 && wins);
  left.a = takes ? right.a : left.a;
  if (GIVES_INDEX) left.b = takes ? right.b : left.b;
#else
  if (left.count == 0) {
    left.a = right.a;
    left.b = right.b;
#if IS_CENTRED
    left.c = right.c;
    left.power = right.power;
#endif
  } else if (right.count > 0) {
#ifdef REDUCE_Prod
    int exponent;
    left.a = frexp(left.a * right.a, &exponent);
    left.b += right.b + (isfinite(left.a) ? exponent : 0);
#else
    const real gap = (right.a - left.a) + (right.b - left.b);
    const real weight = (real)right.count / (real)count;
    left.b += gap * weight;
    int own;
    real between = square_of(gap, &own) * ((real)left.count * weight);
    if (left.power | right.power | own) {
      const int earlier = common_power(left.c != 0, left.power, right.c != 0, right.power);
      const int power = common_power(left.c != 0 || right.c != 0, earlier, between != 0, own);
      left.c = shifted(left.c, left.power - power);
      right.c = shifted(right.c, right.power - power);
      between = shifted(between, own - power);
      left.power = power;
    }
    left.c += right.c + between;
#endif
  }
#endif
  left.count = count;
  left.missing = missing;
  return left;
}

// A variance is taken of quarters, so that no difference overflows.
#if IS_CENTRED
#define TAKEN(x) (C(0.25) * (x))
#else
#define TAKEN(x) (x)
#endif

Accumulator absorb(Accumulator state, real x, ulong index) {
  Accumulator one = empty();
  if (MISSING(x)) {
    one.missing = IS_NA(real, x) ? 2 : 1;
  } else {
    one.a = TAKEN(x);
    one.count = 1;
#if defined(REDUCE_Prod)
    int exponent;
    one.a = frexp(x, &exponent);
    one.b = isfinite(x) ? exponent : 0;
#elif defined(REDUCE_Scale)
    one.a = SQUARES_IN_RANGE ? square_of(x, &one.power) : x * x;
#elif GIVES_INDEX
    one.b = index + 1;
#endif
#ifdef REDUCE_UntiedArgMax
    one.size = x - x != 0 ? 0 : x < 0 ? -x : x;
#endif
  }
  return merge(state, one);
}

// The product of eight such factors is far from the ends of the range.
#define MOST_FACTOR (sizeof(real) == 8 ? C(0x1p60) : C(0x1p9))
#define IS_MODERATE(x) (fabs(x) < MOST_FACTOR && fabs(x) > 1 / MOST_FACTOR)

// Takes BATCH elements, `stride` apart, at once, where that is cheaper and none of them is missing
// or extreme.
bool absorb_all(Accumulator *state, const real *held, ulong first, uint stride) {
#if (IS_CENTRED || ADDS) && IS_REAL && BATCH > 1
#ifdef REDUCE_Scale
  #define TERM(i) (held[i] * held[i])
#else
  #define TERM(i) TAKEN(held[i])
#endif
  Accumulator batch = empty();
  batch.a = TERM(0);
  UNROLL for (uint i = 1; i < BATCH; i++) {
#if IS_CENTRED
    batch.b += (TERM(i) - batch.a) * (C(1.0) / BATCH);
#else
    const real sum = batch.a + TERM(i), taken = sum - batch.a;
    batch.b += (batch.a - (sum - taken)) + (TERM(i) - taken);
    batch.a = sum;
#endif
  }
  if (!isfinite(batch.b)) return false;
#if IS_CENTRED
  UNROLL for (uint i = 0; i < BATCH; i++) {
    const real deviation = TERM(i) - batch.a - batch.b;
    batch.c = fma(deviation, deviation, batch.c);
  }
  const real squares = batch.c, level = held[0];
#else
  const real squares = batch.a, level = 0;
#endif
#if IS_CENTRED || defined(REDUCE_Scale)
  if (SQUARES_IN_RANGE &&
      !(squares >= LEAST_ROOT * LEAST_ROOT && squares <= MOST_ROOT * MOST_ROOT)) {
    bool is_level = true;
    UNROLL for (uint i = 0; i < BATCH; i++) is_level &= held[i] == level;
    if (!is_level) return false;
  }
#endif
  batch.count = BATCH;
  *state = merge(*state, batch);
  return true;
#elif BATCH > 1 && defined(REDUCE_Prod)
  Accumulator batch = empty();
  batch.a = 1;
  bool is_plain = true;
  UNROLL for (uint i = 0; i < BATCH; i++) is_plain &= IS_MODERATE(held[i]), batch.a *= held[i];
  if (!is_plain) return false;
  int exponent;
  batch.a = frexp(batch.a, &exponent);
  batch.b = exponent;
  batch.count = BATCH;
  *state = merge(*state, batch);
  return true;
#elif BATCH > 1 && !defined(REDUCE_UntiedArgMax)
  Accumulator batch = empty();
  batch.a = held[0];
  bool is_missing = MISSING(held[0]);
  uint best = 0;
  UNROLL for (uint i = 1; i < BATCH; i++) {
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
  batch.count = BATCH;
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
#define SCALED(x, power) ((power) ? shifted(x, power) : (x))

result finish(Accumulator state, bool skip_missing, ulong *flags) {
  if (state.missing && !skip_missing) {
#if IS_REAL && !GIVES_INDEX && !IS_CENTRED
    if (state.missing == 1) return NAN;
#endif
    return NA(result);
  }
  const real count = (real)state.count;
#if defined(REDUCE_Sum) && !IS_REAL
  if (sizeof(result) == 8) return double_bits(state.a);
  return abs(state.a) > INT_MAX ? NA_int : state.a;
#elif defined(REDUCE_Sum)
  return isfinite(state.a) ? SCALED(state.a + state.b, state.power) : state.a;
#elif defined(REDUCE_Mean)
  const real mean = state.a / count;
  return isfinite(mean)
      ? SCALED(mean + (fma(-mean, count, state.a) + state.b) / count, state.power) : mean;
#elif defined(REDUCE_Scale)
  const real squares = isfinite(state.a) ? state.a + state.b : state.a,
      freedom = fmax(count - 1, C(1.0));
  return SQUARES_IN_RANGE ? SCALED(sqrt(squares / freedom), state.power / 2)
                          : sqrt(SCALED(squares, state.power) / freedom);
#elif defined(REDUCE_Prod)
  return state.count ? shifted(state.a, (int)clamp(state.b, -4096l, 4096l)) : 1;
#elif IS_CENTRED
  if (state.count < 2) return NA(result);
  if (!isfinite(state.a + state.b)) return NAN;
  const real variance = state.c / (count - 1);
#ifdef REDUCE_Deviation
  // Base R's sd() is the root of a variance that has been rounded to a double.
  return sizeof(real) == 8
      ? sqrt(shifted(variance, state.power + 4)) : shifted(sqrt(variance), state.power / 2 + 2);
#else
  return shifted(variance, state.power + 4);
#endif
#elif defined(REDUCE_UntiedArgMax)
  return !state.count
      ? NA_int : state.count > 1 && state.c <= state.size / FAR_FROM_A_TIE ? 0 : (int)state.b;
#elif GIVES_INDEX
  return state.count ? (int)state.b : NA_int;
#elif !IS_REAL
  return state.count ? state.a : NA_int;
#else
  if (state.count) return state.a;
  *flags |= SINK_FLAG;
#ifdef REDUCE_Min
  return INFINITY;
#else
  return -INFINITY;
#endif
#endif
}

// Leaves in lane 0 the state of all lanes, which are `stride` work-items apart.
Accumulator merge_lanes(local Accumulator *shared, Accumulator state, uint lane, uint lanes,
    uint stride) {
  for (uint gap = lanes / 2; gap > 0; gap /= 2) {
    if (lane >= gap && lane < 2 * gap) shared[ITEM] = state;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < gap) state = merge(state, shared[ITEM + gap * stride]);
  }
  return state;
}
