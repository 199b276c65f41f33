//! Column-major matrices on the host, as ndarray's views.

use crate::{Scalar, parallel};
pub use ndarray::{ArrayView2 as View, ArrayViewMut2 as ViewMut};
use ndarray::{Axis, ShapeBuilder};

/// The side of a square that is transposed within the first-level cache.
const SIDE: usize = 32;

pub fn view<T>(elements: &[T], rows: usize, cols: usize) -> View<'_, T> {
    View::from_shape((rows, cols).f(), elements).expect("the task gives the length")
}

pub fn view_mut<T>(elements: &mut [T], rows: usize, cols: usize) -> ViewMut<'_, T> {
    ViewMut::from_shape((rows, cols).f(), elements).expect("the task gives the length")
}

/// The row and column of a tile's first element, and the tile.
type Tile<'a, T> = (usize, usize, ViewMut<'a, T>);

pub fn tiles<T>(mut matrix: ViewMut<'_, T>, height: usize, width: usize) -> Vec<Tile<'_, T>> {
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

/// Cuts a matrix after `side` rows and columns: the two parts above, and the two below.
pub fn quadrants<T>(a: ViewMut<'_, T>, side: usize) -> [(ViewMut<'_, T>, ViewMut<'_, T>); 2] {
    <[_; 2]>::from(a.split_at(Axis(0), side)).map(|rows| rows.split_at(Axis(1), side))
}

/// Copies between matrices of one shape but of different layouts.
pub fn copy_across<T: Scalar>(from: View<T>, to: ViewMut<T>) {
    let height = SIDE * SIDE / to.ncols().clamp(1, SIDE);
    let width = SIDE * SIDE / to.nrows().clamp(1, SIDE);
    for (row, col, mut square) in tiles(to, height, width) {
        let (rows, cols) = square.dim();
        square.assign(&from.slice(ndarray::s![row..row + rows, col..col + cols]));
    }
}

/// Copies the upper triangle onto the lower.
pub fn mirror<T: Scalar>(matrix: ViewMut<T>) {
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
        let [(first, upper), (lower, last)] = quadrants(square, side / 2);
        squares.extend([first, last]);
        let from = tiles(upper.reversed_axes(), 512, 512);
        pairs.extend(from.into_iter().zip(tiles(lower, 512, 512)));
    }
    parallel::for_each(pairs.into_iter(), |((.., from), (.., to))| copy_across(from.view(), to));
}
