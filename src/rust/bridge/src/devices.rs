//! Entry points that describe and choose devices, and tell what they did.

use crate::r::{self, Protected};
use crate::readers;
use crate::session::{call, operate};
use engine::{FallbackPolicy, KnownDevice, Target, custom};
use extendr_api::prelude::*;
use ops::{Absence, Cause, Fault, Platform};

fn doubles(numbers: impl IntoIterator<Item = usize>) -> Vec<f64> {
    numbers.into_iter().map(|number| number as f64).collect()
}

fn platform(platform: &Platform) -> List {
    list!(
        platformName = &platform.name,
        platformVendor = &platform.vendor,
        platformVersion = &platform.version,
        platformExtensions = platform.extensions.clone()
    )
}

fn fault(subject: &str, fault: Option<&Fault>) -> List {
    let log = fault.map_or("", |fault| &fault.log);
    list!(subject = subject, problem = fault.map(Fault::to_string), log = log)
}

fn absence(absence: &Absence) -> List {
    list!(outcome = fault(&absence.driver, Some(&absence.fault)), advice = &absence.advice)
}

fn device(device: &KnownDevice) -> List {
    let KnownDevice { info, health, .. } = device;
    let verdicts = health.verdicts.borrow();
    let verdicts =
        verdicts.iter().map(|(kind, verdict)| fault(&kind.to_string(), verdict.as_ref()));
    // A program that merely does not fit has given way to another, or is among the verdicts.
    let failed = health.programs.iter().filter(|(_, failure)| {
        failure.as_ref().is_some_and(|fault| fault.cause != Cause::Unsupported)
    });
    let checks = Vec::from_iter(failed.map(|(program, failure)| fault(program, failure.as_ref())));
    let faults = health.faults.iter().map(|happened| fault("fault", Some(happened)));
    list!(
        platform = device.address.platform as i32,
        index = device.address.index as i32,
        kind = info.kind.name(),
        version = &info.version,
        driver = &info.driver_version,
        reason = device.obstacle(),
        portable = health.portable,
        verdicts = List::from_values(verdicts),
        checks = List::from_values(checks),
        faults = List::from_values(faults),
        info = list!(
            deviceName = &info.name,
            deviceVendor = &info.vendor,
            numberOfCores = info.compute_units as f64,
            maxWorkGroupSize = info.max_group as f64,
            maxWorkItemDim = info.max_items.len() as f64,
            maxWorkItemSizes = doubles(info.max_items.iter().copied()),
            deviceMemory = info.memory as f64,
            clockFreq = info.clock_mhz as f64,
            localMem = info.local_memory as f64,
            maxAllocatableMem = info.max_buffer as f64,
            available = if info.available { "yes" } else { "no" },
            deviceExtensions = info.extensions.clone(),
            double_support = info.has_double()
        )
    )
}

#[extendr]
fn rust_listing() -> Robj {
    call(|engine| {
        let (listing, known) = engine.devices.list()?;
        let loader = listing.loader.clone();
        Ok(list!(
            platforms = List::from_values(listing.platforms.iter().map(platform)),
            devices = List::from_values(known.iter().map(device)),
            absences = List::from_values(listing.absences.iter().map(absence)),
            loader = loader.clone().and_then(Result::ok),
            loader_problem = loader.and_then(Result::err),
            threads = ops::parallel::threads() as f64,
            memory = ops::memory::total() as f64
        ))
    })
}

#[extendr]
fn rust_context() -> Robj {
    call(|engine| match engine.choice.current(&mut engine.devices)? {
        Target::Device(id) => Ok(id as i32 + 1),
        Target::Host => Ok(engine.devices.list()?.1.len() as i32 + 1),
    })
}

#[extendr]
fn rust_choose(wanted: &str) -> Robj {
    call(|engine| engine.choose(wanted))
}

#[extendr]
fn rust_examine() -> Robj {
    call(|engine| (0..engine.devices.list()?.1.len()).try_for_each(|id| engine.examine(id)))
}

#[extendr]
fn rust_reset_cache() -> Robj {
    call(|engine| engine.reset_cache())
}

