//! The vocabulary that every part of oclmatrix shares: elements, tasks, devices and back ends.

mod backend;
mod block;
pub mod cache;
mod device;
mod element;
mod fault;
pub mod memory;
pub mod parallel;
mod task;
mod window;

pub use backend::{
    Attendant, Backend, BufferId, Check, Device, DeviceSettings, Drivers, HostBackend, KernelTime,
    Unattended,
};
pub use block::{Block, Survey};
pub use device::{DeviceInfo, DeviceKind, DriverFailure, Listing, Platform};
pub use element::{Element, Real, Scalar};
pub use fault::{Cause, Fault, Result, Stage};
pub use task::{Operation, Product, Task};
pub use window::Window;
