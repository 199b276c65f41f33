//! Gives each installed driver a worker of its own, since one driver can abort merely because
//! another is loaded beside it. Windows' loader cannot be kept to one driver, so there they share.

use crate::builder::BuilderClient;
use crate::client::Client;
use crate::process::{Process, Setup};
use crate::protocol::{Found, Reply, Request};
use crate::registry::{NVIDIA_LIBRARY, Registry, absence};
use ops::{Address, Builder, Cause, Device, DeviceKind, DeviceSettings, Drivers, Fault};
use ops::{Listing, Platform, Result};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// A driver's library, or `None` for whatever the system's loader finds by itself.
type Library = Option<OsString>;

/// Where a listed platform came from.
struct Origin {
    library: Library,
    index: usize,
    platform: Platform,
}

pub struct Workers {
    setup: Setup,
    origins: Vec<Origin>,
    /// Workers that have listed a GPU and can open it without loading their driver again.
    spare: Vec<(Library, Process)>,
    /// The process that started them.
    owner: u32,
}

impl Workers {
    pub fn new(setup: Setup) -> Self {
        Self { setup, origins: Vec::new(), spare: Vec::new(), owner: std::process::id() }
    }

    fn start(&self, library: &Library, timeout: Duration) -> Result<Process> {
        let vendors = library.as_deref().map(|library| self.vendors_folder(library)).transpose()?;
        Process::start(&self.setup, vendors.as_deref(), &label(library).to_string_lossy(), timeout)
    }

    /// A folder that lists one driver: the only form that every loader accepts. It ends in a
    /// slash, since the CUDA toolkit's loader puts none before a file's name.
    fn vendors_folder(&self, library: &OsStr) -> Result<PathBuf> {
        let name = format!("driver-{}-{:016x}/", std::process::id(), ops::cache::digest(&library));
        let folder = self.setup.scratch.join(name);
        let (shown, line) = (folder.display(), [library.as_encoded_bytes(), b"\n"].concat());
        // Another worker may be reading it.
        if fs::read(folder.join("driver.icd")).is_ok_and(|written| written == line) {
            return Ok(folder);
        }
        ops::limits::check_file_size(line.len())
            .and_then(|()| fs::create_dir_all(&folder))
            .and_then(|()| fs::write(folder.join("driver.icd"), line))
            .map_err(|error| {
                Fault::new(Cause::Refused, format!("{shown} cannot be written: {error}"))
            })?;
        Ok(folder)
    }

    fn open_process(&mut self, at: Address, settings: &DeviceSettings) -> Result<Process> {
        let origin = &self.origins[at.platform];
        let ours = self.owner == std::process::id();
        let spare = self.spare.drain(..).find(|(library, _)| ours && *library == origin.library);
        let mut process = match spare {
            Some((_, process)) => process,
            None => self.start(&origin.library, settings.timeout)?,
        };
        process.name.clone_from(&origin.platform.devices[at.index].name);
        process.timeout = settings.timeout;
        process.queue(&Request::Open(Address { platform: origin.index, ..at }));
        process.queue(&Request::Configure(settings.clone()));
        process.flush_now();
        Ok(process)
    }

    fn add_platforms(&mut self, library: &Library, platforms: Vec<Platform>, to: &mut Listing) {
        for (index, platform) in platforms.into_iter().enumerate() {
            // A driver may be registered twice.
            if !to.platforms.contains(&platform) {
                to.platforms.push(platform.clone());
                self.origins.push(Origin { library: library.clone(), index, platform });
            }
        }
    }
}

impl Drivers for Workers {
    fn list(&mut self, timeout: Duration) -> Result<Listing> {
        let Registry { libraries: registered, unreadable, may_omit_nvidia } = Registry::read();
        let mut libraries = match cfg!(windows) || registered.is_empty() {
            true => vec![None],
            false => registered.iter().cloned().map(Some).collect(),
        };
        libraries.extend(may_omit_nvidia.then(|| Some(NVIDIA_LIBRARY.into())));
        let ask = |library: Library| {
            let asked = self.start(&library, timeout).and_then(|mut process| {
                let expected = library.clone().map_or(registered.clone(), |own| vec![own]);
                process.send(&Request::List(expected))?;
                Ok(process)
            });
            (library, asked)
        };
        let (asked, started) = (Vec::from_iter(libraries.into_iter().map(ask)), Instant::now());
        let mut listing = Listing { absences: unreadable, ..Listing::default() };
        (self.origins, self.spare, self.owner) = (Vec::new(), Vec::new(), std::process::id());
        for (library, asked) in asked {
            let answered = asked.and_then(|mut process| {
                process.add_stall(started.elapsed());
                Ok((process.receive()?, process))
            });
            match answered {
                Ok((Reply::Found(found), process)) => {
                    let is_guess = library.as_ref().is_some_and(|name| !registered.contains(name));
                    let problems = problems(&library, &found, is_guess).into_iter();
                    listing.absences.extend(problems.map(|(driver, problem)| {
                        absence(&driver, Fault::new(Cause::Refused, problem))
                    }));
                    let mut devices = found.platforms.iter().flat_map(|platform| &platform.devices);
                    if devices.any(|device| device.kind == DeviceKind::Gpu) {
                        self.spare.push((library.clone(), process));
                    }
                    listing.loader = Some(found.loader);
                    self.add_platforms(&library, found.platforms, &mut listing);
                }
                Ok(_) => {}
                Err(fault) if fault.cause == Cause::Interrupted => return Err(fault),
                Err(fault) => listing.absences.push(absence(label(&library), fault)),
            }
        }
        Ok(listing)
    }

    fn open(&mut self, at: Address, settings: &DeviceSettings) -> Result<Box<dyn Device>> {
        Ok(Box::new(Client::new(self.open_process(at, settings)?)))
    }

    fn open_builder(&mut self, at: Address, settings: &DeviceSettings) -> Result<Box<dyn Builder>> {
        Ok(Box::new(BuilderClient { process: self.open_process(at, settings)?, answered: 0 }))
    }
}

fn label(library: &Library) -> &OsStr {
    library.as_deref().unwrap_or("the system's OpenCL".as_ref())
}

/// The drivers of one worker that gave no device, and why. A library that we only guessed at need
/// not exist.
fn problems(library: &Library, found: &Found, is_guess: bool) -> Vec<(OsString, String)> {
    let problem = |(name, loaded): &(OsString, std::result::Result<(), String>)| {
        let problem = match loaded {
            Err(error) if is_guess && error.contains(NVIDIA_LIBRARY) => return None,
            Err(error) => format!("it could not be loaded: {error}"),
            Ok(()) if found.loader.is_err() => "there is no OpenCL loader to load it".into(),
            Ok(()) if found.platforms.is_empty() => "it offers no platform".into(),
            Ok(()) if library.is_none() => return None,
            Ok(()) if found.platforms.iter().all(|platform| platform.devices.is_empty()) => {
                "it finds no device".into()
            }
            Ok(()) => return None,
        };
        Some((name.clone(), problem))
    };
    found.libraries.iter().filter_map(problem).collect()
}
