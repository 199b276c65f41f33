//! Immutable values that remember how they were made, and the decisions about where they are
//! computed and kept. The engine is handed its back ends and knows no driver.

mod algebra;
mod connection;
mod error;
mod evaluate;
mod fusion;
mod health;
mod history;
mod maps;
mod memory;
mod profile;
mod recovery;
mod residency;
mod roster;
mod sandbox;
mod schedule;
#[cfg(test)]
mod tests;
mod tiling;
mod transfer;
mod value;
mod warning;

pub use algebra::Operand;
pub use error::{Error, ErrorKind, Notice, NoticeKind, Result};
pub use health::Health;
pub use maps::{Grid, Subscripts, Term};
pub use memory::MemoryUse;
pub use profile::Profile;
pub use roster::{Place, Roster, Slot};
pub use value::Value;
pub use warning::Regard;

use ops::cache::Cache;
use ops::{Device, Drivers, HostBackend, Splitting};
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

/// Whatever holds the values and calls the engine.
pub trait Caller {
    /// Runs its garbage collector, and tells whether that was possible.
    fn collect(&self, full: bool) -> bool;

    fn regard_for_warnings(&self) -> Result<Regard>;
}

/// What happens when work cannot run on the chosen device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    Warn,
    Quiet,
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub fallback: Fallback,
    /// Probe every result.
    pub verify: bool,
    /// How long a driver may go without progress.
    pub timeout: Duration,
    /// The most bytes to use on a device.
    pub memory: Option<usize>,
    /// Leave out the kernels that are written for one vendor.
    pub portable: bool,
    pub splitting: Splitting,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fallback: Fallback::Warn,
            verify: false,
            timeout: Duration::from_secs(30),
            memory: None,
            portable: false,
            splitting: Splitting::Timed,
        }
    }
}

pub struct Engine {
    pub options: Options,
    host: Box<dyn HostBackend>,
    drivers: Box<dyn Drivers>,
    caller: Box<dyn Caller>,
    cache: Cache,
    /// The device that the user named before any was listed.
    wanted: Option<String>,
    roster: Option<Roster>,
    chosen: Option<Place>,
    pacer: memory::Pacer,
    clock: history::Clock,
    profile: Profile,
    /// How many profiles are being taken.
    profiling: usize,
    notices: Vec<Notice>,
    /// Of values that have been read by code that cannot warn.
    overdue: Vec<Rc<warning::Warning>>,
    /// Counts the times that the cached measurements of devices have changed.
    tunings: usize,
    /// A worker beside those that hold values, for work that may well crash or write astray.
    sandbox: Option<(usize, Box<dyn Device>)>,
    /// The keys of products that were fused and then wanted again.
    reused: HashSet<u64>,
    /// The process that the connections belong to.
    process: u32,
}

impl Engine {
    /// Starts nothing: devices are listed and opened when they are first needed.
    pub fn new(
        host: Box<dyn HostBackend>,
        drivers: Box<dyn Drivers>,
        caller: Box<dyn Caller>,
        cache: Cache,
    ) -> Self {
        Self {
            options: Options::default(),
            host,
            drivers,
            caller,
            cache,
            wanted: None,
            roster: None,
            chosen: None,
            pacer: memory::Pacer::new(),
            clock: history::Clock::default(),
            profile: Profile::default(),
            profiling: 0,
            notices: Vec::new(),
            overdue: Vec::new(),
            tunings: 0,
            sandbox: None,
            reused: HashSet::new(),
            process: std::process::id(),
        }
    }

    /// Has the user told what base R would have warned of.
    pub fn warn(&mut self, message: &str) {
        self.notices.push(Notice::new(NoticeKind::Value, message));
    }

    /// What the user should be told since the last call.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }
}
