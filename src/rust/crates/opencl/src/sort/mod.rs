//! Sorting: by merges or, where columns are long, by buckets. Searches and selections use its keys.

mod passes;
pub mod search;
mod select;

use crate::runtime::{self, *};
use ops::sort::{OrderStatistics, Outcome, Sort};
use ops::{DeviceKind, Element, Result, Task};
use passes::{Buckets, Passes};

/// The local memory that `distribute` needs besides its entries and a byte for each.
const TREE_BYTES: usize = 256 * 20 + 16;

#[derive(Clone, Copy)]
struct Sorter {
    /// Any task that the program is for.
    like: Sort,
    items: usize,
    /// The entries that a work-item holds.
    run: usize,
    /// Whether it takes more local memory than NVIDIA's driver declares.
    is_for_nvidia: bool,
}

fn sorters(like: Sort, hardware: &Hardware) -> Vec<Sorter> {
    let sorter = |items, run| Sorter { like, items, run, is_for_nvidia: false };
    let mut sorters = Vec::from_iter(GROUP_SIZES.map(|items| sorter(items, 9)));
    if hardware.info.kind != DeviceKind::Cpu {
        let wide = sorter(GROUP_SIZES[0], 17);
        let on_nvidia =
            (!hardware.settings.portable).then_some(Sorter { is_for_nvidia: true, ..wide });
        sorters.splice(..0, [wide].into_iter().chain(on_nvidia));
    }
    sorters
}

pub fn prepare(&task: &Sort, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let candidates = sorters(task, compiler.hardware());
    runtime::prepare(compiler, candidates, |sorter, task: &Sort| {
        sorter.plan(task, |passes, buckets| passes.sort(task, buckets))
    })
}

pub fn prepare_statistics(task: &OrderStatistics, compiler: &mut dyn Compiler) -> Result<Prepared> {
    if task.are_few() && !(task.is_long() && compiler.hardware().info.cuts_loops()) {
        return select::prepare(task.element, compiler);
    }
    let candidates = sorters(task.sort(), compiler.hardware());
    runtime::prepare(compiler, candidates, |sorter, task: &OrderStatistics| {
        sorter.plan(&task.sort(), |passes, buckets| passes.order_statistics(task, buckets))
    })
}

/// Batcher's merge exchange (Knuth, "The art of computer programming", algorithm 5.2.2M).
fn network(length: usize) -> String {
    let (top, mut exchanges) = (length.next_power_of_two() / 2, String::new());
    for bit in (0..=top.ilog2()).rev().map(|power| 1_usize << power) {
        let later = (bit.ilog2() + 1..=top.ilog2()).rev().map(|power| ((1 << power) - bit, bit));
        for (gap, wanted) in [(bit, 0)].into_iter().chain(later) {
            for i in (0..length - gap).filter(|i: &usize| i & bit == wanted) {
                exchanges += &format!("EXCHANGE({i}, {}) ", i + gap);
            }
        }
    }
    exchanges
}

fn with_keys(program: Program, element: Element, has_places: bool) -> Program {
    let [key, infinite, na, mask] = match element {
        Element::Double => {
            ["ulong", "0x7FF0000000000000ul", "0x7FF80000000007A2ul", "0x7FF00000FFFFFFFFul"]
        }
        Element::Float => ["uint", "0x7F800000u", "0x7FC007A2u", "0x7FBFFFFFu"],
        _ => ["uint", "", "0x80000000u", ""],
    };
    let entries = if has_places { "PAIRS" } else { "KEYS" };
    program
        .define("Key", key)
        .define("INFINITE_BITS", infinite)
        .define("NA_BITS", na)
        .define("NA_MASK", mask)
        .define("IS_REAL", u8::from(element.is_real()))
        .define("HAS_PLACES", u8::from(has_places))
        .define("ENTRIES_IN", format!("{entries}_IN"))
        .define("ENTRIES_OUT", format!("{entries}_OUT"))
        .append(include_str!("keys.cl"))
}

impl Sorter {
    fn passes(&self, longest_piece: usize) -> Passes {
        let Self { items, run, .. } = *self;
        Passes { items, run, longest_piece, plan: Plan::default(), declines_after: 0 }
    }

    fn plan(&self, task: &Sort, plan: impl Fn(Passes, Option<Buckets>) -> Passes) -> Plan {
        let tile = self.items * self.run;
        let by_merges = plan(self.passes(tile), None).plan;
        let Some(buckets) = Buckets::worthwhile(task, tile) else { return by_merges };
        let Passes { plan, declines_after, .. } = plan(self.passes(tile), Some(buckets));
        Plan { fallback: Some((declines_after, by_merges.into())), ..plan }
    }
}

impl Routine for Sorter {
    fn program(&self) -> Program {
        let Self { like, items, run, is_for_nvidia } = *self;
        let has_places = like.gives != Outcome::Values;
        let local_bytes = (items + 1) * run * (like.entry_bytes() + 1) + TREE_BYTES;
        let needs = Needs::new(like.element.max(like.result()), items, local_bytes);
        let name =
            format!("sort {}{}", like.element.name(), if has_places { " with places" } else { "" });
        let program = Program::new(name, Needs { nvidia: is_for_nvidia.then_some(8), ..needs });
        let outcomes = Outcome::ALL.into_iter();
        outcomes
            .fold(with_keys(program, like.element, has_places), |program, outcome| {
                program.define(&format!("GIVES_{outcome:?}"), outcome as usize)
            })
            .define("result", c_type(like.result()))
            .define("RUN", run)
            .define("NETWORK", network(run))
            .append(if has_places { include_str!("ranks.cl") } else { include_str!("pick.cl") })
            .append(include_str!("merge.cl"))
            .append(include_str!("buckets.cl"))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let (like, tile) = (self.like, self.items * self.run);
        let (ranks, others) = match like.gives {
            Outcome::Values | Outcome::AverageRank => (like.gives, [like.gives; 2]),
            _ => (Outcome::LastRank, [Outcome::Order, Outcome::FirstEqual]),
        };
        let shaped = |rows, cols, gives| Sort {
            fractions: like.fractions,
            ..Sort::new(like.element, rows, cols, gives)
        };
        let trial = |task: Sort, longest_piece, buckets| {
            (task.into(), self.passes(longest_piece).sort(&task, buckets).plan)
        };
        let missing_first = others[0] == Outcome::Order;
        let reversed = Sort { decreasing: true, missing_first, ..shaped(tile - 2, 1, others[0]) };
        let buckets = Buckets { fan: 2, levels: 2, spacing: 8 };
        let mut trials = vec![
            trial(reversed, tile, None),
            trial(shaped(100, 2, ranks), 40, None),
            trial(shaped(150, 1, others[1]), tile, Some(buckets)),
        ];
        if like.gives == Outcome::Values {
            trials.extend([false, true].map(|skip_missing| {
                let task = OrderStatistics {
                    element: like.element,
                    rows: 21,
                    cols: 5,
                    count: 3,
                    skip_missing,
                };
                (task.into(), self.passes(tile).order_statistics(&task, None).plan)
            }));
        } else {
            trials.push(trial(Sort { keeps_missing: true, ..shaped(21, 5, ranks) }, tile, None));
        }
        trials
    }
}
