//! Maps: elementwise operations, broadcasts, subscripts, reductions and scans.
//!
//! A map evaluates a formula at every *position* of a grid, and hands the results to a *sink*. The
//! formula is a list of steps. `sum(x * 2)` has three: load `x`, the constant, and multiply.

mod accumulator;
mod check;
mod estimate;
mod evaluator;
mod host;
mod special;
mod table;
mod tally;

use crate::check::Sample;
use crate::selection::WORD_LENGTH;
use crate::trial::Trial;
use crate::{
    Array, Element, HostCall, Kind, Operation, Result, Scalar, Signature, Warning, WarningFlags,
};
use serde::{Deserialize, Serialize};
pub use special::translation;
pub use table::{Accuracy, Missing, Op, Row, Rule};
pub(crate) use {
    accumulator::Accumulator, check::check_position, estimate::Estimate, tally::Tally,
};

/// No formula has more steps, which also bounds a kernel's parameters.
pub const MOST_STEPS: usize = 64;

/// Which element of an input goes with each position of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Broadcast {
    /// It has one for each position, in column-major order.
    Elementwise,
    /// It has one for each row.
    ByRow,
    ByCol,
    Scalar,
    /// It is used over and over, in column-major order, as R recycles a shorter operand.
    Recycled,
}

/// `args` are earlier steps, and `input` one of the map's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    Load {
        input: usize,
        broadcast: Broadcast,
    },
    /// The step's first number.
    Constant,
    /// The first number, plus the second times the index that `Broadcast` gives.
    Sequence(Broadcast),
    /// The element at the row `args[0]` and column `args[1]`, both from 1, of an input with as
    /// many rows as the first number. It is NA if there is no such element.
    Gather {
        input: usize,
    },
    Cast,
    Apply(Op),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub element: Element,
    pub action: Action,
    /// Unused ones repeat the last.
    pub args: [usize; 3],
    /// These reach a kernel as arguments, so they can change without a new build.
    pub numbers: [f64; 2],
}

impl Step {
    pub fn new(element: Element, action: Action) -> Self {
        Self { element, action, args: [0; 3], numbers: [0.0; 2] }
    }

    pub fn with(self, numbers: [f64; 2]) -> Self {
        Self { numbers, ..self }
    }

    pub fn calls_library(&self) -> bool {
        matches!(self.action, Action::Apply(op) if op.calls_library())
    }

    /// Whether it sums a series or the like, and so is long both to compile and to run.
    pub fn is_special(&self) -> bool {
        let Action::Apply(op) = self.action else { return false };
        matches!(op.row().accuracy, Accuracy::Series | Accuracy::LogSeries)
    }

    pub fn arity(&self) -> usize {
        match self.action {
            Action::Gather { .. } => 2,
            Action::Cast => 1,
            Action::Apply(op) => op.row().arity,
            _ => 0,
        }
    }
}

crate::named! {
    /// Each has R's name, where R has one.
    pub enum Reduction {
        Sum = "sum",
        Mean = "mean",
        Prod = "prod",
        Variance = "var",
        /// Its root, which for floats is in range where the variance is not.
        Deviation = "sd",
        /// The root of the squares' sum over one less than their count, as `scale()` has it.
        Scale = "scale",
        Min = "min",
        Max = "max",
        /// These give an index from 1.
        ArgMin = "which.min",
        ArgMax = "which.max",
        LastArgMax = "last which.max",
        /// The index of the maximum, or 0 if some element comes within [`Reduction::NEAR_TIE`] of
        /// the largest one before it. The elements must be taken one by one, in order.
        UntiedArgMax = "max.col",
    }
}

impl Reduction {
    /// As a share of the segment's largest finite size. `max.col()` draws a random number within
    /// 1e-5.
    pub const NEAR_TIE: f64 = 1.0 / 32768.0;

    /// The type in which it takes elements of a type.
    pub fn working_type(self, element: Element) -> Element {
        let needs_reals =
            matches!(self, Self::Mean | Self::Prod | Self::Scale) || self.is_centred();
        if needs_reals { element.real() } else { element }
    }

    /// The type of its result, from its working type.
    pub fn result_type(self, element: Element) -> Element {
        match self {
            _ if self.gives_index() => Element::Integer,
            // Sums of integers are exact, and may be beyond an integer.
            Self::Sum => element.real(),
            _ => element.max(Element::Integer),
        }
    }

    pub fn is_centred(self) -> bool {
        matches!(self, Self::Variance | Self::Deviation)
    }

    pub fn gives_index(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax | Self::LastArgMax | Self::UntiedArgMax)
    }
}

/// A reduction gives one result for each *segment*: the whole grid, each row or each column.
/// The order is that of R's margins 0, 1 and 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Margin {
    All,
    Rows,
    Cols,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reduce {
    pub reduction: Reduction,
    pub margin: Margin,
    pub skip_missing: bool,
}

impl Reduce {
    pub fn all(reduction: Reduction) -> Self {
        Self { reduction, margin: Margin::All, skip_missing: false }
    }
}

