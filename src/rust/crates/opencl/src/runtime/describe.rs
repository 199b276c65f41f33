//! Asks platforms and devices what they are. Nothing is compiled here.

use super::admission;
use super::api::failed;
use opencl3::device::*;
use opencl3::error_codes::*;
use opencl3::platform::{self, get_platforms};
use opencl3::types::cl_device_id;
use ops::{Address, Cause, DeviceInfo, DeviceKind, Fault, Platform, Result};
use std::sync::LazyLock;

/// From OpenCL 1.2, whose names this crate does not enable.
const CORRECTLY_ROUNDED_DIVIDE_SQRT: u64 = 1 << 7;

/// The digest of the worker's own file, which holds every kernel and every plan.
static WORKER: LazyLock<u64> =
    LazyLock::new(|| ops::cache::digest(&std::env::current_exe().and_then(std::fs::read).ok()));

pub fn platforms() -> Result<Vec<Platform>> {
    let describe = |platform: &platform::Platform| {
        let ids = device_ids(platform)?.into_iter();
        Ok(Platform {
            name: text(platform.name()),
            vendor: text(platform.vendor()),
            extensions: words(platform.extensions()),
            devices: ids.map(|id| device(id, platform)).collect(),
            version: text(platform.version()),
        })
    };
    match get_platforms().map_err(|error| error.0) {
        Ok(platforms) => platforms.iter().map(describe).collect(),
        Err(CL_PLATFORM_NOT_FOUND_KHR) => Ok(Vec::new()),
        Err(code) => Err(failed("clGetPlatformIDs")(code)),
    }
}

pub fn find(
    Address { platform, index }: Address,
) -> Result<(platform::Platform, Device, DeviceInfo)> {
    let gone = || Fault::new(Cause::Refused, "the driver no longer lists the device");
    let platforms = get_platforms().map_err(|error| failed("clGetPlatformIDs")(error.0))?;
    let platform = platforms.get(platform).ok_or_else(gone)?;
    let id = *device_ids(platform)?.get(index).ok_or_else(gone)?;
    Ok((*platform, Device::new(id), device(id, platform)))
}

fn device_ids(platform: &platform::Platform) -> Result<Vec<cl_device_id>> {
    platform.get_devices(CL_DEVICE_TYPE_ALL).or_else(|error| match error.0 {
        CL_DEVICE_NOT_FOUND => Ok(Vec::new()),
        code => Err(failed("clGetDeviceIDs")(code)),
    })
}

/// What a device will not tell, it is taken not to have.
fn device(id: cl_device_id, platform: &platform::Platform) -> DeviceInfo {
    let device = Device::new(id);
    let kind = device.dev_type().unwrap_or_default();
    let of_floats = device.single_fp_config().unwrap_or_default();
    let mut info = DeviceInfo {
        name: text(device.name()),
        vendor: text(device.vendor()),
        vendor_id: device.vendor_id().unwrap_or_default(),
        is_mesa: text(platform.vendor()).starts_with("Mesa"),
        kind: match (kind & CL_DEVICE_TYPE_CPU, kind & CL_DEVICE_TYPE_GPU) {
            (0, 0) => DeviceKind::Accelerator,
            (0, _) => DeviceKind::Gpu,
            _ => DeviceKind::Cpu,
        },
        version: text(device.version()),
        driver_version: text(device.driver_version()),
        language: language(&text(device.opencl_c_version())).unwrap_or((1, 0)),
        extensions: words(device.extensions()),
        available: device.available().unwrap_or_default(),
        has_compiler: device.compiler_available().unwrap_or_default(),
        full_profile: text(device.profile()) == "FULL_PROFILE",
        little_endian: device.endian_little().unwrap_or_default(),
        shares_memory: device.host_unified_memory().unwrap_or_default(),
        compute_units: device.max_compute_units().unwrap_or(1).max(1) as usize,
        clock_mhz: device.max_clock_frequency().unwrap_or_default() as usize,
        max_group: device.max_work_group_size().unwrap_or_default(),
        max_items: device.max_work_item_sizes().unwrap_or_default(),
        memory: device.global_mem_size().unwrap_or_default() as usize,
        max_buffer: device.max_mem_alloc_size().unwrap_or_default() as usize,
        local_memory: device.local_mem_size().unwrap_or_default() as usize,
        emulates_groups: device.local_mem_type().is_ok_and(|kind| kind == CL_GLOBAL),
        divides_exactly: of_floats & CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
        ..DeviceInfo::default()
    };
    if info.has_extension("cl_nv_device_attribute_query") {
        let major = device.compute_capability_major_nv().ok();
        info.compute_capability = major.zip(device.compute_capability_minor_nv().ok());
    }
    info.unsupported = admission::unsupported(&info);
    let driver = (&info.name, &info.version, &info.driver_version, text(platform.version()));
    info.fingerprint = ops::cache::digest(&(driver, env!("CARGO_PKG_VERSION"), *WORKER));
    info
}

/// Reads "OpenCL C <major>.<minor> <anything>".
fn language(declared: &str) -> Option<(u32, u32)> {
    let version = declared.strip_prefix("OpenCL C ")?.split(' ').next()?;
    let (major, minor) = version.split_once('.')?;
    major.parse().ok().zip(minor.parse().ok())
}

/// Some drivers pad their strings, or leave bytes behind the terminator.
fn text(answer: opencl3::Result<String>) -> String {
    answer.unwrap_or_default().split('\0').next().unwrap_or_default().trim().into()
}

fn words(answer: opencl3::Result<String>) -> Vec<String> {
    text(answer).split_whitespace().map(String::from).collect()
}
