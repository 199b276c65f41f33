//! Maps on the host: the places are cut into shares for threads, by the shape alone, so that no
//! result depends on how many threads there are.

use crate::fold::State;
use crate::formula::{BLOCK, Evaluator, bytes_of, columns, index_of};
use ops::{Alerts, Block, Fold, Map, Margin, Result, Scalar, Sink, cut, parallel, with_scalar};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Places that are worth a thread.
const SHARE: usize = 1 << 15;
/// The most slices that the lines of a reduction are cut into.
const SLICES: usize = 256;

struct Job<'a> {
    map: &'a Map,
    inputs: &'a [&'a [u8]],
    attend: &'a dyn Fn() -> Result<()>,
    alerts: AtomicU64,
}

fn narrow<T: Scalar>(out: &mut [T], results: &[f64]) {
    out.iter_mut().zip(results).for_each(|(out, &x)| *out = T::from_double(x));
}

pub fn run(
    map: &Map,
    inputs: &[&Block],
    output: &mut Block,
    attend: &dyn Fn() -> Result<()>,
) -> Result<Alerts> {
    let job = Job { map, inputs: &bytes_of(inputs), attend, alerts: AtomicU64::new(0) };
    with_scalar!(map.output().0, T => {
        let out = output.elements_mut::<T>();
        match map.sink {
            Sink::Store => job.store(out),
            Sink::Reduce { fold, margin, skip_missing } => job.reduce(fold, margin, skip_missing, out),
            Sink::Scan(fold) => job.scan(fold, out),
            Sink::Scatter { at, height, .. } => job.scatter(at, height, out),
        }
    })?;
    Ok(Alerts(job.alerts.into_inner()))
}

