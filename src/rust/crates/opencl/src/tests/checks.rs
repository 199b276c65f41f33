//! Every family's trials, host answer and check against each other; no driver is involved.

use super::candidates;
use super::tasks::one_of_each;
use crate::runtime::Arg::{Input, Number, Output};
use crate::runtime::{Parameters, args};
use ops::check::{Occasion, Sample};
use ops::trial::TrialData::{self, Plain, Special};
use ops::{HostBuffer, Operation, Result, Task};

fn trials() -> Vec<Task> {
    let routines = one_of_each().into_iter().map(|task| candidates(&task).remove(0));
    routines.flat_map(|routine| routine.trials).map(|(task, _)| task).collect()
}

/// Checks the host's answer, after changing every element of the output `spoiled`.
fn check(task: &Task, data: TrialData, spoiled: Option<usize>) -> Result<bool> {
    let (signature, inputs) = (task.signature(), ops::trial_buffers(task, data)?);
    let mut outputs = ops::host_answer(task, &Vec::from_iter(&inputs))?;
    if let Task::RestoreNa(restore) = task {
        outputs = ops::host_answer(&restore.0, &Vec::from_iter(&inputs))?;
        task.host(&mut ops::HostCall::new(&Vec::from_iter(&inputs), &mut outputs, &|| Ok(())))?;
    }
    if let Some(output) = spoiled {
        let element = signature.outputs[output].element;
        let spoil = |x: f64| if element.is_real() { x * 1.002 } else { f64::from(x as i32 ^ 1) };
        outputs[output] =
            HostBuffer::of(element, &Vec::from_iter(outputs[output].numbers(element).map(spoil)))?;
    }
    let buffers = Vec::from_iter(inputs.iter().chain(&outputs));
    task.check(&mut Sample::new(&signature, Occasion::Trial(data), &mut &buffers[..]))
}

#[test]
fn the_hosts_answers_pass_their_checks_and_spoiled_ones_do_not() {
    for task in trials() {
        assert_eq!(check(&task, Plain, None), Ok(true), "{task:?}");
        assert!(check(&task, Special, None).is_ok(), "{task:?}");
        for output in 0..task.signature().outputs.len() {
            assert!(check(&task, Plain, Some(output)).is_err(), "output {output} of {task:?}");
        }
    }
}

const SOURCE: &str = "
#define SIZES uint m, \\
  ulong n
KERNEL scale(LAUNCH, SIZES, float by, global const real *x, global real *restrict y) {}";

#[test]
fn arguments_are_bound_by_name_and_checked() {
    let bind =
        |args| std::panic::catch_unwind(|| Parameters::of_kernels(SOURCE)[0].bind(&args)).ok();
    let buffers = || args![x: Input(0), y: Output(0)];
    let right = bind(args![m: 2, n: 1 << 40, by: Number(0.5); buffers()]);
    assert!(right.is_some());
    assert_eq!(bind(args![y: Output(0), by: Number(0.5), n: 1 << 40, x: Input(0), m: 2]), right);
    for wrong in [
        args![m: 2, by: Number(0.5); buffers()],
        args![m: 2, n: 3, k: 4, by: Number(0.5); buffers()],
        args![m: 2, k: 3, by: Number(0.5); buffers()],
        args![m: 1 << 40, n: 3, by: Number(0.5); buffers()],
        args![m: 2, n: 3, by: 1; buffers()],
        args![m: 2, n: 3, by: Number(0.5), x: Input(0), y: Input(1)],
    ] {
        assert_eq!(bind(wrong), None);
    }
}
