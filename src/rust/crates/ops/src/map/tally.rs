//! Bounds the error of a reduction, from the estimates of its elements.

use super::Reduction;
use super::accumulator::Accumulator;
use super::estimate::{Estimate, UNKNOWN};
use crate::{Element, Result, Scalar, WarningFlags};

pub struct Tally {
    reduction: Reduction,
    /// The type of what is reduced.
    element: Element,
    result: Element,
    accumulator: Accumulator,
    count: usize,
    /// The sum of the finite elements' sizes, and the largest of them.
    size: f64,
    largest: f64,
    /// The sums of the elements' errors, and of those relative to each element.
    error: f64,
    relative_error: f64,
    /// Of the size of the elements' product.
    binary_log: f64,
    /// Kept only where the result is an index.
    elements: Vec<Estimate>,
}

impl Tally {
    pub fn new(reduction: Reduction, element: Element, result: Element) -> Self {
        Self {
            reduction,
            element,
            result,
            accumulator: Accumulator::default(),
            count: 0,
            size: 0.0,
            largest: 0.0,
            error: 0.0,
            relative_error: 0.0,
            binary_log: 0.0,
            elements: Vec::new(),
        }
    }

    pub fn add(&mut self, estimate @ Estimate { value, error }: Estimate) {
        self.accumulator.absorb_along(self.reduction, &[value], self.count);
        let size = if value.is_finite() { value.abs() } else { 0.0 };
        self.count += 1;
        self.size += size;
        self.largest = self.largest.max(size);
        self.error += error;
        self.relative_error += if error > 0.0 { error / size } else { 0.0 };
        self.binary_log +=
            if self.reduction == Reduction::Prod && size > 0.0 { size.log2() } else { 0.0 };
        self.elements.extend(self.reduction.gives_index().then_some(estimate));
    }

    pub fn check(&self, skip_missing: bool, found: f64) -> Result<bool> {
        let unheard = &mut WarningFlags::default();
        let value = self.accumulator.finish(self.reduction, self.element, skip_missing, unheard);
        // The host reduces floats as doubles.
        let overflows = self.element == Element::Float && value.abs() > 2.0 * f64::from(f32::MAX);
        let value = if overflows { value * f64::INFINITY } else { value };
        let value = if self.result == Element::Integer { self.result.round(value) } else { value };
        let error = match self.reduction {
            _ if self.error == UNKNOWN => UNKNOWN,
            reduction if reduction.gives_index() => return self.check_index(value, found),
            _ if !self.element.is_real() => self.error,
            _ => self.tolerance(value),
        };
        Estimate { value, error }.check(found)
    }

    fn tolerance(&self, value: f64) -> f64 {
        let ([epsilon, smallest, largest], count) = (self.element.limits(), self.count as f64);
        // Squares of floats are scaled into range. Those of doubles leave it, as base R's do.
        let is_double = self.element == Element::Double;
        let least_root = if is_double { (count * smallest).sqrt() } else { count * smallest };
        let may_overflow = is_double && self.largest > (largest / (8.0 * count)).sqrt();
        match self.reduction {
            Reduction::Min | Reduction::Max => self.error,
            Reduction::Prod if self.relative_error >= 0.1 => UNKNOWN,
            Reduction::Sum | Reduction::Mean if self.size > f64::MAX / 4.0 => UNKNOWN,
            Reduction::Variance | Reduction::Deviation | Reduction::Scale if may_overflow => {
                UNKNOWN
            }
            Reduction::Prod if (self.binary_log - largest.log2()).abs() < 1.0 => UNKNOWN,
            _ if !value.is_finite() => 0.0,
            _ if value.abs() > largest / 2.0 => UNKNOWN,
            Reduction::Sum => 8.0 * epsilon * self.size + self.error + count * smallest,
            Reduction::Mean => {
                let terms = self.accumulator.count().max(1.0);
                (8.0 * epsilon * self.size + self.error) / terms + count * smallest
            }
            Reduction::Variance => {
                let deviation = value.sqrt() + self.error;
                (4.0 * count + 64.0) * epsilon * value
                    + 16.0 * count * smallest
                    + 8.0 * self.error * deviation
            }
            Reduction::Deviation => {
                (2.0 * count + 32.0) * epsilon * value + 4.0 * self.error + least_root
            }
            Reduction::Scale => 16.0 * epsilon * value + self.error + least_root,
            _ => 2.0 * (count * epsilon + self.relative_error) * value.abs() + smallest,
        }
    }

    /// Any element that could be the extreme may be named, and any gap that could count as a tie.
    fn check_index(&self, expected: f64, found: f64) -> Result<bool> {
        let (gap, tie) = self.accumulator.gaps();
        let is_borderline = self.reduction == Reduction::UntiedArgMax
            && (gap - tie).abs() <= tie / 2.0 + 4.0 * self.error + self.element.limits()[1]
            && (gap > 0.0 || self.error > 0.0);
        let named = (found >= 1.0).then(|| self.elements.get(found as usize - 1)).flatten();
        let could_win = named.is_some_and(|named| {
            let sign = if self.reduction == Reduction::ArgMin { -1.0 } else { 1.0 };
            let beats =
                |other: &Estimate| sign * (other.value - named.value) > other.error + named.error;
            !named.value.is_nan() && !self.elements.iter().any(beats)
        });
        let is_open = !expected.is_na()
            && match found {
                0.0 => is_borderline,
                _ => could_win && (is_borderline || (self.error > 0.0 && expected != 0.0)),
            };
        Estimate { value: if is_open { found } else { expected }, error: 0.0 }.check(found)
    }
}
