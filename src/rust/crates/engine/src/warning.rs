//! Warnings about values, such as "NaNs produced". Whether there is one is known only when the
//! work is done. So each operation that may warn gets a [`DeferredWarning`], which the task that
//! computes it decides. A value answers for those of its whole history, and each is told once.

use crate::error::{Notice, NoticeKind};
use ops::map::{Action, Map, Reduce, Sink};
use ops::{Warning, WarningFlags};
use std::cell::Cell;
use std::rc::Rc;

/// R itself keeps no more.
const MOST_KEPT: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Undecided,
    Raised,
    /// Code that cannot warn has read the value.
    Postponed,
    /// There was none, or it has been told.
    Over,
}

pub struct DeferredWarning {
    warning: Warning,
    /// R's name for the operation.
    function: &'static str,
    state: Cell<State>,
}

type Warnings = Vec<Rc<DeferredWarning>>;

/// The warnings that a task decides, each with the number of its flag.
pub type Watched = Vec<(usize, Rc<DeferredWarning>)>;

pub fn decide(watched: &Watched, flags: WarningFlags) {
    for (flag, warning) in watched.iter().filter(|(_, warning)| warning.is(State::Undecided)) {
        warning.state.set(if flags.has(*flag) { State::Raised } else { State::Over });
    }
}

impl DeferredWarning {
    /// For a map of one operation.
    pub fn of(map: &Map) -> Option<Rc<Self>> {
        let (index, warning) = map.warnings().last()?;
        let function = match (map.steps[index].action, map.sink) {
            (Action::Apply(op), _) => op.row().name,
            (_, Sink::Reduce(Reduce { reduction, .. })) => reduction.name(),
            _ => "as.integer",
        };
        Some(Rc::new(Self { warning, function, state: Cell::new(State::Undecided) }))
    }

    fn is(&self, state: State) -> bool {
        self.state.get() == state
    }

    pub fn is_open(&self) -> bool {
        !self.is(State::Over)
    }

    /// The notice, if it has been raised and not yet told.
    pub fn tell(&self) -> Option<Notice> {
        (self.is(State::Raised) || self.is(State::Postponed)).then(|| {
            self.state.set(State::Over);
            let message = self.warning.name().into();
            Notice { kind: NoticeKind::Value, message, function: Some(self.function) }
        })
    }
}

/// Tells all, and gives the notices that R would keep.
pub fn tell(warnings: &[Rc<DeferredWarning>]) -> Vec<Notice> {
    let mut notices = Vec::from_iter(warnings.iter().filter_map(|warning| warning.tell()));
    notices.truncate(MOST_KEPT);
    notices
}

pub fn worth_keeping(mut open: Warnings) -> Warnings {
    let mut raised = 0;
    open.retain(|warning| {
        raised += usize::from(!warning.is(State::Undecided));
        warning.is(State::Undecided) || raised <= MOST_KEPT
    });
    open
}

/// The warnings of values that have been read by code that cannot warn.
#[derive(Default)]
pub struct Postponed(Warnings);

impl Postponed {
    pub fn add(&mut self, open: Warnings) {
        self.0.retain(|warning| warning.is(State::Postponed));
        for warning in open {
            if warning.is(State::Raised) && self.0.len() < MOST_KEPT {
                warning.state.set(State::Postponed);
                self.0.push(warning);
            }
        }
    }

    /// Tells those that `among` gives or, without it, all of them.
    pub fn tell(&mut self, among: Option<impl FnOnce() -> Warnings>) -> Vec<Notice> {
        self.0.retain(|warning| warning.is(State::Postponed));
        let mut due =
            among.filter(|_| !self.0.is_empty()).map_or_else(|| self.0.clone(), |among| among());
        due.retain(|warning| warning.is(State::Postponed));
        tell(&due)
    }
}
