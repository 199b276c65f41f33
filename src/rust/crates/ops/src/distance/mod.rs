//! Distances between the rows of two matrices.

mod check;
mod host;

use crate::cache::digest;
use crate::check::Sample;
use crate::trial::Trial;
use crate::{Array, Element, HostCall, Kind, Operation, Result, Signature, with_real};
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
            // The products and lengths must be the true ones.
            let (x, y, m) = ((&inputs[0], self.m), (&inputs[1], self.n), self.m);
            let dot =
                |(x, m): (&Vec<f64>, usize), i: usize, (y, n): (&Vec<f64>, usize), j: usize| {
                    let stored = |number| self.element.round(number);
                    (0..self.k).map(|k| stored(x[i + k * m]) * stored(y[j + k * n])).sum::<f64>()
                };
            let products = (0..m * self.n).map(|at| dot(x, at % m, y, at / m)).collect();
            let [of_x, of_y] = [x, y].map(|z| (0..z.1).map(|row| dot(z, row, z, row)).collect());
            inputs.splice(2.., [products, of_x, of_y]);
        }
        inputs
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::distances(self, sample)
    }
}
