//! The running state of each reduction; `accumulator.cl` does the same on a device.
//!
//! Sums are compensated: each addition's rounding error is found exactly, by Knuth's TwoSum, and
//! kept (Ogita, Rump and Oishi, "Accurate sum and dot product", 2005). Variances use Welford's
//! update, in the form for merging two samples (Chan, Golub and LeVeque, "Algorithms for computing
//! the sample variance", 1983).

use super::Reduction;
use crate::{Element, Scalar, WarningFlags};

/// | reduction | `a` | `b` | `c` |
/// |---|---|---|---|
/// | sum, mean, scale | the sum | what its rounding lost | |
/// | product | the mantissa | the power of two | |
/// | variance | the first element | the mean, less `a` | the squared deviations |
/// | extremes | the extreme | its index | the least gap to a leader |
///
/// Base R adds in a wider type, where nothing overflows on the way. Here a sum, or the squared
/// deviations, stand for themselves times 2^`power`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accumulator {
    a: f64,
    b: f64,
    c: f64,
    /// The largest finite size, for [`Reduction::UntiedArgMax`].
    size: f64,
    count: f64,
    power: i32,
    /// 1 after a NaN and 2 after an NA.
    missing: u8,
}

unsafe extern "C" {
    safe fn frexp(x: f64, exponent: &mut i32) -> f64;
    safe fn ldexp(x: f64, exponent: i32) -> f64;
}

/// Evaluates `$body` with `$reduction` as a constant, so that loops do not branch on it.
macro_rules! specialized {
    ($reduction:ident, $body:expr) => {
        specialized!($reduction, $body, Sum Mean Prod Variance Deviation Scale
            Min Max ArgMin ArgMax LastArgMax UntiedArgMax)
    };
    ($reduction:ident, $body:expr, $($name:ident)*) => {
        match $reduction {
            $(Reduction::$name => {
                let $reduction = Reduction::$name;
                $body
            })*
        }
    };
}

const LANES: usize = 8;
/// The powers at which no sum of doubles overflows, and no sum of their squares leaves the range.
const SUMS_POWER: i32 = 40;
const SQUARES_POWER: i32 = 1200;

/// Adds `x` to a sum and to what that has lost, which is NaN once the sum is not finite.
#[inline(always)]
fn add_exactly(sum: &mut f64, lost: &mut f64, x: f64) {
    let next = *sum + x;
    let taken = next - *sum;
    *lost += (*sum - (next - taken)) + (x - taken);
    *sum = next;
}

impl Accumulator {
    #[cold]
    fn sum_at(self, power: i32) -> Self {
        let [a, b] = [self.a, self.b].map(|part| ldexp(part, self.power - power));
        Self { a, b, power, ..self }
    }

    #[cold]
    fn add_extreme_squares(&mut self, other: &Self, gap: f64, weight: f64) {
        let sizes =
            [&*self, other].map(|accumulator| accumulator.c.log2() + f64::from(accumulator.power));
        let power = match sizes.into_iter().fold(2.0 * gap.abs().log2(), f64::max) {
            900.0.. => SQUARES_POWER,
            ..-800.0 => -SQUARES_POWER,
            _ => 0,
        };
        let [own, others] =
            [&*self, other].map(|accumulator| ldexp(accumulator.c, accumulator.power - power));
        (self.c, self.power) = (own + others + ldexp(gap, -power / 2).powi(2) * weight, power);
    }

