//! A program's source, together with what it needs of a device.

use ops::Element;
use std::fmt::{Display, Write};

macro_rules! sources {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../kernels/", $name, ".cl")))),*]
    };
}

pub const SOURCES: &[(&str, &str)] = &sources![
    "prelude",
    "distances",
    "eigen",
    "factor",
    "fold",
    "formula",
    "map",
    "reduce",
    "scan",
    "product_portable",
    "product_tensor",
    "product_thin",
    "ptx",
    "ptx_narrow",
    "restore_na",
    "slices",
    "split",
    "split_sync",
    "split_warpgroup",
    "tiles",
    "transpose"
];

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

/// Starts a comment in PTX that becomes an instruction once the binary is retargeted.
pub const HIDDEN: &str = "//sm_90a ";

#[derive(Clone, Debug)]
pub struct Program {
    /// What the user is shown.
    pub name: String,
    pub source: String,
    pub kernels: Vec<&'static str>,
    pub needs: Needs,
}

impl Program {
    /// The source follows from the needs, so it cannot enable what they do not ask for.
    pub fn new(name: String, needs: Needs) -> Self {
        let (double, items) = (needs.double, needs.items);
        let program = Self { name, source: String::new(), kernels: Vec::new(), needs };
        let program = if double { program.define("USES_DOUBLE", 1) } else { program };
        program.define("ITEMS", items).include("prelude", &[])
    }

    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        writeln!(self.source, "#define {name} {value}").expect("a string takes any text");
        self
    }

    pub fn append(mut self, text: &str) -> Self {
        self.source.push_str(text);
        self
    }

    pub fn include(mut self, file: &str, kernels: &[&'static str]) -> Self {
        let (_, text) = SOURCES.iter().find(|(name, _)| *name == file).expect("the file is listed");
        self.source.push_str(text);
        self.kernels.extend(kernels);
        self
    }
}

pub fn c_type(element: Element) -> &'static str {
    if element.is_real() { element.name() } else { "int" }
}
