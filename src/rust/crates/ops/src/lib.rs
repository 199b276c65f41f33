//! The operations, and the vocabulary that every part of oclmatrix shares.
//!
//! Each folder is a family of operations. Its `mod.rs` has their parameters, `host.rs` their
//! answers on the CPU, and `check.rs` the tests that a device's results must pass.

mod backend;
mod buffer;
pub mod cache;
pub mod check;
mod custom;
mod device;
mod element;
mod fault;
mod host;
pub mod limits;
mod matrix;
pub mod memory;
mod named;
mod operation;
mod ordering;
pub mod parallel;
mod signature;
mod task;
pub mod trial;
mod warning;
mod window;

pub mod distance;
pub mod eigen;
pub mod factor;
pub mod gemm;
pub mod groups;
pub mod map;
pub mod provisional;
pub mod random;
pub mod selection;
pub mod sort;
pub mod transpose;

pub use backend::*;
pub use buffer::{BufferId, Gaps, HostBuffer, checksum, convert, find_gaps_during};
pub use custom::{CustomArgument, CustomKernel};
pub use device::{Absence, DeviceInfo, DeviceKind, Listing, Loader, Platform};
pub use element::{Element, Real, Scalar};
pub use fault::{Cause, Fault, Interrupt, Result, Stage};
pub use host::HostCall;
use named::named;
pub use operation::{Operation, host_answer, trial_buffers};
pub use ordering::sorted_by_key;
pub use signature::{Array, Kernels, Kind, Signature};
pub use task::Task;
pub use warning::{Warning, WarningFlags};
pub use window::{Window, cut};
