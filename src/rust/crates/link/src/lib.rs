//! A device in another process, so that no driver is ever loaded into R's.
//!
//! [`protocol`] lists the messages. They and the elements travel through shared memory.

mod builder;
mod channel;
mod client;
mod drivers;
mod process;
mod protocol;
mod registry;
mod ring;
mod serve;
mod shared;
mod system;

pub use drivers::Workers;
pub use process::Setup;
pub use protocol::Found;
pub use serve::{Driver, Served, serve};
pub use shared::Shared;
pub use system::{path_from_bytes, path_of_loader};
