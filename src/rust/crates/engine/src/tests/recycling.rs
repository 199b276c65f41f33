use super::mock::*;
use crate::maps::{self, Term};
use crate::{Engine, Value, count_collection};
use ops::map::Op;
use ops::{Element, Splitting};

const LENGTH: usize = 4096;
const BYTES: usize = 8 * LENGTH;

fn lab() -> (Lab, Engine, Value) {
    let lab = Lab::new(vec![gpu("card", 1 << 30), gpu("other", 1 << 30)]);
    let mut engine = strict(&lab);
    let zeros = matrix(&mut engine, &[0.0; LENGTH]);
    (lab, engine, zeros)
}

fn plus(engine: &mut Engine, x: &Value, y: Term) -> Value {
    maps::apply(engine, Op::Add, Element::Double, vec![x.into(), y], (LENGTH, 1)).unwrap()
}

fn next(engine: &mut Engine, x: &Value) -> Value {
    let sum = plus(engine, x, Term::Number(1.0));
    engine.queue(&sum).map(|()| sum).unwrap()
}

/// `start` and so many values after it, each of which is one more.
fn count_up(engine: &mut Engine, start: &Value, turns: usize) -> Vec<Value> {
    let mut values = vec![start.clone()];
    (0..turns).for_each(|last| values.push(next(engine, &values[last])));
    values
}

fn peak(engine: &mut Engine) -> usize {
    engine.memory_use().unwrap()[0].peak
}

fn runs(lab: &Lab) -> usize {
    lab.0.borrow().runs.len()
}

#[test]
fn a_loop_reuses_a_few_buffers_without_a_collection_even_in_a_small_budget() {
    let (lab, mut engine, zeros) = lab();
    engine.devices.options.memory = Some(32 * BYTES);
    let values = count_up(&mut engine, &zeros, 2000);
    assert_eq!(elements(&mut engine, &values[2000]), [2000.0; LENGTH]);
    assert_eq!((runs(&lab), lab.0.borrow().collections), (2000, 0));
    assert!(peak(&mut engine) <= 5 * BYTES);
}

#[test]
fn wrong_guesses_cost_few_replays_in_whatever_order_the_values_are_read() {
    let mut shuffled = Vec::from_iter(0..=500);
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    for order in [Vec::from_iter(0..=500), Vec::from_iter((0..=500).rev()), shuffled] {
        let (lab, mut engine, zeros) = lab();
        engine.devices.options.memory = Some(600 * BYTES);
        let values = count_up(&mut engine, &zeros, 500);
        assert!(!values[250].exists());
        for turn in order {
            assert_eq!(elements(&mut engine, &values[turn]), [turn as f64; LENGTH]);
        }
        assert!(runs(&lab) <= 5 * 500, "{}", runs(&lab));
    }
}

#[test]
fn a_long_replay_does_not_bring_all_garbage_back() {
    let (_lab, mut engine, zeros) = lab();
    engine.devices.options.memory = Some(320 * BYTES);
    let values = count_up(&mut engine, &zeros, 2000);
    assert_eq!(elements(&mut engine, &values[1900]), [1900.0; LENGTH]);
    assert!(peak(&mut engine) <= 40 * BYTES && engine.devices.profile.bytes_down == BYTES as u64);
}

#[test]
fn the_last_value_of_a_loop_outlasts_later_loops() {
    let (_lab, mut engine, zeros) = lab();
    let loops = Vec::from_iter((0..20).map(|_| count_up(&mut engine, &zeros, 20)));
    assert!(loops.iter().all(|values| values[20].exists() && !values[10].exists()));
}

#[test]
fn what_waiting_work_needs_is_kept() {
    let (lab, mut engine, zeros) = lab();
    let (mut x, mut total, mut garbage) = (zeros.clone(), zeros, Vec::new());
    for _ in 0..200 {
        x = next(&mut engine, &x);
        total = plus(&mut engine, &total, (&x).into());
        garbage.extend([x.clone(), total.clone()]);
    }
    assert_eq!(elements(&mut engine, &total), [20100.0; LENGTH]);
    assert!(runs(&lab) <= 215 && peak(&mut engine) <= 50 * BYTES);
}

#[test]
fn a_wrong_guess_is_not_made_again_at_each_turn() {
    let (lab, mut engine, zeros) = lab();
    let mut garbage = Vec::new();
    for _ in 0..100 {
        // As the layers of a network, which are used once more on the way back.
        let layers = count_up(&mut engine, &zeros, 8);
        layers.iter().rev().for_each(|layer| _ = elements(&mut engine, layer));
        garbage.push(layers);
    }
    assert!(runs(&lab) <= 830 && peak(&mut engine) <= 30 * BYTES, "{}", runs(&lab));
}

#[test]
fn a_series_that_survives_a_collection_is_left_alone() {
    let (_lab, mut engine, zeros) = lab();
    let before = count_up(&mut engine, &zeros, 30);
    count_collection();
    assert!(count_up(&mut engine, &before[30], 30).iter().all(|value| value.exists()));
}

#[test]
fn costly_results_that_nothing_has_used_go_only_once_their_like_were_found_dead() {
    let (_lab, mut engine, _) = lab();
    let a = matrix(&mut engine, &identity(600, 2.0));
    let products = |engine: &mut Engine| Vec::from_iter((0..10).map(|_| times(engine, &a, &a)));
    assert!(products(&mut engine).iter().all(|product| product.exists()));
    count_collection();
    assert_eq!(products(&mut engine).iter().filter(|product| product.exists()).count(), 3);
}

#[test]
fn recycled_values_are_made_again_before_anything_that_could_change_their_bits() {
    let changes: [fn(&mut Engine); 3] = [
        |engine| engine.choose("other").unwrap(),
        |engine| engine.reset_cache().unwrap(),
        |engine| {
            let options =
                crate::Options { splitting: Splitting::Off, ..engine.devices.options.clone() };
            engine.set_options(options).unwrap();
        },
    ];
    for change in changes {
        let (lab, mut engine, zeros) = lab();
        let values = count_up(&mut engine, &zeros, 30);
        let (kept, last) = (values[15].clone(), values[30].clone());
        lab.0.borrow_mut().garbage = values;
        change(&mut engine);
        assert!(kept.device() == Some(0) && runs(&lab) == 30 + 15);
        // These have the earlier work in their history, unless a move to another device has cut it.
        let are_kept = count_up(&mut engine, &last, 30).iter().all(|value| value.exists());
        assert_eq!(are_kept, last.node.recipe().is_some());
    }
}
