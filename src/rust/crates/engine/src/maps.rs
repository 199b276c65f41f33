//! Elementwise operations, reductions and subscripts, each as a map of one operation.

use crate::error::Result;
use crate::{Engine, Value};
use ops::{Access, Action, Element, Fold, Map, Margin, Op, Scalar, Sink, Step};
use std::rc::Rc;

/// Rows and columns.
pub type Grid = (usize, usize);

/// What stands at each place of a grid.
#[derive(Clone)]
pub enum Term {
    Number(f64),
    Value(Value, Access),
    /// Integers: a start and a stride, by place, row or column.
    Sequence(Access, [f64; 2]),
}

/// Elements of a matrix with `height` rows, by their row and column from 1.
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

    fn push(
        &mut self,
        element: Element,
        action: Action,
        args: &[usize],
        numbers: [f64; 2],
    ) -> usize {
        let args = [0, 1, 2].map(|at| args.get(at).or(args.last()).copied().unwrap_or_default());
        self.map.steps.push(Step { element, action, args, numbers });
        self.map.steps.len() - 1
    }

    fn input(&mut self, value: Value) -> usize {
        self.map.inputs.push((value.element, value.length));
        self.inputs.push(value);
        self.inputs.len() - 1
    }

    /// The step that has a term as an `element`. A number must be one that the type can round.
    fn term(&mut self, term: Term, element: Element) -> usize {
        let place = match term {
            Term::Number(number) => {
                let number = match element {
                    Element::Logical if number.is_nan() => f64::NA,
                    Element::Logical => f64::from(number != 0.0),
                    _ => ops::with_scalar!(element, T => T::from_double(number).to_double()),
                };
                self.push(element, Action::Constant, &[], [number, 0.0])
            }
            Term::Value(value, access) => {
                let own = value.element;
                let input = self.input(value);
                self.push(own, Action::Load { input, access }, &[], [0.0; 2])
            }
            Term::Sequence(access, numbers) => {
                self.push(Element::Integer, Action::Sequence(access), &[], numbers)
            }
        };
        match self.map.steps[place].element {
            own if own == element => place,
            _ => self.push(element, Action::Cast, &[place], [0.0; 2]),
        }
    }
}

impl Engine {
    fn wait(&mut self, Builder { map, inputs }: Builder) -> Result<Value> {
        if map.places() == 0 { self.zeros(map.element(), 0) } else { self.defer_map(map, inputs) }
    }

    /// `common` is the operands' common type.
    pub fn apply(
        &mut self,
        op: Op,
        common: Element,
        terms: Vec<Term>,
        grid: Grid,
    ) -> Result<Value> {
        let (mut builder, (types, result)) = (Builder::new(grid), op.types(common));
        let args: Vec<_> = terms
            .into_iter()
            .zip(types)
            .map(|(term, element)| builder.term(term, element))
            .collect();
        builder.push(result, Action::Apply(op), &args, [0.0; 2]);
        self.wait(builder)
    }

    /// A term at every place of a grid. It is stored only if something cannot fold it in.
    pub fn spread(&mut self, term: Term, element: Element, grid: Grid) -> Result<Value> {
        let mut builder = Builder::new(grid);
        builder.term(term, element);
        self.wait(builder)
    }

    pub fn convert(&mut self, value: &Value, to: Element) -> Result<Value> {
        if value.element == to {
            return Ok(value.clone());
        }
        self.spread(Term::Value(value.clone(), Access::At), to, (value.length, 1))
    }

    /// Queues a fold of a value that is not empty.
    fn fold(&mut self, value: &Value, grid: Grid, fold: Fold, sink: Sink) -> Result<Value> {
        let mut builder = Builder::new(grid);
        let element = if fold.needs_reals() && !value.element.is_real() {
            Element::Double
        } else {
            value.element
        };
        builder.term(Term::Value(value.clone(), Access::At), element);
        builder.map.sink = sink;
        let result = self.wait(builder)?;
        self.queue(result)
    }

    pub fn reduce(
        &mut self,
        value: &Value,
        grid: Grid,
        fold: Fold,
        margin: Margin,
        skip_missing: bool,
    ) -> Result<Value> {
        self.fold(value, grid, fold, Sink::Reduce { fold, margin, skip_missing })
    }

    pub fn scan(&mut self, value: &Value, fold: Fold) -> Result<Value> {
        self.fold(value, (value.length, 1), fold, Sink::Scan(fold))
    }

    /// `from` is not empty, and each subscript is within it or NA.
    pub fn pick(&mut self, from: &Value, subscripts: Subscripts) -> Result<Value> {
        let mut builder = Builder::new(subscripts.grid);
        let args = subscripts.at.map(|term| builder.term(term, Element::Integer));
        let input = builder.input(from.clone());
        builder.push(from.element, Action::Pick { input }, &args, [subscripts.height as f64, 0.0]);
        let picked = self.wait(builder)?;
        // The next assignment may take the source's memory, so this must not wait.
        if from.lendable.get() { self.queue(picked) } else { Ok(picked) }
    }

    /// `base` with some elements replaced; no element may be named twice.
    ///
    /// The first assignment copies. Its result is *lendable*: the next one takes its memory over,
    /// and if it is wanted after all, it is computed again from its history.
    pub fn assign(
        &mut self,
        base: &Value,
        subscripts: Subscripts,
        term: Term,
        element: Element,
    ) -> Result<Value> {
        let mut builder = Builder::new(subscripts.grid);
        if builder.map.places() == 0 {
            return self.convert(base, element);
        }
        let at = subscripts.at.map(|term| builder.term(term, Element::Integer));
        builder.term(term, element);
        builder.map.sink = Sink::Scatter { at, height: subscripts.height, length: base.length };
        let is_spent = base.heir.borrow().strong_count() > 0;
        let own = if base.lendable.get() && !is_spent && base.element == element {
            base.clone()
        } else {
            self.spread(Term::Value(base.clone(), Access::At), element, (base.length, 1))?
        };
        own.lendable.set(true);
        let kept = builder.inputs.clone();
        self.clock.count_import(kept.iter().map(|input| input.bytes()).sum());
        builder.inputs.push(own.clone());
        let result = self.wait(builder)?;
        result.lendable.set(true);
        own.heir.replace(Rc::downgrade(result.node()));
        let result = self.queue(result)?;
        result.keep(kept);
        Ok(result)
    }
}
