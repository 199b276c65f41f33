//! Maps: a generated [`formula`] inside `map.cl`, `reduce.cl` or `scan.cl`.

pub mod formula;

use crate::runtime::*;
use ops::map::{Map, Margin, Reduce, Reduction, Sink};
use ops::{DeviceInfo, DeviceKind, Element, Result, Task};

/// No `Accumulator` of `accumulator.cl` is larger.
const ACCUMULATOR_BYTES: usize = 48;
/// The neighbours that a work-item scans.
const RUN: usize = 8;
const SCAN_SLICES_PER_UNIT: usize = 32;

struct Mapping {
    /// Any map that the program is for.
    like: Map,
    items: usize,
    /// The positions that a work-item evaluates together.
    in_flight: usize,
    /// The elements that it reduces together. This must not depend on the formula.
    batch: usize,
}

pub fn prepare(map: &Map, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let device = compiler.hardware().info.clone();
    let (routine, program) =
        first_proven(compiler, GROUP_SIZES.map(|items| Mapping::new(map, items, &device)))?;
    Ok(Prepared::new(program, move |map: &Map, depth| match map.sink {
        Sink::Reduce(Reduce { margin, .. }) => {
            let (segments, length) = map.segments(margin);
            let sharing =
                Sharing::new(segments, length, margin != Margin::Rows, routine.items, &device);
            routine.reduce(map, depth.unwrap_or(length), sharing)
        }
        Sink::Scan(_) => {
            let needed = map.positions().div_ceil(routine.items * device.longest_share());
            routine.scan(map, needed.max(SCAN_SLICES_PER_UNIT * device.compute_units))
        }
        Sink::Store | Sink::Scatter { .. } => routine.store(map),
    }))
}

/// A launch of a kernel that evaluates the formula.
fn evaluating(kernel: &'static str, groups: usize, map: &Map, mut args: Args) -> Launch {
    let rows = if map.needs_grid() { map.rows } else { 1 };
    args.extend(args![rows, inverse: usize::MAX / rows; formula::arguments(map)]);
    Launch::new(kernel, groups, map.work(), args)
}

