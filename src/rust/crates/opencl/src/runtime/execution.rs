//! One task on the device: it queues a plan's launches, and hands the results to the task's check.

use super::api::Argument;
use super::kernels::Kernels;
use super::parameters::Bound;
use super::plan::{Arg, Plan};
use super::pool::Buffer;
use super::program::ProgramId;
use super::queue::{Purpose, Queue};
use ops::check::{Occasion, POISON, Sample, Source};
use ops::{HostBuffer, Operation, Result, Task, Window};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Execution<'a> {
    pub task: &'a Task,
    /// Takes the `depth` of [`Prepared::plan`](super::routine::Prepared::plan).
    pub planner: &'a dyn Fn(Option<usize>) -> Plan,
    /// Gives the kernels of the program that a launch names.
    pub programs: &'a dyn Fn(Option<ProgramId>) -> &'a Kernels,
    pub inputs: &'a [&'a Buffer],
    pub outputs: &'a [&'a Buffer],
}

/// How a check that has found nothing wrong went.
pub struct Checked {
    /// Whether it has read every output, and a wrong result would have shown.
    pub is_conclusive: bool,
    /// Its own time, if it has read anything.
    pub time: Option<Duration>,
}

impl Execution<'_> {
    /// Queues a plan, and collects the first `flag_count` of its warning flags.
    pub fn launch(&self, queue: &mut Queue, plan: &Plan, flag_count: usize) -> Result<()> {
        let workspace = queue.allocate_all(plan.workspace.iter().copied())?;
        let written = || workspace.iter().chain(self.outputs.iter().copied());
        if queue.purpose == Purpose::Check {
            written().try_for_each(|to| queue.write(to, 0, &vec![POISON; to.memory.bytes]))?;
        }
        if !plan.table.is_empty() {
            queue.write(&workspace[0], 0, bytemuck::cast_slice(&plan.table))?;
        }
        let argument = |bound| match bound {
            Bound::Buffer(Arg::Input(index)) => Argument::Memory(&self.inputs[index].memory),
            Bound::Buffer(Arg::Output(index)) => Argument::Memory(&self.outputs[index].memory),
            Bound::Buffer(Arg::Workspace(index)) => Argument::Memory(&workspace[index].memory),
            Bound::Buffer(_) => unreachable!("a number is not bound to a pointer"),
            Bound::Bits32(bits) => Argument::Bits32(bits),
            Bound::Bits64(bits) => Argument::Bits64(bits),
        };
        queue.reserve_flags(flag_count)?;
        let mut fallback = None;
        for (index, launch) in plan.launches.iter().enumerate() {
            if let Some((_, other)) = plan.fallback.as_ref().filter(|(after, _)| *after == index) {
                if queue.take_declined()? {
                    fallback = Some(other);
                    break;
                }
            }
            let kernels = (self.programs)(launch.program);
            let bound = kernels.get(launch.kernel).1.bind(&launch.args);
            queue.launch(kernels, launch, &Vec::from_iter(bound.into_iter().map(argument)))?;
        }
        written().chain(self.inputs.iter().copied()).for_each(|buffer| queue.mark_used(buffer));
        queue.pool.give_all(workspace);
        fallback.map_or(Ok(()), |other| self.launch(queue, other, 0))
    }

    /// Runs a plan to its end for a check of ours, into new outputs that start poisoned.
    pub fn rehearse(&self, queue: &mut Queue, depth: Option<usize>) -> Result<Vec<Buffer>> {
        queue.finish()?;
        let outputs =
            queue.allocate_all(self.task.signature().outputs.iter().map(|array| array.bytes()))?;
        let before = std::mem::replace(&mut queue.purpose, Purpose::Check);
        let (plan, programs) = ((self.planner)(depth), &|program| (self.programs)(program));
        Execution { outputs: &Vec::from_iter(&outputs), programs, ..*self }
            .launch(queue, &plan, 0)?;
        queue.finish()?;
        queue.purpose = before;
        Ok(outputs)
    }

    /// Checks the outputs or, if there are any, those that were `rehearsed`.
    pub fn check(
        &self,
        queue: &mut Queue,
        occasion: Occasion,
        rehearsed: Vec<Buffer>,
    ) -> Result<Checked> {
        let mut readback = Readback { execution: self, queue, rehearsed, first_read: None };
        let mut sample = Sample::new(&self.task.signature(), occasion, &mut readback);
        let is_conclusive = self.task.check(&mut sample)? && sample.has_read_all_outputs();
        readback.queue.pool.give_all(readback.rehearsed);
        Ok(Checked { is_conclusive, time: readback.first_read.map(|start| start.elapsed()) })
    }
}

struct Readback<'a, 'b> {
    execution: &'a Execution<'b>,
    queue: &'a mut Queue,
    rehearsed: Vec<Buffer>,
    /// When the task had ended, and the check began to read.
    first_read: Option<Instant>,
}

impl Source for Readback<'_, '_> {
    fn read(&mut self, buffer: usize, window: &Window) -> Result<HostBuffer> {
        self.queue.finish()?;
        self.first_read.get_or_insert_with(Instant::now);
        let Execution { inputs, outputs, .. } = self.execution;
        let buffer = match buffer.checked_sub(inputs.len()) {
            Some(output) => self.rehearsed.get(output).unwrap_or_else(|| outputs[output]),
            None => inputs[buffer],
        };
        self.queue.read_window(buffer, window)
    }

    fn run_again(&mut self, depth: usize) -> Result<()> {
        self.queue.pool.give_all(self.rehearsed.drain(..));
        self.execution.rehearse(self.queue, Some(depth)).map(|outputs| self.rehearsed = outputs)
    }

    fn slice_length(&self) -> Option<usize> {
        (self.execution.planner)(None).slice_length
    }
}
