//! Compares what a program needs with what a device has declared, before anything is compiled.

use super::program::{Needs, Program};
use ops::memory::describe;
use ops::{Cause, DeviceInfo, Fault, Result};

/// Every task has a routine for work-groups of this size.
pub const SMALLEST_GROUP: usize = 32;

/// The driver's compiler takes only this, and only [`admit`] makes one.
pub struct Admitted(Program);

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
}
