//! A device in another process, so that no driver is ever loaded into R's.
//!
//! The client starts a worker with a socket as its standard input, shared memory as its standard
//! output and a log as its standard error. None of the three has a name that others could open.
//! [`protocol`] lists what travels over the socket; elements travel through the shared memory.

mod channel;
mod client;
mod drivers;
mod process;
mod protocol;
mod serve;
mod shared;

pub use drivers::Workers;
pub use process::Setup;
pub use serve::{Driver, serve};
pub use shared::Shared;
