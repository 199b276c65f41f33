//! Which drivers are installed, by the rules of the OpenCL loaders, and what is known of each.

use crate::system;
use ops::{Absence, Cause, Fault};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

const VENDORS_FOLDER: &str = "/etc/OpenCL/vendors";
/// Containers often mount this library without registering it.
pub const NVIDIA_LIBRARY: &str = "libnvidia-opencl.so.1";

/// What a driver's name says about the machine.
#[derive(Clone, Copy)]
enum Serves {
    Cpus,
    Gpus,
    /// GPUs, but it is often installed where there is none.
    AnyGpus,
}

/// Parts of libraries' names, in lower case, with advice for when such a driver gives no device.
const KNOWN: [(&str, Serves, &str); 9] = [
    ("nvidia", Serves::Gpus, FOR_NVIDIA),
    ("nvopencl", Serves::Gpus, FOR_NVIDIA),
    (
        "amdocl",
        Serves::Gpus,
        "Install rocm-opencl-icd anew. It needs access to /dev/kfd, which the group render has.",
    ),
    (
        "igdrcl",
        Serves::Gpus,
        "Install intel-opencl-icd anew. It needs access to /dev/dri, which the group render has.",
    ),
    (
        "rusticl",
        Serves::AnyGpus,
        "Rusticl hides a GPU until RUSTICL_ENABLE names its driver, such as radeonsi or iris.",
    ),
    (
        "mesaopencl",
        Serves::AnyGpus,
        "Mesa's Clover serves only some AMD cards. Its successor is rusticl.",
    ),
    ("pocl", Serves::Cpus, REINSTALL),
    ("intelocl", Serves::Cpus, REINSTALL),
    ("oclgrind", Serves::Cpus, REINSTALL),
];
const FOR_NVIDIA: &str =
    "Install NVIDIA's display driver anew, and see that nvidia-smi finds the card.";
const REINSTALL: &str = "Update this driver, or remove its registration.";

#[derive(Default)]
pub struct Registry {
    pub libraries: Vec<OsString>,
    /// Files and folders that should have named some.
    pub unreadable: Vec<Absence>,
    /// Whether to look for [`NVIDIA_LIBRARY`] besides.
    pub may_omit_nvidia: bool,
}

impl Registry {
    /// Follows the loaders' own variables. `OCL_ICD_FILENAMES` adds libraries. Except on Windows,
    /// `OCL_ICD_VENDORS` names a folder, an `.icd` file or a library.
    pub fn read() -> Self {
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
        let usual = PathBuf::from(variable("OPENCL_VENDOR_PATH").unwrap_or(VENDORS_FOLDER.into()));
        let (chosen, mut registry) =
            (variable("OCL_ICD_VENDORS").map(PathBuf::from), Self::default());
        match &chosen {
            _ if cfg!(windows) => registry.libraries = system::drivers_in_system_registry(),
            None if !usual.exists() => {}
            None => registry.add_folder(&usual),
            Some(path) if path.is_dir() => registry.add_folder(path),
            Some(path) if is_icd(path) && usual.join(path).exists() => {
                registry.add_file(&usual.join(path))
            }
            Some(path) if is_icd(path) => registry.add_file(path),
            Some(path) if [".so", ".dylib"].iter().any(|end| contains(path.as_ref(), end)) => {
                registry.libraries.push(path.into())
            }
            Some(path) => registry.add_folder(path),
        }
        let added = variable("OCL_ICD_FILENAMES");
        registry.libraries.extend(added.iter().flat_map(env::split_paths).map(OsString::from));
        registry.may_omit_nvidia = cfg!(target_os = "linux")
            && chosen.is_none()
            && !registry.libraries.iter().any(|name| contains(name, NVIDIA_LIBRARY));
        registry
    }

    fn add_folder(&mut self, folder: &Path) {
        match fs::read_dir(folder) {
            Ok(entries) => {
                let files = entries.flatten().map(|entry| entry.path()).collect();
                let files = ops::sorted_by_key(files, |file: &std::path::PathBuf| file.clone());
                files.iter().filter(|file| is_icd(file)).for_each(|file| self.add_file(file));
            }
            Err(error) => {
                let fault =
                    Fault::new(Cause::Refused, format!("the folder cannot be read: {error}"));
                let (driver, advice) = (folder.display().to_string(), String::new());
                self.unreadable.push(Absence { driver, fault, advice, may_hide_gpu: false });
            }
        }
    }

    /// The first line of an `.icd` file names a library.
    fn add_file(&mut self, file: &Path) {
        let problem = match fs::read(file) {
            Ok(text) => match text.trim_ascii().split(|&byte| byte == b'\n').next() {
                Some(line @ [_, ..]) => {
                    return self.libraries.push(system::path_from_bytes(line.trim_ascii()).into());
                }
                _ => "the file names no library".into(),
            },
            Err(error) => format!("the file cannot be read: {error}"),
        };
        self.unreadable.push(absence(file.as_ref(), Fault::new(Cause::Refused, problem)));
    }
}

/// `driver` is a library, or the file that registers one. One that is not known counts as a GPU's.
pub fn absence(driver: &OsStr, fault: Fault) -> Absence {
    let name = Path::new(driver).file_name().unwrap_or_default();
    let known = KNOWN.into_iter().find(|(part, ..)| contains(name, part));
    let (_, serves, advice) = known.unwrap_or(("", Serves::Gpus, REINSTALL));
    let may_hide_gpu = match serves {
        Serves::Cpus => false,
        Serves::Gpus => true,
        Serves::AnyGpus => has_render_node(),
    };
    Absence { driver: driver.to_string_lossy().into(), fault, advice: advice.into(), may_hide_gpu }
}

/// Linux has one for each GPU that Mesa could use.
fn has_render_node() -> bool {
    let mut nodes = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    nodes.any(|node| contains(&node.file_name(), "renderd"))
}

fn contains(name: &OsStr, part: &str) -> bool {
    name.to_string_lossy().to_ascii_lowercase().contains(part)
}

fn is_icd(path: &Path) -> bool {
    path.extension() == Some(OsStr::new("icd"))
}
