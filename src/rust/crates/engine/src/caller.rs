//! What the engine needs from whoever holds the values, which is R.

use crate::error::Result;
use ops::{Progress, Splitting};
use std::time::Duration;

pub trait Caller: Progress {
    /// Runs its garbage collector, and tells whether that was possible.
    fn collect(&self, full: bool) -> bool;

    fn warning_handling(&self) -> Result<WarningHandling>;
}

/// What the caller's handlers would make of a warning from the operation that is being called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarningHandling {
    Ignored,
    /// It would end the caller's work, so the call must wait until it is known.
    AtOnce,
    Later,
}

/// What happens when work cannot run on the chosen device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FallbackPolicy {
    Warn,
    Quiet,
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub fallback: FallbackPolicy,
    /// Probe every result.
    pub verify: bool,
    /// How long a driver may go without progress.
    pub timeout: Duration,
    /// The most bytes to use on a device.
    pub memory: Option<usize>,
    /// Leave out the kernels that are written for one vendor.
    pub portable: bool,
    pub splitting: Splitting,
    /// Whether programs are built in other processes. `None` leaves that to the engine.
    pub background: Option<bool>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fallback: FallbackPolicy::Warn,
            verify: false,
            timeout: Duration::from_secs(30),
            memory: None,
            portable: false,
            splitting: Splitting::Timed,
            background: None,
        }
    }
}
