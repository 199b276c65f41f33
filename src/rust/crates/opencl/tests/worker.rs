//! The engine with real workers, and without R: what `scripts/test-drivers` runs under Wine. The
//! tests need PoCL, and some set variables, so they run one at a time and only on request.

use engine::products::{Matrix, multiply};
use engine::{Caller, Engine, Value, WarningHandling, transfer};
use link::{Setup, Workers};
use ops::cache::Cache;
use ops::{Element, Fault, Progress, Stage};
use std::cell::Cell;
use std::{env, fs, path::PathBuf, rc::Rc};

#[derive(Default)]
struct User {
    interrupts: Cell<bool>,
}

impl Progress for User {
    fn report(&self, _: &str, _: Stage) -> ops::Result<()> {
        if self.interrupts.take() { Err(Fault::interrupted()) } else { Ok(()) }
    }
}

impl Caller for User {
    fn collect(&self, _: bool) -> bool {
        false
    }

    fn warning_handling(&self) -> engine::Result<WarningHandling> {
        Ok(WarningHandling::Later)
    }
}

fn folder() -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("Grüße");
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn engine(user: &Rc<User>) -> Engine {
    let (executable, cache) = (env!("CARGO_BIN_EXE_oclmatrix-worker").into(), Cache::new(folder()));
    let setup =
        Setup { executable, cache: cache.clone(), scratch: folder(), progress: user.clone() };
    let mut engine = Engine::new(Box::new(Workers::new(setup)), user.clone(), cache);
    engine.devices.options.fallback = engine::FallbackPolicy::Error;
    engine.choice.wanted = Some("portable computing".into());
    engine
}

/// The square of a matrix of ones, which takes several slots to copy.
fn square(engine: &mut Engine) -> Value {
    let ones = transfer::import_copy(
        engine,
        Element::Double,
        bytemuck::cast_slice(&vec![1.0; 1500 * 1500]),
    )
    .unwrap();
    let matrix = || Matrix { value: ones.clone(), rows: 1500, cols: 1500, transposed: false };
    multiply(engine, matrix(), matrix(), Element::Double).unwrap()
}

fn read(engine: &mut Engine, value: &Value) -> engine::Result<Vec<f64>> {
    let mut elements = vec![0.0; value.length];
    transfer::read(engine, value, &mut [(0, bytemuck::cast_slice_mut(&mut elements))])?;
    Ok(elements)
}

#[test]
#[ignore = "needs PoCL"]
fn a_product_outlives_its_worker() {
    let user = Rc::default();
    let mut engine = engine(&user);
    let product = square(&mut engine);
    user.interrupts.set(true);
    assert!(read(&mut engine, &product).is_err() && product.device().is_none());
    assert!(read(&mut engine, &product).unwrap().iter().all(|&element| element == 1500.0));
    assert!(product.device().is_some() && engine.notices.is_empty());
}

#[cfg(windows)]
mod windows {
    use super::*;
    use std::os::windows::fs::OpenOptionsExt;
    use std::os::windows::io::AsRawHandle;
    use std::process::Command;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn SetHandleInformation(handle: usize, mask: u32, flags: u32) -> i32;
    }

    /// What a new engine finds under these variables.
    fn list(variables: &[(&str, &str)]) -> ops::Listing {
        // SAFETY: this is always safe on Windows.
        variables.iter().for_each(|(name, value)| unsafe { env::set_var(name, value) });
        let listing = engine(&Rc::default()).devices.list().unwrap().0.clone();
        // SAFETY: as above.
        variables.iter().for_each(|(name, _)| unsafe { env::remove_var(name) });
        listing
    }

    #[test]
    #[ignore = "needs PoCL"]
    fn a_worker_keeps_no_file_open() {
        // As C's fopen() does: children inherit it, and nobody may delete it.
        let path = folder().join("connection");
        let file = fs::File::options().create(true).append(true).share_mode(3).open(&path).unwrap();
        assert_ne!(SetHandleInformation(file.as_raw_handle() as usize, 1, 1), 0);
        let mut engine = engine(&Rc::default());
        let product = square(&mut engine);
        assert!(fs::remove_file(&path).is_err());
        drop(file);
        fs::remove_file(&path).unwrap();
        assert!(product.device().is_some());
    }

    #[test]
    #[ignore = "needs exiting.c as a library, in OCLMATRIX_TEST_LOADER"]
    fn the_loader_gets_its_variable_and_its_exit_is_no_kill() {
        let loader = env::var("OCLMATRIX_TEST_LOADER").unwrap();
        let listing = list(&[("OPENCL_DYLIB_PATH", &loader), ("OCL_ICD_FILENAMES", "extra.dll")]);
        let Fault { cause, message, log, .. } = &listing.absences[0].fault;
        assert_eq!(
            (*cause, &message[..]),
            (ops::Cause::Crashed, "the driver exited with status 1")
        );
        assert_eq!(log, "OCL_ICD_FILENAMES=extra.dll");
    }

    #[test]
    #[ignore = "needs PoCL, and changes the registry"]
    fn drivers_that_cannot_be_loaded_are_named() {
        let key = r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors";
        let edit = |arguments: &[&str]| {
            assert!(Command::new("reg").args(arguments).output().unwrap().status.success())
        };
        let values = [("nvopencl64.dll", "0"), ("switched-off.dll", "1")];
        for (name, data) in values {
            edit(&["add", key, "/f", "/v", name, "/t", "REG_DWORD", "/d", data]);
        }
        let listing = list(&[("OCL_ICD_FILENAMES", "extra.dll")]);
        values.iter().for_each(|(name, _)| edit(&["delete", key, "/f", "/v", name]));
        let drivers = Vec::from_iter(listing.absences.iter().map(|absence| &absence.driver[..]));
        assert_eq!(drivers, ["nvopencl64.dll", "extra.dll"]);
        assert!(listing.loader.unwrap().unwrap().to_lowercase().ends_with("opencl.dll"));
        assert!(!listing.platforms.is_empty());
    }
}
