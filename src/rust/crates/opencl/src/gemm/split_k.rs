//! Split-K: a product with few results and a long inner dimension cannot fill a device. So that
//! dimension is cut into slices, each slice gives a whole result, and those are added.

use crate::runtime::*;
use ops::DeviceInfo;
use ops::gemm::Gemm;

pub const SOURCE: &str = include_str!("split_k.cl");

/// The most slices whose results fit in a sixty-fourth of the device's memory.
pub fn most_slices(gemm: &Gemm, device: &DeviceInfo) -> usize {
    let workspace = (device.memory / 64).min(device.max_buffer).min(128 << 20);
    (workspace / (gemm.m * gemm.n * gemm.element.size())).max(1)
}

/// `multiply` must fill the buffer that it is given with one result for each slice.
pub fn plan(
    gemm: &Gemm,
    slices: usize,
    items: usize,
    multiply: impl FnOnce(Arg) -> Vec<Launch>,
) -> Plan {
    if slices == 1 {
        return Plan::new(Vec::new(), multiply(Output(0)));
    }
    let (length, mut launches) = (gemm.m * gemm.n, multiply(Workspace(0)));
    let args = args![length, count: slices, slices: Workspace(0), sum: Output(0)];
    launches.push(Launch::over("sum_slices", length, items, args));
    Plan::new(vec![slices * length * gemm.element.size()], launches)
}
