//! Bounds what a value's history keeps alive and what replaying it would cost.
//!
//! Measuring a history takes a walk over it, so that is done only once an *epoch*: when a value
//! from an earlier epoch is used. An epoch ends when all work together has added one bound's
//! worth. A value that is past a bound becomes a checkpoint.

use crate::devices::Devices;
use crate::graph::{Life, Value};

pub const MOST_NODES: usize = 4096;
pub const MOST_BYTES: usize = 256 << 20;
const MOST_SECONDS: f64 = 10.0;

#[derive(Default)]
pub struct Cost {
    nodes: usize,
    /// Host memory that only the history holds.
    pub bytes: usize,
    pub seconds: f64,
}

impl Cost {
    fn is_past(&self, most_bytes: usize) -> bool {
        self.nodes >= MOST_NODES || self.bytes >= most_bytes || self.seconds >= MOST_SECONDS
    }
}

#[derive(Default)]
pub struct Epochs {
    pub current: u64,
    /// By all work of this epoch.
    pub added: Cost,
}

impl Epochs {
    pub fn count_node(&mut self) {
        self.added.nodes += 1;
        if self.added.is_past(MOST_BYTES) {
            *self = Self { current: self.current + 1, added: Cost::default() };
        }
    }

    /// Whether a value that is being used must become a checkpoint.
    pub fn is_due(&self, value: &Value, devices: &Devices) -> bool {
        if value.node.epoch.replace(self.current) == self.current {
            return false;
        }
        let speed =
            value.device().map_or(f64::INFINITY, |id| devices.known[id].info.nominal_speed());
        let mut cost = Cost::default();
        for node in value.node.history(|_| true) {
            if let Life::Computed { held, .. } = &*node.life.borrow() {
                cost.bytes += held.iter().map(|value| value.bytes()).sum::<usize>();
            }
            if let Some(recipe) = node.recipe() {
                cost.nodes += 1;
                cost.seconds += recipe.signature.work / speed;
            } else if !node.is_held() {
                cost.bytes += node.outputs.iter().map(|output| output.bytes()).sum::<usize>();
            }
        }
        // Copying a large value must free more than it takes.
        cost.is_past(MOST_BYTES.max(4 * value.bytes()))
    }
}
