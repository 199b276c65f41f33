//! Sums by group, a tile of rows at a time.

use crate::map::{
    ACCUMULATOR_BYTES, MERGE_SLICES, batch_on, formula, merge_slices, with_accumulator,
};
use crate::runtime::*;
use ops::groups::Rowsum;
use ops::map::Reduction;
use ops::{Element, Result, Task};

/// The rows of a tile for each work-item.
const RUN: usize = 16;
const SLICES_PER_UNIT: usize = 16;
/// With fewer, a slice's accumulators would be much of its traffic.
const LEAST_TILES: usize = 4;

struct Summer {
    element: Element,
    items: usize,
    batch: usize,
}

pub fn prepare(&Rowsum { element, .. }: &Rowsum, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let device = compiler.hardware().info.clone();
    let summers = GROUP_SIZES.map(|items| Summer { element, items, batch: batch_on(&device) });
    let (summer, program) = first_proven(compiler, summers)?;
    Ok(Prepared::new(program, move |task: &Rowsum, depth| {
        let tiles = task.rows.div_ceil(summer.tile());
        let useful = (SLICES_PER_UNIT * device.compute_units / task.cols).min(tiles / LEAST_TILES);
        // One work-item may have to add a whole tile.
        let needed = tiles.div_ceil((device.longest_share() / summer.tile()).max(1));
        summer.plan(task, useful.max(needed), depth.unwrap_or(task.rows))
    }))
}

impl Summer {
    fn tile(&self) -> usize {
        self.items * RUN
    }

    fn plan(&self, task: &Rowsum, slices: usize, depth: usize) -> Plan {
        let Rowsum { rows, cols, groups, skip_missing, .. } = *task;
        let (tiles, lanes) = (rows.div_ceil(self.tile()), (self.items / groups).max(1));
        let common = || args![tiles, groups, lanes, places: Workspace(1), ends: Workspace(2)];
        let arrange = args![depth, codes: Input(1); common()];
        let sum = args![rows, slices, x: Input(0), partials: Workspace(0); common()];
        let bands = groups.div_ceil(self.items);
        let launches = vec![
            Launch::new("arrange", tiles, 8.0 * (rows * groups) as f64, arrange),
            Launch::new(
                "sum_tiles",
                cols * slices * bands,
                128.0 * (rows * cols * bands) as f64,
                sum,
            ),
            merge_slices(cols * groups, slices * lanes, skip_missing, self.items),
        ];
        let partials = cols * groups * slices * lanes * ACCUMULATOR_BYTES;
        Plan::new(vec![partials, 2 * tiles * self.tile(), 2 * tiles * groups], launches)
    }
}

impl Routine for Summer {
    fn program(&self) -> Program {
        let Self { element, items, batch } = *self;
        let needs = Needs::new(element, items, (element.size() + 1) * self.tile());
        let program = Program::new(format!("sum_tiles {}", element.name()), needs);
        let types = [element, Reduction::Sum.result_type(element)];
        with_accumulator(program.append(formula::PRELUDE), Reduction::Sum, types, batch)
            .define("RUN", RUN)
            .append(include_str!("rowsum.cl"))
            .append(MERGE_SLICES)
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let trial = |(rows, cols, groups, skip_missing)| {
            let task = Rowsum { element: self.element, skip_missing, rows, cols, groups };
            (task.into(), self.plan(&task, 2, rows))
        };
        [(2 * self.tile() + 9, 1, 13, false), (150, 2, 37, true)].map(trial).into()
    }
}
