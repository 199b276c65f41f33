//! Keeps memory bounded. R feels neither a device's memory nor ours, so the engine asks for
//! collections; what is still alive beyond the budget moves to the host.

use crate::error::{Attempt, Error, ErrorKind, Result};
use crate::value::{self, Value};
use crate::{Engine, Place};
use ops::memory::describe;
use ops::{Block, Product, Splitting, Task};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A collection that can wait is put off for this many times the length of the last one.
const REST: u32 = 40;
/// The least growth that is worth a collection.
const WORTHWHILE_BYTES: usize = 64 << 20;

pub struct Pacer {
    /// Bytes taken since the last collection.
    grown: usize,
    /// Bytes held after the last full collection.
    survivors: usize,
    /// When the next minor and the next full collection are affordable.
    rested: [Instant; 2],
    host_memory: usize,
}

impl Pacer {
    pub fn new() -> Self {
        Self {
            grown: 0,
            survivors: 0,
            rested: [Instant::now(); 2],
            host_memory: ops::memory::total(),
        }
    }

    pub fn grow(&mut self, bytes: usize) {
        self.grown += bytes;
    }

    fn is_rested(&self, full: bool) -> bool {
        Instant::now() >= self.rested[usize::from(full)]
    }
}

pub struct MemoryUse {
    pub place: Place,
    pub used: usize,
    pub budget: usize,
}

impl Engine {
    /// A fifth of the memory is left for workspace, the display and the driver.
    pub(crate) fn budget(&self, slot: usize) -> usize {
        let slot = self.slot(slot);
        let mut budget = slot.info.memory / 5 * 4;
        if slot.info.shares_memory {
            budget = budget.min(self.pacer.host_memory / 2);
        }
        [self.options.memory, slot.health.memory_cap].into_iter().flatten().fold(budget, usize::min)
    }

    /// The size of the largest value that the device can hold.
    pub(crate) fn capacity(&self, slot: usize) -> usize {
        self.budget(slot).min(self.slot(slot).info.max_buffer)
    }

    pub(crate) fn fits(&self, slot: usize, inputs: &[Value], task: &Task) -> bool {
        let distinct = inputs
            .iter()
            .enumerate()
            .filter(|(at, input)| !inputs[..*at].iter().any(|other| other.is(input)));
        let sizes = distinct.map(|(_, input)| input.bytes()).chain([task.output_bytes()]);
        let (total, largest) = sizes.fold((0_usize, 0), |(total, largest), bytes| {
            (total.saturating_add(bytes), bytes.max(largest))
        });
        total.saturating_add(task.footprint() - task.output_bytes()) <= self.budget(slot)
            && largest <= self.capacity(slot)
    }

    /// What a product may use for splitting its operands: an eighth of the budget at most, and
    /// never so much that it alone would push the product off the device.
    pub(crate) fn scratch(&self, slot: usize, product: &Product) -> usize {
        let has_cores = self.slot(slot).info.compute_capability >= Some((8, 0));
        if !has_cores || self.options.splitting == Splitting::Off {
            return 0;
        }
        let Product { m, n, k, element, .. } = *product;
        let spare = self.budget(slot).checked_sub((m * k + k * n + m * n) * element.size());
        product
            .useful_scratch()
            .min(self.capacity(slot))
            .min(self.budget(slot) / 8)
            .min(spare.unwrap_or(usize::MAX))
    }

    fn used(&self, slot: usize) -> usize {
        self.slot(slot).connection.as_ref().map_or(0, |connection| connection.residency.used.get())
    }

    fn held(&self) -> usize {
        value::host_bytes()
            + self.open_slots().into_iter().map(|slot| self.used(slot)).sum::<usize>()
    }

    fn collect(&mut self, full: bool) {
        let start = Instant::now();
        if self.caller.collect(full) {
            let rest = (start.elapsed() * REST).min(Duration::from_secs(10));
            self.pacer.rested[usize::from(full)] = Instant::now() + rest;
            self.pacer.grown = 0;
            if full {
                self.pacer.survivors = self.held();
            }
        }
    }

