//! Work that is expected to fail now and then. It has a worker of its own, so that neither a crash
//! nor a stray write can touch a value, and the device gets no blame.

use crate::error::{Error, ErrorKind, Result};
use crate::{Engine, Place, Value};
use ops::{BufferId, Cause, Device, DeviceSettings, ForeignCall};

impl Engine {
    /// The inner error is the device's.
    fn in_sandbox<T>(
        &mut self,
        slot: usize,
        work: impl FnOnce(&mut dyn Device) -> ops::Result<T>,
    ) -> Result<ops::Result<T>> {
        self.leave_inherited_workers();
        let settings = DeviceSettings { profile: false, ..self.settings(slot) };
        let (platform, index) = (self.slot(slot).platform, self.slot(slot).index);
        let attempt = || {
            let mut device = match self.sandbox.take() {
                Some((known, device)) if known == slot => device,
                _ => self.drivers.open(platform, index, &settings)?,
            };
            device.configure(&settings)?;
            let outcome = work(&mut *device)?;
            self.sandbox = Some((slot, device));
            Ok(outcome)
        };
        match attempt() {
            Err(fault @ ops::Fault { cause: Cause::Interrupted, .. }) => Err(fault.into()),
            outcome => Ok(outcome),
        }
    }

    /// The product kernels that [`Self::measure`] can try on the chosen device; the host has none.
    pub fn contenders(&mut self) -> Result<Vec<String>> {
        let Place::Device(slot) = self.chosen()? else { return Ok(Vec::new()) };
        self.in_sandbox(slot, |device| device.contenders())?.map_err(|fault| {
            Error::new(
                ErrorKind::Device,
                format!("{} cannot be tuned: {fault}.", self.slot(slot).info.name),
            )
        })
    }

    /// A contender's operations a second, or why it is rejected.
    pub fn measure(&mut self, contender: usize) -> Result<ops::Result<f64>> {
        let Place::Device(slot) = self.chosen()? else {
            unreachable!("the host has no contenders")
        };
        self.tunings += 1;
        self.in_sandbox(slot, |device| device.measure(contender))
    }

    /// The chosen device or, since the host cannot run OpenCL C, the first that is usable.
    fn slot_for_kernels(&mut self) -> Result<usize> {
        if let Place::Device(slot) = self.chosen()? {
            return Ok(slot);
        }
        self.roster()?.slots.iter().position(|slot| slot.obstacle().is_none()).ok_or_else(|| {
            Error::new(
                ErrorKind::Device,
                "A kernel needs an OpenCL device, and there is none; see gpuReport().",
            )
        })
    }

    /// Runs a user's kernel on copies of `values`, whose places are the ids of their buffers, and
    /// gives what becomes of those that are flagged. Such a result cannot be replayed, so it is
    /// copied to the host at once.
    pub fn run_foreign(
        &mut self,
        call: &ForeignCall,
        values: &[(Value, bool)],
    ) -> Result<Vec<Value>> {
        let slot = self.slot_for_kernels()?;
        let (mut copies, mut results) = (Vec::new(), Vec::new());
        for (value, is_result) in values {
            copies.push(self.resilient(|engine| {
                engine.compute(value).and_then(|()| engine.host_copy(value))
            })?);
            self.tell_warnings(value);
            results.push(is_result.then(|| self.host_block(value.bytes())).transpose()?);
        }
        let emptied = DeviceSettings { budget: 0, profile: false, ..self.settings(slot) };
        let outcome = self.in_sandbox(slot, |device| {
            let buffers = || (0..copies.len() as u64).map(BufferId);
            for (buffer, copy) in buffers().zip(&copies) {
                device.allocate(buffer, copy.block.bytes().len())?;
                device.write(buffer, 0, &[copy.block.bytes()])?;
            }
            device.run_foreign(call)?;
            for (buffer, result) in buffers().zip(&mut results) {
                result
                    .iter_mut()
                    .try_for_each(|block| device.read(buffer, 0, &mut [block.bytes_mut()]))?;
                device.release(buffer);
            }
            // Its spare buffers would count against no budget.
            device.configure(&emptied)?;
            device.finish()
        })?;
        let device = self.slot(slot).info.name.clone();
        outcome.map_err(|fault| {
            let message =
                format!("The kernel `{}` failed on {device}: {fault}.\n{}", call.name, fault.log);
            Error::new(ErrorKind::Kernel, message.trim_end())
        })?;
        self.profile.bytes_up +=
            copies.iter().map(|copy| copy.block.bytes().len() as u64).sum::<u64>();
        self.profile.bytes_down +=
            results.iter().flatten().map(|block| block.bytes().len() as u64).sum::<u64>();
        let results = values
            .iter()
            .zip(results)
            .filter_map(|((value, _), block)| Some(self.import(value.element, block?)));
        Ok(results.collect())
    }

    /// Gives the worker's memory back.
    pub fn close_sandbox(&mut self) {
        self.sandbox = None;
    }
}