    /// `other` holds elements that come later.
    #[inline(always)]
    pub fn merge(&mut self, reduction: Reduction, other: &Self) {
        let (count, missing) = (self.count + other.count, self.missing | other.missing);
        match reduction {
            Reduction::Sum | Reduction::Mean | Reduction::Scale => {
                let mut other = *other;
                let is_large = self.power | other.power != 0 || (self.a + other.a).is_infinite();
                if is_large && self.a.is_finite() {
                    (*self, other) = (self.sum_at(SUMS_POWER), other.sum_at(SUMS_POWER));
                }
                add_exactly(&mut self.a, &mut self.b, other.a);
                self.b += other.b;
            }
            _ if other.count == 0.0 => {}
            _ if self.count == 0.0 => *self = *other,
            Reduction::Prod => {
                let mut exponent = 0;
                self.a = frexp(self.a * other.a, &mut exponent);
                self.b += other.b + f64::from(exponent);
            }
            Reduction::Variance | Reduction::Deviation => {
                let (gap, weight) = ((other.a - self.a) + (other.b - self.b), other.count / count);
                self.b += gap * weight;
                let squares = self.c + (other.c + gap * gap * (self.count * weight));
                let is_extreme = squares.is_infinite() || (squares < 1e-250 && gap != 0.0);
                if self.power | other.power != 0 || is_extreme {
                    self.add_extreme_squares(other, gap, self.count * weight);
                } else {
                    self.c = squares;
                }
            }
            // `other` is one element.
            Reduction::UntiedArgMax => {
                let gap = if other.a == self.a { 0.0 } else { (other.a - self.a).abs() };
                self.c = if self.count == 1.0 { gap } else { self.c.min(gap) };
                self.size = self.size.max(other.size);
                if other.a > self.a {
                    (self.a, self.b) = (other.a, other.b);
                }
            }
            Reduction::Min | Reduction::ArgMin if other.a < self.a => *self = *other,
            Reduction::Max | Reduction::ArgMax if other.a > self.a => *self = *other,
            Reduction::LastArgMax if other.a >= self.a => *self = *other,
            _ => {}
        }
        (self.count, self.missing) = (count, missing);
    }

    #[inline(always)]
    fn absorb(&mut self, reduction: Reduction, x: f64, index: usize) {
        if x.is_nan() {
            self.missing |= 1 << u8::from(x.is_na());
            return;
        }
        let mut exponent = 0;
        let (a, b) = match reduction {
            Reduction::Prod => (frexp(x, &mut exponent), f64::from(exponent)),
            Reduction::Scale => (x * x, 0.0),
            // No difference of quarters overflows.
            _ if reduction.is_centred() => (x / 4.0, 0.0),
            _ if reduction.gives_index() => (x, (index + 1) as f64),
            _ => (x, 0.0),
        };
        let size =
            if reduction == Reduction::UntiedArgMax && x.is_finite() { x.abs() } else { 0.0 };
        self.merge(reduction, &Self { a, b, size, count: 1.0, ..Self::default() });
    }

    /// The elements that were not missing.
    pub fn count(&self) -> f64 {
        self.count
    }

    /// For [`Reduction::UntiedArgMax`], the least gap to a leader, and the gap that counts as a
    /// tie.
    pub fn gaps(&self) -> (f64, f64) {
        (if self.count > 1.0 { self.c } else { f64::INFINITY }, self.size * Reduction::NEAR_TIE)
    }

    /// Takes in a stretch of one segment, which starts at the index `first`.
    pub fn absorb_along(&mut self, reduction: Reduction, elements: &[f64], first: usize) {
        let (whole, rest) = elements.split_at(elements.len() / LANES * LANES);
        let is_done = whole.len() >= 4 * LANES
            && match reduction {
                Reduction::Sum | Reduction::Mean => self.add_in_lanes(whole),
                Reduction::Max | Reduction::ArgMax => {
                    self.compare_in_lanes(reduction, 1.0, whole, first)
                }
                Reduction::Min | Reduction::ArgMin => {
                    self.compare_in_lanes(reduction, -1.0, whole, first)
                }
                _ => false,
            };
        let (first, elements) =
            if is_done { (first + whole.len(), rest) } else { (first, elements) };
        let (mut own, indexed) = (*self, (first..).zip(elements));
        specialized!(reduction, indexed.for_each(|(index, &x)| own.absorb(reduction, x, index)));
        *self = own;
    }

    /// These two take [`LANES`] elements side by side, unless one is missing or extreme.
    fn add_in_lanes(&mut self, elements: &[f64]) -> bool {
        let (mut sums, mut lost) = ([0.0; LANES], [0.0; LANES]);
        for round in elements.chunks_exact(LANES) {
            (0..LANES).for_each(|lane| add_exactly(&mut sums[lane], &mut lost[lane], round[lane]));
        }
        if !lost.iter().all(|lost| lost.is_finite()) {
            return false;
        }
        let count = (elements.len() / LANES) as f64;
        for (a, b) in sums.into_iter().zip(lost) {
            self.merge(Reduction::Sum, &Self { a, b, count, ..Self::default() });
        }
        true
    }

