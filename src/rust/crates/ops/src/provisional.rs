//! A task that is run by a program which serves many, while its own is being built.

use crate::check::Sample;
use crate::trial::Trial;
use crate::{HostCall, Kernels, Kind, Operation, Result, Signature, Task};

/// It gives the same bits as the task inside, only more slowly.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Provisional(pub Box<Task>);

impl Provisional {
    /// The largest formula that can be interpreted.
    pub const MOST_STEPS: usize = 24;
    pub const MOST_INPUTS: usize = 16;

    pub fn suits(task: &Task) -> bool {
        match task {
            Task::Map(map) => {
                let is_small =
                    map.steps.len() <= Self::MOST_STEPS && map.inputs.len() <= Self::MOST_INPUTS;
                is_small && map.is_interpretable()
            }
            // Splitting gives other bits, and a product with vectors has but one program.
            Task::Gemm(gemm) => gemm.workspace == 0 && gemm.m.min(gemm.n) > 4,
            Task::Cholesky(_) | Task::Lu(_) | Task::Trsm(_) => true,
            _ => false,
        }
    }

    pub fn kind(task: &Task) -> Kind {
        let name = if let Task::Map(_) = task { "interpreter" } else { "provisional product" };
        Kind { name, kernels: Kernels::Provisional, ..task.signature().kind }
    }
}

impl Operation for Provisional {
    fn signature(&self) -> Signature {
        Signature { kind: Self::kind(&self.0), ..self.0.signature() }
    }

    fn program_key(&self) -> u64 {
        self.0.program_key()
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        self.0.host(call)
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        self.0.trial_inputs(trial)
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        self.0.check(sample)
    }
}
