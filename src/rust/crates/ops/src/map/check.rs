//! Checks a map's results against the host's estimates of them.

use super::estimate::{Estimate, evaluate};
use super::evaluator::{Piece, columns, index_of};
use super::tally::Tally;
use super::{Map, Margin, Reduce, Reduction, Sink};
use crate::check::{Occasion, Sample};
use crate::selection::WORD_LENGTH;
use crate::{Result, Scalar};
use std::ops::Range;

/// The positions that are evaluated for one result, or for a whole map that is small.
const MOST_POSITIONS: usize = 1024;

pub fn map(map: &Map, sample: &mut Sample) -> Result<bool> {
    let (results, side) = match map.sink {
        Sink::Reduce(Reduce { margin, .. }) => (map.segments(margin).0, 1),
        Sink::Pack => (map.output().length(), 1),
        _ => (map.positions(), 8),
    };
    let is_whole = map.positions() <= MOST_POSITIONS && sample.occasion == Occasion::Probe;
    let blocks = if is_whole { vec![(0..results, 0..1)] } else { sample.squares(results, 1, side) };
    let mut ranges = Vec::from_iter(blocks.into_iter().map(|(results, _)| results));
    // A scan is checked by its own earlier results, which leaves two kinds of error to be sought:
    // one that shows only at the very start, and a wrong carry at the start of a later slice.
    if let Some(length) = sample.slice_length() {
        let later = sample.random.choice(1..map.segments(map.sink.margin()).1.div_ceil(length));
        ranges.extend([0].into_iter().chain(later).map(|slice| slice * length..slice * length + 1));
    }
    let indices = Vec::from_iter(ranges.iter().cloned().flatten());
    let any = |known, outcome: Result<bool>| Ok(outcome? | known);
    match map.sink {
        Sink::Reduce(Reduce { reduction, margin, skip_missing }) => {
            let is_strided =
                margin == Margin::Rows && map.rows > 8 && map.positions() > MOST_POSITIONS;
            let (length, most) =
                (map.segments(margin).1, if is_strided { 32 } else { MOST_POSITIONS });
            let depth = sample.checked_depth(map.inputs.len(), &indices, length, most)?;
            let segment = |segment: usize| {
                let mut tally = Tally::new(reduction, map.element(), map.output().element);
                for index in 0..depth {
                    tally.add(result_at(map, position_of(map, segment, index), sample)?);
                }
                tally.check(skip_missing, sample.at(map.inputs.len(), segment)?)
            };
            indices.into_iter().map(segment).try_fold(false, any)
        }
        Sink::Scan(reduction, margin) => {
            let pieces =
                ranges.into_iter().flat_map(|range| columns(range, map.segments(margin).1));
            let piece = |(first, segment, piece): Piece| {
                scan(map, reduction, segment, first..first + piece.len(), sample)
            };
            pieces.map(piece).try_fold(false, any)
        }
        Sink::Pack => {
            indices.into_iter().map(|word| check_word(map, word, sample)).try_fold(false, any)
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

/// Of the element `index` of a segment.
fn position_of(map: &Map, segment: usize, index: usize) -> usize {
    match map.sink.margin() {
        Margin::Rows => segment + index * map.rows,
        _ => index + segment * map.rows,
    }
}

fn check_word(map: &Map, word: usize, sample: &mut Sample) -> Result<bool> {
    let (found, mut is_conclusive) = (i32::from_double(sample.at(map.inputs.len(), word)?), false);
    for (bit, position) in (word * WORD_LENGTH..).take(WORD_LENGTH).enumerate() {
        let beyond = Ok(Estimate { value: 0.0, error: 0.0 });
        let expected =
            if position < map.positions() { result_at(map, position, sample) } else { beyond };
        let is_missing = found >> (WORD_LENGTH + bit) & 1 == 1;
        is_conclusive |=
            expected?.check(if is_missing { f64::NA } else { (found >> bit & 1).into() })?;
    }
    Ok(is_conclusive)
}

/// Checks elements of a scanned segment by the result just before them. That has been rounded, so
/// an element that seems wrong is checked again from the very start.
fn scan(
    map: &Map,
    reduction: Reduction,
    segment: usize,
    range: Range<usize>,
    sample: &mut Sample,
) -> Result<bool> {
    let mut running = Tally::new(reduction, map.element(), map.output().element);
    let output = map.inputs.len();
    if let Some(before) = range.start.checked_sub(1) {
        // A product's roundings add up, and its neighbour's factors may have had another order.
        let value = sample.entry(output, before, segment)?;
        let drifts = reduction == Reduction::Prod && value.is_finite();
        let roundings = if drifts { 2.0 * range.start as f64 * value.abs() } else { 0.0 };
        running.add(Estimate { value, error: roundings * map.element().limits()[0] });
    }
    let mut is_conclusive = false;
    for index in range.clone() {
        running.add(result_at(map, position_of(map, segment, index), sample)?);
        match running.check(false, sample.entry(output, index, segment)?) {
            Err(_) if range.start > 0 => {
                return scan(map, reduction, segment, 0..range.end, sample);
            }
            outcome => is_conclusive |= outcome?,
        }
    }
    Ok(is_conclusive)
}
