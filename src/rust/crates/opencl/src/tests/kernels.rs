//! Every program's trials on a real driver. They need one, so they run only on request:
//! `scripts/test` runs them under Oclgrind, which also reports stray accesses and races.

use super::gate::nvidia;
use crate::api::Context;
use crate::gate::admit;
use crate::program::{Program, SOURCES};
use crate::queue::Queue;
use crate::routines::{Routine, Toolbox, candidates};
use ops::{
    Action, Cause, DeviceInfo, Element, Fold, Map, Margin, Metric, Op, Product, Result, Sink, Step,
    Task,
};
use std::collections::HashSet;
use std::rc::Rc;

pub fn open() -> Queue {
    Queue::new(Context::open(0, 0).unwrap(), Rc::new(|_| {})).unwrap()
}

fn prove(queue: &mut Queue, program: Program, routine: &dyn Routine) -> Result<()> {
    let built = admit(program, &queue.context.info)?.build(&queue.context, None)?;
    built.prove(&routine.trials(), queue, None).map(drop)
}

/// Swaps inline PTX for its emulation, unless the device has the real thing.
pub fn runnable(mut program: Program, device: &DeviceInfo) -> Program {
    if program.needs.nvidia.is_some() && device.compute_capability.is_none() {
        for (file, emulation) in [
            ("ptx", include_str!("ptx_emulated.cl")),
            ("ptx_narrow", include_str!("ptx_narrow_emulated.cl")),
        ] {
            let (_, ptx) = SOURCES.iter().find(|(name, _)| *name == file).unwrap();
            program.source = program.source.replace(ptx, emulation);
        }
        program.needs.nvidia = None;
    }
    program
}

/// Proves every `stride`-th distinct program, counted across the tasks.
fn prove_all(tasks: &[Task], family: &str, stride: usize) {
    let mut queue = open();
    let device = queue.context.info.clone();
    let stride = if device.compute_capability.is_some() { 1 } else { stride };
    let hopper = Toolbox::new(nvidia((9, 0)));
    let routines = tasks.iter().flat_map(|task| candidates(task, &hopper));
    let mut seen = HashSet::new();
    let routines = routines.filter(|routine| {
        let program = routine.program();
        program.name.starts_with(family) && seen.insert(program.source)
    });
    let (mut proven, mut failures) = (0, String::new());
    for routine in routines.step_by(stride) {
        let program = runnable(routine.program(), &device);
        let name = program.name.clone();
        match prove(&mut queue, program, &*routine) {
            Ok(()) => proven += 1,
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
                tasks.push(Task::Product(Product {
                    transpose_a,
                    transpose_b,
                    ..Product::new(element, m, n, k)
                }));
            }
        }
    }
    tasks
}

#[test]
#[ignore = "needs an OpenCL device"]
fn portable_tiles_give_the_hosts_answer() {
    prove_all(&products(&[(64, 64, 64)]), "product_portable", 5);
}

#[test]
#[ignore = "needs an OpenCL device"]
fn tensor_tiles_give_the_hosts_answer() {
    prove_all(&products(&[(64, 64, 64), (63, 63, 63)]), "product_tensor", 6);
}

#[test]
#[ignore = "needs an OpenCL device"]
fn fused_products_give_the_hosts_answer() {
    let fused = |element| {
        let load = |input, access| Step::new(element, Action::Load { input, access });
        let sum = Step {
            args: [0, 1, 1],
            ..Step::new(element, Action::Apply(Op::find("+", 2).unwrap()))
        };
        let steps = vec![load(0, ops::Access::Col), load(1, ops::Access::At), sum];
        let map = Map {
            rows: 63,
            cols: 63,
            inputs: vec![(element, 63), (element, 63 * 63)],
            steps,
            sink: Sink::Store,
        };
        Task::Fused(ops::Fused { product: Product::new(element, 63, 63, 63), input: 1, map })
    };
    prove_all(&[Element::Double, Element::Float].map(fused), "product", 4);
}

#[test]
#[ignore = "needs an OpenCL device"]
fn the_other_programs_give_the_hosts_answer() {
    prove_all(&products(&[(64, 1, 64), (3, 3, 64)]), "product_thin", 1);
    let mut tasks = Task::examples();
    tasks.retain(|task| !matches!(task, Task::Product(_)));
    let conversion = |from, to| Map::conversion(from, to, 1);
    tasks.extend(Element::ALL.map(|to| Task::Map(conversion(Element::Double, to))));
    for (turn, fold) in Fold::ALL.into_iter().enumerate() {
        let margin = [Margin::All, Margin::Rows, Margin::Cols][turn % 3];
        let sink = Sink::Reduce { fold, margin, skip_missing: false };
        tasks.push(Task::Map(Map { sink, ..conversion(Element::Float, Element::Double) }));
    }
    tasks.push(Task::Map(Map {
        sink: Sink::Scan(Fold::Sum),
        ..conversion(Element::Logical, Element::Logical)
    }));
    tasks.push(Task::Factor(ops::Factor {
        method: ops::Method::Tridiagonal,
        element: Element::Double,
        rows: 1,
        cols: 1,
    }));
    for (metric, uses_products) in
        [(Metric::Euclidean, true), (Metric::Euclidean, false), (Metric::Maximum, false)]
    {
        tasks.push(Task::Distances(ops::Distances {
            metric,
            element: Element::Float,
            m: 1,
            n: 1,
            k: 1,
            packed: false,
            uses_products,
        }));
    }
    prove_all(&tasks, "", 1);
}

#[test]
#[ignore = "needs an OpenCL device"]
fn a_program_that_is_wrong_idle_or_broken_is_not_proven() {
    let task = Task::Map(Map::conversion(Element::Integer, Element::Float, 1));
    let routine = candidates(&task, &Toolbox::new(nvidia((9, 0)))).remove(0);
    let spoilt = [
        ("(float)v0", "(float)v0 + 1", Cause::WrongAnswer),
        ("targets[i] < length", "targets[i] < length - 1", Cause::WrongAnswer),
        ("  SIGN_LEDGER;", "", Cause::WrongAnswer),
        ("(float)v0", "undeclared", Cause::Refused),
    ];
    for (right, wrong, cause) in spoilt {
        let mut program = routine.program();
        program.source = program.source.replace(right, wrong);
        assert_eq!(prove(&mut open(), program, &*routine).unwrap_err().cause, cause, "{wrong}");
    }
}

#[test]
#[ignore = "needs an OpenCL device"]
fn every_row_of_the_table_gives_the_hosts_answer_in_every_type() {
    let mut tasks = Vec::new();
    for (op, common) in Op::all().flat_map(|op| {
        [Element::Integer, Element::Float, Element::Double].map(|common| (op, common))
    }) {
        let ((types, result), arity) = (op.types(common), op.row().arity);
        let load =
            |(input, &element)| Step::new(element, Action::Load { input, access: ops::Access::At });
        let mut steps: Vec<_> = types[..arity].iter().enumerate().map(load).collect();
        steps.push(Step {
            args: [0, 1, 2].map(|arg| arg.min(arity - 1)),
            ..Step::new(result, Action::Apply(op))
        });
        let inputs = types[..arity].iter().map(|&element| (element, 1)).collect();
        tasks.push(Task::Map(Map { rows: 1, cols: 1, inputs, steps, sink: Sink::Store }));
    }
    // Each map has two sizes of group.
    prove_all(&tasks, "map", 2);
}
