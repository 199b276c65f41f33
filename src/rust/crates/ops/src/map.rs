//! A formula that is evaluated at every place of a grid, and what becomes of its results.

use crate::{Alert, Alerts, Element, Missing, Op, Operation, Rule, Scalar};
use serde::{Deserialize, Serialize};
use std::mem::discriminant;

/// Which element goes with the place at `row`, `col`, the `at`-th in column-major order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Access {
    At,
    Row,
    Col,
    First,
    /// `at`, modulo the input's length.
    Cycle,
}

/// `args` are earlier steps, and `input` one of the map's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Load {
        input: usize,
        access: Access,
    },
    /// The step's first number.
    Constant,
    /// The first number, plus the second times the index that `Access` gives.
    Sequence(Access),
    /// The element at the row `args[0]` and column `args[1]`, both from 1, of an input with as
    /// many rows as the first number. It is NA if there is no such element.
    Pick {
        input: usize,
    },
    Cast,
    Apply(Op),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub element: Element,
    pub action: Action,
    /// Unused places repeat the last.
    pub args: [usize; 3],
    /// These reach a kernel as arguments, so they can change without a new build.
    pub numbers: [f64; 2],
}

impl Step {
    pub fn new(element: Element, action: Action) -> Self {
        Self { element, action, args: [0; 3], numbers: [0.0; 2] }
    }

