//! When garbage is collected, and what memory is in use.

use super::Engine;
use crate::choice::Target;
use crate::connection::Connection;
use crate::devices::KnownDevice;
use crate::error::{Failure, Result};
use crate::graph;
use crate::memory::{LARGE_GROWTH, SLIGHT_GROWTH};

pub struct MemoryUse {
    pub target: Target,
    /// By live values.
    pub used: usize,
    /// The same, with the buffers that are kept for reuse.
    pub held: usize,
    /// The most that has been held.
    pub peak: usize,
    pub budget: usize,
}

impl Engine {
    /// Tells the workers of values that have died. It never waits, so a finalizer may call it.
    pub fn release_dead(&mut self) {
        let has_dead =
            |device: &KnownDevice| device.connection.as_ref().is_some_and(Connection::has_dead);
        if self.devices.known.iter().any(has_dead) {
            self.leave_inherited_workers();
            let connections =
                self.devices.known.iter_mut().filter_map(|device| device.connection.as_mut());
            connections.for_each(Connection::release_dead);
        }
    }

    /// This follows the queueing of work, so the device is busy meanwhile.
    pub(crate) fn collect_if_due(&mut self) {
        let is_on_host = self.choice.chosen == Some(Target::Host);
        let worthwhile = if is_on_host { SLIGHT_GROWTH } else { LARGE_GROWTH };
        self.memory.collect_if_due(&self.devices, self.room(), worthwhile);
    }

    /// The user is about to be asked for the next command, and may leave R idle for hours.
    pub fn collect_before_prompt(&mut self) {
        self.memory.collect_if_due(&self.devices, self.room(), SLIGHT_GROWTH);
        self.devices.poll_builders();
        self.release_dead();
    }

    /// After a full collection: of the chosen device, of any other that is open, and of the host.
    pub fn memory_use(&mut self) -> Result<Vec<MemoryUse>> {
        let chosen = self.choice.current(&mut self.devices)?;
        self.memory.collect(&self.devices, true);
        let mut uses = self.with_recovery(|Self { devices, .. }| {
            let mut uses = Vec::new();
            for id in 0..devices.known.len() {
                let (target, is_open) =
                    (Target::Device(id), devices.known[id].connection.is_some());
                let [held, peak] = match is_open {
                    true => {
                        devices.open(id)?.connection.worker.held_bytes().map_err(Failure::of(id))?
                    }
                    false if target == chosen => [0; 2],
                    false => continue,
                };
                uses.push(MemoryUse {
                    target,
                    used: devices.known[id].used(),
                    held,
                    peak,
                    budget: devices.budget(id),
                });
            }
            Ok(uses)
        })?;
        let (used, peak) = (graph::host_bytes(), graph::most_host_bytes());
        uses.push(MemoryUse {
            target: Target::Host,
            used,
            held: used,
            peak,
            budget: used + ops::memory::available(),
        });
        Ok(uses)
    }
}
