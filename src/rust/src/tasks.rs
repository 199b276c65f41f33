//! The one entry point for whole tasks, such as factorizations. `perform()` in R calls it.

use crate::attributes::Attributes;
use crate::operand::Operand;
use crate::r::{self, Protected};
use crate::{holder, session::operate};
use engine::{Result, products};
use extendr_api::Robj;
use ops::{Array, Operation, Task};

/// Gives the task's one output, or a list of several. All of them stay on the device.
pub fn perform(task: Task, inputs: &[Robj]) -> Protected {
    operate(|engine| {
        let signature = task.signature();
        let value =
            |(x, wanted): (&Robj, &Array)| Operand::new(engine, x)?.value(engine, wanted.element);
        let values = inputs.iter().zip(&signature.inputs).map(value).collect::<Result<Vec<_>>>()?;
        let mut outputs = Vec::new();
        let results = products::perform(engine, task, &values)?;
        for (value, array) in results.into_iter().zip(signature.outputs) {
            let dim = [array.rows as i32, array.cols as i32];
            let attributes = Attributes::shaped(if array.is_matrix { &dim } else { &[] });
            outputs.push(holder::object(value, attributes)?);
        }
        if outputs.len() == 1 { Ok(outputs.remove(0)) } else { r::list(&outputs) }
    })
}
