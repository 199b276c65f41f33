//! Judges reductions and scans, by folding the estimates of their elements.

use crate::estimate::{Estimate, Fetch, UNKNOWN, evaluate, limits};
use host::fold::State;
use ops::{Alerts, Element, Fold, Map, Margin, Result, Scalar, Sink};
use std::ops::Range;

struct Tally {
    fold: Fold,
    /// The type of what is folded.
    element: Element,
    state: State,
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
    fn new(map: &Map, fold: Fold) -> Self {
        Self {
            fold,
            element: map.element(),
            state: State::default(),
            count: 0,
            size: 0.0,
            largest: 0.0,
            error: 0.0,
            relative_error: 0.0,
            binary_log: 0.0,
            elements: Vec::new(),
        }
    }

    fn add(&mut self, estimate @ Estimate { value, error }: Estimate) {
        self.state.absorb_along(self.fold, &[value], self.count);
        let size = if value.is_finite() { value.abs() } else { 0.0 };
        self.count += 1;
        self.size += size;
        self.largest = self.largest.max(size);
        self.error += error;
        self.relative_error += if error > 0.0 { error / size } else { 0.0 };
        self.binary_log += if self.fold == Fold::Product && size > 0.0 { size.log2() } else { 0.0 };
        self.elements.extend(self.fold.gives_index().then_some(estimate));
    }

    fn judge(&self, skip_missing: bool, found: f64) -> Result<bool> {
        let value =
            self.state.finish(self.fold, self.element, skip_missing, &mut Alerts::default());
        // The host folds floats as doubles.
        let overflows = self.element == Element::Float && value.abs() > 2.0 * f64::from(f32::MAX);
        let value = if overflows { value * f64::INFINITY } else { value };
        let error = match self.fold {
            _ if self.error == UNKNOWN => UNKNOWN,
            fold if fold.gives_index() => return self.judge_index(value, found),
            _ if !self.element.is_real() => self.error,
            _ => self.slack(value),
        };
        Estimate { value, error }.judge(found)
    }

    fn slack(&self, value: f64) -> f64 {
        let ([epsilon, smallest, largest], count) = (limits(self.element), self.count as f64);
        // Squares of floats are scaled into range. Those of doubles leave it, as base R's do.
        let is_double = self.element == Element::Double;
        let least_root = if is_double { (count * smallest).sqrt() } else { count * smallest };
        let may_overflow = is_double && self.largest > (largest / (8.0 * count)).sqrt();
        match self.fold {
            Fold::Min | Fold::Max => self.error,
            Fold::Product if self.relative_error >= 0.1 => UNKNOWN,
            Fold::Sum | Fold::Mean if self.size > f64::MAX / 4.0 => UNKNOWN,
            Fold::Variance | Fold::Deviation | Fold::Scale if may_overflow => UNKNOWN,
            Fold::Product if (self.binary_log - largest.log2()).abs() < 1.0 => UNKNOWN,
            _ if !value.is_finite() => 0.0,
            _ if value.abs() > largest / 2.0 => UNKNOWN,
            Fold::Sum => 8.0 * epsilon * self.size + self.error + count * smallest,
            Fold::Mean => {
                let terms = self.state.count().max(1.0);
                (8.0 * epsilon * self.size + self.error) / terms + count * smallest
            }
            Fold::Variance => {
                let spread = value.sqrt() + self.error;
                (4.0 * count + 64.0) * epsilon * value
                    + 16.0 * count * smallest
                    + 8.0 * self.error * spread
            }
            Fold::Deviation => {
                (2.0 * count + 32.0) * epsilon * value + 4.0 * self.error + least_root
            }
            Fold::Scale => 16.0 * epsilon * value + self.error + least_root,
            _ => 2.0 * (count * epsilon + self.relative_error) * value.abs() + smallest,
        }
    }

    /// Any element that could be the extreme may be named, and any gap that could count as a tie.
    fn judge_index(&self, expected: f64, found: f64) -> Result<bool> {
        let (gap, tie) = self.state.gaps();
        let is_borderline = self.fold == Fold::UntiedMax
            && (gap - tie).abs() <= tie / 2.0 + 4.0 * self.error + limits(self.element)[1]
            && (gap > 0.0 || self.error > 0.0);
        let named = (found >= 1.0).then(|| self.elements.get(found as usize - 1)).flatten();
        let could_win = named.is_some_and(|named| {
            let sign = if self.fold == Fold::FirstMin { -1.0 } else { 1.0 };
            let beats =
                |other: &Estimate| sign * (other.value - named.value) > other.error + named.error;
            !named.value.is_nan() && !self.elements.iter().any(beats)
        });
        let is_open = !expected.is_na()
            && match found {
                0.0 => is_borderline,
                _ => could_win && (is_borderline || (self.error > 0.0 && expected != 0.0)),
            };
        Estimate { value: if is_open { found } else { expected }, error: 0.0 }.judge(found)
    }
}

fn result_at(map: &Map, at: usize, fetch: Fetch) -> Result<Estimate> {
    Ok(evaluate(map, at, None, fetch)?[map.steps.len() - 1])
}

/// Judges some lines of a reduction over their first `depth` elements.
pub fn judge_lines(map: &Map, lines: Range<usize>, depth: usize, fetch: Fetch) -> Result<bool> {
    let Sink::Reduce { fold, margin, skip_missing } = map.sink else {
        unreachable!("it is a reduction")
    };
    let (line_step, step) = if margin == Margin::Rows { (1, map.rows) } else { (map.rows, 1) };
    lines.into_iter().try_fold(false, |is_telling, line| {
        let mut tally = Tally::new(map, fold);
        for at in 0..depth {
            tally.add(result_at(map, line * line_step + at * step, fetch)?);
        }
        Ok(tally.judge(skip_missing, fetch(map.inputs.len(), line)?)? || is_telling)
    })
}

/// Judges places of a scan by the result just before them. That has been rounded, so a place that
/// seems wrong is judged again from the very start.
pub fn judge_scan(map: &Map, fold: Fold, places: Range<usize>, fetch: Fetch) -> Result<bool> {
    let (output, mut running) = (map.inputs.len(), Tally::new(map, fold));
    if let Some(before) = places.start.checked_sub(1) {
        // A product's roundings add up, and its neighbour's factors may have had another order.
        let value = fetch(output, before)?;
        let drifts = fold == Fold::Product && value.is_finite();
        let roundings = if drifts { 2.0 * places.start as f64 * value.abs() } else { 0.0 };
        running.add(Estimate { value, error: roundings * limits(map.element())[0] });
    }
    let mut is_telling = false;
    for place in places.clone() {
        running.add(result_at(map, place, fetch)?);
        match running.judge(false, fetch(output, place)?) {
            Err(_) if places.start > 0 => return judge_scan(map, fold, 0..places.end, fetch),
            outcome => is_telling |= outcome?,
        }
    }
    Ok(is_telling)
}