impl Mapping {
    fn new(map: &Map, items: usize, device: &DeviceInfo) -> Self {
        let reduces = matches!(map.sink, Sink::Reduce(_) | Sink::Scan(_));
        // Repeating a long formula would cost more in compiling than it gains.
        let in_flight = match map.steps.iter().filter(|step| step.calls_library()).count() {
            _ if device.kind == DeviceKind::Cpu => 1,
            0 if reduces && map.inputs.len() <= 2 => 8,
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
        let args = args![positions: map.positions(), length: map.output().length(), out: Output(0)];
        evaluating("map", map.positions().div_ceil(self.items * self.in_flight), map, args).into()
    }

    /// Reduces only the first `depth` elements of each segment.
    fn reduce(&self, map: &Map, depth: usize, sharing: Sharing) -> Plan {
        let Sink::Reduce(Reduce { reduction, margin, skip_missing }) = map.sink else {
            unreachable!("it is a reduction")
        };
        let in_order = reduction == Reduction::UntiedArgMax;
        let sharing = if in_order { Sharing { lanes: 1, slices: 1 } } else { sharing };
        let (segments, Sharing { lanes, slices }) = (map.segments(margin).0, sharing);
        let partials = if slices > 1 { Workspace(0) } else { Output(0) };
        let common = || args![segments, slices, skip_missing, partials, out: Output(0)];
        let slice_depth = depth.div_ceil(slices).next_multiple_of(lanes);
        let args = args![depth, slice_depth, lanes; common()];
        let reduce = evaluating("reduce", sharing.groups(segments, self.items), map, args);
        if slices == 1 {
            return reduce.into();
        }
        let lanes = power_below(slices / 2).min(self.items);
        let merge =
            Launch::over("merge_slices", segments * lanes, self.items, args![lanes; common()]);
        Plan::new(vec![segments * slices * ACCUMULATOR_BYTES], vec![reduce, merge])
    }

    fn scan(&self, map: &Map, most_slices: usize) -> Plan {
        let positions = map.positions();
        let slice_depth = positions.div_ceil(most_slices).next_multiple_of(self.items * RUN);
        let (slices, partials, mut launches) =
            (positions.div_ceil(slice_depth), Workspace(0), Vec::new());
        let common = || args![slice_depth, partials, out: Output(0)];
        if slices > 1 {
            let whole = args![segments: 1, depth: positions, skip_missing: false; common()];
            let args = args![slices, lanes: self.items; whole];
            launches.push(evaluating("reduce", slices, map, args));
            launches.push(Launch::over("carry", 1, self.items, args![slices, partials]));
        }
        launches.push(evaluating("scan", slices, map, args![positions; common()]));
        let workspace = vec![slices * ACCUMULATOR_BYTES];
        Plan { slice_length: Some(slice_depth), ..Plan::new(workspace, launches) }
    }

    fn with_reduction(&self, program: Program, reduction: Reduction, margin: Margin) -> Program {
        let (element, result) = (self.like.element(), self.like.output().element);
        // A sum of integers is written as a double's bits, so that it needs no double precision.
        let is_count = result == Element::Double && !element.is_real();
        program
            .define("real", c_type(element))
            .define("result", if is_count { "ulong" } else { c_type(result) })
            .define("BATCH", self.batch)
            .define("FAR_FROM_A_TIE", 1.0 / Reduction::NEAR_TIE)
            .define("IS_REAL", u8::from(element.is_real()))
            .define("GIVES_INDEX", u8::from(reduction.gives_index()))
            .define(&format!("REDUCE_{reduction:?}"), 1)
            .define(&format!("MARGIN_{margin:?}"), 1)
            .append(include_str!("accumulator.cl"))
            .append(include_str!("reduce.cl"))
    }
}

impl Routine for Mapping {
    fn program(&self) -> Program {
        let map = &self.like;
        let (kernel, ending, bytes_per_item) = match map.sink {
            Sink::Store => ("map", String::new(), 0),
            Sink::Scatter { .. } => ("map", " [<-".into(), 0),
            Sink::Reduce(Reduce { reduction, margin, .. }) => {
                let ending = format!(" {} of {margin:?}", reduction.name()).to_lowercase();
                ("reduce", ending, ACCUMULATOR_BYTES)
            }
            Sink::Scan(reduction) => {
                ("scan", format!(" {}", reduction.name()), ACCUMULATOR_BYTES + 8 * (RUN + 1) + 1)
            }
        };
        let name = format!("{kernel} {}{}{ending}", map.widest().name(), formula::operations(map));
        let program =
            Program::new(name, Needs::new(map.widest(), self.items, bytes_per_item * self.items))
                .define("IN_FLIGHT", self.in_flight)
                .append(&formula::source(map, None));
        match map.sink {
            Sink::Reduce(Reduce { reduction, margin, .. }) => {
                self.with_reduction(program, reduction, margin)
            }
            Sink::Scan(reduction) => self
                .with_reduction(program, reduction, Margin::All)
                .define("RUN", RUN)
                .append(include_str!("scan.cl")),
            Sink::Store | Sink::Scatter { .. } => program.append(include_str!("map.cl")),
        }
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let resized = |rows, cols| formula::resized(&self.like, rows, cols);
        let trial = |map: Map, plan: &dyn Fn(&Map) -> Plan| vec![(map.clone().into(), plan(&map))];
        match self.like.sink {
            Sink::Reduce(reduce) => {
                let trial = |(lanes, slices, skip_missing)| {
                    let sink = Sink::Reduce(Reduce { skip_missing, ..reduce });
                    let map = Map { sink, ..resized(37, 11) };
                    let depth = map.segments(reduce.margin).1;
                    (map.clone().into(), self.reduce(&map, depth, Sharing { lanes, slices }))
                };
                [(4, 1, false), (2, 5, true)].map(trial).into()
            }
            Sink::Scan(_) => trial(resized(2 * self.items + 3, RUN), &|map| self.scan(map, 2)),
            Sink::Scatter { .. } => trial(resized(7, 5), &|map| self.store(map)),
            Sink::Store => {
                trial(resized(self.items / 3, 4 * self.in_flight), &|map| self.store(map))
            }
        }
    }
}
