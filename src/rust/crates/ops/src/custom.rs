//! A call of a kernel that a user has written.

use crate::BufferId;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CustomArgument {
    Buffer(BufferId),
    /// A scalar's own bytes.
    Scalar(Vec<u8>),
    /// So many bytes of local memory.
    Local(usize),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CustomKernel {
    pub source: String,
    pub name: String,
    /// The extensions that the source relies on.
    pub extensions: Vec<String>,
    pub arguments: Vec<CustomArgument>,
    /// The work-items in each dimension. With none, the kernel is only built.
    pub global: Vec<usize>,
    /// Those of a group. With none, the driver chooses.
    pub local: Vec<usize>,
}
