//! Distributions, with R's values at the ends of their ranges. A density comes as its logarithm,
//! and a probability as its logit. Counts are whole here; R code sees to those that are not.

use super::*;

/// The logit of the lower tail or, unless `is_tail`, the logarithm of the kernel.
pub fn beta_part(x: Real, a: Real, b: Real, is_tail: bool) -> Real {
    let is_swapped = x > 0.5;
    let near = choose(is_swapped, 1.0 - x, x);
    let first = choose(is_swapped, b, a);
    let second = choose(is_swapped, a, b);
    let total = a + b;
    let lost = fmin(a, b) - (total - fmax(a, b));
    let gap = fma(-total, near, first) - lost * near;
    let log_z = log(total) + log(near);
    if !is_tail {
        return log_kernel(first, second, total * near, log_z, gap);
    }
    let logit = logit_incomplete(first, second, near, total * near, log_z, gap);
    return choose(is_swapped, -logit, logit);
}

/// The same for the ratio `f` of two gamma variables over their shapes, of which one may be
/// infinite. `log_f` serves where `f` has left the type's range.
pub fn ratio_part(f: Real, log_f: Real, a: Real, b: Real, is_tail: bool) -> Real {
    let log_odds = log_f + log(a) - log(b);
    let is_swapped = log_odds > 0.0;
    let first = choose(is_swapped, b, a);
    let second = choose(is_swapped, a, b);
    let is_in_range = f > LEAST && f < 1.0 / LEAST;
    let mut scaled = choose(is_swapped, b / f, a * f);
    let log_scaled = log(first) + choose(is_swapped, -log_f, log_f);
    if !is_in_range {
        scaled = exp(log_scaled);
    }
    if isinf(scaled) {
        return choose(is_tail && !is_swapped, INFINITY, -INFINITY);
    }
    let y = 1.0 / (1.0 + scaled / second);
    let x = scaled / second * y;
    let z = first * x + scaled * y;
    let mut log_z = log(z);
    if z < LEAST / EPSILON {
        log_z = log_scaled + log(y) + softplus(log(first) - log(second));
    }
    let mut gap = (first - scaled) * y;
    if f > 0.5 && f < 2.0 {
        gap = first * y * choose(is_swapped, (f - 1.0) / f, 1.0 - f);
    }
    if !is_tail {
        return log_kernel(first, second, z, log_z, gap);
    }
    let logit = logit_incomplete(first, second, x, z, log_z, gap);
    return choose(is_swapped, -logit, logit);
}

pub fn logit_pgamma(q: Real, shape: Real, scale: Real) -> Real {
    let z = q / scale;
    if shape < 0.0 || scale <= 0.0 || (isinf(q) && isinf(scale)) {
        return NAN;
    }
    if q <= 0.0 || isinf(scale) {
        return -INFINITY;
    }
    if isinf(z) || shape == 0.0 || isinf(shape) {
        return choose(isinf(shape) && !isinf(z), -INFINITY, INFINITY);
    }
    return logit_incomplete(shape, INFINITY, 0.0, z, log(q) - log(scale), shape - z);
}

pub fn log_dgamma(x: Real, shape: Real, scale: Real) -> Real {
    let z = x / scale;
    if shape < 0.0 || scale <= 0.0 {
        return NAN;
    }
    if x == 0.0 {
        return choose(shape == 1.0, -log(scale), choose(shape < 1.0, INFINITY, -INFINITY));
    }
    if x < 0.0 || shape == 0.0 || isinf(shape) || isinf(scale) || isinf(z) {
        return -INFINITY;
    }
    return log_kernel(shape, INFINITY, z, log(x) - log(scale), shape - z) - log(x);
}

pub fn logit_ppois(q: Real, lambda: Real) -> Real {
    if lambda < 0.0 {
        return NAN;
    }
    if q < 0.0 || isinf(q) {
        return choose(q < 0.0, -INFINITY, INFINITY);
    }
    return -logit_pgamma(lambda, floor(q + 1e-7) + 1.0, 1.0);
}

pub fn log_dpois(x: Real, lambda: Real) -> Real {
    if lambda < 0.0 {
        return NAN;
    }
    if x <= 0.0 || isinf(x) || lambda == 0.0 || isinf(lambda) {
        return choose(x == 0.0, -lambda, -INFINITY);
    }
    return log_kernel(x, INFINITY, lambda, log(lambda), x - lambda) - log(x);
}

