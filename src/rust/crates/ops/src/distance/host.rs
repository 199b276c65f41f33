//! Distances on the host.

use super::{Distances, Metric};
use crate::{HostCall, Real, Result, Scalar, cut, parallel};
use std::ops::Range;

/// The rows whose sums are kept in the cache together.
pub const BLOCK: usize = 256;

/// The distance that has these differences.
pub fn directly(metric: Metric, differences: impl Iterator<Item = f64>) -> f64 {
    let (mut total, mut count, mut all) = (0.0_f64, 0.0, 0.0);
    for difference in differences.inspect(|_| all += 1.0).filter(|difference| !difference.is_nan())
    {
        count += 1.0;
        total = match metric {
            Metric::Maximum => total.max(difference.abs()),
            Metric::Manhattan => total + difference.abs(),
            _ => total + difference * difference,
        };
    }
    match metric {
        _ if count == 0.0 => f64::NA,
        Metric::Maximum => total,
        Metric::Euclidean => (total / (count / all)).sqrt(),
        _ => total / (count / all),
    }
}

/// Sums the terms between some rows of X and one of Y; a missing one makes its sum NaN. Each matrix
/// starts at its first such row, and comes with its height.
pub fn add_terms<T: Real + Into<f64>>(
    metric: Metric,
    [(x, m), (y, n)]: [(&[T], usize); 2],
    k: usize,
    totals: &mut [f64],
) {
    for depth in 0..k {
        let other = y[depth * n].into();
        let gaps = x[depth * m..].iter().map(|&x| (x.into() - other).abs());
        let pairs = totals.iter_mut().zip(gaps);
        match metric {
            Metric::Maximum => pairs.for_each(|(total, gap)| {
                *total = if gap > *total || gap.is_nan() { gap } else { *total }
            }),
            Metric::Manhattan => pairs.for_each(|(total, gap)| *total += gap),
            _ => pairs.for_each(|(total, gap)| *total += gap * gap),
        }
    }
}

pub fn distances<T: Real + Into<f64>>(task: &Distances, call: &mut HostCall) -> Result<()> {
    let inputs = Vec::from_iter(call.inputs.iter().map(|input| input.elements::<T>()));
    let (interrupt, mut output) = (call.interrupt, call.output::<T>());
    let Distances { metric, m, n, k, .. } = *task;
    let [epsilon, smallest, largest] = task.element.limits();
    let exactly = |row: usize, col: usize| {
        let at = |input: usize, index: usize| inputs[input][index].to_double();
        directly(metric, (0..k).map(|depth| at(0, row + depth * m) - at(1, col + depth * n)))
    };
    // NaN where the distance must be summed with care.
    let quickly = |rows: Range<usize>, col: usize, totals: &mut [f64]| {
        if task.uses_products {
            for (row, total) in rows.zip(totals) {
                let lengths = inputs[3][row].to_double() + inputs[4][col].to_double();
                let square = lengths - 2.0 * inputs[2][row + col * m].to_double();
                let in_range = (smallest / epsilon..largest / 4.0).contains(&lengths);
                let is_trusted = in_range && square > Distances::TRUSTED_SHARE * lengths;
                *total = if is_trusted { square } else { f64::NAN };
            }
            return;
        }
        add_terms(metric, [(&inputs[0][rows.start..], m), (&inputs[1][col..], n)], k, totals);
    };
    let columns = (0..n).map(|col| {
        let first = task.column(col).0;
        let column;
        (column, output) = std::mem::take(&mut output).split_at_mut(m - first);
        (col, first, column)
    });
    parallel::try_for_each(columns, (m * n) >> 14, interrupt, |(col, first, column)| {
        for (rows, outs) in cut(first..m, BLOCK).zip(column.chunks_mut(BLOCK)) {
            let totals = &mut [0.0; BLOCK][..rows.len()];
            quickly(rows.clone(), col, totals);
            for ((row, out), &total) in rows.zip(outs).zip(&*totals) {
                *out = T::from_double(match metric {
                    _ if total.is_nan() => exactly(row, col),
                    Metric::Euclidean => total.sqrt(),
                    _ => total,
                });
            }
        }
    })
}
