//! Finds out what a loader passes over in silence: which file it is, and why a driver is missing.

use super::describe;
use dlopen2::{Error, raw::Library};
use link::Found;
use std::ffi::{OsStr, OsString};

/// `expected` are the libraries that the loader should load.
pub fn find(expected: Vec<OsString>) -> ops::Result<Found> {
    let loader = cl3::load_library().as_ref().map_err(explain);
    // SAFETY: the loader is never closed.
    let loader = loader.map(|loader| unsafe { link::path_of_loader(loader.into_raw()) });
    let platforms = if loader.is_ok() { describe::platforms()? } else { Vec::new() };
    let with_outcome = |name: OsString| (name.clone(), load_driver(&name));
    Ok(Found { loader, platforms, libraries: expected.into_iter().map(with_outcome).collect() })
}

fn load_driver(name: &OsStr) -> Result<(), String> {
    // Drivers crash while they are unloaded.
    let library = Box::leak(Box::new(Library::open(name).map_err(|error| explain(&error))?));
    // SAFETY: the addresses are not used.
    let has = |symbol: &str| unsafe { library.symbol::<*const ()>(symbol).is_ok() };
    let is_driver = has("clGetExtensionFunctionAddress") || has("clIcdGetPlatformIDsKHR");
    is_driver.then_some(()).ok_or("the library is not an OpenCL driver".into())
}

fn explain(error: &Error) -> String {
    match error {
        Error::OpeningLibraryError(cause) => cause.to_string(),
        _ => error.to_string(),
    }
}
