//! What platforms and devices declare about themselves.

use crate::Fault;
use serde::{Deserialize, Serialize};

crate::named! {
    #[derive(Default)]
    pub enum DeviceKind {
        #[default]
        Gpu = "gpu",
        Cpu = "cpu",
        Accelerator = "accelerator",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceInfo {
    pub name: String,
    pub vendor: String,
    /// The maker's PCI number, which all its drivers agree on.
    pub vendor_id: u32,
    /// Whether the driver is Mesa's, and not the maker's own.
    pub is_mesa: bool,
    pub kind: DeviceKind,
    pub version: String,
    pub driver_version: String,
    /// The version of OpenCL C, as (major, minor).
    pub language: (u32, u32),
    pub extensions: Vec<String>,
    pub available: bool,
    pub has_compiler: bool,
    pub full_profile: bool,
    pub little_endian: bool,
    /// Whether the device computes in the host's memory, as integrated GPUs do.
    pub shares_memory: bool,
    /// Whether it can round the division of floats correctly.
    pub divides_exactly: bool,
    pub compute_units: usize,
    pub clock_mhz: usize,
    pub max_group: usize,
    pub max_items: Vec<usize>,
    pub memory: usize,
    pub max_buffer: usize,
    pub local_memory: usize,
    /// Whether local memory is only ordinary memory, as where work-groups are loops on a CPU.
    pub emulates_groups: bool,
    /// NVIDIA's compute capability, as (major, minor).
    pub compute_capability: Option<(u32, u32)>,
    /// Why no program can run here.
    pub unsupported: Option<String>,
    /// Changes with the device, its driver and our kernels; what is cached is keyed by it.
    pub fingerprint: u64,
}

impl DeviceInfo {
    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|declared| declared == name)
    }

    pub fn has_double(&self) -> bool {
        self.has_extension("cl_khr_fp64")
    }

    /// Mesa's driver for CPUs silently ends every loop once a work-item has made 65535 turns.
    pub fn cuts_loops(&self) -> bool {
        self.is_llvmpipe()
    }

    pub fn is_llvmpipe(&self) -> bool {
        self.name.starts_with("llvmpipe")
    }

    /// The most terms of a sum that one work-item takes in a launch.
    pub fn longest_share(&self) -> usize {
        if self.cuts_loops() { 1 << 11 } else { 1 << 16 }
    }

    /// A guess at floating-point operations a second, good for ranking and rough budgets.
    pub fn nominal_speed(&self) -> f64 {
        let per_cycle = match self.kind {
            DeviceKind::Cpu => 2.0,
            _ if self.shares_memory => 8.0,
            _ => 64.0,
        };
        let units = self.compute_units.max(1) * if self.counts_unit_pairs() { 2 } else { 1 };
        // Intel's CPU runtime declares 0 on some processors.
        let clock_mhz = if self.clock_mhz == 0 { 2000 } else { self.clock_mhz.max(100) };
        per_cycle * (units * clock_mhz) as f64 * 1e6
    }

    /// AMD's own driver names a card by its architecture. From RDNA on, which is gfx1010, it
    /// declares a pair of compute units as one.
    fn counts_unit_pairs(&self) -> bool {
        let digits = |name: &str| name.chars().take_while(char::is_ascii_hexdigit).count();
        self.name.strip_prefix("gfx").is_some_and(|name| digits(name) >= 4)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Platform {
    pub name: String,
    pub vendor: String,
    pub version: String,
    pub extensions: Vec<String>,
    pub devices: Vec<DeviceInfo>,
}

/// An installed driver that gives no device.
#[derive(Clone, Debug)]
pub struct Absence {
    /// Its library, or the file that should name that.
    pub driver: String,
    pub fault: Fault,
    /// What the user can do.
    pub advice: String,
    /// Whether the machine is likely to have a GPU that this driver should serve.
    pub may_hide_gpu: bool,
}

/// The file of the OpenCL loader, or why none could be loaded.
pub type Loader = std::result::Result<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub platforms: Vec<Platform>,
    pub absences: Vec<Absence>,
    /// `None` if no worker has lived to tell.
    pub loader: Option<Loader>,
}
