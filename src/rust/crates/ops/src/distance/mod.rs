//! Distances between the rows of two matrices.

mod check;
mod host;
mod nearest;

use crate::cache::digest;
use crate::check::Sample;
use crate::trial::Trial;
use crate::{Array, Element, HostCall, Kind, Operation, Result, Signature, with_real};
pub use nearest::Nearest;
use serde::{Deserialize, Serialize};

crate::named! {
    pub enum Metric {
        Euclidean = "euclidean",
        SquaredEuclidean = "sqEuclidean",
        Manhattan = "manhattan",
        Maximum = "maximum",
    }
}

/// Between the rows of X (`m` x `k`) and of Y (`n` x `k`). Missing differences are left out, and
/// a sum is scaled up to make up for them. A direct sum rounds as base R's does, so ties stay ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Distances {
    pub element: Element,
    pub metric: Metric,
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

    /// The first row that column `col` has in the output, and its index there.
    fn column(&self, col: usize) -> (usize, usize) {
        if self.packed { (col + 1, col * self.m - col * (col + 1) / 2) } else { (0, col * self.m) }
    }
}

/// For a trial: the true products of the rows of two matrices, and each one's squared lengths.
fn products_and_lengths(element: Element, [x, y]: [&[f64]; 2], k: usize) -> [Vec<f64>; 3] {
    let entry = |z: &[f64], row: usize, col: usize| element.round(z[row + col * (z.len() / k)]);
    let dot = |x, i, y, j| (0..k).map(|col| entry(x, i, col) * entry(y, j, col)).sum::<f64>();
    let (m, n) = (x.len() / k, y.len() / k);
    let [of_x, of_y] = [x, y].map(|z| (0..z.len() / k).map(|row| dot(z, row, z, row)).collect());
    [(0..m * n).map(|at| dot(x, at % m, y, at / m)).collect(), of_x, of_y]
}

impl Operation for Distances {
    fn signature(&self) -> Signature {
        let Self { element, m, n, k, .. } = *self;
        let matrix = |(rows, cols)| Array::matrix(element, rows, cols);
        let mut inputs = [(m, k), (n, k), (m, n), (m, 1), (n, 1)].map(matrix).to_vec();
        inputs.truncate(if self.uses_products { 5 } else { 2 });
        let output =
            if self.packed { Array::vector(element, m * (m - 1) / 2) } else { matrix((m, n)) };
        let (kind, work) = (Kind::new("distance", element), (m * n) as f64 * (128 + 8 * k) as f64);
        Signature { makes_na: true, ..Signature::new(kind, inputs, vec![output], work) }
    }

    fn program_key(&self) -> u64 {
        digest(&(self.element, self.metric, self.uses_products))
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        with_real!(self.element, T => host::distances::<T>(self, call))
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        let mut inputs = trial.generate(Trial::ordinary, Trial::few_edges);
        if self.uses_products {
            let made = products_and_lengths(self.element, [&inputs[0], &inputs[1]], self.k);
            inputs.splice(2.., made);
        }
        inputs
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::distances(self, sample)
    }
}
