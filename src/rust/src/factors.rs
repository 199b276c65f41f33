//! Entry points for factorizations and distances. R code has checked the shapes, none is empty,
//! and every result stays on the device.

use crate::holder::{self, Argument};
use crate::maps::grid_of;
use crate::matrices::value_of;
use crate::object::Object;
use crate::r::Look;
use crate::session::{call, operate};
use engine::{Engine, Place, Result};
use extendr_api::prelude::*;
use ops::{Distances, Element, Factor, Method, Metric, Task};

fn perform(
    engine: &mut Engine,
    inputs: &[Object],
    task: impl FnOnce(Element) -> Task,
    is_matrix: bool,
) -> Result<Object> {
    let arguments = inputs.iter().map(|x| Argument::new(engine, x)).collect::<Result<Vec<_>>>()?;
    let element = Some(Argument::common(&arguments))
        .filter(|common| common.is_real())
        .unwrap_or(Element::Double);
    let values = arguments
        .iter()
        .map(|argument| argument.value(engine, element))
        .collect::<Result<Vec<_>>>()?;
    let task = task(element);
    let (rows, cols) = task.output_shape();
    let result = engine.perform(task, &values)?;
    if is_matrix {
        holder::object(result, Look::shaped(&[rows as i32, cols as i32]))
    } else {
        holder::bare(result)
    }
}

// A solve's `method` goes on with any of "upper", "transposed" and "unit".
pub fn rust_factor(method: &str, inputs: Object) -> Object {
    let inputs: Vec<Object> = inputs.elements();
    let (first, last) = (grid_of(&inputs[0]), grid_of(&inputs[inputs.len() - 1]));
    let [upper, transposed, unit] =
        ["upper", "transposed", "unit"].map(|flag| method.contains(flag));
    let (method, (rows, cols)) = match method {
        "cholesky" => (Method::Cholesky, first),
        "lu" => (Method::PivotedLu, first),
        "signed lu" => (Method::SignedLu, first),
        "tridiagonal" => (Method::Tridiagonal, first),
        "eigenvalues" => (Method::Eigenvalues, (first.0, first.0)),
        "inverse iteration" => {
            (Method::InverseIteration { fresh: inputs.len() == 2 }, (first.0, first.0))
        }
        _ => (Method::Solve { upper, transposed, unit, stored: inputs[0].len() }, last),
    };
    operate(|engine| {
        perform(
            engine,
            &inputs,
            |element| Task::Factor(Factor { method, element, rows, cols }),
            true,
        )
    })
}

// Packed distances come back as a vector of no class.
pub fn rust_distances(metric: &str, inputs: Object, packed: bool) -> Object {
    let inputs: Vec<Object> = inputs.elements();
    let ((m, k), (n, _)) = (grid_of(&inputs[0]), grid_of(&inputs[1]));
    let uses_products = inputs.len() > 2;
    let metric = match metric {
        "euclidean" => Metric::Euclidean,
        "manhattan" => Metric::Manhattan,
        "maximum" => Metric::Maximum,
        _ => Metric::SquaredEuclidean,
    };
    operate(|engine| {
        perform(
            engine,
            &inputs,
            |element| {
                Task::Distances(Distances { metric, element, m, n, k, packed, uses_products })
            },
            !packed,
        )
    })
}

#[extendr]
fn rust_forget_history(x: Robj) -> Robj {
    call(|engine| {
        let value = value_of(engine, &x)?;
        engine.forget_history(&value).map(Robj::from)
    })
}

#[extendr]
fn rust_has_device() -> Robj {
    call(|engine| Ok((engine.chosen()? != Place::Host).into()))
}

extendr_module! {
    mod factors;
    fn rust_forget_history;
    fn rust_has_device;
}
