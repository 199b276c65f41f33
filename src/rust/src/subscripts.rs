//! Entry points that read and replace elements. R code has turned the subscripts into integers
//! from 1, or NA, and NULL stands for a whole extent.

use crate::holder::Argument;
use crate::matrices::{result, value_of};
use crate::r;
use crate::session::call;
use engine::{Engine, Grid, Result, Subscripts, Term};
use extendr_api::prelude::*;
use ops::{Access, Element};

fn term(engine: &mut Engine, subscript: &Robj, access: Access) -> Result<Term> {
    if subscript.is_null() {
        return Ok(Term::Sequence(access, [1.0, 1.0]));
    }
    let argument = Argument::new(engine, subscript)?;
    if argument.element.is_none() {
        // Evenly spaced subscripts need no upload.
        let indices: &[i32] = bytemuck::cast_slice(r::bytes(subscript)?);
        let mut gaps = indices.windows(2).map(|pair| f64::from(pair[1]) - f64::from(pair[0]));
        let stride = gaps.next().unwrap_or_default();
        if indices.iter().all(|&index| index > 0) && gaps.all(|gap| gap == stride) {
            return Ok(Term::Sequence(
                access,
                [indices.first().copied().unwrap_or(1).into(), stride],
            ));
        }
    }
    argument.term(engine, Element::Integer, access)
}

/// With `height` 0, `i` counts through all the elements. Otherwise `i` and `j` are rows and
/// columns, which are crossed unless they are `paired`.
fn subscripts(
    engine: &mut Engine,
    [i, j]: [&Robj; 2],
    height: usize,
    grid: Grid,
    paired: bool,
) -> Result<Subscripts> {
    let at = match (height, paired) {
        (0, _) => [term(engine, i, Access::At)?, Term::Number(1.0)],
        (_, true) => [term(engine, i, Access::At)?, term(engine, j, Access::At)?],
        _ => [term(engine, i, Access::Row)?, term(engine, j, Access::Col)?],
    };
    Ok(Subscripts { height, at, grid })
}

/// Reads `c(height, rows, cols, paired)`.
fn layout(numbers: &Robj) -> (usize, Grid, bool) {
    let Some(&[height, rows, cols, paired]) = numbers.as_real_slice() else {
        unreachable!("R code passes four doubles")
    };
    (height as usize, (rows as usize, cols as usize), paired != 0.0)
}

#[extendr]
fn rust_pick(x: Robj, i: Robj, j: Robj, numbers: Robj, dim: Robj) -> Robj {
    call(|engine| {
        let (value, (height, grid, paired)) = (value_of(engine, &x)?, layout(&numbers));
        let subscripts = subscripts(engine, [&i, &j], height, grid, paired)?;
        let picked = engine.pick(&value, subscripts)?;
        result(engine, picked, &dim)
    })
}

#[extendr]
fn rust_assign(x: Robj, i: Robj, j: Robj, numbers: Robj, value: Robj) -> Robj {
    call(|engine| {
        let (height, grid, paired) = layout(&numbers);
        let subscripts = subscripts(engine, [&i, &j], height, grid, paired)?;
        let arguments = [Argument::new(engine, &x)?, Argument::new(engine, &value)?];
        let element = Argument::common(&arguments);
        let base = arguments[0].value(engine, element)?;
        let term = arguments[1].term(engine, element, arguments[1].recycled(grid))?;
        let assigned = engine.assign(&base, subscripts, term, element)?;
        crate::holder::object(assigned, &r::dim_attribute(&x))
    })
}

extendr_module! {
    mod subscripts;
    fn rust_pick;
    fn rust_assign;
}
