//! The modified Bessel function K, as half the integral of exp(nu t - x cosh t) over all t. The
//! trapezoidal rule converges geometrically on it (Trefethen and Weideman, 2014).

use super::*;

/// The sum of exp(slope u - ahead E(u) - behind E(-u)) over u = `step`, 2 `step` and so on, where
/// E is `exp_excess`; `up` and `down` are E(`step`) and E(-`step`). Recurrences give the products,
/// which stay in range where E would not.
pub fn bessel_terms(
    slope: Real,
    ahead: Real,
    behind: Real,
    step: Real,
    up: Real,
    down: Real,
) -> Real {
    let grows = up + step;
    let shrinks = down - step;
    let excess = ahead * up + behind * down;
    let mut grown = 0.0;
    let mut shrunk = 0.0;
    let mut exponent = 0.0;
    let mut steps = 0.0;
    let mut term = 1.0;
    let mut sum = 0.0;
    while term > 0.125 * EPSILON * sum && sum < INFINITY {
        exponent -= excess + grown * grows + shrunk * shrinks;
        grown += (grown + ahead) * grows;
        shrunk += (shrunk + behind) * shrinks;
        steps += 1.0;
        term = exp(exponent + slope * (steps * step));
        sum += term;
    }
    return sum;
}

/// Times exp(x), unless `scaled` is 0.
pub fn bessel_k(x: Real, order: Real, scaled: Real) -> Real {
    let nu = fabs(order);
    if x < 0.0 || isinf(nu) {
        return NAN;
    }
    if x < LEAST || isinf(x) {
        return choose(isinf(x), 0.0, INFINITY);
    }
    // The steps start from the integrand's peak, or from 0 if the order is small.
    let centre = choose(nu > 1.0, nu, 0.0);
    let radius = hypot(x, centre);
    let ahead = 0.5 * radius + 0.5 * centre;
    let behind = 0.25 * x * (x / ahead);
    let above = 0.5 * centre * (centre / (0.5 * radius + 0.5 * x));
    let peak = choose(nu > 1.0, nu * log1p((nu + above) / x), 0.0) - above;
    let step = 0.72 / sqrt(radius + 9.0);
    let up = exp_excess(step);
    let down = exp_excess(-step);
    let slope = nu - centre;
    let right = bessel_terms(slope, ahead, behind, step, up, down);
    let left = bessel_terms(-slope, behind, ahead, step, up, down);
    let root = exp(0.5 * choose(scaled == 0.0, peak - x, peak));
    return root * (0.5 * step * (1.0 + left + right)) * root;
}
