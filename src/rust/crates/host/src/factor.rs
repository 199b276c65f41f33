//! Cholesky, LU and triangular solves, for when a device's result must be made again on the host.
//! Each halves its matrix until one element is left, so nearly all the work is products.
//!
//! Linking R's LAPACK instead would make installing need its development files.

use crate::rearrange::{view, view_mut};
use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewMut2, Axis, NdFloat, s};
use ops::{Cause, Factor, Fault, Method, Result, Scalar, parallel};
use std::ops::Range;

/// The multiplications between two looks for an interrupt.
const PIECE: usize = 1 << 29;

type Attend<'a> = &'a dyn Fn() -> Result<()>;

pub fn run<T: NdFloat + Scalar>(
    &Factor { method, rows, cols, .. }: &Factor,
    inputs: &[&[T]],
    output: &mut [T],
    attend: Attend,
) -> Result<()> {
    if matches!(method, Method::Tridiagonal | Method::Eigenvalues | Method::InverseIteration { .. })
    {
        // Eigenvectors are copied to the host at once, so their steps are never replayed.
        return Err(Fault::new(Cause::Unsupported, "the host takes an eigenproblem only whole"));
    }
    let (matrix, order) = output.split_at_mut(rows * cols);
    matrix.copy_from_slice(inputs[inputs.len() - 1]);
    (1..).zip(order).for_each(|(row, place)| *place = T::from_double(f64::from(row)));
    let all_cols = output.len() / rows;
    let mut output = view_mut(output, rows, all_cols);
    match method {
        Method::Cholesky => cholesky(output, attend),
        Method::Solve { upper, transposed, unit, .. } => {
            let stored = view(&inputs[0][..rows * rows], rows, rows);
            let triangle = if transposed { stored.t() } else { stored.view() };
            let step = if upper == transposed { 1 } else { -1 };
            solve(
                triangle.slice(s![..;step, ..;step]),
                unit,
                output.slice_mut(s![..;step, ..]),
                attend,
            )
        }
        _ => lu(&mut output, 0..cols, method == Method::PivotedLu, attend),
    }
}

/// c -= a * b
fn subtract<T: NdFloat>(
    mut c: ArrayViewMut2<T>,
    a: ArrayView2<T>,
    b: ArrayView2<T>,
    attend: Attend,
) -> Result<()> {
    let width = (PIECE / a.len().max(1)).max(16);
    let pieces = c.axis_chunks_iter_mut(Axis(1), width).zip(b.axis_chunks_iter(Axis(1), width));
    parallel::try_for_each(pieces, usize::MAX, attend, |(mut c, b)| {
        general_mat_mul(-T::one(), &a, &b, T::one(), &mut c);
    })
}

/// Forward substitution with the lower triangle of `t`.
fn solve<T: NdFloat>(
    t: ArrayView2<T>,
    unit: bool,
    mut x: ArrayViewMut2<T>,
    attend: Attend,
) -> Result<()> {
    let half = t.nrows() / 2;
    if half == 0 {
        x /= if unit { T::one() } else { t[(0, 0)] };
        return Ok(());
    }
    let (mut top, mut bottom) = x.split_at(Axis(0), half);
    solve(t.slice(s![..half, ..half]), unit, top.view_mut(), attend)?;
    subtract(bottom.view_mut(), t.slice(s![half.., ..half]), top.view(), attend)?;
    solve(t.slice(s![half.., half..]), unit, bottom, attend)
}

fn cholesky<T: NdFloat>(mut a: ArrayViewMut2<T>, attend: Attend) -> Result<()> {
    let half = a.nrows() / 2;
    if half == 0 {
        a.mapv_inplace(|pivot| if pivot > T::zero() { pivot.sqrt() } else { T::nan() });
        return Ok(());
    }
    let (mut first, mut beside, mut below, mut rest) = a.multi_slice_mut((
        s![..half, ..half],
        s![..half, half..],
        s![half.., ..half],
        s![half.., half..],
    ));
    below.fill(T::zero());
    cholesky(first.view_mut(), attend)?;
    solve(first.t(), false, beside.view_mut(), attend)?;
    subtract(rest.view_mut(), beside.t(), beside.view(), attend)?;
    cholesky(rest, attend)
}

/// Factors some columns, from their diagonal down. Rows change places in the whole matrix.
fn lu<T: NdFloat>(
    a: &mut ArrayViewMut2<T>,
    cols: Range<usize>,
    pivoted: bool,
    attend: Attend,
) -> Result<()> {
    let (start, middle, end) = (cols.start, cols.start + cols.len() / 2, cols.end);
    if middle > start {
        lu(a, start..middle, pivoted, attend)?;
        let (first, mut beside, below, rest) = a.multi_slice_mut((
            s![start..middle, start..middle],
            s![start..middle, middle..end],
            s![middle.., start..middle],
            s![middle.., middle..end],
        ));
        solve(first.view(), true, beside.view_mut(), attend)?;
        subtract(rest, below.view(), beside.view(), attend)?;
        return lu(a, middle..end, pivoted, attend);
    }
    if pivoted {
        let larger = |best: usize, row: usize| {
            if a[(row, start)].abs() > a[(best, start)].abs() { row } else { best }
        };
        let row = (start..a.nrows()).fold(start, larger);
        (0..a.ncols()).for_each(|col| a.swap((start, col), (row, col)));
    } else {
        let diagonal = &mut a[(start, start)];
        *diagonal += if *diagonal < T::zero() { -T::one() } else { T::one() };
    }
    let pivot = a[(start, start)];
    a.slice_mut(s![start + 1.., start]).mapv_inplace(|below| below / pivot);
    Ok(())
}
