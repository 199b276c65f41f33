//! Holds the parts, and takes a value through them: graph, plan, run, and again after a fault.

mod settings;
mod upkeep;

use crate::caller::{Caller, WarningHandling};
use crate::choice::{Choice, Fallback, Target};
use crate::devices::Devices;
use crate::error::{Attempt, DeviceId, Error, ErrorKind, Failure, Notice, NoticeKind, Result};
use crate::graph::{self, Backlog, Edge, HostCopy, Life, Node, Output, Recipe, Value};
use crate::head_start::HeadStart;
use crate::history::Epochs;
use crate::memory::Memory;
use crate::origin::Origin;
use crate::plan::plan;
use crate::profile::Profile;
use crate::recovery::{self, Recovery};
use crate::run::run;
use crate::sandbox::Sandbox;
use crate::storage::Storage;
use crate::warning::{self, DeferredWarning, Postponed};
use ops::cache::Cache;
use ops::gemm::Gemm;
use ops::map::MOST_STEPS;
use ops::memory::describe;
use ops::{Array, Drivers, Element, HostBuffer, Operation, Stage, Task};
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;
pub use upkeep::MemoryUse;

pub struct Engine {
    pub devices: Devices,
    pub choice: Choice,
    pub sandbox: Sandbox,
    /// What the user has yet to be told.
    pub notices: Vec<Notice>,
    pub(crate) memory: Memory,
    pub(crate) epochs: Epochs,
    /// Products that were fused, and then had to be stored after all.
    pub(crate) wanted_twice: HashSet<Gemm>,
    pub(crate) head_start: HeadStart,
    postponed: Postponed,
    caller: Rc<dyn Caller>,
    /// The process that the workers belong to.
    process: u32,
}

impl Engine {
    /// Starts nothing: devices are listed and opened when they are first needed.
    pub fn new(drivers: Box<dyn Drivers>, caller: Rc<dyn Caller>, cache: Cache) -> Self {
        let (choice, sandbox, notices, epochs, wanted_twice, head_start, postponed) =
            Default::default();
        let (devices, memory, process) =
            (Devices::new(drivers, cache), Memory::new(caller.clone()), std::process::id());
        Self {
            devices,
            choice,
            sandbox,
            notices,
            memory,
            epochs,
            wanted_twice,
            head_start,
            postponed,
            caller,
            process,
        }
    }

    /// A forked child must call this first. It starts workers of its own, and replays its values.
    pub fn leave_inherited_workers(&mut self) {
        if std::mem::replace(&mut self.process, std::process::id()) != self.process {
            self.sandbox.close();
            (self.devices.builders, self.devices.is_forked) = (Default::default(), true);
            self.devices.known.iter_mut().for_each(|device| device.connection = None);
        }
    }

    /// The chosen target, for work that is about to go there.
    pub fn target(&mut self) -> Result<Target> {
        let target = self.choice.current(&mut self.devices)?;
        self.notices.extend(self.choice.notice_of_default(self.devices.options.fallback));
        Ok(target)
    }

    pub fn lacks_doubles(&mut self) -> Result<bool> {
        let Target::Device(id) = self.target()? else { return Ok(false) };
        Ok(!self.devices.known[id].info.has_double())
    }

