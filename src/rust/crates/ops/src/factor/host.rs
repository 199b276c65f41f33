//! Cholesky, LU and triangular solves on the host, for when a device cannot make a result or must
//! make it again. Each halves its matrix until one element is left, so nearly all the work is in
//! products (Toledo, "Locality of reference in LU decomposition with partial pivoting", 1997).

use super::{Cholesky, Lu, Trsm};
use crate::matrix::{View, ViewMut, quadrants, view, view_mut};
use crate::{HostBuffer, HostCall, Interrupt, Real, Result, parallel};
use ndarray::linalg::general_mat_mul;
use ndarray::{Axis, s};
use std::ops::Range;

/// The multiplications between two looks for an interrupt.
const PIECE: usize = 1 << 29;

pub fn cholesky<T: Real>(&Cholesky { n, .. }: &Cholesky, call: &mut HostCall) -> Result<()> {
    let (a, stop, r) = (call.input::<T>(0), call.interrupt, call.output());
    r.copy_from_slice(a);
    cholesky_in_place(view_mut(r, n, n), stop)
}

pub fn lu<T: Real>(&Lu { rows, cols, .. }: &Lu, call: &mut HostCall) -> Result<()> {
    let (a, (lu, pivots)) = (call.input::<T>(0), call.outputs.split_at_mut(1));
    let pivots = pivots.first_mut().map_or(&mut [][..], HostBuffer::elements_mut);
    (1..).zip(&mut *pivots).for_each(|(row, pivot)| *pivot = row);
    let lu = lu[0].elements_mut::<T>();
    lu.copy_from_slice(a);
    lu_in_place(&mut view_mut(lu, rows, cols), 0..cols, pivots, call.interrupt)
}

pub fn trsm<T: Real>(task: &Trsm, call: &mut HostCall) -> Result<()> {
    let (stored, b) = (view(call.input::<T>(0), task.n, task.n), call.input(1));
    let (stop, x) = (call.interrupt, call.output());
    x.copy_from_slice(b);
    let (t, x) =
        (if task.transposed { stored.t() } else { stored }, view_mut(x, task.n, task.cols));
    // Backward substitution is forward substitution with rows and columns reversed.
    let step = if task.is_forward() { 1 } else { -1 };
    solve(t.slice(s![..;step, ..;step]), task.unit, x.slice_move(s![..;step, ..]), stop)
}

/// c -= a * b
fn subtract<T: Real>(mut c: ViewMut<T>, a: View<T>, b: View<T>, stop: Interrupt) -> Result<()> {
    let width = (PIECE / a.len().max(1)).max(16);
    let pieces = c.axis_chunks_iter_mut(Axis(1), width).zip(b.axis_chunks_iter(Axis(1), width));
    parallel::try_for_each(pieces, usize::MAX, stop, |(mut c, b)| {
        general_mat_mul(-T::one(), &a, &b, T::one(), &mut c);
    })
}

/// Forward substitution with the lower triangle of `t`.
fn solve<T: Real>(t: View<T>, unit: bool, mut x: ViewMut<T>, stop: Interrupt) -> Result<()> {
    let half = t.nrows() / 2;
    if half == 0 {
        x /= if unit { T::one() } else { t[(0, 0)] };
        return Ok(());
    }
    let (mut top, mut bottom) = x.split_at(Axis(0), half);
    solve(t.slice(s![..half, ..half]), unit, top.view_mut(), stop)?;
    subtract(bottom.view_mut(), t.slice(s![half.., ..half]), top.view(), stop)?;
    solve(t.slice(s![half.., half..]), unit, bottom, stop)
}

fn cholesky_in_place<T: Real>(mut a: ViewMut<T>, stop: Interrupt) -> Result<()> {
    let half = a.nrows() / 2;
    if half == 0 {
        a.mapv_inplace(|pivot| if pivot > T::zero() { pivot.sqrt() } else { T::nan() });
        return Ok(());
    }
    let [(mut first, mut beside), (mut below, mut rest)] = quadrants(a, half);
    below.fill(T::zero());
    cholesky_in_place(first.view_mut(), stop)?;
    solve(first.t(), false, beside.view_mut(), stop)?;
    subtract(rest.view_mut(), beside.t(), beside.view(), stop)?;
    cholesky_in_place(rest, stop)
}

/// Factors some columns, from their diagonal down. Rows are exchanged in the whole matrix and in
/// `pivots`; without those, each pivot has its sign added.
fn lu_in_place<T: Real>(
    a: &mut ViewMut<T>,
    cols: Range<usize>,
    pivots: &mut [i32],
    stop: Interrupt,
) -> Result<()> {
    let (start, middle, end) = (cols.start, cols.start + cols.len() / 2, cols.end);
    if middle > start {
        lu_in_place(a, start..middle, pivots, stop)?;
        let panel = a.slice_mut(s![start.., start..end]);
        let [(first, mut beside), (below, rest)] = quadrants(panel, middle - start);
        solve(first.view(), true, beside.view_mut(), stop)?;
        subtract(rest, below.view(), beside.view(), stop)?;
        return lu_in_place(a, middle..end, pivots, stop);
    }
    if !pivots.is_empty() {
        let larger = |best: usize, row: usize| {
            if a[(row, start)].abs() > a[(best, start)].abs() { row } else { best }
        };
        let row = (start..a.nrows()).fold(start, larger);
        (0..a.ncols()).for_each(|col| a.swap((start, col), (row, col)));
        pivots.swap(start, row);
    } else {
        let diagonal = &mut a[(start, start)];
        *diagonal += if *diagonal < T::zero() { -T::one() } else { T::one() };
    }
    let pivot = a[(start, start)];
    a.slice_mut(s![start + 1.., start]).mapv_inplace(|below| below / pivot);
    Ok(())
}
