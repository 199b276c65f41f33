//! Asks for garbage collections. R feels neither a device's memory nor ours, so it would not
//! collect dead values in time by itself.

use crate::caller::Caller;
use crate::devices::Devices;
use crate::error::{DeviceId, Result};
use crate::graph::host_bytes;
use ops::HostBuffer;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A collection that can wait is put off for this many times the length of the last one.
const REST: u32 = 40;
/// The least growth that is worth a collection.
const WORTHWHILE_BYTES: usize = 64 << 20;

type Allocate = fn(usize) -> ops::Result<HostBuffer>;

pub struct Memory {
    caller: Rc<dyn Caller>,
    /// Bytes taken since the last collection.
    pub grown: usize,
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
        Self { caller, grown: 0, survivors: 0, rested: [Instant::now(); 2] }
    }

    fn is_rested(&self, full: bool) -> bool {
        Instant::now() >= self.rested[usize::from(full)]
    }

    pub fn collect(&mut self, devices: &Devices, full: bool) {
        let start = Instant::now();
        if self.caller.collect(full) {
            let rest = (start.elapsed() * REST).min(Duration::from_secs(10));
            (self.rested[usize::from(full)], self.grown) = (Instant::now() + rest, 0);
            if full {
                self.survivors = held(devices);
            }
        }
    }

    /// `room` is the memory that the work has at its disposal.
    pub fn collect_if_due(&mut self, devices: &Devices, room: usize) {
        let urgent = (room / 8).max((room / 2).min(1 << 30));
        if self.grown < urgent && (self.grown < WORTHWHILE_BYTES || !self.is_rested(false)) {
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
            Err(_) if bytes <= devices.host_memory => self.collect(devices, true),
            outcome => return Ok(outcome?),
        }
        Ok(allocate(bytes)?)
    }
}
