//! Moves elements between R's memory, the host's and the devices'.

use crate::error::{Attempt, Error, ErrorKind, Failure, Result};
use crate::residency::Resident;
use crate::value::{HostCopy, Value};
use crate::{Engine, Place};
use ops::{Block, BufferId, Element, Survey, parallel};
use std::rc::Rc;

impl Engine {
    /// A value with these elements, which stay where they are until they are used.
    pub fn import(&mut self, element: Element, block: Block) -> Value {
        let survey = Survey::of(element, block.bytes());
        self.adopt(element, block, survey)
    }

    /// Imports and places at once, which spares a large block one pass through memory.
    pub fn import_placed(&mut self, element: Element, block: Block) -> Result<Value> {
        let bytes = block.bytes().len();
        let sent = self.resilient(|engine| {
            let Some(slot) = engine.home_for(element, bytes)? else { return Ok(None) };
            engine.make_room(slot, bytes, &[])?;
            let resident = engine.allocate(slot, bytes)?;
            let connection = engine.connect(slot)?;
            let survey = connection
                .device
                .write_surveyed(resident.id, element, block.bytes())
                .map_err(Failure::of(slot))?;
            Ok(Some((connection.residency.clone(), resident, survey)))
        })?;
        let Some((residency, resident, survey)) = sent else {
            let value = self.import(element, block);
            return self.place(&value).map(|()| value);
        };
        let value = self.adopt(element, block, survey);
        value.host.borrow().iter().for_each(|copy| copy.fresh.set(false));
        residency.attach(value.node(), resident);
        self.profile.bytes_up += bytes as u64;
        self.tidy();
        Ok(value)
    }

    /// The chosen device, if it can hold such a value.
    fn home_for(&mut self, element: Element, bytes: usize) -> Result<Option<usize>> {
        let Place::Device(slot) = self.chosen()? else { return Ok(None) };
        let about = self.slot(slot);
        let usable =
            about.obstacle().is_none() && (about.info.has_double() || element != Element::Double);
        Ok((usable && (1..=self.capacity(slot)).contains(&bytes)).then_some(slot))
    }

    fn adopt(&mut self, element: Element, block: Block, survey: Survey) -> Value {
        let bytes = block.bytes().len();
        let value = Value::new(element, bytes / element.size(), survey.has_na, self.clock.epoch());
        let checksum = block.is_borrowed().then_some(survey.checksum);
        value.host.replace(Some(HostCopy::new(block, checksum)));
        self.pacer.grow(bytes);
        self.clock.count_import(bytes);
        value
    }

    /// Puts a value on the chosen device, or else into host memory of its own.
    pub fn place(&mut self, value: &Value) -> Result<()> {
        self.resilient(|engine| {
            engine.compute(value)?;
            if let Some(slot) = engine.home_for(value.element, value.bytes())? {
                return engine.upload(slot, value, &[]).map(drop);
            }
            value.host.borrow().iter().for_each(|copy| copy.fresh.set(false));
            engine.host_copy(value).map(drop)
        })?;
        self.tidy();
        Ok(())
    }

    /// Fills each run of bytes from the offset beside it.
    pub fn read(&mut self, value: &Value, runs: &mut [(usize, &mut [u8])]) -> Result<()> {
        self.resilient(|engine| {
            let whole = runs.iter().map(|(_, run)| run.len()).sum::<usize>() == value.bytes();
            // Proving a borrowed copy intact takes a pass over all of it.
            let copy =
                if whole || value.home().is_none() { engine.intact_copy(value)? } else { None };
            let copy = match copy {
                None => engine
                    .compute(value)
                    .map(|()| value.host.borrow().clone().filter(|copy| copy.checksum.is_none()))?,
                intact => intact,
            };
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

    /// The host copy, unless there is none or it is overwritten and a device still has the elements.
    fn intact_copy(&self, value: &Value) -> Result<Option<Rc<HostCopy>>> {
        let Some(copy) = value.host.borrow().clone() else { return Ok(None) };
        let unchanged =
            |checksum| Survey::of(value.element, copy.block.bytes()).checksum == checksum;
        if copy.fresh.replace(false) || copy.checksum.is_none_or(unchanged) {
            return Ok(Some(copy));
        }
        value.home().map(|_| None).ok_or_else(|| {
            let message = "The R vector that this value was made from has since been overwritten in place \
                           by compiled code, and no device holds the original. Make the value again.";
            Error::new(ErrorKind::Overwritten, message)
        })
    }

    /// The elements of a value that exists, on the host. A borrowed block is used as it is only
    /// by the call that borrowed it; later it is copied, so that it is proven intact just once.
    pub(crate) fn host_copy(&mut self, value: &Value) -> Attempt<Rc<HostCopy>> {
        let lasting = |copy: &Rc<HostCopy>| copy.checksum.is_none() || copy.fresh.replace(false);
        if let Some(copy) = value.host.borrow().clone().filter(lasting) {
            return Ok(copy);
        }
        let mut block = self.host_block(value.bytes())?;
        match self.intact_copy(value)? {
            Some(borrowed) => parallel::copy([(block.bytes_mut(), borrowed.block.bytes())]),
            None => self.download(value, 0, block.bytes_mut())?,
        }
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
        let copy = match self.intact_copy(value)? {
            Some(copy) => copy,
            None => self.host_copy(value)?,
        };
        self.make_room(slot, value.bytes(), spared)?;
        let resident = self.send(slot, &[copy.block.bytes()])?;
        let buffer = resident.id;
        self.connect(slot)?.residency.attach(value.node(), resident);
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
