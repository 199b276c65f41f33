mod admission;
mod checks;
mod kernels;
mod sources;
mod split;
mod tasks;

use crate::families;
use crate::runtime::{Compiler, Hardware, Plan, Prepared, Program, ProgramId, Routine, admit};
use ops::cache::Cache;
use ops::{Cause, DeviceInfo, Fault, Result, Task};

/// A folder that cannot be made, so that nothing is cached.
fn no_cache() -> Cache {
    Cache::new(std::env::current_exe().unwrap().join("cache"))
}

#[derive(Clone)]
struct Recorded {
    program: Program,
    trials: Vec<(Task, Plan)>,
    variant: u64,
}

impl Recorded {
    fn of(routine: &dyn Routine) -> Self {
        Self { program: routine.program(), trials: routine.trials(), variant: routine.variant() }
    }
}

impl Routine for Recorded {
    fn program(&self) -> Program {
        self.program.clone()
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        self.trials.clone()
    }

    fn variant(&self) -> u64 {
        self.variant
    }
}

/// Needs no driver: it keeps every routine that is admitted, and then takes it or refuses it.
struct Recorder {
    hardware: Hardware,
    takes: bool,
    admitted: Vec<Recorded>,
}

impl Recorder {
    fn new(device: &DeviceInfo, takes: bool) -> Self {
        Self { hardware: Hardware::new(device.clone(), no_cache()), takes, admitted: Vec::new() }
    }
}

impl Compiler for Recorder {
    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn prove(&mut self, routine: &dyn Routine) -> Result<Result<ProgramId>> {
        Ok(admit(routine.program(), &self.hardware.info).and_then(|admitted| {
            self.admitted.push(Recorded::of(routine));
            self.takes.then(|| admitted.program().id()).ok_or(Fault::new(Cause::Unsupported, ""))
        }))
    }

    fn time(&mut self, _: &Prepared, _: &Task, _: &[u8]) -> Result<f64> {
        unreachable!("no product here has the workspace to be split")
    }

    fn record(&mut self, _: u64, _: f64) {}
}

/// Every routine that a Hopper card could be given for a task.
fn candidates(task: &Task) -> Vec<Recorded> {
    let mut recorder = Recorder::new(&admission::nvidia((9, 0)), false);
    assert!(families::prepare(task, &mut recorder).is_err());
    recorder.admitted
}
