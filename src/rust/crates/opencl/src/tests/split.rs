//! Split products on any device, with the tensor cores' instructions emulated.

use super::Recorded;
use super::kernels::{open, prove};
use crate::gemm::Split;
use crate::runtime::{Plan, Prepared, Runtime};
use ops::check::POISON;
use ops::gemm::Gemm;
use ops::{Element, HostBuffer};

struct Bench {
    runtime: Runtime,
    prepared: Prepared,
    gemm: Gemm,
}

impl Bench {
    fn new(element: Element) -> Self {
        let (mut runtime, split) = (open(), Split::tiny(element));
        let program = prove(Recorded::of(&split), &mut runtime);
        let program = program.unwrap_or_else(|fault| panic!("{fault}: {}", fault.log));
        let prepared =
            Prepared::new(program, move |gemm, _| split.plan(gemm, 1024, 0, Some(Plan::default())));
        Self { runtime, prepared, gemm: Gemm { transpose_a: true, ..Gemm::new(element, 3, 2, 64) } }
    }

    /// Three rows times two columns. A declined product leaves its output poisoned, and gives
    /// `None`.
    fn multiply(&mut self, a: &[f64], b: &[f64]) -> Option<Vec<f64>> {
        let element = self.gemm.element;
        let inputs = [a, b].map(|numbers| HostBuffer::of(element, numbers).unwrap());
        let output = self.runtime.run_unchecked(&self.prepared, &self.gemm.into(), &inputs);
        let ran = output.bytes().iter().any(|&byte| byte != POISON);
        ran.then(|| output.numbers(element).collect())
    }
}

#[test]
#[ignore = "needs an OpenCL device"]
fn split_products_are_within_a_rounding_of_the_exact_ones_or_declined() {
    for (element, bits) in [(Element::Double, 53), (Element::Float, 24)] {
        let (mut bench, mut random) = (Bench::new(element), fastrand::Rng::with_seed(1));
        // Whole numbers that fill the type, so that 128 bits hold the exact product.
        let mut draw = |count| {
            Vec::from_iter(
                (0..count)
                    .map(|_| random.i128(1 << (bits - 2)..1 << bits) * [1, -1][random.usize(..2)]),
            )
        };
        let (a, b) = (draw(3 * 64), draw(2 * 64));
        let scales = [2_f64.powi(-50 - bits), 2_f64.powi(-bits), 2_f64.powi(50 - bits)];
        let scaled = |whole: &[i128]| {
            Vec::from_iter((0..).zip(whole).map(|(at, &x)| x as f64 * scales[at / 64]))
        };
        let found = bench.multiply(&scaled(&a), &scaled(&b)).unwrap();
        for (at, found) in found.into_iter().enumerate() {
            let terms = || (0..64).map(|k| a[at % 3 * 64 + k] * b[at / 3 * 64 + k]);
            let error = (found / scales[at % 3] / scales[at / 3]) as i128 - terms().sum::<i128>();
            assert!(error.abs() <= terms().map(i128::abs).sum::<i128>() >> bits, "{element:?}");
        }

        let ones = vec![1.0; 2 * 64];
        let counting = Vec::from_iter((0..3 * 64).map(|at| f64::from(at / 64 * (at % 64 + 1))));
        assert_eq!(bench.multiply(&counting, &ones), Some([0.0, 2080.0, 4160.0].repeat(2)));
        for spoiler in [f64::NAN, f64::INFINITY, 1e9] {
            let mut spoilt = counting.clone();
            spoilt[100] = spoiler;
            assert_eq!(bench.multiply(&spoilt, &ones), None, "{spoiler}");
        }
    }
}
