//! Warnings about values, such as "NaNs produced". Whether there is one is known only when the
//! work is done, so each operation that may warn gets a [`Warning`], which the task that computes
//! it decides. A value answers for those of its whole history, and each is told once.

use crate::Engine;
use crate::error::{Notice, NoticeKind, Result};
use crate::value::{Node, Value};
use ops::{Action, Alert, Alerts, Map, Sink, Task};
use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;

/// R itself keeps no more.
const MOST_KEPT: usize = 50;

/// What the caller's handlers would make of a warning from the operation that is being called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Regard {
    Ignored,
    /// It would end the caller's work, so the call must wait until it is known.
    AtOnce,
    Later,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Undecided,
    Raised,
    /// Code that cannot warn has read the value.
    Overdue,
    /// There was none, or it has been told.
    Over,
}

pub struct Warning {
    alert: Alert,
    /// R's name for the operation.
    function: &'static str,
    state: Cell<State>,
}

/// The warnings that a task decides, each with its bit of the task's alerts.
pub type Watch = Vec<(usize, Rc<Warning>)>;

pub fn decide(watch: &Watch, alerts: Alerts) {
    for (bit, warning) in watch.iter().filter(|(_, warning)| warning.is(State::Undecided)) {
        warning.state.set(if alerts.has(*bit) { State::Raised } else { State::Over });
    }
}

impl Warning {
    /// For a map of one operation.
    fn of(map: &Map) -> Option<Self> {
        let (index, alert) = map.alerts().last()?;
        let function = match (map.steps[index].action, map.sink) {
            (Action::Apply(op), _) => op.row().name,
            (_, Sink::Reduce { fold, .. }) => fold.name(),
            _ => "as.integer",
        };
        Some(Self { alert, function, state: Cell::new(State::Undecided) })
    }

    fn is(&self, state: State) -> bool {
        self.state.get() == state
    }

    fn tell(&self, function: Option<&'static str>) -> Option<Notice> {
        (self.is(State::Raised) || self.is(State::Overdue)).then(|| {
            self.state.set(State::Over);
            Notice { kind: NoticeKind::Value, message: self.alert.message().into(), function }
        })
    }
}

impl Node {
    /// The warnings of this node and of its history that are not over, the earliest first.
    pub(crate) fn open_warnings(self: &Rc<Self>) -> Vec<Rc<Warning>> {
        let (mut nodes, mut visited) = (Vec::new(), HashSet::new());
        let mut stack = Vec::from_iter(self.may_warn.get().then(|| self.clone()));
        while let Some(node) = stack.pop() {
            if let Some(recipe) = &*node.recipe.borrow() {
                let inputs = recipe.inputs.iter().filter(|input| input.may_warn.get());
                stack.extend(inputs.filter(|input| visited.insert(Rc::as_ptr(input))).cloned());
            }
            nodes.push(node);
        }
        nodes.sort_by_key(|node| node.serial);
        let (mut open, mut seen) = (Vec::new(), HashSet::new());
        for node in &nodes {
            let own = node.recipe.borrow().as_ref().and_then(|recipe| recipe.warning.clone());
            let all = node.inherited.borrow().iter().cloned().chain(own).collect::<Vec<_>>();
            let is_open = |warning: &Rc<Warning>| !warning.is(State::Over);
            open.extend(all.into_iter().filter(is_open).filter(|one| seen.insert(Rc::as_ptr(one))));
            // The next search need not come this far.
            if open.is_empty() {
                node.may_warn.set(false);
                node.inherited.take();
            }
        }
        open
    }

    /// Takes over the warnings of a history that is about to be dropped.
    pub(crate) fn inherit_warnings(self: &Rc<Self>) {
        let mut raised = 0;
        let mut open = self.open_warnings();
        open.retain(|warning| {
            raised += usize::from(!warning.is(State::Undecided));
            warning.is(State::Undecided) || raised <= MOST_KEPT
        });
        self.inherited.replace(open);
    }
}

impl Engine {
    /// A value that is computed when it is first needed, or now if a handler waits for its warning.
    pub(crate) fn defer_map(&mut self, map: Map, inputs: Vec<Value>) -> Result<Value> {
        let warning = Warning::of(&map).map(Rc::new);
        let value = self.defer(Task::Map(map), inputs)?;
        let Some(warning) = warning else { return Ok(value) };
        let regard = self.caller.regard_for_warnings()?;
        if regard != Regard::Ignored {
            value.may_warn.set(true);
            value.recipe.borrow_mut().as_mut().expect("it was just deferred").warning =
                Some(warning.clone());
        }
        if regard == Regard::AtOnce {
            self.synchronize(std::slice::from_ref(&value))?;
            self.decide_warnings();
            self.notices.extend(warning.tell(None));
        }
        Ok(value)
    }

    /// Takes in what the devices have reported.
    pub(crate) fn decide_warnings(&mut self) {
        let slots = self.roster.iter_mut().flat_map(|roster| &mut roster.slots);
        for connection in slots.filter_map(|slot| slot.connection.as_mut()) {
            for alerts in connection.device.take_alerts() {
                decide(&connection.watches.pop_front().expect("each report has its task"), alerts);
            }
        }
    }

    /// Tells the user the warnings of a value that has just been read.
    pub fn tell_warnings(&mut self, value: &Value) {
        self.decide_warnings();
        let open = value.node().open_warnings();
        let told = open.iter().filter_map(|warning| warning.tell(Some(warning.function)));
        self.notices.extend(Vec::from_iter(told).into_iter().take(MOST_KEPT));
    }

    /// Keeps the warnings of a value that has been read by code that cannot warn.
    pub fn postpone_warnings(&mut self, value: &Value) {
        self.decide_warnings();
        self.overdue.retain(|warning| warning.is(State::Overdue));
        for warning in value.node().open_warnings() {
            if warning.is(State::Raised) && self.overdue.len() < MOST_KEPT {
                warning.state.set(State::Overdue);
                self.overdue.push(warning);
            }
        }
    }

    /// Tells the postponed warnings of a value that is being used or, without one, all of them.
    pub fn tell_postponed_warnings(&mut self, value: Option<&Value>) {
        self.overdue.retain(|warning| warning.is(State::Overdue));
        if self.overdue.is_empty() {
            return;
        }
        let open = value.map_or_else(|| self.overdue.clone(), |value| value.node().open_warnings());
        let overdue = open.iter().filter(|warning| warning.is(State::Overdue));
        self.notices.extend(overdue.filter_map(|warning| warning.tell(Some(warning.function))));
    }
}
