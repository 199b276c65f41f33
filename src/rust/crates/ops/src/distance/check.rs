//! Checks single distances against a direct sum.

use super::{Distances, Metric, host};
use crate::Result;
use crate::check::{Sample, compare};

pub fn distances(task: &Distances, sample: &mut Sample) -> Result<bool> {
    let Distances { element, metric, m, n, k, packed, uses_products } = *task;
    let [x, y, x_lengths, y_lengths, output] = [0, 1, 3, 4, if uses_products { 5 } else { 2 }];
    let [epsilon, smallest, largest] = element.limits();
    for (row, col) in sample.entries(m, n) {
        let (row, col) = if packed { (row.max(1), col.min(row.max(1) - 1)) } else { (row, col) };
        sample.read_ahead(x, row)?;
        sample.read_ahead(y, col)?;
        let differences =
            (0..k).map(|at| Ok(sample.entry(x, row, at)? - sample.entry(y, col, at)?));
        let expected = host::directly(metric, differences.collect::<Result<Vec<_>>>()?.into_iter());
        // What is left of the squared lengths after cancellation.
        let mut share = 1.0;
        if uses_products {
            let squared = if metric == Metric::Euclidean { expected * expected } else { expected };
            let left = squared / (sample.at(x_lengths, row)? + sample.at(y_lengths, col)?);
            share = Distances::TRUSTED_SHARE.max(left).min(1.0);
        }
        let tolerance = match expected {
            f64::INFINITY if !uses_products => 0.0,
            // Whether it overflows depends on the rounding.
            _ if expected > largest / 4.0 => f64::INFINITY,
            _ => 4.0 * (k + 4) as f64 * (epsilon * expected / share + smallest.sqrt()),
        };
        let (first_row, start) = task.column(col);
        compare(sample.at(output, start + row - first_row)?, expected, tolerance)?;
    }
    Ok(true)
}
