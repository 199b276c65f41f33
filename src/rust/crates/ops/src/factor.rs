//! Factorizations and distances, each a whole task in float or double.

use crate::Element;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Method {
    /// The upper triangle of a square A to R, with `t(R) %*% R == A`. If A is not positive
    /// definite, the diagonal holds a NaN.
    Cholesky,
    /// A to L (unit, below the diagonal) and U, and then one more column: the rows of A, from 1,
    /// in the order in which `L %*% U` has them.
    PivotedLu,
    /// The same without pivots or that column, where each diagonal element first has its own sign
    /// added. That turns orthonormal columns into their Householder vectors.
    SignedLu,
    /// T and B to X, with `T %*% X == B`. T is a triangle of the first input, which has `rows`
    /// rows and `stored` elements.
    Solve { upper: bool, transposed: bool, unit: bool, stored: usize },
    /// The lower triangle of a symmetric A of moderate scale to reflections `I - v %*% t(v)`, a
    /// column each, and then two columns: the diagonal and the off-diagonal that they leave.
    Tridiagonal,
    /// Those two columns to the eigenvalues, largest first.
    Eigenvalues,
    /// Those two columns, a shift for each eigenvalue and a vector in each *row* to one step of
    /// inverse iteration on each. With `fresh`, the vectors are made up instead.
    InverseIteration { fresh: bool },
}

/// `rows` and `cols` are those of A or B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Factor {
    pub method: Method,
    pub element: Element,
    pub rows: usize,
    pub cols: usize,
}

impl Factor {
    pub fn name(&self) -> &'static str {
        match self.method {
            Method::Cholesky => "Cholesky factorization",
            Method::PivotedLu | Method::SignedLu => "LU factorization",
            Method::Solve { .. } => "triangular solve",
            _ => "eigendecomposition",
        }
    }

    /// Whether it is a step of an eigendecomposition.
    pub fn is_spectral(&self) -> bool {
        use Method::*;
        matches!(self.method, Tridiagonal | Eigenvalues | InverseIteration { .. })
    }

    pub fn input_lengths(&self) -> Vec<usize> {
        let (rows, whole) = (self.rows, self.rows * self.cols);
        match self.method {
            Method::Solve { stored, .. } => vec![stored, whole],
            Method::Eigenvalues => vec![2 * rows],
            Method::InverseIteration { fresh: true } => vec![2 * rows, rows],
            Method::InverseIteration { fresh: false } => vec![2 * rows, rows, whole],
            _ => vec![whole],
        }
    }

    pub fn output_shape(&self) -> (usize, usize) {
        match self.method {
            Method::PivotedLu => (self.rows, self.cols + 1),
            Method::Tridiagonal => (self.rows, self.cols + 2),
            Method::Eigenvalues => (self.rows, 1),
            _ => (self.rows, self.cols),
        }
    }

    /// In matrices of the output's size.
    pub fn workspace(&self) -> usize {
        match self.method {
            Method::Tridiagonal => 1,
            Method::InverseIteration { .. } => 2,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Metric {
    Euclidean,
    SquaredEuclidean,
    Manhattan,
    Maximum,
}

/// Between the rows of X (`m` x `k`) and of Y (`n` x `k`). Missing differences are left out, and
/// a sum is scaled up to make up for them.
///
/// A direct sum rounds as base R's does, so ties stay ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Distances {
    pub metric: Metric,
    pub element: Element,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// Y is X, and the output is only what lies below the diagonal, column by column.
    pub packed: bool,
    /// There are three more inputs: for X and Y less a common centre, the products of their rows
    /// (`m` x `n`) and each one's squared lengths. Those give most Euclidean distances at once.
    pub uses_products: bool,
}

impl Distances {
    /// A squared distance below this share of the squared lengths has lost too many digits to
    /// cancellation, and is summed directly.
    pub const TRUSTED_SHARE: f64 = 1.0 / 64.0;

    pub fn input_lengths(&self) -> Vec<usize> {
        let Self { m, n, k, .. } = *self;
        [m * k, n * k, m * n, m, n][..if self.uses_products { 5 } else { 2 }].to_vec()
    }

    pub fn output_shape(&self) -> (usize, usize) {
        if self.packed { (self.m * (self.m - 1) / 2, 1) } else { (self.m, self.n) }
    }

    /// The first row that column `col` has in the output, and where it stands there.
    pub fn column(&self, col: usize) -> (usize, usize) {
        if self.packed { (col + 1, col * self.m - col * (col + 1) / 2) } else { (0, col * self.m) }
    }
}
