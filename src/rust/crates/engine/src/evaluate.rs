//! Makes a value exist, for the first time or again.

use crate::Engine;
use crate::error::{Attempt, Error};
use crate::roster::{Detour, Place};
use crate::value::{Node, Value};
use ops::memory::describe;
use ops::{Block, Task};
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

/// A value to compute. It holds its inputs, so each lives just until its last use.
struct Step {
    output: Value,
    task: Task,
    inputs: Vec<Value>,
}

/// The steps that end with `root`, inputs first. Histories are long, so this does not recurse.
fn schedule(root: &Value) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut visited: HashSet<*const Node> = HashSet::new();
    let mut stack = vec![(root.node().clone(), false)];
    while let Some((node, ready)) = stack.pop() {
        if !ready && (node.exists() || !visited.insert(Rc::as_ptr(&node))) {
            continue;
        }
        let recipe = node.recipe.borrow();
        let recipe = recipe.as_ref().expect("a value without a host copy has a recipe");
        if ready {
            let inputs = recipe.inputs.iter().map(Value::of).collect();
            steps.push(Step { output: Value::of(&node), task: recipe.task.clone(), inputs });
        } else {
            stack.push((node.clone(), true));
            stack.extend(recipe.inputs.iter().map(|input| (input.clone(), false)));
        }
    }
    steps
}

impl Engine {
    pub(crate) fn compute(&mut self, value: &Value) -> Attempt<()> {
        if value.exists() {
            return Ok(());
        }
        for step in schedule(value) {
            self.run(&step)?;
            let mut recipe = step.output.recipe.borrow_mut();
            recipe.iter_mut().for_each(|recipe| recipe.pending.clear());
        }
        Ok(())
    }

    fn run(&mut self, step: &Step) -> Attempt<()> {
        let operation = step.task.operation();
        let (mut place, mut detour) = self.route(operation)?;
        let too_large = match place {
            Place::Device(slot) => !self.fits(slot, &step.inputs, step.task.output_bytes()),
            Place::Host => false,
        };
        if let (Place::Device(slot), true, false) =
            (place, too_large, matches!(step.task, Task::Product(_)))
        {
            let reason = format!(
                "its data exceeds the {} that the device offers",
                describe(self.capacity(slot))
            );
            let device = self.slot(slot).info.name.clone();
            detour = detour.or(Some(Detour { slot: Some(slot), device, reason, general: false }));
            place = Place::Host;
        }
        detour.iter().try_for_each(|detour| self.permit(detour, operation))?;
        match (place, &step.task) {
            (Place::Device(slot), Task::Product(product)) if too_large => {
                let mut result = self.output_block(&step.task)?;
                self.multiply_in_tiles(slot, product, &step.inputs, &mut result)?;
                step.output.settle(result);
            }
            (Place::Device(slot), _) => self.run_on_device(slot, step)?,
            (Place::Host, _) => self.run_on_host(step)?,
        }
        if let Some(detour) = detour {
            self.note_detour(detour, operation, place);
        }
        Ok(())
    }

    fn run_on_device(&mut self, slot: usize, step: &Step) -> Attempt<()> {
        self.prepare(slot, &step.task)?;
        let inputs = step.inputs.iter().map(|input| self.upload(slot, input, &step.inputs));
        let inputs = inputs.collect::<Attempt<Vec<_>>>()?;
        self.make_room(slot, step.task.output_bytes(), &step.inputs)?;
        let output = self.launch(slot, &step.task, &inputs)?;
        self.connect(slot)?.residency.attach(step.output.node(), output);
        self.clock.count_task(self.replay_seconds(&step.task, slot));
        Ok(())
    }

    fn run_on_host(&mut self, step: &Step) -> Attempt<()> {
        let mut output = self.output_block(&step.task)?;
        let copies =
            step.inputs.iter().map(|input| self.host_copy(input)).collect::<Attempt<Vec<_>>>()?;
        let start = Instant::now();
        let inputs: Vec<&Block> = copies.iter().map(|copy| &copy.block).collect();
        self.host.run(&step.task, &inputs, &mut output).map_err(Error::from)?;
        if self.profiling > 0 {
            self.profile.count(
                "host",
                step.task.operation().to_string(),
                1,
                start.elapsed().as_secs_f64(),
            );
        }
        step.output.settle(output);
        Ok(())
    }

    fn output_block(&mut self, task: &Task) -> Result<Block, Error> {
        let (rows, cols) = task.output_shape();
        self.host_block(task.output_bytes()).map_err(|error| {
            let result = format!("The {rows} x {cols} result of the {}", task.operation());
            Error { message: format!("{result} is too large: {}.", error.message), ..error }
        })
    }
}
