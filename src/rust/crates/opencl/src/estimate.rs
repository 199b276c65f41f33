//! Judges a map's results. The host evaluates the formula, and carries with each number how far
//! a healthy device could be from it. Where no bound holds, the result is not judged.

use crate::oracle::verdict;
use host::fold::State;
use host::formula::{compute, index_of};
use ops::{
    Access, Accuracy, Action, Alerts, Element, Fold, Fused, Map, Margin, Real, Result, Scalar,
    Sink, Step, with_real,
};
use std::ops::Range;

const UNKNOWN: f64 = f64::INFINITY;
/// An operand that is less certain than this says too little of a result.
const TRUSTED: f64 = 1e-3;

#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

/// Gives an element of an input or, for the index after the last input, of the output.
pub type Fetch<'a> = &'a mut dyn FnMut(usize, usize) -> Result<f64>;

/// A type's rounding unit, its smallest normal number and its largest number.
pub fn limits(element: Element) -> [f64; 3] {
    with_real!(element, T => [<T as Real>::EPSILON, T::SMALLEST, T::LARGEST])
}

/// A device may flush a subnormal float to zero.
fn exact(value: f64, element: Element) -> Estimate {
    let flushes = element == Element::Float && value != 0.0 && value.abs() < f32::SMALLEST;
    Estimate { value, error: if flushes { f32::SMALLEST } else { 0.0 } }
}

fn estimate(step: &Step, operand: Element, args: &[Estimate]) -> Estimate {
    let at = |point: [f64; 3]| {
        let mut out = [0.0];
        compute(
            step,
            operand,
            &mut out,
            [&point[..1], &point[1..2], &point[2..]],
            &mut Alerts::default(),
        );
        out[0]
    };
    let centre = [0, 1, 2].map(|index: usize| args[index.min(args.len() - 1)].value);
    let Estimate { value, mut error } = exact(at(centre), step.element);
    let unknown = Estimate { value, error: UNKNOWN };
    let accuracy =
        if let Action::Apply(op) = step.action { op.row().accuracy } else { Accuracy::Exact };
    let inexact = args.iter().any(|arg| arg.error > 0.0);
    let too_vague = |arg: &Estimate| {
        let scale = if matches!(accuracy, Accuracy::Wavy | Accuracy::Loose) {
            1.0
        } else {
            arg.value.abs().max(1.0)
        };
        arg.error == UNKNOWN || arg.error > TRUSTED * scale
    };
    if args.iter().any(too_vague)
        || (accuracy == Accuracy::Jumpy && (inexact || operand == Element::Float))
    {
        return unknown;
    }
    if inexact {
        // Beside the ends of an operand's range, functions jump at whole numbers and at equality.
        let points = |index: usize| -> Vec<f64> {
            let Some(arg) = args.get(index).filter(|arg| arg.error > 0.0) else {
                return vec![centre[index]];
            };
            let others = args
                .iter()
                .flat_map(|other| [other.value - other.error, other.value + other.error]);
            let inner =
                others.chain([arg.value.round()]).filter(|x| (x - arg.value).abs() <= arg.error);
            inner.chain([arg.value - arg.error, arg.value + arg.error]).collect()
        };
        let (xs, ys, zs) = (points(0), points(1), points(2));
        for &x in &xs {
            for corner in ys.iter().flat_map(|&y| zs.iter().map(move |&z| [x, y, z])).map(at) {
                let same = corner == value || (corner.is_nan() && value.is_nan());
                match (corner - value).abs() {
                    _ if same => {}
                    gap if gap <= 0.01 * value.abs().max(1.0)
                        && gap < UNKNOWN
                        && step.element.is_real() =>
                    {
                        error = error.max(2.0 * gap)
                    }
                    _ => return unknown,
                }
            }
        }
    }
    let [epsilon, smallest, largest] = limits(step.element);
    let ulps = match accuracy {
        _ if !step.element.is_real() => 0.0,
        Accuracy::Library | Accuracy::Wavy => 64.0,
        Accuracy::Loose => 4096.0,
        Accuracy::Rounded if step.element == Element::Float => 4.0,
        _ => f64::from(inexact),
    };
    if ulps > 0.0 && value.abs() > largest / 2.0 && centre.iter().all(|x| x.is_finite()) {
        return unknown;
    }
    if ulps > 0.0 && value.is_finite() {
        // A function's tail may be cut off a little before it underflows.
        error +=
            ulps * (epsilon * value.abs().max(f64::from(accuracy == Accuracy::Loose)) + smallest);
    }
    Estimate { value, error }
}

