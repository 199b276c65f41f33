//! Products from narrow numbers on NVIDIA's tensor cores: `split.cl`. The product is cut into
//! parts that fit its scratch, and goes to the native kernel if the survey declines it.

use super::Arg::{self, Input, Output, Uint, Ulong, Workspace};
use super::{Launch, Plan, Routine, Tiled, Toolbox, moduli, product_of};
use crate::program::{HIDDEN, Needs, Program, c_type};
use ops::{DeviceInfo, Element, Product, Splitting, Task, cut};
use std::ops::Range;

/// At this depth, sums of products of bytes stay below 2^31.
const LONGEST_SIDE: usize = 8192;
/// With shorter sides, splitting the operands again for each part would eat the gain.
const SHORTEST_SIDE: usize = 1024;
const UNITS: Arg = Workspace(0);
const PLANES: [Arg; 2] = [Workspace(1), Workspace(2)];
const REMAINDERS: Arg = Workspace(3);

#[derive(Clone)]
pub struct Split {
    like: Product,
    pub form: Splitting,
    tile: (usize, usize),
    items: usize,
    native: Option<Tiled>,
}

impl Split {
    /// The forms that have room for a product. The gate decides which of them the device has.
    pub fn forms(like: &Product) -> Vec<Self> {
        // Floats need registers for a second set of sums.
        let (wide, items) = if like.element == Element::Double { (256, 128) } else { (128, 256) };
        let forms =
            [(Splitting::Warpgroup, (128, wide), 256), (Splitting::Sync, (128, 128), items)];
        let forms =
            forms.map(|(form, tile, items)| Self { like: *like, form, tile, items, native: None });
        forms.into_iter().filter(|split| split.side(like).is_some()).collect()
    }

    /// The same kernels on a tile of two warps, which an emulator gets through.
    #[cfg(test)]
    pub fn tiny(element: Element) -> Self {
        let like = Product::new(element, 1, 1, 1);
        Self { like, form: Splitting::Sync, tile: (32, 16), items: 64, native: None }
    }

    fn planes(&self) -> usize {
        if self.like.element == Element::Double { moduli::MODULI.len() } else { 1 }
    }

    fn step_bytes(&self) -> usize {
        if self.form == Splitting::Warpgroup { 128 } else { 64 }
    }

    fn step_depth(&self) -> usize {
        self.step_bytes() / if self.planes() > 1 { 1 } else { 4 }
    }

    fn padded(&self, lines: usize) -> usize {
        lines.next_multiple_of(self.tile.0.max(self.tile.1).max(self.items))
    }

    /// Even ranges of at most `side` rows, columns and depths.
    fn parts(&self, product: &Product, side: usize) -> [Vec<Range<usize>>; 3] {
        [(product.m, self.padded(1)), (product.n, self.padded(1)), (product.k, self.step_depth())]
            .map(|(extent, grain)| {
                cut(0..extent, extent.div_ceil(extent.div_ceil(side)).next_multiple_of(grain))
                    .collect()
            })
    }

    fn workspace(&self, product: &Product, side: usize) -> Vec<usize> {
        let [rows, cols, depths] = self.parts(product, side);
        let [m, n] = [rows, cols].map(|parts| self.padded(parts[0].len()));
        let line = self.planes() * depths[0].len().div_ceil(self.step_depth()) * self.step_bytes();
        let units = depths.len() * (product.m + product.n) * product.element.size();
        vec![units, m * line, n * line, if self.planes() > 1 { self.planes() * m * n } else { 4 }]
    }

    /// The longest side of a part that the scratch allows.
    pub fn side(&self, product: &Product) -> Option<usize> {
        let mut sides = (SHORTEST_SIDE.ilog2()..=LONGEST_SIDE.ilog2()).rev().map(|bits| 1 << bits);
        sides.find(|&side| self.workspace(product, side).iter().sum::<usize>() <= product.scratch)
    }

    /// Where the unit of an operand's line is kept, for the `turn`-th part of the depth.
    fn unit(product: &Product, operand: usize, line: usize, turn: usize) -> Arg {
        let before = if product.symmetric { 0 } else { operand * product.m };
        Ulong(turn * (product.m + product.n) + before + line)
    }

