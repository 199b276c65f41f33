//! Products on the host: threads share the tiles of the result, each through matrixmultiply.

use super::Gemm;
use crate::matrix::{self, View, ViewMut, tiles, view, view_mut};
use crate::{HostBuffer, HostCall, Real, Result, parallel, with_real};
use ndarray::{ArrayView1, ArrayViewMut1, Axis, s};

/// Multiplications that are worth waking a thread for.
const SHARE: usize = 1 << 19;
/// Multiplications between two chances to interrupt: about a tenth of a second.
const STRETCH: usize = 1 << 31;
const LARGEST_TILE: usize = 1024;
/// Results up to this length are computed by split-K: in slices of the inner dimension.
const SMALL_RESULT: usize = 1 << 14;
const SLICES: usize = 64;

/// A and B, as they take part.
fn operands<'a, T: Real>(gemm: &Gemm, call: &HostCall<'a>) -> [View<'a, T>; 2] {
    [(0, gemm.transpose_a), (1, gemm.transpose_b)].map(|(input, transposed)| {
        let stored = view(call.input(input), gemm.arrays()[input].rows, gemm.arrays()[input].cols);
        if transposed { stored.reversed_axes() } else { stored }
    })
}

/// The order of every sum depends on the shape alone, not on the threads.
pub fn multiply<T: Real>(gemm: &Gemm, call: &mut HostCall) -> Result<()> {
    let Gemm { m, n, k, symmetric, .. } = *gemm;
    // A product with a vector waits for memory, so its multiplications cost more.
    let shares = (m * n).saturating_mul(k) / if m.min(n) == 1 { SHARE / 4 } else { SHARE };
    let slices = shares.min(k / 1024).min(SLICES);
    if m * n <= SMALL_RESULT && slices > 1 {
        split_k(operands::<T>(gemm, call), slices, call)?;
    } else {
        in_tiles::<T>(gemm, shares.max(1), call)?;
    }
    if symmetric {
        matrix::mirror(view_mut(call.output::<T>(), m, n));
    }
    Ok(())
}

fn split_k<T: Real>([a, b]: [View<T>; 2], slices: usize, call: &mut HostCall) -> Result<()> {
    let (interrupt, c) = (call.interrupt, call.output::<T>());
    let (m, n, depth) = (a.nrows(), b.ncols(), a.ncols().div_ceil(slices));
    let mut partial = HostBuffer::zeroed(slices * size_of_val(c))?;
    let operands = a.axis_chunks_iter(Axis(1), depth).zip(b.axis_chunks_iter(Axis(0), depth));
    let work = operands.zip(partial.elements_mut().chunks_mut(m * n));
    parallel::try_for_each(work, slices, interrupt, |((a, b), c)| {
        accumulate(a, b, view_mut(c, m, n))
    })?;
    for slice in partial.elements::<T>().chunks(m * n) {
        c.iter_mut().zip(slice).for_each(|(sum, &term)| *sum += term);
    }
    Ok(())
}

fn in_tiles<T: Real>(gemm: &Gemm, shares: usize, call: &mut HostCall) -> Result<()> {
    let ([a, b], symmetric) = (operands::<T>(gemm, call), gemm.symmetric);
    let (interrupt, c) = (call.interrupt, view_mut(call.output(), a.nrows(), b.ncols()));
    let threads = shares.min(parallel::threads());
    let (height, width) = tile_size(c.dim(), symmetric, threads);
    let mut tiles = tiles(c, height, width);
    tiles.retain(|(row, col, _)| !symmetric || row <= col);
    // A power of two, so that the stretches end where matrixmultiply's own blocks do.
    let depth = (STRETCH / (height * width)).next_power_of_two().max(1024);
    for (a, b) in a.axis_chunks_iter(Axis(1), depth).zip(b.axis_chunks_iter(Axis(0), depth)) {
        parallel::try_for_each(tiles.iter_mut(), threads, interrupt, |(row, col, tile)| {
            let rows = a.slice(s![*row..*row + tile.nrows(), ..]);
            let cols = b.slice(s![.., *col..*col + tile.ncols()]);
            accumulate(rows, cols, tile.view_mut());
        })?;
    }
    Ok(())
}

/// Large tiles repack their operands least; small ones share the work evenly.
fn tile_size((m, n): (usize, usize), symmetric: bool, threads: usize) -> (usize, usize) {
    let even = |extent: usize, parts: usize| extent.div_ceil(parts).next_multiple_of(8);
    if symmetric {
        let parts = m.div_ceil(LARGEST_TILE / 2).max((8 * threads).isqrt()).min(m.div_ceil(32));
        return (even(m, parts), even(m, parts));
    }
    let longest = LARGEST_TILE * (LARGEST_TILE / m.min(n)).clamp(1, 16);
    let (mut down, mut across) = (m.div_ceil(longest), n.div_ceil(longest));
    while down * across % threads != 0 && down * across < 8 * threads {
        if m / down > n / across { down += 1 } else { across += 1 }
    }
    (even(m, down), even(n, across))
}

