//! What follows a device's fault: its worker is dropped, and blame is placed so that the next
//! attempt goes another way. That attempt computes whatever was lost from its history.

use crate::caller::FallbackPolicy;
use crate::connection::Connection;
use crate::devices::{Devices, KnownDevice};
use crate::error::{DeviceId, Failure, Notice, NoticeKind, Result};
use ops::map::Map;
use ops::{Cause, Element, Fault, Kernels, Kind, Stage};
use std::time::Duration;

/// Faults without a culprit that one call puts up with before it sets the device aside.
const PATIENCE: usize = 3;
/// A device that runs out of memory with less than this in use is failing, not full.
const LEAST_MEMORY: usize = 16 << 20;
/// With less than this free on the host, a compiler may have failed for lack of it.
const COMPILERS_MEMORY: usize = 1 << 30;
/// After one build has hung, a trivial one gets this long to show that the compiler works at all.
const TRIVIAL_BUILD: Duration = Duration::from_secs(20);

/// For one call. What outlasts that is in each device's [`Health`](crate::health::Health).
#[derive(Default)]
pub struct Recovery {
    /// The device of each fault for which nothing could be blamed.
    unexplained: Vec<DeviceId>,
}

impl Recovery {
    /// Fails if there is to be no further attempt.
    pub fn handle(&mut self, failure: Failure, devices: &mut Devices) -> Result<()> {
        let (id, fault, culprit) = match failure {
            Failure::Final(error) => return Err(error),
            Failure::Device { id, fault, culprit } => (id, fault, culprit),
        };
        let (budget, device) = (devices.budget(id), &mut devices.known[id]);
        if let (Cause::Unsupported, Some(kind)) = (fault.cause, culprit) {
            device.health.give_up(kind, fault);
            return Ok(());
        }
        let latest = device.connection.as_ref().and_then(|connection| connection.latest);
        if !blame(device, &fault, culprit, budget)? {
            self.unexplained.push(id);
            let limit = if fault.cause == Cause::Hung { 2 } else { PATIENCE + 1 };
            if self.unexplained.iter().filter(|&&earlier| earlier == id).count() >= limit {
                device.health.set_aside = Some(fault.clone());
            }
        }
        if fault.cause == Cause::Hung && fault.is_in_new_program() {
            try_compiler(devices, id, &fault)?;
        }
        devices.known[id].health.untold_restart = Some((fault, culprit.or(latest)));
        Ok(())
    }
}

/// Drops the worker, and tells whether something was changed so that the fault cannot recur.
fn blame(
    device: &mut KnownDevice,
    fault: &Fault,
    culprit: Option<Kind>,
    budget: usize,
) -> Result<bool> {
    let KnownDevice { connection, health, info, .. } = device;
    let (peak, completed) = connection.take().map_or_else(Default::default, |connection| {
        (connection.residency.peak.get().min(budget), connection.completed)
    });
    if fault.cause == Cause::Interrupted {
        // Ending the worker is also the only way to stop what it was given.
        return Err(fault.clone().into());
    }
    let has_recurred = health.is_careful();
    health.record(fault);
    match (fault.cause, culprit) {
        (Cause::Killed, _) => return Ok(false),
        (Cause::OutOfMemory, _) if peak >= LEAST_MEMORY => health.memory_cap = Some(peak / 3 * 2),
        (Cause::OutOfMemory, _) | (_, None) => {
            health.strike(fault.clone());
            return Ok(false);
        }
        // After a hang, a second wait would cost as much again.
        (cause, Some(kind)) if cause == Cause::Hung || kind.kernels == Kernels::Fused => {
            health.give_up(kind, fault.clone())
        }
        (_, Some(kind)) if has_recurred => {
            // If it has also run well in this worker, the fault may lie elsewhere.
            let lasts = will_last(fault)
                && (fault.stage != Some(Stage::Computing) || !completed.contains(&kind));
            let has_own_kernels = info.compute_capability.is_some() && !health.portable;
            if kind.kernels == Kernels::Vendor && has_own_kernels {
                health.portable = true;
                lasts.then(|| health.store_portable());
            } else {
                lasts.then(|| health.store_verdict(kind, fault));
                health.give_up(kind, fault.clone());
            }
        }
        (_, Some(_)) => health.strike(fault.clone()),
    }
    Ok(true)
}

/// Whether a fault is the driver's own, and worth remembering for later processes. Lack of memory
/// can look like any crash or error, so only those count that cannot depend on the data's size.
fn will_last(fault: &Fault) -> bool {
    let log = fault.log.to_lowercase();
    let says_so =
        ["out of memory", "bad_alloc", "allocate memory"].iter().any(|words| log.contains(words));
    let is_starved =
        says_so || ops::limits::any_is_set() || ops::memory::available() < COMPILERS_MEMORY;
    match (fault.cause, fault.stage) {
        (Cause::WrongAnswer, _) => true,
        (_, Some(Stage::Building)) | (Cause::Crashed, Some(Stage::Proving)) => !is_starved,
        _ => false,
    }
}

/// Sets a driver's devices aside if it hangs on a trivial program too. Otherwise every operation
/// of a script would have to time out on its own.
fn try_compiler(devices: &mut Devices, id: DeviceId, hang: &Fault) -> Result<()> {
    let (timeout, copy) =
        (devices.options.timeout, Map::cast(Element::Logical, Element::Logical, 1));
    devices.options.timeout = timeout.min(TRIVIAL_BUILD);
    let outcome = devices.open(id).and_then(|mut device| device.prepare(&copy.into()));
    devices.options.timeout = timeout;
    let Err(Failure::Device { fault, .. }) = outcome else { return Ok(()) };
    devices.known[id].connection = None;
    if fault.cause == Cause::Interrupted {
        return Err(fault.into());
    }
    let platform = devices.known[id].address.platform;
    for sibling in &mut devices.known {
        if fault.cause == Cause::Hung && sibling.address.platform == platform {
            sibling.health.set_aside = Some(hang.clone());
        }
    }
    Ok(())
}

/// Follows a call that has succeeded. The user hears of a restart once the new worker has done some
/// work. If the device is given up before that, the warning of the fallback is the only one.
pub fn note_success(devices: &mut Devices, notices: &mut Vec<Notice>) {
    for KnownDevice { connection, health, info, .. } in &mut devices.known {
        let has_worked = |open: &Connection| !open.completed.is_empty() || !health.is_careful();
        let is_working = connection.as_ref().is_some_and(has_worked);
        health.call_succeeded();
        let Some((fault, kind)) = health.untold_restart.take_if(|_| is_working) else { continue };
        let is_quiet = devices.options.fallback == FallbackPolicy::Quiet;
        if !is_quiet && !std::mem::replace(&mut health.warned_of_restart, true) {
            let during = kind.map_or(String::new(), |kind| format!(" during a {kind}"));
            let mut message = format!("{} was restarted{during}: {fault}.", info.name);
            message += " No value was lost; gpuReport() has the details.";
            notices.push(Notice::new(NoticeKind::Restart, message));
        }
    }
}
