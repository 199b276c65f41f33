//! Entry points for elementwise operations and reductions.

use crate::holder::{self, Argument};
use crate::matrices::{element_named, result, value_of};
use crate::r;
use crate::session::call;
use engine::{Engine, Error, ErrorKind, Grid, Result, Term};
use extendr_api::prelude::*;
use ops::{Access, Fold, Margin, Op, Rule};

/// A matrix's shape; anything else is one column.
fn grid_of(x: &Robj) -> Grid {
    match r::dim(x)[..] {
        [rows, cols] => (rows, cols),
        _ => (x.len(), 1),
    }
}

/// The operand that gives a binary operation its shape. Cases that are rare, or that base R
/// refuses in words of its own, are left to it.
fn leader<'a>(x: &'a Robj, y: &'a Robj) -> Result<Option<&'a Robj>> {
    let (shapes, lengths) = ([r::dim(x), r::dim(y)], [x.len(), y.len()]);
    Ok(match shapes.each_ref().map(Vec::is_empty) {
        [false, false] if shapes[0] != shapes[1] => {
            let [x, y] = shapes
                .map(|shape| shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" x "));
            return Err(Error::new(
                ErrorKind::Shape,
                format!("non-conformable arrays: {x} and {y}"),
            ));
        }
        _ if lengths.contains(&0) => None,
        [false, _] => Some(x).filter(|_| lengths[0] >= lengths[1]),
        [_, false] => Some(y).filter(|_| lengths[1] >= lengths[0]),
        _ => Some(if lengths[0] >= lengths[1] { x } else { y }),
    })
}

fn apply(engine: &mut Engine, op: Op, operands: &[&Robj], leader: &Robj) -> Result<Robj> {
    let arguments =
        operands.iter().map(|x| Argument::new(engine, x)).collect::<Result<Vec<_>>>()?;
    let common = Argument::common(&arguments[usize::from(op.row().rule == Rule::Choice)..]);
    let (grid, (types, _)) = (grid_of(leader), op.types(common));
    let terms = arguments
        .iter()
        .zip(types)
        .map(|(argument, wanted)| argument.term(engine, wanted, argument.recycled(grid)));
    let terms = terms.collect::<Result<Vec<_>>>()?;
    let value = engine.apply(op, common, terms, grid)?;
    result(engine, value, &r::dim_attribute(leader))
}

// `y` and `z` are NULL for operations without them, and `x` gives a ternary one its shape. The
// result is NULL if the operation or its operands are not for us.
#[extendr]
fn rust_apply(name: &str, x: Robj, y: Robj, z: Robj) -> Robj {
    let operands = [&x, &y, &z];
    let operands = &operands[..1 + usize::from(!y.is_null()) + usize::from(!z.is_null())];
    let is_plain = |x: &&Robj| {
        r::storage(x).is_some()
            && x.len() > 0
            && (r::first_class(x).is_none() || holder::declared(x).is_some())
    };
    let Some(op) = Op::find(name, operands.len()).filter(|_| operands.iter().all(is_plain)) else {
        return ().into();
    };
    call(|engine| {
        let leader = if operands.len() == 2 { leader(&x, &y)? } else { Some(&x) };
        leader.map_or(Ok(().into()), |leader| apply(engine, op, operands, leader))
    })
}

// `x` at every place of a `rows` x `cols` grid: by row (1), by column (2) or recycled (0). If it
// is NULL, the row, the column or the place itself is there.
#[extendr]
fn rust_spread(x: Robj, margin: usize, rows: usize, cols: usize, element: &str, dim: Robj) -> Robj {
    call(|engine| {
        let (access, element) =
            ([Access::At, Access::Row, Access::Col][margin], element_named(element));
        let term = if x.is_null() {
            Term::Sequence(access, [1.0, 1.0])
        } else {
            let argument = Argument::new(engine, &x)?;
            argument.term(
                engine,
                element,
                if margin == 0 { argument.recycled((rows, cols)) } else { access },
            )?
        };
        holder::object(engine.spread(term, element, (rows, cols))?, &dim)
    })
}

fn fold_named(name: &str) -> Fold {
    Fold::ALL.into_iter().find(|fold| fold.name() == name).expect("R code names a fold")
}

// Over everything (0), each row (1) or each column (2) of a value that is not empty.
#[extendr]
fn rust_reduce(x: Robj, fold: &str, margin: usize, skip_missing: bool) -> Robj {
    call(|engine| {
        let (value, margin) =
            (value_of(engine, &x)?, [Margin::All, Margin::Rows, Margin::Cols][margin]);
        let reduced = engine.reduce(&value, grid_of(&x), fold_named(fold), margin, skip_missing)?;
        result(engine, reduced, &().into())
    })
}

#[extendr]
fn rust_scan(x: Robj, fold: &str) -> Robj {
    call(|engine| {
        let value = value_of(engine, &x)?;
        let scanned = engine.scan(&value, fold_named(fold))?;
        result(engine, scanned, &().into())
    })
}

#[extendr]
fn rust_operations() -> Robj {
    let rows = || Op::all().map(Op::row);
    let name = Vec::from_iter(rows().map(|row| row.name));
    let accuracy = Vec::from_iter(rows().map(|row| format!("{:?}", row.accuracy)));
    list!(
        name = name,
        arity = Vec::from_iter(rows().map(|row| row.arity as i32)),
        accuracy = accuracy
    )
    .into()
}

extendr_module! {
    mod maps;
    fn rust_apply;
    fn rust_spread;
    fn rust_reduce;
    fn rust_scan;
    fn rust_operations;
}
