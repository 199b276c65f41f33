//! Maps: a generated formula inside `map.cl`, `reduce.cl` or `scan.cl`.

use super::Arg::{self, Output, Uint, Ulong, Workspace};
use super::lines::{Sharing, power_below};
use super::{Launch, Plan, Routine, render};
use crate::program::{Needs, Program, c_type};
use ops::{
    Access, Accuracy, Action, DeviceInfo, DeviceKind, Element, Fold, Map, Margin, Sink, Task,
};

/// No `State` of `fold.cl` is larger.
const STATE_BYTES: usize = 48;
/// The neighbours that a work-item scans.
const RUN: usize = 8;
const SCAN_SLICES_PER_UNIT: usize = 32;

pub struct Mapped {
    /// Any map of the structure that the program is for.
    like: Map,
    items: usize,
    /// The places that a work-item evaluates together.
    in_flight: usize,
    /// The elements that it folds together. This must not depend on the formula.
    batch: usize,
}

fn map_of(task: &Task) -> &Map {
    match task {
        Task::Map(map) => map,
        _ => unreachable!("only maps are given to this routine"),
    }
}

fn grid_and_parameters(map: &Map) -> impl Iterator<Item = Arg> {
    let rows = if map.needs_grid() { map.rows } else { 1 };
    [Uint(rows), Ulong(usize::MAX / rows)]
        .into_iter()
        .chain(render::parameters(map).map(|(.., arg)| arg))
}

impl Mapped {
    pub fn new(map: &Map, items: usize, device: &DeviceInfo) -> Self {
        let is_costly = |step: &&ops::Step| matches!(step.action, Action::Apply(op) if !matches!(op.row().accuracy, Accuracy::Exact | Accuracy::Rounded));
        // Repeating a long formula would cost more in compiling than it gains.
        let in_flight = match map.steps.iter().filter(is_costly).count() {
            _ if device.kind == DeviceKind::Cpu => 1,
            0 if matches!(map.sink, Sink::Reduce { .. } | Sink::Scan(_))
                && map.inputs.len() <= 2 =>
            {
                8
            }
            // As many bytes are then under way as with doubles.
            0 if map.widest().size() == 4 => 8,
            0 | 1 => 4,
            2 => 2,
            _ => 1,
        };
        let batch = if device.kind == DeviceKind::Cpu { 1 } else { RUN };
        Self { like: map.clone(), items, in_flight, batch }
    }

    fn store(&self, map: &Map) -> Plan {
        let args = [Ulong(map.places()), Ulong(map.output().1)]
            .into_iter()
            .chain(grid_and_parameters(map));
        let groups = map.places().div_ceil(self.items * self.in_flight);
        let launch = Launch {
            program: 0,
            kernel: "map",
            groups,
            work: map.work(),
            args: args.chain([Output]).collect(),
        };
        Plan::new(Vec::new(), vec![launch])
    }

    fn first_pass(
        &self,
        map: &Map,
        [lines, depth, slice_depth]: [usize; 3],
        sharing: Sharing,
        skip_missing: bool,
    ) -> Launch {
        let sizes = [
            Uint(lines),
            Ulong(depth),
            Ulong(slice_depth),
            Uint(sharing.slices),
            Uint(sharing.lanes),
            Uint(skip_missing.into()),
        ];
        let states = if sharing.slices > 1 { Workspace(0) } else { Output };
        Launch {
            program: 0,
            kernel: "reduce",
            groups: sharing.groups(lines, self.items),
            work: map.work(),
            args: sizes
                .into_iter()
                .chain(grid_and_parameters(map))
                .chain([states, Output])
                .collect(),
        }
    }

    /// Folds only the first `depth` elements of each line.
    fn reduce(&self, map: &Map, depth: usize, sharing: Sharing) -> Plan {
        let Sink::Reduce { fold, margin, skip_missing } = map.sink else {
            unreachable!("it is a reduction")
        };
        let sharing =
            if fold == Fold::UntiedMax { Sharing { lanes: 1, slices: 1 } } else { sharing };
        let (lines, slices) = (map.lines(margin).0, sharing.slices);
        let slice_depth = depth.div_ceil(slices).next_multiple_of(sharing.lanes);
        let mut launches =
            vec![self.first_pass(map, [lines, depth, slice_depth], sharing, skip_missing)];
        if slices == 1 {
            return Plan::new(Vec::new(), launches);
        }
        let lanes = power_below(slices / 2).min(self.items);
        let args = vec![
            Uint(lines),
            Uint(slices),
            Uint(lanes),
            Uint(skip_missing.into()),
            Arg::Alerts,
            Workspace(0),
            Output,
        ];
        launches.push(Launch::over("merge_slices", lines * lanes, self.items, args));
        Plan::new(vec![lines * slices * STATE_BYTES], launches)
    }

    fn scan_depth(&self, map: &Map, most_slices: usize) -> usize {
        map.places().div_ceil(most_slices).next_multiple_of(self.items * RUN)
    }

    fn scan(&self, map: &Map, most_slices: usize) -> Plan {
        let (places, depth) = (map.places(), self.scan_depth(map, most_slices));
        let slices = places.div_ceil(depth);
        let mut launches = Vec::new();
        if slices > 1 {
            launches.push(self.first_pass(
                map,
                [1, places, depth],
                Sharing { lanes: self.items, slices },
                false,
            ));
            launches.push(Launch::over("carry", 1, self.items, vec![Uint(slices), Workspace(0)]));
        }
        let args = [Ulong(places), Ulong(depth)]
            .into_iter()
            .chain(grid_and_parameters(map))
            .chain([Workspace(0), Output]);
        launches.push(Launch {
            program: 0,
            kernel: "scan",
            groups: slices,
            work: map.work(),
            args: args.collect(),
        });
        Plan::new(vec![slices * STATE_BYTES], launches)
    }

