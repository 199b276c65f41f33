//! Every program's trials on a real driver. They need one, so they run only on request:
//! `scripts/test` runs them under Oclgrind, which also reports stray accesses and races.

use super::{Recorded, candidates, no_cache, one_of_each};
use crate::runtime::{Compiler, GROUP_SIZES, ProgramId, Runtime};
use ops::gemm::{FusedGemm, Gemm};
use ops::map::{Action, Broadcast, Map, Op, Sink, Step};
use ops::{Array, Cause, Element, Result, Task};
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

fn products(shapes: &[(usize, usize, usize)]) -> Vec<Task> {
    let mut tasks = Vec::new();
    for element in [Element::Double, Element::Float] {
        for &(m, n, k) in shapes {
            for (transpose_a, transpose_b) in
                [(false, false), (true, false), (false, true), (true, true)]
            {
                tasks.push(Task::Gemm(Gemm {
                    transpose_a,
                    transpose_b,
                    ..Gemm::new(element, m, n, k)
                }));
            }
        }
    }
    tasks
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
    let fused = |element| {
        let load = |input, broadcast| Step::new(element, Action::Load { input, broadcast });
        let sum = Step { args: [0, 1, 1], ..Step::new(element, Action::Apply(Op::Add)) };
        let steps = vec![load(0, Broadcast::ByCol), load(1, Broadcast::Elementwise), sum];
        let map = Map {
            rows: 63,
            cols: 63,
            inputs: vec![Array::vector(element, 63), Array::vector(element, 63 * 63)],
            steps,
            sink: Sink::Store,
        };
        FusedGemm { gemm: Gemm::new(element, 63, 63, 63), product: 1, epilogue: map }.into()
    };
    prove_all(&[Element::Double, Element::Float].map(fused), "gemm", 4);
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
    let mut tasks = Vec::new();
    for (op, common) in Op::ALL.iter().flat_map(|&op| {
        [Element::Integer, Element::Float, Element::Double].map(|common| (op, common))
    }) {
        let ((types, result), arity) = (op.types(common), op.row().arity);
        let load = |(input, &element)| {
            Step::new(element, Action::Load { input, broadcast: Broadcast::Elementwise })
        };
        let mut steps: Vec<_> = types[..arity].iter().enumerate().map(load).collect();
        steps.push(Step {
            args: [0, 1, 2].map(|arg| arg.min(arity - 1)),
            ..Step::new(result, Action::Apply(op))
        });
        let inputs = types[..arity].iter().map(|&element| Array::vector(element, 1)).collect();
        tasks.push(Task::Map(Map { rows: 1, cols: 1, inputs, steps, sink: Sink::Store }));
    }
    // One size of group for each.
    prove_all(&tasks, "map", GROUP_SIZES.len());
}