/// What becomes of the last step's results.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sink {
    Store,
    Reduce(Reduce),
    /// The reduction of each segment's results up to each position. A segment becomes a column, so
    /// a scan of rows is transposed. A sum of integers is NA where it is beyond an integer.
    Scan(Reduction, Margin),
    /// Logicals become the words of [`selection`](crate::selection).
    Pack,
    /// Each result replaces the element that the steps `at` name, as for [`Action::Gather`], in an
    /// output that has its elements already. No two positions may name the same one.
    Scatter {
        at: [usize; 2],
        height: usize,
        length: usize,
    },
}

impl Sink {
    pub fn reduction(self) -> Option<Reduction> {
        match self {
            Self::Reduce(Reduce { reduction, .. }) | Self::Scan(reduction, _) => Some(reduction),
            Self::Store | Self::Pack | Self::Scatter { .. } => None,
        }
    }

    pub fn margin(self) -> Margin {
        match self {
            Self::Reduce(Reduce { margin, .. }) | Self::Scan(_, margin) => margin,
            Self::Store | Self::Pack | Self::Scatter { .. } => Margin::All,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Map {
    pub rows: usize,
    pub cols: usize,
    pub inputs: Vec<Array>,
    pub steps: Vec<Step>,
    pub sink: Sink,
}

impl Map {
    /// Copies `length` elements, changing their type.
    pub fn cast(from: Element, to: Element, length: usize) -> Self {
        let load = Action::Load { input: 0, broadcast: Broadcast::Elementwise };
        let (inputs, mut steps) = (vec![Array::vector(from, length)], vec![Step::new(from, load)]);
        steps.extend((from != to).then(|| Step::new(to, Action::Cast)));
        Self { rows: length, cols: 1, inputs, steps, sink: Sink::Store }
    }

    pub fn positions(&self) -> usize {
        self.rows * self.cols
    }

    /// The type of the last step.
    pub fn element(&self) -> Element {
        self.steps.last().expect("a formula has a step").element
    }

    /// How many segments a reduction has, and how long each is.
    pub fn segments(&self, margin: Margin) -> (usize, usize) {
        match margin {
            Margin::All => (1, self.positions()),
            Margin::Rows => (self.rows, self.cols),
            Margin::Cols => (self.cols, self.rows),
        }
    }

    pub fn output(&self) -> Array {
        let element = self.element();
        let grid = |element| Array::matrix(element, self.rows, self.cols);
        match self.sink {
            Sink::Store => grid(element),
            Sink::Reduce(Reduce { reduction, margin, .. }) => {
                Array::vector(reduction.result_type(element), self.segments(margin).0)
            }
            Sink::Scan(_, margin) => {
                let (segments, depth) = self.segments(margin);
                Array::matrix(element.max(Element::Integer), depth, segments)
            }
            Sink::Pack => Array::vector(Element::Integer, self.positions().div_ceil(WORD_LENGTH)),
            Sink::Scatter { length, .. } => Array::vector(element, length),
        }
    }

    /// Whether it matters how the positions are arranged in rows and columns.
    pub fn needs_grid(&self) -> bool {
        let by_margin = |step: &Step| match step.action {
            Action::Load { broadcast, .. } | Action::Sequence(broadcast) => {
                matches!(broadcast, Broadcast::ByRow | Broadcast::ByCol)
            }
            _ => false,
        };
        self.steps.iter().any(by_margin) || self.sink.margin() != Margin::All
    }

    /// Whether it only stores, takes no function from a library, and has one type of reals at most.
    pub fn is_interpretable(&self) -> bool {
        let has = |element| self.steps.iter().any(|step| step.element == element);
        matches!(self.sink, Sink::Store | Sink::Scatter { .. })
            && !self.steps.iter().any(Step::calls_library)
            && !(has(Element::Float) && has(Element::Double))
    }

    /// In the units of [`Signature::work`].
    pub fn work(&self) -> f64 {
        let work = |step: &Step| if step.is_special() { 2048 } else { 16 };
        self.positions() as f64 * (64 + self.steps.iter().map(work).sum::<usize>()) as f64
    }

    fn takes_reals(&self, step: &Step) -> bool {
        self.steps[step.args[0]].element.is_real()
    }

    fn makes_na(&self) -> bool {
        let makes = |step: &Step| match step.action {
            Action::Constant => step.numbers[0].is_na(),
            // NaN and overflow both become NA.
            _ if step.element.is_real() => false,
            Action::Cast => self.takes_reals(step),
            Action::Apply(op) => match op.row().rule {
                Rule::Test => op.row().missing != Missing::Own && self.takes_reals(step),
                rule => rule == Rule::Number,
            },
            _ => false,
        };
        let gives_na = |of: Reduce| of.reduction.is_centred() || !self.output().element.is_real();
        matches!(self.sink, Sink::Reduce(of) if gives_na(of))
            || matches!(
                (self.sink, self.element()),
                (Sink::Scan(Reduction::Sum, _), Element::Integer)
            )
            || self.steps.iter().any(makes)
    }

    /// What a step may have to warn of.
    pub fn step_warning(&self, step: &Step) -> Option<Warning> {
        match (step.action, step.element) {
            (Action::Apply(op), element) => match op.row().missing {
                Missing::Warn => Some(Warning::Nan),
                Missing::Overflow if !element.is_real() => Some(Warning::Overflow),
                _ => None,
            },
            (Action::Cast, Element::Integer) if self.takes_reals(step) => {
                Some(Warning::BeyondInteger)
            }
            _ => None,
        }
    }

    pub fn sink_warning(&self) -> Option<Warning> {
        let Sink::Reduce(Reduce { reduction, skip_missing: true, .. }) = self.sink else {
            return None;
        };
        match reduction {
            Reduction::Min if self.element().is_real() => Some(Warning::NoMinimum),
            Reduction::Max if self.element().is_real() => Some(Warning::NoMaximum),
            _ => None,
        }
    }

    /// All that may be warned of, each with its bit in [`WarningFlags`].
    pub fn warnings(&self) -> impl Iterator<Item = (usize, Warning)> {
        let steps = self.steps.iter().enumerate();
        let of_steps = steps.filter_map(|(index, step)| Some((index, self.step_warning(step)?)));
        self.sink_warning().map(|warning| (WarningFlags::SINK, warning)).into_iter().chain(of_steps)
    }

    pub fn widest(&self) -> Element {
        self.steps.iter().map(|step| step.element).max().expect("a formula has a step")
    }

    pub fn kind(&self) -> Kind {
        let steps = self.steps.iter().filter_map(|step| match step.action {
            Action::Apply(op) => Some(op.row().name),
            Action::Gather { .. } => Some("subscript"),
            _ => None,
        });
        let sink = match self.sink {
            Sink::Store => None,
            Sink::Reduce(Reduce { reduction, .. }) => Some(reduction.name()),
            Sink::Scan(Reduction::Sum, _) => Some("cumsum"),
            Sink::Scan(Reduction::Prod, _) => Some("cumprod"),
            Sink::Scan(Reduction::Min, _) => Some("cummin"),
            Sink::Scan(..) => Some("cummax"),
            Sink::Pack => Some("which"),
            Sink::Scatter { .. } => Some("assignment"),
        };
        let (mut names, element) = (steps.chain(sink), self.widest());
        let first = names.next().unwrap_or("copy");
        if names.next().is_some() { Kind::fused(element) } else { Kind::new(first, element) }
    }
}

impl Operation for Map {
    fn signature(&self) -> Signature {
        Signature {
            in_place: matches!(self.sink, Sink::Scatter { .. }),
            makes_na: self.makes_na(),
            calls_library: self.steps.iter().any(Step::calls_library),
            warning_flags: self.warnings().last().map_or(0, |(bit, _)| bit + 1),
            ..Signature::new(self.kind(), self.inputs.clone(), vec![self.output()], self.work())
        }
    }

    /// Sizes and numbers are a kernel's arguments, so they are left out.
    fn program_key(&self) -> u64 {
        // Every task is looked up by this, and a digest takes one long write faster than many.
        let steps = Vec::from_iter(self.steps.iter().map(|step| {
            let action = match step.action {
                Action::Load { input, broadcast } => [0, input, broadcast as usize],
                Action::Constant => [1, 0, 0],
                Action::Sequence(broadcast) => [2, 0, broadcast as usize],
                Action::Gather { input } => [3, input, 0],
                Action::Cast => [4, 0, 0],
                Action::Apply(op) => [5, op as usize, 0],
            };
            let fields = [step.element as usize].into_iter().chain(action).chain(step.args);
            fields.fold(0, |word, field| word << 8 | field as u64)
        }));
        let details = match self.sink {
            Sink::Store | Sink::Pack => [0; 2],
            Sink::Reduce(Reduce { reduction, margin, .. }) | Sink::Scan(reduction, margin) => {
                [reduction as usize, margin as usize]
            }
            Sink::Scatter { at, .. } => at,
        };
        crate::cache::digest(&(steps, std::mem::discriminant(&self.sink), details))
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        host::run(self, call)
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        let multiplies = self.sink.reduction() == Some(Reduction::Prod);
        // Factors are near 1 in size, so that their product stays in range.
        let plain = |trial: &mut Trial, input: usize| match self.inputs[input].element {
            Element::Integer if multiplies => {
                trial.draw(input, |random| [1.0, -1.0, 1.0, 2.0][random.usize(..4)])
            }
            Element::Float | Element::Double if multiplies => trial.draw(input, |random| {
                (0.5 * random.f64() - 0.25).exp() * [1.0, 1.0, -1.0][random.usize(..3)]
            }),
            _ => trial.ordinary(input),
        };
        trial.generate(plain, |trial, input| match self.sink {
            // These may be subscripts, which must not repeat.
            Sink::Scatter { .. } if self.inputs[input].element == Element::Integer => {
                let subscripts = trial.ordinary(input);
                trial.plant(subscripts, &[f64::NA])
            }
            Sink::Store | Sink::Pack | Sink::Scatter { .. } => trial.edges(input),
            Sink::Reduce(_) | Sink::Scan(..) => trial.few_edges(input),
        })
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        check::map(self, sample)
    }
}
