//! What follows a device's fault: its worker is dropped, and blame is placed so that the next
//! attempt goes another way. That attempt computes whatever was lost from its history.

use crate::caller::FallbackPolicy;
use crate::connection::Connection;
use crate::devices::{Devices, KnownDevice};
use crate::diagnosis;
use crate::error::{DeviceId, Failure, Notice, NoticeKind, Result};
use ops::memory::describe;
use ops::{Cause, Fault, Kernels, Kind, Stage};
use std::collections::HashSet;

/// Faults without a culprit that one call puts up with before it sets the device aside.
const PATIENCE: usize = 3;
/// With less than this free on the host, a compiler may have failed for lack of it.
const COMPILERS_MEMORY: usize = 1 << 30;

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
            Failure::Unbuilt => return Ok(()),
            Failure::Device { id, fault, culprit } => (id, fault, culprit),
        };
        let device = &mut devices.known[id];
        if let (Cause::Unsupported, Some(kind)) = (fault.cause, culprit) {
            device.health.give_up(kind, fault);
            return Ok(());
        }
        let ended = device.connection.take().map(|ended| (ended.latest, ended.completed));
        let (latest, completed) = ended.unwrap_or_default();
        if fault.cause == Cause::Interrupted {
            // Ending the worker is also the only way to stop what it was given.
            return Err(fault.into());
        }
        let has_recurred = device.health.is_careful();
        device.health.record(&fault);
        if let Some(bytes) = diagnosis::memory_reached(devices, id, &fault)? {
            devices.known[id].health.memory_cap = Some(bytes / 3 * 2);
            let message =
                format!("its memory ran out near {}, and {}", describe(bytes), fault.message);
            devices.known[id].health.untold_restart = Some((Fault { message, ..fault }, latest));
            return Ok(());
        }
        match blame(&mut devices.known[id], &fault, culprit, has_recurred, &completed) {
            Blame::Nothing => self.count_unexplained(id, &fault, devices),
            Blame::Operation => set_aside_if_nothing_runs(devices, id, &fault)?,
            Blame::Undecided => {}
        }
        devices.known[id].health.untold_restart = Some((fault, culprit.or(latest)));
        Ok(())
    }

    fn count_unexplained(&mut self, id: DeviceId, fault: &Fault, devices: &mut Devices) {
        self.unexplained.push(id);
        let limit = if fault.cause == Cause::Hung { 2 } else { PATIENCE + 1 };
        if self.unexplained.iter().filter(|&&earlier| earlier == id).count() >= limit {
            devices.known[id].health.set_aside = Some(fault.clone());
        }
    }
}

enum Blame {
    Nothing,
    /// The operation gets another try, singly or with other kernels.
    Undecided,
    /// It no longer runs on the device.
    Operation,
}

/// `completed` has run well in the worker that failed.
fn blame(
    KnownDevice { health, info, .. }: &mut KnownDevice,
    fault: &Fault,
    culprit: Option<Kind>,
    has_recurred: bool,
    completed: &HashSet<Kind>,
) -> Blame {
    let kind = match (fault.cause, culprit) {
        (Cause::Killed, _) => return Blame::Nothing,
        (Cause::OutOfMemory, _) | (_, None) => {
            health.strike(fault.clone());
            return Blame::Nothing;
        }
        (_, Some(kind)) => kind,
    };
    if kind.kernels == Kernels::Provisional {
        will_last(fault).then(|| health.store_verdict(kind, fault));
        health.give_up(kind, fault.clone());
        return Blame::Undecided;
    }
    // After a hang, a second wait would cost as much again.
    let is_hang = fault.cause == Cause::Hung;
    if kind.kernels == Kernels::Fused && !is_hang {
        health.give_up(kind, fault.clone());
        health.take_strike_back();
        return Blame::Undecided;
    }
    if !has_recurred && !is_hang {
        health.strike(fault.clone());
        return Blame::Undecided;
    }
    // If it has also run well in this worker, the fault may lie elsewhere.
    let is_its_own = fault.is_in_new_program() || !(is_hang || completed.contains(&kind));
    match is_its_own || fault.cause == Cause::WrongAnswer {
        true => health.take_strike_back(),
        false => health.strike(fault.clone()),
    }
    let lasts = is_its_own && will_last(fault);
    let has_own_kernels = info.compute_capability.is_some() && !health.portable;
    if kind.kernels == Kernels::Vendor && has_own_kernels && !is_hang {
        health.portable = true;
        lasts.then(|| health.store_portable());
        return Blame::Undecided;
    }
    lasts.then(|| health.store_verdict(kind, fault));
    health.give_up(kind, fault.clone());
    Blame::Operation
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
        (Cause::Hung, _) => false,
        (_, Some(Stage::Building)) | (Cause::Crashed, Some(Stage::Proving)) => !is_starved,
        _ => false,
    }
}

/// A compiler that always hangs does so for all of its driver's devices.
fn set_aside_if_nothing_runs(devices: &mut Devices, id: DeviceId, fault: &Fault) -> Result<()> {
    let Some(Fault { cause, .. }) = diagnosis::try_trivial_program(devices, id)? else {
        return Ok(());
    };
    let platform = devices.known[id].address.platform;
    for (other, device) in devices.known.iter_mut().enumerate() {
        if other == id || (cause == Cause::Hung && device.address.platform == platform) {
            device.health.set_aside = Some(fault.clone());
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
