//! Decides which tasks make a value exist, and in what order.

use crate::error::Result;
use crate::fusion::{self, Chain};
use crate::value::{Node, Recipe, Value};
use crate::warning::Watch;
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
    /// Whether the base is computed again on the way, and somebody may still want it.
    passes_held_base: bool,
    /// What was fused to make the task.
    pub operations: Vec<Operation>,
    pub watch: Watch,
}

/// What a job does, with or without fusion.
struct Work {
    task: Task,
    inputs: Vec<Rc<Node>>,
    operations: Vec<Operation>,
    watch: Watch,
}

impl Work {
    fn unfused(Recipe { task, inputs, warning, .. }: &Recipe) -> Self {
        let watch = warning.clone().map(|warning| (task.alert_bits() - 1, warning));
        let (task, inputs) = (task.clone(), inputs.clone());
        Self { task, inputs, operations: Vec::new(), watch: Vec::from_iter(watch) }
    }

    fn fused(Chain { map, inputs, operations, watch }: Chain) -> Self {
        Self { task: Task::Map(map), inputs, operations, watch }
    }
}

enum Entry {
    Visit(Rc<Node>),
    Ready(Box<Job>),
}

/// Keeps updates from taking the memory of a base that a later job reads. A replay also leaves the
/// earlier versions of a value that are still held, since reading them all would otherwise replay
/// the whole history for each: the nearest ones, up to `spare_bytes`, and then ever fewer.
fn spare_wanted_bases(jobs: &mut [Job], spare_bytes: usize) {
    let (mut needed_later, mut passed) = (HashSet::new(), 0_usize);
    for job in jobs.iter_mut().rev() {
        needed_later.extend(job.inputs.iter().map(|input| Rc::as_ptr(input.node())));
        let Some(base) = &job.base else { continue };
        job.takes_base &= needed_later.insert(Rc::as_ptr(base.node()));
        if job.passes_held_base {
            passed += 1;
            job.takes_base &= passed * base.bytes() > spare_bytes && !passed.is_power_of_two();
        }
    }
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
        spare_wanted_bases(&mut jobs, self.room() / 16);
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
        let Work { mut task, inputs, operations, watch } =
            chained.unwrap_or_else(|| Work::unfused(recipe));
        if let (Task::Product(product), Place::Device(slot)) = (&mut task, place) {
            if node.consumer.get().is_some_and(|serial| serial != node.serial) {
                self.reused.insert(recipe.task.key());
            }
            product.scratch = self.scratch(slot, product);
        }
        let passes_held_base =
            task.updates() && inputs.last().is_some_and(|base| base.is_held() && !base.exists());
        let mut inputs: Vec<Value> = inputs.iter().map(Value::of).collect();
        let base = task.updates().then(|| inputs.pop()).flatten();
        // In a replay, a base that still exists does so because somebody wants it.
        let is_first = node.consumer.replace(Some(node.serial)).is_none();
        let takes_base = base.as_ref().is_some_and(|base| is_first || !base.exists());
        node.refoldable.set(false);
        let (output, passes_held_base) = (Value::of(node), passes_held_base && !is_first);
        Job { output, task, inputs, base, takes_base, passes_held_base, operations, watch }
    }

    /// A map with whatever can be folded into it.
    fn chain(
        &mut self,
        node: &Rc<Node>,
        map: &Map,
        inputs: &[Rc<Node>],
        place: Place,
        scheduled: &HashSet<*const Node>,
    ) -> Option<Work> {
        if !self.may_fuse(place, map.operation()) {
            return None;
        }
        let is_free = |node: &Rc<Node>| !scheduled.contains(&Rc::as_ptr(node));
        let mut chain = fusion::fuse(node, map, inputs, &mut |node, operation| {
            is_free(node) && self.may_fuse(place, operation)
        });
        let Place::Device(slot) = place else {
            return Some(Work::fused(chain));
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
                return Some(Work { task, inputs, ..Work::fused(chain) });
            }
        }
        Some(Work::fused(chain))
            .filter(|work| !self.slot(slot).health.has_failed_as_chain(&work.task))
    }

    /// An operation that a device has failed at, or is suspected of, stays out of chains.
    fn may_fuse(&mut self, place: Place, operation: Operation) -> bool {
        let Place::Device(slot) = place else { return true };
        !self.slot(slot).health.suspects.contains(&operation)
            && self.detour(slot, operation).is_none_or(|detour| detour.general)
    }
}
