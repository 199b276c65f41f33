use super::mock::*;
use crate::ErrorKind;
use crate::graph::host_bytes;
use crate::history::{MOST_BYTES, MOST_NODES};
use crate::products::{Matrix, multiply};
use ops::{Cause, Element};

#[test]
fn a_long_loop_keeps_a_short_history_that_replays() {
    let lab = Lab::new(vec![gpu("card", 1 << 30)]);
    let mut engine = strict(&lab);
    let a = matrix(&mut engine, &SHEAR);
    let mut power = a.clone();
    for _ in 1..100_000 {
        power = times(&mut engine, &power, &a);
    }
    assert!(engine.devices.profile.bytes_down <= 32 * 100_000 / MOST_NODES as u64);
    lab.0.borrow_mut().runs.clear();
    let mut kills = vec![Cause::Killed];
    lab.sabotage(move |_, _, _, _| kills.pop());
    assert_eq!(elements(&mut engine, &power), [1.0, 0.0, 100_000.0, 1.0]);
    assert!((1..=2 * MOST_NODES).contains(&lab.0.borrow().runs.len()));
}

#[test]
fn history_does_not_hoard_dead_inputs() {
    let lab = Lab::new(vec![gpu("card", 1 << 30)]);
    let mut engine = strict(&lab);
    let (side, turns) = (1024, 150);
    let (data, mut vector) = (identity(side, -1.0), matrix(&mut engine, &vec![1.0; side]));
    for _ in 0..turns {
        let column = Matrix { value: vector, rows: side, cols: 1, transposed: false };
        let fresh = matrix(&mut engine, &data);
        vector = multiply(&mut engine, square(&fresh), column, Element::Double).unwrap();
        assert!(host_bytes() <= 2 * MOST_BYTES + 2 * fresh.bytes());
    }
    assert_eq!(elements(&mut engine, &vector), vec![1.0; side]);
}

#[test]
fn garbage_is_collected_before_anything_is_evicted() {
    let lab = Lab::new(vec![gpu("card", 1 << 20)]);
    let mut engine = strict(&lab);
    let a = matrix(&mut engine, &identity(64, 2.0));
    for _ in 0..1000 {
        let product = times(&mut engine, &a, &a);
        lab.0.borrow_mut().garbage.push(product);
    }
    assert_eq!(
        (engine.devices.profile.bytes_up, engine.devices.profile.bytes_down),
        (a.bytes() as u64, 0)
    );
    lab.0.borrow_mut().garbage.clear();
}

#[test]
fn the_least_recently_used_values_move_to_the_host() {
    let lab = Lab::new(vec![gpu("card", 1 << 20)]);
    let mut engine = strict(&lab);
    // These are too small to be recycled.
    let two = matrix(&mut engine, &identity(60, 2.0));
    let mut powers = vec![two.clone()];
    for last in 0..60 {
        powers.push(times(&mut engine, &powers[last], &two));
    }
    assert!(powers[1].device().is_none() && powers[59].device().is_some());
    assert_eq!(engine.devices.profile.bytes_up, two.bytes() as u64, "what is in use stays");
    for (exponent, power) in (1..).zip(&powers) {
        assert_eq!(elements(&mut engine, power), identity(60, 2_f64.powi(exponent)));
    }
}

#[test]
fn the_budget_shrinks_to_what_a_device_really_gives_however_it_says_so() {
    for cause in [Cause::OutOfMemory, Cause::Refused, Cause::Crashed, Cause::WrongAnswer] {
        let lab = Lab::new(vec![gpu("shared card", 1 << 30)]);
        lab.0.borrow_mut().real_memory = Some(30 << 20);
        lab.0.borrow_mut().cause_when_full = Some(cause);
        let mut engine = strict(&lab);
        let ones = matrix(&mut engine, &[1.0; 512]);
        let column = |transposed| Matrix { value: ones.clone(), rows: 512, cols: 1, transposed };
        let squares: Vec<_> = (0..30)
            .map(|_| multiply(&mut engine, column(false), column(true), Element::Double).unwrap())
            .collect();
        assert!(squares.iter().all(|square| elements(&mut engine, square) == vec![1.0; 512 * 512]));
        // One more worker measures the memory.
        assert_eq!(lab.0.borrow().opened, if cause == Cause::OutOfMemory { 2 } else { 3 });
    }
}

#[test]
fn a_fault_that_is_not_lack_of_memory_leaves_the_budget_alone() {
    let lab = Lab::new(vec![gpu("card", 1 << 30)]);
    lab.sabotage(|_, name, task, _| {
        (name == "run" && matches!(task, Some(ops::Task::Gemm(_)))).then_some(Cause::Refused)
    });
    let mut engine = lab.engine();
    let long = matrix(&mut engine, &vec![1.0; 4 << 20]);
    let budget = engine.devices.budget(0);
    let column = |transposed| Matrix { value: long.clone(), rows: 4 << 20, cols: 1, transposed };
    let total = multiply(&mut engine, column(true), column(false), Element::Double).unwrap();
    assert_eq!(elements(&mut engine, &total), [f64::from(4 << 20)]);
    assert_eq!((engine.devices.budget(0), engine.devices.known[0].obstacle()), (budget, None));
}

#[test]
fn products_beyond_the_device_run_on_it_in_tiles() {
    let mut random = fastrand::Rng::with_seed(2);
    let shapes = [
        (300, 290, 310),
        (5, 5, 70_001),
        (1, 900, 400),
        (700, 700, 2),
        (40_000, 1, 3),
        (260, 260, 900),
    ];
    for (m, n, k) in shapes {
        for (transpose_a, transpose_b) in
            [(false, false), (true, false), (false, true), (true, true)]
        {
            let mut draw =
                |length| (0..length).map(|_| f64::from(random.i8(..))).collect::<Vec<_>>();
            let (a, b) = (draw(m * k), draw(k * n));
            let lab = Lab::new(vec![gpu("card", 1 << 20)]);
            let results = ["card", "host"].map(|device| {
                let mut engine = strict(&lab);
                engine.choose(device).unwrap();
                let left = matrix(&mut engine, &a);
                let right = if m == n { left.clone() } else { matrix(&mut engine, &b) };
                let operand = |value, rows, cols, transposed| match transposed {
                    false => Matrix { value, rows, cols, transposed },
                    true => Matrix { value, rows: cols, cols: rows, transposed },
                };
                let (left, right) =
                    (operand(left, m, k, transpose_a), operand(right, k, n, transpose_b));
                let product = multiply(&mut engine, left, right, Element::Double).unwrap();
                elements(&mut engine, &product)
            });
            assert!(results[0] == results[1], "{m} x {n} x {k}");
            assert!(lab.0.borrow().runs.len() > 1);
        }
    }
}

#[test]
fn a_result_beyond_every_memory_is_refused_before_any_work() {
    let lab = Lab::new(vec![gpu("card", 1 << 30)]);
    let mut engine = strict(&lab);
    let long = matrix(&mut engine, &vec![1.0; 3_000_000]);
    let column =
        |transposed| Matrix { value: long.clone(), rows: long.length, cols: 1, transposed };
    let error = multiply(&mut engine, column(false), column(true), Element::Double).err().unwrap();
    assert_eq!(error.kind, ErrorKind::Memory);
    assert!(error.message.contains("3000000 x 3000000") && lab.0.borrow().runs.is_empty());
}
