//! The elementwise operations, one row each. R's generics, the host, the kernels, the checks and
//! the tests all read this table.
//!
//! On the host, every type is computed as a double and then narrowed. A device's text is an
//! expression or a function body over `x`, `y` and `z`; `C(1.5)` is a literal of the working
//! type, and `checked()` turns a `long` that overflows into NA. `DIVIDE` and `ROOT` give a whole
//! result exactly, which a device's own need not do for floats. It may call the functions of
//! [`special`].

use super::special::{self, LOG_ROOT_TWO_PI};
use crate::{Element, Scalar};
use std::f64::consts::FRAC_1_SQRT_2;

/// How an operation's working type and its result follow from its operands' common type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// Logicals count as integers.
    Number,
    /// Integers and logicals count as doubles.
    Real,
    /// Works in the common type and gives a logical.
    Test,
    /// Works on logicals.
    Logic,
    /// The first operand is a logical, and the others have their common type.
    Choice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    /// The first NA or NaN among the operands is the result.
    Propagate,
    /// The same, and an integer that leaves its range becomes NA, with a warning.
    Overflow,
    /// The same, and any other NaN is worth a warning.
    Warn,
    /// The operation's own text sees to them.
    Own,
}

/// How far a healthy device may be from the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    Exact,
    /// Exact in double; a float may be a few roundings off.
    Rounded,
    /// From the device's mathematical library.
    Library,
    /// The same, and periodic: a small relative error in a large operand can change it wholly.
    Periodic,
    /// OpenCL sets no bound; the error is small beside 1 or the result.
    Loose,
    /// From a series of ours over the library's functions, within a thousand roundings.
    Series,
    /// The same for a logarithm, whose error is small beside 1 or itself.
    LogSeries,
    /// Exact in double on exact operands; otherwise it may land on either side of a jump.
    Discontinuous,
}

pub struct Row {
    /// R's name, where R has the function.
    pub name: &'static str,
    pub arity: usize,
    pub rule: Rule,
    pub missing: Missing,
    pub accuracy: Accuracy,
    /// Fills its first argument, and tells whether it made a NaN from numbers.
    pub host: fn(&mut [f64], [&[f64]; 3]) -> bool,
    pub real: &'static str,
    /// For integers and logicals; `real` serves where this is empty.
    pub integer: &'static str,
}

impl Op {
    pub fn find(name: &str, arity: usize) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.row().arity == arity && op.row().name == name)
    }

    pub fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }

    pub fn calls_library(self) -> bool {
        !matches!(self.row().accuracy, Accuracy::Exact | Accuracy::Rounded)
    }

    /// The types of the operands and of the result.
    pub fn types(self, common: Element) -> ([Element; 3], Element) {
        let all = |working, result| ([working; 3], result);
        let number = common.max(Element::Integer);
        match self.row().rule {
            Rule::Number => all(number, number),
            Rule::Real => all(common.real(), common.real()),
            Rule::Test => all(number, Element::Logical),
            Rule::Logic => all(Element::Logical, Element::Logical),
            Rule::Choice => ([Element::Logical, common, common], common),
        }
    }
}

/// The loop of every row; inlining makes each a loop of its own that can be vectorized.
#[inline(always)]
fn each(
    arity: usize,
    missing: Missing,
    out: &mut [f64],
    [x, y, z]: [&[f64]; 3],
    f: impl Fn(f64, f64, f64) -> f64,
) -> bool {
    let mut made_nan = false;
    for (((out, &x), &y), &z) in out.iter_mut().zip(x).zip(y).zip(z) {
        let result = f(x, y, z);
        let later = if arity == 2 || y.is_nan() { y } else { z };
        let first = if arity == 1 || x.is_nan() { x } else { later };
        *out = if missing != Missing::Own && first.is_nan() { first } else { result };
        made_nan |= missing == Missing::Warn && result.is_nan() && !first.is_nan();
    }
    made_nan
}

macro_rules! table {
    ($($op:ident $name:literal $rule:ident $missing:ident $accuracy:ident |$($arg:ident),+| $host:expr, $real:expr $(, $integer:literal)?;)*) => {
        /// A row of the table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum Op {
            $($op,)*
        }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$op),*];
        }

        static TABLE: &[Row] = &[$({
            const ARITY: usize = [$(stringify!($arg)),+].len();
            Row {
                name: $name,
                arity: ARITY,
                rule: Rule::$rule,
                missing: Missing::$missing,
                accuracy: Accuracy::$accuracy,
                host: |out, args| each(ARITY, Missing::$missing, out, args, |first, second, third| {
                    let [$($arg,)+ ..] = [first, second, third];
                    $host
                }),
                real: $real,
                integer: concat!("" $(, $integer)?),
            }
        }),*];
    };
}