impl Job<'_> {
    fn for_each<I: Iterator + Send>(
        &self,
        shares: I,
        work: impl Fn(&mut Evaluator, I::Item) + Sync,
    ) -> Result<()> {
        let Self { map, inputs, alerts, .. } = self;
        parallel::try_for_each(shares, map.places().div_ceil(SHARE), self.attend, |share| {
            let mut evaluator = Evaluator::new(map, inputs);
            work(&mut evaluator, share);
            alerts.fetch_or(evaluator.alerts.0, Relaxed);
        })
    }

    fn store<T: Scalar>(&self, out: &mut [T]) -> Result<()> {
        self.for_each(
            cut(0..out.len(), SHARE).zip(out.chunks_mut(SHARE)),
            |evaluator, (share, out)| {
                for (places, out) in cut(share, BLOCK).zip(out.chunks_mut(BLOCK)) {
                    narrow(out, evaluator.evaluate(places));
                }
            },
        )
    }

    fn reduce<T: Scalar>(
        &self,
        fold: Fold,
        margin: Margin,
        skip_missing: bool,
        out: &mut [T],
    ) -> Result<()> {
        let (map, (lines, depth)) = (self.map, self.map.lines(margin));
        let band = if margin == Margin::Rows {
            (SHARE / depth).max(2 * BLOCK)
        } else {
            SHARE.div_ceil(depth)
        }
        .min(lines);
        let slices = (band * depth / SHARE).min(SLICES / lines.div_ceil(band)).clamp(1, depth);
        let slices = if fold == Fold::UntiedMax { 1 } else { slices };
        let finish = |out: &mut [T], states: &[State], alerts: &mut Alerts| {
            for (out, state) in out.iter_mut().zip(states) {
                *out = T::from_double(state.finish(fold, map.element(), skip_missing, alerts));
            }
        };
        if slices == 1 {
            return self.for_each(
                cut(0..lines, band).zip(out.chunks_mut(band)),
                |evaluator, (band, out)| {
                    let states = fold_lines(evaluator, map, fold, margin, band, 0..depth);
                    finish(out, &states, &mut evaluator.alerts);
                },
            );
        }
        let shares = cut(0..depth, depth.div_ceil(slices))
            .flat_map(|slice| cut(0..lines, band).map(move |band| (band, slice.clone())));
        let mut shares: Vec<_> = shares.map(|(band, slice)| (band, slice, Vec::new())).collect();
        self.for_each(shares.iter_mut(), |evaluator, (band, slice, states)| {
            *states = fold_lines(evaluator, map, fold, margin, band.clone(), slice.clone());
        })?;
        let (mut totals, mut alerts) = (vec![State::default(); lines], Alerts::default());
        for (band, _, states) in shares {
            totals[band]
                .iter_mut()
                .zip(&states)
                .for_each(|(total, state)| total.merge(fold, state));
        }
        finish(out, &totals, &mut alerts);
        self.alerts.fetch_or(alerts.0, Relaxed);
        Ok(())
    }

    /// Each share is folded first, which gives the next ones their start.
    fn scan<T: Scalar>(&self, fold: Fold, out: &mut [T]) -> Result<()> {
        let map = self.map;
        let mut starts = vec![State::default(); out.len().div_ceil(SHARE)];
        self.for_each(
            cut(0..out.len(), SHARE).zip(&mut starts[1..]),
            |evaluator, (share, total)| {
                *total = fold_lines(evaluator, map, fold, Margin::All, 0..1, share)[0];
            },
        )?;
        let mut running = State::default();
        for start in &mut starts {
            running.merge(fold, start);
            *start = running;
        }
        let shares = cut(0..out.len(), SHARE).zip(out.chunks_mut(SHARE)).zip(starts);
        self.for_each(shares, |evaluator, ((share, out), mut state)| {
            for (places, out) in cut(share, BLOCK).zip(out.chunks_mut(BLOCK)) {
                let results = &mut [0.0; BLOCK][..out.len()];
                results.copy_from_slice(evaluator.evaluate(places));
                state.scan(fold, map.element(), results);
                narrow(out, results);
            }
        })
    }

    fn scatter<T: Scalar>(&self, at: [usize; 2], height: usize, out: &mut [T]) -> Result<()> {
        let (mut evaluator, last) =
            (Evaluator::new(self.map, self.inputs), self.map.steps.len() - 1);
        for places in cut(0..self.map.places(), BLOCK) {
            let count = evaluator.evaluate(places).len();
            let [rows, cols, results] =
                [at[0], at[1], last].map(|step| evaluator.results(step, count));
            for ((&row, &col), &x) in rows.iter().zip(cols).zip(results) {
                index_of(row, col, height, out.len())
                    .into_iter()
                    .for_each(|index| out[index] = T::from_double(x));
            }
            (self.attend)()?;
        }
        self.alerts.fetch_or(evaluator.alerts.0, Relaxed);
        Ok(())
    }
}

/// The states of some lines over some of their length.
fn fold_lines(
    evaluator: &mut Evaluator,
    map: &Map,
    fold: Fold,
    margin: Margin,
    lines: Range<usize>,
    depths: Range<usize>,
) -> Vec<State> {
    let mut states = vec![State::default(); lines.len()];
    let height = if margin == Margin::All { map.places() } else { map.rows };
    let (rows, cols) =
        if margin == Margin::Rows { (lines.clone(), depths) } else { (depths, lines.clone()) };
    // Whole columns follow each other in memory.
    let width = if rows.len() == height { cols.len() } else { 1 };
    let runs = cut(cols, width)
        .map(|cols| rows.start + cols.start * height..rows.end + (cols.end - 1) * height);
    for places in runs.flat_map(|run| cut(run, BLOCK)) {
        let results = evaluator.evaluate(places.clone());
        for (row, col, piece) in columns(places, height) {
            match margin {
                Margin::Rows => State::absorb_across(
                    &mut states[row - lines.start..],
                    fold,
                    &results[piece],
                    col,
                ),
                _ => states[col - lines.start].absorb_along(fold, &results[piece], row),
            }
        }
    }
    states
}
