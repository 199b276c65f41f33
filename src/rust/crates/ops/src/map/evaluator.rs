//! Evaluates a formula on blocks of positions that stay in the cache. Every step's results are
//! held as doubles, narrowed to what its type can hold.

use super::{Action, Broadcast, Map, Step};
use crate::{Element, Scalar, WarningFlags, with_scalar};
use std::ops::Range;

pub const BLOCK: usize = 512;
const BEYOND_INTEGER: f64 = 2_147_483_648.0;

/// Fills `out` with the results of a cast or an operation of the table, and tells whether base R
/// would warn of them. `operand` is its first operand's type.
pub fn compute(step: &Step, operand: Element, out: &mut [f64], args: [&[f64]; 3]) -> bool {
    let mut warns = false;
    match step.action {
        Action::Apply(op) => warns = (op.row().host)(out, args),
        _ => out.copy_from_slice(args[0]),
    }
    match step.element {
        Element::Double => {}
        Element::Float => out.iter_mut().for_each(|x| *x = Element::Float.round(*x)),
        Element::Logical => out.iter_mut().for_each(|x| *x = Element::Logical.round(*x)),
        Element::Integer => {
            // Integers reach infinity only by a division by zero, which gives NA silently.
            let counts =
                |x: &f64| x.abs() >= BEYOND_INTEGER && (x.is_finite() || operand.is_real());
            warns = out.iter().any(counts);
            out.iter_mut().for_each(|x| *x = Element::Integer.round(*x));
        }
    }
    warns
}

/// The index of the element at a row and column that count from 1, if there is one.
pub fn index_of(row: f64, col: f64, height: usize, length: usize) -> Option<usize> {
    // They are integers, and a processor converts to those faster than to sizes.
    let (row, col) = (row as i32, col as i32);
    let index = (row > 0 && col > 0).then(|| row as usize - 1 + (col as usize - 1) * height);
    index.filter(|&index| index < length)
}

/// A row, a column, and the positions from there on within that column.
pub type Piece = (usize, usize, Range<usize>);

/// Cuts a range of positions at the ends of columns.
pub fn columns(positions: Range<usize>, rows: usize) -> impl Iterator<Item = Piece> {
    let (mut row, mut col, mut done) = (positions.start % rows, positions.start / rows, 0);
    std::iter::from_fn(move || {
        let count = (rows - row).min(positions.len() - done);
        let piece = (row, col, done..done + count);
        (row, col, done) = (0, col + 1, done + count);
        (count > 0).then_some(piece)
    })
}

pub struct Evaluator<'a> {
    pub map: &'a Map,
    inputs: &'a [&'a [u8]],
    width: usize,
    results: Vec<f64>,
    pub flags: WarningFlags,
}

impl<'a> Evaluator<'a> {
    pub fn new(map: &'a Map, inputs: &'a [&'a [u8]]) -> Self {
        let width = BLOCK.min(map.positions());
        let results = map.steps.iter().flat_map(|step| std::iter::repeat_n(step.numbers[0], width));
        Self { map, inputs, width, results: results.collect(), flags: WarningFlags::default() }
    }

    /// A step's results at the positions that were last evaluated.
    pub fn results(&self, step: usize, count: usize) -> &[f64] {
        &self.results[step * self.width..][..count]
    }

    /// The last step's results at no more than [`BLOCK`] positions.
    pub fn evaluate(&mut self, positions: Range<usize>) -> &[f64] {
        let (count, rows) = (positions.len(), self.map.rows);
        for (index, step) in self.map.steps.iter().enumerate() {
            let (earlier, out) = self.results.split_at_mut(index * self.width);
            let (out, arg) =
                (&mut out[..count], |at: usize| &earlier[step.args[at] * self.width..][..count]);
            match step.action {
                Action::Constant => {}
                Action::Load { input, broadcast } => with_scalar!(step.element, T => {
                    let from: &[T] = bytemuck::cast_slice(self.inputs[input]);
                    load(from, broadcast, positions.clone(), rows, out)
                }),
                Action::Sequence(broadcast) => {
                    let [start, stride] = step.numbers;
                    for (row, col, piece) in columns(positions.clone(), rows) {
                        let (first, slope) = match broadcast {
                            Broadcast::ByRow => (row, stride),
                            Broadcast::ByCol => (col, 0.0),
                            _ => (positions.start + piece.start, stride),
                        };
                        let first = start + stride * first as f64;
                        let numbered = (0..).zip(&mut out[piece]);
                        numbered.for_each(|(at, out)| *out = first + slope * f64::from(at));
                    }
                }
                Action::Gather { input } => with_scalar!(step.element, T => {
                    let from: &[T] = bytemuck::cast_slice(self.inputs[input]);
                    let element = |index| from.get(index).map_or(f64::NA, |x: &T| x.to_double());
                    if let Some(stride) = stride_of(&self.map.steps, step) {
                        let first = arg(0)[0] as isize - 1;
                        let numbered = (0..).map(|at| (first + at * stride) as usize).zip(out);
                        numbered.for_each(|(index, out)| *out = element(index));
                        continue;
                    }
                    for ((out, &row), &col) in out.iter_mut().zip(arg(0)).zip(arg(1)) {
                        let index = index_of(row, col, step.numbers[0] as usize, from.len());
                        *out = index.map_or(f64::NA, element);
                    }
                }),
                Action::Cast | Action::Apply(_) => {
                    let operand = self.map.steps[step.args[0]].element;
                    self.flags.raise_if(compute(step, operand, out, [0, 1, 2].map(arg)), index);
                }
            }
        }
        self.results(self.map.steps.len() - 1, count)
    }
}

/// Of a gather from evenly spaced elements, as for `rev()`.
fn stride_of(steps: &[Step], gather: &Step) -> Option<isize> {
    let [row, col, _] = gather.args.map(|arg| &steps[arg]);
    let is_even = row.action == Action::Sequence(Broadcast::Elementwise)
        && (col.action, col.numbers[0]) == (Action::Constant, 1.0);
    is_even.then_some(row.numbers[1] as isize)
}

fn load<T: Scalar>(
    from: &[T],
    broadcast: Broadcast,
    positions: Range<usize>,
    rows: usize,
    out: &mut [f64],
) {
    let widen = |out: &mut [f64], from: &[T]| {
        out.iter_mut().zip(from).for_each(|(out, x)| *out = x.to_double())
    };
    match broadcast {
        Broadcast::Elementwise => widen(out, &from[positions]),
        Broadcast::Scalar => out.fill(from[0].to_double()),
        Broadcast::ByCol => columns(positions, rows)
            .for_each(|(_, col, piece)| out[piece].fill(from[col].to_double())),
        Broadcast::ByRow | Broadcast::Recycled => {
            let period = if broadcast == Broadcast::ByRow { rows } else { from.len() };
            columns(positions, period)
                .for_each(|(row, _, piece)| widen(&mut out[piece], &from[row..]));
        }
    }
}
