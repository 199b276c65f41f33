//! The three steps of the symmetric eigenproblem, as in LAPACK's SYTRD, STEBZ and STEIN. They are
//! described in Golub and Van Loan, *Matrix Computations*, chapter 8.
//!
//! A tridiagonal matrix is stored as a *band* of two columns: its diagonal and its off-diagonal.

mod band;
mod check;
mod host;

use crate::cache::digest;
use crate::check::Sample;
use crate::trial::Trial;
use crate::{Array, Element, HostCall, Kind, Operation, Result, Signature, with_real};
use serde::{Deserialize, Serialize};

/// `squares` is the workspace, in `n` x `n` matrices.
fn signature(inputs: Vec<Array>, outputs: Vec<Array>, squares: usize) -> Signature {
    let Array { element, rows: n, .. } = inputs[0];
    let (kind, work) =
        (Kind::new("eigendecomposition", element), (n * n) as f64 * n.max(128) as f64);
    let workspace = Array::matrix(element, n, squares * n).bytes();
    Signature { workspace, varies_by_device: true, ..Signature::new(kind, inputs, outputs, work) }
}

/// From the lower triangle of a symmetric A, whose largest element is about 1, to `Q T t(Q)`. The
/// outputs are the Householder vectors `v` of Q, a column for each `I - v %*% t(v)`, and T's band.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Tridiagonalize {
    pub element: Element,
    pub n: usize,
}

impl Operation for Tridiagonalize {
    fn signature(&self) -> Signature {
        let [square, band] = [self.n, 2].map(|cols| Array::matrix(self.element, self.n, cols));
        signature(vec![square], vec![square, band], 1)
    }

    fn program_key(&self) -> u64 {
        digest(&self.element)
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        with_real!(self.element, T => host::tridiagonalize::<T>(self, call))
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        trial.generate(Trial::ordinary, Trial::ties)
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::tridiagonalize(self, sample)
    }
}

/// From a band to its eigenvalues, the largest first.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct Bisect {
    pub element: Element,
    pub n: usize,
}

impl Operation for Bisect {
    fn signature(&self) -> Signature {
        let Self { element, n } = *self;
        signature(vec![Array::matrix(element, n, 2)], vec![Array::vector(element, n)], 0)
    }

    fn program_key(&self) -> u64 {
        digest(&self.element)
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        with_real!(self.element, T => host::bisect::<T>(self, call))
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        trial.generate(Trial::ordinary, Trial::ties)
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::bisect(self, sample)
    }
}

/// One step of inverse iteration for each eigenvalue: it solves `(T - shift I) x = b`. The inputs
/// are T's band, the shifts, and a matrix with a `b` in each *row*. The output has the `x`
/// likewise.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub struct InverseIteration {
    pub element: Element,
    pub n: usize,
    /// There is no third input, and each `b` is made up of numbers between -1 and 1.
    pub random_start: bool,
}

impl Operation for InverseIteration {
    fn signature(&self) -> Signature {
        let Self { element, n, random_start } = *self;
        let mut inputs = vec![Array::matrix(element, n, 2), Array::vector(element, n)];
        inputs.extend((!random_start).then_some(Array::matrix(element, n, n)));
        signature(inputs, vec![Array::matrix(element, n, n)], 2)
    }

    fn program_key(&self) -> u64 {
        digest(&self.element)
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        with_real!(self.element, T => host::iterate::<T>(self, call))
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        trial.generate(Trial::ordinary, Trial::ties)
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::iterate(self, sample)
    }
}
