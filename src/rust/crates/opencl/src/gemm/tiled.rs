//! GEMM in tiles, by `gemm_portable.cl` or `gemm_tensor.cl`. A cost model picks the tile, and the
//! number of slices for split-K.

use super::split_k;
use super::tiles::{self, Tile};
use crate::runtime::{self, *};
use ops::gemm::Gemm;
use ops::{DeviceInfo, DeviceKind, Element, Result, Task, sorted_by_key};
use std::cmp::Reverse;

/// A group cannot be cut in time, so a longer slice is summed in several launches.
const DEEPEST_PASS: usize = 1 << 15;
/// Starting and ending a tile costs about as much as this much depth.
const OVERHEAD_DEPTH: usize = 40;
/// Such a tile is built in half the time of the next, and has half its speed.
pub const PROVISIONAL_SIDE: usize = 32;
const LAUNCH_SECONDS: f64 = 5e-6;

/// A part of a matrix: the index of its first element, and the matrix's leading dimension.
#[derive(Clone, Copy)]
pub struct Submatrix {
    pub buffer: Arg,
    pub offset: usize,
    pub ld: usize,
}

impl Submatrix {
    /// All of A, B and C, in these buffers.
    pub fn whole(gemm: &Gemm, buffers: [Arg; 3]) -> [Self; 3] {
        let arrays = gemm.arrays();
        [0, 1, 2].map(|at| Self { buffer: buffers[at], offset: 0, ld: arrays[at].rows })
    }
}

#[derive(Clone)]
pub struct Tiled {
    pub tile: Tile,
    /// Any product of the type and layouts that the program is for.
    like: Gemm,
    /// The elements that are loaded at once; columns must start on such a vector.
    vector: usize,
    compute_major: u32,
    deepest_pass: usize,
    /// A slice's depth is a multiple of this, as it is of the depth of each of the device's tiles.
    grain: usize,
}

pub fn prepare(gemm: &Gemm, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let ranked = Tiled::ranked(gemm, compiler.hardware());
    prepare_among(ranked.clone(), ranked.first(), compiler)
}

/// By one tile, whatever the shape.
pub fn prepare_provisional(gemm: &Gemm, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let best = Tiled::ranked(gemm, compiler.hardware()).into_iter().next();
    let mut squares = Tiled::squares(PROVISIONAL_SIDE, gemm, compiler.hardware());
    squares.retain(|square| {
        Some(square.tile.is_tensor()) == best.as_ref().map(|best| best.tile.is_tensor())
    });
    prepare_among(squares, best.as_ref(), compiler)
}

/// The tiles of one kernel add in the same order, so a product's bits depend only on its slices.
/// Those are chosen for `sliced_like`, whichever candidate runs.
pub fn prepare_among(
    candidates: Vec<Tiled>,
    sliced_like: Option<&Tiled>,
    compiler: &mut dyn Compiler,
) -> Result<Prepared> {
    let (device, sliced_like) = (compiler.hardware().info.clone(), sliced_like.cloned());
    runtime::prepare(compiler, candidates, move |tiled, gemm| {
        let slices = sliced_like.as_ref().unwrap_or(tiled).slices(gemm, &device);
        tiled.plan(gemm, slices, tiled.deepest_pass)
    })
}

fn tile_count(tile: &Tile, gemm: &Gemm) -> usize {
    let (rows, cols) = (gemm.m.div_ceil(tile.rows), gemm.n.div_ceil(tile.cols));
    if gemm.symmetric { rows * (rows + 1) / 2 } else { rows * cols }
}

/// The number of slices that should be fastest, and its estimated seconds.
fn best_slices(tile: &Tile, gemm: &Gemm, device: &DeviceInfo) -> (usize, f64) {
    let (tiles, units, speed) =
        (tile_count(tile, gemm), device.compute_units, device.nominal_speed());
    let seconds = |slices: usize| {
        let rounds = ((tiles * slices).div_ceil(units) as f64).max(tile.occupancy);
        let depth = gemm.k.div_ceil(slices).next_multiple_of(tile.depth) + OVERHEAD_DEPTH;
        let multiplying = rounds * (2 * tile.rows * tile.cols * depth * units) as f64 / tile.speed;
        let adding = LAUNCH_SECONDS + (80 * slices * gemm.m * gemm.n) as f64 / speed;
        multiplying / speed + if slices > 1 { adding } else { 0.0 }
    };
    let most = split_k::most_slices(gemm, device).min(gemm.k / (4 * tile.depth)).max(1);
    // Only counts that just fill some number of rounds can be best.
    let counts = (0..=16).map(|rounds| (rounds * units / tiles).clamp(1, most));
    let timed = counts.map(|slices| (slices, seconds(slices)));
    timed.min_by(|left, right| left.1.total_cmp(&right.1)).expect("one slice is always tried")
}

