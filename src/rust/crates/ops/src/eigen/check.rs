//! Checks the steps of the symmetric eigenproblem. Their errors are small beside the whole matrix,
//! and not beside each element, so that is what they are held to.

use super::band::{Band, largest};
use super::{Bisect, InverseIteration, Tridiagonalize};
use crate::Result;
use crate::check::{Sample, compare};

fn read(buffer: usize, indices: std::ops::Range<usize>, sample: &mut Sample) -> Result<Vec<f64>> {
    indices.map(|index| sample.at(buffer, index)).collect()
}

/// One row of `A Q x == Q T x`, for a vector of random signs. That takes in every Householder
/// vector, so one row is enough outside a trial.
pub fn tridiagonalize(
    &Tridiagonalize { element, n }: &Tridiagonalize,
    sample: &mut Sample,
) -> Result<bool> {
    if !sample.affords(n * n * element.size()) {
        return Ok(false);
    }
    sample.page_length = 1 << 16;
    let [a, vectors, band] = [0, 1, 2];
    let band = Band::new(read(band, 0..2 * n, sample)?);
    let rows =
        if sample.is_trial() { Vec::from_iter(0..n) } else { vec![sample.random.usize(..n)] };
    for row in rows {
        let mut random = fastrand::Rng::with_seed(row as u64);
        let mut qx = Vec::from_iter((0..n).map(|_| if random.bool() { 1.0 } else { -1.0 }));
        let mut qtx = band.times(&qx);
        for step in (0..n - 1).rev() {
            let householder = read(vectors, step * n + step + 1..(step + 1) * n, sample)?;
            for vector in [&mut qx[step + 1..], &mut qtx[step + 1..]] {
                let along: f64 = householder.iter().zip(&*vector).map(|(v, x)| v * x).sum();
                vector.iter_mut().zip(&householder).for_each(|(x, v)| *x -= along * v);
            }
        }
        sample.read_ahead(a, row)?;
        let terms = (0..n).map(|col| Ok(sample.entry(a, row.max(col), row.min(col))? * qx[col]));
        // The input's largest element is about 1, so no true radius is above 6 n.
        let size = band.radius().min(6.0 * n as f64).max(1.0);
        let tolerance = 64.0 * (n as f64).sqrt() * element.limits()[0] * size;
        compare(qtx[row], terms.sum::<Result<f64>>()?, tolerance)?;
    }
    Ok(true)
}

pub fn bisect(&Bisect { element, n }: &Bisect, sample: &mut Sample) -> Result<bool> {
    let (band, [epsilon, ..]) = (Band::new(read(0, 0..2 * n, sample)?), element.limits());
    for (index, _) in sample.entries(n, 1) {
        let [expected] = band.eigenvalues(index);
        compare(sample.at(1, index)?, expected, 32.0 * epsilon * (band.radius() + epsilon))?;
    }
    Ok(true)
}

/// Every equation of a vector. Of a random start, all that is known is that no element is above 1.
pub fn iterate(task: &InverseIteration, sample: &mut Sample) -> Result<bool> {
    let InverseIteration { element, n, random_start } = *task;
    let [shifts, starts, output] = [1, 2, 3 - usize::from(random_start)];
    let band = Band::new(read(0, 0..2 * n, sample)?);
    for (row, _) in sample.entries(n, 1) {
        (starts..=output).try_for_each(|buffer| sample.read_ahead(buffer, row))?;
        let x = (0..n).map(|col| sample.entry(output, row, col)).collect::<Result<Vec<_>>>()?;
        // A vector can outgrow the type; R code then finds it not finite.
        if !sample.is_benign() && x.iter().any(|x| !x.is_finite()) {
            continue;
        }
        let shift = sample.at(shifts, row)?;
        let size = (band.radius() + shift.abs() + 1.0) * largest(&x);
        let tolerance = 64.0 * element.limits()[0] * size + f64::from(random_start);
        for (col, image) in band.times(&x).into_iter().enumerate() {
            let start = if random_start { 0.0 } else { sample.entry(starts, row, col)? };
            compare(image - shift * x[col], start, tolerance)?;
        }
    }
    Ok(true)
}
