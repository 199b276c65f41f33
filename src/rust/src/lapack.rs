//! Factorizations by R's own LAPACK, for when a device's result must be made again on the host.

use ops::{Cause, Factor, Fault, Method, Result};
use std::ffi::{c_char, c_int};

// Fortran takes the length of each text after its other arguments.
unsafe extern "C" {
    fn dpotrf_(
        side: *const c_char,
        n: &c_int,
        a: *mut f64,
        pitch: &c_int,
        info: &mut c_int,
        _: usize,
    );
    fn dgetrf_(
        m: &c_int,
        n: &c_int,
        a: *mut f64,
        pitch: &c_int,
        swaps: *mut c_int,
        info: &mut c_int,
    );
    fn dtrsm_(
        side: *const c_char,
        triangle: *const c_char,
        transpose: *const c_char,
        diagonal: *const c_char,
        m: &c_int,
        n: &c_int,
        scale: &f64,
        a: *const f64,
        a_pitch: &c_int,
        b: *mut f64,
        b_pitch: &c_int,
        _: usize,
        _: usize,
        _: usize,
        _: usize,
    );
}

pub fn factor(factor: &Factor, inputs: &[&[f64]], output: &mut [f64]) -> Result<()> {
    let Factor { method, rows, cols, .. } = *factor;
    let (m, n, mut info) = (rows as c_int, cols as c_int, 0);
    let letter = |holds: bool, yes: &'static std::ffi::CStr, no: &'static std::ffi::CStr| {
        if holds { yes } else { no }.as_ptr()
    };
    match method {
        Method::Cholesky => {
            for (col, (to, from)) in output.chunks_mut(rows).zip(inputs[0].chunks(rows)).enumerate()
            {
                to[..=col].copy_from_slice(&from[..=col]);
            }
            // SAFETY: the output is n x n.
            unsafe { dpotrf_(c"U".as_ptr(), &n, output.as_mut_ptr(), &m, &mut info, 1) };
            if info > 0 {
                output[(info as usize - 1) * (rows + 1)] = f64::NAN;
            }
        }
        Method::PivotedLu => {
            let ((matrix, order), mut swaps) = (output.split_at_mut(rows * cols), vec![0; cols]);
            matrix.copy_from_slice(inputs[0]);
            // SAFETY: the matrix is m x n, and there is a swap for each column.
            unsafe { dgetrf_(&m, &n, matrix.as_mut_ptr(), &m, swaps.as_mut_ptr(), &mut info) };
            (1..).zip(order.iter_mut()).for_each(|(row, place)| *place = f64::from(row));
            swaps.iter().enumerate().for_each(|(row, &other)| order.swap(row, other as usize - 1));
        }
        Method::SignedLu => signed_lu(rows, inputs[0], output),
        Method::Solve { upper, transposed, unit, .. } => {
            output.copy_from_slice(inputs[1]);
            let flags = [
                letter(upper, c"U", c"L"),
                letter(transposed, c"T", c"N"),
                letter(unit, c"U", c"N"),
            ];
            // SAFETY: the triangle is at least m x m, and the output m x n.
            unsafe {
                dtrsm_(
                    c"L".as_ptr(),
                    flags[0],
                    flags[1],
                    flags[2],
                    &m,
                    &n,
                    &1.0,
                    inputs[0].as_ptr(),
                    &m,
                    output.as_mut_ptr(),
                    &m,
                    1,
                    1,
                    1,
                    1,
                );
            }
        }
        // Eigenvectors are copied to the host at once, so their steps are never replayed.
        _ => {
            return Err(Fault::new(
                Cause::Unsupported,
                "the host takes an eigenproblem only whole",
            ));
        }
    }
    Ok(())
}

/// LAPACK has this only from version 3.9.1.
fn signed_lu(rows: usize, input: &[f64], output: &mut [f64]) {
    output.copy_from_slice(input);
    for step in 0..input.len() / rows {
        let (column, later) = output[step * rows..].split_at_mut(rows);
        let pivot = column[step] + if column[step] < 0.0 { -1.0 } else { 1.0 };
        column[step] = pivot;
        column[step + 1..].iter_mut().for_each(|element| *element /= pivot);
        ops::parallel::for_each(later.chunks_mut(rows), |other| {
            let factor = other[step];
            other[step + 1..]
                .iter_mut()
                .zip(&column[step + 1..])
                .for_each(|(element, below)| *element -= factor * below);
        });
    }
}
