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
use ops::cache::Claim;
use ops::check::Occasion;
use ops::trial::TrialData;
use ops::{Cause, DeviceInfo, DeviceKind, Fault, Operation, ProgramReport, Result, Stage, Task};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

/// Which programs are built from source.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Building {
    /// Those that are not in the cache.
    #[default]
    Needed,
    Never,
    /// Those that are neither in the cache nor being built elsewhere. No other is even loaded.
    ForOthers,
}

/// Where a program comes from.
enum Supply {
    Binary(Vec<u8>),
    Source(Option<Claim>),
}

#[derive(Default)]
pub struct Gate {
    pub building: Building,
    /// Whether a program has been taken for proven although `building` kept it from being built.
    pub has_passed_over: bool,
    /// The variants that have passed their trials, beyond a program's first.
    variants: HashSet<(ProgramId, u64)>,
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
            let admitted =
                match admit(program, &DeviceInfo { max_group, ..(*hardware.info).clone() }) {
                    Ok(admitted) => admitted,
                    Err(refusal) => return Ok(Err(refusal)),
                };
            let Some(supply) = self.supply(admitted.program(), queue, hardware) else {
                self.has_passed_over = true;
                return Ok(Ok(id));
            };
            let outcome = build_and_try(&admitted, supply, routine, queue, hardware)?;
            self.variants.insert((id, routine.variant()));
            if outcome.as_ref().is_err_and(|fault| fault.cause == Cause::Unsupported) {
                self.group_limit = self.group_limit.or_else(|| group_limit(queue, hardware).ok());
            }
            self.reports
                .push(ProgramReport { program: name, failure: outcome.as_ref().err().cloned() });
            self.programs.insert(id, outcome);
        }
        let kernels = match &self.programs[&id] {
            Ok(kernels) => kernels,
            Err(fault) => return Ok(Err(fault.clone())),
        };
        if !self.variants.contains(&(id, routine.variant())) {
            queue.finish()?;
            run_trials(routine, kernels, queue)?;
            self.variants.insert((id, routine.variant()));
        }
        Ok(Ok(id))
    }

    /// `None` if the program is to be passed over.
    fn supply(&self, program: &Program, queue: &mut Queue, hardware: &Hardware) -> Option<Supply> {
        let (key, Hardware { info, settings, cache, .. }) =
            (cache_key(program, hardware), hardware);
        // Nothing is waited for after a fault, or where binaries are not cached.
        let is_shared = !settings.rebuild && !info.emulates_groups && info.kind != DeviceKind::Cpu;
        loop {
            match (cache.load(&key).filter(|_| !settings.rebuild), self.building) {
                (Some(_), Building::ForOthers) | (None, Building::Never) => return None,
                (Some(binary), _) => return Some(Supply::Binary(binary)),
                (None, _) if !is_shared => return Some(Supply::Source(None)),
                (None, _) => {}
            }
            match (cache.claim(&key), self.building) {
                (None, Building::ForOthers) => return None,
                (None, _) => queue.enter(Stage::Building),
                (claim, _) => return Some(Supply::Source(claim)),
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

fn cache_key<'a>(program: &'a Program, hardware: &Hardware) -> (u64, &'a str) {
    (hardware.info.fingerprint, &program.source)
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
    supply: Supply,
    routine: &dyn Routine,
    queue: &mut Queue,
    hardware: &Hardware,
) -> Result<Result<Kernels>> {
    // With nothing else under way, a crash from here on is this program's.
    queue.finish()?;
    queue.enter(Stage::Building);
    let (context, key) = (&queue.context, cache_key(admitted.program(), hardware));
    let (binary, _claim) = match supply {
        Supply::Binary(binary) => (Some(binary), None),
        Supply::Source(claim) => (None, claim),
    };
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
    run_trials(routine, &kernels, queue)?;
    if let Some(binary) = is_worth_caching.then(|| compiled.binary()).flatten() {
        hardware.cache.store(&key, &binary);
    }
    Ok(Ok(kernels))
}

fn run_trials(routine: &dyn Routine, kernels: &Kernels, queue: &mut Queue) -> Result<()> {
    queue.enter(Stage::Proving);
    let mut is_conclusive = false;
    for trial in &routine.trials() {
        is_conclusive |= run_trial(trial, TrialData::Plain, kernels, queue)?;
        run_trial(trial, TrialData::Special, kernels, queue)?;
        if trial.0.signature().calls_library {
            run_trial(trial, TrialData::Scattered, kernels, queue)?;
        }
    }
    let reason = "its results are too sensitive to rounding to be checked";
    is_conclusive.then_some(()).ok_or_else(|| Fault::new(Cause::Unsupported, reason))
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