/// Every step's result at one place. One input may be `given`, and is then not fetched.
fn evaluate(
    map: &Map,
    at: usize,
    given: Option<(usize, Estimate)>,
    fetch: Fetch,
) -> Result<Vec<Estimate>> {
    let position = |access, length: usize| match access {
        Access::At => at,
        Access::Row => at % map.rows,
        Access::Col => at / map.rows,
        Access::First => 0,
        Access::Cycle => at % length,
    };
    let mut results: Vec<Estimate> = Vec::with_capacity(map.steps.len());
    for step in &map.steps {
        let args: Vec<_> = step.args[..step.arity()].iter().map(|&arg| results[arg]).collect();
        let value = match step.action {
            Action::Load { input, access } => {
                if let Some((_, estimate)) = given.filter(|(known, _)| *known == input) {
                    results.push(estimate);
                    continue;
                }
                fetch(input, position(access, map.inputs[input].1))?
            }
            Action::Constant => step.numbers[0],
            Action::Sequence(access) => {
                step.numbers[0] + step.numbers[1] * position(access, 1) as f64
            }
            Action::Pick { input } if args.iter().all(|arg| arg.error == 0.0) => {
                let index = index_of(
                    args[0].value,
                    args[1].value,
                    step.numbers[0] as usize,
                    map.inputs[input].1,
                );
                index.map_or(Ok(f64::NA), |index| fetch(input, index))?
            }
            Action::Pick { .. } => {
                results.push(Estimate { value: 0.0, error: UNKNOWN });
                continue;
            }
            Action::Cast | Action::Apply(_) => {
                results.push(estimate(step, map.steps[step.args[0]].element, &args));
                continue;
            }
        };
        results.push(exact(value, step.element));
    }
    Ok(results)
}

/// A fold of estimates.
#[derive(Default)]
struct Tally {
    state: State,
    count: usize,
    size: f64,
    largest: f64,
    error: f64,
}

impl Tally {
    fn add(&mut self, fold: Fold, Estimate { value, error }: Estimate) {
        self.state.absorb_along(fold, &[value], self.count);
        let size = if value.is_finite() { value.abs() } else { 0.0 };
        (self.count, self.size, self.largest, self.error) =
            (self.count + 1, self.size + size, self.largest.max(size), self.error + error);
    }

    fn judge(&self, map: &Map, fold: Fold, skip_missing: bool, found: f64) -> Result<()> {
        let value = self.state.finish(fold, map.element(), skip_missing, &mut Alerts::default());
        let ([epsilon, smallest, largest], count) = (limits(map.element()), self.count as f64);
        let slack = match fold {
            _ if self.error == UNKNOWN => UNKNOWN,
            _ if !map.element().is_real() => 0.0,
            Fold::Min | Fold::Max => self.error,
            Fold::Sum | Fold::Mean if self.size < largest / 4.0 => {
                8.0 * epsilon * self.size + self.error + count * smallest
            }
            Fold::Variance if self.largest < (largest / (8.0 * count)).sqrt() => {
                let spread = value.sqrt() + self.error;
                16.0 * count * (epsilon * value + smallest) + 8.0 * self.error * spread
            }
            Fold::Scale if self.largest < (largest / (8.0 * count)).sqrt() => {
                16.0 * epsilon * value + self.error + (count * smallest).sqrt()
            }
            Fold::Product if self.error == 0.0 && value.abs() < largest / 2.0 => {
                2.0 * count * epsilon * value.abs() + smallest
            }
            _ if fold.gives_index() && self.error == 0.0 => 0.0,
            _ => UNKNOWN,
        };
        verdict(found, value, slack)
    }
}

