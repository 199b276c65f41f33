//! Adds elementwise operations, reductions and subscripts to the graph, each as a map of its own.

use crate::engine::Engine;
use crate::error::Result;
use crate::graph::{Donation, Value};
use crate::transfer;
use ops::map::{Action, Broadcast, Map, Margin, Op, Reduction, Sink, Step};
use ops::selection::{CountSelected, Positions};
use ops::{Array, Element};
use std::rc::Rc;

/// Rows and columns.
pub type Grid = (usize, usize);

/// What stands at each position of a grid.
#[derive(Clone)]
pub enum Term {
    Number(f64),
    Value(Value, Broadcast),
    /// Integers: a start and a stride, by position, row or column.
    Sequence(Broadcast, [f64; 2]),
}

impl From<&Value> for Term {
    fn from(value: &Value) -> Self {
        Self::Value(value.clone(), Broadcast::Elementwise)
    }
}

/// For each position of `grid`, the row and the column, from 1, of an element of a matrix that has
/// `height` rows.
pub struct Subscripts {
    pub height: usize,
    pub at: [Term; 2],
    pub grid: Grid,
}

struct Builder {
    map: Map,
    inputs: Vec<Value>,
}

impl Builder {
    fn new((rows, cols): Grid) -> Self {
        let map = Map { rows, cols, inputs: Vec::new(), steps: Vec::new(), sink: Sink::Store };
        Self { map, inputs: Vec::new() }
    }

    fn push(&mut self, step: Step, args: &[usize]) -> usize {
        let args = [0, 1, 2].map(|at| args.get(at).or(args.last()).copied().unwrap_or_default());
        self.map.steps.push(Step { args, ..step });
        self.map.steps.len() - 1
    }

    fn input(&mut self, value: Value) -> usize {
        self.map.inputs.push(Array::vector(value.element, value.length));
        self.inputs.push(value);
        self.inputs.len() - 1
    }

    /// The step that has a term as an `element`.
    fn term(&mut self, term: Term, element: Element) -> usize {
        let step = match term {
            Term::Number(number) => {
                Step::new(element, Action::Constant).with([element.round(number), 0.0])
            }
            Term::Value(value, broadcast) => {
                Step::new(value.element, Action::Load { input: self.input(value), broadcast })
            }
            Term::Sequence(along, numbers) => {
                Step::new(Element::Integer, Action::Sequence(along)).with(numbers)
            }
        };
        let index = self.push(step, &[]);
        let cast = Step::new(element, Action::Cast);
        if step.element == element { index } else { self.push(cast, &[index]) }
    }

    fn defer(self, engine: &mut Engine) -> Result<Value> {
        match self.map.positions() {
            0 => transfer::zeros(engine, self.map.element(), 0),
            _ => engine.defer(self.map.into(), self.inputs),
        }
    }
}

/// `common` is the operands' common type.
pub fn apply(
    engine: &mut Engine,
    op: Op,
    common: Element,
    terms: Vec<Term>,
    grid: Grid,
) -> Result<Value> {
    let (mut builder, (types, result)) = (Builder::new(grid), op.types(common));
    let typed = terms.into_iter().zip(types);
    let args = Vec::from_iter(typed.map(|(term, element)| builder.term(term, element)));
    builder.push(Step::new(result, Action::Apply(op)), &args);
    builder.defer(engine)
}

/// A term at every position of a grid. It is stored only if it cannot be fused.
pub fn broadcast(engine: &mut Engine, term: Term, element: Element, grid: Grid) -> Result<Value> {
    let mut builder = Builder::new(grid);
    builder.term(term, element);
    builder.defer(engine)
}

pub fn diagonal_matrix(engine: &mut Engine, diagonal: Value) -> Result<Value> {
    let (mut builder, element) =
        (Builder::new((diagonal.length, diagonal.length)), diagonal.element);
    let places = [Broadcast::ByRow, Broadcast::ByCol]
        .map(|along| builder.term(Term::Sequence(along, [1.0, 1.0]), Element::Integer));
    let is_on_it = builder.push(Step::new(Element::Logical, Action::Apply(Op::Equal)), &places);
    let [on, off] = [Term::Value(diagonal, Broadcast::ByRow), Term::Number(0.0)]
        .map(|term| builder.term(term, element));
    builder.push(Step::new(element, Action::Apply(Op::Replace)), &[is_on_it, on, off]);
    builder.defer(engine)
}

