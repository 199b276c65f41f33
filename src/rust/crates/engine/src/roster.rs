//! The devices at hand, which of them is chosen, and where work goes when that one cannot do it.

use crate::connection::Connection;
use crate::error::{Error, ErrorKind, Notice, NoticeKind, Result};
use crate::health::Health;
use crate::{Engine, Fallback, Value};
use ops::{DeviceInfo, DeviceKind, Listing, Operation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Device(usize),
    Host,
}

pub struct Slot {
    pub platform: usize,
    /// The device's place on its platform.
    pub index: usize,
    pub info: DeviceInfo,
    pub health: Health,
    pub(crate) connection: Option<Connection>,
}

impl Slot {
    /// Why no work goes here.
    pub fn obstacle(&self) -> Option<String> {
        let set_aside = self.health.set_aside.as_ref();
        self.info
            .unsupported
            .clone()
            .or_else(|| Some(format!("it kept failing; at last {}", set_aside?)))
    }
}

/// Context numbers count the slots from 1, and the host follows them.
pub struct Roster {
    pub listing: Listing,
    pub slots: Vec<Slot>,
    /// Why the host is the default although there may be a GPU.
    pub(crate) passed_over: Option<Detour>,
    warned: bool,
}

/// Why work does not run where it should.
#[derive(Clone)]
pub(crate) struct Detour {
    pub slot: Option<usize>,
    pub device: String,
    pub reason: String,
    /// Whether the reason holds for every operation.
    pub general: bool,
}

impl Roster {
    /// Usable GPUs, the best first: a card of its own beats one that shares the host's memory.
    fn gpus(&self) -> Vec<usize> {
        let usable = |slot: &Slot| slot.info.kind == DeviceKind::Gpu && slot.obstacle().is_none();
        let mut gpus: Vec<usize> =
            (0..self.slots.len()).filter(|&slot| usable(&self.slots[slot])).collect();
        gpus.sort_by_key(|&slot| {
            let info = &self.slots[slot].info;
            (info.shares_memory, !info.has_double(), std::cmp::Reverse(info.nominal_speed() as u64))
        });
        gpus
    }

    fn default_place(&mut self) -> Place {
        if let Some(&best) = self.gpus().first() {
            return Place::Device(best);
        }
        let gpus = self.slots.iter().filter(|slot| slot.info.kind == DeviceKind::Gpu);
        let gpus = gpus.filter_map(|slot| Some((slot.info.name.clone(), slot.obstacle()?)));
        let failures = self.listing.failures.iter();
        let mut obstacles = gpus
            .chain(failures.map(|failure| (failure.library.clone(), failure.fault.to_string())));
        self.passed_over = obstacles.next().map(|(device, reason)| Detour {
            slot: None,
            device,
            reason,
            general: true,
        });
        Place::Host
    }

    /// A context number, or part of a device's or its platform's name.
    fn find(&self, wanted: &str) -> Result<Place> {
        let text = wanted.trim().to_lowercase();
        let numbered =
            text.parse::<usize>().ok().filter(|number| (1..=self.slots.len() + 1).contains(number));
        let named = |slot: &&Slot| {
            let platform = &self.listing.platforms[slot.platform];
            let names = [&slot.info.name, &platform.name, &platform.vendor];
            // A short number is a mistaken context, but a long one may be a model.
            let is_name = text.len() > 2 || text.contains(char::is_alphabetic);
            is_name && names.iter().any(|name| name.to_lowercase().contains(&text))
        };
        let matching = self.slots.iter().enumerate().filter(|(_, slot)| named(slot));
        let best = matching
            .min_by_key(|(_, slot)| (slot.obstacle().is_some(), slot.info.kind != DeviceKind::Gpu));
        let found = numbered.map(|number| number - 1).or(best.map(|(index, _)| index));
        let index = found.ok_or_else(|| self.not_found(wanted))?;
        let Some(slot) = self.slots.get(index) else { return Ok(Place::Host) };
        match &slot.info.unsupported {
            Some(reason) => Err(Error::new(
                ErrorKind::Device,
                format!("{} cannot be used: {reason}.", slot.info.name),
            )),
            None => Ok(Place::Device(index)),
        }
    }

    fn not_found(&self, wanted: &str) -> Error {
        let names = self.slots.iter().map(|slot| slot.info.name.as_str()).chain(["host"]);
        let known: Vec<_> =
            (1..).zip(names).map(|(number, name)| format!("{number}: {name}")).collect();
        let mut message =
            format!("There is no device \"{wanted}\". The contexts are {}.", known.join("; "));
        for failure in &self.listing.failures {
            message += &format!(" {} could not be listed: {}.", failure.library, failure.fault);
        }
        Error::new(ErrorKind::Device, message)
    }
}

