//! Makes a value exist, for the first time or again.

use crate::Engine;
use crate::error::{Attempt, Error};
use crate::residency::Resident;
use crate::roster::{Detour, Place};
use crate::schedule::Job;
use crate::value::{HostCopy, Value};
use crate::warning;
use ops::memory::describe;
use ops::{Block, Map, Operation, Task};
use std::rc::Rc;
use std::time::Instant;

impl Engine {
    pub(crate) fn compute(&mut self, value: &Value) -> Attempt<()> {
        if value.exists() {
            return Ok(());
        }
        for job in self.schedule(value)? {
            self.run(&job)?;
            job.output.has_run();
        }
        Ok(())
    }

    fn run(&mut self, job: &Job) -> Attempt<()> {
        let operation = job.task.operation();
        let (mut place, mut detour) = self.route(operation)?;
        let too_large = match place {
            Place::Device(slot) => !self.fits(slot, &job.inputs, &job.task),
            Place::Host => false,
        };
        if let (Place::Device(slot), true, false) =
            (place, too_large, matches!(job.task, Task::Product(_)))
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
        let start = detour.as_ref().map(|_| Instant::now());
        match (place, &job.task) {
            (Place::Device(slot), Task::Product(product)) if too_large => {
                let mut result = self.output_block(&job.task)?;
                self.multiply_in_tiles(slot, product, &job.inputs, &mut result)?;
                job.output.settle(result);
            }
            (Place::Device(slot), _) => self.run_on_device(slot, job, operation)?,
            (Place::Host, _) => self.run_on_host(job)?,
        }
        if let Some((detour, start)) = detour.zip(start) {
            let bytes = job.inputs.iter().map(|input| input.bytes()).sum();
            let seconds = start.elapsed().as_secs_f64();
            self.count_fallback(&operation.to_string(), &detour.reason, bytes, seconds);
            self.note_detour(detour, operation, place);
        }
        Ok(())
    }

    fn run_on_device(&mut self, slot: usize, job: &Job, operation: Operation) -> Attempt<()> {
        if operation.name == Operation::CHAIN {
            self.slot_mut(slot).health.last_chain = (job.task.key(), job.operations.clone());
        }
        self.prepare(slot, &job.task)?;
        let spared = Vec::from_iter(job.inputs.iter().chain(&job.base).cloned());
        let inputs = job.inputs.iter().map(|input| self.upload(slot, input, &spared));
        let inputs = inputs.collect::<Attempt<Vec<_>>>()?;
        let output = match &job.base {
            Some(base) => self.buffer_like(slot, base, job.takes_base, &spared)?,
            None => {
                self.make_room(slot, job.task.footprint(), &spared)?;
                self.allocate(slot, job.task.output_bytes())?
            }
        };
        if job.task.alert_bits() > 0 {
            self.watch(slot, job.watch.clone())?;
        }
        self.launch(slot, &job.task, &inputs, &output)?;
        output.attach(job.output.node());
        self.slot_mut(slot).health.suspects.remove(&operation);
        self.clock.count_task(self.replay_seconds(&job.task, slot));
        Ok(())
    }

    /// A buffer with the elements of `base`: its own if that may be taken, else a copy.
    fn buffer_like(
        &mut self,
        slot: usize,
        base: &Value,
        take: bool,
        spared: &[Value],
    ) -> Attempt<Resident> {
        let buffer = self.upload(slot, base, spared)?;
        if take {
            let mut residents = base.residents.borrow_mut();
            let own = residents
                .iter()
                .position(|resident| resident.is_alive() && resident.slot() == slot);
            return Ok(residents.remove(own.expect("it was just uploaded")));
        }
        let copy = Task::Map(Map::conversion(base.element, base.element, base.length));
        self.prepare(slot, &copy)?;
        self.make_room(slot, base.bytes(), spared)?;
        let output = self.allocate(slot, base.bytes())?;
        self.launch(slot, &copy, &[buffer], &output)?;
        Ok(output)
    }

    fn run_on_host(&mut self, job: &Job) -> Attempt<()> {
        let copies =
            job.inputs.iter().map(|input| self.host_copy(input)).collect::<Attempt<Vec<_>>>()?;
        let mut output = match &job.base {
            Some(base) => self.block_like(base, job.takes_base)?,
            None => self.output_block(&job.task)?,
        };
        let start = Instant::now();
        let inputs: Vec<&Block> = copies.iter().map(|copy| &copy.block).collect();
        self.host.run(&job.task, &inputs, &mut output).map_err(Error::from)?;
        self.host.take_alerts().into_iter().for_each(|alerts| warning::decide(&job.watch, alerts));
        if self.profiling > 0 {
            self.count_on_host(&job.task.operation().to_string(), start.elapsed().as_secs_f64());
        }
        if job.output.lendable.get() {
            job.output.host.replace(Some(HostCopy::new(output)));
        } else {
            job.output.settle(output);
        }
        Ok(())
    }

    /// A block can be taken only from a value that could be computed again.
    fn block_like(&mut self, base: &Value, take: bool) -> Attempt<Block> {
        let copy = self.host_copy(base)?;
        if take && base.recipe.borrow().is_some() {
            base.host.take();
            return Ok(Rc::into_inner(copy).expect("no input is the base").into_block());
        }
        let mut block = self.host_block(base.bytes())?;
        ops::parallel::copy([(block.bytes_mut(), copy.block.bytes())]);
        self.count_on_host(&format!("{} copy", base.element.name()), 0.0);
        Ok(block)
    }

    fn output_block(&mut self, task: &Task) -> Result<Block, Error> {
        let (rows, cols) = task.output_shape();
        self.host_block(task.output_bytes()).map_err(|error| {
            let result = format!("The {rows} x {cols} result of the {}", task.operation());
            Error { message: format!("{result} is too large: {}.", error.message), ..error }
        })
    }
}
