//! Cholesky, LU and triangular solves: LAPACK's POTRF and GETRF, and the BLAS's TRSM.

mod check;
mod host;

use crate::cache::digest;
use crate::check::Sample;
use crate::trial::Trial;
use crate::{Array, Element, HostCall, Kernels, Kind, Operation, Result, Signature, with_real};
use serde::{Deserialize, Serialize};

/// Nearly all the work is in products, and those of doubles have a vendor's kernel.
fn kind(name: &'static str, element: Element) -> Kind {
    let kernels = if element == Element::Double { Kernels::Vendor } else { Kernels::Portable };
    Kind { name, element, kernels }
}

/// Small sides count as 128, for the launches that they take.
fn work(matrix: Array, side: usize) -> f64 {
    matrix.length() as f64 * side.max(128) as f64
}

/// Ties and, as the last element, a NaN: there it spoils only the last results.
fn ending_in_nan(trial: &mut Trial, input: usize) -> Vec<f64> {
    [&trial.ties(input)[1..], &[f64::NAN]].concat()
}

fn make_diagonally_dominant(matrix: &mut [f64], n: usize) {
    matrix.iter_mut().step_by(n + 1).for_each(|diagonal| *diagonal += 4.0 * n as f64);
}

/// From the upper triangle of A to R, with `t(R) %*% R == A`. If A is not positive definite, the
/// diagonal of R holds a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Cholesky {
    pub element: Element,
    pub n: usize,
}

impl Operation for Cholesky {
    fn signature(&self) -> Signature {
        let a = Array::matrix(self.element, self.n, self.n);
        let kind = kind("Cholesky factorization", self.element);
        Signature::new(kind, vec![a], vec![a], work(a, self.n))
    }

    fn program_key(&self) -> u64 {
        digest(self)
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        with_real!(self.element, T => host::cholesky::<T>(self, call))
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        let mut inputs = trial.generate(Trial::ordinary, ending_in_nan);
        make_diagonally_dominant(&mut inputs[0], self.n);
        inputs
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::cholesky(self, sample)
    }
}

/// From A, which is not wide, to L (below the diagonal, which is all ones) and U in one matrix.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Lu {
    pub element: Element,
    pub rows: usize,
    pub cols: usize,
    pub pivoting: Pivoting,
}

/// How LU avoids small pivots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pivoting {
    /// Rows are exchanged. A second output has integers `p`, with `L %*% U == A[p, ]`.
    Rows,
    /// Each pivot first has its own sign added. That turns orthonormal columns into their
    /// Householder vectors (Ballard et al., "Reconstructing Householder vectors from tall-skinny
    /// QR", 2014).
    Signs,
}

impl Operation for Lu {
    fn signature(&self) -> Signature {
        let a = Array::matrix(self.element, self.rows, self.cols);
        let mut outputs = vec![a];
        if self.pivoting == Pivoting::Rows {
            outputs.push(Array::vector(Element::Integer, self.rows));
        }
        let kind = kind("LU factorization", self.element);
        let work = work(a, self.cols);
        Signature { varies_by_device: true, ..Signature::new(kind, vec![a], outputs, work) }
    }

    fn program_key(&self) -> u64 {
        digest(self)
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        with_real!(self.element, T => host::lu::<T>(self, call))
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        trial.generate(Trial::ordinary, ending_in_nan)
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::lu(self, sample)
    }
}

/// From a triangle T of an `n` x `n` matrix and B (`n` x `cols`) to X, with `T %*% X == B`.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Trsm {
    pub element: Element,
    pub n: usize,
    pub cols: usize,
    /// The upper triangle is taken, else the lower.
    pub upper: bool,
    /// T is the transpose of that triangle.
    pub transposed: bool,
    /// The diagonal is taken to be all ones.
    pub unit: bool,
}

impl Trsm {
    /// Whether the first unknown is found first.
    pub fn is_forward(&self) -> bool {
        self.upper == self.transposed
    }
}

impl Operation for Trsm {
    fn signature(&self) -> Signature {
        let [t, b] = [self.n, self.cols].map(|cols| Array::matrix(self.element, self.n, cols));
        Signature::new(kind("triangular solve", self.element), vec![t, b], vec![b], work(b, self.n))
    }

    fn program_key(&self) -> u64 {
        digest(self)
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        with_real!(self.element, T => host::trsm::<T>(self, call))
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        let mut inputs = trial.generate(Trial::ordinary, |trial, input| match input {
            0 => trial.ties(input),
            _ => ending_in_nan(trial, input),
        });
        make_diagonally_dominant(&mut inputs[0], self.n);
        inputs
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::trsm(self, sample)
    }
}