    pub fn arity(&self) -> usize {
        match self.action {
            Action::Pick { .. } => 2,
            Action::Cast => 1,
            Action::Apply(op) => op.row().arity,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fold {
    Sum,
    Mean,
    Product,
    Variance,
    /// Its root, which for floats is in range where the variance is not.
    Deviation,
    /// The root of the squares' sum over one less than their count, as `scale()` has it.
    Scale,
    Min,
    Max,
    /// These give an index from 1.
    FirstMin,
    FirstMax,
    LastMax,
    /// The index of the maximum, or 0 if some element comes within [`Fold::NEAR_TIE`] of the
    /// largest one before it. The elements must be taken one by one, in order.
    UntiedMax,
}

impl Fold {
    /// As a share of the line's largest finite size. `max.col()` draws a random number within 1e-5.
    pub const NEAR_TIE: f64 = 1.0 / 32768.0;

    pub const ALL: [Self; 12] = [
        Self::Sum,
        Self::Mean,
        Self::Product,
        Self::Variance,
        Self::Deviation,
        Self::Scale,
        Self::Min,
        Self::Max,
        Self::FirstMin,
        Self::FirstMax,
        Self::LastMax,
        Self::UntiedMax,
    ];

    pub fn name(self) -> &'static str {
        [
            "sum",
            "mean",
            "prod",
            "var",
            "sd",
            "scale",
            "min",
            "max",
            "which.min",
            "which.max",
            "last which.max",
            "max.col",
        ][self as usize]
    }

    pub fn needs_reals(self) -> bool {
        matches!(self, Self::Mean | Self::Product | Self::Scale) || self.is_centred()
    }

    pub fn is_centred(self) -> bool {
        matches!(self, Self::Variance | Self::Deviation)
    }

    pub fn gives_index(self) -> bool {
        matches!(self, Self::FirstMin | Self::FirstMax | Self::LastMax | Self::UntiedMax)
    }
}

/// What each result of a reduction stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Margin {
    All,
    Rows,
    Cols,
}

/// What becomes of the last step's results.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sink {
    Store,
    Reduce {
        fold: Fold,
        margin: Margin,
        skip_missing: bool,
    },
    /// The fold of the results up to each place.
    Scan(Fold),
    /// Each result replaces the element that the steps `at` name, as for [`Action::Pick`], in an
    /// output that has its elements already. No two places may name the same one.
    Scatter {
        at: [usize; 2],
        height: usize,
        length: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Map {
    pub rows: usize,
    pub cols: usize,
    /// The type and length of each input.
    pub inputs: Vec<(Element, usize)>,
    pub steps: Vec<Step>,
    pub sink: Sink,
}

impl Map {
    /// Copies `length` elements, changing their type.
    pub fn conversion(from: Element, to: Element, length: usize) -> Self {
        let mut steps = vec![Step::new(from, Action::Load { input: 0, access: Access::At })];
        steps.extend((from != to).then(|| Step::new(to, Action::Cast)));
        Self { rows: length, cols: 1, inputs: vec![(from, length)], steps, sink: Sink::Store }
    }

    pub fn places(&self) -> usize {
        self.rows * self.cols
    }

    /// The type of the last step.
    pub fn element(&self) -> Element {
        self.steps.last().expect("a formula has a step").element
    }

    /// How many lines a reduction has, and how long each is.
    pub fn lines(&self, margin: Margin) -> (usize, usize) {
        match margin {
            Margin::All => (1, self.places()),
            Margin::Rows => (self.rows, self.cols),
            Margin::Cols => (self.cols, self.rows),
        }
    }

    /// How many results the sink makes, and how many places each of them takes in.
    pub fn results(&self) -> (usize, usize) {
        match self.sink {
            Sink::Reduce { margin, .. } => self.lines(margin),
            _ => (self.places(), 1),
        }
    }

    pub fn output(&self) -> (Element, usize) {
        let element = self.element();
        let folded = |fold: Fold| match fold {
            _ if fold.gives_index() => Element::Integer,
            // Sums of integers are exact, and may be beyond an integer.
            Fold::Sum if !element.is_real() => Element::Double,
            _ => element.max(Element::Integer),
        };
        match self.sink {
            Sink::Store => (element, self.places()),
            Sink::Reduce { fold, margin, .. } => (folded(fold), self.lines(margin).0),
            Sink::Scan(Fold::Sum) if element == Element::Logical => {
                (Element::Integer, self.places())
            }
            Sink::Scan(fold) => (folded(fold), self.places()),
            Sink::Scatter { length, .. } => (element, length),
        }
    }

    /// Whether it matters how the places are arranged in rows and columns.
    pub fn needs_grid(&self) -> bool {
        let by_margin = |step: &Step| match step.action {
            Action::Load { access, .. } | Action::Sequence(access) => {
                matches!(access, Access::Row | Access::Col)
            }
            _ => false,
        };
        self.steps.iter().any(by_margin)
            || matches!(self.sink, Sink::Reduce { margin: Margin::Rows | Margin::Cols, .. })
    }

    /// In the units of [`Task::work`](crate::Task::work).
    pub fn work(&self) -> f64 {
        self.places() as f64 * (64 + 16 * self.steps.len()) as f64
    }

    pub fn makes_na(&self) -> bool {
        let makes = |step: &Step| match step.action {
            Action::Constant => step.numbers[0].is_na(),
            // NaN and overflow both become NA.
            _ if step.element.is_real() => false,
            Action::Cast => self.steps[step.args[0]].element.is_real(),
            Action::Apply(op) => match op.row().rule {
                Rule::Test => {
                    op.row().missing != Missing::Own && self.steps[step.args[0]].element.is_real()
                }
                rule => rule == Rule::Number,
            },
            _ => false,
        };
        let folds = matches!(self.sink, Sink::Reduce { fold, .. } if fold.is_centred() || !self.output().0.is_real());
        folds || self.steps.iter().any(makes)
    }

    /// What a step may have to warn of.
    pub fn step_alert(&self, step: &Step) -> Option<Alert> {
        match step.action {
            Action::Apply(op) if op.row().missing == Missing::Warn => Some(Alert::Nan),
            Action::Apply(op) if !step.element.is_real() && op.may_overflow() => {
                Some(Alert::Overflow)
            }
            Action::Cast
                if step.element == Element::Integer
                    && self.steps[step.args[0]].element.is_real() =>
            {
                Some(Alert::BeyondInteger)
            }
            _ => None,
        }
    }

    pub fn sink_alert(&self) -> Option<Alert> {
        let Sink::Reduce { fold, skip_missing: true, .. } = self.sink else { return None };
        match fold {
            Fold::Min if self.element().is_real() => Some(Alert::NoMinimum),
            Fold::Max if self.element().is_real() => Some(Alert::NoMaximum),
            _ => None,
        }
    }

    /// All that may be warned of, each with its bit in [`Alerts`].
    pub fn alerts(&self) -> impl Iterator<Item = (usize, Alert)> {
        let steps = self.steps.iter().enumerate();
        let of_steps = steps.filter_map(|(index, step)| Some((index, self.step_alert(step)?)));
        self.sink_alert().map(|alert| (Alerts::SINK, alert)).into_iter().chain(of_steps)
    }

    pub fn widest(&self) -> Element {
        self.steps.iter().map(|step| step.element).max().expect("a formula has a step")
    }

    pub fn operation(&self) -> Operation {
        let steps = self.steps.iter().filter_map(|step| match step.action {
            Action::Apply(op) => Some(op.row().name),
            Action::Pick { .. } => Some("subscript"),
            _ => None,
        });
        let sink = match self.sink {
            Sink::Store => None,
            Sink::Reduce { fold, .. } => Some(fold.name()),
            Sink::Scan(_) => Some("cumulative function"),
            Sink::Scatter { .. } => Some("assignment"),
        };
        let mut names = steps.chain(sink);
        let first = names.next().unwrap_or("copy");
        Operation {
            name: if names.next().is_some() { Operation::CHAIN } else { first },
            element: self.widest(),
        }
    }

    /// Equal for maps that differ only in sizes and numbers, which one program serves.
    pub fn structure(&self) -> u64 {
        let steps: Vec<_> =
            self.steps.iter().map(|step| (step.element, step.action, step.args)).collect();
        let details = match self.sink {
            Sink::Store => [0; 2],
            Sink::Reduce { fold, margin, .. } => [fold as usize, margin as usize],
            Sink::Scan(fold) => [fold as usize, 0],
            Sink::Scatter { at, .. } => at,
        };
        crate::cache::digest(&(steps, discriminant(&self.sink), details))
    }
}
