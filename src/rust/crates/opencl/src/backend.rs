//! The [`Device`] on OpenCL: it finds a proven program for each task and runs it.

use crate::foreign::ForeignKernels;
use crate::gate::{self, Proven};
use crate::pool::Buffer;
use crate::probes::{Probes, Subject};
use crate::queue::Queue;
use crate::routines::{self, Measurements, Routine, Toolbox};
use ops::cache::{Cache, digest};
use ops::{
    Alerts, Backend, BufferId, Cause, Check, Device, DeviceSettings, Fault, ForeignCall,
    KernelTime, Result, Splitting, Stage, Task,
};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

const MOST_READY: usize = 1 << 14;
/// Pinning takes some 15 ms, which only larger copies earn back.
const PINNED_FROM_BYTES: usize = 1 << 20;

pub struct Ready {
    /// The routine's own, and then its helpers'.
    programs: Vec<Rc<Proven>>,
    /// The digest of its own source.
    key: u64,
    routine: Box<dyn Routine>,
}

impl Ready {
    /// Queues a task on its inputs and then its output, and gives it as probes take it.
    pub fn run<'a>(
        &'a self,
        queue: &mut Queue,
        task: &'a Task,
        buffers: &'a [&'a Buffer],
    ) -> Result<Subject<'a>> {
        let (output, inputs) = buffers.split_last().expect("a task has an output");
        let kernels = Vec::from_iter(self.programs.iter().map(|program| program.kernels()));
        let plan = self.routine.plan(task, &queue.context.info);
        queue.run(&kernels, &plan, inputs, output, task.alert_bits())?;
        Ok(Subject { task, routine: &*self.routine, kernels: kernels[0], buffers })
    }
}

pub struct OpenClDevice {
    pub queue: Queue,
    pub cache: Option<Cache>,
    pub settings: DeviceSettings,
    pub toolbox: Toolbox,
    /// The form of splitting that is fastest, by the digest of a size and a type.
    pub winners: HashMap<u64, Splitting>,
    buffers: HashMap<BufferId, Buffer>,
    /// By the digest of their source.
    programs: HashMap<u64, Result<Rc<Proven>>>,
    /// By the key of their tasks.
    ready: HashMap<u64, Ready>,
    pub probes: Probes,
    foreign: ForeignKernels,
    /// The memory that copies come through, until it is pinned.
    unpinned: Option<*mut [u8]>,
}

impl OpenClDevice {
    /// `ring` must outlive the device.
    pub fn new(queue: Queue, cache: Option<Cache>, ring: Option<*mut [u8]>) -> Self {
        Self {
            // The gain is known only for NVIDIA's driver; another may spend device memory on it.
            unpinned: ring.filter(|_| queue.context.info.compute_capability.is_some()),
            toolbox: Toolbox::new(queue.context.info.clone()),
            winners: HashMap::new(),
            queue,
            cache,
            settings: DeviceSettings::default(),
            buffers: HashMap::new(),
            programs: HashMap::new(),
            ready: HashMap::new(),
            probes: Probes::new(),
            foreign: ForeignKernels::default(),
        }
    }

    /// The outer error ends the device; the inner one only rules this routine out.
    pub fn program(
        &mut self,
        routine: &dyn Routine,
        checks: &mut Vec<Check>,
    ) -> Result<Result<Rc<Proven>>> {
        let program = routine.program();
        let (key, name) = (digest(&program.source), program.name.clone());
        if let Some(known) = self.programs.get(&key) {
            return Ok(known.clone());
        }
        let admitted = match gate::admit(program, &self.queue.context.info) {
            Ok(admitted) => admitted,
            Err(refusal) => return Ok(Err(refusal)),
        };
        // With nothing else under way, a crash from here on is this program's.
        self.queue.finish()?;
        self.queue.enter(Stage::Building);
        let binaries = self.cache.as_ref().filter(|_| !self.settings.rebuild);
        let outcome = match admitted.build(&self.queue.context, binaries) {
            Ok(built) => {
                self.queue.enter(Stage::Proving);
                Ok(Rc::new(built.prove(&routine.trials(), &mut self.queue, self.cache.as_ref())?))
            }
            Err(fault) => Err(fault),
        };
        checks.push(Check { program: name, failure: outcome.as_ref().err().cloned() });
        self.programs.insert(key, outcome.clone());
        Ok(outcome)
    }

    fn first_proven<R>(
        &mut self,
        candidates: Vec<R>,
        routine: impl Fn(&R) -> &dyn Routine,
        checks: &mut Vec<Check>,
    ) -> Result<(R, Rc<Proven>)> {
        let mut obstacle: Option<Fault> = None;
        for candidate in candidates {
            match self.program(routine(&candidate), checks)? {
                Ok(program) => return Ok((candidate, program)),
                // A failed build says more than a limit that a later candidate ran into.
                Err(_)
                    if obstacle.as_ref().is_some_and(|known| known.cause != Cause::Unsupported) => {
                }
                Err(fault) => obstacle = Some(fault),
            }
        }
        Err(obstacle.unwrap_or_else(|| {
            Fault::new(Cause::Unsupported, "every kernel for it failed in gpuTune()")
        }))
    }

