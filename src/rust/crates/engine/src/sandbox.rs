//! A worker for work that is expected to fail now and then. It holds no values, so neither a crash
//! nor a stray write can touch one, and the device gets no blame.

use crate::devices::Devices;
use crate::error::{DeviceId, Result};
use ops::{Cause, Device, DeviceSettings};

#[derive(Default)]
pub struct Sandbox(Option<(DeviceId, Box<dyn Device>)>);

impl Sandbox {
    /// The inner error is the device's. `work` is also given the worker's settings.
    pub fn run<T>(
        &mut self,
        devices: &mut Devices,
        id: DeviceId,
        work: impl FnOnce(&mut dyn Device, DeviceSettings) -> ops::Result<T>,
    ) -> Result<ops::Result<T>> {
        let settings = DeviceSettings { profile: false, ..devices.settings(id) };
        let attempt = || {
            let mut worker = match self.0.take() {
                Some((known, worker)) if known == id => worker,
                _ => devices.drivers.open(devices.known[id].address, &settings)?,
            };
            worker.configure(&settings)?;
            let outcome = work(&mut *worker, settings)?;
            self.0 = Some((id, worker));
            Ok(outcome)
        };
        match attempt() {
            Err(fault @ ops::Fault { cause: Cause::Interrupted, .. }) => Err(fault.into()),
            outcome => Ok(outcome),
        }
    }

    /// Gives the worker's memory back.
    pub fn close(&mut self) {
        self.0 = None;
    }
}
