//! Decides which tasks make a value exist, and in what order.

use crate::error::Result;
use crate::fusion::{self, Fused};
use crate::value::{Node, Value};
use crate::{Engine, Place};
use ops::{Operation, Task};
use std::collections::HashSet;
use std::rc::Rc;

/// A value to compute. It holds its inputs, so each lives just until its last use.
pub struct Job {
    pub output: Value,
    pub task: Task,
    pub inputs: Vec<Value>,
    /// What an update starts from.
    pub base: Option<Value>,
    /// Whether the update may take the base's memory over.
    pub takes_base: bool,
    /// What was fused to make the task.
    pub operations: Vec<Operation>,
}

enum Entry {
    Visit(Rc<Node>),
    Ready(Job),
}

impl Engine {
    /// The jobs that end with `root`, inputs first. Histories are long, so this does not recurse.
    pub(crate) fn schedule(&mut self, root: &Value) -> Result<Vec<Job>> {
        let place = self.chosen()?;
        let (mut jobs, mut visited) = (Vec::new(), HashSet::new());
        let mut stack = vec![Entry::Visit(root.node().clone())];
        while let Some(entry) = stack.pop() {
            match entry {
                Entry::Ready(job) => jobs.push(job),
                Entry::Visit(node) if node.exists() || !visited.insert(Rc::as_ptr(&node)) => {}
                Entry::Visit(node) => {
                    let job = self.job(&node, place, &visited);
                    let needed = Vec::from_iter(
                        job.inputs.iter().chain(&job.base).map(|input| input.node().clone()),
                    );
                    stack.push(Entry::Ready(job));
                    stack.extend(needed.into_iter().map(Entry::Visit));
                }
            }
        }
        let mut needed_later = HashSet::new();
        for job in jobs.iter_mut().rev() {
            needed_later.extend(job.inputs.iter().map(|input| Rc::as_ptr(input.node())));
            if let Some(base) = &job.base {
                job.takes_base &= needed_later.insert(Rc::as_ptr(base.node()));
            }
        }
        Ok(jobs)
    }

    fn job(&mut self, node: &Rc<Node>, place: Place, scheduled: &HashSet<*const Node>) -> Job {
        let recipe = node.recipe.borrow();
        let recipe = recipe.as_ref().expect("a value without a host copy has a recipe");
        let fused = match &recipe.task {
            Task::Map(map) if !recipe.task.updates() && self.may_fuse(place, map.operation()) => {
                let mut may_fold = |node: &Rc<Node>, operation| {
                    !scheduled.contains(&Rc::as_ptr(node)) && self.may_fuse(place, operation)
                };
                Some(fusion::fuse(node, map, &recipe.inputs, &mut may_fold)).filter(|fused| {
                    match place {
                        Place::Device(slot) => {
                            !self.slot(slot).health.has_failed_as_chain(&fused.map)
                        }
                        Place::Host => true,
                    }
                })
            }
            _ => None,
        };
        let (task, inputs, operations) = match fused {
            Some(Fused { map, inputs, operations }) => (Task::Map(map), inputs, operations),
            None => (recipe.task.clone(), recipe.inputs.clone(), Vec::new()),
        };
        let mut inputs: Vec<Value> = inputs.iter().map(Value::of).collect();
        let base = task.updates().then(|| inputs.pop()).flatten();
        // In a replay, a base that still exists does so because somebody wants it.
        let is_first = node.consumer.replace(Some(node.serial)).is_none();
        let takes_base = base.as_ref().is_some_and(|base| is_first || !base.exists());
        node.refoldable.set(false);
        Job { output: Value::of(node), task, inputs, base, takes_base, operations }
    }

    /// An operation that a device has failed at, or is suspected of, stays out of chains.
    fn may_fuse(&mut self, place: Place, operation: Operation) -> bool {
        let Place::Device(slot) = place else { return true };
        !self.slot(slot).health.suspects.contains(&operation)
            && self.detour(slot, operation).is_none_or(|detour| detour.general)
    }
}
