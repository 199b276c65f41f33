//! The incomplete beta function I(x; a, b), and the incomplete gamma function as its limit.
//!
//! These functions share their parameters. `x` is at most a half, so that 1 - x loses nothing.
//! `z` is (a + b) x, and `gap` is a - z, which the caller can make without cancellation. For the
//! gamma function, `b` is infinite, `x` is 0 and `z` is its argument. The *kernel* is
//! x^a (1 - x)^b / B(a, b).

use super::*;

/// k log(k / m) + m - k, where `gap` is k - m (Loader, "Fast and accurate computation of binomial
/// probabilities", 2000). `log_m` serves where `m` has left the type's range.
pub fn deviance(k: Real, m: Real, log_m: Real, gap: Real) -> Real {
    let v = 0.5 * gap / (0.5 * k + 0.5 * m);
    if fabs(v) < 0.3 {
        let mut power = 2.0 * v * k;
        let mut sum = gap * v;
        let mut n = 1.0;
        while fabs(power) * v * v > EPSILON * sum {
            n += 2.0;
            power *= v * v;
            sum += power / n;
        }
        return sum;
    }
    if m < LEAST / EPSILON {
        return k * (log(k) - log_m) - gap;
    }
    return k * log_ratio(k, m) - gap;
}

pub fn log_kernel(a: Real, b: Real, z: Real, log_z: Real, gap: Real) -> Real {
    let of_a = 0.5 * log(a) - LOG_ROOT_TWO_PI - stirling_error(a) - deviance(a, z, log_z, gap);
    if isinf(b) {
        return of_a;
    }
    let errors = stirling_error(a + b) - stirling_error(b);
    let rest = a + b - z;
    return of_a + 0.5 * log_ratio(b, a + b) + errors - deviance(b, rest, log(b), -gap);
}

/// The lower tail over the kernel, times `a`, by its hypergeometric series.
pub fn lower_series(a: Real, x: Real, z: Real) -> Real {
    let mut term = 1.0;
    let mut sum = 1.0;
    let mut n = 0.0;
    while term > 0.25 * EPSILON * sum {
        term *= (z + n * x) / (a + (n + 1.0));
        sum += term;
        n += 1.0;
    }
    return sum;
}

/// The logarithm of the upper tail over the kernel, where `gap` is not positive. The continued
/// fraction is Didonato and Morris's ("Significant digit computation of the incomplete beta
/// function ratios", 1992), summed by Steed's method.
pub fn log_upper_fraction(a: Real, b: Real, x: Real, gap: Real) -> Real {
    let is_gamma = b > 1.0 / LEAST;
    let y = 1.0 - x;
    let first = (1.0 - gap) * choose(is_gamma, 1.0, b / (b + 1.0));
    let mut inverse = 1.0 / first;
    let mut change = 1.0;
    let mut sum = 1.0;
    let mut n = 0.0;
    while fabs(change) > 0.125 * EPSILON * sum && n < 1000.0 {
        let width = b + (2.0 * n + 1.0);
        let shares = choose(is_gamma, 1.0, (b + n) / width * ((a + b + n) / width));
        n += 1.0;
        let core = n * (a - n) * y;
        let rise = choose(is_gamma, 1.0, (b + n) / (width + 2.0));
        let step = core * y * shares * inverse;
        inverse = 1.0 / (n + core / width + rise * (1.0 - gap + n * (1.0 + x)) + step);
        change *= -step * inverse;
        sum += change;
    }
    return log(sum) - log(first);
}

/// The logarithm of the tail away from the mean over the kernel, for large `a` and `b`. In the
/// logit of x the density is then near a normal one, and a double exponential rule integrates it
/// (Takahasi and Mori, 1974).
pub fn log_tail_integral(a: Real, b: Real, x: Real, z: Real, gap: Real) -> Real {
    let y = 1.0 - x;
    let rate = fabs(gap) + sqrt(z * y);
    let mut sum = 0.0;
    let mut t = -3.625;
    while t < 3.9 {
        let decay = exp(-t);
        let s = exp(t - decay);
        let u = choose(gap > 0.0, -s, s) / rate;
        let mut bend = z * exp_excess(y * u);
        if x > EPSILON {
            bend = (a + b) * log1p(y * exp_excess(-x * u) + bend / (a + b));
        }
        sum += s * (1.0 + decay) * exp(gap * u - bend);
        t += 0.125;
    }
    return log(0.125 * sum) - log(rate);
}

/// The logarithm of the upper tail, where `a` is so small that the lower one is near 1. It is the
/// tail beyond a point where the continued fraction serves, and a series for the way there.
pub fn log_thin_upper_tail(a: Real, b: Real, log_z: Real) -> Real {
    let far_z = fmin(a + 1.0, 0.5 * (a + b));
    let far_x = far_z / (a + b);
    let log_share = log_z - log(far_z);
    let mut coefficient = 1.0;
    // The terms have a factor `a`, since the first is near 1 / a.
    let mut sum = -expm1(a * log_share);
    let mut n = 0.0;
    while fabs(coefficient) > EPSILON {
        n += 1.0;
        coefficient *= ((n + a) * far_x - far_z) / n;
        sum -= coefficient * expm1((a + n) * log_share) * (a / (a + n));
    }
    let growth = exp(choose(far_x < EPSILON, far_z, -b * log1p(-far_x)));
    let beyond = exp(log(a) + log_upper_fraction(a, b, far_x, a - far_z));
    return log_kernel(a, b, far_z, log(far_z), a - far_z) - log(a) + log(beyond + growth * sum);
}

/// The logit of I(x; a, b), from which either tail follows with all its digits.
pub fn logit_incomplete(a: Real, b: Real, x: Real, z: Real, log_z: Real, gap: Real) -> Real {
    let mut tail = log_kernel(a, b, z, log_z, gap);
    let mut is_lower = gap > -1.0;
    if fmin(a, b) > 100.0 {
        is_lower = gap > 0.0;
        tail += log_tail_integral(a, b, x, z, gap);
    } else if is_lower {
        tail += log(lower_series(a, x, z)) - log(a);
    } else {
        tail += log_upper_fraction(a, b, x, gap);
    }
    if is_lower && tail > -0.05 {
        is_lower = false;
        tail = log_thin_upper_tail(a, b, log_z);
    }
    let logit = tail - log(-expm1(tail));
    return choose(is_lower, logit, -logit);
}
