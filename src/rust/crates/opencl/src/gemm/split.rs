//! Plans a product from narrow numbers on NVIDIA's tensor cores; `split.cl` has the method. It is
//! cut into parts that fit its workspace. If `find_scales` declines it, the tiled kernel takes it.

use super::{moduli, tiled};
use crate::runtime::*;
use ops::gemm::Gemm;
use ops::{Element, Result, Splitting, Task, cut};
use std::ops::Range;

/// At this depth, sums of products of bytes stay below 2^31.
const LONGEST_SIDE: usize = 8192;
/// With shorter sides, splitting the operands again for each part would eat the gain.
const SHORTEST_SIDE: usize = 1024;
const SCALES: Arg = Workspace(0);
const PLANES: [Arg; 2] = [Workspace(1), Workspace(2)];
const RESIDUES: Arg = Workspace(3);

#[derive(Clone)]
pub struct Split {
    element: Element,
    pub form: Splitting,
    tile: (usize, usize),
    items: usize,
}

/// One part of the inner dimension, and its number.
type Depths<'a> = (usize, &'a Range<usize>);

/// The first of `forms` that passes the gate, if any does.
pub fn prepare(
    gemm: &Gemm,
    forms: Vec<Split>,
    compiler: &mut dyn Compiler,
) -> Result<Option<Prepared>> {
    for split in forms {
        let Ok(program) = compiler.prove(&split)? else { continue };
        let (native, units) =
            (tiled::prepare(gemm, compiler)?, compiler.hardware().info.compute_units);
        return Ok(Some(Prepared::new(program, move |&gemm: &Gemm, _| {
            let side = split.side(&gemm).expect("the form has room");
            split.plan(&gemm, side, units, Some(native.plan(&gemm.into(), None)))
        })));
    }
    Ok(None)
}

impl Split {
    /// The forms that have room for a product. The gate decides which of them the device has.
    pub fn forms(gemm: &Gemm) -> Vec<Self> {
        // Floats need registers for a second set of sums.
        let (wide, items) = if gemm.element == Element::Double { (256, 128) } else { (128, 256) };
        let forms =
            [(Splitting::Warpgroup, (128, wide), 256), (Splitting::Sync, (128, 128), items)];
        let forms =
            forms.map(|(form, tile, items)| Self { element: gemm.element, form, tile, items });
        forms.into_iter().filter(|split| split.side(gemm).is_some()).collect()
    }

    /// The same kernels on a tile of two warps, which an emulator gets through.
    #[cfg(test)]
    pub fn tiny(element: Element) -> Self {
        Self { element, form: Splitting::Sync, tile: (32, 16), items: 64 }
    }

    fn planes(&self) -> usize {
        if self.element == Element::Double { moduli::MODULI.len() } else { 1 }
    }

    fn step_bytes(&self) -> usize {
        if self.form == Splitting::Warpgroup { 128 } else { 64 }
    }

    fn step_depth(&self) -> usize {
        self.step_bytes() / if self.planes() > 1 { 1 } else { 4 }
    }

    fn padded(&self, outers: usize) -> usize {
        outers.next_multiple_of(self.tile.0.max(self.tile.1).max(self.items))
    }

    /// Even ranges of at most `side` rows, columns and depths.
    fn parts(&self, gemm: &Gemm, side: usize) -> [Vec<Range<usize>>; 3] {
        let even = |(extent, grain): (usize, usize)| {
            cut(0..extent, extent.div_ceil(extent.div_ceil(side)).next_multiple_of(grain)).collect()
        };
        [(gemm.m, self.padded(1)), (gemm.n, self.padded(1)), (gemm.k, self.step_depth())].map(even)
    }

    fn workspace(&self, gemm: &Gemm, side: usize) -> Vec<usize> {
        let [rows, cols, depths] = self.parts(gemm, side);
        let [m, n] = [rows, cols].map(|parts| self.padded(parts[0].len()));
        let bytes = self.planes() * depths[0].len().div_ceil(self.step_depth()) * self.step_bytes();
        let scales = depths.len() * (gemm.m + gemm.n) * gemm.element.size();
        let residues = if self.planes() > 1 { self.planes() * m * n } else { 4 };
        vec![scales, m * bytes, n * bytes, residues]
    }