    fn sharing(&self, map: &Map, margin: Margin, device: &DeviceInfo) -> Sharing {
        let (lines, depth) = map.lines(margin);
        Sharing::new(lines, depth, margin != Margin::Rows, self.items, device)
    }

    fn with_fold(&self, program: Program, fold: Fold, margin: Margin) -> Program {
        let (element, result) = (self.like.element(), self.like.output().0);
        program
            .define("real", c_type(element))
            .define(
                "result",
                if result == Element::Double && !element.is_real() {
                    "ulong"
                } else {
                    c_type(result)
                },
            )
            .define("BATCH", self.batch)
            .define("FAR_FROM_A_TIE", 1.0 / Fold::NEAR_TIE)
            .define("IS_REAL", u8::from(element.is_real()))
            .define("GIVES_INDEX", u8::from(fold.gives_index()))
            .define(&format!("FOLD_{fold:?}"), 1)
            .define(&format!("MARGIN_{margin:?}"), 1)
            .include("fold", &[])
            .include("reduce", &["reduce", "merge_slices"])
    }
}

/// The same formula on a small grid, with every size made to fit it.
pub fn small(like: &Map, rows: usize, cols: usize) -> Map {
    let mut map = Map { rows, cols, ..like.clone() };
    map.inputs.iter_mut().for_each(|(_, length)| *length = rows * cols);
    for step in &mut map.steps {
        match step.action {
            Action::Sequence(_) => step.numbers = [1.0, 1.0],
            Action::Pick { .. } => step.numbers[0] = rows as f64,
            Action::Load { input, access: Access::Cycle } if reads_only_by_cycle(like, input) => {
                map.inputs[input].1 = 5
            }
            _ => {}
        }
    }
    // So that no two rows and columns name one element.
    if let Sink::Scatter { height, length, .. } = &mut map.sink {
        (*height, *length) = (rows * cols, (rows * cols).pow(2))
    }
    map
}

fn reads_only_by_cycle(like: &Map, wanted: usize) -> bool {
    !like.steps.iter().any(|step| matches!(step.action, Action::Load { input, access } if input == wanted && access != Access::Cycle))
}

impl Routine for Mapped {
    fn program(&self) -> Program {
        let map = &self.like;
        let applied = render::operations(map);
        let (kernel, ending, local_bytes) = match map.sink {
            Sink::Store => ("map", String::new(), 0),
            Sink::Scatter { .. } => ("map", " [<-".into(), 0),
            Sink::Reduce { fold, margin, .. } => {
                ("reduce", format!(" {} of {margin:?}", fold.name()).to_lowercase(), STATE_BYTES)
            }
            Sink::Scan(fold) => {
                ("scan", format!(" {}", fold.name()), STATE_BYTES + 8 * (RUN + 1) + 1)
            }
        };
        let double = map.widest() == Element::Double;
        let needs = Needs {
            double,
            items: self.items,
            local_bytes: local_bytes * self.items,
            ..Needs::default()
        };
        let program =
            Program::new(format!("{kernel} {}{applied}{ending}", map.widest().name()), needs)
                .define("value", c_type(map.element()))
                .define("IN_FLIGHT", self.in_flight)
                .include("formula", &[])
                .append(&render::formula(map, None));
        match map.sink {
            Sink::Reduce { fold, margin, .. } => self.with_fold(program, fold, margin),
            Sink::Scan(fold) => self
                .with_fold(program, fold, Margin::All)
                .define("RUN", RUN)
                .include("scan", &["carry", "scan"]),
            _ => program.include("map", &["map"]),
        }
    }

    fn plan(&self, task: &Task, device: &DeviceInfo) -> Plan {
        let map = map_of(task);
        match map.sink {
            Sink::Reduce { margin, .. } => {
                self.reduce(map, map.lines(margin).1, self.sharing(map, margin, device))
            }
            Sink::Scan(_) => self.scan(map, SCAN_SLICES_PER_UNIT * device.compute_units),
            _ => self.store(map),
        }
    }

    fn shortened(&self, task: &Task, depth: usize, device: &DeviceInfo) -> Option<Plan> {
        let map = map_of(task);
        let Sink::Reduce { margin, .. } = map.sink else { return None };
        Some(self.reduce(map, depth, self.sharing(map, margin, device)))
    }

    fn slice_depth(&self, task: &Task, device: &DeviceInfo) -> Option<usize> {
        let map = map_of(task);
        matches!(map.sink, Sink::Scan(_))
            .then(|| self.scan_depth(map, SCAN_SLICES_PER_UNIT * device.compute_units))
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let trial = |rows, cols, plan: &dyn Fn(&Map) -> Plan| {
            let map = small(&self.like, rows, cols);
            let plan = plan(&map);
            (Task::Map(map), plan)
        };
        match self.like.sink {
            Sink::Reduce { fold, margin, .. } => [(4, 1, false), (2, 5, true)]
                .map(|(lanes, slices, skip_missing)| {
                    let sink = Sink::Reduce { fold, margin, skip_missing };
                    let map = Map { sink, ..small(&self.like, 37, 11) };
                    let plan = self.reduce(&map, map.lines(margin).1, Sharing { lanes, slices });
                    (Task::Map(map), plan)
                })
                .into(),
            Sink::Scan(_) => vec![trial(2 * self.items + 3, RUN, &|map| self.scan(map, 2))],
            Sink::Scatter { .. } => vec![trial(7, 5, &|map| self.store(map))],
            Sink::Store => vec![trial(self.items / 3, 4 * self.in_flight, &|map| self.store(map))],
        }
    }
}
