//! What we take as an operand. R code asks here too.

use crate::copies::{as_diagonal, private_value, storage};
use crate::promotion::Claim;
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

/// The value of `x`, in its own type.
pub fn value_of(engine: &mut Engine, x: &Robj) -> Result<Value> {
    Operand::new(engine, x)?.own_value(engine)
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

    pub fn claim(&self) -> Claim {
        let origin = self.value.as_ref().filter(|_| self.has_our_class).map(|value| value.origin);
        Claim { element: self.element, origin }
    }

    /// Its elements, if they are ordinary doubles.
    pub fn ordinary_doubles(&self) -> Result<Option<&[f64]>> {
        let has_them = self.is_ordinary() && self.element == Element::Double;
        has_them.then(|| r::bytes(self.vector).map(bytemuck::cast_slice)).transpose()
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
        let diagonal =
            if self.is_ordinary() { as_diagonal(engine, self.vector, wanted)? } else { None };
        Ok(Term::Value(diagonal.map_or_else(|| self.value(engine, wanted), Ok)?, broadcast))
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

    /// The same, cast to its own type.
    pub fn own_value(&self, engine: &mut Engine) -> Result<Value> {
        let value = self.value(engine, self.element)?;
        maps::cast(engine, &value, self.element)
    }

    /// Its value without a copy, for a vector that nothing can write to while the value lives.
    pub fn borrowed(&self, engine: &mut Engine, wanted: Element) -> Result<Value> {
        if !self.is_ordinary() || wanted == Element::Float {
            return self.value(engine, wanted);
        }
        transfer::import_now(engine, self.element, r::borrow(self.vector)?)
    }
}
