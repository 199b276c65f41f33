//! Device memory that is kept for reuse, since allocating takes longer than a small task does and
//! releasing waits for the device.

use crate::api::{Context, Memory};
use ops::{Cause, Result};
use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

/// No device asks more of the start of a sub-buffer.
const ALIGNMENT: usize = 4096;
const LARGEST_SLAB: usize = 512 << 20;

pub struct Buffer {
    pub memory: Memory,
    /// The ticket of the last launch that touched it.
    pub last_use: Cell<u64>,
    /// The allocation that it was cut from.
    slab: Option<Rc<Memory>>,
}

#[derive(Default)]
struct Class {
    /// The longest unused first.
    spare: VecDeque<Buffer>,
    /// In use or spare.
    count: usize,
}

#[derive(Default)]
pub struct Pool {
    classes: BTreeMap<usize, Class>,
    /// Of all allocations, and of the slabs among them.
    bytes: usize,
    slab_bytes: usize,
    pub budget: usize,
}

/// Near sizes share a class, at a cost of at most a thirty-second.
pub fn size_class(bytes: usize, largest: usize) -> usize {
    bytes.next_multiple_of((1 << bytes.ilog2().saturating_sub(5)).max(8)).min(largest.max(bytes))
}

impl Pool {
    pub fn take(&mut self, context: &Context, bytes: usize) -> Result<Buffer> {
        let bytes = size_class(bytes, context.info.max_buffer);
        if !self.has_spare(bytes) {
            self.shrink_to(self.budget.saturating_sub(bytes));
            self.grow(context, bytes, self.slab_length(context, bytes)).or_else(|fault| {
                if fault.cause != Cause::OutOfMemory || !self.has_any_spare() {
                    return Err(fault);
                }
                self.shrink_to(0);
                self.grow(context, bytes, 1)
            })?;
        }
        let spare = self.classes.get_mut(&bytes).and_then(|class| class.spare.pop_front());
        Ok(spare.expect("the class has just grown"))
    }

    pub fn give(&mut self, buffer: Buffer) {
        self.classes.entry(buffer.memory.bytes).or_default().spare.push_back(buffer);
    }

    /// Whether taking `bytes` would first release spare buffers.
    pub fn would_release(&self, context: &Context, bytes: usize) -> bool {
        let bytes = size_class(bytes, context.info.max_buffer);
        self.bytes + bytes > self.budget && !self.has_spare(bytes) && self.has_any_spare()
    }

    pub fn shrink_to(&mut self, most: usize) {
        if self.bytes <= most {
            return;
        }
        for class in self.classes.values_mut().rev() {
            while let Some(buffer) = (self.bytes > most).then(|| class.spare.pop_front()).flatten()
            {
                class.count -= 1;
                let Buffer { memory, slab, .. } = buffer;
                let own = if slab.is_none() { memory.bytes } else { 0 };
                drop(memory);
                let emptied = slab.and_then(Rc::into_inner).map_or(0, |slab| slab.bytes);
                self.bytes -= own + emptied;
                self.slab_bytes -= emptied;
            }
        }
        self.classes.retain(|_, class| class.count > 0);
    }

    fn has_spare(&self, bytes: usize) -> bool {
        self.classes.get(&bytes).is_some_and(|class| !class.spare.is_empty())
    }

    fn has_any_spare(&self) -> bool {
        self.classes.values().any(|class| !class.spare.is_empty())
    }

    /// Dead temporaries pile up until a collection, and NVIDIA's driver takes 60 us to allocate
    /// any size. So a class that keeps growing does so by a sixteenth at a time. One live buffer
    /// holds its whole slab, so all slabs together must fit in what the budget leaves free.
    fn slab_length(&self, context: &Context, bytes: usize) -> usize {
        let room = (context.info.memory / 8).saturating_sub(self.slab_bytes);
        let room = room.min(self.budget.saturating_sub(self.bytes)).min(LARGEST_SLAB);
        let count = self.classes.get(&bytes).map_or(0, |class| class.count);
        match context.info.compute_capability {
            Some(_) if bytes % ALIGNMENT == 0 => {
                (count / 16).min(room.min(context.info.max_buffer) / bytes).max(1)
            }
            _ => 1,
        }
    }

    fn grow(&mut self, context: &Context, bytes: usize, count: usize) -> Result<()> {
        let whole = context.allocate(count * bytes)?;
        self.bytes += whole.bytes;
        self.classes.entry(bytes).or_default().count += count;
        if count == 1 {
            self.give(Buffer { memory: whole, last_use: Cell::new(0), slab: None });
            return Ok(());
        }
        self.slab_bytes += whole.bytes;
        let slab = Rc::new(whole);
        for index in 0..count {
            let memory = slab.part(index * bytes, bytes)?;
            self.give(Buffer { memory, last_use: Cell::new(0), slab: Some(slab.clone()) });
        }
        Ok(())
    }
}
