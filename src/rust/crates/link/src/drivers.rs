//! Finds the installed drivers and gives each a worker of its own, since one driver can abort
//! merely because another is loaded beside it.

use crate::client::Client;
use crate::process::{Process, Setup};
use crate::protocol::{Reply, Request};
use ops::{Address, Cause, Device, DeviceKind, DeviceSettings, DriverFailure, Drivers, Fault};
use ops::{Listing, Platform, Result};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

const VENDORS_FOLDER: &str = "/etc/OpenCL/vendors";
/// Containers often mount this library without registering it.
const NVIDIA_LIBRARY: &str = "libnvidia-opencl.so.1";

/// A driver's library, or `None` for whatever the system's loader finds by itself.
type Library = Option<String>;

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
        Process::start(&self.setup, vendors.as_deref(), label(library), timeout)
    }

    /// A folder that lists one driver: the only form that every loader accepts.
    fn vendors_folder(&self, library: &str) -> Result<PathBuf> {
        let name = format!("driver-{}-{:016x}", std::process::id(), ops::cache::digest(&library));
        let folder = self.setup.scratch.join(name);
        let shown = folder.display();
        ops::limits::check_file_size(library.len() + 1)
            .and_then(|()| fs::create_dir_all(&folder))
            .and_then(|()| fs::write(folder.join("driver.icd"), format!("{library}\n")))
            .map_err(|error| {
                Fault::new(Cause::Refused, format!("{shown} cannot be written: {error}"))
            })?;
        Ok(folder)
    }
}

impl Drivers for Workers {
    fn list(&mut self, timeout: Duration) -> Result<Listing> {
        let ask = |library: Library| {
            let asked = self.start(&library, timeout).and_then(|mut process| {
                process.send(&Request::List)?;
                Ok(process)
            });
            (library, asked)
        };
        let asked: Vec<_> = installed_libraries().into_iter().map(ask).collect();
        let (mut listing, started) = (Listing::default(), Instant::now());
        (self.origins, self.spare, self.owner) = (Vec::new(), Vec::new(), std::process::id());
        for (library, asked) in asked {
            let answered = asked.and_then(|mut process| {
                process.add_stall(started.elapsed());
                Ok((process.receive()?, process))
            });
            match answered {
                Ok((Reply::Platforms(Some(platforms)), process)) => {
                    listing.has_loader = true;
                    let mut devices = platforms.iter().flat_map(|platform| &platform.devices);
                    if devices.any(|device| device.kind == DeviceKind::Gpu) {
                        self.spare.push((library.clone(), process));
                    }
                    for (index, platform) in platforms.into_iter().enumerate() {
                        // A driver may be registered twice.
                        if !listing.platforms.contains(&platform) {
                            listing.platforms.push(platform.clone());
                            self.origins.push(Origin { library: library.clone(), index, platform });
                        }
                    }
                }
                Ok(_) => {}
                Err(fault) if fault.cause == Cause::Interrupted => return Err(fault),
                Err(fault) => {
                    listing.failures.push(DriverFailure { library: label(&library).into(), fault })
                }
            }
        }
        Ok(listing)
    }

    fn open(&mut self, at: Address, settings: &DeviceSettings) -> Result<Box<dyn Device>> {
        let origin = &self.origins[at.platform];
        let ours = self.owner == std::process::id();
        let spare = self.spare.drain(..).find(|(library, _)| ours && *library == origin.library);
        let mut process = match spare {
            Some((_, process)) => process,
            None => self.start(&origin.library, settings.timeout)?,
        };
        process.name.clone_from(&origin.platform.devices[at.index].name);
        process.queue(&Request::Open(Address { platform: origin.index, ..at }));
        let mut client = Client::new(process);
        client.configure(settings)?;
        Ok(Box::new(client))
    }
}

fn label(library: &Library) -> &str {
    library.as_deref().unwrap_or("the system's OpenCL")
}

/// Follows the loaders' own variables: `OCL_ICD_VENDORS` names a folder, an `.icd` file or a
/// library, and `OCL_ICD_FILENAMES` adds libraries.
fn installed_libraries() -> Vec<Library> {
    let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
    let registry = PathBuf::from(variable("OPENCL_VENDOR_PATH").unwrap_or(VENDORS_FOLDER.into()));
    let chosen = variable("OCL_ICD_VENDORS").map(PathBuf::from);
    let mut libraries = match &chosen {
        None => listed_in(&registry),
        Some(path) if path.is_dir() => listed_in(path),
        Some(path) if is_icd(path) => {
            Vec::from_iter(named_by(&registry.join(path)).or_else(|| named_by(path)))
        }
        Some(path) => vec![path.to_string_lossy().into()],
    };
    let added = variable("OCL_ICD_FILENAMES");
    libraries
        .extend(added.iter().flat_map(env::split_paths).map(|path| path.to_string_lossy().into()));
    let lacks_nvidia =
        chosen.is_none() && !libraries.iter().any(|name| name.contains(NVIDIA_LIBRARY));
    let mut libraries: Vec<Library> = libraries.into_iter().map(Some).collect();
    if libraries.is_empty() {
        libraries.push(None);
    }
    if lacks_nvidia && cfg!(target_os = "linux") {
        libraries.push(Some(NVIDIA_LIBRARY.into()));
    }
    libraries
}

fn is_icd(path: &Path) -> bool {
    path.extension() == Some(OsStr::new("icd"))
}

fn listed_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(|path| is_icd(path)).collect();
    files.sort();
    files.iter().filter_map(|file| named_by(file)).collect()
}

fn named_by(icd_file: &Path) -> Option<String> {
    Some(fs::read_to_string(icd_file).ok()?.lines().next()?.trim().into())
}
