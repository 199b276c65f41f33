//! Maps on the host: the positions are cut into shares for threads, by the shape alone, so that no
//! result depends on how many threads there are.

use super::accumulator::Accumulator;
use super::evaluator::{BLOCK, Evaluator, columns, index_of};
use super::{Map, Margin, Reduce, Reduction, Sink};
use crate::buffer;
use crate::selection::{self, WORD_LENGTH};
use crate::{HostCall, Interrupt, Result, Scalar, WarningFlags, cut, parallel, with_scalar};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Positions that are worth a thread.
const SHARE: usize = 1 << 15;
/// The most slices that the segments of a reduction are cut into.
const SLICES: usize = 256;

struct Run<'a> {
    map: &'a Map,
    inputs: &'a [&'a [u8]],
    interrupt: Interrupt<'a>,
    flags: AtomicU64,
}

fn narrow<T: Scalar>(out: &mut [T], results: &[f64]) {
    out.iter_mut().zip(results).for_each(|(out, &x)| *out = T::from_double(x));
}

pub fn run(map: &Map, call: &mut HostCall) -> Result<()> {
    // Threads may share the bytes, but not the buffers, which can hold R objects.
    let inputs = &Vec::from_iter(call.inputs.iter().map(|input| input.bytes()));
    let run = Run { map, inputs, interrupt: call.interrupt, flags: AtomicU64::new(0) };
    with_scalar!(map.output().element, T => match map.sink {
        Sink::Store => run.store::<T>(call.output()),
        Sink::Reduce(reduce) => run.reduce::<T>(reduce, call.output()),
        Sink::Scan(reduction, Margin::All) => run.scan::<T>(reduction, call.output()),
        Sink::Scan(reduction, margin) => {
            run.scan_lines(reduction, margin, call.outputs[0].bytes_mut())
        }
        Sink::Pack => run.pack(call.output()),
        Sink::Scatter { at, height, .. } => run.scatter::<T>(at, height, call.output()),
    })?;
    call.flags = WarningFlags(run.flags.into_inner());
    Ok(())
}