impl Tiled {
    pub fn new(tile: Tile, gemm: &Gemm, device: &DeviceInfo) -> Self {
        let ([a, b, _], widest) = (gemm.arrays(), 16 / gemm.element.size());
        let vector = if a.rows % widest == 0 && b.rows % widest == 0 { widest } else { 1 };
        let (compute_major, _) = device.compute_capability.unwrap_or_default();
        Self {
            tile,
            like: *gemm,
            vector,
            compute_major,
            deepest_pass: DEEPEST_PASS.min(device.longest_share()),
            grain: if device.kind == DeviceKind::Cpu { 32 } else { 16 },
        }
    }

    /// The routines for a product: those of each kernel, the fastest first.
    pub fn ranked(gemm: &Gemm, hardware: &Hardware) -> Vec<Self> {
        let ranked = |table: &[Tile]| {
            let mut tiles = tiles::usable(table, gemm.element, hardware);
            tiles.retain(|tile| !gemm.symmetric || tile.rows == tile.cols);
            // The bits of positive numbers are in their order.
            sorted_by_key(tiles, |tile| best_slices(tile, gemm, &hardware.info).1.to_bits())
        };
        let tiles = tiles::tables(gemm.element, hardware).into_iter().flat_map(ranked);
        tiles.map(|tile| Self::new(tile, gemm, &hardware.info)).collect()
    }

    /// The routines with square tiles of at most `side`, the fastest first, for updates like this.
    pub fn squares(side: usize, like: &Gemm, hardware: &Hardware) -> Vec<Self> {
        let mut routines = Self::ranked(&Gemm { symmetric: true, ..*like }, hardware);
        routines.retain(|routine| routine.tile.rows <= side);
        sorted_by_key(routines, |Self { tile, .. }| {
            Reverse((tile.is_tensor(), tile.speed.to_bits()))
        })
    }

