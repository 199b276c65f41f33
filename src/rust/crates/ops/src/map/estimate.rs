//! Evaluates a formula together with how far a healthy device could be from each result. Where no
//! bound holds, the error is [`UNKNOWN`] and any result passes.

use super::evaluator::{compute, index_of};
use super::{Accuracy, Action, Broadcast, Map, Op, Step};
use crate::check::{Sample, compare};
use crate::{Element, Result, Scalar};

const SMALLEST_FLOAT: f64 = f32::MIN_POSITIVE as f64;
pub const UNKNOWN: f64 = f64::INFINITY;
/// An operand that is less certain than this says too little of a library function's result.
const TRUSTED: f64 = 1e-3;

#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
}

impl Estimate {
    /// Tells whether the check is conclusive: a wrong result would be likely to fail it.
    pub fn check(&self, found: f64) -> Result<bool> {
        compare(found, self.value, self.error)?;
        Ok(self.error == 0.0 || self.error <= 0.01 * self.value.abs().clamp(1.0, f64::MAX))
    }

    /// A device may flush a subnormal float to zero.
    pub fn exact(value: f64, element: Element) -> Self {
        let flushes = element == Element::Float && value != 0.0 && value.abs() < SMALLEST_FLOAT;
        Self { value, error: if flushes { SMALLEST_FLOAT } else { 0.0 } }
    }
}

/// The points at which an operation is tried: the ends of an operand's range, and where within it
/// functions jump, which is at zero, at whole numbers and at equality.
fn points(arg: &Estimate, args: &[Estimate]) -> Vec<f64> {
    if arg.error == 0.0 {
        return vec![arg.value];
    }
    let ends = |arg: &Estimate| [arg.value - arg.error, arg.value + arg.error];
    let inner = args.iter().flat_map(ends).chain([arg.value.round(), 0.0]);
    inner.filter(|x| (x - arg.value).abs() < arg.error).chain(ends(arg)).collect()
}

/// Whether `x %% y` may wrap around within its operands' ranges.
fn may_wrap([x, y]: [Estimate; 2]) -> bool {
    let ratio = x.value / y.value;
    let doubt =
        2.0 * (x.error + ratio.abs() * y.error) / y.value.abs() + ratio.abs() * f64::EPSILON;
    doubt.is_nan() || (ratio - doubt).floor() != (ratio + doubt).floor()
}

fn estimate(step: &Step, operand: Element, args: &[Estimate]) -> Estimate {
    let at = |point: [f64; 3]| {
        let mut out = [0.0];
        compute(step, operand, &mut out, [&point[..1], &point[1..2], &point[2..]]);
        out[0]
    };
    let mut args = [0, 1, 2].map(|index: usize| args[index.min(args.len() - 1)]);
    let centre = args.map(|arg| arg.value);
    let Estimate { value, mut error } = Estimate::exact(at(centre), step.element);
    let unknown = Estimate { value, error: UNKNOWN };
    let accuracy = match step.action {
        Action::Apply(op) => op.row().accuracy,
        _ => Accuracy::Exact,
    };
    // The others are monotonic between their jumps, so trying some points bounds them.
    let is_library =
        !matches!(accuracy, Accuracy::Exact | Accuracy::Rounded | Accuracy::Discontinuous);
    let is_loose = matches!(accuracy, Accuracy::Loose | Accuracy::LogSeries);
    let too_vague = |arg: &Estimate| {
        let scale = if accuracy == Accuracy::Library { arg.value.abs().max(1.0) } else { 1.0 };
        arg.error == UNKNOWN || (is_library && arg.error > TRUSTED * scale)
    };
    if args.iter().any(too_vague) {
        return unknown;
    }
    // A float this near to a tie may be rounded to either side.
    let rounds_floats =
        matches!(step.action, Action::Apply(Op::RoundTo | Op::Signif)) && operand == Element::Float;
    if rounds_floats && centre[0].is_finite() {
        args[0].error += 8.0 * f64::from(f32::EPSILON) * centre[0].abs();
    }
    let inexact = args.iter().any(|arg| arg.error > 0.0);
    if inexact {
        if step.action == Action::Apply(Op::Modulo) && may_wrap([args[0], args[1]]) {
            error = 2.0 * (args[1].value.abs() + args[1].error);
        }
        let tried = |index: usize| match index < step.arity() {
            true => points(&args[index], &args),
            false => vec![centre[index]],
        };
        let (xs, ys, zs) = (tried(0), tried(1), tried(2));
        for &x in &xs {
            for corner in ys.iter().flat_map(|&y| zs.iter().map(move |&z| [x, y, z])).map(at) {
                let same = corner == value || (corner.is_nan() && value.is_nan());
                match (corner - value).abs() {
                    _ if same => {}
                    gap if !gap.is_finite() => return unknown,
                    gap if !is_library => error = error.max(gap * (1.0 + 1e-6)),
                    gap if gap <= 0.01 * value.abs().max(1.0) => error = error.max(2.0 * gap),
                    _ => return unknown,
                }
            }
        }
        if !step.element.is_real() {
            error = error.round();
        }
        if !error.is_finite() {
            return unknown;
        }
    }
    let [epsilon, smallest, largest] = step.element.limits();
    let ulps = match accuracy {
        _ if !step.element.is_real() => 0.0,
        Accuracy::Library | Accuracy::Periodic => 64.0,
        Accuracy::Series => 1024.0,
        Accuracy::Loose | Accuracy::LogSeries => 4096.0,
        Accuracy::Rounded | Accuracy::Discontinuous if step.element == Element::Float => 4.0,
        _ => 2.0 * f64::from(error > 0.0),
    };
    if ulps > 0.0 && value.abs() > largest / 2.0 && centre.iter().all(|x| x.is_finite()) {
        return unknown;
    }
    if ulps > 0.0 && value.is_finite() {
        // A function's tail may be cut off a little before it underflows.
        error += ulps * (epsilon * value.abs().max(f64::from(is_loose)) + smallest);
    }
    Estimate { value, error }
}