/// c += a * b
fn accumulate<T: Real>(a: View<T>, b: View<T>, mut c: ViewMut<T>) {
    // Packing would cost more than these products do.
    if b.ncols() == 1 {
        accumulate_vector(a, b.column(0), c.column_mut(0));
    } else if a.nrows() == 1 {
        accumulate_vector(b.t(), a.row(0), c.row_mut(0));
    } else {
        ndarray::linalg::general_mat_mul(T::one(), &a, &b, T::one(), &mut c);
    }
}

fn accumulate_vector<T: Real>(matrix: View<T>, vector: ArrayView1<T>, mut sums: ArrayViewMut1<T>) {
    if matrix.strides()[1] == 1 || matrix.nrows() == 1 {
        sums.iter_mut().zip(matrix.rows()).for_each(|(sum, row)| *sum += row.dot(&vector));
    } else {
        for (column, &x) in matrix.columns().into_iter().zip(vector) {
            sums.scaled_add(x, &column);
        }
    }
}

/// Copies the upper triangle of a symmetric product onto its lower one.
pub fn mirror(gemm: &Gemm, c: &mut HostBuffer) {
    with_real!(gemm.element, T => matrix::mirror(view_mut(c.elements_mut::<T>(), gemm.m, gemm.n)));
}

pub fn restore_na<T: Real>(gemm: &Gemm, call: &mut HostCall) -> Result<()> {
    let [a, b] = operands::<T>(gemm, call);
    let (rows, cols) = (rows_with_na(a), rows_with_na(b.t()));
    let missing_rows = Vec::from_iter((0..gemm.m).filter(|&row| rows[row]));
    for (column, is_missing) in call.output().chunks_mut(gemm.m).zip(cols) {
        missing_rows.iter().for_each(|&row| column[row] = T::NA);
        if is_missing {
            column.fill(T::NA);
        }
    }
    Ok(())
}

fn rows_with_na<T: Real>(matrix: View<T>) -> Vec<bool> {
    if matrix.strides()[1] == 1 {
        return matrix.rows().into_iter().map(|row| row.iter().any(|x| x.is_na())).collect();
    }
    let mut flags = vec![false; matrix.nrows()];
    for column in matrix.columns() {
        flags.iter_mut().zip(column).for_each(|(flag, x)| *flag |= x.is_na());
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Element;

    fn product(gemm: &Gemm, a: &[f64], b: &[f64], threads: usize) -> Vec<f64> {
        parallel::set_threads(threads);
        let [a, b] = [a, b].map(|numbers| HostBuffer::of(Element::Double, numbers).unwrap());
        crate::host_answer(gemm, &[&a, &b]).unwrap()[0].elements().to_vec()
    }

    #[test]
    fn products_match_the_definition_and_do_not_depend_on_threads() {
        let mut random = fastrand::Rng::with_seed(1);
        let shapes = [
            (1, 1, 1),
            (1, 301, 2003),
            (2503, 1, 311),
            (3, 3, 150_001),
            (209, 209, 67),
            (131, 257, 300),
        ];
        for (m, n, k) in shapes {
            for (transpose_a, transpose_b) in
                [(false, false), (true, false), (false, true), (true, true)]
            {
                let symmetric = m == n && transpose_a != transpose_b;
                let plain = Gemm::new(Element::Double, m, n, k);
                let gemm = Gemm { transpose_a, transpose_b, symmetric, ..plain };
                let mut draw = |length| (0..length).map(|_| random.f64() - 0.5).collect::<Vec<_>>();
                let a = draw(m * k);
                let b = if symmetric { a.clone() } else { draw(k * n) };
                let c = product(&gemm, &a, &b, 1);
                assert!(c == product(&gemm, &a, &b, 5), "{gemm:?}");
                let a = if transpose_a { view(&a, k, m).reversed_axes() } else { view(&a, m, k) };
                let b = if transpose_b { view(&b, n, k).reversed_axes() } else { view(&b, k, n) };
                for (at, found) in c.iter().enumerate() {
                    let expected: f64 = (0..k).map(|d| a[(at % m, d)] * b[(d, at / m)]).sum();
                    assert!((found - expected).abs() < 1e-13 * k as f64, "{gemm:?} at {at}");
                }
            }
        }
    }
}