    /// Whether an operand's lines are contiguous, and the kernels' `OPERAND` for part of it.
    fn operand(
        product: &Product,
        operand: usize,
        lines: &Range<usize>,
        (turn, depths): (usize, &Range<usize>),
    ) -> (bool, [Arg; 8]) {
        let (along, extent) =
            [(product.transpose_a, product.m), (!product.transpose_b, product.n)][operand];
        let (line_step, depth_step) = if along { (product.k, 1) } else { (1, extent) };
        let at = lines.start * line_step + depths.start * depth_step;
        let unit = Self::unit(product, operand, lines.start, turn);
        (
            along,
            [
                Uint(lines.len()),
                Uint(depths.len()),
                Ulong(at),
                Ulong(line_step),
                Ulong(depth_step),
                unit,
                Input(operand),
                UNITS,
            ],
        )
    }

    fn survey(&self, product: &Product, operand: usize, depths: (usize, &Range<usize>)) -> Launch {
        let lines = [product.m, product.n][operand];
        let (along, args) = Self::operand(product, operand, &(0..lines), depths);
        let height = if along { self.items / 32 } else { 8 };
        let work = 64.0 * (lines * depths.1.len()) as f64;
        let args = [Uint(height)].into_iter().chain(args).collect();
        Launch { program: 0, kernel: "survey", groups: lines.div_ceil(height), work, args }
    }

    fn split(
        &self,
        product: &Product,
        operand: usize,
        lines: &Range<usize>,
        depths: (usize, &Range<usize>),
    ) -> Launch {
        let (padded, steps) =
            (self.padded(lines.len()), depths.1.len().div_ceil(self.step_depth()));
        let args = [Uint(padded), Uint(steps)]
            .into_iter()
            .chain(Self::operand(product, operand, lines, depths).1);
        let splitters = self.step_bytes() / if self.planes() > 1 { 16 } else { 32 };
        let launch = Launch::over(
            "split",
            padded * steps * splitters,
            self.items,
            args.chain([PLANES[operand]]).collect(),
        );
        Launch { work: 128.0 * (padded * depths.1.len()) as f64, ..launch }
    }

    fn multiply(
        &self,
        product: &Product,
        [rows, cols]: [&Range<usize>; 2],
        (turn, depths): (usize, &Range<usize>),
        units: usize,
    ) -> Vec<Launch> {
        let (m, n, upper) = (rows.len(), cols.len(), product.symmetric && rows == cols);
        let tiles = m.div_ceil(self.tile.0) * n.div_ceil(self.tile.1);
        // A group that takes several planes starts up once, but too few groups end unevenly.
        let suits = |share: &usize| {
            self.planes() % share == 0 && tiles * self.planes() / share >= 16 * units
        };
        let share = [5, 3].into_iter().find(suits).unwrap_or(1);
        let sizes =
            [m, n, self.padded(m), self.padded(n), depths.len().div_ceil(self.step_depth()), share];
        let flags = [upper, product.symmetric, turn > 0].map(usize::from);
        let places = [
            Uint(product.m),
            Ulong(rows.start + cols.start * product.m),
            Ulong(cols.start + rows.start * product.m),
            Self::unit(product, 0, rows.start, turn),
            Self::unit(product, 1, cols.start, turn),
        ];
        let buffers = [UNITS, PLANES[0], PLANES[usize::from(!upper)], REMAINDERS, Output];
        let args: Vec<_> =
            sizes.into_iter().chain(flags).map(Uint).chain(places).chain(buffers).collect();
        let rebuild =
            Launch::over("rebuild", m.div_ceil(16) * n.div_ceil(8) * 32, self.items, args.clone());
        let (groups, work) = (tiles * self.planes() / share, 2.0 * (m * n * depths.len()) as f64);
        let multiply = Launch { program: 0, kernel: "multiply", groups, work, args };
        [multiply].into_iter().chain((self.planes() > 1).then_some(rebuild)).collect()
    }

    /// Only `native` says what becomes of a product that is declined.
    pub fn launches(
        &self,
        product: &Product,
        side: usize,
        units: usize,
        native: Option<Plan>,
    ) -> Plan {
        let [row_parts, col_parts, depth_parts] = self.parts(product, side);
        let mut launches = Vec::new();
        for operand in 0..2 - usize::from(product.symmetric) {
            launches.extend(
                depth_parts.iter().enumerate().map(|depths| self.survey(product, operand, depths)),
            );
        }
        let detour = native.map(|plan| (launches.len(), Box::new(plan)));
        for depths in depth_parts.iter().enumerate() {
            for rows in &row_parts {
                launches.push(self.split(product, 0, rows, depths));
                for cols in
                    col_parts.iter().filter(|cols| !product.symmetric || cols.start >= rows.start)
                {
                    if !product.symmetric || cols != rows {
                        launches.push(self.split(product, 1, cols, depths));
                    }
                    launches.extend(self.multiply(product, [rows, cols], depths, units));
                }
            }
        }
        Plan { workspace: self.workspace(product, side), launches, detour }
    }

