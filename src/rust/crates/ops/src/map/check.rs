//! Checks a map's results against the host's estimates of them.

use super::estimate::{Estimate, evaluate};
use super::evaluator::index_of;
use super::tally::Tally;
use super::{Map, Margin, Reduce, Reduction, Sink};
use crate::Result;
use crate::check::{Occasion, Sample, compare};
use std::ops::Range;

/// The positions that are evaluated for one result, or for a whole map that is small.
const MOST_POSITIONS: usize = 1024;

pub fn map(map: &Map, sample: &mut Sample) -> Result<bool> {
    let (results, side) = match map.sink {
        Sink::Reduce(Reduce { margin, .. }) => (map.segments(margin).0, 1),
        _ => (map.positions(), 8),
    };
    let is_whole = map.positions() <= MOST_POSITIONS && sample.occasion == Occasion::Probe;
    let blocks = if is_whole { vec![(0..results, 0..1)] } else { sample.squares(results, 1, side) };
    let mut ranges = Vec::from_iter(blocks.into_iter().map(|(results, _)| results));
    // A scan is checked by its own earlier results, which leaves two kinds of error to be sought:
    // one that shows only at the very start, and a wrong carry at the start of a later slice.
    if let Some(length) = sample.slice_length() {
        let later = sample.random.choice(1..results.div_ceil(length));
        ranges.extend([0].into_iter().chain(later).map(|slice| slice * length..slice * length + 1));
    }
    let indices = Vec::from_iter(ranges.iter().cloned().flatten());
    let any = |known, outcome: Result<bool>| Ok(outcome? | known);
    match map.sink {
        Sink::Reduce(Reduce { reduction, margin, skip_missing }) => {
            let depth = checked_depth(map, margin, &indices, sample)?;
            let (start, step) = if margin == Margin::Rows { (1, map.rows) } else { (map.rows, 1) };
            let segment = |segment: usize| {
                let mut tally = Tally::new(map, reduction);
                for index in 0..depth {
                    tally.add(result_at(map, segment * start + index * step, sample)?);
                }
                tally.check(skip_missing, sample.at(map.inputs.len(), segment)?)
            };
            indices.into_iter().map(segment).try_fold(false, any)
        }
        Sink::Scan(reduction) => {
            ranges.into_iter().map(|range| scan(map, reduction, range, sample)).try_fold(false, any)
        }
        Sink::Store | Sink::Scatter { .. } => {
            let position = |position| check_position(map, position, None, map.inputs.len(), sample);
            indices.into_iter().map(position).try_fold(false, any)
        }
    }
}

/// Checks the result that a map stores or scatters into the buffer `output`. One input may be
/// `given`, and is then not read.
pub fn check_position(
    map: &Map,
    position: usize,
    given: Option<(usize, Estimate)>,
    output: usize,
    sample: &mut Sample,
) -> Result<bool> {
    let steps = evaluate(map, position, given, sample)?;
    let target = match map.sink {
        Sink::Scatter { at: [row, col], height, length } => {
            index_of(steps[row].value, steps[col].value, height, length)
        }
        _ => Some(position),
    };
    target.map_or(Ok(false), |target| steps[steps.len() - 1].check(sample.at(output, target)?))
}

fn result_at(map: &Map, position: usize, sample: &mut Sample) -> Result<Estimate> {
    Ok(evaluate(map, position, None, sample)?[map.steps.len() - 1])
}

/// How many elements of each segment are checked. Checking a long one would download it. Instead
/// the same launches run once more on all of it, which must give the same bits, and then on its
/// start, which is checked.
fn checked_depth(map: &Map, margin: Margin, which: &[usize], sample: &mut Sample) -> Result<usize> {
    let (length, output) = (map.segments(margin).1, map.inputs.len());
    let is_strided = margin == Margin::Rows && map.rows > 8 && map.positions() > MOST_POSITIONS;
    let depth = if is_strided { 32 } else { MOST_POSITIONS };
    if length <= depth || sample.is_trial() {
        return Ok(length);
    }
    let found = which.iter().map(|&at| sample.at(output, at)).collect::<Result<Vec<_>>>()?;
    sample.run_again(length)?;
    for (&segment, found) in which.iter().zip(found) {
        compare(found, sample.at(output, segment)?, 0.0)?;
    }
    sample.run_again(depth).map(|()| depth)
}

/// Checks positions of a scan by the result just before them. That has been rounded, so a position
/// that seems wrong is checked again from the very start.
fn scan(map: &Map, reduction: Reduction, range: Range<usize>, sample: &mut Sample) -> Result<bool> {
    let (output, mut running) = (map.inputs.len(), Tally::new(map, reduction));
    if let Some(before) = range.start.checked_sub(1) {
        // A product's roundings add up, and its neighbour's factors may have had another order.
        let value = sample.at(output, before)?;
        let drifts = reduction == Reduction::Prod && value.is_finite();
        let roundings = if drifts { 2.0 * range.start as f64 * value.abs() } else { 0.0 };
        running.add(Estimate { value, error: roundings * map.element().limits()[0] });
    }
    let mut is_conclusive = false;
    for position in range.clone() {
        running.add(result_at(map, position, sample)?);
        match running.check(false, sample.at(output, position)?) {
            Err(_) if range.start > 0 => return scan(map, reduction, 0..range.end, sample),
            outcome => is_conclusive |= outcome?,
        }
    }
    Ok(is_conclusive)
}
