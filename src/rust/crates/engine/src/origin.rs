//! Which integers and logicals may become floats. R makes them doubles when they meet a fraction,
//! as in `(A > 0) * 0.5`. On a device without doubles, that would take a script on floats off it.

use crate::graph::Value;
use ops::map::{Action, Map, Reduction, Sink};
use ops::sort::{Outcome, Sort};
use ops::{Element, Task};

/// A float holds every whole number up to this.
pub const LARGEST_FLOAT_COUNT: usize = 1 << 24;

#[derive(Clone, Copy)]
pub struct Origin {
    /// It is a float, or was made from floats and from no double.
    pub is_from_floats: bool,
    /// Doubles, and integers that are the user's data or positions. Rounding `which(A > 0) + 1`
    /// would select other elements.
    pub needs_all_digits: bool,
}

impl Origin {
    pub fn of_data(element: Element) -> Self {
        let needs_all_digits = matches!(element, Element::Integer | Element::Double);
        Self { is_from_floats: element == Element::Float, needs_all_digits }
    }

    pub(crate) fn of_result(element: Element, task: &Task, inputs: &[Value]) -> Self {
        if element.is_real() {
            return Self::of_data(element);
        }
        let is_from_floats = inputs.iter().any(|input| input.origin.is_from_floats)
            && inputs.iter().all(|input| input.element != Element::Double);
        let needs_all_digits = element == Element::Integer
            && match task {
                Task::Map(map) => map_needs_all_digits(map, inputs),
                Task::Sort(Sort { gives: Outcome::Values, .. })
                | Task::OrderStatistics(_)
                | Task::ReduceGroups(_)
                | Task::Transpose(_) => inputs[0].origin.needs_all_digits,
                _ => true,
            };
        Self { is_from_floats, needs_all_digits }
    }
}

/// Subscripts choose the elements, but do not pass into them.
fn map_needs_all_digits(map: &Map, inputs: &[Value]) -> bool {
    let mut steps: Vec<bool> = Vec::new();
    for step in &map.steps {
        steps.push(match step.action {
            _ if step.element == Element::Logical => false,
            Action::Load { input, .. } | Action::Gather { input } => {
                inputs[input].origin.needs_all_digits
            }
            Action::Sequence(_) => true,
            // The user has asked for integers.
            Action::Cast if map.steps[step.args[0]].element.is_real() => true,
            _ => step.args[..step.arity()].iter().any(|&arg| steps[arg]),
        });
    }
    steps[steps.len() - 1]
        || match map.sink {
            Sink::Scatter { .. } => inputs[map.inputs.len()].origin.needs_all_digits,
            Sink::Scan(Reduction::Sum, margin) => map.segments(margin).1 > LARGEST_FLOAT_COUNT,
            sink => sink.reduction().is_some_and(Reduction::gives_index),
        }
}