    /// The memory that the work has at its disposal.
    pub(crate) fn room(&self) -> usize {
        match self.chosen {
            Some(Place::Device(slot)) => self.budget(slot).min(self.pacer.host_memory),
            _ => self.pacer.host_memory,
        }
    }

    /// Refuses at the call a result that would fail whenever it came to be stored.
    pub(crate) fn check_room(&self, task: &Task) -> Result<()> {
        let (bytes, (rows, cols)) = (task.output_bytes(), task.output_shape());
        let on_device =
            if let Some(Place::Device(slot)) = self.chosen { self.capacity(slot) } else { 0 };
        if bytes <= on_device.max(self.pacer.host_memory) {
            return Ok(());
        }
        let (needed, most) = (describe(bytes), describe(on_device.max(self.pacer.host_memory)));
        let message = format!(
            "A {rows} x {cols} result is too large: {needed} is needed, and no memory here has over {most}."
        );
        Err(Error::new(ErrorKind::Memory, message))
    }

    /// Collects if it is due. This follows the queueing of work, so the device is busy meanwhile.
    pub(crate) fn tidy(&mut self) {
        let room = self.room();
        let urgent = (room / 8).max((room / 2).min(1 << 30));
        let grown = self.pacer.grown;
        if grown < urgent && (grown < WORTHWHILE_BYTES || !self.pacer.is_rested(false)) {
            return;
        }
        self.collect(false);
        // Values that outlived a collection are freed only by a deeper one.
        if self.held() > 2 * self.pacer.survivors + 2 * urgent && self.pacer.is_rested(true) {
            self.collect(true);
        }
    }

    /// Frees enough of the budget for `bytes` more, without evicting any of `spared`.
    pub(crate) fn make_room(&mut self, slot: usize, bytes: usize, spared: &[Value]) -> Attempt<()> {
        let most = self.budget(slot).saturating_sub(bytes);
        if self.used(slot) > most {
            self.collect(false);
        }
        if self.used(slot) > most && self.pacer.is_rested(true) {
            self.collect(true);
        }
        // Evicting a little more spares the next tasks a collection each.
        let target =
            if self.used(slot) > most { most.saturating_sub(self.budget(slot) / 32) } else { most };
        while self.used(slot) > target {
            let is_spared =
                |node: &Rc<_>| spared.iter().any(|value| Rc::ptr_eq(value.node(), node));
            let Some(node) = self.connect(slot)?.residency.least_recently_used(is_spared) else {
                break;
            };
            let value = Value::of(&node);
            self.host_copy(&value)?;
            node.residents.borrow_mut().retain(|resident| resident.slot() != slot);
        }
        Ok(())
    }

    pub fn host_block(&mut self, bytes: usize) -> Result<Block> {
        let mut block = self.untouched_block(bytes)?;
        ops::memory::make_resident(block.bytes_mut());
        self.pacer.grow(bytes);
        Ok(block)
    }

    pub(crate) fn untouched_block(&mut self, bytes: usize) -> Result<Block> {
        Ok(Block::untouched(bytes).or_else(|fault| {
            if bytes > self.pacer.host_memory {
                return Err(fault);
            }
            self.collect(true);
            Block::untouched(bytes)
        })?)
    }

    /// The chosen device, any other that is open, and the host, after a full collection.
    pub fn memory_use(&mut self) -> Result<Vec<MemoryUse>> {
        self.leave_inherited_workers();
        let chosen = self.chosen()?;
        self.collect(true);
        let slots = self.roster.iter().flat_map(|roster| &roster.slots).enumerate();
        let shown = slots
            .filter(|(index, slot)| slot.connection.is_some() || chosen == Place::Device(*index));
        let devices = shown.map(|(index, _)| MemoryUse {
            place: Place::Device(index),
            used: self.used(index),
            budget: self.budget(index),
        });
        let used = value::host_bytes();
        let host = MemoryUse { place: Place::Host, used, budget: used + ops::memory::available() };
        Ok(devices.chain([host]).collect())
    }
}
