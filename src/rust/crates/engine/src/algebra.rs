//! New nodes of the graph, and among them products and transposes.

use crate::error::{Error, Result};
use crate::fusion::MOST_STEPS;
use crate::value::{Recipe, Value};
use crate::{Engine, Place};
use ops::{Element, Product, Task};

/// A value taken as a `rows` x `cols` matrix, which may then be transposed.
pub struct Operand {
    pub value: Value,
    pub rows: usize,
    pub cols: usize,
    pub transposed: bool,
}

impl Operand {
    /// The rows and columns that take part.
    pub fn shape(&self) -> (usize, usize) {
        if self.transposed { (self.cols, self.rows) } else { (self.rows, self.cols) }
    }

    /// Looks through a transpose that has not been carried out.
    fn unfolded(self) -> Self {
        let source = self.value.recipe.borrow().as_ref().and_then(|recipe| match recipe.task {
            Task::Transpose { rows, cols, .. } if (cols, rows) == (self.rows, self.cols) => {
                recipe.pending.first().cloned()
            }
            _ => None,
        });
        match source {
            Some(value) => {
                Self { value, rows: self.cols, cols: self.rows, transposed: !self.transposed }
            }
            None => self,
        }
    }
}

impl Engine {
    /// A value that is computed when it is first needed.
    pub(crate) fn defer(&mut self, task: Task, inputs: Vec<Value>) -> Result<Value> {
        self.check_room(&task)?;
        self.clock.count_node();
        inputs.iter().try_for_each(|input| self.bound_history(input))?;
        let backlog = self.bound_backlog(&task, &inputs)?;
        let may_have_na = task.makes_na() || inputs.iter().any(|input| input.may_have_na);
        let value = Value::new(
            task.output_element(),
            task.output_length(),
            may_have_na,
            self.clock.epoch(),
        );
        value.backlog.set(backlog);
        value.may_warn.set(inputs.iter().any(|input| input.may_warn.get()));
        let nodes = inputs.iter().map(|input| input.node().clone()).collect();
        value.recipe.replace(Some(Recipe {
            task,
            inputs: nodes,
            pending: inputs,
            kept: Vec::new(),
            warning: None,
        }));
        Ok(value)
    }

    /// Computes waiting inputs until the new chain fits in one kernel and holds little memory.
    fn bound_backlog(&mut self, task: &Task, inputs: &[Value]) -> Result<(usize, usize)> {
        let own = if let Task::Map(map) = task { map.steps.len() } else { 1 };
        loop {
            let distinct = inputs
                .iter()
                .enumerate()
                .filter(|(at, input)| !inputs[..*at].iter().any(|other| other.is(input)));
            let (steps, bytes) =
                distinct.fold((own, 0), |(steps, bytes), (_, input)| match input.backlog.get() {
                    (0, _) => (steps, bytes + input.bytes()),
                    (more_steps, more_bytes) => (steps + more_steps, bytes + more_bytes),
                });
            let longest = inputs.iter().max_by_key(|input| input.backlog.get().0);
            match longest.filter(|input| input.backlog.get().0 > 0) {
                Some(input) if steps >= MOST_STEPS || bytes > self.room() / 4 => {
                    drop(self.queue(input.clone())?)
                }
                _ => return Ok((steps, bytes)),
            }
        }
    }

    /// Starts the work that a value waits for.
    pub fn queue(&mut self, value: Value) -> Result<Value> {
        self.resilient(|engine| engine.compute(&value))?;
        self.tidy();
        Ok(value)
    }

    pub(crate) fn zeros(&mut self, element: Element, length: usize) -> Result<Value> {
        let block =
            self.host_block(length.saturating_mul(element.size())).map_err(|error| Error {
                message: format!("A result of {length} elements is too large: {}.", error.message),
                ..error
            })?;
        let value = Value::new(element, length, false, self.clock.epoch());
        value.settle(block);
        Ok(value)
    }

    pub fn transpose(&mut self, value: &Value, rows: usize, cols: usize) -> Result<Value> {
        let operand = Operand { value: value.clone(), rows, cols, transposed: true }.unfolded();
        if rows.min(cols) <= 1 || !operand.transposed {
            return Ok(operand.value);
        }
        self.defer(Task::Transpose { element: value.element, rows, cols }, vec![operand.value])
    }

    /// Queues a factorization or distances, with the inputs in the task's type.
    pub fn perform(&mut self, task: Task, inputs: &[Value]) -> Result<Value> {
        let element = task.output_element();
        let inputs =
            inputs.iter().map(|input| self.convert(input, element)).collect::<Result<Vec<_>>>()?;
        let expected = task.inputs().into_iter().map(|(_, length)| length);
        assert!(inputs.iter().map(|input| input.length).eq(expected), "the inputs fit the task");
        let result = self.defer(task, inputs)?;
        self.queue(result)
    }

    /// Whether storing a product and reading it back would take a good part of its time. It then
    /// waits, so that the map that uses it can take it in.
    fn may_feed_a_map(&mut self, product: &Product) -> Result<bool> {
        let Product { m, n, k, symmetric, .. } = *product;
        // Fusing gives up the saving of a triangle.
        let is_shallow = k <= if symmetric { 32 } else { 128 };
        Ok(is_shallow
            && m.min(n) >= 32
            && m * n >= 1 << 21
            && self.chosen()? != Place::Host
            && !self.reused.contains(&Task::Product(*product).key()))
    }

    /// The product of operands that conform, in float or double. It is queued, with one exception.
    pub fn multiply(&mut self, a: Operand, b: Operand, element: Element) -> Result<Value> {
        let (a, b) = (a.unfolded(), b.unfolded());
        let ((m, k), (_, n)) = (a.shape(), b.shape());
        if m * n == 0 || k == 0 {
            return self.zeros(element, m * n);
        }
        let same = a.value.is(&b.value);
        let symmetric = same && a.transposed != b.transposed && m == n && m > 1;
        let product = Product {
            element,
            m,
            n,
            k,
            transpose_a: a.transposed,
            transpose_b: b.transposed,
            symmetric,
            scratch: 0,
        };
        let left = self.convert(&a.value, element)?;
        let right = if same { left.clone() } else { self.convert(&b.value, element)? };
        let mut result = self.defer(Task::Product(product), vec![left.clone(), right.clone()])?;
        if result.may_have_na {
            result = self.defer(Task::RestoreNa(product), vec![left, right, result])?;
        } else if self.may_feed_a_map(&product)? {
            return self.place(&left).and_then(|()| self.place(&right)).map(|()| result);
        }
        self.queue(result)
    }
}
