//! The messages between a client and its worker.
//!
//! Requests stream without waiting and are served in order. A request that fails is answered
//! with [`Reply::Failed`] whether or not it has a reply of its own, and the worker then exits,
//! unless the device merely does not support a program.

use ops::{Address, BufferId, CustomKernel, DeviceSettings, Fault, KernelTime, Platform};
use ops::{Loader, ProgramReport, Task, WarningFlags};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;

/// What one worker finds of OpenCL.
#[derive(Debug, Serialize, Deserialize)]
pub struct Found {
    pub loader: Loader,
    pub platforms: Vec<Platform>,
    /// Each that it was asked about, with the reason if it cannot be loaded as a driver.
    pub libraries: Vec<(OsString, Result<(), String>)>,
}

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
    /// With the libraries that the loader should load. Answered with `Found`.
    List(Vec<OsString>),
    Open(Address),
    Configure(DeviceSettings),
    /// Answered with `Prepared`.
    Prepare(Task),
    /// Answered with `Prepared`, or with `Done` if a program is missing.
    PrepareIfBuilt(Task),
    /// Makes the worker a builder. Answered with `Done`.
    Build(Task),
    /// So many bytes.
    Allocate(BufferId, usize),
    Release(BufferId),
    /// Answered with `Done`.
    PinSlots,
    /// Answered with `Done` when the slot is free again.
    Write(Piece),
    /// Answered with `Done` when the slot is filled.
    Read(Piece),
    /// So many bytes.
    ExpectRead(BufferId, usize),
    Run {
        task: Task,
        inputs: Vec<BufferId>,
        outputs: Vec<BufferId>,
    },
    /// Answered with `Done`.
    Finish,
    /// Answered with `Bytes`.
    HeldBytes,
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
    Found(Found),
    Prepared(Vec<ProgramReport>),
    Bytes([usize; 2]),
    Times(Vec<KernelTime>),
    TunableKernels(Vec<String>),
    Speed(f64),
    Failed(Fault),
    /// Comes unasked, just before another reply.
    WarningFlags(Vec<WarningFlags>),
}
