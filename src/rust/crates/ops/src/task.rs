//! The list of all operations. A task is one of them, with its parameters.

use crate::check::Sample;
use crate::trial::Trial;
use crate::{Element, HostCall, Operation, Result, Signature};
use std::any::Any;

macro_rules! tasks {
    ($($family:ident::$name:ident,)*) => {
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        pub enum Task {
            $($name(crate::$family::$name),)*
        }

        $(impl From<crate::$family::$name> for Task {
            fn from(task: crate::$family::$name) -> Self {
                Self::$name(task)
            }
        })*

        /// Evaluates `$body` for the operation inside a task. Unlike a trait object, this lets
        /// the linker leave the checks out of R's library.
        macro_rules! with_operation {
            ($task:expr, $operation:ident => $body:expr) => {
                match $task {
                    $(Task::$name($operation) => $body,)*
                }
            };
        }
    };
}

tasks! {
    distance::Distances,
    distance::Nearest,
    eigen::Tridiagonalize,
    eigen::Bisect,
    eigen::InverseIteration,
    factor::Cholesky,
    factor::Lu,
    factor::Trsm,
    gemm::Gemm,
    gemm::FusedGemm,
    gemm::RestoreNa,
    groups::ReduceGroups,
    groups::Rowsum,
    groups::Tabulate,
    map::Map,
    provisional::Provisional,
    random::Draw,
    selection::CountSelected,
    selection::Positions,
    sort::OrderStatistics,
    sort::Search,
    sort::Sort,
    transpose::Transpose,
}

impl Operation for Task {
    fn signature(&self) -> Signature {
        with_operation!(self, task => task.signature())
    }

    fn program_key(&self) -> u64 {
        let own = with_operation!(self, task => task.program_key());
        crate::cache::digest(&(std::mem::discriminant(self), own))
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        with_operation!(self, task => task.host(call))
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        with_operation!(self, task => task.trial_inputs(trial))
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        with_operation!(self, task => task.check(sample))
    }
}

impl Task {
    /// The operation inside, if it is a `T`.
    pub fn downcast<T: Any>(&self) -> Option<&T> {
        let inner = if let Self::Provisional(provisional) = self { &provisional.0 } else { self };
        with_operation!(inner, task => (task as &dyn Any).downcast_ref())
    }

    /// The small tasks by which `gpuReport()` examines a device.
    pub fn examples() -> Vec<Self> {
        use crate::map::{Map, Reduce, Reduction, Sink};
        use crate::{factor::Cholesky, gemm::Gemm, gemm::RestoreNa, transpose::Transpose};
        let of_type = |element: Element| -> [Self; 6] {
            let gemm = Gemm::new(element, 100, 100, 100);
            let cast = Map::cast(Element::Integer, element, 100);
            let sum = Sink::Reduce(Reduce::all(Reduction::Sum));
            [
                gemm.into(),
                RestoreNa(gemm).into(),
                Transpose { element, rows: 100, cols: 100 }.into(),
                Map { sink: sum, ..cast.clone() }.into(),
                cast.into(),
                Cholesky { element, n: 100 }.into(),
            ]
        };
        [Element::Double, Element::Float].into_iter().flat_map(of_type).collect()
    }
}
