//! Products of a matrix and a few vectors, on either side: `product_thin.cl`.

use super::Arg::{Input, Uint};
use super::lines::Sharing;
use super::{Launch, Plan, Routine, most_slices, product_of};
use crate::program::{Needs, Program, c_type};
use ops::{DeviceInfo, Element, Product, Task};

const WIDEST: usize = 4;

/// Beyond one vector a narrow tensor tile is faster, unless the matrix is narrow too.
pub fn suits(product: &Product, tensor: bool) -> bool {
    let (narrow, wide) = (product.m.min(product.n), product.m.max(product.n));
    narrow == 1 || (narrow <= WIDEST && (!tensor || wide <= WIDEST))
}

pub struct Thin {
    element: Element,
    items: usize,
    /// Whether the matrix's lines are contiguous.
    along: bool,
    width: usize,
}

/// A product, seen as its larger operand times vectors.
struct Sides {
    matrix: usize,
    lines: usize,
    width: usize,
    matrix_along: bool,
    vectors_along: bool,
}

impl Sides {
    fn of(product: &Product) -> Self {
        let (a, b) = ((product.m, product.transpose_a), (product.n, !product.transpose_b));
        let matrix = usize::from(product.m < product.n);
        let ((lines, matrix_along), (width, vectors_along)) =
            if matrix == 0 { (a, b) } else { (b, a) };
        Self { matrix, lines, width, matrix_along: matrix_along || lines == 1, vectors_along }
    }
}

impl Thin {
    pub fn new(product: &Product, items: usize) -> Self {
        let sides = Sides::of(product);
        let width = if sides.width == 1 { 1 } else { WIDEST };
        Self { element: product.element, items, along: sides.matrix_along, width }
    }

    fn launches(&self, product: &Product, lanes: usize, slices: usize) -> Plan {
        let Sides { matrix, lines, width, vectors_along, .. } = Sides::of(product);
        let (k, slice_depth) = (product.k, product.k.div_ceil(slices));
        let slices = k.div_ceil(slice_depth);
        let [vector_step, depth_step] = if vectors_along { [k, 1] } else { [1, width] };
        let [line_step, result_step] = if matrix == 0 { [1, lines] } else { [width, 1] };
        let sizes =
            [lines, width, k, slice_depth, lanes, vector_step, depth_step, line_step, result_step];
        Plan::in_slices(product, slices, self.items, |result| {
            vec![Launch {
                program: 0,
                kernel: "product_thin",
                groups: Sharing { lanes, slices }.groups(lines, self.items),
                work: Task::Product(*product).work(),
                args: sizes
                    .map(Uint)
                    .into_iter()
                    .chain([Input(matrix), Input(1 - matrix), result])
                    .collect(),
            }]
        })
    }
}

impl Routine for Thin {
    fn program(&self) -> Program {
        let layout = if self.along { "along" } else { "across" };
        let name = format!("product_thin {} {layout} x{}", self.element.name(), self.width);
        let needs = Needs {
            double: self.element == Element::Double,
            items: self.items,
            local_bytes: self.items * self.element.size(),
            ..Needs::default()
        };
        Program::new(name, needs)
            .define("real", c_type(self.element))
            .define("ALONG", u8::from(self.along))
            .define("WIDTH", self.width)
            .define("IN_FLIGHT", 8)
            .include("product_thin", &["product_thin"])
            .include("slices", &["sum_slices"])
    }

    fn plan(&self, task: &Task, device: &DeviceInfo) -> Plan {
        let product = product_of(task);
        let Sharing { lanes, slices } =
            Sharing::new(Sides::of(product).lines, product.k, self.along, self.items, device);
        self.launches(product, lanes, slices.min(most_slices(product, device)))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let few = self.width.min(3);
        let left = Product { transpose_a: self.along, ..Product::new(self.element, 70, few, 83) };
        let right = Product { transpose_b: !self.along, ..Product::new(self.element, few, 21, 37) };
        vec![
            (Task::Product(left), self.launches(&left, 4, 2)),
            (Task::Product(right), self.launches(&right, 1, 1)),
        ]
    }
}
