//! The one recovery mechanism: after a fault the worker is dropped, blame is placed, and the
//! attempt is made again, which computes whatever was lost from its history.

use crate::error::{Attempt, Error, Failure, Notice, NoticeKind, Result};
use crate::health::Health;
use crate::{Engine, Fallback, Value};
use ops::{Cause, Element, Fault, Map, Operation, Stage, Task};
use std::time::Duration;

/// Faults without a culprit that one call puts up with before it sets the device aside.
const PATIENCE: usize = 3;
/// A device that runs out of memory with less than this in use is failing, not full.
const LEAST_MEMORY: usize = 16 << 20;

/// With less than this free on the host, a compiler may have failed for lack of it.
const COMPILERS_MEMORY: usize = 1 << 30;
/// After one build has hung, a trivial one gets this long to show that the compiler works at all.
const TRIVIAL_BUILD: Duration = Duration::from_secs(20);

/// Whether a fault is the driver's own, and worth remembering for later processes. Lack of memory
/// can look like any crash or error, so only those count that cannot depend on the data's size.
fn will_last(fault: &Fault) -> bool {
    let log = fault.log.to_lowercase();
    let is_starved = ops::limits::any_is_set()
        || ops::memory::available() < COMPILERS_MEMORY
        || ["out of memory", "bad_alloc", "allocate memory"]
            .iter()
            .any(|words| log.contains(words));
    match (fault.cause, fault.stage) {
        (Cause::WrongAnswer, _) => true,
        (_, Some(Stage::Building)) | (Cause::Crashed, Some(Stage::Proving)) => !is_starved,
        _ => false,
    }
}

