//! The running state of each reduction; `fold.cl` does the same on a device.

use ops::{Alerts, Element, Fold, Scalar};

/// | fold | `a` | `b` | `c` |
/// |---|---|---|---|
/// | sum, mean, scale | the sum | what its rounding lost | |
/// | product | the mantissa | the power of two | |
/// | variance | the first element | the mean, less `a` | the squared deviations |
/// | extremes | the extreme | its index | |
#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    a: f64,
    b: f64,
    c: f64,
    count: f64,
    /// 1 after a NaN and 2 after an NA.
    missing: u8,
}

unsafe extern "C" {
    safe fn frexp(x: f64, exponent: &mut i32) -> f64;
    safe fn ldexp(x: f64, exponent: i32) -> f64;
}

/// Evaluates `$body` with `$fold` as a constant, so that loops do not branch on it.
macro_rules! specialized {
    ($fold:ident, $body:expr) => {
        specialized!($fold, $body, Sum Mean Product Variance Scale Min Max FirstMin FirstMax LastMax)
    };
    ($fold:ident, $body:expr, $($name:ident)*) => {
        match $fold {
            $(Fold::$name => {
                let $fold = Fold::$name;
                $body
            })*
        }
    };
}

impl State {
    /// `other` holds elements that come later.
    #[inline(always)]
    pub fn merge(&mut self, fold: Fold, other: &Self) {
        let (count, missing) = (self.count + other.count, self.missing | other.missing);
        match fold {
            Fold::Sum | Fold::Mean | Fold::Scale => {
                let sum = self.a + other.a;
                let taken = sum - self.a;
                self.b += (self.a - (sum - taken)) + (other.a - taken) + other.b;
                self.a = sum;
            }
            _ if other.count == 0.0 => {}
            _ if self.count == 0.0 => *self = *other,
            Fold::Product => {
                let mut exponent = 0;
                self.a = frexp(self.a * other.a, &mut exponent);
                self.b += other.b + f64::from(exponent);
            }
            Fold::Variance => {
                let (gap, weight) = ((other.a - self.a) + (other.b - self.b), other.count / count);
                self.b += gap * weight;
                self.c += other.c + gap * gap * (self.count * weight);
            }
            Fold::Min | Fold::FirstMin if other.a < self.a => *self = *other,
            Fold::Max | Fold::FirstMax if other.a > self.a => *self = *other,
            Fold::LastMax if other.a >= self.a => *self = *other,
            _ => {}
        }
        (self.count, self.missing) = (count, missing);
    }

    #[inline(always)]
    fn absorb(&mut self, fold: Fold, x: f64, index: usize) {
        if x.is_nan() {
            self.missing |= 1 << u8::from(x.is_na());
            return;
        }
        let mut exponent = 0;
        let (a, b) = match fold {
            Fold::Product => (frexp(x, &mut exponent), f64::from(exponent)),
            Fold::Scale => (x * x, 0.0),
            _ if fold.gives_index() => (x, (index + 1) as f64),
            _ => (x, 0.0),
        };
        self.merge(fold, &Self { a, b, c: 0.0, count: 1.0, missing: 0 });
    }

    /// Takes in a stretch of one line, which starts at the index `first`.
    pub fn absorb_along(&mut self, fold: Fold, elements: &[f64], first: usize) {
        let mut state = *self;
        specialized!(
            fold,
            (first..).zip(elements).for_each(|(index, &x)| state.absorb(fold, x, index))
        );
        *self = state;
    }

    /// Gives each of some lines its element at `index`.
    pub fn absorb_across(states: &mut [Self], fold: Fold, elements: &[f64], index: usize) {
        specialized!(
            fold,
            states.iter_mut().zip(elements).for_each(|(state, &x)| state.absorb(fold, x, index))
        );
    }

    /// Replaces each element by the result so far.
    pub fn scan(&mut self, fold: Fold, element: Element, elements: &mut [f64]) {
        specialized!(
            fold,
            for x in elements {
                self.absorb(fold, *x, 0);
                *x = self.finish(fold, element, false, &mut Alerts::default());
            }
        );
    }

    /// `element` is the type of what was folded.
    #[inline(always)]
    pub fn finish(
        &self,
        fold: Fold,
        element: Element,
        skip_missing: bool,
        alerts: &mut Alerts,
    ) -> f64 {
        let Self { a, b, c, count, missing } = *self;
        if missing != 0 && !skip_missing {
            return if missing == 1 && fold != Fold::Variance { f64::NAN } else { f64::NA };
        }
        match fold {
            Fold::Sum if a.is_finite() => a + b,
            Fold::Mean if a.is_finite() => a / count + ((-a / count).mul_add(count, a) + b) / count,
            Fold::Sum | Fold::Mean => a,
            Fold::Scale => (if a.is_finite() { a + b } else { a } / (count - 1.0).max(1.0)).sqrt(),
            Fold::Product if count == 0.0 => 1.0,
            Fold::Product => ldexp(a, b as i32),
            Fold::Variance if count < 2.0 => f64::NA,
            Fold::Variance if (a + b).is_finite() => c / (count - 1.0),
            Fold::Variance => f64::NAN,
            Fold::Min | Fold::Max if count > 0.0 => a,
            Fold::Min | Fold::Max if element.is_real() => {
                alerts.raise_if(true, Alerts::NO_VALUES);
                if fold == Fold::Min { f64::INFINITY } else { f64::NEG_INFINITY }
            }
            _ if count > 0.0 => b,
            _ => f64::NA,
        }
    }
}