/// Every step's result at one position. One input may be `given`, and is then not read.
pub fn evaluate(
    map: &Map,
    at: usize,
    given: Option<(usize, Estimate)>,
    sample: &mut Sample,
) -> Result<Vec<Estimate>> {
    let index = |broadcast, length: usize| match broadcast {
        Broadcast::Elementwise => at,
        Broadcast::ByRow => at % map.rows,
        Broadcast::ByCol => at / map.rows,
        Broadcast::Scalar => 0,
        Broadcast::Recycled => at % length,
    };
    let mut results: Vec<Estimate> = Vec::with_capacity(map.steps.len());
    for step in &map.steps {
        let args: Vec<_> = step.args[..step.arity()].iter().map(|&arg| results[arg]).collect();
        let known = |value| Estimate::exact(value, step.element);
        results.push(match step.action {
            Action::Load { input, broadcast } => match given {
                Some((which, estimate)) if which == input => estimate,
                _ => known(sample.at(input, index(broadcast, map.inputs[input].length()))?),
            },
            Action::Constant => known(step.numbers[0]),
            Action::Sequence(broadcast) => {
                known(step.numbers[0] + step.numbers[1] * index(broadcast, 1) as f64)
            }
            Action::Gather { input } if args.iter().all(|arg| arg.error == 0.0) => {
                let (height, length) = (step.numbers[0] as usize, map.inputs[input].length());
                let index = index_of(args[0].value, args[1].value, height, length);
                known(index.map_or(Ok(f64::NA), |index| sample.at(input, index))?)
            }
            Action::Gather { .. } => Estimate { value: 0.0, error: UNKNOWN },
            Action::Cast | Action::Apply(_) => {
                estimate(step, map.steps[step.args[0]].element, &args)
            }
        });
    }
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::Occasion;
    use crate::map::Sink;
    use crate::{HostBuffer, Operation};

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
        let output = HostBuffer::of(map.element(), &[found]).unwrap();
        map.check(&mut Sample::new(&map.signature(), Occasion::Probe, &mut &[&output][..])).is_ok()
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
        assert!(!passes(&[("exp", 1), ("%%", 2)], 1.0, 2.0, 0.7), "a remainder far from its jump");
        assert!(passes(&[("exp", 1), ("%%", 2)], 1.0, e, e * (1.0 - 1e-15)), "and at it");
        assert!(!passes(&[("exp", 1), ("%/%", 2)], 1.0, 0.5, 4.0));
        assert!(!passes(&[("log", 1)], f64::NA, 0.0, f64::NAN), "NA is not NaN");
    }
}
