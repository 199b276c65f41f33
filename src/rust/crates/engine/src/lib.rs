//! Immutable values that remember how they were made, and the decisions about where they are
//! computed and kept. The engine is handed its drivers, and loads none.
//!
//! Work goes one way. [`maps`] and [`products`] add nodes to the `graph`. When a value is needed,
//! `plan` reads the graph and gives a list of jobs, and `run` carries those out. After a device's
//! fault, `recovery` places the blame, and the value is planned again.

mod builders;
mod caller;
mod choice;
mod connection;
pub mod custom;
mod devices;
mod diagnosis;
mod engine;
mod error;
mod fusion;
mod graph;
mod head_start;
mod health;
mod history;
pub mod maps;
mod memory;
mod origin;
mod out_of_core;
mod plan;
pub mod products;
mod profile;
mod recovery;
mod recycling;
mod residency;
mod run;
mod sandbox;
mod storage;
#[cfg(test)]
mod tests;
pub mod transfer;
mod warning;

pub use caller::{Caller, FallbackPolicy, Options, WarningHandling};
pub use choice::Target;
pub use devices::KnownDevice;
pub use engine::{Engine, MemoryUse};
pub use error::{Error, ErrorKind, Notice, NoticeKind, Result};
pub use graph::{Value, count_collection};
pub use origin::{LARGEST_FLOAT_COUNT, Origin};
