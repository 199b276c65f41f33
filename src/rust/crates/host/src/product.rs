//! Matrix products: tiles of the result are spread over threads, each through matrixmultiply.

use crate::rearrange::{copy_across, tiles, view, view_mut};
use ndarray::{ArrayView1, ArrayView2, ArrayViewMut1, ArrayViewMut2, Axis, NdFloat, s};
use ops::{Block, Product, Real, Result, parallel};

/// Multiplications that are worth waking a thread for.
const SHARE: usize = 1 << 19;
/// Multiplications between two chances to interrupt: about a tenth of a second.
const STRETCH: usize = 1 << 31;
const LARGEST_TILE: usize = 1024;
/// Results up to this length are computed in slices of the inner dimension.
const SMALL_RESULT: usize = 1 << 14;
const SLICES: usize = 64;

type Attend<'a> = &'a dyn Fn() -> Result<()>;

fn operands<'a, T>(shape: &Product, a: &'a [T], b: &'a [T]) -> [ArrayView2<'a, T>; 2] {
    let oriented = |elements, rows, cols, transposed| match transposed {
        false => view(elements, rows, cols),
        true => view(elements, cols, rows).reversed_axes(),
    };
    [
        oriented(a, shape.m, shape.k, shape.transpose_a),
        oriented(b, shape.k, shape.n, shape.transpose_b),
    ]
}

/// `c` must hold zeros. The order of every sum depends on the shape alone, not on the threads.
pub fn multiply<T: Real + NdFloat>(
    shape: &Product,
    a: &[T],
    b: &[T],
    c: &mut [T],
    attend: Attend,
) -> Result<()> {
    let Product { m, n, k, symmetric, .. } = *shape;
    let [a, b] = operands(shape, a, b);
    // A product with a vector waits for memory, so its multiplications cost more.
    let shares = (m * n).saturating_mul(k) / if m.min(n) == 1 { SHARE / 4 } else { SHARE };
    let slices = shares.min(k / 1024).min(SLICES);
    if m * n <= SMALL_RESULT && slices > 1 {
        in_slices(a, b, c, slices, attend)?;
    } else {
        in_tiles(a, b, view_mut(c, m, n), symmetric, shares.max(1), attend)?;
    }
    if symmetric {
        mirror(view_mut(c, m, n));
    }
    Ok(())
}

fn in_slices<T: Real + NdFloat>(
    a: ArrayView2<'_, T>,
    b: ArrayView2<'_, T>,
    c: &mut [T],
    slices: usize,
    attend: Attend,
) -> Result<()> {
    let (m, n, depth) = (a.nrows(), b.ncols(), a.ncols().div_ceil(slices));
    let mut partial = Block::zeroed(slices * size_of_val(c))?;
    let operands = a.axis_chunks_iter(Axis(1), depth).zip(b.axis_chunks_iter(Axis(0), depth));
    let work = operands.zip(partial.elements_mut().chunks_mut(m * n));
    parallel::try_for_each(work, slices, attend, |((a, b), c)| {
        accumulate(a, b, view_mut(c, m, n))
    })?;
    for slice in partial.elements::<T>().chunks(m * n) {
        c.iter_mut().zip(slice).for_each(|(sum, &term)| *sum += term);
    }
    Ok(())
}

