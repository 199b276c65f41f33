//! The vocabulary that every part of oclmatrix shares: elements, tasks, devices and back ends.

mod alert;
mod backend;
mod block;
pub mod cache;
mod device;
mod element;
mod factor;
mod fault;
mod foreign;
pub mod limits;
mod map;
pub mod memory;
pub mod parallel;
mod table;
mod task;
mod window;

pub use alert::{Alert, Alerts};
pub use backend::{
    Attendant, Backend, BufferId, Check, Device, DeviceSettings, Drivers, HostBackend, KernelTime,
    Splitting, Unattended,
};
pub use block::{Block, checksum, find_na_during};
pub use device::{DeviceInfo, DeviceKind, DriverFailure, Listing, Platform};
pub use element::{Element, Real, Scalar};
pub use factor::{Distances, Factor, Method, Metric};
pub use fault::{Cause, Fault, Result, Stage};
pub use foreign::{ForeignArgument, ForeignCall};
pub use map::{Access, Action, Fold, Map, Margin, Sink, Step};
pub use table::{Accuracy, Missing, Op, Row, Rule};
pub use task::{Fused, Operation, Product, Task};
pub use window::{Window, cut};