impl Run<'_> {
    fn for_each<I: Iterator + Send>(
        &self,
        shares: I,
        work: impl Fn(&mut Evaluator, I::Item) + Sync,
    ) -> Result<()> {
        let Self { map, inputs, flags, .. } = self;
        parallel::try_for_each(shares, map.positions().div_ceil(SHARE), self.interrupt, |share| {
            let mut evaluator = Evaluator::new(map, inputs);
            work(&mut evaluator, share);
            flags.fetch_or(evaluator.flags.0, Relaxed);
        })
    }

    fn store<T: Scalar>(&self, out: &mut [T]) -> Result<()> {
        let shares = cut(0..out.len(), SHARE).zip(out.chunks_mut(SHARE));
        self.for_each(shares, |evaluator, (share, out)| {
            for (positions, out) in cut(share, BLOCK).zip(out.chunks_mut(BLOCK)) {
                narrow(out, evaluator.evaluate(positions));
            }
        })
    }

    /// A thread takes a *band* of segments, over one slice of their length.
    fn reduce<T: Scalar>(&self, reduce: Reduce, out: &mut [T]) -> Result<()> {
        let Reduce { reduction, margin, skip_missing } = reduce;
        let (element, (segments, depth)) = (self.map.element(), self.map.segments(margin));
        let (of_rows, of_others) = ((SHARE / depth).max(2 * BLOCK), SHARE.div_ceil(depth));
        let band = segments.min(if margin == Margin::Rows { of_rows } else { of_others });
        let slices = (band * depth / SHARE).min(SLICES / segments.div_ceil(band)).clamp(1, depth);
        let finish = |out: &mut [T], totals: &[Accumulator], flags: &mut WarningFlags| {
            for (out, total) in out.iter_mut().zip(totals) {
                *out = T::from_double(total.finish(reduction, element, skip_missing, flags));
            }
        };
        if slices == 1 || reduction == Reduction::UntiedArgMax {
            let shares = cut(0..segments, band).zip(out.chunks_mut(band));
            return self.for_each(shares, |evaluator, (band, out)| {
                let totals = accumulate(evaluator, reduce, (band, 0..depth));
                finish(out, &totals, &mut evaluator.flags);
            });
        }
        let mut shares = Vec::new();
        for slice in cut(0..depth, depth.div_ceil(slices)) {
            shares.extend(cut(0..segments, band).map(|band| ((band, slice.clone()), Vec::new())));
        }
        self.for_each(shares.iter_mut(), |evaluator, (part, partials)| {
            *partials = accumulate(evaluator, reduce, part.clone());
        })?;
        let (mut totals, mut flags) = (vec![Accumulator::default(); segments], WarningFlags(0));
        for ((band, _), partials) in shares {
            for (total, partial) in totals[band].iter_mut().zip(&partials) {
                total.merge(reduction, partial);
            }
        }
        finish(out, &totals, &mut flags);
        self.flags.fetch_or(flags.0, Relaxed);
        Ok(())
    }

    /// Each share is reduced first, which gives the next ones their start.
    fn scan<T: Scalar>(&self, reduction: Reduction, out: &mut [T]) -> Result<()> {
        let (element, shares) = (self.map.element(), cut(0..out.len(), SHARE));
        let mut starts = vec![Accumulator::default(); out.len().div_ceil(SHARE)];
        self.for_each(shares.clone().zip(&mut starts[1..]), |evaluator, (share, total)| {
            *total = accumulate(evaluator, Reduce::all(reduction), (0..1, share))[0];
        })?;
        let mut running = Accumulator::default();
        for start in &mut starts {
            running.merge(reduction, start);
            *start = running;
        }
        let shares = shares.zip(out.chunks_mut(SHARE)).zip(starts);
        self.for_each(shares, |evaluator, ((share, out), mut running)| {
            for (positions, out) in cut(share, BLOCK).zip(out.chunks_mut(BLOCK)) {
                let results = &mut [0.0; BLOCK][..out.len()];
                results.copy_from_slice(evaluator.evaluate(positions));
                running.scan(reduction, element, results);
                narrow(out, results);
            }
        })
    }

    /// A thread takes a band of rows or columns, a block of their length at a time.
    fn scan_lines(&self, reduction: Reduction, margin: Margin, out: &mut [u8]) -> Result<()> {
        let (element, result) = (self.map.element(), self.map.output().element);
        let ((segments, depth), size) = (self.map.segments(margin), result.size());
        let band = (BLOCK / depth).max(if margin == Margin::Rows { 32 } else { 1 });
        let share = band * SHARE.div_ceil(band * depth);
        let shares = cut(0..segments, share).zip(out.chunks_mut(share * depth * size));
        self.for_each(shares, |evaluator, (share, out)| {
            let mut lines = vec![0.0; band * BLOCK.min(depth)];
            for (band, out) in cut(share, band).zip(out.chunks_mut(band * depth * size)) {
                let mut totals = vec![Accumulator::default(); band.len()];
                for block in cut(0..depth, BLOCK) {
                    if margin == Margin::Rows {
                        for (index, col) in block.clone().enumerate() {
                            let start = col * segments;
                            let results = evaluator.evaluate(start + band.start..start + band.end);
                            let across = lines[index..].iter_mut().step_by(block.len());
                            across.zip(results).for_each(|(x, &result)| *x = result);
                        }
                    } else {
                        let positions =
                            band.start * depth + block.start..(band.end - 1) * depth + block.end;
                        lines[..positions.len()]
                            .copy_from_slice(evaluator.evaluate(positions.clone()));
                    }
                    let outs = out.chunks_mut(depth * size).zip(&mut totals);
                    for (line, (out, total)) in lines.chunks_mut(block.len()).zip(outs) {
                        total.scan(reduction, element, line);
                        buffer::narrow(result, line, &mut out[block.start * size..]);
                    }
                }
            }
        })
    }

    fn pack(&self, out: &mut [i32]) -> Result<()> {
        let shares = cut(0..self.map.positions(), SHARE).zip(out.chunks_mut(SHARE / WORD_LENGTH));
        self.for_each(shares, |evaluator, (share, out)| {
            for (positions, out) in cut(share, BLOCK).zip(out.chunks_mut(BLOCK / WORD_LENGTH)) {
                let words = evaluator.evaluate(positions).chunks(WORD_LENGTH).map(selection::pack);
                out.iter_mut().zip(words).for_each(|(out, word)| *out = word);
            }
        })
    }

    fn scatter<T: Scalar>(&self, at: [usize; 2], height: usize, out: &mut [T]) -> Result<()> {
        let (mut evaluator, last) =
            (Evaluator::new(self.map, self.inputs), self.map.steps.len() - 1);
        for positions in cut(0..self.map.positions(), BLOCK) {
            let count = evaluator.evaluate(positions).len();
            let [rows, cols, results] =
                [at[0], at[1], last].map(|step| evaluator.results(step, count));
            for ((&row, &col), &x) in rows.iter().zip(cols).zip(results) {
                index_of(row, col, height, out.len())
                    .into_iter()
                    .for_each(|index| out[index] = T::from_double(x));
            }
            (self.interrupt)()?;
        }
        self.flags.fetch_or(evaluator.flags.0, Relaxed);
        Ok(())
    }
}

/// Some segments, and some of their length.
type Part = (Range<usize>, Range<usize>);

fn accumulate(evaluator: &mut Evaluator, reduce: Reduce, part: Part) -> Vec<Accumulator> {
    let (Reduce { reduction, margin, .. }, (segments, depths)) = (reduce, part);
    let (map, first) = (evaluator.map, segments.start);
    let mut totals = vec![Accumulator::default(); segments.len()];
    let height = if margin == Margin::All { map.positions() } else { map.rows };
    let (rows, cols) = if margin == Margin::Rows { (segments, depths) } else { (depths, segments) };
    // Whole columns follow each other in memory.
    let width = if rows.len() == height { cols.len() } else { 1 };
    let run =
        |cols: Range<usize>| rows.start + cols.start * height..rows.end + (cols.end - 1) * height;
    for positions in cut(cols, width).flat_map(|cols| cut(run(cols), BLOCK)) {
        let results = evaluator.evaluate(positions.clone());
        for (row, col, piece) in columns(positions, height) {
            let results = &results[piece];
            if margin == Margin::Rows {
                Accumulator::absorb_across(&mut totals[row - first..], reduction, results, col);
            } else {
                totals[col - first].absorb_along(reduction, results, row);
            }
        }
    }
    totals
}
