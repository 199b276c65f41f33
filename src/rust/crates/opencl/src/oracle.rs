//! Judges a device's answer by the host's, allowing for every legal way to round.

use crate::estimate::{self, Estimate, Fetch};
use crate::residuals;
use ops::{
    Block, Cause, Element, Factor, Fault, Fused, Method, Product, Real, Result, Scalar, Task,
    with_real, with_scalar,
};
use std::ops::Range;

/// The same inputs every time, with NA among them unless the task may lose it.
pub fn trial_inputs(task: &Task) -> Result<Vec<Block>> {
    let mut random = fastrand::Rng::with_seed(1954);
    let mut inputs = Vec::new();
    for (input, (element, length)) in task.inputs().into_iter().enumerate() {
        let mut numbers: Vec<f64> = match element {
            Element::Logical => (0..length).map(|_| random.bool().into()).collect(),
            // Integers may serve as subscripts, which must not repeat.
            Element::Integer => (1..=length).map(|number| number as f64).collect(),
            // Of like sizes, as a split product needs them.
            _ if matches!(task, Task::Product(_)) => {
                (0..length).map(|_| (0.5 + random.f64()) * [1.0, -1.0][random.usize(..2)]).collect()
            }
            // Mostly small and positive, where most functions have values.
            _ => (0..length)
                .map(|_| (1.25 * random.f64() - 0.25) * [1.0, 4.0][random.usize(..2)])
                .collect(),
        };
        random.shuffle(&mut numbers);
        if let Task::Factor(Factor {
            method: Method::Cholesky | Method::Solve { .. }, rows, ..
        }) = *task
        {
            numbers
                .iter_mut()
                .step_by(rows + 1)
                .for_each(|diagonal| *diagonal += 4.0 * rows as f64);
        }
        let is_operand = matches!(task, Task::Fused(fused) if input == fused.input || input == fused.map.inputs.len());
        if !is_operand && !matches!(task, Task::Product(_) | Task::Factor(_)) {
            numbers[length - 1 - random.usize(..length.min(9))] = f64::NA;
        }
        let mut block = Block::zeroed(length * element.size())?;
        host::convert(Element::Double, bytemuck::cast_slice(&numbers), element, block.bytes_mut());
        inputs.push(block);
    }
    if matches!(task, Task::Product(Product { symmetric: true, .. })) {
        inputs[1] = Block::copy_of(inputs[0].bytes())?;
    }
    if let Task::Distances(shape) = task.clone() {
        // The products and lengths must be the true ones.
        let (m, n, k) = (shape.m, shape.n, shape.k);
        let at = |input: usize, row: usize, depth: usize| {
            element_at(shape.element, &inputs[input], row + depth * [m, n][input])
        };
        let dot = |(left, row), (right, col)| {
            (0..k).map(|depth| at(left, row, depth) * at(right, col, depth)).sum::<f64>()
        };
        let products = (0..m * n).map(|place| dot((0, place % m), (1, place / m))).collect();
        let lengths =
            |input: usize| (0..[m, n][input]).map(|row| dot((input, row), (input, row))).collect();
        let derived: [Vec<f64>; 3] = [products, lengths(0), lengths(1)];
        for (block, numbers) in inputs[2..].iter_mut().zip(derived) {
            host::convert(
                Element::Double,
                bytemuck::cast_slice(&numbers),
                shape.element,
                block.bytes_mut(),
            );
        }
    }
    Ok(inputs)
}

pub fn element_at(element: Element, block: &Block, index: usize) -> f64 {
    with_scalar!(element, T => block.elements::<T>()[index].to_double())
}

pub fn judge(task: &Task, inputs: &[Block], output: &Block) -> Result<()> {
    let element = task.output_element();
    let types = task.inputs();
    let mut fetch = |input: usize, index: usize| {
        Ok(types.get(input).map_or_else(
            || element_at(element, output, index),
            |&(element, _)| element_at(element, &inputs[input], index),
        ))
    };
    let places = |rows: usize, cols: usize| (0..rows * cols).map(move |at| (at % rows, at / rows));
    let slack = match task {
        Task::Map(map) => {
            return estimate::judge(map, 0..map.results().0, map.results().1, &mut fetch);
        }
        Task::Fused(fused) => {
            let operands = [&inputs[fused.input], &inputs[inputs.len() - 1]]
                .map(|block| Block::copy_of(block.bytes()));
            let operands = operands.into_iter().collect::<Result<Vec<_>>>()?;
            return judge_fused(
                fused,
                0..fused.product.m,
                0..fused.product.n,
                &operands,
                &mut fetch,
            );
        }
        Task::Factor(factor) => {
            return places(factor.rows, factor.cols)
                .try_for_each(|place| residuals::judge_factor(factor, place, true, &mut fetch));
        }
        Task::Distances(shape) => {
            return places(shape.m, shape.n)
                .try_for_each(|place| residuals::judge_distance(shape, place, &mut fetch));
        }
        Task::Product(product) => with_real!(element, T => product_slack::<T>(*product, inputs))?,
        // The other elements are whatever the product made them.
        Task::RestoreNa(_) => {
            let expected = host::reference(task, inputs)?;
            return (0..task.output_length()).try_for_each(|index| {
                let [found, expected] =
                    [output, &expected].map(|block| element_at(element, block, index));
                if found.is_na() == expected.is_na() {
                    Ok(())
                } else {
                    verdict(found, expected, 0.0)
                }
            });
        }
        _ => vec![0.0; task.output_length()],
    };
    let expected = host::reference(task, inputs)?;
    (0..).zip(slack).try_for_each(|(index, slack)| {
        verdict(element_at(element, output, index), element_at(element, &expected, index), slack)
    })
}

