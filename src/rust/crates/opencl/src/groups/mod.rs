//! Counts and reductions by group.

pub mod rowsum;

use crate::map::{ACCUMULATOR_BYTES, batch_on, formula, with_accumulator};
use crate::runtime::*;
use ops::groups::{ReduceGroups, Tabulate};
use ops::{Element, Result, Task};

const LOCAL_BINS: usize = 2048;
/// The codes that a work-item counts.
const SHARE: usize = 64;
/// The rows of a chunk that it reduces. With more, the columns that are being read at one time
/// would not fit a GPU's cache.
const LANE_ROWS: usize = 16;

struct Counter {
    items: usize,
}

pub fn prepare_tabulate(compiler: &mut dyn Compiler) -> Result<Prepared> {
    let (counter, program) = first_proven(compiler, GROUP_SIZES.map(|items| Counter { items }))?;
    Ok(Prepared::new(program, move |task: &Tabulate, depth| {
        counter.plan(&Tabulate { length: depth.unwrap_or(task.length), ..*task })
    }))
}

impl Counter {
    fn plan(&self, &Tabulate { length, bins }: &Tabulate) -> Plan {
        let common = || args![bins, out: Output(0)];
        let (groups, args) =
            (length.div_ceil(SHARE * self.items), args![length, codes: Input(0); common()]);
        let count = Launch::new("tabulate", groups, 128.0 * length as f64, args);
        Plan::new(Vec::new(), vec![Launch::over("clear_counts", bins, self.items, common()), count])
    }
}

impl Routine for Counter {
    fn program(&self) -> Program {
        Program::new("tabulate".into(), Needs::new(Element::Integer, self.items, 4 * LOCAL_BINS))
            .define("LOCAL_BINS", LOCAL_BINS)
            .define("SHARE", SHARE)
            .append(include_str!("tabulate.cl"))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let task = |bins| Tabulate { length: 9 * self.items + 5, bins };
        [7, LOCAL_BINS + 200].map(task).map(|task| (task.into(), self.plan(&task))).into()
    }
}

struct Reducer {
    /// Any task that the program is for.
    like: ReduceGroups,
    items: usize,
    batch: usize,
}

pub fn prepare_reduce(&like: &ReduceGroups, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let batch = batch_on(&compiler.hardware().info);
    let (reducer, program) =
        first_proven(compiler, GROUP_SIZES.map(|items| Reducer { like, items, batch }))?;
    Ok(Prepared::new(program, move |task: &ReduceGroups, depth| {
        let lanes = power_below(task.rows / task.groups / LANE_ROWS).min(32);
        // One group may have nearly all rows, and its lanes must merge all their heads.
        let chunk_length = (LANE_ROWS * lanes).max(task.rows.isqrt() / lanes);
        reducer.plan(task, [lanes, chunk_length], depth.unwrap_or(task.rows))
    }))
}

impl Reducer {
    fn plan(&self, task: &ReduceGroups, [lanes, chunk_length]: [usize; 2], depth: usize) -> Plan {
        let ReduceGroups { rows, cols, groups, skip_missing, .. } = *task;
        let chunks = rows.div_ceil(chunk_length);
        let launch = |takes_heads: bool| {
            let inputs = args![x: Input(0), order: Input(1), ends: Input(2)];
            let buffers = args![partials: Workspace(0), out: Output(0); inputs];
            let sharing = args![chunk_length, lanes, depth; buffers];
            let args = args![takes_heads, rows, cols, groups, skip_missing; sharing];
            let units = cols * if takes_heads { chunks } else { groups };
            let work = 256.0 * (rows * cols) as f64;
            Launch::new("reduce_groups", units.div_ceil(self.items / lanes), work, args)
        };
        let heads = (chunks > 1).then(|| launch(true));
        let partials = if chunks > 1 { chunks * cols } else { 1 } * ACCUMULATOR_BYTES;
        Plan::new(vec![partials], heads.into_iter().chain([launch(false)]).collect())
    }
}

impl Routine for Reducer {
    fn program(&self) -> Program {
        let ReduceGroups { element, reduction, .. } = self.like;
        let name = format!("reduce_groups {} {}", element.name(), reduction.name());
        let needs = Needs::new(element, self.items, ACCUMULATOR_BYTES * self.items);
        let program = Program::new(name, needs).append(formula::PRELUDE);
        with_accumulator(program, reduction, [element, self.like.result()], self.batch)
            .append(include_str!("reduce_groups.cl"))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let trial = |(skip_missing, sharing)| {
            let task = ReduceGroups { rows: 150, cols: 3, groups: 6, skip_missing, ..self.like };
            (task.into(), self.plan(&task, sharing, task.rows))
        };
        [(false, [4, 8]), (true, [2, 40])].map(trial).into()
    }
}
