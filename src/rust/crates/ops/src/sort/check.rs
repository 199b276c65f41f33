//! Checks a short column whole, against the host's answer, and a long one by parts of it.

use super::{OrderStatistics, Outcome, Search, Sort};
use crate::check::{Sample, compare, ensure};
use crate::{Result, Scalar, cut, host_answer};
use std::ops::Range;

/// The longest column that is sorted again for a check.
const SHORT: usize = 1 << 15;
/// The neighbours that are looked at together in a longer one.
const STRETCH: usize = 32;

pub fn sort(task: &Sort, sample: &mut Sample) -> Result<bool> {
    let is_whole = task.rows <= SHORT && sample.affords(64 * task.rows);
    for (rows, cols) in sample.squares(task.rows, task.cols, 1) {
        if is_whole {
            let block = (0..task.rows, cols.clone());
            let (input, found) = (sample.block(0, &block)?, sample.block(1, &block)?);
            let expected = host_answer(&Sort { cols: cols.len(), ..*task }, &[&input])?;
            let mut pairs = found.numbers(task.result()).zip(expected[0].numbers(task.result()));
            pairs.try_for_each(|(found, expected)| compare(found, expected, 0.0))?;
        } else {
            let rows = rows.end.saturating_sub(STRETCH)..rows.end;
            stretch(task, rows, cols.start, sample)?;
        }
    }
    Ok(true)
}

/// The first of `0..count` that fails a test which the earlier ones pass.
fn bisect(count: usize, mut passes: impl FnMut(usize) -> Result<bool>) -> Result<usize> {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if passes(middle)? { (middle + 1, high) } else { (low, middle) };
    }
    Ok(low)
}

/// Results must agree with each other, and an element must be found where it belongs.
fn stretch(task: &Sort, rows: Range<usize>, col: usize, sample: &mut Sample) -> Result<()> {
    let position = |found: f64| {
        ensure(found >= 1.0 && found <= task.rows as f64, "a position outside its column")?;
        Ok(found as usize - 1)
    };
    let input = |row: usize, sample: &mut Sample| Ok(task.key(sample.entry(0, row, col)?));
    // The key at a place of the sorted column, and where it came from if that is known.
    let sorted = |place: usize, sample: &mut Sample| -> Result<(u64, usize)> {
        let found = sample.entry(1, place, col)?;
        match task.gives {
            Outcome::Values => Ok((task.key(found), 0)),
            _ => Ok((input(position(found)?, sample)?, position(found)?)),
        }
    };
    if matches!(task.gives, Outcome::Values | Outcome::Order) {
        let entries =
            rows.clone().map(|place| sorted(place, sample)).collect::<Result<Vec<_>>>()?;
        ensure(entries.is_sorted(), "elements out of order")?;
        let row = if task.gives == Outcome::Order { rows.start } else { 0 };
        let wanted = (input(rows.start, sample)?, row);
        let place = bisect(task.rows - 1, |place| Ok(sorted(place, sample)? < wanted))?;
        return ensure(sorted(place, sample)? == wanted, "a sorted column that lacks an element");
    }
    let mut seen: Vec<(u64, f64)> = Vec::new();
    for row in rows {
        let (key, found) = (input(row, sample)?, sample.entry(1, row, col)?);
        if task.gives == Outcome::FirstEqual {
            let first = position(found)?;
            let is_first = first <= row && sample.entry(1, first, col)? == found;
            ensure(is_first && input(first, sample)? == key, "a match that is not the first")?;
        } else if key == task.missing_key() && task.keeps_missing {
            compare(found, f64::NA, 0.0)?;
            continue;
        }
        position(found)?;
        let agrees = |&(earlier, rank): &(u64, f64)| match task.gives {
            Outcome::FirstEqual => (earlier == key) == (rank == found),
            _ if earlier == key && key == task.missing_key() => rank < found,
            Outcome::FirstRank if earlier == key => rank < found,
            Outcome::LastRank if earlier == key => rank > found,
            _ => rank.total_cmp(&found) == earlier.cmp(&key),
        };
        ensure(seen.iter().all(agrees), "ranks that contradict their elements")?;
        seen.push((key, found));
    }
    Ok(())
}

/// Counts the elements that lie below a result, which takes its whole column.
pub fn order_statistics(task: &OrderStatistics, sample: &mut Sample) -> Result<bool> {
    if !sample.affords(task.rows * task.element.size()) {
        return Ok(false);
    }
    let (sort, mut entries) = (task.sort(), sample.entries(task.count, task.cols));
    entries.drain(..if task.rows > SHORT { entries.len() - 1 } else { 0 });
    for (row, col) in entries {
        let (position, found) = (sample.entry(1, row, col)?, sample.entry(2, row, col)?);
        let (key, mut below, mut reached, mut has_gaps) = (sort.key(found), 0, 0, false);
        for rows in cut(0..task.rows, 1 << 20) {
            for x in sample.block(0, &(rows, col..col + 1))?.numbers(task.element) {
                below += usize::from(sort.key(x) < key);
                reached += usize::from(sort.key(x) <= key);
                has_gaps |= x.is_nan();
            }
        }
        if (has_gaps && !task.skip_missing) || !(1.0..=task.rows as f64).contains(&position) {
            compare(found, f64::NA, 0.0)?;
        } else {
            let has_rank = (below + 1..=reached).contains(&(position as usize));
            ensure(has_rank, "an element of another rank")?;
        }
    }
    Ok(true)
}

pub fn search(task: &Search, sample: &mut Sample) -> Result<bool> {
    for at in sample.squares(task.length, 1, 4).into_iter().flat_map(|(rows, _)| rows) {
        let x = sample.at(0, at)?;
        let is_reached = |edge: f64| edge < x || (!task.left_open && edge == x);
        let count = bisect(task.breaks, |edge| sample.at(1, edge).map(is_reached))?;
        compare(sample.at(2, at)?, if x.is_nan() { f64::NA } else { count as f64 }, 0.0)?;
    }
    Ok(true)
}
