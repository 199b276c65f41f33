//! Devices that compute on the host, enforce their limits, and fail on request. Like a real
//! worker, they report a failed task only at the next wait.

use crate::products::{Matrix, multiply};
use crate::{Caller, Engine, Value, WarningHandling, transfer};
use ops::cache::Cache;
use ops::*;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

/// A call's device, name and task.
type Saboteur = Box<dyn FnMut(usize, &str, Option<&Task>, &DeviceSettings) -> Option<Cause>>;

#[derive(Default)]
pub struct World {
    pub devices: Vec<DeviceInfo>,
    pub saboteur: Option<Saboteur>,
    /// Less than the devices declare, if set.
    pub real_memory: Option<usize>,
    /// How running out of it is reported, if not as that.
    pub cause_when_full: Option<Cause>,
    pub allows_overdraft: bool,
    pub opened: usize,
    pub runs: Vec<(usize, Task)>,
    /// Values that look alive until a collection.
    pub garbage: Vec<Value>,
    pub collections: usize,
    /// The keys of tasks whose programs are in the cache.
    pub built: Vec<u64>,
    pub builders: Vec<Rc<RefCell<Desk>>>,
}

/// What a builder has been given, and what it says of it.
pub struct Desk {
    pub orders: Vec<Task>,
    pub answered: Option<usize>,
}

struct MockBuilder(Rc<RefCell<Desk>>);

impl Builder for MockBuilder {
    fn order(&mut self, task: &Task) {
        self.0.borrow_mut().orders.push(task.clone());
    }

    fn answered(&mut self) -> Option<usize> {
        self.0.borrow().answered
    }
}

#[derive(Clone)]
pub struct Lab(pub Rc<RefCell<World>>, pub Cache);

pub fn gpu(name: &str, memory: usize) -> DeviceInfo {
    DeviceInfo {
        name: name.into(),
        extensions: vec!["cl_khr_fp64".into()],
        compute_units: 10,
        clock_mhz: 1000,
        memory,
        max_buffer: memory / 4,
        fingerprint: cache::digest(&name),
        ..DeviceInfo::default()
    }
}

impl Lab {
    pub fn new(devices: Vec<DeviceInfo>) -> Self {
        let folder = std::env::temp_dir().join(format!("oclmatrix-lab-{}", fastrand::u64(..)));
        Self(Rc::new(RefCell::new(World { devices, ..World::default() })), Cache::new(folder))
    }

    /// As in a new R process.
    pub fn engine(&self) -> Engine {
        let mut engine = Engine::new(Box::new(self.clone()), Rc::new(self.clone()), self.1.clone());
        engine.devices.options.background = Some(false);
        engine
    }

    pub fn sabotage(
        &self,
        saboteur: impl FnMut(usize, &str, Option<&Task>, &DeviceSettings) -> Option<Cause> + 'static,
    ) {
        self.0.borrow_mut().saboteur = Some(Box::new(saboteur));
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) == 1 {
            std::fs::remove_dir_all(self.1.folder()).ok();
        }
    }
}

impl Progress for Lab {
    fn report(&self, _: &str, _: Stage) -> Result<()> {
        Ok(())
    }
}

impl Caller for Lab {
    fn warning_handling(&self) -> crate::Result<WarningHandling> {
        Ok(WarningHandling::Later)
    }

    fn collect(&self, _: bool) -> bool {
        self.0.borrow_mut().garbage.clear();
        self.0.borrow_mut().collections += 1;
        true
    }
}

impl Drivers for Lab {
    fn list(&mut self, _: Duration) -> Result<Listing> {
        let platform = Platform { devices: self.0.borrow().devices.clone(), ..Platform::default() };
        Ok(Listing { platforms: vec![platform], ..Listing::default() })
    }

    fn open(
        &mut self,
        ops::Address { index, .. }: ops::Address,
        settings: &DeviceSettings,
    ) -> Result<Box<dyn Device>> {
        self.0.borrow_mut().opened += 1;
        let (world, settings) = (self.0.clone(), settings.clone());
        let (buffers, flags) = Default::default();
        Ok(Box::new(Mock { world, index, settings, buffers, unreported: None, flags, peak: 0 }))
    }

    fn open_builder(&mut self, _: ops::Address, _: &DeviceSettings) -> Result<Box<dyn Builder>> {
        let desk = Rc::new(RefCell::new(Desk { orders: Vec::new(), answered: Some(0) }));
        self.0.borrow_mut().builders.push(desk.clone());
        Ok(Box::new(MockBuilder(desk)))
    }
}

struct Mock {
    world: Rc<RefCell<World>>,
    index: usize,
    settings: DeviceSettings,
    buffers: HashMap<BufferId, HostBuffer>,
    unreported: Option<Fault>,
    flags: Vec<WarningFlags>,
    peak: usize,
}

impl Mock {
    fn call(&mut self, name: &str, task: Option<&Task>, stage: Stage) -> Result<()> {
        let mut world = self.world.borrow_mut();
        let cause = world
            .saboteur
            .as_mut()
            .and_then(|saboteur| saboteur(self.index, name, task, &self.settings));
        cause.map_or(Ok(()), |cause| {
            let memory_taken = self.buffers.values().map(|buffer| buffer.bytes().len()).sum();
            Err(Fault {
                stage: Some(stage),
                memory_taken,
                ..Fault::new(cause, format!("{cause:?}"))
            })
        })
    }
}

