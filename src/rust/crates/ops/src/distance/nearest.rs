//! The nearest rows, without all distances being stored.

use super::{Metric, host};
use crate::cache::digest;
use crate::check::{Sample, compare, ensure};
use crate::trial::Trial;
use crate::{Array, Element, HostCall, Kind, Operation, Real, Result, Scalar, Signature};
use crate::{cut, parallel, with_real};
use std::collections::BinaryHeap;
use std::sync::Mutex;

/// For each row of X (`m` x `k`), the `count` nearest rows of Y (`n` x `k`): their indices and
/// their distances, each `m` x `count`. Distances are the direct sums of
/// [`Distances`](super::Distances). Ties go to the lower index, NA is the farthest, and a place
/// that no row fills is NA in both.
///
/// Only `width` rows of Y are searched, after the first `start`. The third and fourth inputs are
/// the outputs for those earlier rows.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Nearest {
    pub element: Element,
    pub metric: Metric,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub count: usize,
    pub start: usize,
    pub width: usize,
    /// The row of Y, from 1, that is the first of X, or 0. No row is its own neighbour.
    pub own_row: usize,
    /// There are three more inputs: for X and Y less a common centre, the products of their rows
    /// (`m` x `width`) and the squared lengths of all. They rule most rows out, without a sum.
    pub uses_products: bool,
}

/// The bits of a distance and an index from 1, which are in the order of nearness.
type Neighbour = (u64, u32);

impl Nearest {
    /// The most by which products may miss a squared distance, as a share of the squared lengths.
    pub fn doubt(&self) -> f64 {
        4.0 * (self.k + 8) as f64 * self.element.limits()[0]
    }

    fn is_own(&self, row: usize, col: usize) -> bool {
        self.own_row > 0 && self.own_row + row == col + 1
    }

    fn search<T: Real + Into<f64>>(&self, call: &mut HostCall) -> Result<()> {
        let Self { metric, m, n, k, count, start, .. } = *self;
        let [x, y, earlier] = [0, 1, 3].map(|input| call.input::<T>(input));
        let (indices, [epsilon, smallest, _]) = (call.input::<i32>(2), self.element.limits());
        let products = self.uses_products.then(|| [4, 5, 6].map(|input| call.input::<T>(input)));
        // A sum beyond this cannot be that of a distance up to the farthest in a heap.
        let limit = |heap: &BinaryHeap<Neighbour>| {
            let farthest = f64::from_bits(heap.peek().expect("it is never empty").0);
            let total = if metric == Metric::Euclidean { farthest * farthest } else { farthest };
            total * (1.0 + 4.0 * epsilon) + smallest / epsilon
        };
        let [first, second] = &mut *call.outputs else { unreachable!("there are two outputs") };
        let outputs = Mutex::new((first.elements_mut::<i32>(), second.elements_mut::<T>()));
        let band =
            (m / parallel::threads()).min((1 << 28) / (self.width * k)).clamp(8, host::BLOCK);
        parallel::try_for_each(cut(0..m, band), usize::MAX, call.interrupt, |rows| {
            // R's own NA has other bits than ours.
            let distance = |at: usize| {
                Some(earlier[at].to_double()).filter(|x| !x.is_nan()).unwrap_or(f64::NA)
            };
            let known = |at: usize| (distance(at).to_bits(), indices[at] as u32);
            let heap = |row| BinaryHeap::from_iter((0..count).map(|place| known(row + place * m)));
            let mut heaps = Vec::from_iter(rows.clone().map(heap));
            let (mut limits, mut totals) =
                (Vec::from_iter(heaps.iter().map(limit)), vec![0.0; rows.len()]);
            for col in start..start + self.width {
                if let Some([products, x_lengths, y_lengths]) = products {
                    let products = &products[(col - start) * m..][rows.clone()];
                    let pairs = products.iter().zip(&x_lengths[rows.clone()]);
                    for (total, (&product, &length)) in totals.iter_mut().zip(pairs) {
                        let lengths = length.into() + y_lengths[col].into();
                        *total = lengths - 2.0 * product.into() - self.doubt() * lengths;
                    }
                } else {
                    totals.fill(0.0);
                    host::add_terms(
                        metric,
                        [(&x[rows.start..], m), (&y[col..], n)],
                        k,
                        &mut totals,
                    );
                }
                for (at, row) in rows.clone().enumerate() {
                    if totals[at] > limits[at] || self.is_own(row, col) {
                        continue;
                    }
                    let gap = |depth: usize| {
                        x[row + depth * m].to_double() - y[col + depth * n].to_double()
                    };
                    let distance = self.element.round(host::directly(metric, (0..k).map(gap)));
                    let mut farthest = heaps[at].peek_mut().expect("it is never empty");
                    *farthest = (*farthest).min((distance.to_bits(), col as u32 + 1));
                    drop(farthest);
                    limits[at] = limit(&heaps[at]);
                }
            }
            let (indices, distances) = &mut *outputs.lock().expect("no thread panics");
            for (row, heap) in rows.zip(heaps) {
                for (place, (distance, index)) in heap.into_sorted_vec().into_iter().enumerate() {
                    indices[row + place * m] = index as i32;
                    distances[row + place * m] = T::from_double(f64::from_bits(distance));
                }
            }
        })
    }

