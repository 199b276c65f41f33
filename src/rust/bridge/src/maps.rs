//! Entry points for elementwise operations, broadcasts and reductions.

use crate::attributes::{Attributes, Inherited};
use crate::operand::{Operand, grid_of, is_plain, value_of};
use crate::r::{self, Protected};
use crate::{
    holder, promotion,
    session::operate,
    values::{read, result},
};
use engine::maps::{self, Term};
use engine::{Engine, Error, ErrorKind, LARGEST_FLOAT_COUNT, Result};
use extendr_api::prelude::*;
use ops::Element;
use ops::map::{Broadcast, Margin, Op, Reduce, Reduction, Rule, Sink};

/// The operand that gives a binary operation its shape. Cases that are rare, or that base R
/// refuses in words of its own, are left to it.
fn leader<'a>(x: &'a Robj, y: &'a Robj) -> Result<Option<&'a Robj>> {
    let shapes = [r::dim(x), r::dim(y)];
    Ok(match shapes.map(<[i32]>::is_empty) {
        [false, false] if shapes[0] != shapes[1] => {
            let [x, y] =
                shapes.map(|shape| Vec::from_iter(shape.iter().map(i32::to_string)).join(" x "));
            let message = format!("non-conformable arrays: {x} and {y}");
            return Err(Error::new(ErrorKind::Shape, message));
        }
        [false, _] => (x.len() >= y.len()).then_some(x),
        [_, false] => (y.len() >= x.len()).then_some(y),
        _ => Some(if x.len() >= y.len() { x } else { y }),
    })
}

/// `leader` gives the result its shape and, unless there are two operands, its attributes.
pub fn apply(engine: &mut Engine, op: Op, vectors: &[&Robj], leader: &Robj) -> Result<Protected> {
    let operands = vectors.iter().map(|x| Operand::new(engine, x)).collect::<Result<Vec<_>>>()?;
    let (rule, grid) = (op.row().rule, grid_of(leader));
    let common = promotion::working_type(engine, rule, &operands)?;
    let terms =
        operands.iter().zip(op.types(common).0).map(|(x, wanted)| x.recycled(engine, wanted, grid));
    let terms = terms.collect::<Result<Vec<_>>>()?;
    let value = maps::apply(engine, op, common, terms, grid)?;
    if vectors.len() == 2 && vectors.iter().any(|x| leader.len() % x.len() != 0) {
        engine.warn("longer object length is not a multiple of shorter object length");
    }
    // Comparisons and logic keep only names. So does a unary operator that changes a logical to a
    // number, or a number to a logical.
    let keeps_all = match op {
        Op::Plus | Op::Negate | Op::Not => {
            (common == Element::Logical) == (value.element == Element::Logical)
        }
        _ => !matches!(rule, Rule::Test | Rule::Logic),
    };
    let inherited = if keeps_all { Inherited::All } else { Inherited::Names };
    let operands = if vectors.len() == 2 { vectors } else { &[leader] };
    result(engine, value, Attributes { dim: r::dim(leader), operands, inherited })
}

/// NULL if the operation or its operands are not for us.
fn try_apply(op: Option<Op>, operands: &[&Robj]) -> Protected {
    let Some(op) = op.filter(|_| operands.iter().all(|x| is_plain(x))) else { return r::null() };
    operate(|engine| {
        let leader = if let [x, y] = operands { leader(x, y)? } else { Some(operands[0]) };
        leader.map_or_else(|| Ok(r::null()), |leader| apply(engine, op, operands, leader))
    })
}

pub fn unary(name: &str, x: &Robj) -> Protected {
    try_apply(Op::find(name, 1), &[x])
}

pub fn binary(name: &str, x: &Robj, y: &Robj) -> Protected {
    let is_two = || r::first_class(y).is_none() && r::dim(y).is_empty() && y.as_real() == Some(2.0);
    match Op::find(name, 2) {
        // A square needs no `pow`, which is slow and has crashed compilers.
        Some(Op::Power) if x.len() > 1 && is_two() => try_apply(Some(Op::Square), &[x]),
        op => try_apply(op, &[x, y]),
    }
}

/// `x` gives the result its shape and attributes.
pub fn ternary(name: &str, x: &Robj, y: &Robj, z: &Robj) -> Protected {
    try_apply(Op::find(name, 3), &[x, y, z])
}

