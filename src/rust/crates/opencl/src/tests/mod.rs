mod admission;
mod checks;
mod kernels;
mod split;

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
}

impl Recorded {
    fn of(routine: &dyn Routine) -> Self {
        Self { program: routine.program(), trials: routine.trials() }
    }
}

impl Routine for Recorded {
    fn program(&self) -> Program {
        self.program.clone()
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        self.trials.clone()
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

/// The report's examples, and a task for each other program.
fn one_of_each() -> Vec<Task> {
    use ops::Element::{self, Double, Float, Logical};
    use ops::distance::{Distances, Metric};
    use ops::map::{Map, Margin, Reduce, Reduction, Sink};
    let mut tasks = Task::examples();
    tasks.extend(Element::ALL.map(|to| Map::cast(Double, to, 1).into()));
    for (turn, reduction) in Reduction::ALL.into_iter().enumerate() {
        let margin = [Margin::All, Margin::Rows, Margin::Cols][turn % 3];
        let sink = Sink::Reduce(Reduce { reduction, margin, skip_missing: false });
        tasks.push(Map { sink, ..Map::cast(Float, Double, 1) }.into());
    }
    tasks.push(Map { sink: Sink::Scan(Reduction::Sum), ..Map::cast(Logical, Logical, 1) }.into());
    tasks.push(ops::eigen::Bisect { element: Double, n: 1 }.into());
    for (metric, uses_products) in
        [(Metric::Euclidean, true), (Metric::Euclidean, false), (Metric::Maximum, false)]
    {
        let [m, n, k] = [1; 3];
        tasks.push(
            Distances { metric, element: Float, m, n, k, packed: false, uses_products }.into(),
        );
    }
    tasks
}
