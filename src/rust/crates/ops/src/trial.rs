//! Inputs for the trials that every new program must pass. They are the same every time.

use crate::{Array, Element, Scalar};
use fastrand::Rng;

/// Each trial runs on the first two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrialData {
    /// Finite numbers with all their digits.
    Plain,
    /// Ties, Inf, NaN and NA.
    Special,
    /// Numbers of all sizes, for tasks that call a device's mathematical library.
    Scattered,
}

pub const NOT_FINITE: [f64; 5] =
    [f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, f64::NA];
const EDGES: [f64; 9] = [0.0, -0.0, 1.0, -1.0, 2.0, 3.0, 0.5, 1.5, -2.5];
const INTEGER_EDGES: [f64; 8] = [f64::NA, 0.0, 1.0, -1.0, 2.0, -7.0, 46341.0, i32::MAX as f64];

pub struct Trial<'a> {
    pub data: TrialData,
    inputs: &'a [Array],
    random: Rng,
}

impl<'a> Trial<'a> {
    pub(crate) fn new(data: TrialData, inputs: &'a [Array]) -> Self {
        Self { data, inputs, random: Rng::with_seed(1954) }
    }

    /// All inputs, from one of two generators according to the kind of data.
    pub fn generate(
        &mut self,
        plain: impl Fn(&mut Self, usize) -> Vec<f64>,
        special: impl Fn(&mut Self, usize) -> Vec<f64>,
    ) -> Vec<Vec<f64>> {
        let count = self.inputs.len();
        let generate = |input: usize| match self.data {
            TrialData::Scattered if self.inputs[input].element.is_real() => self.scattered(input),
            TrialData::Special => special(self, input),
            _ => plain(self, input),
        };
        (0..count).map(generate).collect()
    }

    /// As many numbers as an input has.
    pub fn draw(&mut self, input: usize, mut number: impl FnMut(&mut Rng) -> f64) -> Vec<f64> {
        (0..self.inputs[input].length()).map(|_| number(&mut self.random)).collect()
    }

    /// Reals are mostly small and positive, where most functions have values. Integers may serve
    /// as subscripts, so they do not repeat.
    pub fn ordinary(&mut self, input: usize) -> Vec<f64> {
        let (element, mut count) = (self.inputs[input].element, 0.0);
        let mut numbers = self.draw(input, |random| match element {
            Element::Logical => random.bool().into(),
            Element::Integer => {
                count += 1.0;
                count
            }
            _ => (1.25 * random.f64() - 0.25) * [1.0, 4.0][random.usize(..2)],
        });
        self.random.shuffle(&mut numbers);
        numbers
    }

    /// A library takes another path for each range of sizes. Half lie where functions still change
    /// much.
    fn scattered(&mut self, input: usize) -> Vec<f64> {
        self.draw(input, |random| {
            let decades = [3.0, 30.0][random.usize(..2)] * (1.5 * random.f64() - 0.5);
            10_f64.powf(decades) * [1.0, -1.0][random.usize(..2)]
        })
    }

    /// Small whole numbers.
    pub fn ties(&mut self, input: usize) -> Vec<f64> {
        let range = if self.inputs[input].element == Element::Logical { 0..=1 } else { -3..=3 };
        self.draw(input, |random| random.i8(range.clone()).into())
    }

    /// Nothing but edge cases, for a task in which each result has its own few elements.
    pub fn edges(&mut self, input: usize) -> Vec<f64> {
        let edges = match self.inputs[input].element {
            Element::Logical => vec![0.0, 1.0, f64::NA],
            Element::Integer => INTEGER_EDGES.into(),
            _ => [&NOT_FINITE[1..], &EDGES].concat(),
        };
        self.draw(input, |random| edges[random.usize(..edges.len())])
    }

    /// Ties and a few that are not finite, for a task that sums: there one NaN hides all else.
    pub fn few_edges(&mut self, input: usize) -> Vec<f64> {
        let ties = self.ties(input);
        self.plant(ties, &NOT_FINITE)
    }

    /// Puts each of `edges` once among the last quarter of `numbers`.
    pub fn plant(&mut self, mut numbers: Vec<f64>, edges: &[f64]) -> Vec<f64> {
        let length = numbers.len();
        let mut indices =
            Vec::from_iter(length - (length / 4).max(edges.len()).min(length)..length);
        self.random.shuffle(&mut indices);
        indices.into_iter().zip(edges).for_each(|(index, &edge)| numbers[index] = edge);
        numbers
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map::{Map, Margin, Reduction, Sink};
    use crate::{Task, gemm::Gemm, trial_buffers};

    #[test]
    fn special_trials_hold_inf_nan_na_and_ties() {
        let map = Map::cast(Element::Float, Element::Float, 300);
        let scan = Map { sink: Sink::Scan(Reduction::Max, Margin::All), ..map.clone() };
        for task in [Task::Map(map), Task::Map(scan), Gemm::new(Element::Float, 20, 20, 15).into()]
        {
            let inputs = trial_buffers(&task, TrialData::Special).unwrap();
            let numbers = Vec::from_iter(inputs[0].numbers(Element::Float));
            let count = |holds: fn(&f64) -> bool| numbers.iter().filter(|x| holds(x)).count();
            assert!(count(|x| x.is_na()) > 0 && count(|x| x.is_nan() && !x.is_na()) > 0);
            assert!(count(|&x| x == f64::INFINITY) > 1 && count(|&x| x == f64::NEG_INFINITY) > 0);
            assert!(count(|&x| x == 2.0) > 1);
        }
    }
}
