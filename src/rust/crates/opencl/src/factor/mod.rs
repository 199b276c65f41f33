//! Cholesky, LU and triangular solves. They share a program, and leave their products to GEMM's.

mod blocked;

use crate::gemm::{PROVISIONAL_SIDE, Tiled};
use crate::runtime::*;
use blocked::{Blocked, LARGE_RESULT};
use ops::factor::{Cholesky, Lu, Pivoting, Trsm};
use ops::gemm::Gemm;
use ops::{Element, Result, Task};

struct Factoring {
    blocked: Blocked,
    element: Element,
    on_cpu: bool,
}

type Planner<T> = fn(&Blocked, &T) -> Plan;

/// Those that the products may take. All give the same bits.
#[derive(Clone, Copy)]
pub enum Tiles {
    Provisional,
    Best,
}

pub fn prepare(task: &Task, tiles: Tiles, compiler: &mut dyn Compiler) -> Result<Prepared> {
    match *task {
        Task::Cholesky(Cholesky { element, n }) => {
            let update = Gemm { transpose_a: true, ..Gemm::new(element, n, n, n) };
            prepare_for(update, tiles, compiler, Blocked::cholesky)
        }
        Task::Lu(Lu { element, rows, cols, .. }) => {
            prepare_for(Gemm::new(element, rows, cols, rows), tiles, compiler, Blocked::lu)
        }
        Task::Trsm(Trsm { element, n, cols, transposed, .. }) => {
            let update = Gemm { transpose_a: transposed, ..Gemm::new(element, n, cols, n) };
            prepare_for(update, tiles, compiler, Blocked::trsm)
        }
        _ => unreachable!("it is a factorization"),
    }
}

/// `update` has the layout of the task's products, and the size of its matrix.
fn prepare_for<T: 'static>(
    update: Gemm,
    tiles: Tiles,
    compiler: &mut dyn Compiler,
    plan: Planner<T>,
) -> Result<Prepared> {
    let (element, on_cpu) = (update.element, compiler.hardware().info.emulates_groups);
    let candidates =
        GROUP_SIZES.map(|items| Factoring { blocked: Blocked::new(items), element, on_cpu });
    let (Factoring { mut blocked, .. }, program) = first_proven(compiler, candidates)?;
    let sides: &[usize] = match tiles {
        Tiles::Provisional => &[PROVISIONAL_SIDE],
        Tiles::Best if update.m * update.n >= LARGE_RESULT => &[64, 128],
        Tiles::Best => &[64],
    };
    for &side in sides {
        let candidates = Tiled::squares(side, &update, compiler.hardware());
        blocked.gemms.push(first_proven(compiler, candidates)?);
    }
    Ok(Prepared::new(program, move |task, _| plan(&blocked, task)))
}

impl Routine for Factoring {
    fn program(&self) -> Program {
        let (element, Blocked { items, side, leaf, pivots, .. }) = (self.element, &self.blocked);
        let needs = Needs::new(element, *items, (side + 4) * (leaf + 1) * element.size());
        Program::new(format!("factor {}", element.name()), needs)
            .define("real", c_type(element))
            .define("SIDE", side)
            .define("SQUARES", leaf / side)
            .define("LEAF", format!("{leaf}u"))
            .define("PIVOTS", format!("{pivots}u"))
            // Unrolling loops that have barriers takes a CPU's compiler very long.
            .define("UNROLL_ON_GPU", if self.on_cpu { "" } else { "_Pragma(\"unroll\")" })
            .append(include_str!("block.cl"))
            .append(include_str!("trsm.cl"))
            .append(include_str!("pivots.cl"))
    }

    /// One leaf of each, which needs no product.
    fn trials(&self) -> Vec<(Task, Plan)> {
        let (element, blocked) = (self.element, &self.blocked);
        let cholesky = Cholesky { element, n: 37.min(blocked.leaf - 1) };
        let mut trials = vec![(cholesky.into(), blocked.cholesky(&cholesky))];
        for (rows, pivoting) in [(blocked.items + 9, Pivoting::Rows), (40, Pivoting::Signs)] {
            let lu = Lu { element, rows, cols: 7, pivoting };
            trials.push((lu.into(), blocked.lu(&lu)));
        }
        for transposed in [false, true] {
            let n = 21.min(blocked.leaf - 1);
            let trsm = Trsm { element, n, cols: 9, upper: true, transposed, unit: transposed };
            trials.push((trsm.into(), blocked.trsm(&trsm)));
        }
        trials
    }
}
