//! Keeps the device busy while R works with a number that it has waited for.
//!
//! In `B <- B * 0.5 + A; sum(B)`, `B` is fused into the sum and must be stored for the next turn.
//! Once that has been seen twice, its storing is queued behind the sum, which R reads meanwhile.

use crate::graph::{Node, Value};
use crate::plan::Job;
use ops::Operation;
use std::collections::HashMap;
use std::rc::{Rc, Weak};

const MOST_HABITS: usize = 1024;
const LEAST_TIMES: usize = 2;

/// A key for a chain that gives one number, and a place among the nodes that it fuses.
pub type Place = (u64, usize);

#[derive(Default)]
struct Habit {
    place: usize,
    /// How often the node there has been stored afterwards.
    times: usize,
    /// The node that was last stored ahead, and how often that had been used by then.
    last: (Weak<Node>, usize),
}

impl Habit {
    fn was_in_vain(&self) -> bool {
        self.last.0.upgrade().is_some_and(|node| node.uses() == self.last.1)
    }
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
            let habit = self.habits.entry(key).or_default();
            (habit.place, habit.times) = (place, habit.times + 1);
        }
        let (1, Some((first, _))) = (job.result.length, job.chain.fused.first()) else { return };
        let key = job.chain.task.program_key() ^ first.outputs[0].length as u64;
        if self.habits.get(&key).is_some_and(Habit::was_in_vain) {
            self.habits.remove(&key);
        }
        let mut habit = self.habits.get_mut(&key).filter(|habit| habit.times >= LEAST_TIMES);
        for (place, (node, _)) in job.chain.fused.iter().enumerate() {
            match habit.take_if(|habit| habit.place == place) {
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
