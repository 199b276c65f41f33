//! Sorting, and what follows from it: orders, ranks, order statistics and searches.

mod check;
mod host;
mod key;

use crate::cache::digest;
use crate::check::Sample;
use crate::trial::Trial;
use crate::{Array, Element, HostCall, Kind, Operation, Result, Signature};
use serde::{Deserialize, Serialize};

crate::named! {
    /// What a sort gives. Positions and ranks count from 1, within their column.
    pub enum Outcome {
        /// A missing one is NA, even if it was NaN.
        Values = "values",
        Order = "order",
        /// For each element, the position of the first that equals it. NA is not NaN here.
        FirstEqual = "first equal",
        /// Ranks, under R's names for the rules on ties. Missing elements never tie.
        AverageRank = "average",
        FirstRank = "first",
        LastRank = "last",
        MinRank = "min",
        MaxRank = "max",
    }
}

/// Sorts each column by itself. Equal elements keep their order, and missing ones come last.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sort {
    pub element: Element,
    pub rows: usize,
    pub cols: usize,
    pub decreasing: bool,
    /// Only for an order, or for ranks that are not kept missing.
    pub missing_first: bool,
    /// Whether the rank of a missing element is NA.
    pub keeps_missing: bool,
    pub gives: Outcome,
    /// The type of average ranks.
    pub fractions: Element,
}

impl Sort {
    pub fn new(element: Element, rows: usize, cols: usize, gives: Outcome) -> Self {
        let ([decreasing, missing_first, keeps_missing], fractions) = ([false; 3], Element::Float);
        Self { element, rows, cols, decreasing, missing_first, keeps_missing, gives, fractions }
    }

    pub fn result(&self) -> Element {
        match self.gives {
            Outcome::Values => self.element,
            Outcome::AverageRank => self.fractions,
            _ => Element::Integer,
        }
    }

    /// The bytes of a key with, unless only values are wanted, its position.
    pub fn entry_bytes(&self) -> usize {
        self.element.size() + if self.gives == Outcome::Values { 0 } else { 4 }
    }
}

impl Operation for Sort {
    fn signature(&self) -> Signature {
        let Self { rows, cols, .. } = *self;
        let array = |element| Array { element, rows, cols, is_matrix: cols > 1 };
        let [input, output] = [self.element, self.result()].map(array);
        let kind = Kind::new("sort", self.element.max(self.result()));
        let work = 64.0 * input.length() as f64 * f64::from(self.rows.ilog2() + 2);
        let workspace = input.length() * self.entry_bytes() * 7 / 2;
        Signature {
            workspace,
            makes_na: true,
            ..Signature::new(kind, vec![input], vec![output], work)
        }
    }

    fn program_key(&self) -> u64 {
        digest(&(self.element, self.gives == Outcome::Values, self.result()))
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        host::sort(self, call)
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        trial.generate(Trial::ordinary, Trial::edges)
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::sort(self, sample)
    }
}

/// The elements that would stand at some positions of each column, if it were sorted. The second
/// input has `count` positions for each column. The result is NA for one that is NA or outside.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OrderStatistics {
    pub element: Element,
    pub rows: usize,
    pub cols: usize,
    pub count: usize,
    /// Otherwise all results are NA for a column that has a missing element.
    pub skip_missing: bool,
}

impl OrderStatistics {
    /// Whether a device does better to find each by itself, in one work-group, than to sort.
    pub fn are_few(&self) -> bool {
        let longest = if self.cols * self.count < 64 { 1 << 15 } else { 1 << 22 };
        self.count <= 4 && (256..=longest).contains(&self.rows)
    }

    /// Whether a device that cuts long loops short must sort all the same.
    pub fn is_long(&self) -> bool {
        self.rows > 1 << 17
    }

    pub fn sort(&self) -> Sort {
        Sort::new(self.element, self.rows, self.cols, Outcome::Values)
    }
}

impl Operation for OrderStatistics {
    fn signature(&self) -> Signature {
        let mut signature = self.sort().signature();
        signature.kind.name = "quantile";
        signature.workspace *= usize::from(!self.are_few() || self.is_long());
        signature.inputs.push(Array::matrix(Element::Integer, self.count, self.cols));
        signature.outputs = vec![Array::matrix(self.element, self.count, self.cols)];
        signature
    }

    fn program_key(&self) -> u64 {
        digest(&(self.element, self.are_few(), self.is_long()))
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        host::order_statistics(self, call)
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        let mut inputs = trial.generate(Trial::ordinary, Trial::edges);
        let mut positions = trial.draw(1, |random| random.usize(1..=self.rows) as f64);
        if let [first, second, ..] = &mut positions[..] {
            *second = *first + 1.0;
        }
        inputs[1] = trial.plant(positions, &[f64::NAN, self.rows as f64]);
        inputs
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::order_statistics(self, sample)
    }
}

/// For each of `length` elements, how many of the sorted `breaks` in the second input it has
/// reached or, with `left_open`, passed. That is NA for a missing element.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub element: Element,
    pub length: usize,
    pub breaks: usize,
    pub left_open: bool,
}

impl Operation for Search {
    fn signature(&self) -> Signature {
        let inputs = [self.length, self.breaks].map(|length| Array::vector(self.element, length));
        let (kind, output) =
            (Kind::new("findInterval", self.element), Array::vector(Element::Integer, self.length));
        let work = 32.0 * self.length as f64 * f64::from(self.breaks.ilog2() + 4);
        Signature { makes_na: true, ..Signature::new(kind, inputs.into(), vec![output], work) }
    }

    fn program_key(&self) -> u64 {
        self.element as u64
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        host::search(self, call)
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        let mut inputs = trial.generate(Trial::ordinary, Trial::edges);
        inputs[1].iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = 0.0);
        inputs[1].sort_by(f64::total_cmp);
        inputs
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::search(self, sample)
    }
}
