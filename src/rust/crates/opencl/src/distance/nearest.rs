//! The nearest rows.

use super::{COLUMNS, with_metric};
use crate::runtime::{self, *};
use ops::distance::Nearest;
use ops::{Operation, Result, Task};

struct Heaps {
    /// Any task that the program is for.
    like: Nearest,
    items: usize,
}

pub fn prepare(&like: &Nearest, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let device = compiler.hardware().info.clone();
    let candidates = GROUP_SIZES.map(|items| Heaps { like, items });
    runtime::prepare(compiler, candidates, move |heaps, task: &Nearest| {
        // Each slice fills a heap of its own, so there are only as many as keep the device busy.
        let wanted = 3 * heaps.items * device.compute_units / task.m;
        let slices = wanted.min((task.width / task.count).isqrt()).max(1);
        let length = device.longest_share().div_ceil(task.k);
        heaps.plan(task, slices, length * COLUMNS)
    })
}

impl Heaps {
    /// A work-item takes at most `length` rows in one launch.
    fn plan(&self, task: &Nearest, slices: usize, length: usize) -> Plan {
        let Nearest { m, n, k, count, start, width, own_row, .. } = *task;
        let common = || args![m, count, slices, indices: Workspace(0), distances: Workspace(1)];
        let slice_length = width.div_ceil(slices);
        let search = |done: usize| {
            let mut args = args![n, k, start, width, own_row, slice_length, done, length; common()];
            args.extend(args![doubt: Arg::Number(task.doubt()), x: Input(0), y: Input(1)]);
            args.extend(args![earlier_indices: Input(2), earlier_distances: Input(3)]);
            if task.uses_products {
                args.extend(args![products: Input(4), x_lengths: Input(5), y_lengths: Input(6)]);
            }
            let work = task.signature().work / slice_length.div_ceil(length) as f64;
            Launch::new("search_slices", (m * slices).div_ceil(self.items), work, args)
        };
        let args = args![out_indices: Output(0), out_distances: Output(1); common()];
        let merge = Launch::over("merge_heaps", m, self.items, args);
        let workspace = [4, task.element.size()].map(|size| size * m * slices * count);
        let searches = (0..slice_length).step_by(length).map(search);
        Plan::new(workspace.into(), searches.chain([merge]).collect())
    }
}

impl Routine for Heaps {
    fn program(&self) -> Program {
        let Nearest { element, metric, uses_products, .. } = self.like;
        with_metric("search_slices", (element, metric, uses_products), self.items)
            .append(include_str!("nearest.cl"))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let trial = |(count, own_row, slices)| {
            let task =
                Nearest { m: 11, n: 40, k: 3, count, start: 1, width: 37, own_row, ..self.like };
            (task.into(), self.plan(&task, slices, 11))
        };
        [(6, 0, 3), (1, 2, 1)].map(trial).into()
    }
}
