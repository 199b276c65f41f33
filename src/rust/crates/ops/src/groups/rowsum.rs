//! Sums by group that read each column in order, where the groups are few.

use super::SHARE;
use crate::buffer::{narrow, widen};
use crate::check::Sample;
use crate::map::{Accumulator, Estimate, Reduction, Tally};
use crate::trial::Trial;
use crate::{Array, Element, HostCall, Kind, Operation, Result, Scalar, Signature};
use crate::{WarningFlags, cut, parallel};
use serde::{Deserialize, Serialize};

const BLOCK: usize = 512;

/// Sums each column over each group of its rows, into a `groups` x `cols` matrix. The second input
/// has each row's group, from 1; a row with any other code is in none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rowsum {
    pub element: Element,
    pub skip_missing: bool,
    pub rows: usize,
    pub cols: usize,
    pub groups: usize,
}

impl Rowsum {
    pub fn result(&self) -> Element {
        Reduction::Sum.result_type(self.element)
    }

    fn sums(&self, column: &[u8], codes: &[i32]) -> Vec<f64> {
        let (mut totals, mut numbers) = (vec![Accumulator::default(); self.groups], [0.0; BLOCK]);
        for (block, codes) in column.chunks(BLOCK * self.element.size()).zip(codes.chunks(BLOCK)) {
            Accumulator::add_by_code(&mut totals, widen(self.element, block, &mut numbers), codes);
        }
        let finish = |total: Accumulator| {
            total.finish(Reduction::Sum, self.element, self.skip_missing, &mut WarningFlags(0))
        };
        totals.into_iter().map(finish).collect()
    }
}

impl Operation for Rowsum {
    fn signature(&self) -> Signature {
        let Self { element, rows, cols, groups, .. } = *self;
        let inputs =
            vec![Array::matrix(element, rows, cols), Array::vector(Element::Integer, rows)];
        let (kind, output) =
            (Kind::new("rowsum", element), Array::matrix(self.result(), groups, cols));
        let work = 128.0 * ((rows + groups) * cols) as f64;
        // A place for each row, and some accumulators for each column.
        let workspace = 3 * rows + cols * rows.max(1 << 14);
        Signature { makes_na: true, workspace, ..Signature::new(kind, inputs, vec![output], work) }
    }

    fn program_key(&self) -> u64 {
        self.element as u64
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        let (x, codes) = (call.inputs[0].bytes(), call.input::<i32>(1));
        let [height, depth] = [self.rows * self.element.size(), self.groups * self.result().size()];
        let width = SHARE.div_ceil(self.rows);
        let shares =
            cut(0..self.cols, width).zip(call.outputs[0].bytes_mut().chunks_mut(width * depth));
        parallel::try_for_each(shares, usize::MAX, call.interrupt, |(cols, out)| {
            for (col, out) in cols.zip(out.chunks_mut(depth)) {
                narrow(self.result(), &self.sums(&x[col * height..][..height], codes), out);
            }
        })
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        let mut inputs = trial.generate(Trial::ordinary, Trial::few_edges);
        let codes = trial.draw(1, |random| random.usize(..self.groups + 2) as f64);
        inputs[1] = trial.plant(codes, &[f64::NA]);
        inputs
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        let entries = sample.entries(self.groups, self.cols);
        let results = Vec::from_iter(entries.iter().map(|(group, col)| group + col * self.groups));
        let depth = sample.checked_depth(2, &results, self.rows, 1 << 12)?;
        let codes = sample.block(1, &(0..depth, 0..1))?;
        let mut is_conclusive = false;
        for ((group, col), result) in entries.into_iter().zip(results) {
            let mut tally = Tally::new(Reduction::Sum, self.element, self.result());
            for row in (0..depth).filter(|&row| codes.elements::<i32>()[row] as usize == group + 1)
            {
                tally.add(Estimate::exact(sample.entry(0, row, col)?, self.element));
            }
            is_conclusive |= tally.check(self.skip_missing, sample.at(2, result)?)?;
        }
        Ok(is_conclusive)
    }
}
