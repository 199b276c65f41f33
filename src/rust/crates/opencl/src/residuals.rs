//! Judges factorizations by what they must satisfy, an element at a time, and distances by the host's.

use crate::estimate::{Fetch, limits};
use crate::oracle::verdict;
use ops::{Distances, Element, Factor, Method, Result};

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
    // Singular and indefinite input leaves NaN behind; a trial's input is neither.
    let unjudged = if strict { 0.0 } else { f64::INFINITY };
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
            let expected = at(1, row, col)?;
            let term = |k| {
                let coefficient = if transposed { at(0, k, row)? } else { at(0, row, k)? };
                Ok(if unit && k == row { 1.0 } else { coefficient } * at(output, k, col)?)
            };
            balance(
                if upper == transposed { 0..row + 1 } else { row..rows }.map(term),
                expected,
                element,
                strict,
            )
        }
        // A whole decomposition's residual is checked by its caller, so these serve only trials.
        _ if !strict || (row, col) != (0, 0) => Ok(()),
        Method::Tridiagonal | Method::Eigenvalues => {
            // The sum of the squares is the same for similar symmetric matrices.
            let mut squares =
                |buffer: usize, places: &mut dyn Iterator<Item = (usize, usize, f64)>| {
                    places
                        .map(|(row, col, weight)| Ok(weight * at(buffer, row, col)?.powi(2)))
                        .sum::<Result<f64>>()
                };
            let band = |first| {
                (0..rows)
                    .map(move |row| (row, first, 1.0))
                    .chain((0..rows - 1).map(move |row| (row, first + 1, 2.0)))
            };
            let (before, after) = if method == Method::Tridiagonal {
                let lower = (0..rows).flat_map(|col| {
                    (col..rows).map(move |row| (row, col, if row == col { 1.0 } else { 2.0 }))
                });
                (squares(0, &mut { lower })?, squares(output, &mut band(cols))?)
            } else {
                (
                    squares(0, &mut band(0))?,
                    squares(output, &mut (0..rows).map(|row| (row, 0, 1.0)))?,
                )
            };
            verdict(after, before, 256.0 * limits(element)[0] * before)
        }
        Method::InverseIteration { .. } => (0..rows).try_for_each(|line| {
            let (shift, k) = (at(1, line, 0)?, line.clamp(1, rows - 2));
            let coefficients =
                [(k - 1, at(0, k - 1, 1)?), (k, at(0, k, 0)?), (k, -shift), (k + 1, at(0, k, 1)?)];
            let expected = at(2, line, k)?;
            balance(
                coefficients
                    .into_iter()
                    .map(|(k, coefficient)| Ok(coefficient * at(output, line, k)?)),
                expected,
                element,
                strict,
            )
        }),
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
    let slack =
        4.0 * (k + 4) as f64 * (epsilon * expected / Distances::TRUSTED_SHARE + smallest.sqrt());
    let slack = if expected > largest.sqrt() / 4.0 { f64::INFINITY } else { slack };
    verdict(fetch(shape.input_lengths().len(), start + row - first)?, expected, slack)
}
