//! The steps of the eigenproblem on the host, for when a device cannot take one. A problem that is
//! on the host from the start goes to R's LAPACK whole, which does not offer these steps singly.

use super::band::Band;
use super::{Bisect, InverseIteration, Tridiagonalize};
use crate::matrix::{view, view_mut};
use crate::{HostBuffer, HostCall, Real, Result, parallel};
use ndarray::{Array1, Axis, Zip, s};

/// The elements that are worth a thread.
const SHARE: usize = 1 << 15;

/// With a Householder vector `v`, `y = A v` and `w = y - (v'y / 2) v`, a step takes `v w' + w v'`
/// off A. Each pass over the matrix finishes one step, and finds the next one's `y` as it goes.
pub fn tridiagonalize<T: Real>(task: &Tridiagonalize, call: &mut HostCall) -> Result<()> {
    let (n, [vectors, band]) = (task.n, &mut *call.outputs) else { unreachable!("there are two") };
    let (mut vectors, band) = (view_mut(vectors.elements_mut::<T>(), n, n), band.elements_mut());
    // The mirror of a row-major view fills the upper triangle from the lower.
    let mut copy = HostBuffer::copy_of(call.inputs[0].bytes())?;
    let mut a = view_mut(copy.elements_mut::<T>(), n, n);
    crate::matrix::mirror(a.view_mut().reversed_axes());
    let [mut v, mut w] = [(); 2].map(|()| Array1::<T>::zeros(n));
    for step in 0..n {
        let column = &a.column(step) - &v * w[step] - &w * v[step];
        let (head, rest) = (*column.get(step + 1).unwrap_or(&T::zero()), s![n.min(step + 2)..]);
        let squares = column.slice(rest).dot(&column.slice(rest));
        let mut next = Array1::zeros(n);
        (band[step], band[n + step]) = (column[step], head);
        if squares.to_double() > task.element.limits()[0].powi(4) {
            let length = (head * head + squares).sqrt().copysign(head);
            next.slice_mut(rest).assign(&column.slice(rest));
            (next[step + 1], band[n + step]) = (head + length, -length);
            next /= (length * (length + head)).sqrt();
        }
        vectors.column_mut(step).assign(&next);

        let (mut y, below) = (Array1::<T>::zeros(n), s![step + 1..]);
        let threads = (n - step).pow(2) / SHARE;
        let (mut corner, mut sums) = (a.slice_mut(s![step + 1.., step + 1..]), y.slice_mut(below));
        let [v_below, w_below, next_below] = [&v, &w, &next].map(|vector| vector.slice(below));
        let columns = corner.axis_iter_mut(Axis(1)).zip(&mut sums).enumerate();
        parallel::try_for_each(columns, threads, call.interrupt, |(col, (mut column, sum))| {
            let (v_col, w_col) = (v_below[col], w_below[col]);
            let rows = Zip::from(&mut column).and(v_below).and(w_below);
            rows.for_each(|a, &v, &w| *a -= v * w_col + w * v_col);
            *sum = column.dot(&next_below);
        })?;
        w = &y - &next * (next.dot(&y) * T::from_double(0.5));
        v = next;
    }
    Ok(())
}

pub fn bisect<T: Real>(task: &Bisect, call: &mut HostCall) -> Result<()> {
    // Several values at a time keep the divider busy.
    const BATCH: usize = 8;
    let (band, interrupt) = (Band::new(call.inputs[0].numbers(task.element)), call.interrupt);
    let batches = call.output::<T>().chunks_mut(BATCH).enumerate();
    parallel::try_for_each(batches, usize::MAX, interrupt, |(batch, values)| {
        let found = band.eigenvalues::<BATCH>(batch * BATCH);
        values.iter_mut().zip(found).for_each(|(value, found)| *value = T::from_double(found));
    })
}

pub fn iterate<T: Real>(task: &InverseIteration, call: &mut HostCall) -> Result<()> {
    let (n, band) = (task.n, Band::new(call.inputs[0].numbers(task.element)));
    let starts = (!task.random_start).then(|| view(call.input::<T>(2), n, n));
    let (shifts, interrupt) = (call.input::<T>(1), call.interrupt);
    let mut solutions = view_mut(call.output::<T>(), n, n);
    let rows = solutions.axis_iter_mut(Axis(0)).enumerate();
    parallel::try_for_each(rows, (n * n).div_ceil(SHARE), interrupt, |(row, mut solution)| {
        let mut random = fastrand::Rng::with_seed(row as u64);
        let start =
            |col| starts.map_or_else(|| 2.0 * random.f64() - 1.0, |b| b[(row, col)].to_double());
        let mut vector = Vec::from_iter((0..n).map(start));
        band.solve(shifts[row].to_double(), task.element.limits()[0].powi(2), &mut vector);
        solution.iter_mut().zip(vector).for_each(|(x, found)| *x = T::from_double(found));
    })
}
