//! The one way from source to a kernel that may run:
//!
//! ```text
//! Program --admit--> Admitted --build--> Built --prove--> Proven
//! ```
//!
//! The driver's compiler takes only an [`Admitted`], and only a [`Proven`] gives out its kernels.
//! Their fields are private to this module, so no step can be skipped.

use crate::api::{Compiled, Context, Kernel};
use crate::oracle;
use crate::program::{HIDDEN, Needs, Program};
use crate::queue::Queue;
use crate::routines::{Plan, SMALLEST_GROUP};
use crate::trials::{self, Data};
use ops::cache::Cache;
use ops::memory::describe;
use ops::{Cause, DeviceInfo, DeviceKind, Fault, Result, Task};
use std::cell::Cell;

pub struct Admitted(Program);

pub struct Built {
    program: Program,
    compiled: Compiled,
    cached: bool,
    kernels: Kernels,
}

pub struct Proven(Kernels);

/// The kernels of one program.
pub struct Kernels {
    pub program: String,
    pub items: usize,
    /// The work done in a second, as far as is known.
    pub speed: Cell<f64>,
    by_name: Vec<(&'static str, Kernel)>,
}

impl Kernels {
    pub fn get(&self, name: &str) -> &Kernel {
        &self.by_name.iter().find(|(known, _)| *known == name).expect("the program has it").1
    }
}

/// Why not even the most modest program can run on a device.
pub fn unsupported(device: &DeviceInfo) -> Option<String> {
    shortfall(&Needs { items: SMALLEST_GROUP, local_bytes: 9 << 10, ..Needs::default() }, device)
}

fn shortfall(needs: &Needs, device: &DeviceInfo) -> Option<String> {
    let items = device.max_group.min(device.max_items.first().copied().unwrap_or(0));
    let local_bytes = local_memory(needs, device);
    let (major, minor) = device.language;
    let reason = if !device.available {
        "the device is not available".into()
    } else if !device.has_compiler {
        "the device has no OpenCL C compiler".into()
    } else if device.language < (1, 1) {
        format!("OpenCL C 1.1 is needed and the device has {major}.{minor}")
    } else if !device.full_profile {
        "the device has only the embedded profile, which need not keep NaN and Inf".into()
    } else if device.little_endian != cfg!(target_endian = "little") {
        "the device's byte order is not the host's".into()
    } else if needs.double && !device.has_double() {
        "the device has no double precision (cl_khr_fp64); type = \"float\" runs on it".into()
    } else if let Some(name) = needs.extensions.iter().find(|name| !device.has_extension(name)) {
        format!("the device lacks the extension {name}")
    } else if needs.nvidia > device.compute_capability.map(|(major, _)| major) {
        format!("NVIDIA's compute capability {}.0 is needed", needs.nvidia.unwrap_or_default())
    } else if needs.hopper && device.compute_capability != Some((9, 0)) {
        "NVIDIA's compute capability 9.0 is needed, and no other".into()
    } else if needs.items > items {
        format!("work-groups of {} are needed and the device allows {items}", needs.items)
    } else if needs.local_bytes > local_bytes {
        let (wanted, found) = (describe(needs.local_bytes), describe(local_bytes));
        format!("{wanted} of local memory is needed and the device has {found}")
    } else {
        return None;
    };
    Some(reason)
}

/// NVIDIA's driver declares 48 KiB everywhere, but gives a kernel's own arrays what the declared
/// compute capability has.
fn local_memory(needs: &Needs, device: &DeviceInfo) -> usize {
    match needs.nvidia.and(device.compute_capability) {
        Some((8, 0)) => 163 << 10,
        Some((9 | 10, 0)) => 227 << 10,
        _ => device.local_memory,
    }
}

pub fn admit(program: Program, device: &DeviceInfo) -> Result<Admitted> {
    match shortfall(&program.needs, device) {
        Some(reason) => Err(Fault::new(Cause::Unsupported, reason)),
        None => Ok(Admitted(program)),
    }
}

impl Admitted {
    pub fn program(&self) -> &Program {
        &self.0
    }

