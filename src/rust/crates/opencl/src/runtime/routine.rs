//! What a family hands to the runtime, and what it may ask of it.

use super::hardware::Hardware;
use super::plan::Plan;
use super::program::{Program, ProgramId};
use ops::{Cause, Fault, Result, Task};

/// One way to run some tasks. A family offers several, and the gate decides which a device gets.
pub trait Routine {
    fn program(&self) -> Program;

    /// Small tasks that reach every kernel of the program, and its edge cases.
    fn trials(&self) -> Vec<(Task, Plan)>;

    /// Tells apart the routines that share a program but each need their own trials.
    fn variant(&self) -> u64 {
        0
    }
}

pub trait Compiler {
    fn hardware(&self) -> &Hardware;

    /// Puts a routine through the gate. The outer error ends the task; the inner one only rules
    /// this routine out.
    fn prove(&mut self, routine: &dyn Routine) -> Result<Result<ProgramId>>;

    /// The seconds of a task whose two inputs have its output's size, and are `pattern` over and
    /// over.
    fn time(&mut self, prepared: &Prepared, task: &Task, pattern: &[u8]) -> Result<f64>;

    /// Keeps the outcome of a timing for [`Hardware::measurement`], in later processes too.
    fn record(&mut self, key: u64, measurement: f64);
}

type Planner = dyn Fn(&Task, Option<usize>) -> Plan;

/// A proven program, and the function that plans its launches for all tasks with one program key.
/// A plan depends on nothing else, so a task that is run again gives the same bits.
pub struct Prepared {
    pub program: ProgramId,
    /// See [`Routine::variant`].
    pub variant: u64,
    planner: Box<Planner>,
}

impl Prepared {
    /// `plan` takes a task, and the `depth` of [`Self::plan`].
    pub fn new<T: 'static>(
        program: ProgramId,
        plan: impl Fn(&T, Option<usize>) -> Plan + 'static,
    ) -> Self {
        let planner = move |task: &Task, depth| {
            plan(task.downcast().expect("a program key has one kind of task"), depth)
        };
        Self { program, variant: 0, planner: Box::new(planner) }
    }

    pub fn with_variant(self, variant: u64) -> Self {
        Self { variant, ..self }
    }

    /// With a `depth`, a reduction takes only so many elements of each segment.
    pub fn plan(&self, task: &Task, depth: Option<usize>) -> Plan {
        let mut plan = (self.planner)(task, depth);
        plan.launches.iter_mut().for_each(|launch| _ = launch.program.get_or_insert(self.program));
        plan
    }
}

/// The first of the candidates that passes the gate.
pub fn first_proven<R: Routine>(
    compiler: &mut dyn Compiler,
    candidates: impl IntoIterator<Item = R>,
) -> Result<(R, ProgramId)> {
    let mut obstacle = Fault::new(Cause::Unsupported, "every kernel for it failed in gpuTune()");
    for candidate in candidates {
        match compiler.prove(&candidate)? {
            Ok(program) => return Ok((candidate, program)),
            // A failed build says more than a limit that a later candidate ran into.
            Err(_) if obstacle.cause != Cause::Unsupported => {}
            Err(fault) => obstacle = fault,
        }
    }
    Err(obstacle)
}

/// The same, ready to plan tasks by `plan`.
pub fn prepare<R: Routine + 'static, T: 'static>(
    compiler: &mut dyn Compiler,
    candidates: impl IntoIterator<Item = R>,
    plan: impl Fn(&R, &T) -> Plan + 'static,
) -> Result<Prepared> {
    let (routine, program) = first_proven(compiler, candidates)?;
    let variant = routine.variant();
    Ok(Prepared::new(program, move |task, _| plan(&routine, task)).with_variant(variant))
}
