//! What the choice of a routine depends on.

use ops::cache::Cache;
use ops::{DeviceInfo, DeviceSettings};
use std::collections::BTreeMap;
use std::rc::Rc;

pub struct Hardware {
    pub info: Rc<DeviceInfo>,
    pub settings: DeviceSettings,
    pub cache: Cache,
    /// The outcomes of timings on this device, each under a key that its family has chosen.
    measurements: BTreeMap<u64, f64>,
}

impl Hardware {
    pub fn new(info: DeviceInfo, cache: Cache) -> Self {
        let (settings, measurements) = Default::default();
        let mut hardware = Self { info: Rc::new(info), settings, cache, measurements };
        hardware.measurements = hardware.stored_measurements();
        hardware
    }

    fn cache_key(&self) -> (u64, &'static str) {
        (self.info.fingerprint, "measurements")
    }

    fn stored_measurements(&self) -> BTreeMap<u64, f64> {
        self.cache.load(&self.cache_key()).unwrap_or_default()
    }

    pub fn configure(&mut self, settings: &DeviceSettings) {
        if settings.tunings != self.settings.tunings {
            self.measurements = self.stored_measurements();
        }
        self.settings = settings.clone();
    }

    pub fn measurement(&self, key: u64) -> Option<f64> {
        self.measurements.get(&key).copied()
    }

    /// What other workers have stored meanwhile stays in the cache.
    pub fn record(&mut self, key: u64, measurement: f64) {
        let mut stored = self.stored_measurements();
        for measurements in [&mut self.measurements, &mut stored] {
            measurements.insert(key, measurement);
        }
        self.cache.store(&self.cache_key(), &stored);
    }
}
