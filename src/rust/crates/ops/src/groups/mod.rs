//! Counts and reductions by group. Their host answers and checks are short enough to stand here.

mod rowsum;

use crate::cache::digest;
use crate::check::{Sample, compare};
use crate::map::{Accumulator, Estimate, Reduction, Tally};
use crate::trial::{Trial, TrialData};
use crate::{Array, Element, HostCall, Kind, Operation, Result, Scalar, Signature};
use crate::{WarningFlags, cut, parallel, with_scalar};
pub use rowsum::Rowsum;
use serde::{Deserialize, Serialize};

/// Elements that are worth a thread.
const SHARE: usize = 1 << 16;

/// How often each of 1 to `bins` occurs among `length` integers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tabulate {
    pub length: usize,
    pub bins: usize,
}

impl Tabulate {
    fn count(&self, codes: &[i32], counts: &mut [i32]) {
        for &code in codes {
            if let Some(count) = counts.get_mut((code as usize).wrapping_sub(1)) {
                *count += 1;
            }
        }
    }
}

impl Operation for Tabulate {
    fn signature(&self) -> Signature {
        let [input, output] = [self.length, self.bins].map(|n| Array::vector(Element::Integer, n));
        let work = 64.0 * (self.length + self.bins) as f64;
        Signature::new(Kind::new("tabulate", Element::Integer), vec![input], vec![output], work)
    }

    fn program_key(&self) -> u64 {
        0
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        self.count(call.input(0), call.output());
        Ok(())
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        let plain =
            |trial: &mut Trial, _| trial.draw(0, |random| random.usize(..self.bins + 2) as f64);
        trial.generate(plain, Trial::edges)
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        let blocks = sample.squares(self.bins, 1, 1024);
        let bins = Vec::from_iter(blocks.into_iter().flat_map(|(bins, _)| bins));
        let depth = sample.checked_depth(1, &bins, self.length, SHARE)?;
        let mut counts = vec![0; self.bins];
        self.count(sample.block(0, &(0..depth, 0..1))?.elements(), &mut counts);
        bins.into_iter()
            .try_for_each(|bin| compare(sample.at(1, bin)?, counts[bin].into(), 0.0))?;
        Ok(true)
    }
}

/// Reduces each column over each group of its rows, into a `groups` x `cols` matrix. The second
/// input lists the rows, from 1, group by group; the third says where in that list each group ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReduceGroups {
    pub element: Element,
    pub reduction: Reduction,
    pub skip_missing: bool,
    pub rows: usize,
    pub cols: usize,
    pub groups: usize,
}

impl ReduceGroups {
    pub fn result(&self) -> Element {
        self.reduction.result_type(self.element)
    }

    fn reduce<T: Scalar>(&self, column: &[T], rows: &[i32], numbers: &mut [f64]) -> f64 {
        let mut total = Accumulator::default();
        for rows in rows.chunks(numbers.len()) {
            let pairs = numbers.iter_mut().zip(rows);
            pairs.for_each(|(number, &row)| *number = column[row as usize - 1].to_double());
            total.absorb_along(self.reduction, &numbers[..rows.len()], 0);
        }
        total.finish(self.reduction, self.element, self.skip_missing, &mut WarningFlags(0))
    }
}

impl Operation for ReduceGroups {
    fn signature(&self) -> Signature {
        let Self { element, rows, cols, groups, .. } = *self;
        let mut inputs = vec![Array::matrix(element, rows, cols)];
        inputs.extend([rows, groups].map(|length| Array::vector(Element::Integer, length)));
        let (kind, output) =
            (Kind::new("reduction by group", element), Array::matrix(self.result(), groups, cols));
        let work = 256.0 * ((rows + groups) * cols) as f64;
        Signature { makes_na: true, ..Signature::new(kind, inputs, vec![output], work) }
    }

    fn program_key(&self) -> u64 {
        digest(&(self.element, self.reduction))
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        let Self { rows, groups, .. } = *self;
        let (x, order, ends) = (call.inputs[0].bytes(), call.input::<i32>(1), call.input::<i32>(2));
        let (share, size) = ((SHARE * groups).div_ceil(rows), self.result().size());
        let outputs = call.outputs[0].bytes_mut().chunks_mut(share * size);
        let shares = cut(0..groups * self.cols, share).zip(outputs);
        parallel::try_for_each(shares, usize::MAX, call.interrupt, |(results, out)| {
            let mut numbers = [0.0; 256];
            let results = results.map(|result| {
                let (group, col) = (result % groups, result / groups);
                let start = group.checked_sub(1).map_or(0, |before| ends[before]);
                let members = &order[start as usize..ends[group] as usize];
                with_scalar!(self.element, T => {
                    let column = &bytemuck::cast_slice::<u8, T>(x)[col * rows..][..rows];
                    self.reduce(column, members, &mut numbers)
                })
            });
            crate::buffer::narrow(self.result(), &Vec::from_iter(results), out);
        })
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        let x = match trial.data {
            TrialData::Special => trial.few_edges(0),
            _ if self.reduction == Reduction::Prod => {
                trial.draw(0, |random| 0.8 + 0.4 * random.f64())
            }
            _ => trial.ordinary(0),
        };
        // The first group is empty, the last is long, and a few rows are in none.
        let end = |group: usize| (self.rows - 2) * group.pow(3) / (self.groups - 1).pow(3);
        vec![x, trial.ordinary(1), (0..self.groups).map(|group| end(group) as f64).collect()]
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        let entries = sample.entries(self.groups, self.cols);
        let results = Vec::from_iter(entries.iter().map(|(group, col)| group + col * self.groups));
        let depth = sample.checked_depth(3, &results, self.rows, 32)?;
        let mut is_conclusive = false;
        for ((group, col), result) in entries.into_iter().zip(results) {
            let start = group.checked_sub(1).map_or(Ok(0.0), |before| sample.at(2, before))?;
            let mut tally = Tally::new(self.reduction, self.element, self.result());
            for member in (start as usize..sample.at(2, group)? as usize).take(depth) {
                let row = sample.at(1, member)? as usize - 1;
                tally.add(Estimate::exact(sample.entry(0, row, col)?, self.element));
            }
            is_conclusive |= tally.check(self.skip_missing, sample.at(3, result)?)?;
        }
        Ok(is_conclusive)
    }
}
