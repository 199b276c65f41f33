//! Has programs built in other processes, so that R need not wait for the compiler. Meanwhile a
//! task runs in a [`Provisional`] form, which the planner chooses.
//!
//! Every builder gets every order, and passes over what another has built or begun. Builders decide
//! nothing: a worker proves each program that it loads, and builds for itself what they fail to.

use crate::devices::{Devices, KnownDevice};
use crate::error::{Attempt, DeviceId};
use ops::factor::Cholesky;
use ops::gemm::Gemm;
use ops::map::{Action, Map, Margin, Op, Reduce, Reduction, Sink, Step};
use ops::provisional::Provisional;
use ops::transpose::Transpose;
use ops::{Builder, DeviceKind, DeviceSettings, Element, Operation, Splitting, Task};
use std::collections::HashSet;
use std::time::{Duration, Instant};

/// Each builder is worth its start for about so many programs.
const ORDERS_EACH: usize = 3;
const MOST_BUILDERS: usize = 4;
const LIKELY: &str = "the likely programs are built";

struct Order {
    task: Task,
    key: u64,
    /// Whether some builder has dealt with it since the worker last looked for its programs.
    is_worth_asking: bool,
}

struct Hired {
    builder: Box<dyn Builder>,
    /// The number of its first order, and how many it has dealt with.
    first: usize,
    answered: usize,
}

#[derive(Default)]
pub struct Builders {
    device: Option<DeviceId>,
    hired: Vec<Hired>,
    /// Those that some builder has yet to deal with, and how many came before them.
    orders: Vec<Order>,
    settled: usize,
    /// The keys of all orders so far.
    ordered: HashSet<u64>,
    last_answer: Option<Instant>,
    /// The devices and types whose [`likely_tasks`] have been seen to, and those that are under way.
    anticipated: Vec<u64>,
    unfinished: Vec<u64>,
}

impl Devices {
    /// By default not where that would take cores from the kernels or from other forks, nor in a
    /// profile, which is to show a script's own kernels. After a fault, nothing may blur the blame.
    pub(crate) fn builds_in_background(&self, id: DeviceId) -> bool {
        let KnownDevice { info, health, .. } = &self.known[id];
        let is_card = info.kind != DeviceKind::Cpu && !info.emulates_groups;
        let by_default = is_card && !self.is_forked && !self.profile.is_on;
        self.options.background.unwrap_or(by_default) && !health.is_careful()
    }

    /// Takes a task whose programs the worker has not found, and tells whether they may still come.
    pub(crate) fn order(&mut self, id: DeviceId, task: &Task) -> bool {
        // A builder must not time anything, since the device is busy.
        let settings =
            DeviceSettings { profile: false, splitting: Splitting::Off, ..self.settings(id) };
        let KnownDevice { address, info, .. } = &self.known[id];
        // Each takes a core, and a context on the device.
        let most =
            (ops::parallel::threads() / 2).min(info.memory / (1 << 30) / 4).clamp(1, MOST_BUILDERS);
        let hire =
            |count| (count < most).then(|| self.drivers.open_builder(*address, &settings).ok())?;
        self.builders.order(id, task, hire)
    }

    /// Orders the [`likely_tasks`] for data of a type, unless some process has had them all built.
    pub(crate) fn anticipate(&mut self, id: DeviceId, element: Element) -> Attempt<()> {
        let info = &self.known[id].info;
        if !element.is_real() || info.emulates_groups || !self.builds_in_background(id) {
            return Ok(());
        }
        let key = info.fingerprint.wrapping_add(element as u64);
        if !self.builders.anticipated.contains(&key) {
            self.builders.anticipated.push(key);
            if self.cache.load::<()>(&(key, LIKELY)).is_none() {
                // Contexts that start together all take as long as their sum.
                self.open(id)?.finish()?;
                likely_tasks(element).iter().for_each(|task| _ = self.order(id, task));
                self.builders.unfinished.push(key);
            }
        }
        Ok(())
    }

    pub(crate) fn poll_builders(&mut self) {
        self.builders.poll(self.options.timeout);
        if self.builders.orders.is_empty() {
            self.builders
                .unfinished
                .drain(..)
                .for_each(|key| self.cache.store(&(key, LIKELY), &()));
        }
    }
}

impl Builders {
    fn find(&self, id: DeviceId, task: &Task) -> Option<usize> {
        let key =
            (!self.orders.is_empty() && self.device == Some(id)).then(|| task.program_key())?;
        self.orders.iter().position(|order| order.key == key)
    }

