//! Bounds what a value's history keeps alive and what replaying it would cost.
//!
//! Measuring a history takes a walk over it, so that is done only once an epoch: when a value
//! from an earlier epoch is used. An epoch ends when all work together has added one bound's
//! worth. A value that is past a bound is copied to the host, and its history dropped.

use crate::Engine;
use crate::error::Result;
use crate::value::{Node, Value};
use ops::Task;
use std::collections::HashSet;
use std::rc::Rc;

pub const MOST_NODES: usize = 4096;
pub const MOST_BYTES: usize = 256 << 20;
const MOST_SECONDS: f64 = 10.0;

#[derive(Default)]
struct Load {
    nodes: usize,
    /// Host memory that only the history holds.
    bytes: usize,
    seconds: f64,
}

impl Load {
    fn is_past(&self, most_bytes: usize) -> bool {
        self.nodes >= MOST_NODES || self.bytes >= most_bytes || self.seconds >= MOST_SECONDS
    }
}

#[derive(Default)]
pub struct Clock {
    epoch: u64,
    added: Load,
}

impl Clock {
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn count_node(&mut self) {
        self.added.nodes += 1;
        if self.added.is_past(MOST_BYTES) {
            *self = Self { epoch: self.epoch + 1, added: Load::default() };
        }
    }

    pub fn count_task(&mut self, seconds: f64) {
        self.added.seconds += seconds;
    }

    pub fn count_import(&mut self, bytes: usize) {
        self.added.bytes += bytes;
    }
}

impl Engine {
    pub(crate) fn replay_seconds(&self, task: &Task, slot: usize) -> f64 {
        task.work() / self.slot(slot).info.nominal_speed()
    }

    pub(crate) fn bound_history(&mut self, value: &Value) -> Result<()> {
        if value.epoch.replace(self.clock.epoch) == self.clock.epoch {
            return Ok(());
        }
        // Copying a large value must free more than it takes.
        if self.load_of(value).is_past(MOST_BYTES.max(4 * value.bytes())) {
            self.forget_history(value)?;
        }
        Ok(())
    }

    /// Copies a value to the host, so that it is never computed again.
    pub fn forget_history(&mut self, value: &Value) -> Result<()> {
        self.resilient(|engine| {
            engine.compute(value)?;
            engine.host_copy(value)
        })?;
        self.decide_warnings();
        value.drop_history();
        Ok(())
    }

    fn load_of(&self, value: &Value) -> Load {
        let (mut load, slot) = (Load::default(), value.home());
        let mut visited: HashSet<*const Node> = HashSet::new();
        let mut stack = vec![value.node().clone()];
        while let Some(node) = stack.pop() {
            match &*node.recipe.borrow() {
                Some(recipe) => {
                    load.nodes += 1;
                    load.bytes += recipe.kept.iter().map(|kept| kept.bytes()).sum::<usize>();
                    load.seconds +=
                        slot.map_or(0.0, |slot| self.replay_seconds(&recipe.task, slot));
                    stack.extend(
                        recipe
                            .inputs
                            .iter()
                            .filter(|input| visited.insert(Rc::as_ptr(input)))
                            .cloned(),
                    );
                }
                None if node.is_held() => {}
                None => load.bytes += node.bytes(),
            }
        }
        load
    }
}
