//! Entry points that read and replace elements.
//!
//! The plain cases, numbers within their extent, come here straight from the method. For all
//! others, R code first turns the subscripts into integers from 1, or NA.
//! A whole extent is TRUE in the first case and NULL in the second.

use crate::holder::{self, Argument};
use crate::maps::grid_of;
use crate::matrices::{result, shaped, value_of};
use crate::r::{self, Look};
use crate::session::call;
use engine::{Engine, Grid, Result, Subscripts, Term};
use extendr_api::prelude::*;
use ops::{Access, Element, Scalar, with_scalar};

/// Evenly spaced subscripts, which need no upload.
#[derive(Clone, Copy)]
struct Progression {
    start: f64,
    stride: f64,
    count: usize,
}

impl Progression {
    /// `extent` is what TRUE stands for, and what no subscript may exceed.
    fn of(subscript: &Robj, extent: usize) -> Option<Self> {
        let storage = r::storage(subscript).filter(|_| r::first_class(subscript).is_none())?;
        if storage == Element::Logical {
            return (subscript.as_bool() == Some(true)).then_some(Self {
                start: 1.0,
                stride: 1.0,
                count: extent,
            });
        }
        with_scalar!(storage, T => {
            let indices: &[T] = bytemuck::cast_slice(r::bytes(subscript).ok()?);
            let at = |place: usize| indices[place].to_double().trunc();
            let (count, last) = (indices.len(), indices.len().checked_sub(1)?);
            let (start, stride) = (at(0), at(last.min(1)) - at(0));
            let within = [start, at(last)].iter().all(|end| (1.0..=extent as f64).contains(end));
            (within && (1..count).all(|place| at(place) - at(place - 1) == stride)).then_some(Self { start, stride, count })
        })
    }

    fn term(self, access: Access) -> Term {
        Term::Sequence(access, [self.start, self.stride])
    }
}

/// One subscript counts through all the elements; two are a row and a column.
fn plain_subscripts(x: &Robj, i: &Robj, j: &Robj, arity: usize) -> Option<[Progression; 2]> {
    let (rows, cols) = grid_of(x);
    if !Argument::is_plain(x) || i32::try_from(x.len()).is_err() {
        return None;
    }
    match (arity, r::dim(x).len()) {
        (1, 0 | 2) if r::dim(i).is_empty() => {
            Some([Progression::of(i, x.len())?, Progression { start: 1.0, stride: 0.0, count: 1 }])
        }
        (2, 2) => Some([Progression::of(i, rows)?, Progression::of(j, cols)?]),
        _ => None,
    }
}

fn crossed(x: &Robj, [i, j]: [Progression; 2]) -> Subscripts {
    Subscripts {
        height: grid_of(x).0,
        at: [i.term(Access::Row), j.term(Access::Col)],
        grid: (i.count, j.count),
    }
}

// NULL unless the case is plain.
#[extendr]
fn rust_pick_plain(x: Robj, i: Robj, j: Robj, arity: usize, drops: Robj) -> Robj {
    let plain = plain_subscripts(&x, &i, &j, arity).filter(|_| !r::has_names(&x));
    let Some(([i, j], drop)) = plain.zip(drops.as_bool()) else { return ().into() };
    let dim = [i.count as i32, j.count as i32];
    let look = Look::shaped(if arity == 1 || (drop && dim.contains(&1)) { &[] } else { &dim });
    call(|engine| {
        let value = value_of(engine, &x)?;
        if dim != [1, 1] {
            let picked = engine.pick(&value, crossed(&x, [i, j]))?;
            return holder::object(picked, look);
        }
        let mut number = r::allocate(value.element(), 1)?;
        let offset = i.start as usize - 1 + (j.start as usize - 1) * grid_of(&x).0;
        holder::fill(engine, &value, &[offset], 1, &mut number)?;
        r::dress(|| r::raw(&number), look, None)
    })
}

fn assign(engine: &mut Engine, x: &Robj, subscripts: Subscripts, value: &Robj) -> Result<Robj> {
    let arguments = [Argument::new(engine, x)?, Argument::new(engine, value)?];
    let element = Argument::common(&arguments);
    let base = arguments[0].value(engine, element)?;
    let term = arguments[1].term(engine, element, arguments[1].recycled(subscripts.grid))?;
    let assigned = engine.assign(&base, subscripts, term, element)?;
    holder::object(assigned, Look { dim: r::dim(x), operands: &[x], lend_all: true })
}

// NULL unless the case is plain.
#[extendr]
fn rust_assign_plain(x: Robj, i: Robj, j: Robj, arity: usize, value: Robj) -> Robj {
    let fits = |[i, j]: &[Progression; 2]| {
        let distinct = [i, j].iter().all(|index| index.count == 1 || index.stride != 0.0);
        distinct && Argument::is_plain(&value) && i.count * j.count % value.len() == 0
    };
    let plain = plain_subscripts(&x, &i, &j, arity).filter(fits);
    plain.map_or(().into(), |plain| call(|engine| assign(engine, &x, crossed(&x, plain), &value)))
}

fn term(engine: &mut Engine, subscript: &Robj, access: Access) -> Result<Term> {
    match Progression::of(subscript, i32::MAX as usize) {
        Some(progression) => Ok(progression.term(access)),
        None => Argument::new(engine, subscript)?.term(engine, Element::Integer, access),
    }
}

/// `layout` is `c(height, rows, cols, paired)`. With `height` 0, `i` counts through all the
/// elements. Otherwise `i` and `j` are rows and columns, which are crossed unless `paired`.
fn subscripts(engine: &mut Engine, i: &Robj, j: &Robj, layout: &Robj) -> Result<Subscripts> {
    let Some(&[height, rows, cols, paired]) = layout.as_real_slice() else {
        unreachable!("R code passes four doubles")
    };
    let (height, grid): (usize, Grid) = (height as usize, (rows as usize, cols as usize));
    let whole = Robj::from(true);
    let [i, j] = [i, j].map(|subscript| if subscript.is_null() { &whole } else { subscript });
    let at = match (height, paired != 0.0) {
        (0, _) => [term(engine, i, Access::At)?, Term::Number(1.0)],
        (_, true) => [term(engine, i, Access::At)?, term(engine, j, Access::At)?],
        _ => [term(engine, i, Access::Row)?, term(engine, j, Access::Col)?],
    };
    Ok(Subscripts { height, at, grid })
}

#[extendr]
fn rust_pick(x: Robj, i: Robj, j: Robj, layout: Robj, dim: Robj) -> Robj {
    call(|engine| {
        let (value, subscripts) = (value_of(engine, &x)?, subscripts(engine, &i, &j, &layout)?);
        let picked = engine.pick(&value, subscripts)?;
        result(engine, picked, shaped(&dim))
    })
}

#[extendr]
fn rust_assign(x: Robj, i: Robj, j: Robj, layout: Robj, value: Robj) -> Robj {
    call(|engine| {
        let subscripts = subscripts(engine, &i, &j, &layout)?;
        assign(engine, &x, subscripts, &value)
    })
}

extendr_module! {
    mod subscripts;
    fn rust_pick_plain;
    fn rust_assign_plain;
    fn rust_pick;
    fn rust_assign;
}
