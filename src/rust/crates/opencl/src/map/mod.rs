//! Maps: a generated [`formula`] inside `map.cl`, `reduce.cl`, `scan.cl` or `pack.cl`.

pub mod formula;
pub mod interpreter;

use crate::runtime::*;
use ops::map::{Map, Margin, Reduce, Reduction, Sink, Step};
use ops::selection::WORD_LENGTH;
use ops::{DeviceInfo, DeviceKind, Element, Result, Task};

/// No `Accumulator` of `accumulator.cl` is larger.
pub const ACCUMULATOR_BYTES: usize = 48;
/// The neighbours that a work-item scans.
const RUN: usize = 16;
const SCAN_SLICES_PER_UNIT: usize = 8;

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
    let variant = routine.variant();
    let plan = move |map: &Map, depth: Option<usize>| match map.sink {
        Sink::Reduce(Reduce { margin, .. }) => {
            let (segments, length) = map.segments(margin);
            let sharing =
                Sharing::new(segments, length, margin != Margin::Rows, routine.items, &device);
            routine.reduce(map, depth.unwrap_or(length), sharing)
        }
        Sink::Scan(_, margin) => routine.scan(map, routine.scan_sharing(map, margin, &device)),
        Sink::Pack => routine.pack(map),
        Sink::Store | Sink::Scatter { .. } => routine.store(map),
    };
    Ok(Prepared::new(program, plan).with_variant(variant))
}

/// The elements that a work-item reduces together.
pub fn batch_on(device: &DeviceInfo) -> usize {
    if device.kind == DeviceKind::Cpu { 1 } else { 8 }
}

/// Adds `accumulator.cl`, for the types of the elements and of the result.
pub fn with_accumulator(
    program: Program,
    reduction: Reduction,
    [element, result]: [Element; 2],
    batch: usize,
) -> Program {
    // A sum of integers is written as a double's bits, so that it needs no double precision.
    let is_count = result == Element::Double && !element.is_real();
    program
        .define("real", c_type(element))
        .define("result", if is_count { "ulong" } else { c_type(result) })
        .define("BATCH", batch)
        .define("FAR_FROM_A_TIE", 1.0 / Reduction::NEAR_TIE)
        .define("IS_REAL", u8::from(element.is_real()))
        .define("GIVES_INDEX", u8::from(reduction.gives_index()))
        .define(&format!("REDUCE_{reduction:?}"), 1)
        .append(include_str!("accumulator.cl"))
}

pub const MERGE_SLICES: &str = include_str!("merge_slices.cl");

/// From the first workspace into the output.
pub fn merge_slices(segments: usize, slices: usize, skip_missing: bool, items: usize) -> Launch {
    let lanes = power_below(slices / 2).min(items);
    let args = args![segments, slices, lanes, skip_missing, partials: Workspace(0), out: Output(0)];
    Launch::over("merge_slices", segments * lanes, items, args)
}

/// A launch of a kernel that evaluates the formula.
fn evaluating(kernel: &'static str, groups: usize, map: &Map, mut args: Args) -> Launch {
    args.extend(grid(map).into_iter().chain(formula::arguments(map)));
    Launch::new(kernel, groups, map.work(), args)
}

/// The arguments for `GRID` of `formula.cl`.
fn grid(map: &Map) -> Args {
    let rows = if map.needs_grid() { map.rows } else { 1 };
    args![rows, inverse: usize::MAX / rows]
}

impl Mapping {
    fn new(map: &Map, items: usize, device: &DeviceInfo) -> Self {
        let reduces = matches!(map.sink, Sink::Reduce(_) | Sink::Scan(..) | Sink::Pack);
        // Repeating a long formula would cost more in compiling than it gains.
        let in_flight = match map.steps.iter().filter(|step| step.calls_library()).count() {
            _ if device.kind == DeviceKind::Cpu || map.steps.iter().any(Step::is_special) => 1,
            0 if reduces && map.inputs.len() <= 2 => 8,
            // As many bytes are then under way as with doubles.
            0 if map.widest().size() == 4 => 8,
            0 | 1 => 4,
            2 => 2,
            _ => 1,
        };
        // Smaller work-groups wait less at a scan's barriers, but leave too few lanes for rows.
        let is_small = matches!(map.sink, Sink::Scan(_, Margin::All | Margin::Cols));
        let items = if is_small { items.min(128) } else { items };
        Self { like: map.clone(), items, in_flight, batch: batch_on(device) }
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
        let slice_depth = depth.div_ceil(slices).next_multiple_of(lanes);
        let buffers = args![partials, out: Output(0)];
        let args = args![segments, depth, slice_depth, slices, lanes, skip_missing; buffers];
        let reduce = evaluating("reduce", sharing.groups(segments, self.items), map, args);
        if slices == 1 {
            return reduce.into();
        }
        let merge = merge_slices(segments, slices, skip_missing, self.items);
        Plan::new(vec![segments * slices * ACCUMULATOR_BYTES], vec![reduce, merge])
    }

