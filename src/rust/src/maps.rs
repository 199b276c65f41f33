//! Entry points for elementwise operations and reductions.

use crate::holder::{self, Argument};
use crate::matrices::{element_named, result, shaped, value_of};
use crate::object::Object;
use crate::r::{self, Look};
use crate::session::operate;
use engine::{Engine, Error, ErrorKind, Grid, Result, Term};
use extendr_api::prelude::*;
use ops::{Access, Element, Fold, Margin, Op, Rule};

/// A matrix's shape; anything else is one column.
pub fn grid_of(x: &Robj) -> Grid {
    match *r::dim(x) {
        [rows, cols] => (rows as usize, cols as usize),
        _ => (x.len(), 1),
    }
}

/// The operand that gives a binary operation its shape. Cases that are rare, or that base R
/// refuses in words of its own, are left to it.
fn leader<'a>(x: &'a Robj, y: &'a Robj) -> Result<Option<&'a Robj>> {
    let (shapes, lengths) = ([r::dim(x), r::dim(y)], [x.len(), y.len()]);
    Ok(match shapes.map(<[i32]>::is_empty) {
        [false, false] if shapes[0] != shapes[1] => {
            let [x, y] = shapes
                .map(|shape| shape.iter().map(i32::to_string).collect::<Vec<_>>().join(" x "));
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

/// `leader` gives the result its shape and, unless there are two operands, its attributes.
pub fn apply(engine: &mut Engine, op: Op, operands: &[&Robj], leader: &Robj) -> Result<Object> {
    let arguments =
        operands.iter().map(|x| Argument::new(engine, x)).collect::<Result<Vec<_>>>()?;
    let rule = op.row().rule;
    let common = Argument::common(&arguments[usize::from(rule == Rule::Choice)..]);
    let (grid, (types, element)) = (grid_of(leader), op.types(common));
    let terms = arguments
        .iter()
        .zip(types)
        .map(|(argument, wanted)| argument.term(engine, wanted, argument.recycled(grid)));
    let terms = terms.collect::<Result<Vec<_>>>()?;
    let value = engine.apply(op, common, terms, grid)?;
    if operands.len() == 2 && operands.iter().any(|x| leader.len() % x.len() != 0) {
        engine.warn("longer object length is not a multiple of shorter object length");
    }
    // Comparisons and logic keep only names, and so does the sign of a logical.
    let lend_all = match (rule, operands) {
        (Rule::Number | Rule::Logic, [x]) if op.row().name != "abs" => {
            (r::storage(x) == Some(Element::Logical)) == (element == Element::Logical)
        }
        _ => !matches!(rule, Rule::Test | Rule::Logic),
    };
    let lenders = if operands.len() == 2 { operands } else { &[leader] };
    result(engine, value, Look { dim: r::dim(leader), operands: lenders, lend_all })
}

/// NULL if the operation or its operands are not for us.
fn apply_named(name: &str, operands: &[&Robj]) -> Object {
    let Some(op) =
        Op::find(name, operands.len()).filter(|_| operands.iter().all(|x| Argument::is_plain(x)))
    else {
        return Object::null();
    };
    operate(|engine| {
        let leader = if let [x, y] = operands { leader(x, y)? } else { Some(operands[0]) };
        leader.map_or(Ok(Object::null()), |leader| apply(engine, op, operands, leader))
    })
}

pub fn rust_unary(name: &str, x: Object) -> Object {
    apply_named(name, &[&x])
}

pub fn rust_binary(name: &str, x: Object, y: Object) -> Object {
    let is_two = || {
        r::first_class(&y).is_none()
            && r::dim(&y).is_empty()
            && x.len() > 1
            && y.as_real() == Some(2.0)
    };
    // A square needs no `pow`, which is slow and has crashed compilers.
    if name == "^" && is_two() {
        apply_named("square", &[&x])
    } else {
        apply_named(name, &[&x, &y])
    }
}

// `x` gives the result its shape and attributes.
pub fn rust_ternary(name: &str, x: Object, y: Object, z: Object) -> Object {
    apply_named(name, &[&x, &y, &z])
}

// `x` at every place of a `rows` x `cols` grid: by row (1), by column (2) or recycled (0). If it
// is NULL, the row, the column or the place itself is there.
pub fn rust_spread(
    x: Object,
    margin: usize,
    rows: usize,
    cols: usize,
    element: &str,
    dim: Object,
) -> Object {
    operate(|engine| {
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
        holder::object(engine.spread(term, element, (rows, cols))?, shaped(&dim))
    })
}

fn fold_named(name: &str) -> Fold {
    Fold::ALL.into_iter().find(|fold| fold.name() == name).expect("R code names a fold")
}

// Over everything (0), each row (1) or each column (2) of a value that is not empty.
pub fn rust_reduce(x: Object, fold: &str, margin: usize, skip_missing: bool) -> Object {
    operate(|engine| {
        let (value, margin) =
            (value_of(engine, &x)?, [Margin::All, Margin::Rows, Margin::Cols][margin]);
        let reduced = engine.reduce(&value, grid_of(&x), fold_named(fold), margin, skip_missing)?;
        result(engine, reduced, Look::default())
    })
}

// The plain case of colSums() and its kin, or NULL.
pub fn rust_sum_lines(x: Object, fold: &str, margin: usize, skip_missing: Object) -> Object {
    let is_plain = Argument::is_plain(&x) && r::dim(&x).len() == 2 && !r::has_names(&x);
    skip_missing
        .as_bool()
        .filter(|_| is_plain)
        .map_or(Object::null(), |skip| rust_reduce(x, fold, margin, skip))
}

pub fn rust_scan(x: Object, fold: &str) -> Object {
    operate(|engine| {
        let value = value_of(engine, &x)?;
        let scanned = engine.scan(&value, fold_named(fold))?;
        result(engine, scanned, Look::default())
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
        rule = Vec::from_iter(rows().map(|row| format!("{:?}", row.rule))),
        accuracy = accuracy
    )
    .into()
}

extendr_module! {
    mod maps;
    fn rust_operations;
}
