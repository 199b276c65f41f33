use super::mock::*;
use crate::maps::{self, Term};
use crate::{Engine, Value};
use ops::map::{Op, Reduce, Reduction, Sink};
use ops::{Cause, Element, Operation, Task};
use std::time::Duration;

fn in_background(lab: &Lab) -> Engine {
    let mut engine = strict(lab);
    engine.devices.options.background = None;
    engine
}

fn apply(engine: &mut Engine, op: Op, terms: Vec<Term>) -> Value {
    maps::apply(engine, op, Element::Double, terms, (2, 1)).unwrap()
}

/// Computes `sum(exp(x * 0) + 1)`, and gives the kinds of the tasks that ran.
fn run_chain(lab: &Lab, engine: &mut Engine) -> Vec<&'static str> {
    let x = matrix(engine, &[1.0, 2.0]);
    let product = apply(engine, Op::Multiply, vec![(&x).into(), Term::Number(0.0)]);
    let power = apply(engine, Op::Exp, vec![(&product).into()]);
    let terms = apply(engine, Op::Add, vec![(&power).into(), Term::Number(1.0)]);
    let sink = Sink::Reduce(Reduce::all(Reduction::Sum));
    let sum = maps::reduce(engine, &terms, Element::Double, (2, 1), sink).unwrap();
    assert_eq!(elements(engine, &sum), [4.0]);
    lab.0.borrow_mut().runs.drain(..).map(|(_, task)| task.signature().kind.name).collect()
}

const PROVISIONAL: [&str; 4] = ["interpreter", "exp", "interpreter", "sum"];
const FUSED: [&str; 1] = ["chain of operations"];

fn orders(lab: &Lab) -> Vec<Task> {
    lab.0.borrow().builders[0].borrow().orders.clone()
}

/// `answered` is given how many orders a builder has.
fn answer(lab: &Lab, answered: impl Fn(usize) -> Option<usize>) {
    for desk in &lab.0.borrow().builders {
        let count = desk.borrow().orders.len();
        desk.borrow_mut().answered = answered(count);
    }
}

#[test]
fn a_chain_runs_provisionally_until_some_builder_has_its_program() {
    let lab = Lab::new(vec![gpu("card", 1 << 30)]);
    let mut engine = in_background(&lab);
    for _ in 0..3 {
        assert_eq!(run_chain(&lab, &mut engine), PROVISIONAL);
    }
    let chains = Vec::from_iter(
        orders(&lab).into_iter().filter(|task| task.signature().kind.name == FUSED[0]),
    );
    assert_eq!((chains.len(), engine.devices.profile.builds), (1, 1));
    lab.0.borrow_mut().built.push(chains[0].program_key());
    answer(&lab, Some);
    assert_eq!(run_chain(&lab, &mut engine), FUSED);

    // A later process finds everything in the cache.
    lab.0.borrow_mut().builders.clear();
    assert_eq!(run_chain(&lab, &mut in_background(&lab)), FUSED);
    assert!(lab.0.borrow().builders.is_empty());
}

#[test]
fn the_worker_builds_what_builders_fail_to() {
    for failure in ["ends", "hangs", "has nothing to show"] {
        let lab = Lab::new(vec![gpu("card", 1 << 30)]);
        let mut engine = in_background(&lab);
        assert_eq!(run_chain(&lab, &mut engine), PROVISIONAL);
        match failure {
            "ends" => answer(&lab, |_| None),
            "hangs" => engine.devices.options.timeout = Duration::ZERO,
            _ => answer(&lab, Some),
        }
        assert_eq!(run_chain(&lab, &mut engine), FUSED);
        assert!(engine.devices.known[0].health.faults.is_empty());
    }
}

#[test]
fn a_fault_in_the_interpreter_costs_no_operation_and_is_not_met_again() {
    let lab = Lab::new(vec![gpu("card", 1 << 30)]);
    lab.sabotage(|_, _, task, _| {
        matches!(task, Some(Task::Provisional(_))).then_some(Cause::WrongAnswer)
    });
    assert_eq!(run_chain(&lab, &mut in_background(&lab)), FUSED);
    let mut later = in_background(&lab);
    assert_eq!(run_chain(&lab, &mut later), ["*", "exp", "+", "sum"]);
    assert!(later.devices.known[0].health.faults.is_empty());
}

#[test]
fn a_profile_waits_for_the_programs() {
    let lab = Lab::new(vec![gpu("card", 1 << 30)]);
    let mut engine = in_background(&lab);
    engine.devices.profile.is_on = true;
    assert_eq!(run_chain(&lab, &mut engine), FUSED);
    assert!(lab.0.borrow().builders.is_empty());
}
