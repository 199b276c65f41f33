//! Builds a program that has been admitted.

use super::admission::Admitted;
use super::api::{Compiled, Context, Kernel};
use super::parameters::Parameters;
use super::program::HIDDEN;
use ops::{Cause, Fault, Result};
use std::cell::Cell;

/// The kernels of one program.
pub struct Kernels {
    pub program: String,
    pub items: usize,
    /// The work done in a second, as far as is known.
    pub speed: Cell<f64>,
    list: Vec<(Kernel, Parameters)>,
}

/// NVIDIA's compiler refuses `wgmma` in source. So it is written as comments in inline PTX, and
/// those are revived in the binary, which is PTX too.
pub fn compile(admitted: &Admitted, context: &Context) -> Result<Compiled> {
    let compiled = context.compile(admitted, None)?;
    if !admitted.program().needs.hopper {
        return Ok(compiled);
    }
    let text = compiled.binary().and_then(|binary| String::from_utf8(binary).ok());
    let text = text.filter(|text| text.contains(HIDDEN) && text.contains(".target sm_90"));
    let reason = "the driver's binaries cannot be retargeted to sm_90a";
    let text = text.ok_or_else(|| Fault::new(Cause::Unsupported, reason))?;
    let retargeted = text.replace(HIDDEN, "").replacen(".target sm_90", ".target sm_90a", 1);
    context.compile(admitted, Some(retargeted.as_bytes()))
}

impl Kernels {
    pub fn new(admitted: &Admitted, compiled: &Compiled, context: &Context) -> Result<Self> {
        let (program, mut list) = (admitted.program(), Vec::new());
        let items = program.needs.items;
        for parameters in Parameters::of_kernels(&program.source) {
            let (name, kernel) = (&parameters.kernel, compiled.kernel(&parameters.kernel)?);
            let limit = context.group_limit(&kernel)?;
            if limit < items {
                let reason = format!("work-groups of {items} are needed and {name} allows {limit}");
                return Err(Fault::new(Cause::Unsupported, reason));
            }
            list.push((kernel, parameters));
        }
        // Consumer cards run doubles at a sixty-fourth of their nominal speed.
        let speed = Cell::new(context.info.nominal_speed() / 64.0);
        Ok(Self { program: program.name.clone(), items, speed, list })
    }

    pub fn get(&self, name: &str) -> &(Kernel, Parameters) {
        self.list.iter().find(|(_, known)| known.kernel == name).expect("the program has it")
    }
}
