//! Products and transposes, with base R's rules for operands that are not matrices.

use crate::attributes::Attributes;
use crate::operand::{Operand, is_plain_or_empty, value_of};
use crate::r::{self, Protected};
use crate::{decode::Decoded, holder, promotion, session::operate, values::result};
use engine::products::{self, Matrix};
use engine::{Engine, Error, ErrorKind, Result, Target};
use extendr_api::{Attributes as _, prelude::*};

type Shape = (usize, usize);

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
pub enum Form {
    #[serde(rename = "%*%")]
    Plain,
    /// The left operand is transposed.
    #[serde(rename = "crossprod")]
    Cross,
    /// The right one is.
    #[serde(rename = "tcrossprod")]
    TransposedCross,
}
impl Decoded for Form {}

/// Any array but a matrix counts as a vector.
#[derive(Clone, Copy)]
enum Extent {
    Vector(usize),
    Matrix(Shape),
}

impl Extent {
    fn of(x: &Robj) -> Result<Self> {
        let too_long =
            |length| format!("A vector of length {length} is too long to be a row or a column.");
        match (r::dim(x), x.len()) {
            (&[rows, cols], _) => Ok(Self::Matrix((rows as usize, cols as usize))),
            (_, length) if i32::try_from(length).is_ok() => Ok(Self::Vector(length)),
            (_, length) => Err(Error::new(ErrorKind::Shape, too_long(length))),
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

fn product(engine: &mut Engine, x: &Robj, y: &Robj, form: Form) -> Result<Protected> {
    let extents = [Extent::of(x)?, Extent::of(y)?];
    let (left, right) = shapes(form, extents[0], extents[1]);
    let (transpose_a, transpose_b) = (form == Form::Cross, form == Form::TransposedCross);
    let (m, k) = if transpose_a { (left.1, left.0) } else { left };
    let (depth, n) = if transpose_b { (right.1, right.0) } else { right };
    if k != depth {
        let [x, y] = extents.map(Extent::describe);
        let message = format!("non-conformable arguments: {x} and {y}");
        return Err(Error::new(ErrorKind::Shape, message));
    }
    let operands = [Operand::new(engine, x)?, Operand::new(engine, y)?];
    let element = promotion::real_type(engine, &operands.each_ref().map(Operand::claim))?;
    // The host multiplies before this call returns, and its result has no history.
    let value_of =
        if engine.target()? == Target::Host { Operand::borrowed } else { Operand::value };
    let a = value_of(&operands[0], engine, element)?;
    let b =
        if r::raw(x) == r::raw(y) { a.clone() } else { value_of(&operands[1], engine, element)? };
    let a = Matrix { value: a, rows: left.0, cols: left.1, transposed: transpose_a };
    let b = Matrix { value: b, rows: right.0, cols: right.1, transposed: transpose_b };
    let product = products::multiply(engine, a, b, element)?;
    result(engine, product, Attributes::shaped(&[m as i32, n as i32]))
}

/// NULL if an operand is not for us. Base R's products ignore an S3 class, and with `takes_classes`
/// so does this; R code first looks whether the class has a method.
pub fn multiply(x: &Robj, y: &Robj, form: Form, takes_classes: bool) -> Protected {
    let has_s3_class = |x: &Robj| r::storage(x).is_some() && !r::is_s4(x) && !x.inherits("factor");
    let fit =
        [x, y].into_iter().all(|x| is_plain_or_empty(x) || (takes_classes && has_s3_class(x)));
    if fit { operate(|engine| product(engine, x, y, form)) } else { r::null() }
}

pub fn transpose(x: &Robj) -> Protected {
    operate(|engine| {
        let (rows, cols) = match Extent::of(x)? {
            Extent::Matrix(shape) => shape,
            Extent::Vector(length) => (length, 1),
        };
        let value = value_of(engine, x)?;
        let transposed = products::transpose(engine, &value, rows, cols)?;
        holder::object(transposed, Attributes::shaped(&[cols as i32, rows as i32]))
    })
}
