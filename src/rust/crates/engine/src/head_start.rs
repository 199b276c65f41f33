//! Keeps the device busy while R works with a number that it has waited for.
//!
//! In `B <- B * 0.5 + A; sum(B)`, `B` is fused into the sum and must be stored for the next turn.
//! Once that has been seen, its storing is queued behind the sum, which R reads meanwhile.

use crate::graph::{Node, Value};
use crate::plan::Job;
use ops::Operation;
use std::collections::HashMap;
use std::rc::{Rc, Weak};

const MOST_HABITS: usize = 1024;

/// The key of a chain that gives one number, and a place among the nodes that it fuses.
pub type Place = (u64, usize);

struct Habit {
    place: usize,
    /// The node that was last stored for it, and how often that had been used by then.
    last: (Weak<Node>, usize),
}

#[derive(Default)]
pub struct HeadStart {
    /// By the chain's key.
    habits: HashMap<u64, Habit>,
    next: Weak<Node>,
}

impl HeadStart {
    /// Follows each job on a device.
    pub fn learn(&mut self, job: &Job) {
        if let Some((key, place)) = job.result.node.fused_at.take() {
            if self.habits.len() == MOST_HABITS {
                self.habits.clear();
            }
            self.habits.insert(key, Habit { place, last: Default::default() });
        }
        if job.result.length > 1 || job.chain.fused.is_empty() {
            return;
        }
        let key = job.chain.task.program_key();
        let was_in_vain = |(node, uses): &(Weak<Node>, usize)| {
            node.upgrade().is_some_and(|node| node.uses() == *uses)
        };
        if self.habits.get(&key).is_some_and(|habit| was_in_vain(&habit.last)) {
            self.habits.remove(&key);
        }
        for (place, (node, _)) in job.chain.fused.iter().enumerate() {
            match self.habits.get_mut(&key).filter(|habit| habit.place == place) {
                Some(habit) => {
                    self.next = Rc::downgrade(node);
                    habit.last = (self.next.clone(), node.uses());
                }
                None => node.fused_at.set(Some((key, place))),
            }
        }
    }

    /// The value to store behind the number that was last queued.
    pub fn take(&mut self) -> Option<Value> {
        let node = std::mem::take(&mut self.next).upgrade();
        node.filter(|node| node.is_held() && node.backlog().is_some()).map(|node| node.value(0))
    }
}
