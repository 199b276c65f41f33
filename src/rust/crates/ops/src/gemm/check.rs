//! Checks blocks of a product against the host's, allowing for every order of summation.

use super::{FusedGemm, Gemm, RestoreNa};
use crate::check::{Block, POISON, Sample, compare};
use crate::map::{Estimate, check_position};
use crate::{HostBuffer, Result, Scalar, host_answer};

/// The host's answer for a block of C.
struct Reference {
    part: Gemm,
    operands: [HostBuffer; 2],
    product: Vec<Estimate>,
}

impl Reference {
    /// In any order, a sum of k products is within about k roundings of `abs(A) %*% abs(B)`. That
    /// bound holds twice, for the host and for the device. Factors that are not finite are left out
    /// of it: the result is then not finite either, in any order.
    fn new(gemm: &Gemm, [a, b]: [usize; 2], block: &Block, sample: &mut Sample) -> Result<Self> {
        let (part, windows) = gemm.part([&block.0, &block.1, &(0..gemm.k)]);
        let operands = [sample.read(a, &windows[0])?, sample.read(b, &windows[1])?];
        let (element, [epsilon, smallest, largest]) = (gemm.element, gemm.element.limits());
        let sizes = |operand: &HostBuffer| {
            // The floor covers a subnormal factor that was flushed to zero.
            let size = |x: f64| (if x.is_finite() { x.abs() } else { 0.0 }) + smallest / epsilon;
            HostBuffer::of(element, &Vec::from_iter(operand.numbers(element).map(size)))
        };
        let values = host_answer(&part, &operands.each_ref())?.remove(0);
        let bounds = host_answer(&part, &[&sizes(&operands[0])?, &sizes(&operands[1])?])?.remove(0);
        let steps = 2.0 * (gemm.k + 2) as f64;
        let estimate = |(value, bound)| {
            let error = (steps * epsilon).min(1.0) * bound + steps * smallest;
            // Whether it overflows depends on the order of summation.
            Estimate { value, error: if bound < largest / 4.0 { error } else { f64::INFINITY } }
        };
        let product = values.numbers(element).zip(bounds.numbers(element)).map(estimate).collect();
        Ok(Self { part, operands, product })
    }
}

/// Each row and column of a block brings `k` elements of an operand along, so a deep product gets
/// smaller blocks.
fn blocks(gemm: &Gemm, sample: &mut Sample) -> Vec<Block> {
    let side = ((1 << 16) / gemm.k).clamp(1, 8);
    let bytes = (gemm.m.min(side) + gemm.n.min(side)) * gemm.k * gemm.element.size();
    if sample.affords(bytes) { sample.blocks(gemm.m, gemm.n, side) } else { Vec::new() }
}

/// A flushed subnormal turns Inf into NaN, and NA is restored by a task of its own.
fn compare_product(found: f64, expected: Estimate) -> Result<()> {
    match found.is_finite() || expected.value.is_finite() {
        true => compare(found, expected.value, expected.error),
        false => Ok(()),
    }
}

pub fn gemm(gemm: &Gemm, sample: &mut Sample) -> Result<bool> {
    for block in blocks(gemm, sample) {
        let reference = Reference::new(gemm, [0, 1], &block, sample)?;
        let found = sample.block(2, &block)?;
        for (found, expected) in found.numbers(gemm.element).zip(reference.product) {
            compare_product(found, expected)?;
        }
    }
    Ok(true)
}

/// The elements that do not become NA must still be the product's or, in a trial, the poison.
pub fn restore_na(gemm: &Gemm, sample: &mut Sample) -> Result<bool> {
    let element = gemm.element;
    let poison = HostBuffer::copy_of(&[POISON; 8])?.at(element, 0);
    for block in blocks(gemm, sample) {
        let Reference { part, operands, product } = Reference::new(gemm, [0, 1], &block, sample)?;
        let marks = host_answer(&RestoreNa(part), &operands.each_ref())?.remove(0);
        let found = sample.block(2, &block)?;
        let pairs = found.numbers(element).zip(marks.numbers(element));
        for ((found, mark), product) in pairs.zip(product) {
            if found.is_na() || mark.is_na() {
                compare(found, mark, 0.0)?;
            } else if found != poison {
                compare_product(found, product)?;
            }
        }
    }
    Ok(true)
}

pub fn fused(task: &FusedGemm, sample: &mut Sample) -> Result<bool> {
    let (mut is_conclusive, output) = (false, task.epilogue.inputs.len() + 1);
    for block in blocks(&task.gemm, sample) {
        let reference = Reference::new(&task.gemm, task.operands(), &block, sample)?;
        let (rows, cols) = block;
        for (index, mut product) in reference.product.into_iter().enumerate() {
            if !product.value.is_finite() && product.error != f64::INFINITY {
                let stays_nan = product.value.is_nan() && !product.value.is_na();
                product.error = if stays_nan { 0.0 } else { f64::INFINITY };
            }
            let (row, col) = (rows.start + index % rows.len(), cols.start + index / rows.len());
            let (position, given) = (row + col * task.gemm.m, Some((task.product, product)));
            is_conclusive |= check_position(&task.epilogue, position, given, output, sample)?;
        }
    }
    Ok(is_conclusive)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::Occasion;
    use crate::trial::TrialData;
    use crate::{Element, Operation};

    fn passes(a: &[f32], b: &[f32], found: f32) -> bool {
        let buffers =
            [a, b, &[found]].map(|x| HostBuffer::copy_of(bytemuck::cast_slice(x)).unwrap());
        let (task, mut source) =
            (Gemm::new(Element::Float, 1, 1, a.len()), &buffers.each_ref()[..]);
        task.check(&mut Sample::new(
            &task.signature(),
            Occasion::Trial(TrialData::Plain),
            &mut source,
        ))
        .is_ok()
    }

    #[test]
    fn legal_rounding_passes_and_nothing_else_does() {
        let cancelling = [1e8, 1.0, -1e8];
        assert!(passes(&cancelling, &[1.0; 3], 0.0) && passes(&cancelling, &[1.0; 3], 1.0));
        assert!(passes(&[1e-40], &[1e30], 0.0), "a flushed subnormal");
        assert!(passes(&[3e38, 3e38, -3e38], &[1.0; 3], f32::INFINITY), "overflow on the way");
        assert!(!passes(&[f32::NAN, 2.0], &[3.0, 4.0], 8.0), "a NaN that was dropped");
        for wrong in [11.001, 0.0, f32::NAN, f32::INFINITY] {
            assert!(!passes(&[1.0, 2.0], &[3.0, 4.0], wrong), "{wrong}");
        }
    }
}
