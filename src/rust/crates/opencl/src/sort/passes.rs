//! The launches of a sort.

use crate::runtime::*;
use ops::sort::{OrderStatistics, Outcome, Sort};

/// The shape of a sample sort, which `buckets.cl` describes.
#[derive(Clone, Copy)]
pub struct Buckets {
    pub fan: usize,
    pub levels: u32,
    pub spacing: usize,
}

impl Buckets {
    /// Buckets are half a tile on average. With this spacing, one in 10^8 or so overflows.
    pub fn worthwhile(task: &Sort, tile: usize) -> Option<Self> {
        let needed = task.rows.div_ceil(tile / 2);
        let levels = needed.next_power_of_two().ilog2().div_ceil(8);
        let fan = (2..=256_usize).find(|fan| fan.pow(levels) >= needed)?;
        let is_large = task.rows > 4 * tile && task.rows * task.cols >= 1 << 21;
        let has_sample = u32::try_from(task.rows * task.cols / 16).is_ok() && tile >= 2048;
        (is_large && has_sample).then_some(Self { fan, levels, spacing: 48 })
    }
}

/// The buffers of keys and of places. A program without places ignores the second.
#[derive(Clone, Copy)]
struct Entries([Arg; 2]);

impl Entries {
    fn named(self, task: &Sort, names: [&'static str; 2]) -> Args {
        let count = if task.gives == Outcome::Values { 1 } else { 2 };
        names.map(Into::into).into_iter().zip(self.0).take(count).collect()
    }

    fn read(self, task: &Sort) -> Args {
        self.named(task, ["keys_in", "places_in"])
    }

    fn written(self, task: &Sort) -> Args {
        self.named(task, ["keys_out", "places_out"])
    }
}

fn rules(task: &Sort) -> Args {
    let tells_nan_from_na = task.gives == Outcome::FirstEqual;
    args![decreasing: task.decreasing, missing_first: task.missing_first, tells_nan_from_na]
}

/// A plan in the making.
pub struct Passes {
    pub items: usize,
    pub run: usize,
    /// At most a tile.
    pub longest_piece: usize,
    pub plan: Plan,
    /// The launches after which a bucket may have overflowed.
    pub declines_after: usize,
}

impl Passes {
    fn workspace(&mut self, bytes: usize) -> Arg {
        self.plan.workspace.push(bytes);
        Workspace(self.plan.workspace.len() - 1)
    }

    fn entries(&mut self, task: &Sort, count: usize) -> Entries {
        let keys = self.workspace(count * task.element.size());
        Entries([
            keys,
            if task.gives == Outcome::Values { keys } else { self.workspace(4 * count) },
        ])
    }

    /// A launch in which each work-group takes a tile.
    fn tiles(&mut self, kernel: &'static str, groups: usize, args: &[Args]) {
        let work = 512.0 * (groups * self.items * self.run) as f64;
        self.plan.launches.push(Launch::new(kernel, groups, work, args.concat()));
    }

    fn over(&mut self, kernel: &'static str, length: usize, args: &[Args]) {
        self.plan.launches.push(Launch::over(kernel, length, self.items, args.concat()));
    }

    /// Sorts the columns of `x`. If it `is_last`, the task's output gets the values or the order.
    fn merge(&mut self, task: &Sort, x: Arg, is_last: bool) -> Entries {
        let Sort { rows, cols, decreasing, .. } = *task;
        let length = rows.div_ceil(rows.div_ceil(self.longest_piece));
        let pieces = rows.div_ceil(length);
        let merges = pieces.next_power_of_two().ilog2() as usize;
        let spare = (merges + usize::from(!is_last)).min(2);
        let spare = Vec::from_iter((0..spare).map(|_| self.entries(task, rows * cols)));
        let is_final = |pass: usize| is_last && pass == merges;
        let target = |pass| if is_final(pass) { Entries([Output(0); 2]) } else { spare[pass % 2] };

        let width = if pieces > 1 { 1 } else { self.items / length.div_ceil(self.run) };
        let args = args![rows, cols, length, pieces, is_last: is_final(0), x; rules(task)];
        self.tiles("sort_tiles", cols.div_ceil(width) * pieces, &[args, target(0).written(task)]);
        for pass in 1..=merges {
            let (run, is_last) = (length << (pass - 1), is_final(pass));
            let args = args![rows, length, pieces, run, decreasing, is_last];
            let entries = [args, target(pass - 1).read(task), target(pass).written(task)];
            self.tiles("merge_runs", cols * pieces, &entries);
        }
        target(merges)
    }

