//! Adds products, transposes and other whole tasks to the graph.

use crate::choice::Target;
use crate::engine::Engine;
use crate::error::Result;
use crate::graph::Value;
use crate::{maps, transfer};
use ops::gemm::{Gemm, RestoreNa};
use ops::transpose::Transpose;
use ops::{Element, Operation, Task};

/// Queues any task, with each input cast to the type that it asks for, and gives its outputs.
pub fn perform(engine: &mut Engine, task: Task, inputs: &[Value]) -> Result<Vec<Value>> {
    let wanted = task.signature().inputs;
    let lengths = wanted.iter().map(|array| array.length());
    assert!(
        inputs.iter().map(|input| input.length).eq(lengths),
        "the inputs must fit a {}",
        task.signature().kind
    );
    let cast =
        inputs.iter().zip(wanted).map(|(input, array)| maps::cast(engine, input, array.element));
    let inputs = cast.collect::<Result<_>>()?;
    let first = engine.defer(task, inputs)?;
    engine.queue(&first)?;
    Ok((0..first.node.outputs.len()).map(|index| first.node.value(index)).collect())
}

/// A value taken as a `rows` x `cols` matrix, which may then be transposed.
pub struct Matrix {
    pub value: Value,
    pub rows: usize,
    pub cols: usize,
    pub transposed: bool,
}

impl Matrix {
    /// The rows and columns that take part.
    fn shape(&self) -> (usize, usize) {
        if self.transposed { (self.cols, self.rows) } else { (self.rows, self.cols) }
    }

    /// Looks through a transpose that has not been carried out.
    fn without_transpose(self) -> Self {
        let waiting = self.value.node.backlog().and_then(|_| self.value.node.recipe());
        match waiting.as_deref().map(|recipe| (&recipe.task, &recipe.inputs[..])) {
            Some((&Task::Transpose(Transpose { rows, cols, .. }), [source]))
                if (cols, rows) == (self.rows, self.cols) =>
            {
                Self { value: source.hold(), rows, cols, transposed: !self.transposed }
            }
            _ => self,
        }
    }
}

pub fn transpose(engine: &mut Engine, value: &Value, rows: usize, cols: usize) -> Result<Value> {
    let matrix = Matrix { value: value.clone(), rows, cols, transposed: true }.without_transpose();
    if rows.min(cols) <= 1 || !matrix.transposed {
        return Ok(matrix.value);
    }
    engine.defer(Transpose { element: value.element, rows, cols }.into(), vec![matrix.value])
}

/// Whether storing a product and reading it back would take a good part of its time. It then
/// waits, so that the map that uses it can become its epilogue.
fn waits_for_epilogue(engine: &mut Engine, gemm: &Gemm) -> Result<bool> {
    let Gemm { m, n, k, symmetric, .. } = *gemm;
    // Fusing gives up the saving of a triangle.
    let is_shallow = k <= if symmetric { 32 } else { 128 };
    let is_large = m.min(n) >= 32 && m * n >= 1 << 21;
    let is_worthwhile = is_shallow && is_large && !engine.wanted_twice.contains(gemm);
    Ok(is_worthwhile && engine.target()? != Target::Host)
}

/// The product of matrices that conform, in float or double.
pub fn multiply(engine: &mut Engine, a: Matrix, b: Matrix, element: Element) -> Result<Value> {
    let (a, b) = (a.without_transpose(), b.without_transpose());
    let ((m, k), (_, n)) = (a.shape(), b.shape());
    if m * n == 0 || k == 0 {
        return transfer::zeros(engine, element, m * n);
    }
    let (is_same, transpose_a, transpose_b) = (a.value.is(&b.value), a.transposed, b.transposed);
    let symmetric = is_same && transpose_a != transpose_b && m == n && m > 1;
    let gemm = Gemm { transpose_a, transpose_b, symmetric, ..Gemm::new(element, m, n, k) };
    let left = maps::cast(engine, &a.value, element)?;
    let right = if is_same { left.clone() } else { maps::cast(engine, &b.value, element)? };
    let mut product = engine.defer(gemm.into(), vec![left.clone(), right.clone()])?;
    if product.may_have_na {
        product = engine.defer(RestoreNa(gemm).into(), vec![left, right, product])?;
    } else if waits_for_epilogue(engine, &gemm)? {
        [left, right].iter().try_for_each(|operand| transfer::upload(engine, operand))?;
        return Ok(product);
    }
    engine.queue(&product).map(|()| product)
}
