//! Entry points for whole tasks, such as factorizations.

use crate::attributes::Attributes;
use crate::operand::Operand;
use crate::r::{self, NewVector, Protected};
use crate::{holder, session::operate};
use engine::{Result, products, transfer};
use extendr_api::Robj;
use ops::random::{Draw, State, WORDS};
use ops::{Array, Element, HostBuffer, Operation, Task};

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

/// R's seed of the Mersenne Twister: how many words of a state it has used, from 1 on, and the
/// state.
fn twister(seed: &Robj) -> Result<(usize, State)> {
    let words: &[u32] = bytemuck::cast_slice(r::bytes(seed)?);
    Ok((words[0] as usize, State::at_end_of(words)))
}

/// The uniform numbers that follow a seed.
pub fn draw(seed: &Robj, count: usize, is_fine: bool) -> Protected {
    operate(|engine| {
        let (task, (used, state)) = (Draw::new(count, is_fine), twister(seed)?);
        let mut import = |words: &[u32]| -> Result<_> {
            let words = HostBuffer::copy_of(bytemuck::cast_slice(words))?;
            Ok(transfer::import(engine, Element::Integer, words))
        };
        let inputs = [import(&state.advanced(used).0)?, import(&task.jumps())?];
        let drawn = products::perform(engine, task.into(), &inputs)?.remove(0);
        holder::object(drawn, Attributes::default())
    })
}

/// R renews its state only when it needs a word beyond it.
pub fn seed_after(seed: &Robj, words: usize) -> Protected {
    operate(|_| {
        let (used, state) = twister(seed)?;
        let skipped = (used + words - 1) / WORDS * WORDS;
        let seed = [&[(used + words - skipped) as u32], &state.advanced(skipped).0[..]].concat();
        let mut after = NewVector::new(Element::Integer, seed.len())?;
        after.bytes_mut().copy_from_slice(bytemuck::cast_slice(&seed));
        Ok(after.finish())
    })
}
