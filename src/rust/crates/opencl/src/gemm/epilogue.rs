//! A product with an epilogue: its elements pass through a formula on their way out.

use super::tiled::{Submatrix, Tiled};
use crate::map::formula;
use crate::runtime::{self, *};
use ops::gemm::{FusedGemm, Gemm};
use ops::{Result, Task};

struct WithEpilogue {
    tiled: Tiled,
    /// Any task that the program is for.
    like: FusedGemm,
}

pub fn prepare(task: &FusedGemm, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let mut tiles = Tiled::ranked(&task.gemm, compiler.hardware());
    // The epilogue of one group overlaps the products of others, so several must fit a compute
    // unit.
    tiles.retain(|tiled| tiled.tile.rows * tiled.tile.cols <= 64 * 64);
    let candidates = tiles.into_iter().map(|tiled| WithEpilogue { tiled, like: task.clone() });
    runtime::prepare(compiler, candidates, WithEpilogue::plan)
}

impl WithEpilogue {
    fn plan(&self, task: &FusedGemm) -> Plan {
        let [a, b] = task.operands().map(Input);
        let matrices = Submatrix::whole(&task.gemm, [a, b, Output(0)]);
        let mut launch = self.tiled.in_one_launch(&task.gemm, matrices);
        launch.args.extend(formula::arguments(&task.epilogue));
        launch.work += task.epilogue.work();
        launch.into()
    }
}

impl Routine for WithEpilogue {
    fn program(&self) -> Program {
        let FusedGemm { product, epilogue, .. } = &self.like;
        let source = formula::source(epilogue, Some(*product));
        let mut program = self.tiled.program_with(epilogue.widest(), Some(&source));
        program.name += &format!(" then{}", formula::operations(epilogue));
        program
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let gemm = Gemm { n: 12, ..self.tiled.overhanging() };
        let epilogue = formula::resized(&self.like.epilogue, gemm.m, gemm.n);
        let task = FusedGemm { gemm, epilogue, ..self.like };
        vec![(task.clone().into(), self.plan(&task))]
    }
}
