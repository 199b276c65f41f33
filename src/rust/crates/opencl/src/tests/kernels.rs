//! Every program's trials on a real driver. They need one, so they run only on request:
//! `scripts/test` runs them under Oclgrind, which also reports stray accesses and races.

use super::tasks::{fused_products, interpreted, one_of_each, products, rows_of_the_table};
use super::{Recorded, candidates, no_cache};
use crate::runtime::{Compiler, GROUP_SIZES, ProgramId, Runtime};
use ops::map::Map;
use ops::{Cause, Element, Result, Task};
use std::collections::HashSet;

pub fn open() -> Runtime {
    Runtime::open(ops::Address { platform: 0, index: 0 }, no_cache(), Box::new(|_, _| {})).unwrap()
}

/// Swaps inline PTX for its emulation, unless the device has the real thing.
pub fn prove(mut routine: Recorded, runtime: &mut Runtime) -> Result<ProgramId> {
    let program = &mut routine.program;
    if runtime.hardware().info.compute_capability.is_none() {
        program.source = (program.source)
            .replace(include_str!("../gemm/ptx.cl"), include_str!("ptx_emulated.cl"))
            .replace(include_str!("../gemm/ptx_narrow.cl"), include_str!("ptx_narrow_emulated.cl"));
        program.needs.nvidia = None;
    }
    runtime.prove(&routine)?
}

/// Proves every `stride`-th distinct program, counted across the tasks.
fn prove_all(tasks: &[Task], prefix: &str, stride: usize) {
    let (mut runtime, mut seen) = (open(), HashSet::new());
    let stride = if runtime.hardware().info.compute_capability.is_some() { 1 } else { stride };
    let routines = tasks.iter().flat_map(candidates).filter(|Recorded { program, .. }| {
        program.name.starts_with(prefix) && seen.insert(program.id())
    });
    let (mut proven, mut failures) = (0, String::new());
    for routine in routines.step_by(stride) {
        let name = routine.program.name.clone();
        match prove(routine, &mut runtime) {
            Ok(_) => proven += 1,
            Err(fault) => failures += &format!("{name}: {fault}\n{}", fault.log),
        }
    }
    assert!(proven > 0 && failures.is_empty(), "{failures}");
}

#[test]
#[ignore = "needs an OpenCL device"]
fn portable_tiles_give_the_hosts_answer() {
    prove_all(&products(&[(64, 64, 64)]), "gemm_portable", 5);
}

#[test]
#[ignore = "needs an OpenCL device"]
fn tensor_tiles_give_the_hosts_answer() {
    prove_all(&products(&[(64, 64, 64), (63, 63, 63)]), "gemm_tensor", 6);
}

#[test]
#[ignore = "needs an OpenCL device"]
fn fused_products_give_the_hosts_answer() {
    prove_all(&fused_products(), "gemm", 4);
}

#[test]
#[ignore = "needs an OpenCL device"]
fn the_other_programs_give_the_hosts_answer() {
    prove_all(&products(&[(64, 1, 64), (3, 3, 64)]), "gemv", 1);
    let mut tasks = one_of_each();
    tasks.retain(|task| !matches!(task, Task::Gemm(_)));
    prove_all(&tasks, "", 1);
}

#[test]
#[ignore = "needs an OpenCL device"]
fn a_program_that_is_wrong_idle_or_broken_is_not_proven() {
    let task = Task::Map(Map::cast(Element::Integer, Element::Float, 1));
    let spoilt = [
        ("(float)v0", "(float)v0 + 1", Cause::WrongAnswer),
        ("targets[i] < length", "targets[i] < length - 1", Cause::WrongAnswer),
        ("  COUNT_LAUNCH;", "", Cause::WrongAnswer),
        ("(float)v0", "undeclared", Cause::Refused),
    ];
    for (right, wrong, cause) in spoilt {
        let mut routine = candidates(&task).remove(0);
        routine.program.source = routine.program.source.replace(right, wrong);
        assert_eq!(prove(routine, &mut open()).unwrap_err().cause, cause, "{wrong}");
    }
}

#[test]
#[ignore = "needs an OpenCL device"]
fn every_row_of_the_table_gives_the_hosts_answer_in_every_type() {
    // One size of group for each.
    prove_all(&rows_of_the_table(), "map", GROUP_SIZES.len());
}

#[test]
#[ignore = "needs an OpenCL device"]
fn the_interpreter_gives_the_hosts_answer_for_every_step_that_it_has() {
    let mut runtime = open();
    for task in interpreted() {
        let smallest = candidates(&task).pop().unwrap();
        prove(smallest, &mut runtime)
            .unwrap_or_else(|fault| panic!("{task:?}: {fault}{}", fault.log));
    }
}
