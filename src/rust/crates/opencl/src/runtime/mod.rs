//! All that is the same for every family: a program passes the [`gate`], an [`execution`] sends a
//! [`plan`]'s launches to the [`queue`], and [`probes`] check samples of the results.

mod admission;
mod api;
mod custom;
mod describe;
mod execution;
mod gate;
mod hardware;
mod kernels;
pub mod loader;
mod parameters;
mod plan;
mod pool;
mod probes;
mod program;
mod queue;
mod routine;
mod sharing;

pub use admission::{SMALLEST_GROUP, admit};
pub use custom::CustomKernels;
pub use gate::Building;
pub use hardware::Hardware;
pub use plan::Arg::{self, Input, Output, Signed, Workspace};
pub(crate) use plan::args;
pub use plan::{Args, Launch, Plan};
pub use pool::Buffer;
pub use program::{HIDDEN, Needs, Program, ProgramId, c_type};
pub use routine::{Compiler, Prepared, Routine, first_proven, prepare};
pub use sharing::{Sharing, power_below};
#[cfg(test)]
pub use {admission::unsupported, parameters::Parameters, pool::size_class};

use execution::Execution;
use gate::Gate;
use ops::cache::Cache;
use ops::check::Occasion;
use ops::{Address, DeviceSettings, Operation, ProgramReport, Result, Stage, Task};
use probes::Probes;
use queue::{Purpose, Queue};
use std::time::Instant;

/// The sizes of work-group to try, the fastest first.
pub const GROUP_SIZES: [usize; 3] = [256, 64, SMALLEST_GROUP];

pub struct Runtime {
    pub queue: Queue,
    hardware: Hardware,
    gate: Gate,
    probes: Probes,
}

impl Runtime {
    /// `beat` tells the client that there is progress, and how many bytes of memory are taken.
    pub fn open(at: Address, cache: Cache, beat: Box<dyn Fn(Stage, usize)>) -> Result<Self> {
        let queue = Queue::new(api::Context::open(describe::find(at)?)?, beat)?;
        let hardware = Hardware::new(queue.context.info.clone(), cache);
        Ok(Self { queue, hardware, gate: Gate::default(), probes: Probes::default() })
    }

    pub fn configure(&mut self, settings: &DeviceSettings) -> Result<()> {
        self.hardware.configure(settings);
        self.queue.pool.budget = settings.budget;
        self.queue.pool.shrink_to(settings.budget);
        self.queue.set_timing(settings.profile)
    }

    /// What `prepare` gives, or `None` if some program was passed over under the rule `building`.
    pub fn prepare(
        &mut self,
        building: Building,
        prepare: impl FnOnce(&mut Self) -> Result<Prepared>,
    ) -> Result<Option<Prepared>> {
        self.gate.building = building;
        let prepared = prepare(self);
        self.gate.building = Building::Needed;
        let is_whole = !std::mem::take(&mut self.gate.has_passed_over);
        prepared.map(|prepared| is_whole.then_some(prepared))
    }

    /// How the programs have fared that were built since the last call.
    pub fn take_reports(&mut self) -> Vec<ProgramReport> {
        std::mem::take(&mut self.gate.reports)
    }

    /// The time that `work` takes earns time for spot checks.
    pub fn while_busy(&mut self, work: impl FnOnce(&mut Queue) -> Result<()>) -> Result<()> {
        let start = Instant::now();
        work(&mut self.queue)?;
        self.probes.earn(start.elapsed());
        Ok(())
    }

    /// Queues a task on its inputs and outputs, and checks its results if that is due.
    pub fn run(
        &mut self,
        prepared: &Prepared,
        task: &Task,
        buffers: [&[&Buffer]; 2],
    ) -> Result<()> {
        let (start, signature, [inputs, outputs]) = (Instant::now(), task.signature(), buffers);
        let (planner, programs) =
            (&|depth| prepared.plan(task, depth), &|id| self.gate.kernels(id));
        let execution = Execution { task, planner, programs, inputs, outputs };
        execution.launch(&mut self.queue, &planner(None), signature.warning_flags)?;
        self.probes.earn(start.elapsed());
        if self.probes.is_first(prepared.program.0 ^ prepared.variant, &signature)
            || self.hardware.settings.verify
        {
            return execution.check(&mut self.queue, Occasion::Probe, Vec::new()).map(drop);
        }
        self.probes.spot_check(&execution, &mut self.queue)
    }
}

impl Compiler for Runtime {
    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn record(&mut self, key: u64, measurement: f64) {
        self.hardware.record(key, measurement);
    }

    fn prove(&mut self, routine: &dyn Routine) -> Result<Result<ProgramId>> {
        self.gate.prove(routine, &mut self.queue, &self.hardware)
    }

    fn time(&mut self, prepared: &Prepared, task: &Task, pattern: &[u8]) -> Result<f64> {
        let bytes = task.signature().outputs[0].bytes();
        let (input, output) = (self.queue.allocate(bytes)?, self.queue.allocate(bytes)?);
        self.queue.enter(Stage::Proving);
        for piece in ops::cut(0..bytes, pattern.len()) {
            self.queue.write(&input, piece.start, &pattern[..piece.len()])?;
        }
        self.queue.finish()?;
        self.queue.purpose = Purpose::Timing;
        let (planner, programs) =
            (&|depth| prepared.plan(task, depth), &|id| self.gate.kernels(id));
        let execution =
            Execution { task, planner, programs, inputs: &[&input; 2], outputs: &[&output] };
        let mut least = f64::INFINITY;
        // The first run also pays for new buffers, and for launches in parts.
        for _ in 0..3 {
            let start = Instant::now();
            execution.launch(&mut self.queue, &planner(None), 0)?;
            self.queue.finish()?;
            least = least.min(start.elapsed().as_secs_f64());
        }
        execution.check(&mut self.queue, Occasion::Probe, Vec::new())?;
        self.queue.purpose = Purpose::Work;
        self.queue.pool.give_all([input, output]);
        Ok(least)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ops::HostBuffer;

    impl Runtime {
        pub fn run_unchecked(
            &mut self,
            prepared: &Prepared,
            task: &Task,
            inputs: &[HostBuffer],
        ) -> HostBuffer {
            let queue = &mut self.queue;
            let buffers = queue.allocate_all(inputs.iter().map(|from| from.bytes().len())).unwrap();
            buffers
                .iter()
                .zip(inputs)
                .for_each(|(to, from)| queue.write(to, 0, from.bytes()).unwrap());
            let (planner, programs) =
                (&|depth| prepared.plan(task, depth), &|id| self.gate.kernels(id));
            let execution = Execution {
                task,
                planner,
                programs,
                inputs: &Vec::from_iter(&buffers),
                outputs: &[],
            };
            let mut output = HostBuffer::zeroed(task.signature().outputs[0].bytes()).unwrap();
            let filled = execution.rehearse(queue, None).unwrap();
            queue.read(&filled[0], 0, output.bytes_mut()).unwrap();
            output
        }
    }
}