/// `x` over a `rows` x `cols` grid: an element for each row or each column, or recycled over all.
/// If it is NULL, the number of the row, the column or the position itself is there. The default
/// `element` is its own.
pub fn broadcast(
    x: &Robj,
    margin: Margin,
    rows: usize,
    cols: usize,
    element: Option<Element>,
    as_matrix: bool,
) -> Protected {
    operate(|engine| {
        let along = match margin {
            Margin::All => Broadcast::Elementwise,
            Margin::Rows => Broadcast::ByRow,
            Margin::Cols => Broadcast::ByCol,
        };
        let operand = (!x.is_null()).then(|| Operand::new(engine, x)).transpose()?;
        let element = element.or(operand.as_ref().map(|x| x.element)).unwrap_or(Element::Integer);
        let term = match (operand, margin) {
            (None, _) => Term::Sequence(along, [1.0, 1.0]),
            (Some(x), Margin::All) => x.recycled(engine, element, (rows, cols))?,
            (Some(x), _) => x.term(engine, element, along)?,
        };
        let (value, dim) =
            (maps::broadcast(engine, term, element, (rows, cols))?, [rows as i32, cols as i32]);
        holder::object(value, Attributes::shaped(if as_matrix { &dim } else { &[] }))
    })
}

/// Of a value that is not empty.
fn reduce_by(x: &Robj, sink: Sink) -> Protected {
    operate(|engine| {
        let (operand, (rows, cols)) = (Operand::new(engine, x)?, grid_of(x));
        let (value, claims) = (operand.own_value(engine)?, [operand.claim()]);
        let reduction = sink.reduction().expect("the sink reduces");
        let working = promotion::narrowed(engine, reduction.working_type(value.element), &claims)?;
        // Sums of integers are doubles. Where those should be floats, counts that a float may not
        // hold come back as an ordinary vector: it is short, exact, and widens nothing.
        let terms = match sink {
            Sink::Reduce(Reduce { reduction: Reduction::Sum, margin: Margin::Rows, .. }) => cols,
            Sink::Reduce(Reduce { reduction: Reduction::Sum, margin: Margin::Cols, .. }) => rows,
            _ => 0,
        };
        let counts_floats = terms > 0
            && !working.is_real()
            && promotion::real_type(engine, &claims)? == Element::Float;
        let is_too_many = counts_floats && terms > LARGEST_FLOAT_COUNT;
        let working = if counts_floats && !is_too_many { Element::Float } else { working };
        let reduced = maps::reduce(engine, &value, working, (rows, cols), sink)?;
        match is_too_many {
            true => Ok(read(engine, &reduced, &[0], reduced.length)?.finish()),
            false => result(engine, reduced, Attributes::default()),
        }
    })
}

pub fn reduce(x: &Robj, reduction: Reduction, margin: Margin, skip_missing: bool) -> Protected {
    reduce_by(x, Sink::Reduce(Reduce { reduction, margin, skip_missing }))
}

/// The same for all elements, but the one number stays on the device, and R does not wait for it.
pub fn queue_reduction(x: &Robj, reduction: Reduction, skip_missing: bool) -> Protected {
    operate(|engine| {
        let (value, of) = (value_of(engine, x)?, Reduce { skip_missing, ..Reduce::all(reduction) });
        let reduced = maps::reduce(engine, &value, value.element, grid_of(x), Sink::Reduce(of))?;
        holder::object(reduced, Attributes::default())
    })
}

/// The plain case of `sum()`, `mean()` and their kin, on doubles or floats; or NULL.
pub fn summarize(name: &str, x: &Robj, na_rm: &Robj) -> Protected {
    let is_plain = x.is_real() && holder::declared(x).is_some() && x.len() > 1;
    let reduction = Reduction::ALL.into_iter().find(|reduction| reduction.name() == name);
    match (reduction, na_rm.as_bool().filter(|_| is_plain)) {
        (Some(reduction), Some(skips)) => reduce(x, reduction, Margin::All, skips),
        _ => r::null(),
    }
}

/// The plain case of `colSums()` and its kin, or NULL.
pub fn reduce_plain(x: &Robj, reduction: Reduction, margin: Margin, na_rm: &Robj) -> Protected {
    let is_plain = is_plain(x) && r::dim(x).len() == 2 && !r::has_names(x);
    let skip_missing = na_rm.as_bool().filter(|_| is_plain);
    skip_missing.map_or_else(r::null, |skips| reduce(x, reduction, margin, skips))
}

/// The result has no dimensions. Its elements go row by row, or column by column, as the margin
/// does.
pub fn scan(x: &Robj, reduction: Reduction, margin: Margin) -> Protected {
    reduce_by(x, Sink::Scan(reduction, margin))
}

// The table of elementwise operations, for the tests.
#[extendr]
fn rust_operations() -> List {
    let rows = || Op::ALL.iter().map(|op| op.row());
    list!(
        name = Vec::from_iter(rows().map(|row| row.name)),
        arity = Vec::from_iter(rows().map(|row| row.arity as i32)),
        rule = Vec::from_iter(rows().map(|row| format!("{:?}", row.rule))),
        accuracy = Vec::from_iter(rows().map(|row| format!("{:?}", row.accuracy)))
    )
}

extendr_module! {
    mod maps;
    fn rust_operations;
}