/// Judges some rows and columns of a fused product, given those of its operands.
pub fn judge_fused(
    task: &Fused,
    rows: Range<usize>,
    cols: Range<usize>,
    operands: &[Block],
    fetch: Fetch,
) -> Result<()> {
    let (part, _) = task.product.part(rows.clone(), cols.clone(), 0..task.product.k);
    let expected = host::reference(&Task::Product(part), operands)?;
    let slack = with_real!(part.element, T => product_slack::<T>(part, operands))?;
    (0..).zip(slack).try_for_each(|(index, error)| {
        let at = rows.start + index % part.m + (cols.start + index / part.m) * task.product.m;
        let value = element_at(part.element, &expected, index);
        estimate::judge_fused(task, at, Estimate { value, error }, fetch)
    })
}

pub fn verdict(found: f64, expected: f64, slack: f64) -> Result<()> {
    let agrees = slack == f64::INFINITY
        || found == expected
        || (found - expected).abs() <= slack
        || (found.is_nan() && expected.is_nan() && found.is_na() == expected.is_na());
    if agrees {
        return Ok(());
    }
    let [found, expected] =
        [found, expected].map(|x| if x.is_na() { "NA".into() } else { format!("{x:e}") });
    Err(Fault::new(
        Cause::WrongAnswer,
        format!("the device gave {found} where the answer is {expected}"),
    ))
}

/// In any order of summation, a sum of k products is within about k roundings of
/// `abs(A) %*% abs(B)`; the bound holds twice, for the host and for the device.
fn product_slack<T: Real>(product: Product, inputs: &[Block]) -> Result<Vec<f64>> {
    let magnitudes = |block: &Block| {
        let mut copy = Block::copy_of(block.bytes())?;
        for element in copy.elements_mut::<T>() {
            // The floor covers a subnormal factor that was flushed to zero.
            *element = T::from_double(element.to_double().abs() + T::SMALLEST / T::EPSILON);
        }
        Ok(copy)
    };
    let sums = host::reference(
        &Task::Product(product),
        &[magnitudes(&inputs[0])?, magnitudes(&inputs[1])?],
    )?;
    let steps = 2.0 * (product.k + 2) as f64;
    let slack = |sum: &T| match sum.to_double() {
        // Beyond this the bound fails, or overflow depends on the order of summation.
        sum if sum < T::LARGEST / 4.0 && steps * T::EPSILON < 1.0 => {
            steps * (T::EPSILON * sum + T::SMALLEST)
        }
        _ => f64::INFINITY,
    };
    Ok(sums.elements::<T>().iter().map(slack).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(a: &[f32], b: &[f32], found: f32) -> bool {
        let block = |elements: &[f32]| Block::copy_of(bytemuck::cast_slice(elements)).unwrap();
        let task = Task::Product(Product::new(Element::Float, 1, 1, a.len()));
        judge(&task, &[block(a), block(b)], &block(&[found])).is_ok()
    }

    #[test]
    fn the_hosts_factorizations_satisfy_their_equations() {
        let solves = [(false, false), (false, true), (true, false), (true, true)].map(
            |(upper, transposed)| {
                (Method::Solve { upper, transposed, unit: false, stored: 37 * 37 }, 5)
            },
        );
        let others = [(Method::Cholesky, 37), (Method::PivotedLu, 37), (Method::SignedLu, 11)];
        for (method, cols) in solves.into_iter().chain(others) {
            let task = Task::Factor(Factor { method, element: Element::Double, rows: 37, cols });
            let inputs = trial_inputs(&task).unwrap();
            assert_eq!(
                judge(&task, &inputs, &host::reference(&task, &inputs).unwrap()),
                Ok(()),
                "{method:?}"
            );
        }
    }

    #[test]
    fn legal_rounding_passes_and_nothing_else_does() {
        let cancelling = [1e8, 1.0, -1e8];
        assert!(judged(&cancelling, &[1.0; 3], 0.0) && judged(&cancelling, &[1.0; 3], 1.0));
        assert!(judged(&[1e-40], &[1e30], 0.0), "a flushed subnormal");
        assert!(judged(&[3e38, 3e38, -3e38], &[1.0; 3], f32::INFINITY), "overflow on the way");
        for wrong in [11.001, 0.0, f32::NAN, f32::INFINITY] {
            assert!(!judged(&[1.0, 2.0], &[3.0, 4.0], wrong), "{wrong}");
        }
    }
}
