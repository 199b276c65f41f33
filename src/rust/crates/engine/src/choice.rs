//! Which device is chosen, and where work falls back to when that one cannot do it.

use crate::caller::FallbackPolicy;
use crate::devices::{Devices, KnownDevice};
use crate::error::{DeviceId, Error, ErrorKind, Notice, NoticeKind, Result};
use ops::{DeviceInfo, DeviceKind, Kind, Listing};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Device(DeviceId),
    Host,
}

impl Target {
    pub fn name(self, devices: &Devices) -> &str {
        if let Self::Device(id) = self { &devices.known[id].info.name } else { "host" }
    }
}

/// Why work does not run where it should.
#[derive(Clone)]
pub struct Fallback {
    /// `None` for a GPU that was never chosen.
    pub from: Option<DeviceId>,
    pub name: String,
    pub reason: String,
    /// Whether the reason holds for every kind of task.
    pub is_general: bool,
}

impl Fallback {
    /// Why a kind of task cannot run on a device, if it cannot.
    pub fn of(devices: &Devices, id: DeviceId, kind: Kind) -> Option<Self> {
        let device = &devices.known[id];
        let (reason, is_general) = match device.obstacle() {
            Some(reason) => (reason, true),
            None => (device.health.verdict(kind)?.to_string(), false),
        };
        Some(Self { from: Some(id), name: device.info.name.clone(), reason, is_general })
    }

    pub fn too_large(devices: &Devices, id: DeviceId) -> Self {
        let offered = ops::memory::describe(devices.capacity(id));
        let reason = format!("its data exceeds the {offered} that the device offers");
        let name = devices.known[id].info.name.clone();
        Self { from: Some(id), name, reason, is_general: false }
    }

    pub fn permit(&self, kind: Kind, policy: FallbackPolicy) -> Result<()> {
        if policy != FallbackPolicy::Error {
            return Ok(());
        }
        let Self { name, reason, .. } = self;
        let advice = "options(oclmatrix.fallback = \"warn\") lets it run elsewhere";
        let message = format!("The {kind} cannot run on {name}: {reason}. {advice}.");
        Err(Error::new(ErrorKind::Fallback, message))
    }
}

/// Where a task runs.
pub struct Route {
    pub target: Target,
    pub fallback: Option<Fallback>,
}

#[derive(Default)]
pub struct Choice {
    /// The device that the user has named to start on.
    pub wanted: Option<String>,
    pub chosen: Option<Target>,
    /// Why the host is the default although there may be a GPU, and whether the user knows.
    passed_over: Option<Fallback>,
    has_warned: bool,
}

impl Choice {
    /// The chosen target. The first call decides.
    pub fn current(&mut self, devices: &mut Devices) -> Result<Target> {
        match (self.chosen, &self.wanted) {
            (Some(target), _) => Ok(target),
            (None, Some(wanted)) => Ok(*self.chosen.insert(Self::find(wanted, devices)?)),
            (None, None) => {
                let (listing, known) = devices.list()?;
                let best = gpus(known).first().copied();
                self.passed_over = unusable_gpu(listing, known).filter(|_| best.is_none());
                Ok(*self.chosen.insert(best.map_or(Target::Host, Target::Device)))
            }
        }
    }

    pub(crate) fn find(wanted: &str, devices: &mut Devices) -> Result<Target> {
        let is_host = wanted.trim().eq_ignore_ascii_case("host");
        if is_host { Ok(Target::Host) } else { find_listed(wanted, devices.list()?) }
    }

    pub(crate) fn choose(&mut self, target: Target) {
        (self.chosen, self.passed_over) = (Some(target), None);
    }

    /// The chosen device, else the best GPU that can do a kind of task, else the host.
    pub fn route(&self, kind: Kind, devices: &Devices) -> Route {
        let Some(target @ Target::Device(chosen)) = self.chosen else {
            return Route { target: Target::Host, fallback: self.passed_over.clone() };
        };
        let fallback = Fallback::of(devices, chosen, kind);
        let can_do = |&id: &DeviceId| Fallback::of(devices, id, kind).is_none();
        let next =
            || gpus(&devices.known).into_iter().find(can_do).map_or(Target::Host, Target::Device);
        Route { target: if fallback.is_some() { next() } else { target }, fallback }
    }

    /// The one warning that the host is the default although there seems to be a GPU.
    pub fn notice_of_default(&mut self, policy: FallbackPolicy) -> Option<Notice> {
        let Fallback { name, reason, .. } = self.passed_over.as_ref()?;
        (policy == FallbackPolicy::Warn && !std::mem::replace(&mut self.has_warned, true)).then(
            || {
                let message = format!("All work runs on the host instead of {name}: {reason}");
                Notice::new(NoticeKind::Fallback, message + ". gpuReport() says what to do.")
            },
        )
    }

