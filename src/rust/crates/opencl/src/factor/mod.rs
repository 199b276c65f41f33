//! Cholesky, LU and triangular solves. They share a program, and leave their products to GEMM's.
//! The kernel for large blocks takes as long to build as all the others, so it is a program apart.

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
    is_for_large_blocks: bool,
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
            prepare_for(update, tiles, true, compiler, Blocked::cholesky)
        }
        Task::Lu(Lu { element, rows, cols, pivoting }) => {
            let update = Gemm::new(element, rows, cols, rows);
            prepare_for(update, tiles, pivoting != Pivoting::Rows, compiler, Blocked::lu)
        }
        Task::Trsm(Trsm { element, n, cols, transposed, .. }) => {
            let update = Gemm { transpose_a: transposed, ..Gemm::new(element, n, cols, n) };
            prepare_for(update, tiles, false, compiler, Blocked::trsm)
        }
        _ => unreachable!("it is a factorization"),
    }
}

/// `update` has the layout of the task's products, and the size of its matrix.
fn prepare_for<T: 'static>(
    update: Gemm,
    tiles: Tiles,
    has_large_blocks: bool,
    compiler: &mut dyn Compiler,
    plan: Planner<T>,
) -> Result<Prepared> {
    let (mut blocked, program) = prove_own(update.element, has_large_blocks, compiler)?;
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

/// The family's own programs, which must have the same work-groups.
fn prove_own(
    element: Element,
    has_large_blocks: bool,
    compiler: &mut dyn Compiler,
) -> Result<(Blocked, ProgramId)> {
    let on_cpu = compiler.hardware().info.emulates_groups;
    let mut prove = |most_items: usize, is_for_large_blocks| {
        let sizes =
            GROUP_SIZES.map(Blocked::new).into_iter().filter(|blocked| blocked.items <= most_items);
        first_proven(
            compiler,
            sizes.map(|blocked| Factoring { blocked, element, on_cpu, is_for_large_blocks }),
        )
    };
    let mut most_items = usize::MAX;
    loop {
        let (Factoring { blocked, .. }, program) = prove(most_items, false)?;
        if !has_large_blocks {
            return Ok((blocked, program));
        }
        let (large, large_program) = prove(blocked.items, true)?;
        if large.blocked.items == blocked.items {
            return Ok((Blocked { large_blocks: Some(large_program), ..blocked }, program));
        }
        most_items = large.blocked.items;
    }
}

impl Routine for Factoring {
    fn program(&self) -> Program {
        let (element, Blocked { items, side, leaf, pivots, .. }) = (self.element, &self.blocked);
        let needs = Needs::new(element, *items, (side + 4) * (leaf + 1) * element.size());
        let (blocks, width) =
            if self.is_for_large_blocks { (" in large blocks", leaf) } else { ("", pivots) };
        let program = Program::new(format!("factor {}{blocks}", element.name()), needs)
            .define("real", c_type(element))
            .define("SIDE", side)
            .define("SQUARES", leaf / side)
            .define("BLOCK_SQUARES", width / side)
            .define("LEAF", format!("{leaf}u"))
            .define("PIVOTS", format!("{pivots}u"))
            // Unrolling loops that have barriers takes a CPU's compiler very long.
            .define("UNROLL_ON_GPU", if self.on_cpu { "" } else { "_Pragma(\"unroll\")" })
            .append(include_str!("block.cl"));
        match self.is_for_large_blocks {
            true => program,
            false => program.append(include_str!("trsm.cl")).append(include_str!("pivots.cl")),
        }
    }

    /// One leaf of each, which needs no product.
    fn trials(&self) -> Vec<(Task, Plan)> {
        let (element, blocked) = (self.element, &self.blocked);
        let n =
            if self.is_for_large_blocks { 37.min(blocked.leaf - 1) } else { blocked.pivots - 1 };
        let cholesky = Cholesky { element, n };
        let mut trials = vec![(cholesky.into(), blocked.cholesky(&cholesky))];
        if self.is_for_large_blocks {
            let lu = Lu { element, rows: n, cols: n, pivoting: Pivoting::Signs };
            trials.push((lu.into(), blocked.lu(&lu)));
            return trials;
        }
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
