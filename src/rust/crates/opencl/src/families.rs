//! Which family runs each task.

use crate::runtime::{Compiler, Prepared};
use crate::{distance, eigen, factor, gemm, map, transpose};
use ops::{Result, Task};

pub fn prepare(task: &Task, compiler: &mut dyn Compiler) -> Result<Prepared> {
    match task {
        Task::Distances(task) => distance::prepare(task, compiler),
        Task::Tridiagonalize(task) => eigen::prepare(task.element, compiler, eigen::tridiagonalize),
        Task::Bisect(task) => eigen::prepare(task.element, compiler, eigen::bisect),
        Task::InverseIteration(task) => eigen::prepare(task.element, compiler, eigen::iterate),
        Task::Cholesky(task) => factor::prepare_cholesky(task, compiler),
        Task::Lu(task) => factor::prepare_lu(task, compiler),
        Task::Trsm(task) => factor::prepare_trsm(task, compiler),
        Task::Gemm(task) => gemm::prepare(task, compiler),
        Task::FusedGemm(task) => gemm::epilogue::prepare(task, compiler),
        Task::RestoreNa(task) => gemm::restore_na::prepare(task, compiler),
        Task::Map(task) => map::prepare(task, compiler),
        Task::Transpose(task) => transpose::prepare(task, compiler),
    }
}
