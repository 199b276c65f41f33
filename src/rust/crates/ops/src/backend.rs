//! The interfaces between the engine and a device.

use crate::{BufferId, CustomKernel, Fault, Listing, Result, Stage, Task, WarningFlags};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Runs tasks on memory of its own. Calls take effect in order. After any fault but
/// [`Unsupported`](crate::Cause::Unsupported) the device and all its buffers are lost.
pub trait Device {
    fn configure(&mut self, settings: &DeviceSettings) -> Result<()>;

    /// Makes `task` ready to run, and tells which programs were tried for it.
    fn prepare(&mut self, task: &Task) -> Result<Vec<ProgramReport>>;

    /// The same, but `None` if a program would have to be built from source.
    fn prepare_if_built(&mut self, task: &Task) -> Result<Option<Vec<ProgramReport>>>;

    /// Only queues the work, so a fault in it may come from a later call.
    fn run(&mut self, task: &Task, inputs: &[BufferId], outputs: &[BufferId]) -> Result<()>;

    /// Those of each task that can warn and is known to have ended since the last call, in order.
    fn take_warning_flags(&mut self) -> Vec<WarningFlags>;

    fn allocate(&mut self, buffer: BufferId, bytes: usize) -> Result<()>;

    /// Never waits, so a finalizer may call it.
    fn release(&mut self, buffer: BufferId);

    /// The memory of all buffers, those that are kept for reuse included: now, and at most so far.
    fn held_bytes(&mut self) -> Result<[usize; 2]>;

    /// Copies `runs`, end to end, into `buffer` from the byte `offset` on.
    fn write(&mut self, buffer: BufferId, offset: usize, runs: &[&[u8]]) -> Result<()>;

    /// Fills `runs`, end to end, from the byte `offset` on. Only checked work is returned.
    fn read(&mut self, buffer: BufferId, offset: usize, runs: &mut [&mut [u8]]) -> Result<()>;

    /// Says that the first `bytes` are about to be read, so that this need not wait for the tasks
    /// that are queued in between.
    fn expect_read(&mut self, buffer: BufferId, bytes: usize) -> Result<()>;

    /// Waits for all queued work and checks that it ran.
    fn finish(&mut self) -> Result<()>;

    /// Finishes, and hands over the kernel times gathered since the last call.
    fn take_times(&mut self) -> Result<Vec<KernelTime>>;

    /// The product kernels that can be measured here, the most important first.
    fn tunable_kernels(&mut self) -> Result<Vec<String>>;

    /// Proves and times one of them, and gives its operations a second. The outcome is cached;
    /// a kernel that does not get to the end is never chosen again.
    fn measure(&mut self, kernel: usize) -> Result<f64>;

    /// Runs a user's kernel to its end. Nothing can check its results, or keep it to its buffers.
    fn run_custom(&mut self, call: &CustomKernel) -> Result<()>;
}

/// Builds programs into the cache, for a [`Device`] to find there. No call waits for it.
pub trait Builder {
    fn order(&mut self, task: &Task);

    /// How many orders it has dealt with so far, or `None` once it has ended. It ends after a
    /// fault, and by itself when it has been idle for a while.
    fn answered(&mut self) -> Option<usize>;
}

/// Where a device stands in a listing.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Address {
    pub platform: usize,
    /// Its index on that platform.
    pub index: usize,
}

/// The machine's OpenCL drivers.
pub trait Drivers {
    fn list(&mut self, timeout: Duration) -> Result<Listing>;

    fn open(&mut self, at: Address, settings: &DeviceSettings) -> Result<Box<dyn Device>>;

    fn open_builder(&mut self, at: Address, settings: &DeviceSettings) -> Result<Box<dyn Builder>>;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceSettings {
    /// The bytes that live and spare buffers may take together.
    pub budget: usize,
    /// How long the device may go without progress.
    pub timeout: Duration,
    /// Probe every result.
    pub verify: bool,
    /// Time every kernel.
    pub profile: bool,
    /// Leave out the kernels that are written for one vendor.
    pub portable: bool,
    /// Build from source although a binary is cached.
    pub rebuild: bool,
    pub splitting: Splitting,
    /// Counts the times that the cached measurements have changed.
    pub tunings: usize,
}

/// Whether large products are made from products of narrow numbers, where that is as accurate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Splitting {
    /// In whichever form a short timing shows to be fastest, if any is.
    #[default]
    Timed,
    Off,
    /// Always, through NVIDIA's `mma.sync`.
    Sync,
    /// Always, through NVIDIA's `wgmma`.
    Warpgroup,
}

/// How one program fared at the gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProgramReport {
    pub program: String,
    pub failure: Option<Fault>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelTime {
    pub kernel: String,
    pub launches: u64,
    pub seconds: f64,
}

/// Hears of long work. It is called often, and only on the calling thread.
pub trait Progress {
    /// Fails if the user wants the work to stop.
    fn report(&self, device: &str, stage: Stage) -> Result<()>;
}