    fn compare_in_lanes(
        &mut self,
        reduction: Reduction,
        sign: f64,
        elements: &[f64],
        first: usize,
    ) -> bool {
        let (mut best, mut gaps) = ([f64::NEG_INFINITY; LANES], [0.0; LANES]);
        for round in elements.chunks_exact(LANES) {
            for lane in 0..LANES {
                let x = sign * round[lane];
                best[lane] = if x > best[lane] { x } else { best[lane] };
                gaps[lane] += 0.0 * x;
            }
        }
        if gaps != [0.0; LANES] {
            return false;
        }
        let best = best.into_iter().fold(best[0], f64::max);
        if self.count == 0.0 || best > sign * self.a {
            let at = elements.iter().position(|&x| sign * x == best).expect("it is among them");
            self.absorb_along(reduction, &elements[at..=at], first + at);
            self.count -= 1.0;
        }
        self.count += elements.len() as f64;
        true
    }

    /// Adds each element to the sum that its code names, from 1, if there is one. This keeps no
    /// count.
    pub fn add_by_code(all: &mut [Self], elements: &[f64], codes: &[i32]) {
        for (&x, &code) in elements.iter().zip(codes) {
            let Some(one) = all.get_mut((code as usize).wrapping_sub(1)) else { continue };
            if one.power == 0 && (one.a + x).is_finite() {
                add_exactly(&mut one.a, &mut one.b, x);
            } else {
                one.absorb_along(Reduction::Sum, &[x], 0);
            }
        }
    }

    /// Gives each of some segments its element at `index`.
    pub fn absorb_across(all: &mut [Self], reduction: Reduction, elements: &[f64], index: usize) {
        let pairs = all.iter_mut().zip(elements);
        specialized!(reduction, pairs.for_each(|(one, &x)| one.absorb(reduction, x, index)));
    }

    /// Replaces each element by the result so far.
    pub fn scan(&mut self, reduction: Reduction, element: Element, elements: &mut [f64]) {
        let (mut own, unheard) = (*self, &mut WarningFlags::default());
        let mut done = 0;
        if reduction == Reduction::Sum && own.power == 0 && own.missing == 0 {
            while let Some(x) = elements.get_mut(done).filter(|x| (own.a + **x).is_finite()) {
                add_exactly(&mut own.a, &mut own.b, *x);
                (*x, done) = (own.a + own.b, done + 1);
            }
            own.count += done as f64;
        }
        specialized!(
            reduction,
            for x in &mut elements[done..] {
                own.absorb(reduction, *x, 0);
                *x = own.finish(reduction, element, false, unheard);
            }
        );
        *self = own;
    }

    /// `element` is the type of what was reduced.
    #[inline(always)]
    pub fn finish(
        &self,
        reduction: Reduction,
        element: Element,
        skip_missing: bool,
        flags: &mut WarningFlags,
    ) -> f64 {
        let Self { a, b, c, count, power, missing, .. } = *self;
        if missing != 0 && !skip_missing {
            let keeps_nan = missing == 1 && !reduction.is_centred() && !reduction.gives_index();
            return if keeps_nan { f64::NAN } else { f64::NA };
        }
        let scaled = |x| if power == 0 { x } else { ldexp(x, power) };
        match reduction {
            Reduction::Sum if a.is_finite() => scaled(a + b),
            Reduction::Mean if a.is_finite() => {
                scaled(a / count + ((-a / count).mul_add(count, a) + b) / count)
            }
            Reduction::Sum | Reduction::Mean => a,
            Reduction::Scale => {
                (if a.is_finite() { scaled(a + b) } else { a } / (count - 1.0).max(1.0)).sqrt()
            }
            Reduction::Prod if count == 0.0 => 1.0,
            Reduction::Prod => ldexp(a, b as i32),
            _ if reduction.is_centred() && count < 2.0 => f64::NA,
            _ if reduction.is_centred() && !(a + b).is_finite() => f64::NAN,
            Reduction::Variance => scaled(16.0 * (c / (count - 1.0))),
            Reduction::Deviation => scaled(16.0 * (c / (count - 1.0))).sqrt(),
            Reduction::UntiedArgMax if self.gaps().0 <= self.gaps().1 => 0.0,
            Reduction::Min | Reduction::Max if count > 0.0 => a,
            Reduction::Min | Reduction::Max if element.is_real() => {
                flags.raise_if(true, WarningFlags::SINK);
                if reduction == Reduction::Min { f64::INFINITY } else { f64::NEG_INFINITY }
            }
            _ if count > 0.0 => b,
            _ => f64::NA,
        }
    }
}
