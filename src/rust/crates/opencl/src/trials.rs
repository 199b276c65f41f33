//! The inputs of the trials by which a program is proven. They are the same every time.

use crate::oracle::element_at;
use fastrand::Rng;
use ops::{
    Block, Distances, Element, Factor, Fold, Map, Method, Product, Result, Scalar, Sink, Task,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    /// Finite numbers with all their digits.
    Plain,
    /// Ties, Inf, NaN and NA.
    Special,
}

const NOT_FINITE: [f64; 5] = [f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, f64::NA];
const EDGES: [f64; 9] = [0.0, -0.0, 1.0, -1.0, 2.0, 3.0, 0.5, 1.5, -2.5];
const INTEGER_EDGES: [f64; 8] = [f64::NA, 0.0, 1.0, -1.0, 2.0, -7.0, 46341.0, i32::MAX as f64];

fn plain(task: &Task, element: Element, length: usize, random: &mut Rng) -> Vec<f64> {
    let is_product = matches!(
        task,
        Task::Map(Map {
            sink: Sink::Reduce { fold: Fold::Product, .. } | Sink::Scan(Fold::Product),
            ..
        })
    );
    let mut numbers = Vec::from_iter((1..=length).map(|place| match element {
        Element::Logical => random.bool().into(),
        Element::Integer if is_product => [1.0, -1.0, 1.0, 2.0][random.usize(..4)],
        // Integers may serve as subscripts, which must not repeat.
        Element::Integer => place as f64,
        // Near 1 in size, so that their product stays in range.
        _ if is_product => (0.5 * random.f64() - 0.25).exp() * [1.0, 1.0, -1.0][random.usize(..3)],
        // Of like sizes, as a split product needs them.
        _ if matches!(task, Task::Product(_)) => {
            (0.5 + random.f64()) * [1.0, -1.0][random.usize(..2)]
        }
        // Mostly small and positive, where most functions have values.
        _ => (1.25 * random.f64() - 0.25) * [1.0, 4.0][random.usize(..2)],
    }));
    random.shuffle(&mut numbers);
    numbers
}

/// For a task in which each result has its own few elements, so that every pair of edges can meet.
fn all_edges(element: Element, length: usize, random: &mut Rng) -> Vec<f64> {
    let edges = match element {
        Element::Logical => vec![0.0, 1.0, f64::NA],
        Element::Integer => INTEGER_EDGES.into(),
        _ => [&NOT_FINITE[1..], &EDGES].concat(),
    };
    (0..length).map(|_| edges[random.usize(..edges.len())]).collect()
}

/// For a task that sums, where one NaN would hide all else: `spoilers` come once each, near the
/// end.
fn few_edges(mut numbers: Vec<f64>, spoilers: &[f64], random: &mut Rng) -> Vec<f64> {
    let length = numbers.len();
    let mut places = Vec::from_iter(length - (length / 4).max(spoilers.len()).min(length)..length);
    random.shuffle(&mut places);
    places.into_iter().zip(spoilers).for_each(|(place, &spoiler)| numbers[place] = spoiler);
    numbers
}

fn special(
    task: &Task,
    input: usize,
    element: Element,
    length: usize,
    random: &mut Rng,
) -> Vec<f64> {
    let range = if element == Element::Logical { 0..=1 } else { -3..=3 };
    let ties = Vec::from_iter((0..length).map(|_| f64::from(random.i8(range.clone()))));
    match task {
        Task::Map(Map { sink: Sink::Scatter { .. }, .. }) if element == Element::Integer => {
            few_edges(plain(task, element, length, random), &[f64::NA], random)
        }
        Task::Map(Map { sink: Sink::Store | Sink::Scatter { .. }, .. })
        | Task::Transpose { .. } => all_edges(element, length, random),
        // A product that may hold NA is not fused.
        Task::Fused(fused) if input == fused.input || input == fused.map.inputs.len() => {
            few_edges(ties, &NOT_FINITE[..4], random)
        }
        Task::Fused(_) => all_edges(element, length, random),
        Task::Factor(factor) if factor.is_spectral() => ties,
        Task::Factor(factor) if input + 1 < factor.input_lengths().len() => ties,
        // The last element spoils only the last results.
        Task::Factor(_) => [&ties[1..], &[f64::NAN]].concat(),
        _ => few_edges(ties, &NOT_FINITE, random),
    }
}

fn block_of(element: Element, numbers: &[f64]) -> Result<Block> {
    let mut block = Block::zeroed(numbers.len() * element.size())?;
    host::convert(Element::Double, bytemuck::cast_slice(numbers), element, block.bytes_mut());
    Ok(block)
}

pub fn inputs(task: &Task, data: Data) -> Result<Vec<Block>> {
    let (mut random, mut inputs) = (Rng::with_seed(1954), Vec::new());
    for (input, (element, length)) in task.inputs().into_iter().enumerate() {
        let mut numbers = match data {
            Data::Plain => plain(task, element, length, &mut random),
            Data::Special => special(task, input, element, length, &mut random),
        };
        if let Task::Factor(Factor {
            method: Method::Cholesky | Method::Solve { .. }, rows, ..
        }) = *task
        {
            numbers
                .iter_mut()
                .step_by(rows + 1)
                .for_each(|diagonal| *diagonal += 4.0 * rows as f64);
        }
        inputs.push(block_of(element, &numbers)?);
    }
    match task {
        Task::Product(Product { symmetric: true, .. }) => {
            inputs[1] = Block::copy_of(inputs[0].bytes())?
        }
        Task::Distances(shape) if shape.uses_products => derive_products(shape, &mut inputs)?,
        _ => {}
    }
    Ok(inputs)
}

/// The products and lengths that distances take must be the true ones.
fn derive_products(
    &Distances { element, m, n, k, .. }: &Distances,
    inputs: &mut [Block],
) -> Result<()> {
    let at = |input: usize, row: usize, depth: usize| {
        element_at(element, &inputs[input], row + depth * [m, n][input])
    };
    let dot = |(left, row), (right, col)| {
        (0..k).map(|depth| at(left, row, depth) * at(right, col, depth)).sum::<f64>()
    };
    let products = (0..m * n).map(|place| dot((0, place % m), (1, place / m))).collect();
    let lengths =
        |input: usize| (0..[m, n][input]).map(|row| dot((input, row), (input, row))).collect();
    let derived: [Vec<f64>; 3] = [products, lengths(0), lengths(1)];
    for (block, numbers) in inputs[2..].iter_mut().zip(derived) {
        *block = block_of(element, &numbers)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_trials_hold_inf_nan_na_and_ties() {
        let map = Map::conversion(Element::Float, Element::Float, 300);
        let scan = Map { sink: Sink::Scan(Fold::Max), ..map.clone() };
        let product = Task::Product(Product::new(Element::Float, 20, 20, 15));
        for task in [Task::Map(map), Task::Map(scan), product] {
            let block = inputs(&task, Data::Special).unwrap().remove(0);
            let numbers = Vec::from_iter((0..300).map(|at| element_at(Element::Float, &block, at)));
            let count = |holds: fn(&f64) -> bool| numbers.iter().filter(|x| holds(x)).count();
            assert!(count(|x| x.is_na()) > 0 && count(|x| x.is_nan() && !x.is_na()) > 0);
            assert!(count(|&x| x == f64::INFINITY) > 1 && count(|&x| x == f64::NEG_INFINITY) > 0);
            assert!(count(|&x| x == 2.0) > 1);
        }
    }
}
