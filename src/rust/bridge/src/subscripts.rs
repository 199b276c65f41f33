//! Entry points that read and replace elements.
//!
//! A method first calls them with the user's own subscripts. They take the *plain* ones, numbers
//! that the host knows to be within their extent, and otherwise give NULL. R code then *resolves* the subscripts into
//! integers from 1 or NA, ordinary or on the device, and calls again. TRUE is a whole extent.

use crate::attributes::Attributes;
use crate::operand::{Operand, grid_of, is_plain, value_of};
use crate::r::{self, Protected};
use crate::{holder, maps::apply, promotion, session::operate, values};
use engine::maps::{self, Subscripts, Term};
use engine::{Engine, Result, transfer};
use extendr_api::prelude::*;
use ops::map::{Broadcast, Op};
use ops::{Element, HostBuffer, Scalar, with_scalar};

enum Subscript<'a> {
    /// Evenly spaced, so it needs no upload.
    Range {
        start: f64,
        stride: f64,
        count: usize,
    },
    Listed(HostBuffer),
    Resolved(&'a Robj),
}

impl<'a> Subscript<'a> {
    fn range(x: &Robj, storage: Element, extent: usize) -> Option<Self> {
        let [start, stride] = r::compact_range(x).or_else(|| {
            with_scalar!(storage, T => {
                let indices: &[T] = bytemuck::cast_slice(r::bytes(x).ok()?);
                let last = indices.len().checked_sub(1)?;
                let at = |i: usize| indices[i].to_double().trunc();
                let stride = at(last.min(1)) - at(0);
                (1..=last).all(|i| at(i) - at(i - 1) == stride).then(|| [at(0), stride])
            })
        })?;
        let ends = [start, start + stride * (x.len() - 1) as f64];
        let is_within = ends.iter().all(|end| (1.0..=extent as f64).contains(end));
        is_within.then_some(Self::Range { start, stride, count: x.len() })
    }

    fn plain(x: &Robj, extent: usize) -> Option<Self> {
        let storage = r::storage(x).filter(|_| r::first_class(x).is_none())?;
        if storage == Element::Logical {
            return x.as_bool()?.then_some(Self::Range { start: 1.0, stride: 1.0, count: extent });
        }
        Self::range(x, storage, extent).or_else(|| {
            let mut indices = HostBuffer::zeroed(4 * x.len()).ok().filter(|_| x.len() > 1)?;
            ops::convert(storage, r::bytes(x).ok()?, Element::Integer, indices.bytes_mut());
            let is_within = |&index: &i32| index >= 1 && index as usize <= extent;
            indices.elements().iter().all(is_within).then_some(Self::Listed(indices))
        })
    }

    /// One subscript counts through all the elements of `x`; two are a row and a column.
    fn all(x: &Robj, [i, j]: [&'a Robj; 2], count: usize, is_resolved: bool) -> Option<Vec<Self>> {
        let of = |index: &'a Robj, extent| {
            let is_known_within = || {
                let value = holder::unread_value(index)
                    .filter(|_| holder::declared(index).is_some() && index.len() > 1);
                value.and_then(|value| value.largest_subscript()).is_some_and(|most| most <= extent)
            };
            Self::plain(index, extent)
                .or_else(|| (is_resolved || is_known_within()).then_some(Self::Resolved(index)))
        };
        let (rows, cols) = grid_of(x);
        match (count, r::dim(x).len()) {
            _ if !is_resolved && (!is_plain(x) || i32::try_from(x.len()).is_err()) => None,
            (1, 0 | 2) if is_resolved || r::dim(i).is_empty() => Some(vec![of(i, x.len())?]),
            (2, 2) => Some(vec![of(i, rows)?, of(j, cols)?]),
            _ => None,
        }
    }

    fn count(&self) -> usize {
        match self {
            Self::Range { count, .. } => *count,
            Self::Listed(indices) => indices.elements::<i32>().len(),
            Self::Resolved(indices) => indices.len(),
        }
    }

    /// Whether it is known not to repeat itself.
    fn is_distinct(&self) -> bool {
        match self {
            Self::Range { stride, count, .. } => *count == 1 || *stride != 0.0,
            Self::Listed(indices) => {
                indices.elements::<i32>().is_sorted_by(|earlier, later| earlier < later)
            }
            Self::Resolved(_) => false,
        }
    }

    fn term(self, engine: &mut Engine, along: Broadcast) -> Result<Term> {
        match self {
            Self::Range { start, stride, .. } => Ok(Term::Sequence(along, [start, stride])),
            Self::Listed(indices) => {
                Ok(Term::Value(transfer::import(engine, Element::Integer, indices), along))
            }
            Self::Resolved(indices) => {
                Operand::new(engine, indices)?.term(engine, Element::Integer, along)
            }
        }
    }
}

