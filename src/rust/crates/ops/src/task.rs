//! The units of work that a back end runs. Every input and output is dense and column-major.

use crate::cache::digest;
use crate::{Distances, Element, Factor, Map, Method, Window};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Range;

const PRODUCT: &str = "matrix product";

/// C (`m` x `n`) = A (`m` x `k`) * B (`k` x `n`), where A and B may be stored transposed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Product {
    pub element: Element,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub transpose_a: bool,
    pub transpose_b: bool,
    /// B is A's transpose, so one triangle is computed and mirrored.
    pub symmetric: bool,
    /// The bytes that a device may use to split the operands into narrow numbers.
    pub scratch: usize,
}

/// A map in which one input is a product that is never stored. The task's inputs are the map's,
/// with A in the product's place, and then B.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fused {
    pub product: Product,
    pub input: usize,
    pub map: Map,
}

impl Product {
    pub fn new(element: Element, m: usize, n: usize, k: usize) -> Self {
        Self {
            element,
            m,
            n,
            k,
            transpose_a: false,
            transpose_b: false,
            symmetric: false,
            scratch: 0,
        }
    }

    /// The most scratch that is of use. Splitting takes passes over all three matrices, which only
    /// a product that is large in every direction earns back.
    pub fn useful_scratch(&self) -> usize {
        if self.m.min(self.n) < 128 || self.k < 512 {
            return 0;
        }
        let [m, n, k] = [self.m, self.n, self.k].map(|extent| extent.min(8192) + 256);
        (m * k + n * k + m * n) * 2 * self.element.size()
    }

