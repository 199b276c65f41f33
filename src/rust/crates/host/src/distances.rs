//! Distances between rows.

use ops::{Distances, Metric, Real, Result, Scalar, parallel};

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

pub fn run<T: Real>(
    shape: &Distances,
    inputs: &[&[T]],
    mut output: &mut [T],
    attend: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let Distances { metric, m, n, k, .. } = *shape;
    let between = |row: usize, col: usize| {
        if shape.uses_products() {
            let lengths = inputs[3][row].to_double() + inputs[4][col].to_double();
            let square = lengths - 2.0 * inputs[2][row + col * m].to_double();
            if square > Distances::TRUSTED_SHARE * lengths && lengths < T::LARGEST / 4.0 {
                return if metric == Metric::Euclidean { square.sqrt() } else { square };
            }
        }
        directly(
            metric,
            (0..k).map(|at| {
                inputs[0][row + at * m].to_double() - inputs[1][col + at * n].to_double()
            }),
        )
    };
    let columns = (0..n).map(|col| {
        let first = shape.column(col).0;
        let column;
        (column, output) = std::mem::take(&mut output).split_at_mut(m - first);
        (col, first, column)
    });
    parallel::try_for_each(columns, (m * n) >> 14, attend, |(col, first, column)| {
        (first..).zip(column).for_each(|(row, out)| *out = T::from_double(between(row, col)));
    })
}