table! {
    Add "+" Number Overflow Rounded |x, y| x + y, "x + y", "checked((long)x + y)";
    Subtract "-" Number Overflow Rounded |x, y| x - y, "x - y", "checked((long)x - y)";
    Multiply "*" Number Overflow Rounded |x, y| x * y, "x * y", "checked((long)x * y)";
    Divide "/" Real Propagate Rounded |x, y| x / y, "DIVIDE(x, y)";
    Power "^" Real Own Library |x, y| power(x, y), POWER;
    Square "square" Real Propagate Rounded |x| x * x, "x * x";
    Modulo "%%" Number Own Discontinuous |x, y| modulo(x, y), MODULO,
        "y == 0 || x == NA_int || y == NA_int ? NA_int : x % y + (x % y != 0 && (x < 0) != (y < 0) ? y : 0)";
    Quotient "%/%" Number Propagate Discontinuous |x, y| quotient(x, y), QUOTIENT,
        "y == 0 ? NA_int : x / y - (x % y != 0 && (x < 0) != (y < 0))";
    Plus "+" Number Propagate Exact |x| x, "x";
    Negate "-" Number Propagate Exact |x| -x, "-x";

    Equal "==" Test Propagate Exact |x, y| truth(x == y), "x == y";
    NotEqual "!=" Test Propagate Exact |x, y| truth(x != y), "x != y";
    Less "<" Test Propagate Exact |x, y| truth(x < y), "x < y";
    LessOrEqual "<=" Test Propagate Exact |x, y| truth(x <= y), "x <= y";
    Greater ">" Test Propagate Exact |x, y| truth(x > y), "x > y";
    GreaterOrEqual ">=" Test Propagate Exact |x, y| truth(x >= y), "x >= y";
    IsNa "is.na" Test Own Exact |x| truth(x.is_nan()), "isnan(x)", "x == NA_int";
    IsNan "is.nan" Test Own Exact |x| truth(x.is_nan() && !x.is_na()), "isnan(x) && !IS_NA(real, x)", "0";
    IsFinite "is.finite" Test Own Exact |x| truth(x.is_finite()), "isfinite(x)", "x != NA_int";
    IsInfinite "is.infinite" Test Own Exact |x| truth(x.is_infinite()), "isinf(x) != 0", "0";

    And "&" Logic Own Exact |x, y| if x == 0.0 || y == 0.0 { 0.0 } else { x * y },
        "!x || !y ? 0 : x == NA_int || y == NA_int ? NA_int : 1";
    Or "|" Logic Own Exact |x, y| if x.abs() > 0.0 || y.abs() > 0.0 { 1.0 } else { x + y },
        "(x && x != NA_int) || (y && y != NA_int) ? 1 : x | y";
    Not "!" Logic Propagate Exact |x| truth(x == 0.0), "!x";

    IfElse "ifelse" Choice Own Exact |x, y, z| if x.is_nan() { f64::NA } else if x != 0.0 { y } else { z },
        "x == NA_int ? NA(real) : x ? y : z";
    Replace "replace" Choice Own Exact |x, y, z| if x == 1.0 { y } else { z }, "x && x != NA_int ? y : z";
    Min "pmin" Number Own Exact |x, y| if y.is_nan() || y < x { y } else { x },
        "MISSING(y) || (!MISSING(x) && y < x) ? y : x";
    Max "pmax" Number Own Exact |x, y| if y.is_nan() || y > x { y } else { x },
        "MISSING(y) || (!MISSING(x) && y > x) ? y : x";
    MinPresent "pmin na.rm" Number Own Exact |x, y| if x.is_nan() || y < x { y } else { x },
        "MISSING(x) || (!MISSING(y) && y < x) ? y : x";
    MaxPresent "pmax na.rm" Number Own Exact |x, y| if x.is_nan() || y > x { y } else { x },
        "MISSING(x) || (!MISSING(y) && y > x) ? y : x";

    Abs "abs" Number Propagate Exact |x| x.abs(), "fabs(x)", "(int)abs(x)";
    Sign "sign" Real Propagate Exact |x| truth(x > 0.0) - truth(x < 0.0), "(x > 0) - (x < 0)";
    Ceiling "ceiling" Real Propagate Exact |x| x.ceil(), "ceil(x)";
    Floor "floor" Real Propagate Exact |x| x.floor(), "floor(x)";
    Trunc "trunc" Real Propagate Exact |x| x.trunc(), "trunc(x)";
    Round "round" Real Propagate Exact |x| x.round_ties_even(), "rint(x)";
    RoundTo "round to" Real Own Discontinuous |x, y, z| round_to(x, y, z), ROUND_TO;
    Sqrt "sqrt" Real Warn Rounded |x| x.sqrt(), "ROOT(x)";
    Exp "exp" Real Propagate Library |x| x.exp(), "exp(x)";
    Expm1 "expm1" Real Propagate Library |x| x.exp_m1(), "expm1(x)";
    Log "log" Real Warn Library |x| x.ln(), "log(x)";
    LogBase "log" Real Warn Library |x, y| x.ln() / y.ln(), "log(x) / log(y)";
    Log2 "log2" Real Warn Library |x| x.log2(), "log2(x)";
    Log10 "log10" Real Warn Library |x| x.log10(), "log10(x)";
    Log1p "log1p" Real Warn Library |x| x.ln_1p(), "log1p(x)";
    Cos "cos" Real Warn Periodic |x| x.cos(), "cos(x)";
    Sin "sin" Real Warn Periodic |x| x.sin(), "sin(x)";
    Tan "tan" Real Warn Periodic |x| x.tan(), "tan(x)";
    Acos "acos" Real Warn Library |x| x.acos(), "acos(x)";
    Asin "asin" Real Warn Library |x| x.asin(), "asin(x)";
    Atan "atan" Real Propagate Library |x| x.atan(), "atan(x)";
    Cosh "cosh" Real Propagate Library |x| x.cosh(), "cosh(x)";
    Sinh "sinh" Real Propagate Library |x| x.sinh(), "sinh(x)";
    Tanh "tanh" Real Propagate Library |x| x.tanh(), "tanh(x)";
    Acosh "acosh" Real Warn Library |x| acosh(x), "x < 1 ? NAN : acosh(x)";
    Asinh "asinh" Real Propagate Library |x| asinh(x), "asinh(x)";
    Atanh "atanh" Real Warn Library |x| atanh(x), "atanh(x)";
    // Mesa gives -Inf for -Inf.
    Lgamma "lgamma" Real Propagate Loose |x| lgamma_r(x, &mut 0), "isinf(x) ? INFINITY : lgamma(x)";

    Plogis "plogis" Real Propagate Library |x| 1.0 / (1.0 + (-x).exp()), "1 / (1 + exp(-x))";
    LogPlogis "log plogis" Real Propagate Library |x| x.min(0.0) - (-x.abs()).exp().ln_1p(),
        "fmin(x, C(0.0)) - log1p(exp(-fabs(x)))";
    Qlogis "qlogis" Real Warn Loose |x| (x / (1.0 - x)).ln(), "log(x / (1 - x))";
    LogQlogis "qlogis of log" Real Warn Loose |x| x - (-x.exp_m1()).ln(), "x - log(-expm1(x))";
    Pnorm "pnorm" Real Propagate Library |x| pnorm(x), PNORM;
    LogPnorm "log pnorm" Real Propagate Loose |x| log_pnorm(x), LOG_PNORM;
    Dnorm "dnorm" Real Propagate Library |x| dnorm(x), DNORM;

    Signif "signif" Real Propagate Library |x, y| special::significant(x, y), "significant(x, y)";
    CosPi "cospi" Real Warn Periodic |x| special::cos_pi(x), "cos_pi(x)";
    SinPi "sinpi" Real Warn Periodic |x| special::sin_pi(x), "sin_pi(x)";
    TanPi "tanpi" Real Warn Periodic |x| special::tan_pi(x), "tan_pi(x)";
    Gamma "gamma" Real Warn Series |x| special::gamma_function(x), "gamma_function(x)";
    Digamma "digamma" Real Warn LogSeries |x| special::digamma(x), "digamma(x)";
    Trigamma "trigamma" Real Warn Series |x| special::trigamma(x), "trigamma(x)";
    Lbeta "lbeta" Real Warn LogSeries |x, y| special::log_beta(x, y), "log_beta(x, y)";
    Lchoose "lchoose" Real Warn LogSeries |x, y| special::log_choose(x, y), "log_choose(x, y)";
    BesselK "besselK" Real Warn Series |x, y, z| special::bessel_k(x, y, z), "bessel_k(x, y, z)";

    Qnorm "qnorm" Real Warn Library |x| special::normal_quantile(x), "normal_quantile(x)";
    SureQnorm "sure qnorm" Real Propagate Library |x| special::sure_normal_quantile(x),
        "sure_normal_quantile(x)";
    LogQnorm "qnorm of log" Real Warn Loose |x| special::normal_quantile_of_log(x),
        "normal_quantile_of_log(x)";
    LogitPgamma "logit pgamma" Real Warn LogSeries |x, y, z| special::logit_pgamma(x, y, z),
        "logit_pgamma(x, y, z)";
    LogDgamma "log dgamma" Real Warn LogSeries |x, y, z| special::log_dgamma(x, y, z),
        "log_dgamma(x, y, z)";
    LogitPpois "logit ppois" Real Warn LogSeries |x, y| special::logit_ppois(x, y),
        "logit_ppois(x, y)";
    LogDpois "log dpois" Real Warn LogSeries |x, y| special::log_dpois(x, y), "log_dpois(x, y)";
    LogitPbeta "logit pbeta" Real Warn LogSeries |x, y, z| special::logit_pbeta(x, y, z),
        "logit_pbeta(x, y, z)";
    LogDbeta "log dbeta" Real Warn LogSeries |x, y, z| special::log_dbeta(x, y, z),
        "log_dbeta(x, y, z)";
    LogitPbinom "logit pbinom" Real Warn LogSeries |x, y, z| special::logit_pbinom(x, y, z),
        "logit_pbinom(x, y, z)";
    LogDbinom "log dbinom" Real Warn LogSeries |x, y, z| special::log_dbinom(x, y, z),
        "log_dbinom(x, y, z)";
    LogitPf "logit pf" Real Warn LogSeries |x, y, z| special::logit_pf(x, y, z),
        "logit_pf(x, y, z)";
    LogDf "log df" Real Warn LogSeries |x, y, z| special::log_df(x, y, z), "log_df(x, y, z)";
    LogitPt "logit pt" Real Warn LogSeries |x, y| special::logit_pt(x, y), "logit_pt(x, y)";
    LogDt "log dt" Real Warn LogSeries |x, y| special::log_dt(x, y), "log_dt(x, y)";
}