    /// The product of some rows of A and columns of B over part of the inner dimension, and
    /// where its A, B and C lie in the whole ones.
    pub fn part(
        &self,
        rows: Range<usize>,
        cols: Range<usize>,
        depths: Range<usize>,
    ) -> (Self, [Window; 3]) {
        let size = self.element.size();
        let part = Self {
            m: rows.len(),
            n: cols.len(),
            k: depths.len(),
            symmetric: self.symmetric && rows == cols,
            ..*self
        };
        let a = match self.transpose_a {
            false => Window::of_matrix(size, self.m, &rows, &depths),
            true => Window::of_matrix(size, self.k, &depths, &rows),
        };
        let b = match self.transpose_b {
            false => Window::of_matrix(size, self.k, &depths, &cols),
            true => Window::of_matrix(size, self.n, &cols, &depths),
        };
        (part, [a, b, Window::of_matrix(size, self.m, &rows, &cols)])
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Task {
    /// Inputs: A, B.
    Product(Product),
    /// Inputs: A, B. Updates their product with NA wherever the row of A or the column of B holds
    /// one. Arithmetic alone may turn NA into a plain NaN.
    RestoreNa(Product),
    /// Input: a `rows` x `cols` matrix.
    Transpose {
        element: Element,
        rows: usize,
        cols: usize,
    },
    Map(Map),
    Fused(Fused),
    Factor(Factor),
    Distances(Distances),
}

impl Task {
    pub fn operation(&self) -> Operation {
        let (name, element) = match *self {
            Self::Product(product) => (PRODUCT, product.element),
            Self::RestoreNa(product) => ("NA propagation", product.element),
            Self::Transpose { element, .. } => ("transpose", element),
            Self::Map(ref map) => return map.operation(),
            Self::Fused(ref fused) => (Operation::CHAIN, fused.map.widest()),
            Self::Factor(factor) => (factor.name(), factor.element),
            Self::Distances(shape) => ("distance", shape.element),
        };
        Operation { name, element }
    }

    /// Equal for tasks that the same programs run.
    pub fn key(&self) -> u64 {
        match self {
            Self::Product(product) => digest(product),
            Self::Map(map) => map.structure(),
            Self::Fused(Fused { product, input, map }) => {
                digest(&(product, input, map.structure()))
            }
            Self::Factor(factor) => digest(&(factor, "factor")),
            Self::Distances(shape) => digest(&(shape, "distances")),
            _ => digest(&self.operation()),
        }
    }

    pub fn output_element(&self) -> Element {
        match self {
            Self::Map(map) | Self::Fused(Fused { map, .. }) => map.output().0,
            _ => self.operation().element,
        }
    }

    /// The output's rows and columns.
    pub fn output_shape(&self) -> (usize, usize) {
        match *self {
            Self::Product(product)
            | Self::RestoreNa(product)
            | Self::Fused(Fused { product, .. }) => (product.m, product.n),
            Self::Transpose { rows, cols, .. } => (cols, rows),
            Self::Map(ref map) if map.output().1 == map.places() => (map.rows, map.cols),
            Self::Map(ref map) => (map.output().1, 1),
            Self::Factor(factor) => factor.output_shape(),
            Self::Distances(shape) => shape.output_shape(),
        }
    }

    pub fn output_length(&self) -> usize {
        let (rows, cols) = self.output_shape();
        rows * cols
    }

    pub fn output_bytes(&self) -> usize {
        self.output_length().saturating_mul(self.output_element().size())
    }

    /// The output, and any workspace of its order of size.
    pub fn footprint(&self) -> usize {
        match self {
            Self::Factor(factor) => self.output_bytes().saturating_mul(1 + factor.workspace()),
            Self::Product(product) => self.output_bytes().saturating_add(product.scratch),
            _ => self.output_bytes(),
        }
    }

    /// Whether the output must start as a copy of an earlier value, part of which is replaced.
    pub fn updates(&self) -> bool {
        matches!(
            self,
            Self::RestoreNa(_) | Self::Map(Map { sink: crate::Sink::Scatter { .. }, .. })
        )
    }

    /// Whether the output may hold NA although no input does.
    pub fn makes_na(&self) -> bool {
        matches!(self, Self::Map(map) if map.makes_na()) || matches!(self, Self::Distances(_))
    }

    /// The bits of its [`Alerts`](crate::Alerts) that are in use; 0 if it cannot warn.
    pub fn alert_bits(&self) -> usize {
        match self {
            Self::Map(map) | Self::Fused(Fused { map, .. }) => {
                map.alerts().last().map_or(0, |(bit, _)| bit + 1)
            }
            _ => 0,
        }
    }

    /// The type and length of each input.
    pub fn inputs(&self) -> Vec<(Element, usize)> {
        match *self {
            Self::Product(p) | Self::RestoreNa(p) => {
                vec![(p.element, p.m * p.k), (p.element, p.k * p.n)]
            }
            Self::Transpose { element, rows, cols } => vec![(element, rows * cols)],
            Self::Map(ref map) => map.inputs.clone(),
            Self::Fused(Fused { product, input, ref map }) => {
                let mut inputs = map.inputs.clone();
                inputs[input].1 = product.m * product.k;
                inputs.push((product.element, product.k * product.n));
                inputs
            }
            Self::Factor(factor) => {
                factor.input_lengths().into_iter().map(|length| (factor.element, length)).collect()
            }
            Self::Distances(shape) => {
                shape.input_lengths().into_iter().map(|length| (shape.element, length)).collect()
            }
        }
    }

    /// Roughly the work, in floating-point operations; moving an element counts as 64 of them.
    pub fn work(&self) -> f64 {
        let moving = |elements: usize| 64.0 * elements as f64;
        match *self {
            Self::Product(p) => {
                moving((p.m + p.n) * p.k + p.m * p.n).max(2.0 * (p.m * p.n) as f64 * p.k as f64)
            }
            Self::RestoreNa(p) => moving((p.m + p.n) * p.k + p.m * p.n),
            Self::Transpose { rows, cols, .. } => moving(2 * rows * cols),
            Self::Map(ref map) => map.work(),
            Self::Fused(ref fused) => Self::Product(fused.product).work() + fused.map.work(),
            Self::Factor(Factor { method: Method::Solve { .. }, rows, cols, .. }) => {
                (rows * cols) as f64 * rows.max(128) as f64
            }
            Self::Factor(Factor { rows, cols, .. }) => (rows * cols) as f64 * cols.max(128) as f64,
            Self::Distances(Distances { m, n, k, .. }) => (m * n) as f64 * (128 + 8 * k) as f64,
        }
    }

    /// The task that computes only these rows and columns of the output, and where its inputs
    /// and then its output lie in the whole ones. Other tasks may read anywhere, and have no parts.
    pub fn part(&self, rows: Range<usize>, cols: Range<usize>) -> Option<(Self, Vec<Window>)> {
        Some(match *self {
            Self::Product(whole) => {
                let (part, windows) = whole.part(rows, cols, 0..whole.k);
                (Self::Product(part), windows.to_vec())
            }
            Self::RestoreNa(whole) => {
                let (part, windows) = whole.part(rows, cols, 0..whole.k);
                (Self::RestoreNa(part), windows.to_vec())
            }
            Self::Transpose { element, rows: height, cols: width } => (
                Self::Transpose { element, rows: cols.len(), cols: rows.len() },
                vec![
                    Window::of_matrix(element.size(), height, &cols, &rows),
                    Window::of_matrix(element.size(), width, &rows, &cols),
                ],
            ),
            _ => return None,
        })
    }

    /// One small task of each kind, for examining a device.
    pub fn examples() -> Vec<Self> {
        let of_type = |element: Element| {
            let product = Product::new(element, 100, 100, 100);
            let conversion = Map::conversion(Element::Integer, element, 100);
            let sink = crate::Sink::Reduce {
                fold: crate::Fold::Sum,
                margin: crate::Margin::All,
                skip_missing: false,
            };
            [
                Self::Product(product),
                Self::RestoreNa(product),
                Self::Transpose { element, rows: 100, cols: 100 },
                Self::Map(Map { sink, ..conversion.clone() }),
                Self::Map(conversion),
                Self::Factor(Factor { method: Method::Cholesky, element, rows: 100, cols: 100 }),
            ]
        };
        [Element::Double, Element::Float].into_iter().flat_map(of_type).collect()
    }
}

/// What a verdict on a device is about: one kind of task in one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Operation {
    pub name: &'static str,
    pub element: Element,
}

impl Operation {
    /// The name of fused operations, on which no verdict is passed.
    pub const CHAIN: &str = "chain of operations";

    /// Whether some vendor's devices have kernels of their own for it.
    pub fn has_vendor_kernels(&self) -> bool {
        let is_factoring = self.name.ends_with("factorization") || self.name.ends_with("solve");
        self.name == PRODUCT || (is_factoring && self.element == Element::Double)
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = if self.name.starts_with(char::is_alphabetic) { "" } else { "`" };
        write!(f, "{} {quote}{}{quote}", self.element.name(), self.name)
    }
}