#[extendr]
fn rust_tunable_kernels() -> Robj {
    call(custom::tunable_kernels)
}

// Operations a second, or why the kernel is rejected.
#[extendr]
fn rust_measure(kernel: usize) -> Robj {
    call(|engine| {
        Ok(custom::measure(engine, kernel)?
            .map_or_else(|fault| fault.to_string().into(), Robj::from))
    })
}

#[extendr]
fn rust_close_sandbox() -> Robj {
    call(|engine| {
        engine.sandbox.close();
        Ok(())
    })
}

#[extendr]
fn rust_memory() -> Robj {
    call(|engine| {
        let uses = engine.memory_use()?;
        Ok(list!(
            device = Vec::from_iter(uses.iter().map(|memory| memory.target.name(&engine.devices))),
            used = doubles(uses.iter().map(|memory| memory.used)),
            budget = doubles(uses.iter().map(|memory| memory.budget)),
            held = doubles(uses.iter().map(|memory| memory.held)),
            peak = doubles(uses.iter().map(|memory| memory.peak))
        ))
    })
}

#[extendr]
fn rust_set_profiling(on: bool) -> Robj {
    call(|engine| {
        engine.devices.profile.is_on = on;
        readers::set_profiling(on);
        Ok(())
    })
}

#[extendr]
fn rust_profile() -> Robj {
    call(|engine| {
        let profile = engine.profile()?;
        let kernels = list!(
            device = Vec::from_iter(profile.kernels.keys().map(|(device, _)| device.as_str())),
            kernel = Vec::from_iter(profile.kernels.keys().map(|(_, kernel)| kernel.as_str())),
            launches =
                Vec::from_iter(profile.kernels.values().map(|&(launches, _)| launches as f64)),
            seconds = Vec::from_iter(profile.kernels.values().map(|&(_, seconds)| seconds))
        );
        let counts = list!(
            builds = profile.builds as f64,
            bytes_up = profile.bytes_up as f64,
            bytes_down = profile.bytes_down as f64,
            bytes_copied = profile.bytes_copied as f64,
            fallbacks = profile.fallbacks as f64
        );
        let host = list!(
            call = Vec::from_iter(profile.host.keys().map(|(call, _)| call.as_str())),
            reason = Vec::from_iter(profile.host.keys().map(|(_, reason)| reason.as_str())),
            times = Vec::from_iter(profile.host.values().map(|work| work.times as f64)),
            bytes = Vec::from_iter(profile.host.values().map(|work| work.bytes as f64)),
            seconds = Vec::from_iter(profile.host.values().map(|work| work.seconds))
        );
        Ok(list!(counts = counts, kernels = kernels, host = host))
    })
}

pub fn has_device() -> Protected {
    operate(|engine| Ok(r::flag(engine.target()? != Target::Host)))
}

pub fn lacks_doubles() -> Protected {
    operate(|engine| engine.lacks_doubles().map(r::flag))
}

/// Whether work that leaves the device is refused.
pub fn refuses_host() -> Protected {
    operate(|engine| {
        let is_forbidden = engine.devices.options.fallback == FallbackPolicy::Error;
        Ok(r::flag(is_forbidden && engine.target()? != Target::Host))
    })
}

// `kernel` names the work among the launches, unless it is empty.
#[extendr]
fn rust_count_fallback(name: &str, reason: &str, kernel: &str, bytes: f64, seconds: f64) -> Robj {
    call(|engine| {
        engine.devices.profile.count_fallback(name, reason, bytes as usize, seconds);
        if !kernel.is_empty() {
            engine.devices.profile.count_on_host(kernel, seconds);
        }
        Ok(())
    })
}

extendr_module! {
    mod devices;
    fn rust_listing;
    fn rust_context;
    fn rust_choose;
    fn rust_examine;
    fn rust_reset_cache;
    fn rust_tunable_kernels;
    fn rust_measure;
    fn rust_close_sandbox;
    fn rust_memory;
    fn rust_set_profiling;
    fn rust_profile;
    fn rust_count_fallback;
}