impl Engine {
    pub fn roster(&mut self) -> Result<&mut Roster> {
        if self.roster.is_none() {
            let listing = self.drivers.list(self.options.timeout)?;
            let mut slots = Vec::new();
            for (platform, about) in listing.platforms.iter().enumerate() {
                for (index, info) in about.devices.iter().enumerate() {
                    let health = Health::new(info, &self.cache);
                    slots.push(Slot {
                        platform,
                        index,
                        info: info.clone(),
                        health,
                        connection: None,
                    });
                }
            }
            self.roster = Some(Roster { listing, slots, passed_over: None, warned: false });
        }
        Ok(self.roster.as_mut().expect("it was just listed"))
    }

    pub(crate) fn slot(&self, slot: usize) -> &Slot {
        &self.roster.as_ref().expect("slots come from the roster").slots[slot]
    }

    pub(crate) fn slot_mut(&mut self, slot: usize) -> &mut Slot {
        &mut self.roster.as_mut().expect("slots come from the roster").slots[slot]
    }

    /// Names the device to start on, unless one is chosen already.
    pub fn prefer(&mut self, wanted: impl FnOnce() -> Option<String>) {
        self.wanted = self.chosen.is_none().then(wanted).flatten();
    }

    /// Values follow when they are next used.
    pub fn choose(&mut self, wanted: &str) -> Result<Place> {
        let is_host = wanted.trim().eq_ignore_ascii_case("host");
        let place = if is_host { Place::Host } else { self.roster()?.find(wanted)? };
        self.roster.iter_mut().for_each(|roster| roster.passed_over = None);
        Ok(*self.chosen.insert(place))
    }

    pub fn chosen(&mut self) -> Result<Place> {
        match (self.chosen, self.wanted.clone()) {
            (Some(place), _) => Ok(place),
            (None, Some(wanted)) => self.choose(&wanted),
            (None, None) => {
                let place = self.roster()?.default_place();
                Ok(*self.chosen.insert(place))
            }
        }
    }

    pub fn name_of(&self, place: Place) -> &str {
        match place {
            Place::Device(slot) => &self.slot(slot).info.name,
            Place::Host => "host",
        }
    }

    /// Where a value is now.
    pub fn place_of(&self, value: &Value) -> Place {
        value.home().map_or(Place::Host, Place::Device)
    }

    /// Forgets every verdict and binary, here and on disk.
    pub fn reset_cache(&mut self) {
        self.cache.clear();
        self.tunings += 1;
        for slot in self.roster.iter_mut().flat_map(|roster| &mut roster.slots) {
            slot.health = Health::default();
        }
    }

    pub(crate) fn detour(&mut self, index: usize, operation: Operation) -> Option<Detour> {
        let slot = &mut self.roster.as_mut()?.slots[index];
        let (reason, general) = match slot.obstacle() {
            Some(reason) => (reason, true),
            None => (slot.health.verdict(operation, &slot.info, &self.cache)?.to_string(), false),
        };
        Some(Detour { slot: Some(index), device: slot.info.name.clone(), reason, general })
    }

    /// The chosen device, else the best GPU that can do the operation, else the host.
    pub(crate) fn route(&mut self, operation: Operation) -> Result<(Place, Option<Detour>)> {
        let Place::Device(chosen) = self.chosen()? else {
            return Ok((
                Place::Host,
                self.roster.as_ref().and_then(|roster| roster.passed_over.clone()),
            ));
        };
        let Some(detour) = self.detour(chosen, operation) else {
            return Ok((Place::Device(chosen), None));
        };
        let next =
            self.roster()?.gpus().into_iter().find(|&slot| self.detour(slot, operation).is_none());
        Ok((next.map_or(Place::Host, Place::Device), Some(detour)))
    }

    pub(crate) fn permit(&self, detour: &Detour, operation: Operation) -> Result<()> {
        if self.options.fallback != Fallback::Error {
            return Ok(());
        }
        let Detour { device, reason, .. } = detour;
        let advice = "options(oclmatrix.fallback = \"warn\") lets it run elsewhere";
        Err(Error::new(
            ErrorKind::Fallback,
            format!("The {operation} cannot run on {device}: {reason}. {advice}."),
        ))
    }

    /// Warns of the first detour of its kind.
    pub(crate) fn note_detour(&mut self, detour: Detour, operation: Operation, taken: Place) {
        let Detour { slot, device, reason, general } = detour;
        let roster = self.roster.as_mut().expect("detours come from the roster");
        let is_new = match slot {
            Some(slot) => {
                let subject = if general { String::new() } else { operation.to_string() };
                roster.slots[slot].health.untold = None;
                roster.slots[slot].health.warned.insert(subject)
            }
            None => !std::mem::replace(&mut roster.warned, true),
        };
        if is_new && self.options.fallback == Fallback::Warn {
            let taken = if taken == Place::Host { "the host" } else { self.name_of(taken) };
            let rest =
                if general { "So will all other work" } else { "Other work stays on the device" };
            let message = format!(
                "The {operation} ran on {taken} instead of {device}: {reason}. {rest}; gpuReport() has the details."
            );
            self.notices.push(Notice::new(NoticeKind::Fallback, message));
        }
    }
}