// The C library's, which R uses too; Rust's own are missing or less accurate.
unsafe extern "C" {
    safe fn acosh(x: f64) -> f64;
    safe fn asinh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
    safe fn erfc(x: f64) -> f64;
    safe fn lgamma_r(x: f64, sign: &mut i32) -> f64;
}

#[inline(always)]
fn truth(holds: bool) -> f64 {
    if holds { 1.0 } else { 0.0 }
}

/// Unlike C, R ignores the sign of a zero, and gives a negative base no power but a whole one.
fn power(x: f64, y: f64) -> f64 {
    match () {
        () if x == 1.0 || y == 0.0 => 1.0,
        () if x.is_nan() => x,
        () if y.is_nan() => y,
        () if x < 0.0 && (y.is_infinite() || y != y.floor()) => f64::NAN,
        () if y == 2.0 => x * x,
        () => (x + 0.0).powf(y) + 0.0,
    }
}
const POWER: &str = "
  if (x == 1 || y == 0) return 1;
  if (isnan(x) || isnan(y)) return isnan(x) ? x : y;
  if (x < 0 && (isinf(y) || y != floor(y))) return NAN;
  if (y == 2) return x * x;
  const real result = pow(x == 0 ? 0 : x, y);
  return result == 0 ? 0 : result;";

