//! Judges a device's answer by the host's, allowing for every legal way to round.

use ops::{
    Block, Cause, Element, Fault, Product, Real, Result, Scalar, Task, with_real, with_scalar,
};

/// The same inputs every time, with NA among them unless the task may lose it.
pub fn trial_inputs(task: &Task) -> Result<Vec<Block>> {
    let mut random = fastrand::Rng::with_seed(1954);
    let mut inputs = Vec::new();
    for (element, length) in task.inputs() {
        let mut block = Block::zeroed(length * element.size())?;
        with_scalar!(element, T => {
            let elements = block.elements_mut::<T>();
            elements.fill_with(|| T::from_double(200.0 * random.f64() - 100.0));
            if !matches!(task, Task::Product(_)) {
                elements[random.usize(..length)] = T::NA;
            }
        });
        inputs.push(block);
    }
    if matches!(task, Task::Product(Product { symmetric: true, .. })) {
        inputs[1] = Block::copy_of(inputs[0].bytes())?;
    }
    Ok(inputs)
}

pub fn judge(task: &Task, inputs: &[Block], output: &Block) -> Result<()> {
    let expected = host::reference(task, inputs)?;
    let slack = slack(task, inputs)?;
    let mismatch = with_scalar!(task.output_element(), T => {
        let pairs = output.elements::<T>().iter().zip(expected.elements::<T>());
        let mut pairs = pairs.map(|(found, expected)| (found.to_double(), expected.to_double())).zip(slack);
        pairs.find(|&((found, expected), slack)| !agrees(found, expected, slack))
    });
    mismatch.map_or(Ok(()), |((found, expected), _)| {
        let message = format!("the device gave {found:e} where the answer is {expected:e}");
        Err(Fault::new(Cause::WrongAnswer, message))
    })
}

fn agrees(found: f64, expected: f64, slack: f64) -> bool {
    slack == f64::INFINITY
        || found == expected
        || (found - expected).abs() <= slack
        || (found.is_nan() && expected.is_nan() && found.is_na() == expected.is_na())
}

/// How far each element may lie from the host's.
fn slack(task: &Task, inputs: &[Block]) -> Result<Vec<f64>> {
    let same_for_all = match *task {
        Task::Product(product) => {
            return with_real!(product.element, T => product_slack::<T>(product, inputs));
        }
        // A device may flush subnormal floats to zero.
        Task::Convert { from, to, .. } if [from, to].contains(&Element::Float) => f32::SMALLEST,
        _ => 0.0,
    };
    Ok(vec![same_for_all; task.output_length()])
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