    fn kernel(&self) -> &'static str {
        if self.tile.is_tensor() { "gemm_tensor" } else { "gemm_portable" }
    }

    /// `epilogue` is the source of a formula, which computes in types up to `widest`.
    pub fn program_with(&self, widest: Element, epilogue: Option<&str>) -> Program {
        let Self { tile, like: Gemm { element, transpose_a, transpose_b, .. }, .. } = *self;
        let [a, b] =
            [transpose_a, transpose_b].map(|transposed| if transposed { 'T' } else { 'N' });
        let odd = if self.vector == 1 { " odd" } else { "" };
        let (kernel, Tile { rows, cols, depth, share: (down, across), .. }) = (self.kernel(), tile);
        let shape = format!("{rows}x{cols}x{depth} by {down}x{across}{odd}");
        let name = format!("{kernel} {} {a}{b} {shape}", element.name());
        let nvidia = tile.is_tensor().then_some(self.compute_major.max(8));
        let needs = Needs { nvidia, ..Needs::new(widest, tile.items(), tile.local_bytes(element)) };
        let program = Program::new(name, needs)
            .append(epilogue.unwrap_or_default())
            .define("HAS_EPILOGUE", u8::from(epilogue.is_some()))
            .define("EPILOGUE_PARAMETERS", if epilogue.is_some() { "PARAMETERS," } else { "" })
            .define("real", c_type(element))
            .define("A_K_MAJOR", u8::from(self.like.k_major()[0]))
            .define("B_K_MAJOR", u8::from(self.like.k_major()[1]))
            .define("TILE_ROWS", rows)
            .define("TILE_COLS", cols)
            .define("TILE_DEPTH", depth)
            .define("VECTOR", self.vector)
            .append(include_str!("tiles.cl"));
        match tile.is_tensor() {
            true => program
                .define("WARP_ROWS", down)
                .define("WARP_COLS", across)
                .define("STAGES", tile.stages)
                .define("COMPUTE_MAJOR", self.compute_major)
                .append(include_str!("ptx.cl"))
                .append(include_str!("gemm_tensor.cl")),
            false => program
                .define("ITEM_ROWS", down)
                .define("ITEM_COLS", across)
                .define("LANES", tile.lanes(element))
                .define("PIECE", 16 / element.size())
                .append(include_str!("gemm_portable.cl")),
        }
    }

    /// A product of the program's kind that overhangs one tile and the whole pipeline.
    pub fn overhanging(&self) -> Gemm {
        let Tile { rows, cols, depth, stages, .. } = self.tile;
        let [m, n, k] = [rows, cols, stages.max(2) * depth].map(|extent| self.beyond(extent));
        Gemm { m, n, k, symmetric: false, ..self.like }
    }

    fn beyond(&self, extent: usize) -> usize {
        extent + 4 + self.vector
    }

    pub fn slices(&self, gemm: &Gemm, device: &DeviceInfo) -> usize {
        best_slices(&self.tile, gemm, device).0
    }

    /// One launch over `slices` slices of `slice_depth`, from `first_depth` on. It adds to C if
    /// that is not the start, and with `subtracts` takes its product off C.
    fn pass(
        &self,
        gemm: &Gemm,
        [a, b, c]: [Submatrix; 3],
        [first_depth, slice_depth, slices]: [usize; 3],
        subtracts: bool,
    ) -> Launch {
        let Gemm { m, n, k, symmetric, .. } = *gemm;
        let args = args![
            m, n, k, first_depth, slice_depth, upper: symmetric, mirrors: symmetric && !subtracts,
            beta: subtracts || first_depth > 0, alpha: Signed(if subtracts { -1 } else { 1 }),
            a_offset: a.offset, lda: a.ld, b_offset: b.offset, ldb: b.ld,
            c_offset: c.offset, ldc: c.ld, a: a.buffer, b: b.buffer, c: c.buffer
        ];
        let groups = tile_count(&self.tile, gemm) * slices;
        let work = (2 * self.tile.rows * self.tile.cols * groups) as f64
            * (slice_depth + OVERHEAD_DEPTH) as f64;
        Launch::new(self.kernel(), groups, work, args)
    }

    /// For a product whose inner dimension is short.
    pub fn in_one_launch(&self, gemm: &Gemm, matrices: [Submatrix; 3]) -> Launch {
        self.pass(gemm, matrices, [0, gemm.k.next_multiple_of(self.tile.depth), 1], false)
    }

    /// C -= A * B; of a symmetric product, only the upper triangle.
    pub fn subtraction(&self, gemm: &Gemm, matrices: [Submatrix; 3]) -> Vec<Launch> {
        let depth = gemm.k.min(self.deepest_pass);
        let pass = |first| self.pass(gemm, matrices, [first, depth, 1], true);
        (0..gemm.k).step_by(depth).map(pass).collect()
    }

    fn plan(&self, gemm: &Gemm, slices: usize, deepest_pass: usize) -> Plan {
        let passes = gemm.k.div_ceil(slices * deepest_pass);
        let depth = gemm.k.div_ceil(slices * passes).next_multiple_of(self.grain);
        let slices = slices.min(gemm.k.div_ceil(depth));
        split_k::plan(gemm, slices, self.tile.items(), |c| {
            let matrices = Submatrix::whole(gemm, [Input(0), Input(1), c]);
            let pass = |first| self.pass(gemm, matrices, [first, depth, slices], false);
            (0..gemm.k).step_by(slices * depth).map(pass).collect()
        })
    }
}

impl Routine for Tiled {
    fn program(&self) -> Program {
        self.program_with(self.like.element, None).append(split_k::SOURCE)
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let (Tile { rows, cols, .. }, depth) = (self.tile, self.grain);
        let symmetric = rows == cols && self.like.transpose_a != self.like.transpose_b;
        let large = Gemm { symmetric, ..self.overhanging() };
        let [m, n, k] = [8, 4, 2 * depth].map(|extent| self.beyond(extent));
        let small = Gemm { m, n, k, symmetric: false, ..self.like };
        let plans = [self.plan(&large, 1, DEEPEST_PASS), self.plan(&small, 2, depth)];
        [large, small].map(Task::from).into_iter().zip(plans).collect()
    }
}