/// The remainder takes the divisor's sign. One that R's `long double` could not tell from the
/// divisor is 0.
fn modulo(x: f64, y: f64) -> f64 {
    match x % y + 0.0 {
        _ if y == 0.0 => f64::NAN,
        _ if x.is_nan() => x,
        _ if y.is_nan() => y,
        rest if rest == 0.0 || (rest < 0.0) == (y < 0.0) => rest,
        rest if y.abs() < 9.2e18 && rest.abs() <= 2.7e-20 * y.abs() => 0.0,
        rest => rest + y,
    }
}
const MODULO: &str = "
  if (y == 0) return NAN;
  if (isnan(x) || isnan(y)) return isnan(x) ? x : y;
  const real rest = fmod(x, y);
  if (rest == 0 || (rest < 0) == (y < 0)) return rest == 0 ? 0 : rest;
  return fabs(y) < C(9.2e18) && fabs(rest) <= C(2.7e-20) * fabs(y) ? 0 : rest + y;";

/// The exact remainder corrects a ratio that was rounded to the wrong side of a whole number. Only
/// its sign decides, so a device's division need not be exact.
fn quotient(x: f64, y: f64) -> f64 {
    let (ratio, is_below) = (x / y, |rest: f64| truth(rest != 0.0 && (rest < 0.0) != (y < 0.0)));
    let rest = (-ratio.floor()).mul_add(y, x);
    let more = (rest / y).round_ties_even();
    match () {
        () if ratio.is_nan() || ratio.abs() > 1e18 => ratio,
        () if x.abs() < y.abs() => 0.0 - is_below(x),
        () => ratio.floor() + (more - is_below((-more).mul_add(y, rest))),
    }
}
const QUOTIENT: &str = "
  const real ratio = x / y, whole = floor(ratio), rest = fma(-whole, y, x), more = rint(rest / y);
  if (!(fabs(ratio) <= C(1e18))) return ratio;
  const bool is_small = fabs(x) < fabs(y);
  const real left = is_small ? x : fma(-more, y, rest);
  const real is_below = left != 0 && (left < 0) != (y < 0) ? 1 : 0;
  return is_small ? 0 - is_below : whole + (more - is_below);";

