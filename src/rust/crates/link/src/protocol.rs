//! The messages between a client and its worker.
//!
//! Requests stream without waiting and are served in order. A request that fails is answered
//! with [`Reply::Failed`] whether or not it has a reply of its own, and the worker then exits,
//! unless the device merely does not support a program.

use ops::{Address, BufferId, CustomKernel, DeviceSettings, Fault, KernelTime, Platform};
use ops::{ProgramReport, Task, WarningFlags};
use serde::{Deserialize, Serialize};

/// Bytes of a buffer that pass through one slot of the shared memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Piece {
    pub buffer: BufferId,
    pub offset: usize,
    pub bytes: usize,
    pub slot: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered with `Platforms`.
    List,
    Open(Address),
    Configure(DeviceSettings),
    /// Answered with `Prepared`.
    Prepare(Task),
    /// So many bytes.
    Allocate(BufferId, usize),
    Release(BufferId),
    /// Answered with `Done` when the slot is free again.
    Write(Piece),
    /// Answered with `Done` when the slot is filled.
    Read(Piece),
    Run {
        task: Task,
        inputs: Vec<BufferId>,
        outputs: Vec<BufferId>,
    },
    /// Answered with `Done`.
    Finish,
    /// Answered with `Times`.
    TakeTimes,
    /// Answered with `TunableKernels`.
    TunableKernels,
    /// Answered with `Speed`.
    Measure(usize),
    /// Answered with `Done`.
    Custom(CustomKernel),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    /// `None` where there is no OpenCL loader.
    Platforms(Option<Vec<Platform>>),
    Prepared(Vec<ProgramReport>),
    Times(Vec<KernelTime>),
    TunableKernels(Vec<String>),
    Speed(f64),
    Failed(Fault),
    /// Comes unasked, just before another reply.
    WarningFlags(Vec<WarningFlags>),
}