impl Device for Mock {
    fn run(&mut self, task: &Task, inputs: &[BufferId], outputs: &[BufferId]) -> Result<()> {
        if let Err(fault) = self.call("run", Some(task), Stage::Computing) {
            self.unreported.get_or_insert(fault);
            return Ok(());
        }
        self.world.borrow_mut().runs.push((self.index, task.clone()));
        let mut results = Vec::from_iter(outputs.iter().map(|id| self.buffers.remove(id).unwrap()));
        let inputs = Vec::from_iter(inputs.iter().map(|id| &self.buffers[id]));
        let mut call = HostCall::new(&inputs, &mut results, &|| Ok(()));
        let flags = task.host(&mut call).map(|()| call.flags)?;
        self.flags.extend((task.signature().warning_flags > 0).then_some(flags));
        if let (Task::Lu(_), Some(pivots), 1..) = (task, results.get_mut(1), self.index) {
            // Other devices choose other pivots.
            pivots.elements_mut::<i32>().reverse();
            results[0].elements_mut::<f64>().reverse();
        }
        self.buffers.extend(outputs.iter().copied().zip(results));
        Ok(())
    }

    fn take_warning_flags(&mut self) -> Vec<WarningFlags> {
        std::mem::take(&mut self.flags)
    }

    fn configure(&mut self, settings: &DeviceSettings) -> Result<()> {
        self.settings = settings.clone();
        Ok(())
    }

    fn prepare(&mut self, task: &Task) -> Result<Vec<ProgramReport>> {
        self.call("prepare", Some(task), Stage::Building).map(|()| Vec::new())
    }

    fn prepare_if_built(&mut self, task: &Task) -> Result<Option<Vec<ProgramReport>>> {
        let is_built = self.world.borrow().built.contains(&task.program_key());
        is_built.then(|| self.prepare(task)).transpose()
    }

    fn allocate(&mut self, buffer: BufferId, bytes: usize) -> Result<()> {
        let used = bytes + self.buffers.values().map(|block| block.bytes().len()).sum::<usize>();
        let world = self.world.borrow();
        assert!(
            bytes > 0
                && bytes <= world.devices[self.index].max_buffer
                && (used <= self.settings.budget || world.allows_overdraft)
        );
        if world.real_memory.is_some_and(|real| used > real) {
            let cause = world.cause_when_full.unwrap_or(Cause::OutOfMemory);
            return Err(Fault { memory_taken: used, ..Fault::new(cause, "full") });
        }
        self.peak = self.peak.max(used);
        self.buffers.insert(buffer, HostBuffer::zeroed(bytes)?);
        Ok(())
    }

    fn release(&mut self, buffer: BufferId) {
        self.buffers.remove(&buffer).unwrap();
    }

    fn held_bytes(&mut self) -> Result<[usize; 2]> {
        Ok([self.buffers.values().map(|buffer| buffer.bytes().len()).sum(), self.peak])
    }

    fn write(&mut self, buffer: BufferId, offset: usize, runs: &[&[u8]]) -> Result<()> {
        self.call("write", None, Stage::Copying)?;
        self.buffers.get_mut(&buffer).unwrap().bytes_mut()[offset..]
            .copy_from_slice(&runs.concat());
        Ok(())
    }

    fn read(&mut self, buffer: BufferId, mut offset: usize, runs: &mut [&mut [u8]]) -> Result<()> {
        self.finish()?;
        self.call("read", None, Stage::Copying)?;
        for run in runs {
            run.copy_from_slice(&self.buffers[&buffer].bytes()[offset..][..run.len()]);
            offset += run.len();
        }
        Ok(())
    }

    fn expect_read(&mut self, _: BufferId, _: usize) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.unreported.clone().map_or(Ok(()), Err)
    }

    fn take_times(&mut self) -> Result<Vec<KernelTime>> {
        self.finish().map(|()| Vec::new())
    }

    fn run_custom(&mut self, _: &ops::CustomKernel) -> Result<()> {
        unreachable!("users' kernels are tested from R")
    }

    fn tunable_kernels(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn measure(&mut self, _: usize) -> Result<f64> {
        unreachable!("there are no tunable_kernels")
    }
}

pub fn matrix(engine: &mut Engine, elements: &[f64]) -> Value {
    let value = transfer::import(
        engine,
        Element::Double,
        HostBuffer::copy_of(bytemuck::cast_slice(elements)).unwrap(),
    );
    transfer::upload(engine, &value).unwrap();
    value
}

pub fn square(value: &Value) -> Matrix {
    let side = value.length.isqrt();
    Matrix { value: value.clone(), rows: side, cols: side, transposed: false }
}

pub fn times(engine: &mut Engine, a: &Value, b: &Value) -> Value {
    multiply(engine, square(a), square(b), Element::Double).unwrap()
}

pub fn elements(engine: &mut Engine, value: &Value) -> Vec<f64> {
    let mut elements = vec![0.0; value.length];
    transfer::read(engine, value, &mut [(0, bytemuck::cast_slice_mut(&mut elements))]).unwrap();
    elements
}

/// Its n-th power is [1, 0, n, 1].
pub const SHEAR: [f64; 4] = [1.0, 0.0, 1.0, 1.0];

pub fn strict(lab: &Lab) -> Engine {
    let mut engine = lab.engine();
    engine.devices.options.fallback = crate::FallbackPolicy::Error;
    engine
}

pub fn identity(side: usize, scale: f64) -> Vec<f64> {
    (0..side * side).map(|at| if at % (side + 1) == 0 { scale } else { 0.0 }).collect()
}
