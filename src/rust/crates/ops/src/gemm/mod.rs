//! Matrix products: GEMM in the words of the BLAS, and SYRK where the result is symmetric.

mod check;
mod host;

use crate::cache::digest;
use crate::check::Sample;
use crate::map::Map;
use crate::trial::{NOT_FINITE, Trial};
use crate::{Array, Element, HostBuffer, HostCall, Kernels, Kind, Operation, Result, Signature};
use crate::{Window, with_real};
pub use host::mirror;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// C (`m` x `n`) = A (`m` x `k`) * B (`k` x `n`), where A and B may be stored transposed. An index
/// into the inner dimension is called a *depth*.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gemm {
    pub element: Element,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub transpose_a: bool,
    pub transpose_b: bool,
    /// SYRK: B is A's transpose, so one triangle is computed and mirrored.
    pub symmetric: bool,
    /// The bytes that a device may use to split the operands into narrow numbers.
    pub workspace: usize,
}

impl Gemm {
    pub fn new(element: Element, m: usize, n: usize, k: usize) -> Self {
        let [transpose_a, transpose_b, symmetric] = [false; 3];
        Self { element, m, n, k, transpose_a, transpose_b, symmetric, workspace: 0 }
    }

    /// The most workspace that is of use. Splitting takes passes over all three matrices, which
    /// only a product that is large in every direction earns back.
    pub fn useful_workspace(&self) -> usize {
        if self.m.min(self.n) < 128 || self.k < 512 {
            return 0;
        }
        let [m, n, k] = [self.m, self.n, self.k].map(|extent| extent.min(8192) + 256);
        (m * k + n * k + m * n) * 2 * self.element.size()
    }

    /// Splitting costs in proportion to the three matrices, so a product gains as much as one of
    /// squares with this side: the harmonic mean of its own.
    pub fn mean_side(&self) -> f64 {
        3.0 / [self.m, self.n, self.k].iter().map(|&side| 1.0 / side as f64).sum::<f64>()
    }

    /// For A and for B, whether the inner dimension is contiguous in memory.
    pub fn k_major(&self) -> [bool; 2] {
        [self.transpose_a, !self.transpose_b]
    }

    /// A, B and C as they are stored.
    pub fn arrays(&self) -> [Array; 3] {
        let stored = |rows, cols, transposed| match transposed {
            false => Array::matrix(self.element, rows, cols),
            true => Array::matrix(self.element, cols, rows),
        };
        let Self { m, n, k, transpose_a, transpose_b, .. } = *self;
        [stored(m, k, transpose_a), stored(k, n, transpose_b), stored(m, n, false)]
    }

    /// The product of some rows of A and columns of B over some depths, and where its A, B and C
    /// lie in the whole ones.
    pub fn part(&self, [rows, cols, depths]: [&Range<usize>; 3]) -> (Self, [Window; 3]) {
        let symmetric = self.symmetric && rows == cols;
        let part = Self { m: rows.len(), n: cols.len(), k: depths.len(), symmetric, ..*self };
        let window = |array: Array, rows, cols, transposed| match transposed {
            false => Window::of_matrix(self.element.size(), array.rows, rows, cols),
            true => Window::of_matrix(self.element.size(), array.rows, cols, rows),
        };
        let [a, b, c] = self.arrays();
        let a = window(a, rows, depths, self.transpose_a);
        (part, [a, window(b, depths, cols, self.transpose_b), window(c, rows, cols, false)])
    }

    /// The work of one pass over all three matrices.
    fn traffic(&self) -> f64 {
        64.0 * ((self.m + self.n) * self.k + self.m * self.n) as f64
    }
}

impl Operation for Gemm {
    fn signature(&self) -> Signature {
        let kind = Kind { kernels: Kernels::Vendor, ..Kind::new("matrix product", self.element) };
        let work = self.traffic().max(2.0 * (self.m * self.n) as f64 * self.k as f64);
        let [a, b, c] = self.arrays();
        Signature { workspace: self.workspace, ..Signature::new(kind, vec![a, b], vec![c], work) }
    }

    fn program_key(&self) -> u64 {
        digest(self)
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        with_real!(self.element, T => host::multiply::<T>(self, call))
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        // A split product takes only numbers of like sizes.
        let alike =
            |random: &mut fastrand::Rng| (0.5 + random.f64()) * [1.0, -1.0][random.usize(..2)];
        let mut inputs = trial.generate(|trial, input| trial.draw(input, alike), Trial::few_edges);
        if self.symmetric {
            inputs[1] = inputs[0].clone();
        }
        inputs
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::gemm(self, sample)
    }
}

/// Writes NA into a product wherever the row of A or the column of B holds one. Arithmetic alone
/// may turn NA into a plain NaN.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestoreNa(pub Gemm);

impl Operation for RestoreNa {
    fn signature(&self) -> Signature {
        let (kind, [a, b, c]) = (Kind::new("NA propagation", self.0.element), self.0.arrays());
        Signature { in_place: true, ..Signature::new(kind, vec![a, b], vec![c], self.0.traffic()) }
    }

    fn program_key(&self) -> u64 {
        self.0.element as u64
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        with_real!(self.0.element, T => host::restore_na::<T>(&self.0, call))
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        trial.generate(Trial::ordinary, Trial::few_edges)
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::restore_na(&self.0, sample)
    }
}

/// A product whose elements pass through a map, its *epilogue*, before they are stored. The inputs
/// are the epilogue's, with A where the product would be, and then B.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FusedGemm {
    pub gemm: Gemm,
    pub epilogue: Map,
    /// Which of the epilogue's inputs is the product.
    pub product: usize,
}

impl FusedGemm {
    /// The inputs that are A and B.
    pub fn operands(&self) -> [usize; 2] {
        [self.product, self.epilogue.inputs.len()]
    }
}

impl Operation for FusedGemm {
    fn signature(&self) -> Signature {
        let (mut signature, [a, b, _]) = (self.epilogue.signature(), self.gemm.arrays());
        signature.kind = Kind::fused(signature.kind.element);
        signature.inputs[self.product] = a;
        signature.inputs.push(b);
        signature.work += self.gemm.signature().work;
        signature
    }

    fn program_key(&self) -> u64 {
        digest(&(self.gemm, self.product, self.epilogue.program_key()))
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        let operands = self.operands().map(|input| call.inputs[input]);
        let mut product = [HostBuffer::zeroed(self.gemm.arrays()[2].bytes())?];
        self.gemm.host(&mut HostCall::new(&operands, &mut product, call.interrupt))?;
        let mut inputs = call.inputs[..self.epilogue.inputs.len()].to_vec();
        inputs[self.product] = &product[0];
        let mut epilogue = HostCall::new(&inputs, call.outputs, call.interrupt);
        self.epilogue.host(&mut epilogue).map(|()| call.flags = epilogue.flags)
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        trial.generate(Trial::ordinary, |trial, input| {
            if !self.operands().contains(&input) {
                return trial.edges(input);
            }
            // A product that may hold NA is not fused.
            let ties = trial.ties(input);
            trial.plant(ties, &NOT_FINITE[..4])
        })
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::fused(self, sample)
    }
}