/// Judges the results of some places or, for a reduction, of some lines over their first `depth`
/// elements. A scan's range must start at 0.
pub fn judge(map: &Map, range: Range<usize>, depth: usize, fetch: Fetch) -> Result<()> {
    let (output, last) = (map.inputs.len(), map.steps.len() - 1);
    let mut running = Tally::default();
    for index in range {
        if let Sink::Reduce { fold, margin, skip_missing } = map.sink {
            let mut tally = Tally::default();
            for step in 0..depth {
                let at = if margin == Margin::Rows {
                    index + step * map.rows
                } else {
                    step + index * map.rows
                };
                tally.add(fold, evaluate(map, at, None, fetch)?[last]);
            }
            tally.judge(map, fold, skip_missing, fetch(output, index)?)?;
            continue;
        }
        let results = evaluate(map, index, None, fetch)?;
        let target = match map.sink {
            Sink::Scan(fold) => {
                running.add(fold, results[last]);
                running.judge(map, fold, false, fetch(output, index)?)?;
                None
            }
            Sink::Scatter { at: [row, col], height, length } => {
                index_of(results[row].value, results[col].value, height, length)
            }
            _ => Some(index),
        };
        if let Some(target) = target {
            verdict(fetch(output, target)?, results[last].value, results[last].error)?;
        }
    }
    Ok(())
}

/// Judges one place of a fused product, whose element there is `element`.
pub fn judge_fused(task: &Fused, at: usize, element: Estimate, fetch: Fetch) -> Result<()> {
    let results = evaluate(&task.map, at, Some((task.input, element)), fetch)?;
    let Estimate { value, error } = results[results.len() - 1];
    verdict(fetch(task.map.inputs.len() + 1, at)?, value, error)
}

#[cfg(test)]
mod tests {
    use super::*;
    use ops::Op;

    /// Whether `found` passes for a chain of operations on `x`; a second operand is always `y`.
    fn passes(names: &[(&str, usize)], x: f64, y: f64, found: f64) -> bool {
        let constant = |number| Step {
            numbers: [number, 0.0],
            ..Step::new(Element::Double, Action::Constant)
        };
        let mut steps = vec![constant(y), constant(x)];
        for &(name, arity) in names {
            let (op, last) = (Op::find(name, arity).unwrap(), steps.len() - 1);
            steps.push(Step {
                args: [last, 0, 0],
                ..Step::new(op.types(Element::Double).1, Action::Apply(op))
            });
        }
        let map = Map { rows: 1, cols: 1, inputs: Vec::new(), steps, sink: Sink::Store };
        judge(&map, 0..1, 0, &mut |_, _| Ok(found)).is_ok()
    }

    #[test]
    fn a_chain_is_held_to_what_its_rounding_allows() {
        let e = 1_f64.exp();
        assert!(!passes(&[("+", 2)], 0.1, 0.2, 0.3), "sums are exact");
        assert!(
            passes(&[("exp", 1)], 1.0, 0.0, e * (1.0 + 1e-15))
                && !passes(&[("exp", 1)], 1.0, 0.0, e * (1.0 + 1e-12))
        );
        assert!(passes(&[("exp", 1), ("-", 2)], 1.0, e, 4e-16), "cancellation");
        assert!(
            [0.0, 1.0].iter().all(|&found| passes(&[("exp", 1), ("==", 2)], 1.0, e, found)),
            "a tie"
        );
        assert!(!passes(&[("exp", 1), (">", 2)], 1.0, 2.0, 0.0));
        assert!(passes(&[("exp", 1), ("sin", 1)], 50.0, 0.0, 0.123), "the sine of a huge estimate");
        assert!(!passes(&[("log", 1)], f64::NA, 0.0, f64::NAN), "NA is not NaN");
    }
}