    /// The text of the one wgmma instruction, and its many operands.
    fn with_wgmma(&self, program: Program) -> Program {
        let count = self.tile.1 / 2;
        let (constraint, shape, ending) = match self.planes() {
            1 => ('f', "k16.f32.f16.f16", ", 1, 1, 0, 0"),
            _ => ('r', "k32.s32.u8.u8", ""),
        };
        let list =
            |entry: &dyn Fn(usize) -> String| Vec::from_iter((0..count).map(entry)).join(", ");
        let sums = list(&|index| format!("%{index}"));
        let (a, b, keeps, cols) = (count, count + 1, count + 2, self.tile.1);
        let text = format!(
            "{{\n.reg .pred keeps;\nsetp.ne.b32 keeps, %{keeps}, 0;\n\
             {HIDDEN}wgmma.mma_async.sync.aligned.m64n{cols}{shape} {{{sums}}}, %{a}, %{b}, keeps{ending};\n}}"
        );
        program
            .define("HIDDEN", format!("{HIDDEN:?}"))
            .define("WGMMA", format!("{text:?}"))
            .define("SUMS(x)", list(&|index| format!("\"+{constraint}\"(x[{index}])")))
    }
}

impl Routine for Split {
    fn program(&self) -> Program {
        let (element, hopper, (rows, cols)) =
            (self.like.element, self.form == Splitting::Warpgroup, self.tile);
        let (double, stage_bytes) = (element == Element::Double, (rows + cols) * self.step_bytes());
        // Every card that has the instructions declares 48 KiB.
        let stages = if hopper { (192 << 10) / stage_bytes } else { 3 };
        let local_bytes = stages * stage_bytes + if hopper { 2 << 10 } else { 0 };
        let needs = Needs {
            double,
            items: self.items,
            local_bytes,
            nvidia: Some(8),
            hopper,
            ..Needs::default()
        };
        let name = format!(
            "multiply {} in {} by {}",
            element.name(),
            if double { "bytes" } else { "halves" },
            if hopper { "wgmma" } else { "mma.sync" }
        );
        let program = Program::new(name, needs)
            .define("real", c_type(element))
            .define("TILE_ROWS", rows)
            .define("TILE_COLS", cols)
            .define("STAGES", stages)
            .define("STEP", self.step_bytes())
            .define("STEP_DEPTH", self.step_depth())
            .define("PLANES", self.planes())
            .append(&if double { moduli::tables() } else { String::new() })
            .include("tiles", &[])
            .include("ptx", &[])
            .include("ptx_narrow", &[])
            .include(
                "split",
                &["survey", "split", "multiply", "rebuild"][..3 + usize::from(double)],
            );
        match hopper {
            true => self.with_wgmma(program).include("split_warpgroup", &[]),
            false => program
                .define("WARP_ROWS", rows / 2)
                .define("WARP_COLS", cols * 64 / self.items)
                .include("split_sync", &[]),
        }
    }

    fn helpers(&self, toolbox: &Toolbox) -> Vec<Vec<Tiled>> {
        vec![Tiled::ranked(&self.like, toolbox)]
    }

    fn adopt(&mut self, mut helpers: Vec<Tiled>) {
        self.native = helpers.pop();
    }

    fn plan(&self, task: &Task, device: &DeviceInfo) -> Plan {
        let product = product_of(task);
        let mut native = self.native.as_ref().expect("the helper is adopted").plan(task, device);
        native.launches.iter_mut().for_each(|launch| launch.program = 1);
        let side = self.side(product).expect("the form has room");
        self.launches(product, side, device.compute_units, Some(native))
    }

    /// The first overhangs a tile and the ring; the second has two parts of the depth.
    fn trials(&self) -> Vec<(Task, Plan)> {
        let (element, depth) = (self.like.element, self.step_depth());
        let plain = Product::new(element, self.tile.0 + 5, 11, 2 * self.step_bytes() - 3);
        let symmetric = Product {
            transpose_a: true,
            symmetric: true,
            ..Product::new(element, 13, 13, 5 * depth + 70)
        };
        let trial = |product: Product, side| {
            (Task::Product(product), self.launches(&product, side, 0, None))
        };
        vec![trial(plain, LONGEST_SIDE), trial(symmetric, 4 * depth)]
    }
}
