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

    /// A guess at floating-point operations a second, good for ranking and rough budgets.
    pub fn nominal_speed(&self) -> f64 {
        let per_cycle = match self.kind {
            DeviceKind::Cpu => 2.0,
            _ if self.shares_memory => 8.0,
            _ => 64.0,
        };
        per_cycle * self.compute_units.max(1) as f64 * self.clock_mhz.max(100) as f64 * 1e6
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

/// A driver that could not list its devices.
#[derive(Clone, Debug)]
pub struct DriverFailure {
    pub library: String,
    pub fault: Fault,
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub platforms: Vec<Platform>,
    pub failures: Vec<DriverFailure>,
    pub has_loader: bool,
}
