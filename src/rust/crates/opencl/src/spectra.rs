//! Judges the three steps of the symmetric eigenproblem. Their errors are small beside the whole
//! matrix, and not beside each element, so that is what they are held to.

use crate::estimate::{Fetch, limits};
use crate::oracle::verdict;
use ops::{Factor, Result};
use std::ops::Range;

/// A symmetric tridiagonal matrix.
struct Band {
    diagonal: Vec<f64>,
    /// It has a zero at either end, so row `i` has the elements `i` and `i + 1`.
    beside: Vec<f64>,
}

fn read(buffer: usize, places: Range<usize>, fetch: Fetch) -> Result<Vec<f64>> {
    places.map(|place| fetch(buffer, place)).collect()
}

fn largest(numbers: impl IntoIterator<Item = f64>) -> f64 {
    numbers.into_iter().fold(0.0, |most, number| most.max(number.abs()))
}

impl Band {
    fn read(buffer: usize, start: usize, side: usize, fetch: Fetch) -> Result<Self> {
        let diagonal = read(buffer, start..start + side, fetch)?;
        let beside = read(buffer, start + side..start + 2 * side - 1, fetch)?;
        Ok(Self { diagonal, beside: [&[0.0], &beside[..], &[0.0]].concat() })
    }

    /// No eigenvalue is larger in size.
    fn radius(&self) -> f64 {
        largest(self.diagonal.iter().copied()) + 2.0 * largest(self.beside.iter().copied())
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let padded = [&[0.0], vector, &[0.0]].concat();
        let rows = self.diagonal.iter().zip(self.beside.windows(2)).zip(padded.windows(3));
        rows.map(|((own, beside), x)| beside[0] * x[0] + own * x[1] + beside[1] * x[2]).collect()
    }

    /// How many eigenvalues lie above `point`, by Sylvester's law of inertia.
    fn count_above(&self, point: f64) -> usize {
        let mut pivot = 1.0;
        let rows = self.diagonal.iter().zip(&self.beside);
        rows.filter(|&(own, beside)| {
            pivot = own - point - beside * beside / pivot;
            pivot = if pivot == 0.0 { -f64::MIN_POSITIVE } else { pivot };
            pivot > 0.0
        })
        .count()
    }
}

/// One row of `A Q x == Q T x`, for a vector of random signs. It takes in every reflection.
pub fn judge_reduction(factor: &Factor, row: usize, fetch: Fetch) -> Result<()> {
    let n = factor.rows;
    let (band, mut random) =
        (Band::read(1, n * n, n, fetch)?, fastrand::Rng::with_seed(row as u64));
    let mut left = Vec::from_iter((0..n).map(|_| if random.bool() { 1.0 } else { -1.0 }));
    let mut right = band.times(&left);
    for step in (0..n - 1).rev() {
        let reflection = read(1, step * n + step + 1..(step + 1) * n, fetch)?;
        for vector in [&mut left[step + 1..], &mut right[step + 1..]] {
            let along: f64 = reflection.iter().zip(&*vector).map(|(v, x)| v * x).sum();
            vector.iter_mut().zip(&reflection).for_each(|(x, v)| *x -= along * v);
        }
    }
    let terms = (0..n).map(|col| Ok(fetch(0, row.max(col) + row.min(col) * n)? * left[col]));
    let expected = terms.sum::<Result<f64>>()?;
    // The input's largest element is about 1, so no true radius is above 6 n.
    let size = band.radius().min(6.0 * n as f64).max(1.0);
    verdict(right[row], expected, 64.0 * (n as f64).sqrt() * limits(factor.element)[0] * size)
}

/// The value must have `index` others above it.
pub fn judge_value(factor: &Factor, index: usize, fetch: Fetch) -> Result<()> {
    let (band, found) = (Band::read(0, 0, factor.rows, fetch)?, fetch(1, index)?);
    let [epsilon, ..] = limits(factor.element);
    let slack = 32.0 * epsilon * (band.radius() + epsilon);
    let (mut low, mut high) = (-band.radius(), band.radius());
    while high - low > slack / 8.0 {
        let middle = (low + high) / 2.0;
        *if band.count_above(middle) > index { &mut low } else { &mut high } = middle;
    }
    verdict(found, low, slack)
}

/// Every equation of one vector. With `fresh`, all that is known of their right sides is that none
/// is above 1.
pub fn judge_iteration(
    factor: &Factor,
    line: usize,
    fresh: bool,
    strict: bool,
    fetch: Fetch,
) -> Result<()> {
    let (n, output) = (factor.rows, factor.input_lengths().len());
    let (band, shift) = (Band::read(0, 0, n, fetch)?, fetch(1, line)?);
    let vector = (0..n).map(|at| fetch(output, line + at * n)).collect::<Result<Vec<_>>>()?;
    // A vector can outgrow the type; the caller then finds it not finite.
    if !strict && vector.iter().any(|x| !x.is_finite()) {
        return Ok(());
    }
    let size = (band.radius() + shift.abs() + 1.0) * largest(vector.iter().copied());
    let slack = 64.0 * limits(factor.element)[0] * size + f64::from(fresh);
    band.times(&vector).into_iter().zip(vector).enumerate().try_for_each(|(at, (image, x))| {
        verdict(image - shift * x, if fresh { 0.0 } else { fetch(2, line + at * n)? }, slack)
    })
}