    pub(crate) fn storage(&mut self) -> Storage<'_> {
        Storage { devices: &mut self.devices, memory: &mut self.memory }
    }

    /// The memory that the work has at its disposal.
    fn room(&self) -> usize {
        match self.choice.chosen {
            Some(Target::Device(id)) => self.devices.budget(id).min(self.devices.host_memory),
            _ => self.devices.host_memory,
        }
    }

    /// Adds a node to the graph, and gives its first output. It is computed when it is first
    /// needed, or now if a handler waits for its warning.
    pub(crate) fn defer(&mut self, task: Task, inputs: Vec<Value>) -> Result<Value> {
        let signature = task.signature();
        signature.outputs.iter().try_for_each(|output| self.check_room(output))?;
        self.epochs.count_node();
        for input in &inputs {
            if self.epochs.is_due(input, &self.devices) {
                self.host_copy(input)?;
                input.node.mark_checkpointed();
            }
        }
        let map = if let Task::Map(map) = &task { Some(map) } else { None };
        let edges = Vec::from_iter(inputs.iter().map(Value::edge));
        let backlog = self.bound_backlog(&task, &edges)?;
        let warning = map.and_then(DeferredWarning::of);
        let handling = warning.as_ref().map(|_| self.caller.warning_handling()).transpose()?;
        let warning = warning.filter(|_| handling != Some(WarningHandling::Ignored));

        let may_have_na = signature.makes_na || inputs.iter().any(|input| input.may_have_na);
        let output = |array: &Array| {
            let origin = Origin::of_result(array.element, &task, &inputs);
            Output::new(array.element, array.length(), may_have_na, origin)
        };
        let outputs = signature.outputs.iter().map(output).collect();
        let recipe = Recipe { task, signature, inputs: edges, warning: warning.clone() };
        let life = Life::Pending { recipe: Rc::new(recipe), held: inputs, backlog };
        let value = Node::new(outputs, life, self.epochs.current).value(0);
        if let Some(warning) = warning.filter(|_| handling == Some(WarningHandling::AtOnce)) {
            self.synchronize(std::slice::from_ref(&value))?;
            self.devices.decide_warnings();
            self.notices.extend(warning.tell().map(|notice| Notice { function: None, ..notice }));
        }
        Ok(value)
    }

    /// Refuses at the call a result that would fail whenever it came to be stored.
    fn check_room(&self, output @ Array { rows, cols, .. }: &Array) -> Result<()> {
        let most = match self.choice.chosen {
            Some(Target::Device(id)) => self.devices.capacity(id).max(self.devices.host_memory),
            _ => self.devices.host_memory,
        };
        if output.bytes() <= most {
            return Ok(());
        }
        let (needed, most) = (describe(output.bytes()), describe(most));
        let reason = format!("{needed} is needed, and no memory here has over {most}");
        let message = format!("A {rows} x {cols} result is too large: {reason}.");
        Err(Error::new(ErrorKind::Memory, message))
    }

    /// Computes waiting inputs until the new chain fits in one kernel and holds little memory.
    fn bound_backlog(&mut self, task: &Task, inputs: &[Edge]) -> Result<Backlog> {
        let mut is_fresh = false;
        loop {
            let total = Backlog::of(task, inputs);
            let is_too_long = total.steps >= MOST_STEPS || total.bytes > self.room() / 4;
            if is_too_long && !std::mem::replace(&mut is_fresh, true) {
                graph::distinct(inputs).for_each(|input| input.node.refresh_backlog());
                continue;
            }
            let waiting = inputs.iter().filter(|input| input.node.backlog().is_some());
            match waiting.max_by_key(|input| input.node.backlog().map(|backlog| backlog.steps)) {
                Some(longest) if is_too_long => self.queue(&longest.hold())?,
                _ => return Ok(total),
            }
        }
    }

    /// Makes attempts until one ends without a device's fault.
    pub(crate) fn with_recovery<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Attempt<T>,
    ) -> Result<T> {
        let mut recovery = Recovery::default();
        self.memory.recycler.begin_call();
        loop {
            match attempt(self) {
                Ok(outcome) => {
                    recovery::note_success(&mut self.devices, &mut self.notices);
                    return Ok(outcome);
                }
                Err(failure) => recovery.handle(failure, &mut self.devices)?,
            }
        }
    }

    /// Makes a value exist, for the first time or again.
    pub(crate) fn compute(&mut self, value: &Value) -> Attempt<()> {
        self.memory.recycler.touch(value);
        if value.exists() {
            return Ok(());
        }
        self.target()?;
        self.devices.poll_builders();
        let jobs = plan(value, &self.choice, &self.devices, self.room())?;
        self.memory.recycler.note_plan(value, &jobs);
        for job in jobs {
            let was_fused = matches!(*job.result.node.life.borrow(), Life::Fused { .. });
            if let (Task::Gemm(gemm), true) = (&job.chain.task, was_fused) {
                self.wanted_twice.insert(Gemm { workspace: 0, ..*gemm });
            }
            let (start, caller, kind) = (Instant::now(), self.caller.clone(), job.signature.kind);
            run(&job, &mut self.storage(), &|| caller.report("the host", Stage::Computing))?;
            if let (Target::Device(id), false) = (job.route.target, job.is_out_of_core) {
                self.head_start.learn(&job);
                self.epochs.added.seconds +=
                    job.signature.work / self.devices.known[id].info.nominal_speed();
            }
            if let Some(Fallback { reason, .. }) = &job.route.fallback {
                let bytes = job.operands().iter().map(|input| input.bytes()).sum();
                let seconds = start.elapsed().as_secs_f64();
                self.devices.profile.count_fallback(&kind.to_string(), reason, bytes, seconds);
                self.notices.extend(Choice::notice(&job.route, kind, &mut self.devices));
            }
        }
        self.head_start.take().map_or(Ok(()), |next| self.compute_behind(value, &next))
    }

    /// Queues `next` so that reading the one number of `value` need not wait for it.
    fn compute_behind(&mut self, value: &Value, next: &Value) -> Attempt<()> {
        let has_room =
            |&id: &DeviceId| value.length == 1 && next.bytes() <= self.devices.capacity(id) / 8;
        let Some(id) = value.device().filter(has_room) else { return Ok(()) };
        let connection = self.devices.open(id)?.connection;
        let buffer = value.buffer_in(&connection.residency).expect("that device has it");
        connection.worker.expect_read(buffer, value.bytes()).map_err(Failure::of(id))?;
        self.compute(next)
    }

    /// Starts the work that a value waits for.
    pub fn queue(&mut self, value: &Value) -> Result<()> {
        self.with_recovery(|engine| engine.compute(value))?;
        self.collect_if_due();
        Ok(())
    }

    /// Waits for queued work, after computing `values`.
    pub fn synchronize(&mut self, values: &[Value]) -> Result<()> {
        self.with_recovery(|engine| {
            values.iter().try_for_each(|value| engine.compute(value))?;
            let mut workers = engine.devices.with_workers().into_iter();
            workers.try_for_each(|id| engine.devices.open(id)?.finish())
        })
    }

    /// Copies values to the host together, so that none of them is ever computed again.
    pub fn checkpoint(&mut self, values: &[Value]) -> Result<()> {
        self.with_recovery(|engine| {
            values.iter().try_for_each(|value| engine.compute(value))?;
            engine.storage().checkpoint(values)
        })
    }

    pub(crate) fn host_copy(&mut self, value: &Value) -> Result<Rc<HostCopy>> {
        self.with_recovery(|engine| {
            engine.compute(value)?;
            engine.storage().host_copy(value)
        })
    }

    pub fn host_buffer(&mut self, bytes: usize) -> Result<HostBuffer> {
        self.storage().host_buffer(bytes)
    }

    /// Waits for queued work, and gives the totals so far.
    pub fn profile(&mut self) -> Result<&Profile> {
        self.with_recovery(|Self { devices, .. }| {
            for id in devices.with_workers() {
                let times = devices.open(id)?.connection.worker.take_times();
                for time in times.map_err(Failure::of(id))? {
                    devices.profile.count(&devices.known[id].info.name, time);
                }
            }
            Ok(())
        })?;
        Ok(&self.devices.profile)
    }

    /// Puts some tasks of each family through their checks on a device; its health has the outcome.
    pub fn examine(&mut self, id: DeviceId) -> Result<()> {
        let (was_open, told) = (self.devices.known[id].connection.is_some(), self.notices.len());
        let has_double = self.devices.known[id].info.has_double();
        let mut tasks = Task::examples();
        tasks.retain(|task| has_double || task.signature().kind.element != Element::Double);
        for task in tasks {
            self.with_recovery(|Self { devices, .. }| {
                match Fallback::of(devices, id, task.signature().kind) {
                    Some(_) => Ok(()),
                    None => devices.open(id)?.prepare(&task),
                }
            })?;
        }
        self.devices.known[id].connection.take_if(|_| !was_open);
        self.devices.known[id].health.untold_restart = None;
        self.notices.truncate(told);
        Ok(())
    }

    /// Has the user told what base R would have warned of.
    pub fn warn(&mut self, message: &str) {
        self.notices.push(Notice::new(NoticeKind::Value, message));
    }

    /// Tells the user the warnings of a value that has just been read.
    pub fn tell_warnings(&mut self, value: &Value) {
        self.devices.decide_warnings();
        self.notices.extend(warning::tell(&value.node.open_warnings()));
    }

    /// Keeps the warnings of a value that has been read by code that cannot warn.
    pub fn postpone_warnings(&mut self, value: &Value) {
        self.devices.decide_warnings();
        self.postponed.add(value.node.open_warnings());
    }

    /// Tells the postponed warnings of a value that is being used or, without one, all of them.
    pub fn tell_postponed_warnings(&mut self, value: Option<&Value>) {
        self.notices.extend(self.postponed.tell(value.map(|value| || value.node.open_warnings())));
    }
}