pub fn logit_pbeta(q: Real, a: Real, b: Real) -> Real {
    if a < 0.0 || b < 0.0 {
        return NAN;
    }
    if q <= 0.0 || q >= 1.0 {
        return choose(q <= 0.0, -INFINITY, INFINITY);
    }
    // All of the mass is then at the ends, or in the middle.
    if a == 0.0 && b == 0.0 {
        return 0.0;
    }
    if isinf(a) && isinf(b) {
        return choose(q < 0.5, -INFINITY, INFINITY);
    }
    if fmin(a, b) == 0.0 || isinf(fmax(a, b)) {
        return choose(a < b, INFINITY, -INFINITY);
    }
    return beta_part(q, a, b, true);
}

pub fn log_dbeta(x: Real, a: Real, b: Real) -> Real {
    if a < 0.0 || b < 0.0 {
        return NAN;
    }
    if fmin(a, b) == 0.0 || isinf(fmax(a, b)) {
        let is_at_end = (x == 0.0 && (a < b || a == 0.0)) || (x == 1.0 && (b < a || b == 0.0));
        return choose(is_at_end || (x == 0.5 && isinf(a) && isinf(b)), INFINITY, -INFINITY);
    }
    if x <= 0.0 || x >= 1.0 {
        let own = choose(x == 0.0, a, choose(x == 1.0, b, INFINITY));
        let other = choose(x == 0.0, b, a);
        return choose(own == 1.0, log(other), choose(own < 1.0, INFINITY, -INFINITY));
    }
    return beta_part(x, a, b, false) - log(x) - log1p(-x);
}

pub fn logit_pbinom(q: Real, size: Real, prob: Real) -> Real {
    if size < 0.0 || isinf(size) || prob < 0.0 || prob > 1.0 {
        return NAN;
    }
    let k = floor(q + 1e-7);
    if q < 0.0 || k >= size {
        return choose(q < 0.0, -INFINITY, INFINITY);
    }
    return -logit_pbeta(prob, k + 1.0, size - k);
}

pub fn log_dbinom(x: Real, size: Real, prob: Real) -> Real {
    if size < 0.0 || prob < 0.0 || prob > 1.0 {
        return NAN;
    }
    if x < 0.0 || x > size || isinf(x) {
        return -INFINITY;
    }
    if x == 0.0 {
        return choose(size == 0.0 || prob == 0.0, 0.0, size * log1p(-prob));
    }
    if x == size {
        return size * log(prob);
    }
    if prob == 0.0 || prob == 1.0 || isinf(size) {
        return -INFINITY;
    }
    return beta_part(prob, x, size - x, false) + log(size / (size - x)) - log(x);
}

pub fn logit_pf(q: Real, df1: Real, df2: Real) -> Real {
    if df1 <= 0.0 || df2 <= 0.0 {
        return NAN;
    }
    if q <= 0.0 || isinf(q) || (isinf(df1) && isinf(df2)) {
        return choose(q == 1.0, 0.0, choose(q < 1.0, -INFINITY, INFINITY));
    }
    return ratio_part(q, log(q), 0.5 * df1, 0.5 * df2, true);
}

pub fn log_df(x: Real, df1: Real, df2: Real) -> Real {
    if df1 <= 0.0 || df2 <= 0.0 {
        return NAN;
    }
    if x == 0.0 {
        return choose(df1 == 2.0, 0.0, choose(df1 < 2.0, INFINITY, -INFINITY));
    }
    if x < 0.0 || isinf(x) || (isinf(df1) && isinf(df2)) {
        return choose(x == 1.0, INFINITY, -INFINITY);
    }
    return ratio_part(x, log(x), 0.5 * df1, 0.5 * df2, false) - log(x);
}

pub fn logit_pt(q: Real, df: Real) -> Real {
    if df <= 0.0 {
        return NAN;
    }
    if q == 0.0 || isinf(q) {
        return q;
    }
    // The odds of the middle against both tails are r, so against one tail they are 1 + 2 r.
    let middle = ratio_part(q * q, 2.0 * log(fabs(q)), 0.5, 0.5 * df, true);
    let logit = softplus(middle + LOG_TWO);
    return choose(q > 0.0, logit, -logit);
}

pub fn log_dt(x: Real, df: Real) -> Real {
    if df <= 0.0 {
        return NAN;
    }
    let scaled = fabs(x) / sqrt(df);
    if df > 1.0 / (EPSILON * EPSILON) && (isinf(df) || scaled < EPSILON) {
        return -0.5 * x * x - LOG_ROOT_TWO_PI;
    }
    let mut spread = log1p(scaled * scaled);
    if scaled > 1.0 / EPSILON {
        spread = 2.0 * log(fabs(x)) - log(df);
    }
    return -0.5 * log(df) - log_beta(0.5 * df, 0.5) - (0.5 * df + 0.5) * spread;
}