    /// The same by buckets.
    fn distribute(&mut self, task: &Sort, shape: Buckets, is_last: bool) -> Entries {
        let (Sort { rows, cols, decreasing, .. }, Buckets { fan, levels, spacing }) =
            (*task, shape);
        let (column_buckets, tile) = (fan.pow(levels), self.items * self.run);
        let (buckets, samples) = (column_buckets * cols, column_buckets * spacing);
        let sample = self.workspace(samples * cols * task.element.size());
        self.over(
            "take_sample",
            samples * cols,
            &[args![rows, cols, samples, x: Input(0), sample]],
        );
        let sorted = self.merge(&Sort { rows: samples, ..*task }, sample, false);
        let [sizes, ties, splitters, starts] = [(); 4].map(|()| self.workspace(8 * buckets));
        let common = || args![spacing, sizes, ties, splitters];
        self.over(
            "choose_splitters",
            buckets,
            &[args![rows, samples, buckets; common()], sorted.read(task)],
        );

        let (mut parents, mut capacity, mut own_sizes) = (Entries([Input(0); 2]), rows, 0);
        let mut earlier = None;
        for level in 0..levels {
            let (count, span) = (cols * fan.pow(level), fan.pow(levels - level - 1));
            // Eight standard deviations above the mean.
            let likely =
                (rows / fan.pow(level + 1)) as f64 * (1.0 + 8.0 / ((span * spacing) as f64).sqrt());
            let child_capacity =
                if span == 1 { tile } else { (likely as usize).next_multiple_of(32) };
            let children = self.entries(task, count * fan * child_capacity);
            let child_sizes = if level == 0 { 0 } else { own_sizes + count };
            let args = args![is_first: level == 0, capacity, child_capacity, fan, span; common()];
            let offsets = args![parent_sizes: own_sizes, child_sizes; rules(task)];
            let args = [args, offsets, parents.read(task), children.written(task)];
            self.tiles("distribute", count * capacity.div_ceil(tile), &args);
            earlier = (level > 0).then_some(parents);
            (parents, capacity, own_sizes) = (children, child_capacity, child_sizes);
        }
        self.over(
            "place_buckets",
            buckets,
            &[args![buckets, fan, levels: levels as usize, own_sizes, sizes, starts]],
        );
        self.declines_after = self.plan.launches.len();

        let target = is_last.then_some(Entries([Output(0); 2])).or(earlier);
        let target = target.unwrap_or_else(|| self.entries(task, rows * cols));
        let args = args![rows, column_buckets, own_sizes, decreasing, is_last, sizes, starts];
        self.tiles("sort_buckets", buckets, &[args, parents.read(task), target.written(task)]);
        target
    }

    fn sorted(&mut self, task: &Sort, buckets: Option<Buckets>, is_last: bool) -> Entries {
        match buckets {
            Some(buckets) => self.distribute(task, buckets, is_last),
            None => self.merge(task, Input(0), is_last),
        }
    }

    pub fn sort(mut self, task: &Sort, buckets: Option<Buckets>) -> Self {
        let is_last = matches!(task.gives, Outcome::Values | Outcome::Order);
        let (sorted, length) = (self.sorted(task, buckets, is_last), task.rows * task.cols);
        if !is_last {
            let Sort { rows, missing_first, keeps_missing, gives, .. } = *task;
            let span = if rows <= self.longest_piece {
                self.longest_piece / rows * rows
            } else {
                2 * self.items
            };
            let rules = args![gives: gives as usize, missing_first, keeps_missing];
            let args = args![rows, length, span, out: Output(0); rules];
            let (args, work) = ([args, sorted.read(task)].concat(), 256.0 * length as f64);
            self.plan.launches.push(Launch::new("rank_entries", length.div_ceil(span), work, args));
        }
        self
    }

    pub fn order_statistics(mut self, task: &OrderStatistics, buckets: Option<Buckets>) -> Self {
        let (sorted, length) = (self.sorted(&task.sort(), buckets, false), task.count * task.cols);
        let OrderStatistics { rows, count, skip_missing, .. } = *task;
        let args = args![rows, count, length, skip_missing, positions: Input(1), out: Output(0)];
        self.over("pick", length, &[args, sorted.read(&task.sort())]);
        self
    }
}
