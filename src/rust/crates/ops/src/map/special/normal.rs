//! The normal quantile, by Wichura's algorithm AS 241 (1988). R makes its normal random numbers
//! with it, so every step rounds as R's does.

use super::*;

/// The logarithm of an x below a half, times 1 + `bias`, correctly rounded but for one part in ten
/// thousand of an ulp. A device's own may be an ulp off, which AS 241 would make several.
pub fn rounded_log(x: Real, bias: Real) -> Real {
    if x < 4.0 * LEAST || EPSILON > 1e-10 {
        return log(x);
    }
    let exponent = rint(log2(x));
    let rest = x * power_of_two(-exponent) - 1.0;
    // log(1 + rest) is 2 atanh(s). Its first two terms each come with what their rounding lost.
    let s = rest / (rest + 2.0);
    let s_lost = 0.5 * (1.0 - s) * fma(-s, rest, rest - 2.0 * s);
    let r = s * s;
    let third = s * r * (1.0 / 3.0);
    let third_lost =
        (fma(-3.0, third, s * r) + fma(s, r, -(s * r)) + s * fma(s, s, -r)) * (1.0 / 3.0);
    let far = 1.0 / 17.0 + r * (1.0 / 19.0 + r * (1.0 / 21.0 + r * (1.0 / 23.0 + r * 0.04)));
    let middle = 1.0 / 9.0 + r * (1.0 / 11.0 + r * (1.0 / 13.0 + r * (1.0 / 15.0 + r * far)));
    let series = s * r * r * (0.2 + r * (1.0 / 7.0 + r * middle));
    // The first part of log(2) is so short that its product is exact.
    let whole = exponent * 0.6931471803691238;
    let first = whole + 2.0 * s;
    let sum = first + 2.0 * third;
    let lost = (whole - first + 2.0 * s) + (first - sum + 2.0 * third);
    let small = 2.0 * (series + (third_lost + s_lost * (1.0 + r + r * r)));
    return sum + (small + (exponent * 1.9082149292705877e-10 + (lost + bias * sum)));
}

/// Of the probability a half plus `q`, which is at most 0.425 in size.
pub fn central_quantile(q: Real) -> Real {
    let r = 0.180625 - q * q;
    let top_rest = 45921.95393154987
        + r * (67265.7709270087 + r * (33430.57558358813 + r * 2509.0809287301227));
    let top = 3.3871328727963665
        + r * (133.14166789178438
            + r * (1971.5909503065513 + r * (13731.69376550946 + r * top_rest)));
    let bottom_rest = 21213.794301586597
        + r * (39307.89580009271 + r * (28729.085735721943 + r * 5226.495278852854));
    let bottom = 1.0
        + r * (42.31333070160091
            + r * (687.1870074920579 + r * (5394.196021424751 + r * bottom_rest)));
    return q * top / bottom;
}

pub fn near_quantile(r: Real) -> Real {
    let top_rest = 1.2704582524523684
        + r * (0.2417807251774506 + r * (0.022723844989269184 + r * 0.0007745450142783414));
    let top = 1.4234371107496835
        + r * (4.630337846156546
            + r * (5.769497221460691 + r * (3.6478483247632045 + r * top_rest)));
    let bottom_rest = 0.14810397642748008
        + r * (0.015198666563616457 + r * (0.0005475938084995345 + r * 1.0507500716444169e-09));
    let bottom = 1.0
        + r * (2.053191626637759
            + r * (1.6763848301838038 + r * (0.6897673349851 + r * bottom_rest)));
    return top / bottom;
}

pub fn far_quantile(r: Real) -> Real {
    let top_rest = 0.026532189526576124
        + r * (0.0012426609473880784 + r * (2.7115555687434876e-05 + r * 2.0103343992922881e-07));
    let top = 6.657904643501103
        + r * (5.463784911164114
            + r * (1.7848265399172913 + r * (0.29656057182850487 + r * top_rest)));
    let bottom_rest = 0.0007868691311456133
        + r * (1.8463183175100548e-05 + r * (1.421511758316446e-07 + r * 2.0442631033899397e-15));
    let bottom = 1.0
        + r * (0.599832206555888
            + r * (0.1369298809227358 + r * (0.014875361290850615 + r * bottom_rest)));
    return top / bottom;
}

/// The size of the quantile for a tail of less than 0.075.
pub fn tail_quantile(log_tail: Real) -> Real {
    let r = sqrt(-log_tail);
    if r <= 5.0 {
        return near_quantile(r - 1.6);
    }
    if r <= 27.0 {
        return far_quantile(r - 5.0);
    }
    // AS 241 ends here, where a double underflows. This solves the tail's asymptotic series.
    let mut half_square = -log_tail;
    let mut turns = 0.0;
    while turns < 6.0 && !isinf(r) {
        let w = 0.5 / half_square;
        let series = w * (-1.0 + w * (3.0 + w * (-15.0 + w * (105.0 - w * 945.0))));
        let log_size = 0.5 * (log(half_square) + LOG_TWO);
        half_square = -log_tail - log_size - LOG_ROOT_TWO_PI + log1p(series);
        turns += 1.0;
    }
    return 2.0 * sqrt(0.5 * half_square);
}

pub fn normal_quantile(p: Real) -> Real {
    let q = p - 0.5;
    if fabs(q) <= 0.425 {
        return central_quantile(q);
    }
    let size = tail_quantile(rounded_log(choose(q < 0.0, p, 1.0 - p), 0.0));
    return choose(q < 0.0, -size, size);
}

/// The same, but NaN where the logarithm is so near to a tie that a C library may round it either
/// way.
pub fn sure_normal_quantile(p: Real) -> Real {
    let q = p - 0.5;
    if fabs(q) <= 0.425 {
        return central_quantile(q);
    }
    let tail = choose(q < 0.0, p, 1.0 - p);
    let log_tail = rounded_log(tail, 1.5e-19);
    let size = choose(log_tail == rounded_log(tail, -1.5e-19), tail_quantile(log_tail), NAN);
    return choose(q < 0.0, -size, size);
}

pub fn normal_quantile_of_log(log_p: Real) -> Real {
    let q = exp(log_p) - 0.5;
    if fabs(q) <= 0.425 {
        return central_quantile(q);
    }
    let size = tail_quantile(choose(q < 0.0, log_p, log(-expm1(log_p))));
    return choose(q < 0.0, -size, size);
}
