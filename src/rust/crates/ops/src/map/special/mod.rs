//! Special functions and distributions, written once for the host and for devices.
//!
//! The files of this folder keep to a part of Rust that [`translation`] turns into OpenCL C:
//!
//! - functions over `Real` and `bool`, each after those that it calls;
//! - `let`, where a `bool` has a name that starts with `is_`; assignments; `if`, `while`, `return`;
//! - the constants and the functions below, which have the same names in a kernel.
//!
//! A device may compute in float, so limits come from [`EPSILON`] and [`LEAST`].

// C has no other way to say these.
#![allow(clippy::needless_return, clippy::manual_range_contains)]

mod bessel;
mod distributions;
mod elementary;
mod gamma;
mod incomplete;
mod normal;
pub mod translation;

pub use {bessel::*, distributions::*, elementary::*, gamma::*, incomplete::*, normal::*};

pub type Real = f64;

const INFINITY: Real = Real::INFINITY;
const NAN: Real = Real::NAN;
const EPSILON: Real = Real::EPSILON;
/// The least normal number.
const LEAST: Real = Real::MIN_POSITIVE;
const PI: Real = std::f64::consts::PI;
const LOG_TWO: Real = std::f64::consts::LN_2;
pub const LOG_ROOT_TWO_PI: Real = 0.918_938_533_204_672_8;

macro_rules! library {
    ($($name:ident($x:ident $(, $more:ident)*) -> $result:ty = $method:ident;)*) => {
        $(#[inline(always)]
        fn $name($x: Real $(, $more: Real)*) -> $result {
            $x.$method($($more),*)
        })*
    };
}

library! {
    exp(x) -> Real = exp;
    expm1(x) -> Real = exp_m1;
    log(x) -> Real = ln;
    log1p(x) -> Real = ln_1p;
    log2(x) -> Real = log2;
    log10(x) -> Real = log10;
    pow(x, y) -> Real = powf;
    sqrt(x) -> Real = sqrt;
    hypot(x, y) -> Real = hypot;
    sin(x) -> Real = sin;
    cos(x) -> Real = cos;
    fabs(x) -> Real = abs;
    floor(x) -> Real = floor;
    rint(x) -> Real = round_ties_even;
    fmin(x, y) -> Real = min;
    fmax(x, y) -> Real = max;
    fma(x, y, z) -> Real = mul_add;
    isinf(x) -> bool = is_infinite;
}

/// 2^`exponent`, for a whole one in the range of normal numbers.
fn power_of_two(exponent: Real) -> Real {
    Real::from_bits(((exponent as i64 + 1023) as u64) << 52)
}

/// Unlike `/`, this gives a whole quotient exactly on every device.
fn divide(x: Real, y: Real) -> Real {
    x / y
}

fn choose(holds: bool, yes: Real, no: Real) -> Real {
    if holds { yes } else { no }
}
