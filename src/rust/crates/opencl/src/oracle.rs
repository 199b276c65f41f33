//! Judges a device's answer by the host's, allowing for every legal way to round.

use crate::estimate::{self, Estimate, Fetch};
use crate::queue::POISON;
use crate::residuals;
use crate::trials::Data;
use ops::{
    Block, Cause, Element, Fault, Fused, Product, Real, Result, Scalar, Task, with_real,
    with_scalar,
};
use std::ops::Range;

pub fn element_at(element: Element, block: &Block, index: usize) -> f64 {
    with_scalar!(element, T => block.elements::<T>()[index].to_double())
}

/// Judges a whole output, and tells whether that says anything: see [`Estimate::is_telling`].
pub fn judge(task: &Task, data: Data, inputs: &[Block], output: &Block) -> Result<bool> {
    let element = task.output_element();
    let types = task.inputs();
    let mut fetch = |input: usize, index: usize| {
        Ok(types.get(input).map_or_else(
            || element_at(element, output, index),
            |&(element, _)| element_at(element, &inputs[input], index),
        ))
    };
    let places = |rows: usize, cols: usize| (0..rows * cols).map(move |at| (at % rows, at / rows));
    let compare = |agree: &dyn Fn(usize, f64, f64) -> Result<()>| {
        let expected = host::reference(task, inputs)?;
        (0..task.output_length()).try_for_each(|index| {
            agree(index, element_at(element, output, index), element_at(element, &expected, index))
        })
    };
    match task {
        Task::Map(map) => {
            return estimate::judge(map, 0..map.results().0, map.results().1, &mut fetch);
        }
        Task::Fused(fused) => {
            let operands = [&inputs[fused.input], &inputs[inputs.len() - 1]]
                .map(|block| Block::copy_of(block.bytes()));
            let operands = operands.into_iter().collect::<Result<Vec<_>>>()?;
            let Product { m, n, .. } = fused.product;
            return judge_fused(fused, 0..m, 0..n, &operands, &mut fetch);
        }
        Task::Factor(factor) => {
            // One row stands for a whole vector of a spectrum.
            places(factor.rows, if factor.is_spectral() { 1 } else { factor.cols }).try_for_each(
                |place| residuals::judge_factor(factor, place, data == Data::Plain, &mut fetch),
            )
        }
        Task::Distances(shape) => places(shape.m, shape.n)
            .try_for_each(|place| residuals::judge_distance(shape, place, &mut fetch)),
        Task::Product(product) => {
            let slack = with_real!(element, T => product_slack::<T>(*product, inputs))?;
            compare(&|index, found, expected| product_verdict(found, expected, slack[index]))
        }
        // The other elements must still be the product's or, in a trial, the poison.
        Task::RestoreNa(product) => {
            let slack = with_real!(element, T => product_slack::<T>(*product, inputs))?;
            let plain = host::reference(&Task::Product(*product), inputs)?;
            let is_poison = |index| {
                output.bytes()[index * element.size()..][..element.size()]
                    .iter()
                    .all(|&byte| byte == POISON)
            };
            compare(&|index, found, expected| match found.is_na() || expected.is_na() {
                true => verdict(found, expected, 0.0),
                false if is_poison(index) => Ok(()),
                false => product_verdict(found, element_at(element, &plain, index), slack[index]),
            })
        }
        Task::Transpose { .. } => compare(&|_, found, expected| verdict(found, expected, 0.0)),
    }
    .map(|()| true)
}

/// Judges some rows and columns of a fused product, given those of its operands.
pub fn judge_fused(
    task: &Fused,
    rows: Range<usize>,
    cols: Range<usize>,
    operands: &[Block],
    fetch: Fetch,
) -> Result<bool> {
    let (part, _) = task.product.part(rows.clone(), cols.clone(), 0..task.product.k);
    let expected = host::reference(&Task::Product(part), operands)?;
    let slack = with_real!(part.element, T => product_slack::<T>(part, operands))?;
    (0..).zip(slack).try_fold(false, |is_telling, (index, error)| {
        let at = rows.start + index % part.m + (cols.start + index / part.m) * task.product.m;
        let value = element_at(part.element, &expected, index);
        let error = match value {
            _ if value.is_finite() || error == f64::INFINITY => error,
            _ if value.is_nan() && !value.is_na() => 0.0,
            _ => f64::INFINITY,
        };
        Ok(estimate::judge_fused(task, at, Estimate { value, error }, fetch)? || is_telling)
    })
}

/// A flushed subnormal turns Inf into NaN, and NA is restored by a task of its own.
fn product_verdict(found: f64, expected: f64, slack: f64) -> Result<()> {
    match found.is_finite() || expected.is_finite() {
        true => verdict(found, expected, slack),
        false => Ok(()),
    }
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
/// `abs(A) %*% abs(B)`; the bound holds twice, for the host and for the device. Factors that are
/// not finite are left out: the result then is not finite either, in any order.
fn product_slack<T: Real>(product: Product, inputs: &[Block]) -> Result<Vec<f64>> {
    let magnitudes = |block: &Block| {
        let mut copy = Block::copy_of(block.bytes())?;
        for element in copy.elements_mut::<T>() {
            // The floor covers a subnormal factor that was flushed to zero.
            let size = Some(element.to_double().abs()).filter(|size| size.is_finite());
            *element = T::from_double(size.unwrap_or(0.0) + T::SMALLEST / T::EPSILON);
        }
        Ok(copy)
    };
    let sums = host::reference(
        &Task::Product(product),
        &[magnitudes(&inputs[0])?, magnitudes(&inputs[1])?],
    )?;
    let steps = 2.0 * (product.k + 2) as f64;
    let slack = |sum: &T| match sum.to_double() {
        // Beyond this, overflow depends on the order of summation.
        sum if sum < T::LARGEST / 4.0 => (steps * T::EPSILON).min(1.0) * sum + steps * T::SMALLEST,
        _ => f64::INFINITY,
    };
    Ok(sums.elements::<T>().iter().map(slack).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use ops::{Factor, Method};

    fn judged(a: &[f32], b: &[f32], found: f32) -> bool {
        let block = |elements: &[f32]| Block::copy_of(bytemuck::cast_slice(elements)).unwrap();
        let task = Task::Product(Product::new(Element::Float, 1, 1, a.len()));
        judge(&task, Data::Plain, &[block(a), block(b)], &block(&[found])).is_ok()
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
            for data in [Data::Plain, Data::Special] {
                let inputs = crate::trials::inputs(&task, data).unwrap();
                let output = host::reference(&task, &inputs).unwrap();
                assert_eq!(judge(&task, data, &inputs, &output), Ok(true), "{method:?} {data:?}");
            }
        }
    }

    #[test]
    fn legal_rounding_passes_and_nothing_else_does() {
        let cancelling = [1e8, 1.0, -1e8];
        assert!(judged(&cancelling, &[1.0; 3], 0.0) && judged(&cancelling, &[1.0; 3], 1.0));
        assert!(judged(&[1e-40], &[1e30], 0.0), "a flushed subnormal");
        assert!(judged(&[3e38, 3e38, -3e38], &[1.0; 3], f32::INFINITY), "overflow on the way");
        assert!(!judged(&[f32::NAN, 2.0], &[3.0, 4.0], 8.0), "a NaN that was dropped");
        for wrong in [11.001, 0.0, f32::NAN, f32::INFINITY] {
            assert!(!judged(&[1.0, 2.0], &[3.0, 4.0], wrong), "{wrong}");
        }
    }
}
