//! What the engine and the runtime know about a task, whatever it computes.

use crate::Element;
use std::fmt;

/// The type and shape of an input or an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Array {
    pub element: Element,
    pub rows: usize,
    pub cols: usize,
    /// Whether R sees it with dimensions.
    pub is_matrix: bool,
}

impl Array {
    pub fn matrix(element: Element, rows: usize, cols: usize) -> Self {
        Self { element, rows, cols, is_matrix: true }
    }

    pub fn vector(element: Element, length: usize) -> Self {
        Self { element, rows: length, cols: 1, is_matrix: false }
    }

    pub fn length(&self) -> usize {
        self.rows * self.cols
    }

    pub fn bytes(&self) -> usize {
        self.length().saturating_mul(self.element.size())
    }
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub kind: Kind,
    pub inputs: Vec<Array>,
    pub outputs: Vec<Array>,
    /// Roughly, in floating-point operations. Moving an element counts as 64 of them.
    pub work: f64,
    /// The bytes that a device needs besides, if they are of the order of the outputs'.
    pub workspace: usize,
    /// The one output starts with the elements of an earlier value, and only some are replaced.
    pub in_place: bool,
    /// An output may hold NA although no input does.
    pub makes_na: bool,
    /// It uses functions such as `sin`, which a driver may get wrong for only some sizes of number.
    pub calls_library: bool,
    /// How many of its [`WarningFlags`](crate::WarningFlags) are in use; 0 if it cannot warn.
    pub warning_flags: usize,
    /// Another device may give an answer that is just as right but not nearly equal, such as other
    /// pivots or other signs. Results from two devices must then never be mixed.
    pub varies_by_device: bool,
}

impl Signature {
    pub fn new(kind: Kind, inputs: Vec<Array>, outputs: Vec<Array>, work: f64) -> Self {
        Self {
            kind,
            inputs,
            outputs,
            work,
            workspace: 0,
            in_place: false,
            makes_na: false,
            calls_library: false,
            warning_flags: 0,
            varies_by_device: false,
        }
    }

    /// The bytes of the outputs and the workspace.
    pub fn footprint(&self) -> usize {
        self.outputs.iter().map(Array::bytes).fold(self.workspace, usize::saturating_add)
    }
}

/// One operation in one type, such as the double matrix product. A device is trusted with some
/// kinds and not with others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind {
    /// What the user is shown.
    pub name: &'static str,
    pub element: Element,
    pub kernels: Kernels,
}

/// How a kind of task runs on a device, which decides what is tried after a fault in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kernels {
    /// The same everywhere, so the task goes elsewhere.
    Portable,
    /// Some vendor has kernels of its own, so the portable ones are tried first.
    Vendor,
    /// Several operations share a kernel, so they are tried one by one.
    Fused,
    /// They only spare a wait for the compiler, so the task waits after all.
    Provisional,
}

impl Kind {
    pub fn new(name: &'static str, element: Element) -> Self {
        Self { name, element, kernels: Kernels::Portable }
    }

    pub fn fused(element: Element) -> Self {
        Self { name: "chain of operations", element, kernels: Kernels::Fused }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = if self.name.starts_with(char::is_alphabetic) { "" } else { "`" };
        write!(f, "{} {quote}{}{quote}", self.element.name(), self.name)
    }
}
