//! Moves values between the host and the devices, within each device's budget. What is alive beyond
//! that is evicted to the host, the least recently used first.

use crate::devices::Devices;
use crate::error::{Attempt, DeviceId, Result};
use crate::graph::{HostCopy, Node, Output, Value};
use crate::memory::Memory;
use crate::residency::Resident;
use ops::{BufferId, HostBuffer};
use std::rc::Rc;

/// The two parts that moving a value takes.
pub struct Storage<'a> {
    pub devices: &'a mut Devices,
    pub memory: &'a mut Memory,
}

impl Storage<'_> {
    /// Frees enough of the budget for `bytes` that are about to be taken. It evicts none of
    /// `spared`, so the budget may still be exceeded.
    pub fn make_room(&mut self, id: DeviceId, bytes: usize, spared: &[Value]) -> Attempt<()> {
        let budget = self.devices.budget(id);
        let most = budget.saturating_sub(bytes);
        self.memory.collect_down_to(self.devices, id, most);
        // Evicting a little more spares the next tasks a collection each.
        let extra = if self.devices.known[id].used() > most { budget / 32 } else { 0 };
        let is_spared = |node: &Node| spared.iter().any(|value| value.node.id == node.id);
        while self.devices.known[id].used() > most.saturating_sub(extra) {
            let residency = &self.devices.open(id)?.connection.residency;
            let Some(node) = residency.least_recently_used(is_spared) else { break };
            self.host_copy(&node.value(0))?;
            for output in &node.outputs {
                output.residents.borrow_mut().retain(|resident| resident.device() != Some(id));
            }
        }
        Ok(())
    }

    pub fn allocate(&mut self, id: DeviceId, bytes: usize) -> Attempt<Resident<Node>> {
        self.memory.grown += bytes;
        self.devices.open(id)?.allocate(bytes)
    }

    /// A new buffer with these bytes; none of `spared` is evicted for it.
    pub fn send(
        &mut self,
        id: DeviceId,
        bytes: &[u8],
        spared: &[Value],
    ) -> Attempt<Resident<Node>> {
        self.make_room(id, bytes.len(), spared)?;
        self.memory.grown += bytes.len();
        self.devices.open(id)?.send(&[bytes])
    }

    pub fn host_buffer(&mut self, bytes: usize) -> Result<HostBuffer> {
        let buffer = self.memory.retrying(self.devices, bytes, HostBuffer::zeroed)?;
        self.memory.grown += bytes;
        Ok(buffer)
    }

    /// The buffer of a value that exists; none of `spared` is evicted for it.
    pub fn upload(&mut self, id: DeviceId, value: &Value, spared: &[Value]) -> Attempt<BufferId> {
        if let Some(buffer) = value.buffer_in(&self.devices.open(id)?.connection.residency) {
            return Ok(buffer);
        }
        let copy = self.host_copy(value)?;
        let resident = self.send(id, copy.0.bytes(), spared)?;
        let buffer = resident.id;
        resident.give_to(&value.node, &value.residents);
        Ok(buffer)
    }

    /// Fills `run` with bytes of an output that is on a device.
    pub fn download(&mut self, output: &Output, offset: usize, run: &mut [u8]) -> Attempt<()> {
        let mut device = self.devices.open(output.device().expect("the value is on a device"))?;
        let buffer = output.buffer_in(&device.connection.residency).expect("that device has it");
        device.receive(buffer, offset, &mut [run])
    }

    /// The elements of a value that exists, on the host.
    ///
    /// A download makes it a checkpoint, which is never replayed. If it was made from a result that
    /// varies by device, such as an LU factorization, a replay of that result might no longer fit
    /// it. So such results become checkpoints with it.
    pub fn host_copy(&mut self, value: &Value) -> Attempt<Rc<HostCopy>> {
        if value.host.borrow().is_none() {
            let mut nodes = value.node.history(|_| true);
            let varies =
                |node: &Node| node.recipe().is_some_and(|recipe| recipe.signature.varies_by_device);
            nodes.retain(|node| {
                node.id == value.node.id || (varies(node) && node.outputs[0].exists())
            });
            self.checkpoint(&Vec::from_iter(nodes.iter().map(|node| node.value(0))))?;
        }
        Ok(value.host.borrow().clone().expect("it was just copied"))
    }

    /// Copies values that exist to the host, with their sibling outputs, and drops their histories.
    /// A fault on the way leaves all of them as they were.
    pub fn checkpoint(&mut self, values: &[Value]) -> Attempt<()> {
        let mut copies = Vec::new();
        for output in values.iter().flat_map(|value| &value.node.outputs) {
            if output.host.borrow().is_none() {
                let mut buffer = self.host_buffer(output.bytes())?;
                self.download(output, 0, buffer.bytes_mut())?;
                copies.push((output, buffer));
            }
        }
        self.devices.decide_warnings();
        for (output, buffer) in copies {
            output.host.replace(Some(HostCopy::new(buffer)));
        }
        values.iter().for_each(|value| value.node.mark_checkpointed());
        Ok(())
    }
}
