//! Transposes and changes of type.

use ndarray::{ArrayView2, ArrayViewMut2, Axis, ShapeBuilder};
use ops::{Element, Result, Scalar, parallel, with_scalar};

const PIECE: usize = 1 << 18;
/// The side of a square that is transposed within the first-level cache.
const SIDE: usize = 32;

pub fn convert(from: Element, source: &[u8], to: Element, target: &mut [u8]) {
    fn each<S: Scalar, T: Scalar>(source: &[S], target: &mut [T]) {
        parallel::for_each(
            source.chunks(PIECE).zip(target.chunks_mut(PIECE)),
            |(source, target)| {
                for (source, target) in source.iter().zip(target) {
                    *target = T::from_double(source.to_double());
                }
            },
        );
    }
    with_scalar!(from, S => with_scalar!(to, T => {
        each::<S, T>(bytemuck::cast_slice(source), bytemuck::cast_slice_mut(target))
    }));
}

pub fn view<T>(elements: &[T], rows: usize, cols: usize) -> ArrayView2<'_, T> {
    ArrayView2::from_shape((rows, cols).f(), elements).expect("the task gives the length")
}

pub fn view_mut<T>(elements: &mut [T], rows: usize, cols: usize) -> ArrayViewMut2<'_, T> {
    ArrayViewMut2::from_shape((rows, cols).f(), elements).expect("the task gives the length")
}

/// Cuts a matrix into tiles, each with the row and column of its first element.
pub fn tiles<T>(
    mut matrix: ArrayViewMut2<'_, T>,
    height: usize,
    width: usize,
) -> Vec<(usize, usize, ArrayViewMut2<'_, T>)> {
    let mut tiles = Vec::new();
    for col in (0..matrix.ncols()).step_by(width) {
        let cut = width.min(matrix.ncols());
        let mut band;
        (band, matrix) = matrix.split_at(Axis(1), cut);
        for row in (0..band.nrows()).step_by(height) {
            let cut = height.min(band.nrows());
            let tile;
            (tile, band) = band.split_at(Axis(0), cut);
            tiles.push((row, col, tile));
        }
    }
    tiles
}

/// Copies between matrices of one shape but of different layouts.
pub fn copy_across<T: Scalar>(from: ArrayView2<'_, T>, to: ArrayViewMut2<'_, T>) {
    let height = SIDE * SIDE / to.ncols().clamp(1, SIDE);
    let width = SIDE * SIDE / to.nrows().clamp(1, SIDE);
    for (row, col, mut square) in tiles(to, height, width) {
        let (rows, cols) = square.dim();
        square.assign(&from.slice(ndarray::s![row..row + rows, col..col + cols]));
    }
}

pub fn transpose<T: Scalar>(
    rows: usize,
    cols: usize,
    from: &[T],
    to: &mut [T],
    attend: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let from = view(from, rows, cols).reversed_axes();
    let width = (PIECE / cols).max(2 * SIDE).min(rows);
    let tiles = tiles(view_mut(to, cols, rows), PIECE / width, width);
    parallel::try_for_each(tiles.into_iter(), usize::MAX, attend, |(row, col, tile)| {
        let (rows, cols) = tile.dim();
        copy_across(from.slice(ndarray::s![row..row + rows, col..col + cols]), tile);
    })
}
