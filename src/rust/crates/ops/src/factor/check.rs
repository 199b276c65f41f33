//! Checks single elements of the equation that a factorization must satisfy, such as `L U == A`.

use super::{Cholesky, Lu, Pivoting, Trsm};
use crate::check::{Sample, compare};
use crate::{Element, Result};

/// Fails unless the terms add up to `expected`, as closely as any order of summation would.
///
/// Singular and indefinite input leaves NaN behind, and R code looks for that. So terms that are
/// not finite pass unless the check is `strict`. A NaN in the input must never vanish.
fn compare_sum(terms: &[f64], expected: f64, element: Element, strict: bool) -> Result<()> {
    let sum: f64 = terms.iter().sum();
    let size = terms.iter().fold(expected.abs(), |size, term| size + term.abs());
    let [epsilon, smallest, largest] = element.limits();
    let tolerance = match () {
        () if sum.is_nan() && expected.is_nan() => return Ok(()),
        () if size < largest => 4.0 * (terms.len() + 4) as f64 * (epsilon * size + smallest.sqrt()),
        () if strict || expected.is_nan() => 0.0,
        () => f64::INFINITY,
    };
    compare(sum, expected, tolerance)
}

pub fn cholesky(&Cholesky { element, n }: &Cholesky, sample: &mut Sample) -> Result<bool> {
    let [a, r] = [0, 1];
    for (row, col) in sample.entries(n, n) {
        if row > col {
            compare(sample.entry(r, row, col)?, 0.0, 0.0)?;
            continue;
        }
        let terms = (0..=row).map(|k| Ok(sample.entry(r, k, row)? * sample.entry(r, k, col)?));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        compare_sum(&terms, sample.entry(a, row, col)?, element, sample.is_benign())?;
    }
    Ok(true)
}

pub fn lu(&Lu { element, rows, cols, pivoting }: &Lu, sample: &mut Sample) -> Result<bool> {
    let [a, lu, pivots] = [0, 1, 2];
    for (row, col) in sample.entries(rows, cols) {
        sample.read_ahead(lu, row)?;
        let mut terms = Vec::new();
        for k in 0..=row.min(col) {
            let lower = if k == row { 1.0 } else { sample.entry(lu, row, k)? };
            terms.push(lower * sample.entry(lu, k, col)?);
        }
        let mut source = row;
        if pivoting == Pivoting::Rows {
            let pivot = sample.at(pivots, row)?;
            compare(pivot, pivot.max(1.0).min(rows as f64), 0.0)?;
            source = pivot as usize - 1;
        } else if row == col {
            terms.push(-sample.entry(lu, row, col)?.signum());
        }
        compare_sum(&terms, sample.entry(a, source, col)?, element, sample.is_benign())?;
    }
    Ok(true)
}

pub fn trsm(task: &Trsm, sample: &mut Sample) -> Result<bool> {
    let (Trsm { element, n, transposed, unit, .. }, [t, b, x]) = (*task, [0, 1, 2]);
    let [_, smallest, largest] = element.limits();
    let is_moderate = |x: f64| (smallest.sqrt()..largest.sqrt() / 4.0).contains(&x.abs());
    // R code looks for no NaN here, so the equation with one unknown is always checked, strictly.
    let first = if task.is_forward() { 0 } else { n - 1 };
    let entries = sample.entries(n, task.cols);
    for (row, col) in entries.into_iter().flat_map(|(row, col)| [(first, col), (row, col)]) {
        if !transposed && row != first {
            sample.read_ahead(t, row)?;
        }
        let (mut terms, expected) = (Vec::new(), sample.entry(b, row, col)?);
        let mut strict = sample.is_benign();
        for k in if task.is_forward() { 0..row + 1 } else { row..n } {
            let coefficient = match () {
                () if unit && k == row => 1.0,
                () if transposed => sample.entry(t, k, row)?,
                () => sample.entry(t, row, k)?,
            };
            strict |= row == first && is_moderate(coefficient) && is_moderate(expected);
            terms.push(coefficient * sample.entry(x, k, col)?);
        }
        compare_sum(&terms, expected, element, strict)?;
    }
    Ok(true)
}