    /// The neighbours must be in order and have their true distances, and no row that is looked at
    /// may be nearer than the last without being among them.
    fn check_row(&self, row: usize, sample: &mut Sample) -> Result<()> {
        let [epsilon, smallest, largest] = self.element.limits();
        let tolerance = |distance: f64| match distance > largest / 4.0 {
            true => f64::INFINITY,
            false => 4.0 * (self.k + 4) as f64 * (epsilon * distance + smallest.sqrt()),
        };
        let mut line = |buffer, row: usize, cols, element| -> Result<Vec<f64>> {
            Ok(sample.block(buffer, &(row..row + 1, 0..cols))?.numbers(element).collect())
        };
        let (output, own) =
            (if self.uses_products { 7 } else { 4 }, line(0, row, self.k, self.element)?);
        let earlier = line(2, row, self.count, Element::Integer)?;
        let indices = line(output, row, self.count, Element::Integer)?;
        let distances = line(output + 1, row, self.count, self.element)?;
        let neighbours = distances.iter().zip(&indices).map(|(d, i)| (d.to_bits(), i.to_bits()));
        ensure(neighbours.is_sorted(), "neighbours out of order")?;

        let ends = indices.iter().chain(&earlier).filter(|index| !index.is_nan());
        let mut cols = Vec::from_iter(ends.map(|&index| (index as usize).wrapping_sub(1)));
        ensure(cols.iter().all(|&col| col < self.n), "a neighbour that does not exist")?;
        sample.random.shuffle(&mut cols);
        cols.truncate(if sample.is_trial() { usize::MAX } else { 16 });
        let others = sample.squares(self.width, 1, 8).into_iter().flat_map(|(cols, _)| cols);
        cols.extend(others.map(|col| self.start + col).filter(|&col| !self.is_own(row, col)));
        for col in cols {
            let other = sample.block(1, &(col..col + 1, 0..self.k))?;
            let gaps = own.iter().zip(other.numbers(self.element)).map(|(x, y)| x - y);
            let (expected, last) = (host::directly(self.metric, gaps), distances[self.count - 1]);
            if let Some(place) = indices.iter().position(|&index| index == (col + 1) as f64) {
                compare(distances[place], expected, tolerance(expected))?;
            } else {
                let is_nearer =
                    expected + tolerance(expected) < last || indices[self.count - 1].is_nan();
                ensure(!is_nearer, "neighbours that lack a nearer row")?;
            }
        }
        Ok(())
    }
}

impl Operation for Nearest {
    fn signature(&self) -> Signature {
        let Self { element, m, n, k, count, width, .. } = *self;
        let matrix = |(rows, cols)| Array::matrix(element, rows, cols);
        let outputs = vec![Array::matrix(Element::Integer, m, count), matrix((m, count))];
        let mut inputs = [&[(m, k), (n, k)].map(matrix), &outputs[..]].concat();
        if self.uses_products {
            inputs.extend([(m, width), (m, 1), (n, 1)].map(matrix));
        }
        let work = (m * width) as f64 * if self.uses_products { 64.0 } else { (8 + 6 * k) as f64 };
        let workspace = outputs.iter().map(Array::bytes).sum();
        let kind = Kind::new("search for neighbours", element);
        Signature { makes_na: true, workspace, ..Signature::new(kind, inputs, outputs, work) }
    }

    fn program_key(&self) -> u64 {
        digest(&(self.element, self.metric, self.uses_products))
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        with_real!(self.element, T => self.search::<T>(call))
    }

    /// No earlier row is known but the first of Y.
    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        let Self { element, m, n, k, .. } = *self;
        let mut inputs = trial.generate(Trial::ordinary, Trial::few_edges);
        inputs[2..4].iter_mut().for_each(|earlier| earlier.fill(f64::NA));
        for row in 0..m {
            let gap =
                |at| element.round(inputs[0][row + at * m]) - element.round(inputs[1][at * n]);
            let distance = host::directly(self.metric, (0..k).map(gap));
            (inputs[2][row], inputs[3][row]) = (1.0, distance);
        }
        if self.uses_products {
            let mut made = super::products_and_lengths(element, [&inputs[0], &inputs[1]], k);
            made[0] = made[0][self.start * m..][..self.width * m].into();
            inputs.splice(4.., made);
        }
        inputs
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        let rows = sample.entries(self.m, 1).into_iter();
        rows.into_iter().try_for_each(|(row, _)| self.check_row(row, sample)).map(|()| true)
    }
}