    /// The warning for a route that has been taken, if it is the first fallback of its kind.
    pub fn notice(route: &Route, kind: Kind, devices: &mut Devices) -> Option<Notice> {
        let (Fallback { from, name, reason, is_general }, taken) =
            (route.fallback.as_ref()?, route.target);
        let health = &mut devices.known[(*from)?].health;
        health.untold_restart = None;
        let is_new = health.warned_of.insert((!is_general).then_some(kind));
        let taken = if taken == Target::Host { "the host" } else { taken.name(devices) };
        let rest =
            if *is_general { "So will all other work" } else { "Other work stays on the device" };
        (is_new && devices.options.fallback == FallbackPolicy::Warn).then(|| {
            let message = format!("The {kind} ran on {taken} instead of {name}: {reason}. {rest}");
            Notice::new(NoticeKind::Fallback, message + "; gpuReport() has the details.")
        })
    }
}

/// Usable GPUs, the best first: a card of its own beats one that shares the host's memory. A card
/// may be listed twice, and then its maker's driver beats Mesa's, whatever the two declare.
fn gpus(known: &[KnownDevice]) -> Vec<DeviceId> {
    let is_usable =
        |&id: &DeviceId| known[id].info.kind == DeviceKind::Gpu && known[id].obstacle().is_none();
    let usable = Vec::from_iter((0..known.len()).filter(is_usable));
    let is_second_driver = |info: &DeviceInfo| {
        let mut others = usable.iter().map(|&id| &known[id].info);
        info.is_mesa && others.any(|other| !other.is_mesa && other.vendor_id == info.vendor_id)
    };
    ops::sorted_by_key(usable.clone(), |&id| {
        let info = &known[id].info;
        let speed = std::cmp::Reverse(info.nominal_speed() as u64);
        (info.shares_memory, !info.has_double(), is_second_driver(info), speed)
    })
}

fn unusable_gpu(listing: &Listing, known: &[KnownDevice]) -> Option<Fallback> {
    let gpus = known.iter().filter(|device| device.info.kind == DeviceKind::Gpu);
    let gpus = gpus.filter_map(|gpu| Some((gpu.info.name.clone(), gpu.obstacle()?)));
    let drivers = listing.absences.iter().filter(|absence| absence.may_hide_gpu);
    let drivers = drivers.map(|absence| (absence.driver.clone(), absence.fault.to_string()));
    let (name, reason) = gpus.chain(drivers).next()?;
    Some(Fallback { from: None, name, reason, is_general: true })
}

/// By part of a device's or its platform's name, or by a context number. Those count the devices
/// from 1, and the host follows them.
fn find_listed(wanted: &str, (listing, known): (&Listing, &[KnownDevice])) -> Result<Target> {
    let text = wanted.trim().to_lowercase();
    let number = text.parse::<usize>().ok().filter(|number| (1..=known.len() + 1).contains(number));
    // A short number is a mistaken context, but a long one may be a model.
    let is_name = text.len() > 2 || text.contains(char::is_alphabetic);
    let is_named = |&id: &DeviceId| {
        let platform = &listing.platforms[known[id].address.platform];
        let names = [&known[id].info.name, &platform.name, &platform.vendor];
        is_name && names.iter().any(|name| name.to_lowercase().contains(&text))
    };
    let rank =
        |&id: &DeviceId| (known[id].obstacle().is_some(), known[id].info.kind != DeviceKind::Gpu);
    let named = (0..known.len()).filter(is_named).min_by_key(rank);
    let id = number.map(|number| number - 1).or(named);
    let id = id.ok_or_else(|| not_found(wanted, listing, known))?;
    let Some(KnownDevice { info, .. }) = known.get(id) else { return Ok(Target::Host) };
    let refuse =
        |reason| Error::new(ErrorKind::Device, format!("{} cannot be used: {reason}.", info.name));
    info.unsupported.as_ref().map_or(Ok(Target::Device(id)), |reason| Err(refuse(reason)))
}

fn not_found(wanted: &str, listing: &Listing, known: &[KnownDevice]) -> Error {
    let names = known.iter().map(|device| device.info.name.as_str()).chain(["host"]);
    let contexts =
        Vec::from_iter((1..).zip(names).map(|(number, name)| format!("{number}: {name}")));
    let mut message =
        format!("There is no device \"{wanted}\". The contexts are {}.", contexts.join("; "));
    for absence in &listing.absences {
        message += &format!(" {} gave no device: {}.", absence.driver, absence.fault);
    }
    Error::new(ErrorKind::Device, message)
}
