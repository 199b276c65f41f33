//! Device memory that is kept for reuse, since taking and releasing it both cost more than a small
//! task. Others may share the device, so a spare buffer is not kept for long.

use super::api::{Context, Memory};
use ops::{Cause, Result};
use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

pub const LONGEST_SPARE: Duration = Duration::from_secs(1);
/// Spare buffers may always take this much.
const LEAST_ALLOWANCE: usize = 16 << 20;

pub struct Buffer {
    pub memory: Memory,
    /// The ticket of the last launch that touched it.
    pub last_use: Cell<u64>,
}

#[derive(Default)]
pub struct Pool {
    /// By size, each with the time at which it was given back, the earliest first.
    spare: BTreeMap<usize, VecDeque<(Instant, Buffer)>>,
    /// Of all buffers, in use or spare: now, and at most so far.
    pub bytes: usize,
    pub most_bytes: usize,
    pub budget: usize,
    in_use: usize,
    /// The most that has been in use since the last spare buffer was released.
    peak: usize,
    /// No spare buffer is older.
    oldest: Option<Instant>,
}

/// Near sizes share a class, at a cost of at most a thirty-second.
pub fn size_class(bytes: usize, largest: usize) -> usize {
    bytes.next_multiple_of((1 << bytes.ilog2().saturating_sub(5)).max(8)).min(largest.max(bytes))
}

impl Pool {
    /// Launches up to the ticket `ended` are over. Taking new memory may crash, so the total is
    /// first passed to `announce`.
    pub fn take(
        &mut self,
        context: &Context,
        bytes: usize,
        ended: u64,
        announce: impl Fn(usize),
    ) -> Result<Buffer> {
        let bytes = size_class(bytes, context.info.max_buffer);
        // The latest lets a surplus grow old. But an upload would wait for one that is still busy.
        let latest = self.spare.get(&bytes).map(|class| {
            let is_idle = |&at: &usize| class[at].1.last_use.get() <= ended;
            (0..class.len()).rev().take(8).find(is_idle).unwrap_or(class.len() - 1)
        });
        let buffer = match latest {
            Some(index) => self.remove(bytes, index),
            None => self.create(context, bytes, announce)?,
        };
        self.in_use += bytes;
        self.peak = self.peak.max(self.in_use);
        Ok(buffer)
    }

    fn create(
        &mut self,
        context: &Context,
        bytes: usize,
        announce: impl Fn(usize),
    ) -> Result<Buffer> {
        let allowed = self.in_use + self.peak.max(LEAST_ALLOWANCE);
        self.shrink_to(allowed.min(self.budget.saturating_sub(bytes)));
        announce(self.bytes + bytes);
        let memory = context.allocate(bytes).or_else(|fault| {
            if fault.cause != Cause::OutOfMemory || self.spare.is_empty() {
                return Err(fault);
            }
            self.shrink_to(0);
            context.allocate(bytes)
        })?;
        self.bytes += bytes;
        self.most_bytes = self.most_bytes.max(self.bytes);
        Ok(Buffer { memory, last_use: Cell::new(0) })
    }

    pub fn give_all(&mut self, buffers: impl IntoIterator<Item = Buffer>) {
        for buffer in buffers {
            let now = Instant::now();
            self.oldest.get_or_insert(now);
            self.in_use -= buffer.memory.bytes;
            self.spare.entry(buffer.memory.bytes).or_default().push_back((now, buffer));
        }
    }

    /// Whether taking `bytes` would first release spare buffers to keep within the budget.
    pub fn would_release(&self, context: &Context, bytes: usize) -> bool {
        let bytes = size_class(bytes, context.info.max_buffer);
        let is_over_budget = self.bytes + bytes > self.budget;
        is_over_budget && !self.spare.is_empty() && !self.spare.contains_key(&bytes)
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        self.release_while(|pool, _| pool.bytes > bytes);
    }

    pub fn release_stale(&mut self) {
        if self.oldest.is_some_and(|oldest| oldest.elapsed() >= LONGEST_SPARE) {
            self.release_while(|_, since| since.elapsed() >= LONGEST_SPARE);
        }
    }

    /// The oldest first. `goes` is told since when that has been spare.
    fn release_while(&mut self, goes: impl Fn(&Self, Instant) -> bool) {
        loop {
            let oldest = self.spare.iter().map(|(&bytes, class)| (class[0].0, bytes)).min();
            self.oldest = oldest.map(|(since, _)| since);
            match oldest {
                Some((since, bytes)) if goes(self, since) => {
                    self.remove(bytes, 0);
                    self.bytes -= bytes;
                    if self.spare.is_empty() {
                        self.peak = self.in_use;
                    }
                }
                _ => return,
            }
        }
    }

    fn remove(&mut self, bytes: usize, index: usize) -> Buffer {
        let class = self.spare.get_mut(&bytes).expect("the class has spare buffers");
        let (_, buffer) = class.remove(index).expect("it has so many");
        if class.is_empty() {
            self.spare.remove(&bytes);
        }
        buffer
    }
}
