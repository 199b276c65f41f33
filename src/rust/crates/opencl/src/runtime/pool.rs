//! Device memory that is kept for reuse, since releasing it waits for the device.

use super::api::{Context, Memory};
use ops::{Cause, Result};
use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};

pub struct Buffer {
    pub memory: Memory,
    /// The ticket of the last launch that touched it.
    pub last_use: Cell<u64>,
}

#[derive(Default)]
pub struct Pool {
    /// By size, the longest unused first.
    spare: BTreeMap<usize, VecDeque<Buffer>>,
    /// Of all buffers, in use or spare.
    pub bytes: usize,
    pub budget: usize,
}

/// Near sizes share a class, at a cost of at most a thirty-second.
pub fn size_class(bytes: usize, largest: usize) -> usize {
    bytes.next_multiple_of((1 << bytes.ilog2().saturating_sub(5)).max(8)).min(largest.max(bytes))
}

impl Pool {
    /// Taking new memory may crash, so the total is first passed to `announce`.
    pub fn take(
        &mut self,
        context: &Context,
        bytes: usize,
        announce: impl Fn(usize),
    ) -> Result<Buffer> {
        let bytes = size_class(bytes, context.info.max_buffer);
        if let Some(buffer) = self.pop(bytes) {
            return Ok(buffer);
        }
        self.shrink_to(self.budget.saturating_sub(bytes));
        announce(self.bytes + bytes);
        let memory = context.allocate(bytes).or_else(|fault| {
            if fault.cause != Cause::OutOfMemory || self.spare.is_empty() {
                return Err(fault);
            }
            self.shrink_to(0);
            context.allocate(bytes)
        })?;
        self.bytes += bytes;
        Ok(Buffer { memory, last_use: Cell::new(0) })
    }

    pub fn give_all(&mut self, buffers: impl IntoIterator<Item = Buffer>) {
        for buffer in buffers {
            self.spare.entry(buffer.memory.bytes).or_default().push_back(buffer);
        }
    }

    /// Whether taking `bytes` would first release spare buffers.
    pub fn would_release(&self, context: &Context, bytes: usize) -> bool {
        let bytes = size_class(bytes, context.info.max_buffer);
        let is_over_budget = self.bytes + bytes > self.budget;
        is_over_budget && !self.spare.is_empty() && !self.spare.contains_key(&bytes)
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        while let Some(&largest) = self.spare.keys().next_back().filter(|_| self.bytes > bytes) {
            self.pop(largest);
            self.bytes -= largest;
        }
    }

    fn pop(&mut self, bytes: usize) -> Option<Buffer> {
        let class = self.spare.get_mut(&bytes)?;
        let buffer = class.pop_front();
        if class.is_empty() {
            self.spare.remove(&bytes);
        }
        buffer
    }
}
