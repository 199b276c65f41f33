//! Products and transposes, with base R's rules for operands that are not matrices.

use crate::holder::{self, Argument};
use crate::matrices::{result, value_of};
use crate::object::Object;
use crate::r::{self, Look};
use crate::session::operate;
use engine::{Engine, Error, ErrorKind, Operand, Place, Result};
use extendr_api::prelude::*;
use ops::Element;

type Shape = (usize, usize);

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    /// `crossprod`: the left operand is transposed.
    Cross,
    /// `tcrossprod`: the right one is.
    TransposedCross,
}

/// Any array but a matrix counts as a vector.
#[derive(Clone, Copy)]
enum Extent {
    Vector(usize),
    Matrix(Shape),
}

impl Extent {
    fn of(x: &Robj) -> Result<Self> {
        match (r::dim(x), x.len()) {
            (&[rows, cols], _) => Ok(Self::Matrix((rows as usize, cols as usize))),
            (_, length) if i32::try_from(length).is_ok() => Ok(Self::Vector(length)),
            (_, length) => Err(Error::new(
                ErrorKind::Shape,
                format!("A vector of length {length} is too long to be a row or a column."),
            )),
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Vector(length) => format!("a vector of length {length}"),
            Self::Matrix((rows, cols)) => format!("a {rows} x {cols} matrix"),
        }
    }
}

/// The shapes that base R gives the operands before any transpose. A vector that fits neither
/// as a row nor as a column counts as 0 x 0, which conforms to an empty inner dimension.
fn shapes(form: Form, x: Extent, y: Extent) -> (Shape, Shape) {
    use {Extent::*, Form::*};
    let (row, column) = (|length| (1, length), |length| (length, 1));
    let fitting = |choices: [(bool, Shape); 2]| {
        choices.into_iter().find(|(fits, _)| *fits).map_or((0, 0), |(_, shape)| shape)
    };
    match (x, y, form) {
        (Matrix(x), Matrix(y), _) => (x, y),
        (Vector(1), Vector(y), Plain | Cross) => ((1, 1), row(y)),
        (Vector(x), Vector(y), Plain) => (row(x), column(y)),
        (Vector(x), Vector(y), _) => (column(x), column(y)),
        (Vector(x), Matrix(y), Plain) => (fitting([(x == y.0, row(x)), (y.0 == 1, column(x))]), y),
        (Vector(x), Matrix(y), Cross) => (if x == y.0 { column(x) } else { (0, 0) }, y),
        (Vector(x), Matrix(y), TransposedCross) => {
            (fitting([(x == y.1, row(x)), (y.1 == 1, column(x))]), y)
        }
        (Matrix(x), Vector(y), Plain) => (x, fitting([(y == x.1, column(y)), (x.1 == 1, row(y))])),
        (Matrix(x), Vector(y), Cross) => (x, fitting([(y == x.0, column(y)), (x.0 == 1, row(y))])),
        (Matrix(x), Vector(y), TransposedCross) => (x, if x.0 == 1 { row(y) } else { column(y) }),
    }
}

fn multiply(engine: &mut Engine, x: &Robj, y: &Robj, form: Form) -> Result<Object> {
    let extents = [Extent::of(x)?, Extent::of(y)?];
    let (left, right) = shapes(form, extents[0], extents[1]);
    let (transpose_a, transpose_b) = (form == Form::Cross, form == Form::TransposedCross);
    let (m, k) = if transpose_a { (left.1, left.0) } else { left };
    let (depth, n) = if transpose_b { (right.1, right.0) } else { right };
    if k != depth {
        let [x, y] = extents.map(Extent::describe);
        return Err(Error::new(
            ErrorKind::Shape,
            format!("non-conformable arguments: {x} and {y}"),
        ));
    }
    let arguments = [Argument::new(engine, x)?, Argument::new(engine, y)?];
    let element = Some(Argument::common(&arguments))
        .filter(|common| common.is_real())
        .unwrap_or(Element::Double);
    let [first, second] = arguments;
    // The host multiplies before this call returns, and its result has no history.
    let value_of =
        if engine.chosen()? == Place::Host { Argument::borrowed } else { Argument::value };
    let a = value_of(&first, engine, element)?;
    let b = if r::raw(x) == r::raw(y) { a.clone() } else { value_of(&second, engine, element)? };
    let a = Operand { value: a, rows: left.0, cols: left.1, transposed: transpose_a };
    let b = Operand { value: b, rows: right.0, cols: right.1, transposed: transpose_b };
    let product = engine.multiply(a, b, element)?;
    result(engine, product, Look::shaped(&[m as i32, n as i32]))
}

// NULL if an operand is not one for us, or has another class that R code has yet to look at.
pub fn rust_multiply(x: Object, y: Object, form: &str, takes_classes: bool) -> Object {
    let form = match form {
        "crossprod" => Form::Cross,
        "tcrossprod" => Form::TransposedCross,
        _ => Form::Plain,
    };
    let is_ours = |x: &Robj| r::first_class(x).is_none() || holder::declared(x).is_some();
    if ![x, y].iter().all(|x| Argument::accepts(x) && (takes_classes || is_ours(x))) {
        return Object::null();
    }
    operate(|engine| multiply(engine, &x, &y, form))
}

pub fn rust_transpose(x: Object) -> Object {
    operate(|engine| {
        let (rows, cols) = match Extent::of(&x)? {
            Extent::Matrix(shape) => shape,
            Extent::Vector(length) => (length, 1),
        };
        let value = value_of(engine, &x)?;
        holder::object(
            engine.transpose(&value, rows, cols)?,
            Look::shaped(&[cols as i32, rows as i32]),
        )
    })
}