    /// The longest side of a part that the workspace allows.
    pub fn side(&self, gemm: &Gemm) -> Option<usize> {
        let mut sides = (SHORTEST_SIDE.ilog2()..=LONGEST_SIDE.ilog2()).rev().map(|bits| 1 << bits);
        sides.find(|&side| self.workspace(gemm, side).iter().sum::<usize>() <= gemm.workspace)
    }

    /// Where the scale of a row of A, or of a column of B, is kept for one part of the depth.
    fn scale_index(gemm: &Gemm, input: usize, outer: usize, part: usize) -> usize {
        part * (gemm.m + gemm.n) + if gemm.symmetric { outer } else { input * gemm.m + outer }
    }

    /// The kernels' `OPERAND` for part of A or of B.
    fn operand(gemm: &Gemm, input: usize, outers: &Range<usize>, (part, depths): Depths) -> Args {
        let (outer_stride, depth_stride) =
            if gemm.k_major()[input] { (gemm.k, 1) } else { (1, [gemm.m, gemm.n][input]) };
        args![
            outers: outers.len(), depth: depths.len(), outer_stride, depth_stride,
            offset: outers.start * outer_stride + depths.start * depth_stride,
            first_scale: Self::scale_index(gemm, input, outers.start, part),
            operand: Input(input), scales: SCALES
        ]
    }

    fn find_scales(&self, gemm: &Gemm, input: usize, depths: Depths) -> Launch {
        let outers = [gemm.m, gemm.n][input];
        let height = if gemm.k_major()[input] { self.items / 32 } else { 8 };
        let args = args![height; Self::operand(gemm, input, &(0..outers), depths)];
        let work = 64.0 * (outers * depths.1.len()) as f64;
        Launch::new("find_scales", outers.div_ceil(height), work, args)
    }

    fn split(&self, gemm: &Gemm, input: usize, outers: &Range<usize>, depths: Depths) -> Launch {
        let (padded, steps) =
            (self.padded(outers.len()), depths.1.len().div_ceil(self.step_depth()));
        let splitters = self.step_bytes() / if self.planes() > 1 { 16 } else { 32 };
        let args =
            args![padded, steps, planes: PLANES[input]; Self::operand(gemm, input, outers, depths)];
        let groups = (padded * steps * splitters).div_ceil(self.items);
        Launch::new("split", groups, 128.0 * (padded * depths.1.len()) as f64, args)
    }

    fn multiply(
        &self,
        gemm: &Gemm,
        [rows, cols]: [&Range<usize>; 2],
        (part, depths): Depths,
        units: usize,
    ) -> Vec<Launch> {
        let (m, n, upper) = (rows.len(), cols.len(), gemm.symmetric && rows == cols);
        let tiles = m.div_ceil(self.tile.0) * n.div_ceil(self.tile.1);
        // A group that takes several planes starts up once, but too few groups end unevenly.
        let suits = |share: &usize| {
            self.planes() % share == 0 && tiles * self.planes() / share >= 16 * units
        };
        let share = [5, 3].into_iter().find(suits).unwrap_or(1);
        let args = args![
            m, n, a_padded: self.padded(m), b_padded: self.padded(n),
            steps: depths.len().div_ceil(self.step_depth()), share,
            upper, mirrors: gemm.symmetric, beta: part > 0, ldc: gemm.m,
            c_offset: rows.start + cols.start * gemm.m,
            mirror_offset: cols.start + rows.start * gemm.m,
            a_scales: Self::scale_index(gemm, 0, rows.start, part),
            b_scales: Self::scale_index(gemm, 1, cols.start, part),
            scales: SCALES, a: PLANES[0], b: PLANES[usize::from(!upper)],
            c_residues: RESIDUES, c: Output(0)
        ];
        let (groups, work) = (tiles * self.planes() / share, 2.0 * (m * n * depths.len()) as f64);
        let mut launches = vec![Launch::new("gemm_split", groups, work, args.clone())];
        if self.planes() > 1 {
            let blocks = m.div_ceil(16) * n.div_ceil(8);
            launches.push(Launch::over("reconstruct", blocks * 32, self.items, args));
        }
        launches
    }

