//! A program's source, together with what it needs of a device.

use ops::Element;
use std::fmt::Display;

#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub double: bool,
    /// Work-items in a group.
    pub items: usize,
    pub local_bytes: usize,
    /// The least major compute capability of an NVIDIA device, for inline PTX.
    pub nvidia: Option<u32>,
    /// Instructions that only compute capability 9.0 has, each behind [`HIDDEN`].
    pub hopper: bool,
    /// Those that a user's source relies on.
    pub extensions: Vec<String>,
}

impl Needs {
    /// `widest` is the widest type that the program computes in.
    pub fn new(widest: Element, items: usize, local_bytes: usize) -> Self {
        Self { double: widest == Element::Double, items, local_bytes, ..Self::default() }
    }
}

/// Starts a comment in PTX that becomes an instruction once the binary is retargeted.
pub const HIDDEN: &str = "//sm_90a ";

/// The digest of a program's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProgramId(pub u64);

#[derive(Clone, Debug)]
pub struct Program {
    /// What the user is shown. A profile shows it for the kernel whose name it starts with.
    pub name: String,
    pub source: String,
    pub needs: Needs,
}

impl Program {
    /// The source follows from the needs, so it cannot enable what they do not ask for.
    pub fn new(name: String, needs: Needs) -> Self {
        let (double, items) = (needs.double, needs.items);
        let program = Self { name, source: String::new(), needs };
        let program = if double { program.define("USES_DOUBLE", 1) } else { program };
        program.define("ITEMS", items).append(include_str!("prelude.cl"))
    }

    pub fn define(self, name: &str, value: impl Display) -> Self {
        self.append(&format!("#define {name} {value}\n"))
    }

    pub fn append(mut self, text: &str) -> Self {
        self.source.push_str(text);
        self
    }

    pub fn id(&self) -> ProgramId {
        ProgramId(ops::cache::digest(&self.source))
    }
}

pub fn c_type(element: Element) -> &'static str {
    if element.is_real() { element.name() } else { "int" }
}
