//! What a worker serves: the [`Device`] on OpenCL.

use crate::runtime::{self, Buffer, Building, Compiler, CustomKernels, Prepared, Runtime};
use crate::{families, gemm};
use link::{Found, Served, Shared};
use ops::cache::Cache;
use ops::{Address, ProgramReport, Result, Stage, Task, WarningFlags};
use ops::{BufferId, CustomKernel, Device, DeviceSettings, KernelTime, Operation};
use std::collections::HashMap;
use std::ffi::OsString;
use std::rc::Rc;
use std::time::Duration;

const MOST_PREPARED: usize = 1 << 14;

pub struct OpenCl;

impl link::Driver for OpenCl {
    fn list(&self, expected: Vec<OsString>) -> Result<Found> {
        runtime::loader::find(expected)
    }

    fn open(&self, at: Address, cache: Cache, shared: Rc<Shared>) -> Result<Box<dyn Served>> {
        let slots = shared.slots();
        // The heartbeat keeps the shared memory alive as long as the device.
        let runtime =
            Runtime::open(at, cache, Box::new(move |stage, bytes| shared.beat(stage, bytes)))?;
        Ok(Box::new(OpenClDevice {
            // The gain is known only for NVIDIA's driver; another may spend device memory on it.
            unpinned: runtime.hardware().info.compute_capability.map(|_| slots),
            runtime,
            buffers: HashMap::new(),
            prepared: HashMap::new(),
            custom: CustomKernels::default(),
        }))
    }
}

struct OpenClDevice {
    runtime: Runtime,
    buffers: HashMap<BufferId, Buffer>,
    /// By program key.
    prepared: HashMap<u64, Prepared>,
    custom: CustomKernels,
    /// The shared memory that copies come through, until it is pinned.
    unpinned: Option<*mut [u8]>,
}

impl OpenClDevice {
    /// Tells whether the task can now be run.
    fn prepare_as(&mut self, task: &Task, building: Building) -> Result<bool> {
        let key = task.program_key();
        if self.prepared.contains_key(&key) {
            return Ok(true);
        }
        let Some(prepared) =
            self.runtime.prepare(building, |runtime| families::prepare(task, runtime))?
        else {
            return Ok(false);
        };
        if self.prepared.len() == MOST_PREPARED {
            self.prepared.clear();
        }
        self.prepared.insert(key, prepared);
        Ok(true)
    }
}

impl Served for OpenClDevice {
    fn rest(&mut self, idle: Duration) -> Result<()> {
        self.runtime.queue.rest(idle)
    }

    fn pin_slots(&mut self) {
        let queue = &mut self.runtime.queue;
        queue.enter(Stage::Copying);
        if let Some(slots) = self.unpinned.take() {
            // SAFETY: the memory lives as long as the queue. Without pinning, copies are only
            // slower.
            unsafe { queue.context.pin(queue.copies, slots).ok() };
        }
    }

    fn build(&mut self, task: &Task) -> Result<()> {
        self.prepare_as(task, Building::ForOthers).map(drop)
    }
}

impl Device for OpenClDevice {
    fn configure(&mut self, settings: &DeviceSettings) -> Result<()> {
        let choices =
            |settings: &DeviceSettings| (settings.portable, settings.splitting, settings.tunings);
        if choices(settings) != choices(&self.runtime.hardware().settings) {
            self.prepared.clear();
        }
        self.runtime.configure(settings)
    }

    fn prepare(&mut self, task: &Task) -> Result<Vec<ProgramReport>> {
        self.prepare_as(task, Building::Needed).map(|_| self.runtime.take_reports())
    }

    fn prepare_if_built(&mut self, task: &Task) -> Result<Option<Vec<ProgramReport>>> {
        Ok(self.prepare_as(task, Building::Never)?.then(|| self.runtime.take_reports()))
    }

    fn run(&mut self, task: &Task, inputs: &[BufferId], outputs: &[BufferId]) -> Result<()> {
        let key = task.program_key();
        if !self.prepared.contains_key(&key) {
            self.prepare(task)?;
        }
        self.runtime.queue.enter(Stage::Computing);
        let [inputs, outputs] =
            [inputs, outputs].map(|ids| Vec::from_iter(ids.iter().map(|id| &self.buffers[id])));
        self.runtime.run(&self.prepared[&key], task, [&inputs, &outputs])
    }

    fn take_warning_flags(&mut self) -> Vec<WarningFlags> {
        std::mem::take(&mut self.runtime.queue.warning_flags)
    }

    fn allocate(&mut self, buffer: BufferId, bytes: usize) -> Result<()> {
        self.buffers.insert(buffer, self.runtime.queue.allocate(bytes)?);
        Ok(())
    }

    fn release(&mut self, buffer: BufferId) {
        self.runtime.queue.pool.give_all(self.buffers.remove(&buffer));
    }

    fn held_bytes(&mut self) -> Result<[usize; 2]> {
        Ok([self.runtime.queue.pool.bytes, self.runtime.queue.pool.most_bytes])
    }

    fn write(&mut self, buffer: BufferId, mut offset: usize, runs: &[&[u8]]) -> Result<()> {
        for run in runs {
            self.runtime.queue.enter(Stage::Copying);
            self.runtime.queue.write(&self.buffers[&buffer], offset, run)?;
            offset += run.len();
        }
        Ok(())
    }

    fn read(&mut self, buffer: BufferId, mut offset: usize, runs: &mut [&mut [u8]]) -> Result<()> {
        for run in runs {
            self.runtime.queue.enter(Stage::Copying);
            self.runtime.while_busy(|queue| queue.read(&self.buffers[&buffer], offset, run))?;
            offset += run.len();
        }
        Ok(())
    }

    fn expect_read(&mut self, buffer: BufferId, bytes: usize) -> Result<()> {
        self.runtime.queue.expect_read(&self.buffers[&buffer], bytes)
    }

    fn finish(&mut self) -> Result<()> {
        self.runtime.while_busy(|queue| queue.finish())
    }

    fn take_times(&mut self) -> Result<Vec<KernelTime>> {
        self.runtime.queue.take_times()
    }

    fn run_custom(&mut self, kernel: &CustomKernel) -> Result<()> {
        self.custom.run(&mut self.runtime.queue, kernel, &self.buffers)
    }

    fn tunable_kernels(&mut self) -> Result<Vec<String>> {
        Ok(gemm::timing::tunable_kernels(self.runtime.hardware()))
    }

    fn measure(&mut self, kernel: usize) -> Result<f64> {
        gemm::timing::measure(kernel, &mut self.runtime)
    }
}