    /// `native` is what runs if the product is declined; `units` are the device's compute units.
    pub fn plan(&self, gemm: &Gemm, side: usize, units: usize, native: Option<Plan>) -> Plan {
        let [row_parts, col_parts, depth_parts] = self.parts(gemm, side);
        let mut launches = Vec::new();
        for input in 0..2 - usize::from(gemm.symmetric) {
            let parts = depth_parts.iter().enumerate();
            launches.extend(parts.map(|depths| self.find_scales(gemm, input, depths)));
        }
        let fallback = native.map(|plan| (launches.len(), Box::new(plan)));
        for depths in depth_parts.iter().enumerate() {
            for rows in &row_parts {
                launches.push(self.split(gemm, 0, rows, depths));
                let is_wanted = |cols: &&Range<usize>| !gemm.symmetric || cols.start >= rows.start;
                for cols in col_parts.iter().filter(is_wanted) {
                    if !gemm.symmetric || cols != rows {
                        launches.push(self.split(gemm, 1, cols, depths));
                    }
                    launches.extend(self.multiply(gemm, [rows, cols], depths, units));
                }
            }
        }
        Plan { fallback, ..Plan::new(self.workspace(gemm, side), launches) }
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
        let Self { element, form, tile: (rows, cols), items } = *self;
        let (hopper, stage_bytes) =
            (form == Splitting::Warpgroup, (rows + cols) * self.step_bytes());
        // Every card that has the instructions declares 48 KiB.
        let stages = if hopper { (192 << 10) / stage_bytes } else { 3 };
        let local_bytes = stages * stage_bytes + if hopper { 2 << 10 } else { 0 };
        let needs = Needs { nvidia: Some(8), hopper, ..Needs::new(element, items, local_bytes) };
        let (pieces, tables, reconstruct) = match element {
            Element::Double => ("bytes", moduli::tables(), include_str!("split_reconstruct.cl")),
            _ => ("halves", String::new(), ""),
        };
        let instruction = if hopper { "wgmma" } else { "mma.sync" };
        let name = format!("gemm_split {} in {pieces} by {instruction}", element.name());
        let program = Program::new(name, needs)
            .define("real", c_type(element))
            .define("TILE_ROWS", rows)
            .define("TILE_COLS", cols)
            .define("STAGES", stages)
            .define("STEP", self.step_bytes())
            .define("STEP_DEPTH", self.step_depth())
            .define("PLANES", self.planes())
            .append(&tables)
            .append(include_str!("tiles.cl"))
            .append(include_str!("ptx.cl"))
            .append(include_str!("ptx_narrow.cl"))
            .append(include_str!("split.cl"))
            .append(reconstruct);
        match hopper {
            true => self.with_wgmma(program).append(include_str!("split_warpgroup.cl")),
            false => program
                .define("WARP_ROWS", rows / 2)
                .define("WARP_COLS", cols * 64 / items)
                .append(include_str!("split_sync.cl")),
        }
    }

    /// The first overhangs a tile and the pipeline; the second has two parts of the depth.
    fn trials(&self) -> Vec<(Task, Plan)> {
        let (element, depth) = (self.element, self.step_depth());
        let plain = Gemm::new(element, self.tile.0 + 5, 11, 2 * self.step_bytes() - 3);
        let square = Gemm::new(element, 13, 13, 5 * depth + 70);
        let syrk = Gemm { transpose_a: true, symmetric: true, ..square };
        let trial = |gemm: Gemm, side| (gemm.into(), self.plan(&gemm, side, 0, None));
        vec![trial(plain, LONGEST_SIDE), trial(syrk, 4 * depth)]
    }
}
