//! What we take as an operand, and the type in which operands meet. R code asks here too.

use crate::copies::{private_value, storage};
use crate::{holder, r};
use engine::maps::{self, Grid, Term};
use engine::{Engine, Result, Value, transfer};
use extendr_api::prelude::*;
use ops::map::Broadcast;
use ops::{Element, Scalar, with_scalar};

/// Whether `x` is numeric or logical, and has no class but ours.
pub fn is_plain_or_empty(x: &Robj) -> bool {
    r::storage(x).is_some() && (r::first_class(x).is_none() || holder::declared(x).is_some())
}

/// The same, and it has elements. Base R deals with all other operands.
pub fn is_plain(x: &Robj) -> bool {
    is_plain_or_empty(x) && x.len() > 0
}

/// A matrix's shape; anything else is one column.
pub fn grid_of(x: &Robj) -> Grid {
    match *r::dim(x) {
        [rows, cols] => (rows as usize, cols as usize),
        _ => (x.len(), 1),
    }
}

/// Type promotion, from each operand's type and whether it has our class. The widest type wins, as
/// in base R. But only a double of ours outranks a float, so ordinary numbers do not widen floats.
pub fn promote(operands: impl Iterator<Item = (Element, bool)> + Clone) -> Element {
    let widest =
        |only_ours: bool| operands.clone().filter(|&(_, is_ours)| is_ours || !only_ours).max();
    let float = widest(true).filter(|&(ours, _)| ours == Element::Float);
    float.or(widest(false)).map_or(Element::Logical, |(element, _)| element)
}

/// The value of `x`, in its own type.
pub fn value_of(engine: &mut Engine, x: &Robj) -> Result<Value> {
    let operand = Operand::new(engine, x)?;
    let value = operand.value(engine, operand.element)?;
    maps::cast(engine, &value, operand.element)
}

/// A numeric or logical vector, which may be ordinary or stand for a value.
pub struct Operand<'a> {
    vector: &'a Robj,
    value: Option<Value>,
    /// Base functions leak our class onto other types, so this need not be what the class says.
    pub element: Element,
    has_our_class: bool,
}

impl<'a> Operand<'a> {
    pub fn new(engine: &mut Engine, vector: &'a Robj) -> Result<Self> {
        let declared = holder::declared(vector);
        let value = holder::value(engine, vector, declared)?;
        let is_float = declared == Some(Element::Float)
            && value.as_ref().map(|value| value.element) == declared;
        let element = if is_float { Element::Float } else { storage(vector) };
        Ok(Self { vector, value, element, has_our_class: declared.is_some() })
    }

    pub fn common_type(operands: &[Self]) -> Element {
        promote(operands.iter().map(|operand| (operand.element, operand.has_our_class)))
    }

    pub fn is_ordinary(&self) -> bool {
        self.value.is_none()
    }

    pub fn term(&self, engine: &mut Engine, wanted: Element, broadcast: Broadcast) -> Result<Term> {
        if self.is_ordinary() && self.vector.len() == 1 {
            let bytes = r::bytes(self.vector)?;
            let number =
                with_scalar!(self.element, T => T::to_double(*bytemuck::from_bytes(bytes)));
            return Ok(Term::Number(number));
        }
        Ok(Term::Value(self.value(engine, wanted)?, broadcast))
    }

    /// The term that recycles it over a grid, as R does.
    pub fn recycled(&self, engine: &mut Engine, wanted: Element, grid: Grid) -> Result<Term> {
        let broadcast = match self.vector.len() {
            length if length == grid.0 * grid.1 => Broadcast::Elementwise,
            1 => Broadcast::Scalar,
            length if length == grid.0 => Broadcast::ByRow,
            _ => Broadcast::Recycled,
        };
        self.term(engine, wanted, broadcast)
    }

    /// Its value, which for an ordinary vector is a copy.
    pub fn value(&self, engine: &mut Engine, wanted: Element) -> Result<Value> {
        self.value.clone().map_or_else(|| private_value(engine, self.vector, wanted), Ok)
    }

    /// The same without a copy, for a vector that nothing can write to while the value lives.
    pub fn borrowed(&self, engine: &mut Engine, wanted: Element) -> Result<Value> {
        if !self.is_ordinary() || wanted == Element::Float {
            return self.value(engine, wanted);
        }
        transfer::import_now(engine, self.element, r::borrow(self.vector)?)
    }
}