    /// Whether a task's programs are known not to be there yet.
    pub fn is_building(&self, id: DeviceId, task: &Task) -> bool {
        self.find(id, task).is_some_and(|at| !self.orders[at].is_worth_asking)
    }

    /// The worker has built them itself.
    pub fn note_built(&mut self, id: DeviceId, task: &Task) {
        self.find(id, task).inspect(|&at| self.orders[at].is_worth_asking = true);
    }

    pub fn has_ordered(&self, id: DeviceId, task: &Task) -> bool {
        self.device == Some(id) && self.ordered.contains(&task.program_key())
    }

    /// `hire` is given the number of builders so far.
    fn order(
        &mut self,
        id: DeviceId,
        task: &Task,
        hire: impl FnOnce(usize) -> Option<Box<dyn Builder>>,
    ) -> bool {
        if self.device.replace(id).is_some_and(|before| before != id) {
            *self = Self { device: Some(id), ..Self::default() };
        }
        let key = task.program_key();
        if !self.ordered.insert(key) {
            let order = self.orders.iter_mut().find(|order| order.key == key);
            return order.map(|order| order.is_worth_asking = false).is_some();
        }
        if self.orders.is_empty() {
            self.last_answer = Some(Instant::now());
        }
        self.hired.iter_mut().for_each(|hired| hired.builder.order(task));
        self.orders.push(Order { task: task.clone(), key, is_worth_asking: false });
        if self.orders.len() > ORDERS_EACH * self.hired.len() {
            if let Some(mut builder) = hire(self.hired.len()) {
                self.orders.iter().for_each(|order| builder.order(&order.task));
                self.hired.push(Hired { builder, first: self.settled, answered: 0 });
            }
        }
        !self.hired.is_empty()
    }

    /// Takes in the builders' answers. Those that stay silent for `timeout` are ended.
    fn poll(&mut self, timeout: Duration) {
        let Self { hired, orders, settled, last_answer, .. } = self;
        if !orders.is_empty() && last_answer.is_some_and(|time| time.elapsed() > timeout) {
            hired.clear();
        }
        hired.retain_mut(|Hired { builder, first, answered }| {
            let Some(count) = builder.answered() else { return false };
            let count = count.min(*settled + orders.len() - *first);
            for number in *first + std::mem::replace(answered, count)..*first + count {
                orders[number - *settled].is_worth_asking = true;
                *last_answer = Some(Instant::now());
            }
            true
        });
        let reached = hired.iter().map(|hired| hired.first + hired.answered - *settled).min();
        *settled += orders.drain(..reached.unwrap_or(usize::MAX).min(orders.len())).len();
    }
}

/// Tasks whose programs most scripts need, in their own form or a provisional one. The first takes
/// longest, and the others follow by how early a script tends to need them.
fn likely_tasks(element: Element) -> Vec<Task> {
    use {Margin::*, Reduction::*};
    const N: usize = 1024;
    let (copy, square) = (Map::cast(element, element, N), Gemm::new(element, N, N, N));
    let provisional = |task: Task| Task::from(Provisional(Box::new(task)));
    let reduce = |element, (reduction, margin)| {
        let sink = Sink::Reduce(Reduce { reduction, margin, skip_missing: false });
        Task::from(Map { sink, ..Map::cast(element, element, N) })
    };
    let apply = |op| {
        let steps = vec![copy.steps[0], Step::new(element, Action::Apply(op))];
        Task::from(Map { steps, ..copy.clone() })
    };
    let product = |[transpose_a, transpose_b]: [bool; 2]| {
        provisional(Gemm { transpose_a, transpose_b, ..square }.into())
    };
    let mut tasks =
        Vec::from([Cholesky { element, n: N }.into(), copy.clone().into()].map(provisional));
    tasks.extend([(Sum, Cols), (Sum, Rows), (Mean, Cols)].map(|of| reduce(element, of)));
    tasks.extend([[true, false], [false, false], [false, true]].map(product));
    tasks.extend([false, true].map(|transpose_a| Task::from(Gemm { n: 1, transpose_a, ..square })));
    tasks.extend([Op::Exp, Op::Log].map(apply));
    tasks.push(Transpose { element, rows: N, cols: N }.into());
    tasks.extend([Scale, Max, Min].map(|of| reduce(element, (of, Cols))));
    tasks.extend([Sum, Min].map(|of| reduce(Element::Logical, (of, Cols))));
    tasks
}
