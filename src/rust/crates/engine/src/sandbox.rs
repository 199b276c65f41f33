//! Work that is expected to fail now and then. It has a worker of its own, so that neither a crash
//! nor a stray write can touch a value, and the device gets no blame.

use crate::error::{Error, ErrorKind, Result};
use crate::{Engine, Place};
use ops::{Cause, Device, DeviceSettings};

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

    /// Gives the worker's memory back.
    pub fn close_sandbox(&mut self) {
        self.sandbox = None;
    }
}
