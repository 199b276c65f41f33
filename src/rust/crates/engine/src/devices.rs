//! The devices at hand: what each declares, what is known of it, and its worker if it has one.

use crate::builders::Builders;
use crate::caller::Options;
use crate::connection::{Connection, Open};
use crate::error::{Attempt, DeviceId, Failure, Result};
use crate::health::Health;
use crate::profile::Profile;
use ops::cache::Cache;
use ops::{Address, DeviceInfo, DeviceSettings, Drivers, Listing};

pub struct KnownDevice {
    pub address: Address,
    pub info: DeviceInfo,
    pub health: Health,
    pub(crate) connection: Option<Connection>,
}

impl KnownDevice {
    /// Why no work goes here.
    pub fn obstacle(&self) -> Option<String> {
        let failing =
            || Some(format!("it kept failing; at last {}", self.health.set_aside.as_ref()?));
        self.info.unsupported.clone().or_else(failing)
    }

    /// The bytes that values take on it.
    pub fn used(&self) -> usize {
        self.connection.as_ref().map_or(0, |connection| connection.residency.used.get())
    }
}

pub struct Devices {
    pub options: Options,
    pub profile: Profile,
    /// By [`DeviceId`]. It is empty until the devices have been listed.
    pub known: Vec<KnownDevice>,
    pub host_memory: usize,
    /// Counts the times that the cached measurements of devices have changed.
    pub(crate) tunings: usize,
    pub(crate) builders: Builders,
    /// Whether this process was forked from the one that loaded the package.
    pub(crate) is_forked: bool,
    listing: Option<Listing>,
    pub(crate) drivers: Box<dyn Drivers>,
    pub(crate) cache: Cache,
}

impl Devices {
    pub fn new(drivers: Box<dyn Drivers>, cache: Cache) -> Self {
        let (options, profile, known, tunings, builders, is_forked, listing) = Default::default();
        let host_memory = ops::memory::total();
        Self {
            options,
            profile,
            known,
            host_memory,
            tunings,
            builders,
            is_forked,
            listing,
            drivers,
            cache,
        }
    }

    /// Asks the drivers, the first time.
    pub fn list(&mut self) -> Result<(&Listing, &[KnownDevice])> {
        if self.listing.is_none() {
            let listing = self.listing.insert(self.drivers.list(self.options.timeout)?);
            for (platform, about) in listing.platforms.iter().enumerate() {
                for (index, info) in about.devices.iter().cloned().enumerate() {
                    let health = Health::new(info.fingerprint, self.cache.clone());
                    let address = Address { platform, index };
                    self.known.push(KnownDevice { address, info, health, connection: None });
                }
            }
        }
        Ok((self.listing.as_ref().expect("it was just listed"), &self.known))
    }

    /// Forgets every verdict, measurement and binary, here and on disk.
    pub(crate) fn reset_cache(&mut self) {
        self.cache.clear();
        self.tunings += 1;
        self.builders = Builders::default();
        for device in &mut self.known {
            device.health = Health::new(device.info.fingerprint, self.cache.clone());
        }
    }

    /// The memory that a device can give. A fifth is left for workspace, the display and the
    /// driver.
    pub(crate) fn limit(&self, id: DeviceId) -> usize {
        let KnownDevice { info, health, .. } = &self.known[id];
        let others = [info.shares_memory.then_some(self.host_memory / 2), health.memory_cap];
        others.into_iter().flatten().fold(info.memory / 5 * 4, usize::min)
    }

    /// As much of that as the user allows.
    pub fn budget(&self, id: DeviceId) -> usize {
        self.limit(id).min(self.options.memory.unwrap_or(usize::MAX))
    }

    /// The size of the largest value that a device can hold.
    pub(crate) fn capacity(&self, id: DeviceId) -> usize {
        self.budget(id).min(self.known[id].info.max_buffer)
    }

    pub(crate) fn settings(&self, id: DeviceId) -> DeviceSettings {
        let health = &self.known[id].health;
        DeviceSettings {
            budget: self.budget(id),
            timeout: self.options.timeout,
            verify: self.options.verify || health.gave_wrong_answer,
            profile: self.profile.is_on,
            portable: self.options.portable || health.portable,
            rebuild: health.is_careful(),
            splitting: self.options.splitting,
            tunings: self.tunings,
        }
    }

    /// Starts the device's worker if need be, and brings it up to date.
    pub(crate) fn open(&mut self, id: DeviceId) -> Attempt<Open<'_>> {
        let settings = self.settings(id);
        if self.known[id].connection.is_none() {
            let worker =
                self.drivers.open(self.known[id].address, &settings).map_err(Failure::of(id))?;
            self.known[id].connection = Some(Connection::new(id, worker, settings.clone()));
        }
        let KnownDevice { connection, health, .. } = &mut self.known[id];
        let connection = connection.as_mut().expect("it was just opened");
        connection.update(settings).map_err(Failure::of(id))?;
        Ok(Open { id, connection, health, profile: &mut self.profile, builders: &self.builders })
    }

    pub(crate) fn with_workers(&self) -> Vec<DeviceId> {
        (0..self.known.len()).filter(|&id| self.known[id].connection.is_some()).collect()
    }

    /// Takes in the warning flags that the workers have reported.
    pub(crate) fn decide_warnings(&mut self) {
        let connections = self.known.iter_mut().filter_map(|device| device.connection.as_mut());
        connections.for_each(Connection::decide_warnings);
    }
}