/// The nearer of the two multiples of 1 / `scale` around `x`, or the even one. From `limit` on,
/// a number has no digits to spare.
fn round_to(x: f64, scale: f64, limit: f64) -> f64 {
    let (size, steps) = (x.abs(), x.abs() * scale);
    let (below, above) = (steps.floor() / scale, steps.ceil() / scale);
    let up =
        above - size < size - below || (above - size == size - below && steps.floor() % 2.0 == 1.0);
    let has_digits = size < limit && !steps.is_infinite();
    if has_digits { if up { above } else { below }.copysign(x) } else { x }
}
const ROUND_TO: &str = "
  const real size = fabs(x), steps = size * y;
  const real below = DIVIDE(floor(steps), y), above = DIVIDE(ceil(steps), y);
  const bool up = above - size < size - below ||
                  (above - size == size - below && fmod(floor(steps), C(2.0)) == 1);
  // Mesa 26 miscompiles a choice between x and copysign(y, x).
  const real rounded = size < z && !isinf(steps) ? (up ? above : below) : size;
  return isnan(x) ? x : signbit(x) ? -rounded : rounded;";

/// Far in the tail, the rounding of x / sqrt(2) is magnified, so it is corrected to first order.
fn pnorm(x: f64) -> f64 {
    let scaled = -x * FRAC_1_SQRT_2;
    let lost = (-x).mul_add(FRAC_1_SQRT_2, -scaled) + x * 4.833_646_656_726_457e-17;
    0.5 * erfc(scaled) * if (1.0..40.0).contains(&scaled) { 1.0 - 2.0 * scaled * lost } else { 1.0 }
}
const PNORM: &str = "
  const real half_root = C(0.70710678118654752), scaled = -x * half_root;
  const real excess = sizeof(real) == 8 ? C(4.833646656726457e-17) : -C(1.21016171e-8);
  const real lost = fma(-x, half_root, -scaled) + x * excess;
  return C(0.5) * erfc(scaled) * (scaled >= 1 && scaled < 40 ? 1 - 2 * scaled * lost : 1);";

/// Where the tail underflows, its asymptotic series takes over.
fn log_pnorm(x: f64) -> f64 {
    let (tail, r) = (pnorm(-x.abs()), 1.0 / (x * x));
    let series = r * (-1.0 + r * (3.0 + r * (-15.0 + r * (105.0 - r * 945.0))));
    match x {
        _ if x > 0.0 => (-tail).ln_1p(),
        _ if x > -37.0 => tail.ln(),
        _ => -0.5 * x * x - (-x).ln() - LOG_ROOT_TWO_PI + series.ln_1p(),
    }
}
const LOG_PNORM: &str = "
  const real tail = C(0.5) * erfc(fabs(x) * C(0.70710678118654752)), r = 1 / (x * x);
  if (x > 0) return log1p(-tail);
  if (x > (sizeof(real) == 8 ? -37 : -12)) return log(tail);
  return -C(0.5) * x * x - log(-x) - C(0.91893853320467274) +
         log1p(r * (-1 + r * (3 + r * (-15 + r * (105 - r * 945)))));";

/// The rounding of the square is corrected to first order.
fn dnorm(x: f64) -> f64 {
    let lost = if x.abs() < 40.0 { x.mul_add(x, -(x * x)) } else { 0.0 };
    0.398_942_280_401_432_7 * (-0.5 * (x * x)).exp() * (1.0 - 0.5 * lost)
}
const DNORM: &str = "
  const real square = x * x, lost = fabs(x) < 40 ? fma(x, x, -square) : 0;
  return C(0.39894228040143268) * exp(-C(0.5) * square) * (1 - C(0.5) * lost);";
