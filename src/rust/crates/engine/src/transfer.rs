//! Moves elements between R's memory, the host's and the devices'.

use crate::error::{Attempt, Failure, Result};
use crate::residency::Resident;
use crate::value::{HostCopy, Value};
use crate::{Engine, Place};
use ops::{Block, BufferId, Element, find_na_during, parallel};
use std::rc::Rc;

const LEAST_READS: usize = 32;
const BYTES_OF_A_ROUND_TRIP: usize = 256 << 10;

impl Engine {
    /// A value with these elements, which stay where they are until they are used.
    pub fn import(&mut self, element: Element, block: Block) -> Value {
        let (has_na, ()) = find_na_during(element, block.bytes(), None, || ());
        self.adopt(element, block, has_na)
    }

    /// The same, put on the chosen device at once.
    pub fn import_placed(&mut self, element: Element, block: Block) -> Result<Value> {
        let bytes = block.bytes();
        let (has_na, sent) =
            find_na_during(element, bytes, None, || self.send_home(element, bytes));
        Ok(self.adopt_sent(element, block, has_na, sent?))
    }

    /// The same, from memory that others may write to later. Only a private copy is sure to last
    /// until a replay needs it; it is made during the upload.
    pub fn import_copy(&mut self, element: Element, bytes: &[u8]) -> Result<Value> {
        let mut block = self.untouched_block(bytes.len())?;
        let copy = Some(block.bytes_mut());
        let (has_na, sent) =
            find_na_during(element, bytes, copy, || self.send_home(element, bytes));
        self.profile.bytes_copied += bytes.len() as u64;
        Ok(self.adopt_sent(element, block, has_na, sent?))
    }

    fn send_home(&mut self, element: Element, bytes: &[u8]) -> Result<Option<Resident>> {
        self.resilient(|engine| {
            let Some(slot) = engine.home_for(element, bytes.len())? else { return Ok(None) };
            engine.make_room(slot, bytes.len(), &[])?;
            engine.send(slot, &[bytes]).map(Some)
        })
    }

    /// The chosen device, if it can hold such a value.
    fn home_for(&mut self, element: Element, bytes: usize) -> Result<Option<usize>> {
        let Place::Device(slot) = self.chosen()? else { return Ok(None) };
        let about = self.slot(slot);
        let usable =
            about.obstacle().is_none() && (about.info.has_double() || element != Element::Double);
        Ok((usable && (1..=self.capacity(slot)).contains(&bytes)).then_some(slot))
    }

    fn adopt(&mut self, element: Element, block: Block, has_na: bool) -> Value {
        let bytes = block.bytes().len();
        let value = Value::new(element, bytes / element.size(), has_na, self.clock.epoch());
        value.settle(block);
        self.pacer.grow(bytes);
        self.clock.count_import(bytes);
        value
    }

    fn adopt_sent(
        &mut self,
        element: Element,
        block: Block,
        has_na: bool,
        sent: Option<Resident>,
    ) -> Value {
        let value = self.adopt(element, block, has_na);
        if let Some(resident) = sent {
            resident.attach(value.node());
        }
        self.tidy();
        value
    }

    /// Puts a value on the chosen device, if that can hold it.
    pub fn place(&mut self, value: &Value) -> Result<()> {
        self.resilient(|engine| {
            engine.compute(value)?;
            let home = engine.home_for(value.element, value.bytes())?;
            home.into_iter().try_for_each(|slot| engine.upload(slot, value, &[]).map(drop))
        })?;
        self.tidy();
        Ok(())
    }

    /// Fills each run of bytes from the offset beside it.
    pub fn read(&mut self, value: &Value, runs: &mut [(usize, &mut [u8])]) -> Result<()> {
        let reads = value.reads.replace(value.reads.get().saturating_add(1));
        let is_part = runs.iter().map(|(_, run)| run.len()).sum::<usize>() < value.bytes();
        self.resilient(|engine| {
            engine.compute(value)?;
            // A loop over elements has by now spent on round trips what the whole download takes.
            if is_part && reads > LEAST_READS + value.bytes() / BYTES_OF_A_ROUND_TRIP {
                engine.host_copy(value)?;
            }
            let copy = value.host.borrow().clone();
            for (offset, run) in runs.iter_mut() {
                let range = *offset..*offset + run.len();
                match &copy {
                    Some(copy) => parallel::copy([(&mut **run, &copy.block.bytes()[range])]),
                    None => engine.download(value, *offset, run)?,
                }
            }
            Ok(())
        })
    }

    /// The elements of a value that exists, on the host.
    pub(crate) fn host_copy(&mut self, value: &Value) -> Attempt<Rc<HostCopy>> {
        if let Some(copy) = value.host.borrow().clone() {
            return Ok(copy);
        }
        let mut block = self.host_block(value.bytes())?;
        self.download(value, 0, block.bytes_mut())?;
        self.decide_warnings();
        Ok(value.settle(block))
    }

    fn download(&mut self, value: &Value, offset: usize, run: &mut [u8]) -> Attempt<()> {
        let slot = value.home().expect("the value is on a device");
        let buffer =
            self.connect(slot)?.residency.touch(value.node()).expect("the value is at home");
        self.receive(slot, buffer, offset, &mut [run])
    }

    pub(crate) fn receive(
        &mut self,
        slot: usize,
        buffer: BufferId,
        offset: usize,
        runs: &mut [&mut [u8]],
    ) -> Attempt<()> {
        self.connect(slot)?.device.read(buffer, offset, runs).map_err(Failure::of(slot))?;
        self.profile.bytes_down += runs.iter().map(|run| run.len() as u64).sum::<u64>();
        Ok(())
    }

    /// The buffer of a value that exists; none of `spared` is evicted for it.
    pub(crate) fn upload(
        &mut self,
        slot: usize,
        value: &Value,
        spared: &[Value],
    ) -> Attempt<BufferId> {
        if let Some(buffer) = self.connect(slot)?.residency.touch(value.node()) {
            return Ok(buffer);
        }
        let copy = self.host_copy(value)?;
        self.make_room(slot, value.bytes(), spared)?;
        let resident = self.send(slot, &[copy.block.bytes()])?;
        let buffer = resident.id;
        resident.attach(value.node());
        Ok(buffer)
    }

    pub(crate) fn send(&mut self, slot: usize, runs: &[&[u8]]) -> Attempt<Resident> {
        let bytes = runs.iter().map(|run| run.len()).sum();
        let resident = self.allocate(slot, bytes)?;
        self.connect(slot)?.device.write(resident.id, 0, runs).map_err(Failure::of(slot))?;
        self.profile.bytes_up += bytes as u64;
        Ok(resident)
    }
}
