//! What is known about how a device behaves.

use ops::cache::Cache;
use ops::{Cause, DeviceInfo, Fault, Operation, Task};
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Faults, and operations given up, at which a device is set aside.
const MOST_STRIKES: usize = 5;
/// Calls that run their tasks one at a time after a fault.
const CAREFUL_CALLS: usize = 16;
const REMEMBERED_FAULTS: usize = 5;
const PORTABLE: &str = "portable kernels only";

#[derive(Default)]
pub struct Health {
    /// Why the device is no longer used in this process.
    pub set_aside: Option<Fault>,
    /// Each operation that was looked up, and why it may not run here.
    pub verdicts: BTreeMap<Operation, Option<Fault>>,
    /// Each program that was built, and how it failed.
    pub checks: BTreeMap<String, Option<Fault>>,
    /// The latest faults.
    pub faults: Vec<Fault>,
    /// The vendor's own kernels have failed.
    pub portable: bool,
    pub(crate) gave_wrong_answer: bool,
    /// What is left of the memory budget after allocations failed.
    pub(crate) memory_cap: Option<usize>,
    /// What the user has been warned of.
    pub(crate) warned: HashSet<String>,
    /// A restart that the user has not heard of, and what was under way.
    pub(crate) untold: Option<(Fault, Option<Operation>)>,
    /// The key and the operations of the chain that was last sent.
    pub(crate) last_chain: (u64, Vec<Operation>),
    /// Operations that must run alone before they are fused again.
    pub(crate) suspects: BTreeSet<Operation>,
    failed_chains: HashSet<u64>,
    strikes: usize,
    careful_calls: usize,
}

impl Health {
    pub(crate) fn new(device: &DeviceInfo, cache: &Cache) -> Self {
        let portable = cache.load::<bool>(&(device.fingerprint, PORTABLE)).unwrap_or_default();
        Self { portable, ..Self::default() }
    }

    /// Why `operation` may not run on the device, as found in this process or an earlier one.
    pub(crate) fn verdict(
        &mut self,
        operation: Operation,
        device: &DeviceInfo,
        cache: &Cache,
    ) -> Option<&Fault> {
        let stored = || cache.load(&(device.fingerprint, operation));
        self.verdicts.entry(operation).or_insert_with(stored).as_ref()
    }

    /// Gives an operation up. Once a fault has a culprit, it counts as one strike in all.
    pub(crate) fn condemn(&mut self, operation: Operation, fault: Fault) {
        self.verdicts.insert(operation, Some(fault.clone()));
        if fault.cause != Cause::Unsupported {
            let verdicts = self.verdicts.values().flatten();
            self.strikes =
                verdicts.filter(|verdict| verdict.cause != Cause::Unsupported).count() - 1;
            self.strike(fault);
        }
    }

    /// The last chain has failed, so its operations are tried singly.
    pub(crate) fn split_chain(&mut self) {
        let (key, operations) = std::mem::take(&mut self.last_chain);
        self.failed_chains.insert(key);
        self.suspects.extend(operations);
    }

    pub(crate) fn has_failed_as_chain(&self, chain: &Task) -> bool {
        !self.failed_chains.is_empty() && self.failed_chains.contains(&chain.key())
    }

    pub(crate) fn store_verdict(
        operation: Operation,
        fault: &Fault,
        device: &DeviceInfo,
        cache: &Cache,
    ) {
        cache.store(&(device.fingerprint, operation), fault);
    }

    pub(crate) fn store_portable(device: &DeviceInfo, cache: &Cache) {
        cache.store(&(device.fingerprint, PORTABLE), &true);
    }

    pub(crate) fn strike(&mut self, fault: Fault) {
        self.strikes += 1;
        if self.strikes >= MOST_STRIKES {
            self.set_aside = Some(fault);
        }
    }

    pub(crate) fn record(&mut self, fault: &Fault) {
        self.faults.drain(..self.faults.len().saturating_sub(REMEMBERED_FAULTS - 1));
        self.faults.push(fault.clone());
        self.gave_wrong_answer |= fault.cause == Cause::WrongAnswer;
        if fault.cause != Cause::Killed {
            self.careful_calls = CAREFUL_CALLS;
        }
    }

    pub(crate) fn is_careful(&self) -> bool {
        self.careful_calls > 0
    }

    pub(crate) fn call_succeeded(&mut self) {
        self.careful_calls = self.careful_calls.saturating_sub(1);
    }
}
