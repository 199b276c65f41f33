//! Keeps garbage from filling the memory. R feels neither a device's memory nor ours, so it would
//! not collect dead values in time by itself. What [`recycling`](crate::recycling) leaves, a
//! collection must free.

use crate::caller::Caller;
use crate::devices::Devices;
use crate::error::{DeviceId, Result};
use crate::graph::{count_collection, host_bytes};
use crate::plan::Job;
use crate::recycling::{Recycler, bytes_of};
use ops::HostBuffer;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A collection that can wait is put off for this many times the length of the last one.
const REST: u32 = 40;
/// The least growth that is worth a collection where that is the only way to reuse memory, or while
/// the user is at the prompt; and elsewhere.
pub const SLIGHT_GROWTH: usize = 64 << 20;
pub const LARGE_GROWTH: usize = 1 << 30;

type Allocate = fn(usize) -> ops::Result<HostBuffer>;

pub struct Memory {
    caller: Rc<dyn Caller>,
    pub recycler: Recycler,
    /// Bytes taken since the last collection, and those of them that recycling accounts for.
    pub grown: usize,
    recycled: usize,
    /// Bytes held after the last full collection.
    survivors: usize,
    /// When the next minor and the next full collection are affordable.
    rested: [Instant; 2],
}

fn held(devices: &Devices) -> usize {
    host_bytes() + devices.known.iter().map(|device| device.used()).sum::<usize>()
}

impl Memory {
    pub fn new(caller: Rc<dyn Caller>) -> Self {
        let (recycler, recycled, grown, survivors) = Default::default();
        Self { caller, recycler, recycled, grown, survivors, rested: [Instant::now(); 2] }
    }

    pub fn recycle_for(&mut self, job: &Job, devices: &Devices, id: DeviceId) {
        let speed = devices.known[id].info.nominal_speed();
        if self.recycler.make_way_for(job, speed, devices.budget(id)) {
            self.recycled += bytes_of(&job.result.node);
        }
    }

    fn is_rested(&self, full: bool) -> bool {
        Instant::now() >= self.rested[usize::from(full)]
    }

    /// Tells whether that was possible.
    pub fn collect(&mut self, devices: &Devices, full: bool) -> bool {
        let start = Instant::now();
        let has_collected = self.caller.collect(full);
        if has_collected {
            count_collection();
            let rest = (start.elapsed() * REST).min(Duration::from_secs(10));
            self.rested[usize::from(full)] = Instant::now() + rest;
            (self.grown, self.recycled) = (0, 0);
            if full {
                self.survivors = held(devices);
            }
        }
        has_collected
    }

    /// `room` is the memory that the work has at its disposal.
    pub fn collect_if_due(&mut self, devices: &Devices, room: usize, worthwhile: usize) {
        let urgent = (room / 8).max((room / 2).min(LARGE_GROWTH));
        let grown = self.grown.saturating_sub(self.recycled);
        let is_wanted = grown >= worthwhile || self.recycler.wants_census();
        if grown < urgent && !(is_wanted && self.is_rested(false)) {
            return;
        }
        self.collect(devices, false);
        // Values that outlived a collection are freed only by a deeper one.
        if held(devices) > 2 * self.survivors + 2 * urgent && self.is_rested(true) {
            self.collect(devices, true);
        }
    }

    /// Collects, as far as that is affordable, while a device has more than `most` bytes in use.
    pub fn collect_down_to(&mut self, devices: &Devices, id: DeviceId, most: usize) {
        for full in [false, true] {
            if devices.known[id].used() > most && (!full || self.is_rested(true)) {
                self.collect(devices, full);
            }
        }
    }

    /// Calls `allocate` for host memory, and again after a collection if there is none.
    pub fn retrying(
        &mut self,
        devices: &Devices,
        bytes: usize,
        allocate: Allocate,
    ) -> Result<HostBuffer> {
        match allocate(bytes) {
            Err(_) if bytes <= devices.host_memory => _ = self.collect(devices, true),
            outcome => return Ok(outcome?),
        }
        Ok(allocate(bytes)?)
    }
}