impl Engine {
    /// Makes attempts until one ends without a device's fault.
    pub(crate) fn resilient<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Attempt<T>,
    ) -> Result<T> {
        self.leave_inherited_workers();
        let mut unexplained: Vec<usize> = Vec::new();

        loop {
            let (slot, fault, culprit) = match attempt(self) {
                Ok(outcome) => {
                    self.note_success();
                    return Ok(outcome);
                }
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Device { slot, fault, culprit }) => (slot, fault, culprit),
            };
            if let (Cause::Unsupported, Some(operation)) = (fault.cause, culprit) {
                let health = &mut self.slot_mut(slot).health;
                if operation.name == Operation::CHAIN {
                    health.split_chain()
                } else {
                    health.condemn(operation, fault)
                }
                continue;
            }
            let latest =
                self.slot(slot).connection.as_ref().and_then(|connection| connection.latest);
            if !self.recover(slot, &fault, culprit)? {
                unexplained.push(slot);
                let limit = if fault.cause == Cause::Hung { 2 } else { PATIENCE + 1 };
                if unexplained.iter().filter(|&&earlier| earlier == slot).count() >= limit {
                    self.slot_mut(slot).health.set_aside = Some(fault.clone());
                }
            }
            if fault.cause == Cause::Hung
                && matches!(fault.stage, Some(Stage::Building | Stage::Proving))
            {
                self.try_compiler(slot, &fault)?;
            }
            self.slot_mut(slot).health.untold = Some((fault, culprit.or(latest)));
        }
    }

    /// Sets a driver's devices aside if it hangs on a trivial program too. Otherwise every
    /// operation of a script would have to time out on its own.
    fn try_compiler(&mut self, slot: usize, hang: &Fault) -> Result<()> {
        let timeout = self.options.timeout;
        self.options.timeout = timeout.min(TRIVIAL_BUILD);
        let copy = Task::Map(Map::conversion(Element::Logical, Element::Logical, 1));
        let outcome = self.prepare(slot, &copy);
        self.options.timeout = timeout;
        let Err(Failure::Device { fault, .. }) = outcome else { return Ok(()) };
        self.slot_mut(slot).connection = None;
        if fault.cause == Cause::Interrupted {
            return Err(fault.into());
        }
        let platform = self.slot(slot).platform;
        for sibling in &mut self.roster()?.slots {
            if fault.cause == Cause::Hung && sibling.platform == platform {
                sibling.health.set_aside = Some(hang.clone());
            }
        }
        Ok(())
    }

    /// Drops the worker, and tells whether something was changed so that the fault cannot recur.
    fn recover(&mut self, index: usize, fault: &Fault, culprit: Option<Operation>) -> Result<bool> {
        let budget = self.budget(index);
        let slot = &mut self.roster.as_mut().expect("faults come from the roster").slots[index];
        let (peak, completed) =
            slot.connection.take().map_or_else(Default::default, |connection| {
                (connection.residency.peak.get().min(budget), connection.completed)
            });
        if fault.cause == Cause::Interrupted {
            // Ending the worker is also the only way to stop what it was given.
            return Err(Error::from(fault.clone()));
        }
        let (health, info) = (&mut slot.health, &slot.info);
        let recurred = health.is_careful();
        health.record(fault);
        match (fault.cause, culprit) {
            (Cause::Killed, _) => return Ok(false),
            (Cause::OutOfMemory, _) if peak >= LEAST_MEMORY => {
                health.memory_cap = Some(peak / 3 * 2)
            }
            (Cause::OutOfMemory, _) | (_, None) => {
                health.strike(fault.clone());
                return Ok(false);
            }
            (_, Some(Operation { name: Operation::CHAIN, .. })) => health.split_chain(),
            // A second wait would cost as much again.
            (Cause::Hung, Some(operation)) => health.condemn(operation, fault.clone()),
            (_, Some(operation)) if recurred => {
                // If it has also run well in this worker, the fault may lie elsewhere.
                let proven = will_last(fault)
                    && (fault.stage != Some(Stage::Computing) || !completed.contains(&operation));
                if info.compute_capability.is_some()
                    && !health.portable
                    && operation.has_vendor_kernels()
                {
                    health.portable = true;
                    proven.then(|| Health::store_portable(info, &self.cache));
                } else {
                    proven.then(|| Health::store_verdict(operation, fault, info, &self.cache));
                    health.condemn(operation, fault.clone());
                }
            }
            (_, Some(_)) => health.strike(fault.clone()),
        }
        Ok(true)
    }

    /// Tells of a restart once the new worker has done some work. If the device is given up before
    /// that, the warning of the detour is the only one.
    fn note_success(&mut self) {
        for slot in self.roster.iter_mut().flat_map(|roster| &mut roster.slots) {
            let working = slot.connection.as_ref().is_some_and(|connection| {
                !connection.completed.is_empty() || !slot.health.is_careful()
            });
            slot.health.call_succeeded();
            let Some((fault, operation)) = slot.health.untold.take_if(|_| working) else {
                continue;
            };
            if self.options.fallback != Fallback::Quiet
                && slot.health.warned.insert("restart".into())
            {
                let during =
                    operation.map_or(String::new(), |operation| format!(" during a {operation}"));
                let message = format!(
                    "{} was restarted{during}: {fault}. No value was lost; gpuReport() has the details.",
                    slot.info.name
                );
                self.notices.push(Notice::new(NoticeKind::Restart, message));
            }
        }
    }

    /// A forked child starts workers of its own, and computes its values there again.
    pub(crate) fn leave_inherited_workers(&mut self) {
        if std::mem::replace(&mut self.process, std::process::id()) != self.process {
            self.close_sandbox();
            for slot in self.open_slots() {
                self.slot_mut(slot).connection = None;
            }
        }
    }

    /// Waits for queued work, after computing `values`.
    pub fn synchronize(&mut self, values: &[Value]) -> Result<()> {
        self.resilient(|engine| {
            values.iter().try_for_each(|value| engine.compute(value))?;
            engine.open_slots().into_iter().try_for_each(|slot| engine.finish(slot))
        })
    }

    /// Puts every operation through its checks on a device; its health has the outcome.
    pub fn examine(&mut self, slot: usize) -> Result<()> {
        let (was_open, told) = (self.slot(slot).connection.is_some(), self.notices.len());
        for task in Task::examples() {
            self.resilient(|engine| match engine.detour(slot, task.operation()) {
                Some(_) => Ok(()),
                None => engine.prepare(slot, &task),
            })?;
        }
        if !was_open {
            self.slot_mut(slot).connection = None;
        }
        self.slot_mut(slot).health.untold = None;
        self.notices.truncate(told);
        Ok(())
    }
}
