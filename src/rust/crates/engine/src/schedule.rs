//! Decides which tasks make a value exist, and in what order.

use crate::error::Result;
use crate::fusion;
use crate::value::{Node, Value};
use crate::{Engine, Place};
use ops::{Map, Operation, Product, Task};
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
    Ready(Box<Job>),
}

impl Engine {
    /// The jobs that end with `root`, inputs first. Histories are long, so this does not recurse.
    pub(crate) fn schedule(&mut self, root: &Value) -> Result<Vec<Job>> {
        let place = self.chosen()?;
        let (mut jobs, mut visited) = (Vec::new(), HashSet::new());
        let mut stack = vec![Entry::Visit(root.node().clone())];
        while let Some(entry) = stack.pop() {
            match entry {
                Entry::Ready(job) => jobs.push(*job),
                Entry::Visit(node) if node.exists() || !visited.insert(Rc::as_ptr(&node)) => {}
                Entry::Visit(node) => {
                    let job = self.job(&node, place, &visited);
                    let needed = Vec::from_iter(
                        job.inputs.iter().chain(&job.base).map(|input| input.node().clone()),
                    );
                    stack.push(Entry::Ready(Box::new(job)));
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
        let chained = match &recipe.task {
            Task::Map(map) if !recipe.task.updates() => {
                self.chain(node, map, &recipe.inputs, place, scheduled)
            }
            _ => None,
        };
        let (mut task, inputs, operations) =
            chained.unwrap_or_else(|| (recipe.task.clone(), recipe.inputs.clone(), Vec::new()));
        if let (Task::Product(product), Place::Device(slot)) = (&mut task, place) {
            if node.consumer.get().is_some_and(|serial| serial != node.serial) {
                self.reused.insert(recipe.task.key());
            }
            product.scratch = self.scratch(slot, product);
        }
        let mut inputs: Vec<Value> = inputs.iter().map(Value::of).collect();
        let base = task.updates().then(|| inputs.pop()).flatten();
        // In a replay, a base that still exists does so because somebody wants it.
        let is_first = node.consumer.replace(Some(node.serial)).is_none();
        let takes_base = base.as_ref().is_some_and(|base| is_first || !base.exists());
        node.refoldable.set(false);
        Job { output: Value::of(node), task, inputs, base, takes_base, operations }
    }

    /// A map with whatever can be folded into it: the task, its inputs and its operations.
    fn chain(
        &mut self,
        node: &Rc<Node>,
        map: &Map,
        inputs: &[Rc<Node>],
        place: Place,
        scheduled: &HashSet<*const Node>,
    ) -> Option<(Task, Vec<Rc<Node>>, Vec<Operation>)> {
        if !self.may_fuse(place, map.operation()) {
            return None;
        }
        let is_free = |node: &Rc<Node>| !scheduled.contains(&Rc::as_ptr(node));
        let mut chain = fusion::fuse(node, map, inputs, &mut |node, operation| {
            is_free(node) && self.may_fuse(place, operation)
        });
        let Place::Device(slot) = place else {
            return Some((Task::Map(chain.map), chain.inputs, chain.operations));
        };
        // In a replay, products that were queued at once are missing too.
        let is_waiting = |node: &Rc<Node>| is_free(node) && node.backlog.get().0 > 0;
        if let Some((task, inputs, product)) = chain.with_product(is_waiting) {
            let multiplying = Task::Product(Product::new(product.element, 1, 1, 1)).operation();
            let fits = self.fits(slot, &Vec::from_iter(inputs.iter().map(Value::of)), &task);
            if fits
                && self.may_fuse(place, multiplying)
                && !self.slot(slot).health.has_failed_as_chain(&task)
            {
                product.consumer.set(Some(node.serial));
                chain.operations.push(multiplying);
                return Some((task, inputs, chain.operations));
            }
        }
        let task = Task::Map(chain.map);
        (!self.slot(slot).health.has_failed_as_chain(&task)).then_some((
            task,
            chain.inputs,
            chain.operations,
        ))
    }

    /// An operation that a device has failed at, or is suspected of, stays out of chains.
    fn may_fuse(&mut self, place: Place, operation: Operation) -> bool {
        let Place::Device(slot) = place else { return true };
        !self.slot(slot).health.suspects.contains(&operation)
            && self.detour(slot, operation).is_none_or(|detour| detour.general)
    }
}
