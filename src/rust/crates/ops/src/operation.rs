//! What every kind of task must supply.

use crate::check::Sample;
use crate::trial::{Trial, TrialData};
use crate::{Array, HostBuffer, HostCall, Result, Signature};

/// No method has a default, so an operation cannot compile without its host answer and its check.
/// All inputs and outputs are dense, column-major and not empty.
pub trait Operation {
    fn signature(&self) -> Signature;

    /// Equal for tasks that the same programs can run.
    fn program_key(&self) -> u64;

    /// Computes the outputs on the CPU.
    fn host(&self, call: &mut HostCall) -> Result<()>;

    /// The elements of each input, for the trial of a program that has just been built.
    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>>;

    /// Fails if the part of a device's results that `sample` selects is wrong. It returns `false`
    /// if that is inconclusive: rounding alone could have given almost any result.
    fn check(&self, sample: &mut Sample) -> Result<bool>;
}

/// The host's outputs for a task.
pub fn host_answer(task: &impl Operation, inputs: &[&HostBuffer]) -> Result<Vec<HostBuffer>> {
    let zeroed = |output: &Array| HostBuffer::zeroed(output.bytes());
    let mut outputs = task.signature().outputs.iter().map(zeroed).collect::<Result<Vec<_>>>()?;
    task.host(&mut HostCall::new(inputs, &mut outputs, &|| Ok(())))?;
    Ok(outputs)
}

/// A task's trial inputs, each in its own type.
pub fn trial_buffers(task: &impl Operation, data: TrialData) -> Result<Vec<HostBuffer>> {
    let inputs = task.signature().inputs;
    let numbers = task.trial_inputs(&mut Trial::new(data, &inputs));
    let stored = |(input, numbers): (&Array, Vec<f64>)| HostBuffer::of(input.element, &numbers);
    inputs.iter().zip(numbers).map(stored).collect()
}
