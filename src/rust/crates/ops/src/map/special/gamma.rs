//! The gamma function and its kin. Each climbs by its recurrence to where Stirling's series
//! holds, and is reflected for negative arguments (Abramowitz and Stegun, chapter 6).

use super::*;

pub fn stirling_series(x: Real) -> Real {
    let r = 1.0 / (x * x);
    let tail = 1.0 / 1680.0 - r * (1.0 / 1188.0 - r * (691.0 / 360360.0 - r * (1.0 / 156.0)));
    return (1.0 / 12.0 - r * (1.0 / 360.0 - r * (1.0 / 1260.0 - r * tail))) / x;
}

/// lgamma(x) less Stirling's formula, for a positive `x`.
pub fn stirling_error(x: Real) -> Real {
    if x >= 10.0 {
        return stirling_series(x);
    }
    // Every t distribution asks for this one.
    if x == 0.5 {
        return 0.5 - 0.5 * LOG_TWO;
    }
    let mut y = x + 1.0;
    let mut rising = 1.0;
    while y < 10.0 {
        rising *= y;
        y += 1.0;
    }
    let logs = (y - 0.5) * log(y) - log(rising) - (x + 0.5) * log(x);
    return stirling_series(y) + (logs - (y - x));
}

pub fn positive_gamma(x: Real) -> Real {
    let mut y = x;
    let mut rising = 1.0;
    // Factorials are exact as long as the type holds them.
    if x == floor(x) && x < 30.0 {
        while y > 2.0 {
            y -= 1.0;
            rising *= y;
        }
        return rising;
    }
    if x > 200.0 {
        return INFINITY;
    }
    let mut steps = 0.0;
    while y < 10.0 {
        rising *= y;
        steps += 1.0;
        y = x + steps;
    }
    // The power comes in halves, which do not overflow before the result does.
    let half_power = pow(y, 0.5 * y - 0.25);
    let rounding = log(y) * (x - (y - steps));
    let factor = exp(LOG_ROOT_TWO_PI + stirling_series(y) + rounding);
    return choose(
        isinf(half_power),
        INFINITY,
        half_power * exp(-y) * factor * half_power / rising,
    );
}

pub fn gamma_function(x: Real) -> Real {
    if x <= 0.0 && x == floor(x) {
        return NAN;
    }
    let positive = positive_gamma(choose(x > -0.5 && x < 0.0, 1.0 + x, fabs(x)));
    if x > -0.5 {
        return choose(x > 0.0, positive, positive / x);
    }
    return -PI / (x * sin_pi(x)) / positive;
}

/// Base R gives NaN for a subnormal number, here and in `trigamma`.
pub fn digamma(x: Real) -> Real {
    if x < LEAST && (x > 0.0 || x == floor(x)) {
        return NAN;
    }
    let mut y = x;
    let mut sum = 0.0;
    if x < 0.0 {
        sum = PI * cos_pi(x) / sin_pi(x);
        y = 1.0 - x;
    }
    while y < 10.0 {
        sum += 1.0 / y;
        y += 1.0;
    }
    let r = 1.0 / (y * y);
    let tail = 1.0 / 240.0 - r * (1.0 / 132.0 - r * (691.0 / 32760.0 - r * (1.0 / 12.0)));
    let series = r * (1.0 / 12.0 - r * (1.0 / 120.0 - r * (1.0 / 252.0 - r * tail)));
    return log(y) - 0.5 / y - series - sum;
}

pub fn trigamma(x: Real) -> Real {
    if x <= 0.0 && x == floor(x) {
        return INFINITY;
    }
    if x > 0.0 && x < LEAST {
        return NAN;
    }
    let mut y = choose(x < 0.0, 1.0 - x, x);
    let mut sum = 0.0;
    while y < 12.0 {
        sum += 1.0 / (y * y);
        y += 1.0;
    }
    let r = 1.0 / (y * y);
    let tail = 1.0 / 30.0 - r * (5.0 / 66.0 - r * (691.0 / 2730.0 - r * (7.0 / 6.0)));
    let series = r * (1.0 / 6.0 - r * (1.0 / 30.0 - r * (1.0 / 42.0 - r * tail)));
    sum += (1.0 + 0.5 / y + series) / y;
    if x > 0.0 {
        return sum;
    }
    let cosecant = PI / sin_pi(x);
    return cosecant * cosecant - sum;
}

pub fn log_beta(a: Real, b: Real) -> Real {
    let small = fmin(a, b);
    let large = fmax(a, b);
    if small <= 0.0 || isinf(large) {
        return choose(small < 0.0, NAN, choose(small == 0.0, INFINITY, -INFINITY));
    }
    if small == 1.0 {
        return 0.0 - log(large);
    }
    let ratio = small / large;
    let growth = log1p(ratio);
    let errors = stirling_error(small) + stirling_error(large) - stirling_error(small + large);
    let of_small = (small - 0.5) * (log_ratio(small, large) - growth);
    let of_large = choose(ratio < EPSILON, small, large * growth) + 0.5 * log(large);
    return LOG_ROOT_TWO_PI + errors + (of_small - of_large);
}

/// The logarithm of a binomial coefficient's size. `k` is rounded.
pub fn log_choose(total: Real, chosen: Real) -> Real {
    let k = rint(chosen);
    if k < 2.0 {
        return choose(k < 0.0, -INFINITY, choose(k == 0.0, 0.0, log(fabs(total))));
    }
    let size = choose(total < 0.0, k - 1.0 - total, total);
    if isinf(size) {
        return NAN;
    }
    // A negative total is reflected. Its fraction may not survive that, so it is read before.
    let is_whole = fabs(total - rint(total)) <= 1e-7 * fmax(size, 1.0);
    let given = choose(is_whole, rint(total), total);
    let n = choose(total < 0.0, k - 1.0 - given, given);
    let rest = choose(total < 0.0, -given, n - k + 1.0);
    if is_whole && rest < 3.0 {
        return choose(rest < 1.0, -INFINITY, choose(rest == 1.0, 0.0, log(n)));
    }
    let is_reflected = rest < 0.0;
    let beta = log_beta(choose(is_reflected, n, k) + 1.0, choose(is_reflected, k - n, rest));
    if is_reflected {
        return beta + log(fabs(sin_pi(n)) / PI);
    }
    return -log1p(n) - beta;
}