    fn compile(&self, context: &Context) -> Result<Compiled> {
        let compiled = context.compile(self, None)?;
        if !self.0.needs.hopper {
            return Ok(compiled);
        }
        // NVIDIA's binaries are PTX, a text.
        let text = compiled.binary().and_then(|binary| String::from_utf8(binary).ok());
        let text = text
            .filter(|text| text.contains(HIDDEN) && text.contains(".target sm_90"))
            .ok_or_else(|| {
                Fault::new(
                    Cause::Unsupported,
                    "the driver's binaries cannot be retargeted to sm_90a",
                )
            })?;
        let retargeted = text.replace(HIDDEN, "").replacen(".target sm_90", ".target sm_90a", 1);
        context.compile(self, Some(retargeted.as_bytes()))
    }

    /// A user's kernel has no known answer, so it stays outside the [`Kernels`] that plans take.
    pub fn build_foreign(self, context: &Context, name: &str) -> Result<Kernel> {
        self.compile(context)?.kernel(name)
    }

    pub fn build(self, context: &Context, cache: Option<&Cache>) -> Result<Built> {
        let binary: Option<Vec<u8>> =
            cache.and_then(|cache| cache.load(&key(&self.0, &context.info)));
        let loaded = binary.and_then(|binary| context.compile(&self, Some(&binary)).ok());
        let cached = loaded.is_some();
        let compiled = loaded.map_or_else(|| self.compile(context), Ok)?;
        let Self(program) = self;
        let items = program.needs.items;
        let mut by_name = Vec::new();
        for &name in &program.kernels {
            let kernel = compiled.kernel(name)?;
            let limit = context.group_limit(&kernel)?;
            if limit < items {
                let reason = format!("work-groups of {items} are needed and {name} allows {limit}");
                return Err(Fault::new(Cause::Unsupported, reason));
            }
            by_name.push((name, kernel));
        }
        // Consumer cards run doubles at a sixty-fourth of their nominal speed.
        let speed = Cell::new(context.info.nominal_speed() / 64.0);
        let kernels = Kernels { program: program.name.clone(), items, speed, by_name };
        Ok(Built { program, compiled, cached, kernels })
    }
}

impl Built {
    /// Each trial must give the host's answer, over a poisoned output and workspace.
    pub fn prove(
        self,
        trials: &[(Task, Plan)],
        queue: &mut Queue,
        cache: Option<&Cache>,
    ) -> Result<Proven> {
        assert!(!trials.is_empty(), "a program is proven by running it");
        let mut is_telling = false;
        for (task, plan) in trials {
            for data in [Data::Plain, Data::Special] {
                let inputs = trials::inputs(task, data)?;
                let output = queue.run_once(&self.kernels, plan, &inputs, task.output_bytes())?;
                // A split product must leave what is not finite to its detour.
                if !(queue.take_declined() && data == Data::Special) {
                    is_telling |=
                        oracle::judge(task, data, &inputs, &output)? && data == Data::Plain;
                }
            }
        }
        if !is_telling {
            let reason = "its results are too sensitive to rounding to be checked";
            return Err(Fault::new(Cause::Unsupported, reason));
        }
        // PoCL compiles everything once more to make a binary, and has a cache of its own.
        let is_worthwhile = !self.cached && queue.context.info.kind != DeviceKind::Cpu;
        if let Some(cache) = cache.filter(|_| is_worthwhile) {
            let key = key(&self.program, &queue.context.info);
            self.compiled.binary().inspect(|binary| cache.store(&key, binary));
        }
        Ok(Proven(self.kernels))
    }
}

impl Proven {
    pub fn kernels(&self) -> &Kernels {
        &self.0
    }
}

fn key<'a>(program: &'a Program, device: &DeviceInfo) -> (u64, &'a str) {
    (device.fingerprint, &program.source)
}
