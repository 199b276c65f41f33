//! Judges factorizations by what they must satisfy, an element at a time, and distances by the
//! host's.

use crate::estimate::{Fetch, limits};
use crate::oracle::verdict;
use crate::spectra;
use ops::{Distances, Element, Factor, Method, Metric, Result};

/// Whether the terms add up to `expected`, as closely as any order of summation would.
fn balance(
    terms: impl Iterator<Item = Result<f64>>,
    expected: f64,
    element: Element,
    strict: bool,
) -> Result<()> {
    let (mut sum, mut size, mut count) = (0.0, expected.abs(), 4.0);
    for term in terms {
        let term = term?;
        (sum, size, count) = (sum + term, size + term.abs(), count + 1.0);
    }
    let [epsilon, smallest, largest] = limits(element);
    // Singular and indefinite input leaves NaN behind, and the callers look for that. An element of
    // the input that is NaN must not vanish.
    let unjudged = if strict || expected.is_nan() { 0.0 } else { f64::INFINITY };
    if sum.is_nan() && expected.is_nan() {
        return Ok(());
    }
    verdict(
        sum,
        expected,
        if size < largest { 4.0 * count * (epsilon * size + smallest.sqrt()) } else { unjudged },
    )
}

/// Judges the equation that gives the output's element at `row`, `col`.
pub fn judge_factor(
    factor: &Factor,
    (row, col): (usize, usize),
    strict: bool,
    fetch: Fetch,
) -> Result<()> {
    let Factor { method, element, rows, cols } = *factor;
    let output = factor.input_lengths().len();
    let mut at = |buffer: usize, row: usize, col: usize| fetch(buffer, row + col * rows);
    match method {
        Method::Cholesky if row > col => verdict(at(output, row, col)?, 0.0, 0.0),
        Method::Cholesky => {
            let expected = at(0, row, col)?;
            balance(
                (0..=row).map(|k| Ok(at(output, k, row)? * at(output, k, col)?)),
                expected,
                element,
                strict,
            )
        }
        Method::PivotedLu | Method::SignedLu => {
            let source =
                if method == Method::PivotedLu { at(output, row, cols)? } else { row as f64 + 1.0 };
            verdict(source, source.round().clamp(1.0, rows as f64), 0.0)?;
            let added = if method == Method::SignedLu && row == col {
                at(output, row, col)?.signum()
            } else {
                0.0
            };
            let expected = at(0, source as usize - 1, col)?;
            let term =
                |k| Ok(if k == row { 1.0 } else { at(output, row, k)? } * at(output, k, col)?);
            balance((0..=row.min(col)).map(term).chain([Ok(-added)]), expected, element, strict)
        }
        Method::Solve { upper, transposed, unit, .. } => {
            let (expected, [_, smallest, largest]) = (at(1, row, col)?, limits(element));
            let mut coefficient = |k| match () {
                () if unit && k == row => Ok(1.0),
                () if transposed => at(0, k, row),
                () => at(0, row, k),
            };
            let unknowns = if upper == transposed { 0..row + 1 } else { row..rows };
            let coefficients =
                unknowns.clone().map(&mut coefficient).collect::<Result<Vec<_>>>()?;
            // Nobody looks for a NaN here, so the equation with one unknown is judged strictly.
            let is_tame = |size: f64| (smallest.sqrt()..largest.sqrt() / 4.0).contains(&size.abs());
            let is_first =
                matches!(coefficients[..], [pivot] if is_tame(pivot) && is_tame(expected));
            let terms =
                unknowns.zip(coefficients).map(|(k, factor)| Ok(factor * at(output, k, col)?));
            balance(terms, expected, element, strict || is_first)
        }
        Method::Tridiagonal => spectra::judge_reduction(factor, row, fetch),
        Method::Eigenvalues => spectra::judge_value(factor, row, fetch),
        Method::InverseIteration { fresh } => {
            spectra::judge_iteration(factor, row, fresh, strict, fetch)
        }
    }
}

pub fn judge_distance(shape: &Distances, (row, col): (usize, usize), fetch: Fetch) -> Result<()> {
    let Distances { metric, element, m, n, k, .. } = *shape;
    let (first, start) = shape.column(col);
    if row < first {
        return Ok(());
    }
    let differences = (0..k).map(|at| Ok(fetch(0, row + at * m)? - fetch(1, col + at * n)?));
    let expected =
        host::distances::directly(metric, differences.collect::<Result<Vec<_>>>()?.into_iter());
    let [epsilon, smallest, largest] = limits(element);
    // What is left of the squared lengths after cancellation.
    let mut share = 1.0;
    if shape.uses_products {
        let squared = if metric == Metric::Euclidean { expected * expected } else { expected };
        let left = squared / (fetch(3, row)? + fetch(4, col)?);
        share =
            if left > Distances::TRUSTED_SHARE { left.min(1.0) } else { Distances::TRUSTED_SHARE };
    }
    let slack = match expected {
        f64::INFINITY if !shape.uses_products => 0.0,
        // Whether it overflows depends on the rounding.
        _ if expected > largest / 4.0 => f64::INFINITY,
        _ => 4.0 * (k + 4) as f64 * (epsilon * expected / share + smallest.sqrt()),
    };
    verdict(fetch(shape.input_lengths().len(), start + row - first)?, expected, slack)
}
