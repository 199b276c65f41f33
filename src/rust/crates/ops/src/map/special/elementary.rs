//! Elementary functions that a library lacks, or that lose digits when written plainly.

use super::*;

/// exp(x) - 1 - x.
pub fn exp_excess(x: Real) -> Real {
    if fabs(x) > 0.5 {
        return expm1(x) - x;
    }
    let mut term = 0.5 * x * x;
    let mut sum = term;
    let mut n = 2.0;
    while fabs(term) > EPSILON * sum {
        n += 1.0;
        term *= x / n;
        sum += term;
    }
    return sum;
}

/// log(1 + exp(x)).
pub fn softplus(x: Real) -> Real {
    return fmax(x, 0.0) + log1p(exp(-fabs(x)));
}

/// log(x / y), where the ratio may be out of range.
pub fn log_ratio(x: Real, y: Real) -> Real {
    let ratio = x / y;
    if ratio > LEAST && ratio < 1.0 / LEAST {
        return log(ratio);
    }
    return log(x) - log(y);
}

pub fn sin_pi(x: Real) -> Real {
    let half_turns = rint(x);
    let sine = sin(PI * (x - half_turns));
    return choose(half_turns == 2.0 * floor(0.5 * half_turns), sine + 0.0, 0.0 - sine);
}

pub fn cos_pi(x: Real) -> Real {
    let rest = fabs(x - 2.0 * rint(0.5 * x));
    if rest < 0.25 {
        return cos(PI * rest);
    }
    return sin(PI * (0.5 - rest));
}

pub fn tan_pi(x: Real) -> Real {
    let rest = x - rint(x);
    if fabs(rest) == 0.5 {
        return NAN;
    }
    if fabs(rest) == 0.25 {
        return 4.0 * rest;
    }
    return sin_pi(rest) / cos_pi(rest);
}

/// 10^`exponent`, for a whole one that is not negative. Repeated squaring rounds as base R's does.
pub fn power_of_ten(exponent: Real) -> Real {
    let mut power = 1.0;
    let mut square = 10.0;
    let mut left = exponent;
    while left > 0.0 {
        let rest = floor(0.5 * left);
        power *= choose(left > 2.0 * rest, square, 1.0);
        square *= square;
        left = rest;
    }
    return power;
}

pub fn significant(x: Real, digits: Real) -> Real {
    let kept = fmax(floor(digits + 0.5), 1.0);
    if x == 0.0 || !(fabs(x) < INFINITY && kept <= 22.0) {
        return x;
    }
    // The power comes in two factors where it would be out of range.
    let exponent = kept - 1.0 - floor(log10(fabs(x)));
    let first = fmin(fabs(exponent), floor(1.0 - log10(LEAST)));
    let scale = power_of_ten(first);
    let rest = power_of_ten(fabs(exponent) - first);
    if exponent > 0.0 {
        return divide(rint(x * scale * rest), scale) / rest;
    }
    let multiple = rint(divide(x, scale) / rest);
    if isinf(multiple * scale * rest) {
        return (multiple - choose(x > 0.0, 1.0, -1.0)) * scale * rest;
    }
    return multiple * scale * rest;
}
