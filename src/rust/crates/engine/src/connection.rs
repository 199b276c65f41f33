//! A device's worker, and the calls that the engine makes on it.

use crate::builders::Builders;
use crate::error::{Attempt, DeviceId, Failure};
use crate::graph::Node;
use crate::health::Health;
use crate::profile::Profile;
use crate::residency::{Residency, Resident};
use crate::warning::{self, Watched};
use ops::{BufferId, Cause, Device, DeviceSettings, Kind, Operation, ProgramReport, Task};
use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

/// A worker reports warning flags only when it is waited for.
const MOST_WATCHED: usize = 4096;

pub struct Connection {
    pub worker: Box<dyn Device>,
    pub residency: Rc<Residency<Node>>,
    settings: DeviceSettings,
    /// What was last queued.
    pub latest: Option<Kind>,
    /// What has run to its end here while tasks were taken one at a time.
    pub completed: HashSet<Kind>,
    /// For each task that can warn and has not reported yet, the earliest first.
    watched: VecDeque<Watched>,
}

impl Connection {
    pub fn new(id: DeviceId, worker: Box<dyn Device>, settings: DeviceSettings) -> Self {
        let (latest, completed, watched) = Default::default();
        Self { worker, residency: Residency::new(id), settings, latest, completed, watched }
    }

    pub fn has_dead(&self) -> bool {
        !self.residency.released.borrow().is_empty()
    }

    pub fn release_dead(&mut self) {
        self.residency
            .released
            .borrow_mut()
            .drain(..)
            .for_each(|buffer| self.worker.release(buffer));
    }

    /// Tells the worker of new settings, and of the values that have died.
    pub fn update(&mut self, settings: DeviceSettings) -> ops::Result<()> {
        self.release_dead();
        if self.settings != settings {
            self.worker.configure(&settings)?;
            self.settings = settings;
        }
        Ok(())
    }

    pub fn decide_warnings(&mut self) {
        for flags in self.worker.take_warning_flags() {
            warning::decide(&self.watched.pop_front().expect("each report has its task"), flags);
        }
    }
}

/// A connection, together with the records that calls on it keep.
pub struct Open<'a> {
    pub id: DeviceId,
    pub connection: &'a mut Connection,
    pub health: &'a mut Health,
    pub profile: &'a mut Profile,
    pub builders: &'a Builders,
}

impl Open<'_> {
    pub fn prepare(&mut self, task: &Task) -> Attempt<()> {
        let reports = self.connection.worker.prepare(task).map(Some);
        self.take_reports(task, reports).map(drop)
    }

    /// Tells whether the task's programs had been built.
    pub fn prepare_if_built(&mut self, task: &Task) -> Attempt<bool> {
        let reports = self.connection.worker.prepare_if_built(task);
        self.take_reports(task, reports)
    }

    fn take_reports(
        &mut self,
        task: &Task,
        reports: ops::Result<Option<Vec<ProgramReport>>>,
    ) -> Attempt<bool> {
        let reports = reports.map_err(|fault| {
            let was_alone = fault.cause == Cause::Unsupported || fault.is_in_new_program();
            let culprit = was_alone.then(|| task.signature().kind);
            Failure::Device { id: self.id, fault, culprit }
        })?;
        let Some(reports) = reports else { return Ok(false) };
        // A builder's programs have been counted when they were ordered.
        if !reports.is_empty() && !self.builders.has_ordered(self.id, task) {
            self.profile.builds += reports.len() as u64;
        }
        let outcomes = reports.into_iter().map(|report| (report.program, report.failure));
        self.health.programs.extend(outcomes);
        Ok(true)
    }

    pub fn allocate(&mut self, bytes: usize) -> Attempt<Resident<Node>> {
        let resident = self.connection.residency.add(bytes);
        self.connection.worker.allocate(resident.id, bytes).map_err(Failure::of(self.id))?;
        Ok(resident)
    }

    /// A new buffer with these runs of bytes, end to end.
    pub fn send(&mut self, runs: &[&[u8]]) -> Attempt<Resident<Node>> {
        let bytes = runs.iter().map(|run| run.len()).sum();
        let resident = self.allocate(bytes)?;
        self.connection.worker.write(resident.id, 0, runs).map_err(Failure::of(self.id))?;
        self.profile.bytes_up += bytes as u64;
        Ok(resident)
    }

    pub fn receive(&mut self, from: BufferId, at: usize, runs: &mut [&mut [u8]]) -> Attempt<()> {
        self.connection.worker.read(from, at, runs).map_err(Failure::of(self.id))?;
        self.profile.bytes_down += runs.iter().map(|run| run.len() as u64).sum::<u64>();
        Ok(())
    }

    /// Queues a prepared task on its inputs and outputs. After a fault, tasks run one at a time, so
    /// that the next fault has a culprit.
    pub fn launch(&mut self, task: &Task, kind: Kind, buffers: [&[BufferId]; 2]) -> Attempt<()> {
        let (id, careful) = (self.id, self.health.is_careful());
        self.connection.latest = Some(kind);
        let blame = |fault| Failure::Device { id, fault, culprit: careful.then_some(kind) };
        if careful {
            self.finish()?;
        }
        self.connection.worker.run(task, buffers[0], buffers[1]).map_err(blame)?;
        if careful {
            self.connection.worker.finish().map_err(blame)?;
            self.connection.completed.insert(kind);
        }
        Ok(())
    }

    /// Has the flags of the next task, which can warn, decide these warnings.
    pub fn watch(&mut self, watched: Watched) -> Attempt<()> {
        if self.connection.watched.len() >= MOST_WATCHED {
            self.finish()?;
            self.connection.decide_warnings();
        }
        self.connection.watched.push_back(watched);
        Ok(())
    }

    pub fn finish(&mut self) -> Attempt<()> {
        self.connection.worker.finish().map_err(Failure::of(self.id))
    }
}
