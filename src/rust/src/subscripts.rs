//! Entry points that read and replace elements.
//!
//! The plain cases, numbers within their extent, come here straight from the method. For all
//! others, R code first turns the subscripts into integers from 1, or NA.
//! A whole extent is TRUE in the first case and NULL in the second.

use crate::holder::{self, Argument};
use crate::maps::{self, grid_of};
use crate::matrices::{result, shaped, value_of};
use crate::object::Object;
use crate::r::{self, Look};
use crate::session::operate;
use engine::{Engine, Grid, Result, Subscripts, Term};
use extendr_api::prelude::*;
use ops::{Access, Block, Element, Op, Scalar, with_scalar};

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

/// Numbers within their extent.
enum Plain {
    Even(Progression),
    Listed(Block),
}

impl Plain {
    fn of(subscript: &Robj, extent: usize) -> Option<Self> {
        if let Some(progression) = Progression::of(subscript, extent) {
            return Some(Self::Even(progression));
        }
        let storage = r::storage(subscript).filter(|&storage| {
            storage != Element::Logical && r::first_class(subscript).is_none()
        })?;
        let mut indices = Block::zeroed(4 * subscript.len()).ok()?;
        host::convert(storage, r::bytes(subscript).ok()?, Element::Integer, indices.bytes_mut());
        let within =
            indices.elements::<i32>().iter().all(|&index| index >= 1 && index as usize <= extent);
        (within && subscript.len() > 1).then_some(Self::Listed(indices))
    }

    fn count(&self) -> usize {
        match self {
            Self::Even(progression) => progression.count,
            Self::Listed(indices) => indices.elements::<i32>().len(),
        }
    }

    /// Whether it is known not to repeat itself.
    fn is_distinct(&self) -> bool {
        match self {
            Self::Even(progression) => progression.count == 1 || progression.stride != 0.0,
            Self::Listed(indices) => {
                indices.elements::<i32>().is_sorted_by(|earlier, later| earlier < later)
            }
        }
    }

    fn term(self, engine: &mut Engine, access: Access) -> Term {
        match self {
            Self::Even(progression) => progression.term(access),
            Self::Listed(indices) => Term::Value(engine.import(Element::Integer, indices), access),
        }
    }
}

/// One subscript counts through all the elements; two are a row and a column.
fn plain_subscripts(x: &Robj, i: &Robj, j: &Robj, arity: usize) -> Option<[Plain; 2]> {
    let (rows, cols) = grid_of(x);
    if !Argument::is_plain(x) || i32::try_from(x.len()).is_err() {
        return None;
    }
    match (arity, r::dim(x).len()) {
        (1, 0 | 2) if r::dim(i).is_empty() => Some([
            Plain::of(i, x.len())?,
            Plain::Even(Progression { start: 1.0, stride: 0.0, count: 1 }),
        ]),
        (2, 2) => Some([Plain::of(i, rows)?, Plain::of(j, cols)?]),
        _ => None,
    }
}

fn crossed(engine: &mut Engine, x: &Robj, [i, j]: [Plain; 2]) -> Subscripts {
    let grid = (i.count(), j.count());
    Subscripts {
        height: grid_of(x).0,
        at: [i.term(engine, Access::Row), j.term(engine, Access::Col)],
        grid,
    }
}

// NULL unless the case is plain.
pub fn rust_pick_plain(x: Object, i: Object, j: Object, arity: usize, drops: Object) -> Object {
    let drops = drops.as_bool().filter(|_| !r::has_names(&x));
    let Some((drops, plain)) =
        drops.and_then(|drops| Some((drops, plain_subscripts(&x, &i, &j, arity)?)))
    else {
        return Object::null();
    };
    let dim = plain.each_ref().map(|subscript| subscript.count() as i32);
    let look = Look::shaped(if arity == 1 || (drops && dim.contains(&1)) { &[] } else { &dim });
    operate(|engine| {
        let value = value_of(engine, &x)?;
        if let ([Plain::Even(i), Plain::Even(j)], [1, 1]) = (&plain, dim) {
            let mut number = r::allocate(value.element(), 1)?;
            let offset = i.start as usize - 1 + (j.start as usize - 1) * grid_of(&x).0;
            holder::fill(engine, &value, &[offset], 1, &mut number)?;
            return r::dress(|| r::raw(&number), look, None);
        }
        let subscripts = crossed(engine, &x, plain);
        holder::object(engine.pick(&value, subscripts)?, look)
    })
}

fn assign(engine: &mut Engine, x: &Robj, subscripts: Subscripts, value: &Robj) -> Result<Object> {
    let arguments = [Argument::new(engine, x)?, Argument::new(engine, value)?];
    let element = Argument::common(&arguments);
    let base = arguments[0].value(engine, element)?;
    let term = arguments[1].term(engine, element, arguments[1].recycled(subscripts.grid))?;
    let assigned = engine.assign(&base, subscripts, term, element)?;
    holder::object(assigned, Look { dim: r::dim(x), operands: &[x], lend_all: true })
}

// NULL unless the case is plain.
pub fn rust_assign_plain(x: Object, i: Object, j: Object, arity: usize, value: Object) -> Object {
    if !Argument::is_plain(&value) || !Argument::is_plain(&x) {
        return Object::null();
    }
    let is_mask = arity == 1 && r::storage(&i) == Some(Element::Logical) && Argument::is_plain(&i);
    if is_mask && i.len() == x.len() && x.len() > 1 && value.len() == 1 {
        // One value under a mask is an elementwise operation, and fuses as one.
        let replace = Op::find("replace", 3).expect("the table has it");
        return operate(|engine| maps::apply(engine, replace, &[&i, &value, &x], &x));
    }
    let fits = |[i, j]: &[Plain; 2]| {
        i.is_distinct() && j.is_distinct() && i.count() * j.count() % value.len() == 0
    };
    plain_subscripts(&x, &i, &j, arity).filter(fits).map_or(Object::null(), |plain| {
        operate(|engine| {
            let subscripts = crossed(engine, &x, plain);
            assign(engine, &x, subscripts, &value)
        })
    })
}

fn term(engine: &mut Engine, subscript: &Robj, access: Access) -> Result<Term> {
    // A list of one number stands for the subscripts from there on, which R need not write out.
    let first = match subscript.rtype() {
        Rtype::Null => Some(1.0),
        Rtype::List => Object::lent(r::raw(subscript)).elements()[0].as_real(),
        _ => None,
    };
    if let Some(first) = first {
        return Ok(Term::Sequence(access, [first, 1.0]));
    }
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

    let at = match (height, paired != 0.0) {
        (0, _) => [term(engine, i, Access::At)?, Term::Number(1.0)],
        (_, true) => [term(engine, i, Access::At)?, term(engine, j, Access::At)?],
        _ => [term(engine, i, Access::Row)?, term(engine, j, Access::Col)?],
    };
    Ok(Subscripts { height, at, grid })
}

pub fn rust_pick(x: Object, i: Object, j: Object, layout: Object, dim: Object) -> Object {
    operate(|engine| {
        let (value, subscripts) = (value_of(engine, &x)?, subscripts(engine, &i, &j, &layout)?);
        let picked = engine.pick(&value, subscripts)?;
        result(engine, picked, shaped(&dim))
    })
}

pub fn rust_assign(x: Object, i: Object, j: Object, layout: Object, value: Object) -> Object {
    operate(|engine| {
        let subscripts = subscripts(engine, &i, &j, &layout)?;
        assign(engine, &x, subscripts, &value)
    })
}
