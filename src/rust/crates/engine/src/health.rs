//! What is known about how a device behaves.

use ops::cache::Cache;
use ops::{Cause, Fault, Kernels, Kind, Operation, Task};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// Faults that no operation accounts for, at which a device is set aside.
const MOST_STRIKES: usize = 5;
/// Calls that run their tasks one at a time after a fault.
const CAREFUL_CALLS: usize = 16;
const REMEMBERED_FAULTS: usize = 5;
const PORTABLE: &str = "portable kernels only";

#[derive(Default)]
pub struct Health {
    /// Why the device is no longer used in this process.
    pub set_aside: Option<Fault>,
    /// Each kind of task that was looked up, and why it may not run here.
    pub verdicts: RefCell<BTreeMap<Kind, Option<Fault>>>,
    /// Each program that was built, and how it failed.
    pub programs: BTreeMap<String, Option<Fault>>,
    /// The latest faults.
    pub faults: Vec<Fault>,
    /// The vendor's own kernels have failed.
    pub portable: bool,
    pub(crate) gave_wrong_answer: bool,
    /// What is left of the memory budget after allocations failed.
    pub(crate) memory_cap: Option<usize>,
    /// The fallbacks that the user has been warned of; `None` is one for all kinds.
    pub(crate) warned_of: HashSet<Option<Kind>>,
    pub(crate) warned_of_restart: bool,
    /// A restart that the user has not heard of, and what was under way.
    pub(crate) untold_restart: Option<(Fault, Option<Kind>)>,
    /// The program key of the fused or provisional task that was last sent, and the kinds in it.
    pub(crate) last_chain: (u64, Vec<Kind>),
    /// Kinds that must run alone before they are fused again.
    pub(crate) suspects: BTreeSet<Kind>,
    failed_chains: HashSet<u64>,
    strikes: usize,
    careful_calls: usize,
    /// Where verdicts outlast the process, and the device's fingerprint, which is their key there.
    cache: Cache,
    fingerprint: u64,
}

impl Health {
    pub(crate) fn new(fingerprint: u64, cache: Cache) -> Self {
        let portable = cache.load(&(fingerprint, PORTABLE)).unwrap_or_default();
        Self { portable, cache, fingerprint, ..Self::default() }
    }

    /// Why a kind of task may not run on the device, as found in this process or an earlier one.
    pub(crate) fn verdict(&self, kind: Kind) -> Option<Fault> {
        let stored = || self.cache.load(&(self.fingerprint, kind));
        self.verdicts.borrow_mut().entry(kind).or_insert_with(stored).clone()
    }

    pub(crate) fn store_verdict(&self, kind: Kind, fault: &Fault) {
        self.cache.store(&(self.fingerprint, kind), fault);
    }

    pub(crate) fn store_portable(&self) {
        self.cache.store(&(self.fingerprint, PORTABLE), &true);
    }

    /// No longer runs a kind of task here. For a fused task, that holds only for this one chain,
    /// and the kinds in it are tried singly. A provisional task that is merely not supported is also
    /// given up alone.
    pub(crate) fn give_up(&mut self, kind: Kind, fault: Fault) {
        if kind.kernels == Kernels::Fused {
            let (key, kinds) = std::mem::take(&mut self.last_chain);
            self.failed_chains.insert(key);
            return self.suspects.extend(kinds);
        }
        if kind.kernels == Kernels::Provisional && fault.cause == Cause::Unsupported {
            self.failed_chains.insert(self.last_chain.0);
            return;
        }
        self.verdicts.get_mut().insert(kind, Some(fault));
    }

    pub(crate) fn has_failed_as_chain(&self, chain: &Task) -> bool {
        !self.failed_chains.is_empty() && self.failed_chains.contains(&chain.program_key())
    }

    pub(crate) fn strike(&mut self, fault: Fault) {
        self.strikes += 1;
        if self.strikes >= MOST_STRIKES {
            self.set_aside = Some(fault);
        }
    }

    /// For a fault that has turned out to be one operation's, and so says nothing of the device.
    pub(crate) fn take_strike_back(&mut self) {
        self.strikes = self.strikes.saturating_sub(1);
    }

    pub(crate) fn record(&mut self, fault: &Fault) {
        self.faults.drain(..self.faults.len().saturating_sub(REMEMBERED_FAULTS - 1));
        self.faults.push(fault.clone());
        // A program that fails its trials never sees the user's data. One that is wrong later has
        // shown that trials do not suffice here.
        self.gave_wrong_answer |= fault.cause == Cause::WrongAnswer && !fault.is_in_new_program();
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