    fn pack(&self, map: &Map) -> Plan {
        let groups = map.positions().div_ceil(self.items * WORD_LENGTH);
        evaluating("pack", groups, map, args![positions: map.positions(), out: Output(0)]).into()
    }

    /// Slices cost a second pass over the elements, so they are only for segments that are few.
    fn scan_sharing(&self, map: &Map, margin: Margin, device: &DeviceInfo) -> Sharing {
        let (segments, depth) = map.segments(margin);
        let covering = depth.div_ceil(RUN).next_power_of_two().min(self.items);
        // With segments to spare, fewer lanes have less to merge and leave less of a tile empty.
        let needed = (8 * device.compute_units * self.items / segments).next_power_of_two().max(8);
        let lanes = match margin {
            Margin::All => self.items,
            Margin::Cols => covering.min(needed),
            // Neighbouring rows are read together.
            Margin::Rows => {
                covering.min(needed).min(self.items / segments.next_power_of_two().min(16))
            }
        };
        let (bands, units) = (segments.div_ceil(self.items / lanes), device.compute_units);
        let useful = if bands > units { 1 } else { SCAN_SLICES_PER_UNIT * units / bands };
        Sharing { lanes, slices: useful.max(depth.div_ceil(lanes * device.longest_share())) }
    }

    fn scan(&self, map: &Map, Sharing { lanes, slices }: Sharing) -> Plan {
        let (segments, depth) = map.segments(map.sink.margin());
        let slice_depth = depth.div_ceil(slices).next_multiple_of(lanes * RUN);
        let (slices, partials, mut launches) =
            (depth.div_ceil(slice_depth), Workspace(0), Vec::new());
        let groups = Sharing { lanes, slices }.groups(segments, self.items);
        let common =
            || args![segments, depth, slice_depth, slices, lanes, partials, out: Output(0)];
        if slices > 1 {
            launches.push(evaluating("reduce", groups, map, args![skip_missing: false; common()]));
            launches.push(Launch::over(
                "carry",
                segments * self.items,
                self.items,
                args![slices, partials],
            ));
        }
        launches.push(evaluating("scan", groups, map, common()));
        let workspace = vec![if slices > 1 { segments * slices } else { 1 } * ACCUMULATOR_BYTES];
        Plan { slice_length: Some(slice_depth), ..Plan::new(workspace, launches) }
    }

    fn with_reduction(&self, program: Program, reduction: Reduction, margin: Margin) -> Program {
        let types = [self.like.element(), self.like.output().element];
        with_accumulator(program, reduction, types, self.batch)
            .define(&format!("MARGIN_{margin:?}"), 1)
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
                let of = if margin == Margin::Rows { " of rows" } else { "" };
                ("reduce", format!(" {}{of}", reduction.name()), ACCUMULATOR_BYTES)
            }
            Sink::Scan(reduction, margin) => {
                let ending = format!(" {} of {margin:?}", reduction.name()).to_lowercase();
                ("scan", ending, ACCUMULATOR_BYTES + map.element().size() * (RUN + 1))
            }
            Sink::Pack => ("pack", String::new(), WORD_LENGTH),
        };
        let name = format!("{kernel} {}{}{ending}", map.widest().name(), formula::operations(map));
        let program =
            Program::new(name, Needs::new(map.widest(), self.items, bytes_per_item * self.items))
                .define("IN_FLIGHT", self.in_flight)
                .append(&formula::source(map, None));
        match map.sink {
            Sink::Reduce(Reduce { reduction, margin, .. }) => {
                // Where rows and columns do not matter, all elements are just one column.
                let margin = if map.needs_grid() { margin } else { Margin::Cols };
                self.with_reduction(program, reduction, margin).append(MERGE_SLICES)
            }
            Sink::Pack => {
                program.define("WORD_LENGTH", WORD_LENGTH).append(include_str!("pack.cl"))
            }
            Sink::Scan(reduction, margin) => self
                .with_reduction(program, reduction, margin)
                .define("RUN", RUN)
                .define("LOADS", if self.in_flight == 8 { RUN } else { self.in_flight })
                .append(include_str!("scan.cl")),
            Sink::Store | Sink::Scatter { .. } => program.append(include_str!("map.cl")),
        }
    }

    fn variant(&self) -> u64 {
        self.like.sink.margin() as u64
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
            Sink::Scan(_, margin) => {
                let (lanes, shape) = match margin {
                    Margin::All => (self.items, (2 * self.items + 3, RUN)),
                    Margin::Rows => (4, (7, 8 * RUN + 3)),
                    Margin::Cols => (4, (8 * RUN + 3, 7)),
                };
                trial(resized(shape.0, shape.1), &|map| {
                    self.scan(map, Sharing { lanes, slices: 2 })
                })
            }
            Sink::Pack => trial(resized(self.items + 3, WORD_LENGTH + 1), &|map| self.pack(map)),
            Sink::Scatter { .. } => trial(resized(7, 5), &|map| self.store(map)),
            Sink::Store => {
                trial(resized(self.items / 3, 4 * self.in_flight), &|map| self.store(map))
            }
        }
    }
}
