//! What differs between operating systems: how a worker is started, reached and ended, and where
//! libraries are.
//!
//! A [`Bell`] wakes the other process, and fails once that has gone. It never blocks for longer than
//! a tick.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

pub const TICK: std::time::Duration = std::time::Duration::from_millis(50);
