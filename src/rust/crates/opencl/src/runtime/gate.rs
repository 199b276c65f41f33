//! The one way from source to a kernel that may run. A program is *admitted* if the device has
//! declared all that it needs, then *built*, and then *proven*: its trials must pass their checks.

use super::admission::{Admitted, admit};
use super::execution::Execution;
use super::hardware::Hardware;
use super::kernels::{Kernels, compile};
use super::plan::Plan;
use super::program::{Needs, Program, ProgramId};
use super::queue::Queue;
use super::routine::Routine;
use ops::check::Occasion;
use ops::trial::TrialData;
use ops::{Cause, DeviceInfo, DeviceKind, Fault, Operation, ProgramReport, Result, Stage, Task};
use std::collections::HashMap;

#[derive(Default)]
pub struct Gate {
    /// Each program that was built: proven, or with the reason why it is of no use.
    programs: HashMap<ProgramId, Result<Kernels>>,
    pub reports: Vec<ProgramReport>,
    /// The largest work-group that even an empty kernel may have, once that has been asked.
    group_limit: Option<usize>,
}

impl Gate {
    pub fn kernels(&self, program: Option<ProgramId>) -> &Kernels {
        let found = program.and_then(|program| self.programs[&program].as_ref().ok());
        found.expect("plans name proven programs")
    }

    /// See [`Compiler::prove`](super::routine::Compiler::prove).
    pub fn prove(
        &mut self,
        routine: &dyn Routine,
        queue: &mut Queue,
        hardware: &Hardware,
    ) -> Result<Result<ProgramId>> {
        let program = routine.program();
        let (id, name) = (program.id(), program.name.clone());
        if !self.programs.contains_key(&id) {
            let max_group = self.group_limit.unwrap_or(hardware.info.max_group);
            let outcome =
                match admit(program, &DeviceInfo { max_group, ..(*hardware.info).clone() }) {
                    Ok(admitted) => build_and_try(&admitted, routine, queue, hardware)?,
                    Err(refusal) => return Ok(Err(refusal)),
                };
            if outcome.as_ref().is_err_and(|fault| fault.cause == Cause::Unsupported) {
                self.group_limit = self.group_limit.or_else(|| group_limit(queue, hardware).ok());
            }
            self.reports
                .push(ProgramReport { program: name, failure: outcome.as_ref().err().cloned() });
            self.programs.insert(id, outcome);
        }
        Ok(self.programs[&id].as_ref().map(|_| id).map_err(Fault::clone))
    }
}

/// Some drivers allow every kernel less than the device declares. Knowing that spares each later
/// task the builds that would be refused.
fn group_limit(queue: &Queue, hardware: &Hardware) -> Result<usize> {
    let empty =
        Program::new("empty".into(), Needs::default()).append("kernel void empty(LAUNCH) {}");
    let compiled = compile(&admit(empty, &hardware.info)?, &queue.context)?;
    queue.context.group_limit(&compiled.kernel("empty")?)
}

/// The inner error is the build's, which leaves the device unharmed.
fn build_and_try(
    admitted: &Admitted,
    routine: &dyn Routine,
    queue: &mut Queue,
    hardware: &Hardware,
) -> Result<Result<Kernels>> {
    // With nothing else under way, a crash from here on is this program's.
    queue.finish()?;
    queue.enter(Stage::Building);
    let (context, key) = (&queue.context, (hardware.info.fingerprint, &admitted.program().source));
    let binary: Option<Vec<u8>> = hardware.cache.load(&key).filter(|_| !hardware.settings.rebuild);
    let loaded = binary.and_then(|binary| context.compile(admitted, Some(&binary)).ok());
    // PoCL compiles everything once more to make a binary, and has a cache of its own.
    let is_worth_caching = loaded.is_none() && hardware.info.kind != DeviceKind::Cpu;
    let compiled = loaded.map_or_else(|| compile(admitted, context), Ok);
    let built =
        compiled.and_then(|compiled| Ok((Kernels::new(admitted, &compiled, context)?, compiled)));
    let (kernels, compiled) = match built {
        Ok(built) => built,
        Err(fault) => return Ok(Err(fault)),
    };
    queue.enter(Stage::Proving);
    let mut is_conclusive = false;
    for trial in &routine.trials() {
        is_conclusive |= run_trial(trial, TrialData::Plain, &kernels, queue)?;
        run_trial(trial, TrialData::Special, &kernels, queue)?;
        if trial.0.signature().calls_library {
            run_trial(trial, TrialData::Scattered, &kernels, queue)?;
        }
    }
    if !is_conclusive {
        let reason = "its results are too sensitive to rounding to be checked";
        return Err(Fault::new(Cause::Unsupported, reason));
    }
    if let Some(binary) = is_worth_caching.then(|| compiled.binary()).flatten() {
        hardware.cache.store(&key, &binary);
    }
    Ok(Ok(kernels))
}

/// Tells whether the check was conclusive.
fn run_trial(
    (task, plan): &(Task, Plan),
    data: TrialData,
    kernels: &Kernels,
    queue: &mut Queue,
) -> Result<bool> {
    let elements = ops::trial_buffers(task, data)?;
    let buffers = queue.allocate_all(elements.iter().map(|input| input.bytes().len()))?;
    buffers.iter().zip(&elements).try_for_each(|(to, from)| queue.write(to, 0, from.bytes()))?;
    let (planner, programs, inputs) = (&|_| plan.clone(), &|_| kernels, &Vec::from_iter(&buffers));
    let execution = Execution { task, planner, programs, inputs, outputs: &[] };
    let outputs = execution.rehearse(queue, None)?;
    let mut is_conclusive = false;
    // A kernel may leave what is not finite to its plan's fallback.
    if queue.take_declined()? && data == TrialData::Special {
        queue.pool.give_all(outputs);
    } else {
        is_conclusive = execution.check(queue, Occasion::Trial(data), outputs)?.is_conclusive;
    }
    queue.pool.give_all(buffers);
    Ok(is_conclusive)
}
