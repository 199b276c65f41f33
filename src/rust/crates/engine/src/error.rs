//! What the user is told when something goes wrong.

use ops::{Cause, Fault, Kind};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Argument,
    Shape,
    Type,
    Device,
    Fallback,
    Memory,
    /// A user's own kernel has failed.
    Kernel,
    Interrupted,
    Internal,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

/// For faults of the host, which has nowhere to hand its work on to.
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let kind = match fault.cause {
            Cause::Interrupted => ErrorKind::Interrupted,
            Cause::OutOfMemory => ErrorKind::Memory,
            _ => ErrorKind::Internal,
        };
        Self::new(kind, fault.message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeKind {
    Fallback,
    Restart,
    /// What base R warns of while it computes.
    Value,
}

#[derive(Clone, Debug)]
pub struct Notice {
    pub kind: NoticeKind,
    pub message: String,
    /// The R function that it is about, if that is not the one that is being called.
    pub function: Option<&'static str>,
}

impl Notice {
    pub fn new(kind: NoticeKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), function: None }
    }
}

/// The index of a device among all that are listed.
pub type DeviceId = usize;

/// Why an attempt ended: after all but a final error, another can be made.
pub enum Failure {
    Device {
        id: DeviceId,
        fault: Fault,
        /// The kind of task at fault, if nothing else was under way.
        culprit: Option<Kind>,
    },
    /// A program has been ordered from the builders, and the work is to be planned without it.
    Unbuilt,
    Final(Error),
}

pub type Attempt<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn of(id: DeviceId) -> impl Fn(Fault) -> Self {
        move |fault| Self::Device { id, fault, culprit: None }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}