fn in_tiles<T: NdFloat>(
    a: ArrayView2<'_, T>,
    b: ArrayView2<'_, T>,
    c: ArrayViewMut2<'_, T>,
    symmetric: bool,
    shares: usize,
    attend: Attend,
) -> Result<()> {
    let threads = shares.min(parallel::threads());
    let (height, width) = tile_size(c.dim(), symmetric, threads);
    let mut tiles = tiles(c, height, width);
    tiles.retain(|(row, col, _)| !symmetric || row <= col);
    // A power of two, so that the stretches end where matrixmultiply's own blocks do.
    let depth = (STRETCH / (height * width)).next_power_of_two().max(1024);
    for (a, b) in a.axis_chunks_iter(Axis(1), depth).zip(b.axis_chunks_iter(Axis(0), depth)) {
        parallel::try_for_each(tiles.iter_mut(), threads, attend, |(row, col, tile)| {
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
fn accumulate<T: NdFloat>(a: ArrayView2<'_, T>, b: ArrayView2<'_, T>, mut c: ArrayViewMut2<'_, T>) {
    // Packing would cost more than these products do.
    if b.ncols() == 1 {
        accumulate_vector(a, b.column(0), c.column_mut(0));
    } else if a.nrows() == 1 {
        accumulate_vector(b.t(), a.row(0), c.row_mut(0));
    } else {
        ndarray::linalg::general_mat_mul(T::one(), &a, &b, T::one(), &mut c);
    }
}

fn accumulate_vector<T: NdFloat>(
    matrix: ArrayView2<'_, T>,
    vector: ArrayView1<'_, T>,
    mut sums: ArrayViewMut1<'_, T>,
) {
    if matrix.strides()[1] == 1 || matrix.nrows() == 1 {
        sums.iter_mut().zip(matrix.rows()).for_each(|(sum, row)| *sum += row.dot(&vector));
    } else {
        matrix
            .columns()
            .into_iter()
            .zip(vector)
            .for_each(|(column, &x)| sums.scaled_add(x, &column));
    }
}

/// Copies the upper triangle onto the lower.
pub fn mirror<T: Real>(matrix: ArrayViewMut2<'_, T>) {
    let mut pairs = Vec::new();
    let mut squares = vec![matrix];
    while let Some(mut square) = squares.pop() {
        let side = square.nrows();
        if side <= 32 {
            for (row, col) in (0..side).flat_map(|col| (0..col).map(move |row| (row, col))) {
                square[(col, row)] = square[(row, col)];
            }
            continue;
        }
        let (top, bottom) = square.split_at(Axis(0), side / 2);
        let (first, upper) = top.split_at(Axis(1), side / 2);
        let (lower, last) = bottom.split_at(Axis(1), side / 2);
        squares.extend([first, last]);
        let from = tiles(upper.reversed_axes(), 512, 512);
        pairs.extend(from.into_iter().zip(tiles(lower, 512, 512)));
    }
    parallel::for_each(pairs.into_iter(), |((_, _, from), (_, _, to))| {
        copy_across(from.view(), to)
    });
}

pub fn restore_na<T: Real>(shape: &Product, a: &[T], b: &[T], product: &mut [T]) {
    let [a, b] = operands(shape, a, b);
    let (rows, cols) = (rows_with_na(a), rows_with_na(b.t()));
    let missing_rows = Vec::from_iter((0..shape.m).filter(|&row| rows[row]));
    for (column, is_missing) in product.chunks_mut(shape.m).zip(cols) {
        missing_rows.iter().for_each(|&row| column[row] = T::NA);
        if is_missing {
            column.fill(T::NA);
        }
    }
}

fn rows_with_na<T: Real>(matrix: ArrayView2<'_, T>) -> Vec<bool> {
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
    use ops::Element;

    fn product(shape: &Product, a: &[f64], b: &[f64], threads: usize) -> Vec<f64> {
        parallel::set_threads(threads);
        let mut c = vec![0.0; shape.m * shape.n];
        multiply(shape, a, b, &mut c, &|| Ok(())).unwrap();
        c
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
                let plain = Product::new(Element::Double, m, n, k);
                let shape = Product { transpose_a, transpose_b, symmetric, ..plain };
                let mut draw = |length| (0..length).map(|_| random.f64() - 0.5).collect::<Vec<_>>();
                let a = draw(m * k);
                let b = if symmetric { a.clone() } else { draw(k * n) };
                let c = product(&shape, &a, &b, 1);
                assert!(c == product(&shape, &a, &b, 5), "{shape:?}");
                let [a, b] = operands(&shape, &a, &b);
                for (at, found) in c.iter().enumerate() {
                    let expected: f64 = (0..k).map(|d| a[(at % m, d)] * b[(d, at / m)]).sum();
                    assert!((found - expected).abs() < 1e-13 * k as f64, "{shape:?} at {at}");
                }
            }
        }
    }
}
