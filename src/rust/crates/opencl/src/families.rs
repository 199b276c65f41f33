//! Which family runs each task.

use crate::factor::Tiles;
use crate::runtime::{Compiler, Prepared};
use crate::{distance, eigen, factor, gemm, groups, map, random, selection, sort, transpose};
use ops::provisional::Provisional;
use ops::{Result, Task};

pub fn prepare(task: &Task, compiler: &mut dyn Compiler) -> Result<Prepared> {
    match task {
        Task::Distances(task) => distance::prepare(task, compiler),
        Task::Nearest(task) => distance::nearest::prepare(task, compiler),
        Task::Tridiagonalize(task) => eigen::prepare(task.element, compiler, eigen::tridiagonalize),
        Task::Bisect(task) => eigen::prepare(task.element, compiler, eigen::bisect),
        Task::InverseIteration(task) => eigen::prepare(task.element, compiler, eigen::iterate),
        Task::Cholesky(_) | Task::Lu(_) | Task::Trsm(_) => {
            factor::prepare(task, Tiles::Best, compiler)
        }
        Task::Gemm(task) => gemm::prepare(task, compiler),
        Task::FusedGemm(task) => gemm::epilogue::prepare(task, compiler),
        Task::RestoreNa(task) => gemm::restore_na::prepare(task, compiler),
        Task::ReduceGroups(task) => groups::prepare_reduce(task, compiler),
        Task::Rowsum(task) => groups::rowsum::prepare(task, compiler),
        Task::Tabulate(_) => groups::prepare_tabulate(compiler),
        Task::Map(task) => map::prepare(task, compiler),
        Task::Provisional(Provisional(task)) => match &**task {
            Task::Map(task) => map::interpreter::prepare(task, compiler),
            Task::Gemm(task) => gemm::prepare_provisional(task, compiler),
            task => factor::prepare(task, Tiles::Provisional, compiler),
        },
        Task::Draw(_) => random::prepare(compiler),
        Task::CountSelected(_) => selection::prepare(compiler, selection::count),
        Task::Positions(_) => selection::prepare(compiler, selection::positions),
        Task::OrderStatistics(task) => sort::prepare_statistics(task, compiler),
        Task::Search(task) => sort::search::prepare(task, compiler),
        Task::Sort(task) => sort::prepare(task, compiler),
        Task::Transpose(task) => transpose::prepare(task, compiler),
    }
}