pub fn cast(engine: &mut Engine, value: &Value, to: Element) -> Result<Value> {
    let grid = (value.length, 1);
    if value.element == to { Ok(value.clone()) } else { broadcast(engine, value.into(), to, grid) }
}

/// Queues a reduction, a scan or the packing of a value that is not empty, taken as the type
/// `working`.
pub fn reduce(
    engine: &mut Engine,
    value: &Value,
    working: Element,
    grid: Grid,
    sink: Sink,
) -> Result<Value> {
    let mut builder = Builder::new(grid);
    builder.term(value.into(), working);
    builder.map.sink = sink;
    let result = builder.defer(engine)?;
    engine.queue(&result).map(|()| result)
}

/// The positions, from 1, at which a mask is TRUE. If it `keeps_missing`, an NA gives NA. This
/// waits for the device, to learn how many they are.
pub fn positions(engine: &mut Engine, mask: &Value, keeps_missing: bool) -> Result<Value> {
    let words = reduce(engine, mask, Element::Logical, (mask.length, 1), Sink::Pack)?;
    let mask = CountSelected { words: words.length, keeps_missing };
    let counts = engine.defer(mask.into(), vec![words.clone()])?;
    let scan = Sink::Scan(Reduction::Sum, Margin::All);
    let ends = reduce(engine, &counts, Element::Integer, (counts.length, 1), scan)?;
    let mut count = [0; 4];
    transfer::read(engine, &ends, &mut [(ends.bytes() - 4, &mut count[..])])?;
    engine.tell_warnings(&ends);
    match u32::from_ne_bytes(count) as usize {
        0 => transfer::zeros(engine, Element::Integer, 0),
        count => engine.defer(Positions { mask, count }.into(), vec![words, ends]),
    }
}

/// `from` is not empty, and each subscript is within it or NA.
pub fn gather(engine: &mut Engine, from: &Value, subscripts: Subscripts) -> Result<Value> {
    let mut builder = Builder::new(subscripts.grid);
    let args = subscripts.at.map(|term| builder.term(term, Element::Integer));
    let input = builder.input(from.clone());
    let step = Step::new(from.element, Action::Gather { input });
    builder.push(step.with([subscripts.height as f64, 0.0]), &args);
    let gathered = builder.defer(engine)?;
    // The next assignment may take the source's buffer, so this must not wait.
    if from.node.is_donor() {
        engine.queue(&gathered)?;
    }
    Ok(gathered)
}

/// `base` with some elements replaced; no element may be named twice.
///
/// R cannot tell us whether the base is still wanted, and a loop over columns must not copy its
/// matrix at each turn. So the first assignment copies, and its result is a *donor*: the next
/// assignment takes its buffer over. If the donor is wanted after all, it is replayed.
pub fn scatter(
    engine: &mut Engine,
    base: &Value,
    subscripts: Subscripts,
    term: Term,
    element: Element,
) -> Result<Value> {
    let mut builder = Builder::new(subscripts.grid);
    if builder.map.positions() == 0 {
        return cast(engine, base, element);
    }
    let at = subscripts.at.map(|term| builder.term(term, Element::Integer));
    builder.term(term, element);
    builder.map.sink = Sink::Scatter { at, height: subscripts.height, length: base.length };
    let can_donate =
        base.node.is_donor() && base.node.recipient().is_none() && base.element == element;
    let mut copy = || broadcast(engine, base.into(), element, (base.length, 1));
    let donor = if can_donate { base.clone() } else { copy()? };
    donor.node.donation.replace(Donation::Offered);
    let operands = builder.inputs.clone();
    engine.epochs.added.bytes += operands.iter().map(|operand| operand.bytes()).sum::<usize>();
    builder.inputs.push(donor.clone());
    let result = builder.defer(engine)?;
    result.node.donation.replace(Donation::Offered);
    donor.node.donation.replace(Donation::To(Rc::downgrade(&result.node)));
    engine.queue(&result)?;
    result.node.hold_for_replay(operands);
    Ok(result)
}
