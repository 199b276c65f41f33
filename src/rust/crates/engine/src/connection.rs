//! An open device, and the calls that the engine makes on it.

use crate::Engine;
use crate::error::{Attempt, Failure};
use crate::residency::{Residency, Resident};
use crate::warning::Watch;
use ops::{BufferId, Cause, Device, DeviceSettings, Operation, Stage, Task};
use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

/// A device reports alerts only when it is waited for.
const MOST_WATCHES: usize = 4096;

pub struct Connection {
    pub device: Box<dyn Device>,
    pub residency: Rc<Residency>,
    settings: DeviceSettings,
    /// What was last queued.
    pub latest: Option<Operation>,
    /// What has run to its end here while tasks were taken one at a time.
    pub completed: HashSet<Operation>,
    /// For each task that can warn and has not reported yet, the earliest first.
    pub watches: VecDeque<Watch>,
}

impl Engine {
    pub(crate) fn settings(&self, slot: usize) -> DeviceSettings {
        let health = &self.slot(slot).health;
        DeviceSettings {
            budget: self.budget(slot),
            timeout: self.options.timeout,
            verify: self.options.verify || health.gave_wrong_answer,
            profile: self.profiling > 0,
            portable: self.options.portable || health.portable,
            rebuild: health.is_careful(),
            splitting: self.options.splitting,
            tunings: self.tunings,
        }
    }

    /// Opens the device if need be, and brings it up to date with the options and with the
    /// values that have died.
    pub(crate) fn connect(&mut self, slot: usize) -> Attempt<&mut Connection> {
        let settings = self.settings(slot);
        let entry = &mut self.roster.as_mut().expect("slots come from the roster").slots[slot];
        let connection = match &mut entry.connection {
            Some(connection) => connection,
            vacant => vacant.insert(Connection {
                device: self
                    .drivers
                    .open(entry.platform, entry.index, &settings)
                    .map_err(Failure::of(slot))?,
                residency: Residency::new(slot),
                settings: settings.clone(),
                latest: None,
                completed: HashSet::new(),
                watches: VecDeque::new(),
            }),
        };
        for buffer in connection.residency.released.borrow_mut().drain(..) {
            connection.device.release(buffer);
        }
        if connection.settings != settings {
            connection.device.configure(&settings).map_err(Failure::of(slot))?;
            connection.settings = settings;
        }
        Ok(connection)
    }

    pub(crate) fn prepare(&mut self, slot: usize, task: &Task) -> Attempt<()> {
        let checks = self.connect(slot)?.device.prepare(task).map_err(|fault| {
            let alone = fault.cause == Cause::Unsupported
                || matches!(fault.stage, Some(Stage::Building | Stage::Proving));
            Failure::Device { slot, fault, culprit: alone.then(|| task.operation()) }
        })?;
        self.profile.builds += checks.len() as u64;
        let record = &mut self.slot_mut(slot).health.checks;
        record.extend(checks.into_iter().map(|check| (check.program, check.failure)));
        Ok(())
    }

    pub(crate) fn allocate(&mut self, slot: usize, bytes: usize) -> Attempt<Resident> {
        self.pacer.grow(bytes);
        let connection = self.connect(slot)?;
        let resident = connection.residency.admit(bytes);
        connection.device.allocate(resident.id, bytes).map_err(Failure::of(slot))?;
        Ok(resident)
    }

    /// Queues a prepared task. After a fault, tasks run one at a time, so that the next fault
    /// has a culprit.
    pub(crate) fn launch(
        &mut self,
        slot: usize,
        task: &Task,
        inputs: &[BufferId],
        output: &Resident,
    ) -> Attempt<()> {
        let (careful, operation) = (self.slot(slot).health.is_careful(), task.operation());
        let connection = self.connect(slot)?;
        connection.latest = Some(operation);
        let blame = |fault| Failure::Device { slot, fault, culprit: careful.then_some(operation) };
        if careful {
            connection.device.finish().map_err(Failure::of(slot))?;
        }
        connection.device.run(task, &Vec::from_iter(inputs), &mut { output.id }).map_err(blame)?;
        if careful {
            connection.device.finish().map_err(blame)?;
            connection.completed.insert(operation);
        }
        Ok(())
    }

    /// Has the alerts of the next task, which can warn, decide the warnings in `watch`.
    pub(crate) fn watch(&mut self, slot: usize, watch: Watch) -> Attempt<()> {
        if self.connect(slot)?.watches.len() >= MOST_WATCHES {
            self.finish(slot)?;
            self.decide_warnings();
        }
        self.connect(slot).map(|connection| connection.watches.push_back(watch))
    }

    pub(crate) fn finish(&mut self, slot: usize) -> Attempt<()> {
        self.connect(slot)?.device.finish().map_err(Failure::of(slot))
    }

    pub(crate) fn open_slots(&self) -> Vec<usize> {
        let slots = self.roster.iter().flat_map(|roster| &roster.slots).enumerate();
        slots.filter(|(_, slot)| slot.connection.is_some()).map(|(index, _)| index).collect()
    }
}