fn terms(engine: &mut Engine, x: &Robj, mut given: Vec<Subscript>) -> Result<Subscripts> {
    let (i, height) = (given.remove(0), grid_of(x).0);
    let grid = (i.count(), given.first().map_or(1, Subscript::count));
    let at = match given.pop() {
        Some(j) => [i.term(engine, Broadcast::ByRow)?, j.term(engine, Broadcast::ByCol)?],
        None => [i.term(engine, Broadcast::Elementwise)?, Term::Number(1.0)],
    };
    Ok(Subscripts { height, at, grid })
}

/// Whether an ordinary subscript is numbers within their extent.
pub fn is_within(index: &Robj, extent: usize) -> Protected {
    r::flag(!index.is_logical() && Subscript::plain(index, extent).is_some())
}

/// Those at which a mask that is not empty is TRUE; see [`maps::positions`].
pub fn positions(mask: &Robj, keeps_missing: bool) -> Protected {
    operate(|engine| {
        let mask = value_of(engine, mask)?;
        let positions = maps::positions(engine, &mask, keeps_missing)?;
        values::result(engine, positions, Attributes::default())
    })
}

fn gather_by_mask(x: &Robj, mask: &Robj) -> Protected {
    operate(|engine| {
        let (value, mask) = (value_of(engine, x)?, value_of(engine, mask)?);
        let positions = maps::positions(engine, &mask, true)?;
        let (at, grid) = ([(&positions).into(), Term::Number(1.0)], (positions.length, 1));
        let gathered = maps::gather(engine, &value, Subscripts { height: 0, at, grid })?;
        values::result(engine, gathered, Attributes::default())
    })
}

/// The result has no names; R code sees to those.
pub fn gather(
    x: &Robj,
    i: &Robj,
    j: &Robj,
    count: usize,
    drop: &Robj,
    is_resolved: bool,
) -> Protected {
    let Some(drops) = drop.as_bool().filter(|_| is_resolved || !r::has_names(x)) else {
        return r::null();
    };
    let is_mask =
        count == 1 && i.is_logical() && holder::declared(i).is_some() && i.len() == x.len();
    if is_mask && is_plain(x) && matches!(r::dim(x).len(), 0 | 2) && i32::try_from(x.len()).is_ok()
    {
        return gather_by_mask(x, i);
    }
    let Some(given) = Subscript::all(x, [i, j], count, is_resolved) else { return r::null() };
    let dim = Vec::from_iter(given.iter().map(|subscript| subscript.count() as i32));
    let attributes =
        Attributes::shaped(if count == 1 || (drops && dim.contains(&1)) { &[] } else { &dim });
    // One element is read at once, without a kernel.
    let offsets = given.iter().zip([1, grid_of(x).0]).map(|(subscript, stride)| match subscript {
        &Subscript::Range { start, count: 1, .. } => Some((start as usize - 1) * stride),
        _ => None,
    });
    let only_offset: Option<usize> = offsets.sum();
    operate(|engine| {
        let value = value_of(engine, x)?;
        if let Some(offset) = only_offset {
            return attributes.give_to(values::read(engine, &value, &[offset], 1)?);
        }
        let subscripts = terms(engine, x, given)?;
        let gathered = maps::gather(engine, &value, subscripts)?;
        values::result(engine, gathered, attributes)
    })
}

/// Resolved subscripts must not repeat, and `value` must fit them.
pub fn scatter(
    x: &Robj,
    i: &Robj,
    j: &Robj,
    count: usize,
    value: &Robj,
    is_resolved: bool,
) -> Protected {
    if !is_plain(value) || !is_plain(x) {
        return r::null();
    }
    let is_mask = count == 1 && i.is_logical() && is_plain(i) && i.len() == x.len();
    if is_mask && x.len() > 1 && value.len() == 1 {
        // One value under a mask is an elementwise operation, and fuses as one.
        return operate(|engine| apply(engine, Op::Replace, &[i, value, x], x));
    }
    let fits = |given: &Vec<Subscript>| {
        let length: usize = given.iter().map(Subscript::count).product();
        is_resolved || (given.iter().all(Subscript::is_distinct) && length % value.len() == 0)
    };
    let Some(given) = Subscript::all(x, [i, j], count, is_resolved).filter(fits) else {
        return r::null();
    };
    operate(|engine| {
        let subscripts = terms(engine, x, given)?;
        let operands = [Operand::new(engine, x)?, Operand::new(engine, value)?];
        let element = promotion::common_type(engine, &operands.each_ref().map(Operand::claim))?;
        let base = operands[0].value(engine, element)?;
        let term = operands[1].recycled(engine, element, subscripts.grid)?;
        let assigned = maps::scatter(engine, &base, subscripts, term, element)?;
        holder::object(assigned, Attributes { operands: &[x], ..Attributes::shaped(r::dim(x)) })
    })
}
