//! A replay must fit what is left of the first run.

use super::mock::*;
use crate::products::perform;
use crate::{Engine, Value, maps};
use ops::factor::{Lu, Pivoting};
use ops::{Cause, DeviceInfo, Element, Task};

/// An LU factorization on the first of two devices, and its pivots as doubles that wait.
fn factored() -> (Lab, Engine, Value, Value) {
    let lab = Lab::new(vec![gpu("first", 1 << 30), gpu("second", 1 << 30)]);
    let mut engine = lab.engine();
    let a = matrix(&mut engine, &[1.0, 2.0, 4.0, 4.0]);
    let task = Lu { element: Element::Double, rows: 2, cols: 2, pivoting: Pivoting::Rows };
    let [lu, pivots] = &perform(&mut engine, task.into(), &[a]).unwrap()[..] else { panic!() };
    assert_eq!(pivots.element, Element::Integer);
    let pivots = maps::cast(&mut engine, pivots, Element::Double).unwrap();
    (lab, engine, lu.clone(), pivots)
}

fn break_first_device(lab: &Lab) {
    lab.sabotage(|device, _, _, _| (device == 0).then_some(Cause::Crashed));
}

#[test]
fn sibling_outputs_are_replayed_together() {
    let (lab, mut engine, lu, pivots) = factored();
    break_first_device(&lab);
    assert_eq!(elements(&mut engine, &lu), [2.0, 4.0, 0.5, 2.0]);
    assert_eq!(elements(&mut engine, &pivots), [1.0, 2.0]);
    let runs = &lab.0.borrow().runs;
    assert_eq!(runs.iter().filter(|(_, task)| matches!(task, Task::Lu(_))).count(), 2);
}

#[test]
fn what_varies_by_device_is_not_replayed_once_a_part_or_a_descendant_is_on_the_host() {
    for is_part in [true, false] {
        let (lab, mut engine, lu, pivots) = factored();
        engine.host_copy(if is_part { &lu } else { &pivots }).unwrap();
        break_first_device(&lab);
        assert_eq!(elements(&mut engine, &lu), [2.0, 0.5, 4.0, 2.0]);
        assert_eq!(elements(&mut engine, &pivots), [2.0, 1.0]);
    }
}

#[test]
fn a_replay_is_the_same_task_whatever_the_budget_has_become() {
    for (before, after) in [(None, Some(1 << 20)), (Some(64 << 20), None)] {
        let lab =
            Lab::new(vec![DeviceInfo { compute_capability: Some((8, 6)), ..gpu("card", 1 << 30) }]);
        lab.0.borrow_mut().allows_overdraft = true;
        let mut engine = lab.engine();
        engine.devices.options.memory = before;
        let a = matrix(&mut engine, &vec![1.0; 512 * 512]);
        let product = times(&mut engine, &a, &a);
        engine.devices.options.memory = after;
        let mut kills = vec![Cause::Killed];
        lab.sabotage(move |_, _, _, _| kills.pop());
        assert_eq!(elements(&mut engine, &product)[0], 512.0);
        let runs = &lab.0.borrow().runs;
        assert!(matches!(runs[0].1, Task::Gemm(gemm) if gemm.workspace > 0));
        assert_eq!(runs[1..], runs[..1]);
    }
}
