use super::mock::*;
use crate::maps::{self, Term};
use ops::Element::Double;
use ops::map::{Op, Reduce, Reduction, Sink};

#[test]
fn a_value_that_a_loop_sums_and_keeps_is_stored_ahead_until_that_is_in_vain() {
    let lab = Lab::new(vec![gpu("card", 1 << 30)]);
    let mut engine = strict(&lab);
    let start = matrix(&mut engine, &[0.0, 0.0]);
    let (mut values, mut stored) = (vec![start.clone()], Vec::new());
    for turn in 0..8 {
        let before = if turn < 4 { &values[turn] } else { &start };
        let terms = vec![before.into(), Term::Number(1.0)];
        let x = maps::apply(&mut engine, Op::Add, Double, terms, (2, 1)).unwrap();
        let sink = Sink::Reduce(Reduce::all(Reduction::Sum));
        let sum = maps::reduce(&mut engine, &x, Double, (2, 1), sink).unwrap();
        assert_eq!(
            elements(&mut engine, &sum),
            [if turn < 4 { 2.0 * (turn + 1) as f64 } else { 2.0 }]
        );
        stored.push(x.exists());
        values.push(x);
    }
    assert_eq!(stored, [false, false, true, true, false, false, false, false]);
}
