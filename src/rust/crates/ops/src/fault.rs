//! The ways in which a back end fails.

use serde::{Deserialize, Serialize};
use std::fmt;

pub type Result<T> = std::result::Result<T, Fault>;

/// Long work calls this often. It fails if the user wants the work to stop.
pub type Interrupt<'a> = &'a dyn Fn() -> Result<()>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The device has not declared what a program needs. It is otherwise unharmed.
    Unsupported,
    /// A driver call returned an error; a failed build is one.
    Refused,
    WrongAnswer,
    OutOfMemory,
    Crashed,
    Hung,
    /// Something other than the driver ended the worker.
    Killed,
    Interrupted,
}

crate::named! {
    /// What a worker is doing.
    pub enum Stage {
        Starting = "starting",
        Listing = "listing devices",
        Building = "building a program",
        Proving = "checking a new program",
        Computing = "computing",
        Copying = "copying data",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub cause: Cause,
    pub stage: Option<Stage>,
    /// A clause that can follow "because".
    pub message: String,
    /// The build log, or the driver's last output.
    pub log: String,
    /// The most bytes of the device's memory that the worker had taken.
    pub memory_taken: usize,
}

impl Fault {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, stage: None, message: message.into(), log: String::new(), memory_taken: 0 }
    }

    pub fn is_in_new_program(&self) -> bool {
        matches!(self.stage, Some(Stage::Building | Stage::Proving))
    }

    pub fn interrupted() -> Self {
        Self::new(Cause::Interrupted, "the work was interrupted")
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.stage.map_or(Ok(()), |stage| write!(f, " while {}", stage.name()))
    }
}
