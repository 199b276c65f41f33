//! GEMV, for a matrix and up to four vectors. Vectors on the left are handled as `t(B) %*% t(A)`.

use super::{split_k, tiles};
use crate::runtime::{self, *};
use ops::gemm::Gemm;
use ops::{Element, Operation, Result, Task};

const MOST_VECTORS: usize = 4;

/// Beyond one vector a narrow tile on tensor cores is faster, unless the matrix is narrow too.
pub fn suits(gemm: &Gemm, hardware: &Hardware) -> bool {
    let (narrow, wide) = (gemm.m.min(gemm.n), gemm.m.max(gemm.n));
    let has_tensor_cores = tiles::has_tensor_cores(gemm.element, hardware);
    narrow == 1 || (narrow <= MOST_VECTORS && (!has_tensor_cores || wide <= MOST_VECTORS))
}

struct Gemv {
    element: Element,
    items: usize,
    /// Whether the matrix's rows are contiguous.
    k_major: bool,
    /// The vectors that the kernel has registers for.
    width: usize,
}

/// A product, seen as its larger operand times vectors.
struct Layout {
    /// Which input is the matrix.
    matrix: usize,
    rows: usize,
    count: usize,
    matrix_k_major: bool,
    vectors_k_major: bool,
}

impl Layout {
    fn of(gemm: &Gemm) -> Self {
        let matrix = usize::from(gemm.m < gemm.n);
        let operand = |input: usize| ([gemm.m, gemm.n][input], gemm.k_major()[input]);
        let ((rows, k_major), (count, vectors_k_major)) = (operand(matrix), operand(1 - matrix));
        Self { matrix, rows, count, matrix_k_major: k_major || rows == 1, vectors_k_major }
    }
}

pub fn prepare(gemm: &Gemm, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let Layout { rows, count, matrix_k_major: k_major, .. } = Layout::of(gemm);
    let (element, width) = (gemm.element, if count == 1 { 1 } else { MOST_VECTORS });
    let device = compiler.hardware().info.clone();
    let candidates = GROUP_SIZES.map(|items| Gemv { element, items, k_major, width });
    runtime::prepare(compiler, candidates, move |gemv, gemm: &Gemm| {
        let Sharing { lanes, slices } = Sharing::new(rows, gemm.k, k_major, gemv.items, &device);
        gemv.plan(gemm, lanes, slices.min(split_k::most_slices(gemm, &device)))
    })
}

impl Gemv {
    fn plan(&self, gemm: &Gemm, lanes: usize, slices: usize) -> Plan {
        let Layout { matrix, rows, count, vectors_k_major, .. } = Layout::of(gemm);
        let (k, slice_depth) = (gemm.k, gemm.k.div_ceil(slices));
        let slices = k.div_ceil(slice_depth);
        let [x_vector_stride, x_depth_stride] = if vectors_k_major { [k, 1] } else { [1, count] };
        let [y_row_stride, y_vector_stride] = if matrix == 0 { [1, rows] } else { [count, 1] };
        split_k::plan(gemm, slices, self.items, |y| {
            let args = args![
                rows, count, k, slice_depth, lanes, x_vector_stride, x_depth_stride,
                y_row_stride, y_vector_stride, matrix: Input(matrix), x: Input(1 - matrix), y
            ];
            let groups = Sharing { lanes, slices }.groups(rows, self.items);
            vec![Launch::new("gemv", groups, gemm.signature().work, args)]
        })
    }
}

impl Routine for Gemv {
    fn program(&self) -> Program {
        let Self { element, items, k_major, width } = *self;
        let name = format!("gemv {} {} x{width}", element.name(), if k_major { 'T' } else { 'N' });
        Program::new(name, Needs::new(element, items, items * element.size()))
            .define("real", c_type(element))
            .define("K_MAJOR", u8::from(k_major))
            .define("WIDTH", width)
            .define("IN_FLIGHT", 8)
            .append(include_str!("gemv.cl"))
            .append(split_k::SOURCE)
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let few = self.width.min(3);
        let right = Gemm { transpose_a: self.k_major, ..Gemm::new(self.element, 70, few, 83) };
        let left = Gemm { transpose_b: !self.k_major, ..Gemm::new(self.element, few, 21, 37) };
        vec![(right.into(), self.plan(&right, 4, 2)), (left.into(), self.plan(&left, 1, 1))]
    }
}
