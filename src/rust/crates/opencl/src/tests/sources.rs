//! Writes out every program that some cards would be given, for `scripts/test-drivers` to compile.

use super::Recorder;
use super::admission::{mesa, nvidia};
use super::tasks::{fused_products, interpreted, one_of_each, products, rows_of_the_table};
use crate::families;
use crate::gemm::Split;
use crate::runtime::{Program, Routine, admit};
use ops::gemm::Gemm;
use ops::{DeviceInfo, Element, Task};
use std::{env, fs, path::PathBuf};

/// Every tile of a product, since its shape chooses among them, and the first choice for all else.
fn programs(device: &DeviceInfo) -> Vec<Program> {
    let shapes = [(64, 64, 64), (63, 63, 63), (64, 1, 64), (3, 3, 64)];
    let mut programs = Vec::new();
    for task in
        [one_of_each(), rows_of_the_table(), interpreted(), fused_products(), products(&shapes)]
            .concat()
    {
        let mut recorder = Recorder::new(device, !matches!(task, Task::Gemm(_)));
        families::prepare(&task, &mut recorder).ok();
        assert!(!recorder.admitted.is_empty(), "{task:?}");
        programs.extend(recorder.admitted.into_iter().map(|routine| routine.program));
    }
    for element in [Element::Double, Element::Float] {
        let gemm = Gemm { workspace: 1 << 30, ..Gemm::new(element, 8192, 8192, 8192) };
        let splits = Split::forms(&gemm).into_iter().map(|split| split.program());
        programs.extend(splits.filter(|program| admit(program.clone(), device).is_ok()));
    }
    programs
}

#[test]
#[ignore = "needs a folder in OCLMATRIX_TEST_SOURCES"]
fn every_program_is_written_out() {
    let root = PathBuf::from(env::var_os("OCLMATRIX_TEST_SOURCES").unwrap());
    for (maker, device) in [("amd", mesa()), ("nvidia", nvidia((8, 6)))] {
        fs::create_dir_all(root.join(maker)).unwrap();
        let programs = programs(&device);
        let splits = programs.iter().filter(|program| program.name.starts_with("gemm_split"));
        assert_eq!(splits.count(), if maker == "nvidia" { 2 } else { 0 });
        for program in programs {
            let name = program.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let file = format!("{maker}/{name}_{:x}.cl", program.id().0);
            fs::write(root.join(file), program.source).unwrap();
        }
    }
}