    /// The first of the candidates that passes the gate, with its helpers.
    pub fn make_ready(
        &mut self,
        candidates: Vec<Box<dyn Routine>>,
        checks: &mut Vec<Check>,
    ) -> Result<Ready> {
        let (mut routine, program) = self.first_proven(candidates, |routine| &**routine, checks)?;
        let (mut programs, mut helpers) = (vec![program], Vec::new());
        for candidates in routine.helpers(&self.toolbox) {
            let (helper, program) = self.first_proven(candidates, |helper| helper, checks)?;
            programs.push(program);
            helpers.push(helper);
        }
        routine.adopt(helpers);
        Ok(Ready { programs, key: digest(&routine.program().source), routine })
    }

    fn before_copy(&mut self, bytes: usize) {
        self.queue.enter(Stage::Copying);
        if let Some(ring) = self.unpinned.take_if(|_| bytes >= PINNED_FROM_BYTES) {
            // SAFETY: the ring outlives the device. Without pinning, copies are only slower.
            unsafe { self.queue.context.pin(self.queue.copies, ring).ok() };
        }
    }
}

impl Backend for OpenClDevice {
    type Buffer = BufferId;

    fn run(&mut self, task: &Task, inputs: &[&BufferId], output: &mut BufferId) -> Result<()> {
        let key = task.key();
        if !self.ready.contains_key(&key) {
            self.prepare(task)?;
        }
        let start = Instant::now();
        self.queue.enter(Stage::Computing);
        let ready = &self.ready[&key];
        let buffers: Vec<&Buffer> =
            inputs.iter().copied().chain([&*output]).map(|id| &self.buffers[id]).collect();
        let subject = ready.run(&mut self.queue, task, &buffers)?;
        self.probes.earn(start.elapsed());
        if self.probes.is_first(ready.key, task) || self.settings.verify {
            self.probes.inspect(&mut self.queue, &subject)
        } else {
            self.probes.spot(&mut self.queue, &subject)
        }
    }

    fn take_alerts(&mut self) -> Vec<Alerts> {
        std::mem::take(&mut self.queue.alerts)
    }
}

impl Device for OpenClDevice {
    fn configure(&mut self, settings: &DeviceSettings) -> Result<()> {
        let choices =
            |settings: &DeviceSettings| (settings.portable, settings.splitting, settings.tunings);
        if self.ready.is_empty() || choices(settings) != choices(&self.settings) {
            self.ready.clear();
            self.toolbox.portable = settings.portable;
            self.toolbox.measurements =
                Measurements::load(&self.toolbox.device, self.cache.as_ref());
        }
        self.settings = settings.clone();
        self.queue.pool.budget = settings.budget;
        self.queue.pool.shrink_to(settings.budget);
        self.queue.set_timing(settings.profile)
    }

    fn prepare(&mut self, task: &Task) -> Result<Vec<Check>> {
        let mut checks = Vec::new();
        if self.ready.contains_key(&task.key()) {
            return Ok(checks);
        }
        if self.ready.len() == MOST_READY {
            self.ready.clear();
        }
        let mut candidates = routines::candidates(task, &self.toolbox);
        if let Task::Product(product) = task {
            candidates.splice(
                ..0,
                self.best_split(product, &mut checks)?.map(|split| Box::new(split) as _),
            );
        }
        let ready = self.make_ready(candidates, &mut checks)?;
        self.ready.insert(task.key(), ready);
        Ok(checks)
    }

    fn allocate(&mut self, buffer: BufferId, bytes: usize) -> Result<()> {
        let allocated = self.queue.allocate(bytes)?;
        self.buffers.insert(buffer, allocated);
        Ok(())
    }

    fn release(&mut self, buffer: BufferId) {
        self.queue.pool.give(self.buffers.remove(&buffer).expect("a buffer is released once"));
    }

    fn write(&mut self, buffer: BufferId, mut offset: usize, runs: &[&[u8]]) -> Result<()> {
        for run in runs {
            self.before_copy(run.len());
            self.queue.write(&self.buffers[&buffer], offset, run)?;
            offset += run.len();
        }
        Ok(())
    }

    fn read(&mut self, buffer: BufferId, mut offset: usize, runs: &mut [&mut [u8]]) -> Result<()> {
        let start = Instant::now();
        for run in runs {
            self.before_copy(run.len());
            self.queue.read(&self.buffers[&buffer], offset, run)?;
            offset += run.len();
        }
        self.probes.earn(start.elapsed());
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        let start = Instant::now();
        self.queue.finish()?;
        self.probes.earn(start.elapsed());
        Ok(())
    }

    fn take_times(&mut self) -> Result<Vec<KernelTime>> {
        self.queue.take_times()
    }

    fn run_foreign(&mut self, call: &ForeignCall) -> Result<()> {
        self.foreign.run(&mut self.queue, call, &self.buffers)
    }

    fn contenders(&mut self) -> Result<Vec<String>> {
        Ok(self.admissible_tiles().iter().map(|(_, tiled)| tiled.program().name).collect())
    }

    fn measure(&mut self, contender: usize) -> Result<f64> {
        let (element, tiled) = self.admissible_tiles().swap_remove(contender);
        self.measure_tile(element, tiled)
    }
}
