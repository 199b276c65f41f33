//! Products in tiles, `product_portable.cl` and `product_tensor.cl`: which tile, and in how many
//! slices of the inner dimension.

use super::Arg::{self, Input, Uint, Ulong};
use super::tuning::{Tile, Toolbox};
use super::{Launch, Plan, Routine, most_slices, product_of};
use crate::program::{Needs, Program, c_type};
use ops::{DeviceInfo, Element, Product, Task};
use std::cmp::Reverse;

/// A group cannot be cut in time, so a longer slice is summed in several launches.
const DEEPEST_PASS: usize = 1 << 15;
/// Starting and ending a tile costs about as much as this much depth.
const OVERHEAD_DEPTH: usize = 40;
const LAUNCH_SECONDS: f64 = 5e-6;

/// The first element of a part of a matrix that has `height` rows.
#[derive(Clone, Copy)]
pub struct Corner {
    pub buffer: Arg,
    pub offset: usize,
    pub height: usize,
}

/// Which part of a result is computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Triangle {
    Both,
    /// The tiles on the diagonal are still computed whole.
    Upper,
}

/// A product of parts of matrices, into a part of a third.
pub struct Update {
    pub product: Product,
    pub a: Corner,
    pub b: Corner,
    pub c: Corner,
}

#[derive(Clone)]
pub struct Tiled {
    pub tile: Tile,
    /// Any product of the type and layouts that the program is for.
    like: Product,
    /// The elements that are loaded at once; columns must start on such a vector.
    vector: usize,
    compute_major: u32,
}

fn tile_count(tile: &Tile, product: &Product) -> usize {
    let (rows, cols) = (product.m.div_ceil(tile.rows), product.n.div_ceil(tile.cols));
    if product.symmetric { rows * (rows + 1) / 2 } else { rows * cols }
}

/// The number of slices that should be fastest, and its estimated seconds.
fn best_slices(tile: &Tile, product: &Product, device: &DeviceInfo) -> (usize, f64) {
    let (tiles, units, speed) =
        (tile_count(tile, product), device.compute_units, device.nominal_speed());
    let seconds = |slices: usize| {
        let rounds = ((tiles * slices).div_ceil(units) as f64).max(tile.crowd);
        let depth = product.k.div_ceil(slices).next_multiple_of(tile.depth) + OVERHEAD_DEPTH;
        let multiplying = rounds * (2 * tile.rows * tile.cols * depth * units) as f64 / tile.speed;
        let adding = LAUNCH_SECONDS + (80 * slices * product.m * product.n) as f64 / speed;
        multiplying / speed + if slices > 1 { adding } else { 0.0 }
    };
    let most = most_slices(product, device).min(product.k / (4 * tile.depth)).max(1);
    // Only counts that just fill some number of rounds can be best.
    let counts = (0..=16).map(|rounds| (rounds * units / tiles).clamp(1, most));
    let timed = counts.map(|slices| (slices, seconds(slices)));
    timed.min_by(|left, right| left.1.total_cmp(&right.1)).expect("one slice is always tried")
}

impl Tiled {
    pub fn new(tile: Tile, product: &Product, device: &DeviceInfo) -> Self {
        let a_height = if product.transpose_a { product.k } else { product.m };
        let b_height = if product.transpose_b { product.n } else { product.k };
        let widest = 16 / product.element.size();
        let vector = if a_height % widest == 0 && b_height % widest == 0 { widest } else { 1 };
        Self {
            tile,
            like: *product,
            vector,
            compute_major: device.compute_capability.unwrap_or_default().0,
        }
    }

    /// The routines for a product, in each family the fastest first.
    pub fn ranked(product: &Product, toolbox: &Toolbox) -> Vec<Self> {
        let ranked = |family: &[Tile]| {
            let mut tiles = toolbox.usable(family, product.element);
            tiles.retain(|tile| !product.symmetric || tile.rows == tile.cols);
            // The bits of positive numbers are in their order.
            tiles
                .sort_by_cached_key(|tile| best_slices(tile, product, &toolbox.device).1.to_bits());
            tiles
        };
        let tiles = toolbox.families(product.element).into_iter().flat_map(ranked);
        tiles.map(|tile| Self::new(tile, product, &toolbox.device)).collect()
    }

    /// The routines with square tiles of at most `side`, the fastest first, for updates like this.
    pub fn squares(side: usize, like: &Product, toolbox: &Toolbox) -> Vec<Self> {
        let mut routines = Self::ranked(&Product { symmetric: true, ..*like }, toolbox);
        routines.retain(|routine| routine.tile.rows <= side);
        routines.sort_by_key(|routine| {
            Reverse((routine.tile.is_tensor(), routine.tile.speed.to_bits()))
        });
        routines
    }

    fn kernel(&self) -> &'static str {
        if self.tile.is_tensor() { "product_tensor" } else { "product_portable" }
    }

    /// The program, with whatever `before` puts ahead of the kernel.
    pub fn program_with(&self, double: bool, before: impl FnOnce(Program) -> Program) -> Program {
        let Self { tile, like: Product { element, transpose_a, transpose_b, .. }, .. } = *self;
        let [a, b] =
            [transpose_a, transpose_b].map(|transposed| if transposed { 'T' } else { 'N' });
        let odd = if self.vector == 1 { " odd" } else { "" };
        let (kernel, Tile { rows, cols, depth, share: (down, across), .. }) = (self.kernel(), tile);
        let name = format!(
            "{kernel} {} {a}{b} {rows}x{cols}x{depth} by {down}x{across}{odd}",
            element.name()
        );
        let needs = Needs {
            double,
            items: tile.items(),
            local_bytes: tile.local_bytes(element),
            nvidia: tile.is_tensor().then_some(self.compute_major.max(8)),
            ..Needs::default()
        };
        let program = before(Program::new(name, needs))
            .define("real", c_type(element))
            .define("A_ALONG", u8::from(transpose_a))
            .define("B_ALONG", u8::from(!transpose_b))
            .define("TILE_ROWS", rows)
            .define("TILE_COLS", cols)
            .define("TILE_DEPTH", depth)
            .define("VECTOR", self.vector)
            .include("tiles", &[]);
        let program = match tile.is_tensor() {
            true => program
                .define("WARP_ROWS", down)
                .define("WARP_COLS", across)
                .define("STAGES", tile.stages)
                .define("COMPUTE_MAJOR", self.compute_major)
                .include("ptx", &[]),
            false => program
                .define("ITEM_ROWS", down)
                .define("ITEM_COLS", across)
                .define("LANES", tile.lanes(element))
                .define("PIECE", 16 / element.size()),
        };
        program.include(kernel, &[kernel])
    }

    /// A product of the program's kind that overhangs one tile and the whole ring.
    pub fn overhanging(&self) -> Product {
        let Tile { rows, cols, depth, stages, .. } = self.tile;
        let [m, n, k] = [rows, cols, stages.max(2) * depth].map(|extent| self.beyond(extent));
        Product { m, n, k, symmetric: false, ..self.like }
    }

    fn beyond(&self, extent: usize) -> usize {
        extent + 4 + self.vector
    }

    pub fn slices(&self, product: &Product, device: &DeviceInfo) -> usize {
        best_slices(&self.tile, product, device).0
    }

    pub fn unsliced(&self, product: &Product) -> Plan {
        self.launches(product, 1, DEEPEST_PASS)
    }

    /// Passes over the inner dimension, in `slices` slices of `slice_depth` at a time.
    fn passes(
        &self,
        update: &Update,
        slices: usize,
        slice_depth: usize,
        subtracts: bool,
    ) -> Vec<Launch> {
        let Update { product, a, b, c } = update;
        let groups = tile_count(&self.tile, product) * slices;
        let triangle = usize::from(product.symmetric) * if subtracts { 1 } else { 2 };
        let sign = if subtracts { -1_i32 } else { 1 } as u32 as usize;
        let pass = |first_depth| {
            let sizes = [
                product.m,
                product.n,
                product.k,
                first_depth,
                slice_depth,
                triangle,
                (subtracts || first_depth > 0).into(),
                sign,
            ];
            let places = [a, b, c]
                .into_iter()
                .flat_map(|corner| [Ulong(corner.offset), Uint(corner.height)]);
            Launch {
                program: 0,
                kernel: self.kernel(),
                groups,
                work: (2 * self.tile.rows * self.tile.cols * groups) as f64
                    * (slice_depth + OVERHEAD_DEPTH) as f64,
                args: sizes
                    .map(Uint)
                    .into_iter()
                    .chain(places)
                    .chain([a.buffer, b.buffer, c.buffer])
                    .collect(),
            }
        };
        (0..product.k).step_by(slices * slice_depth).map(pass).collect()
    }

    /// c -= a * b; of a symmetric product, only the upper triangle.
    pub fn subtraction(&self, update: &Update) -> Vec<Launch> {
        self.passes(update, 1, update.product.k.min(DEEPEST_PASS), true)
    }

    fn launches(&self, product: &Product, slices: usize, deepest_pass: usize) -> Plan {
        let Product { m, n, k, transpose_a, transpose_b, .. } = *product;
        let passes = k.div_ceil(slices * deepest_pass);
        let slice_depth = k.div_ceil(slices * passes).next_multiple_of(self.tile.depth);
        let slices = slices.min(k.div_ceil(slice_depth));
        let whole = |buffer, height| Corner { buffer, offset: 0, height };
        let (a, b) = (
            whole(Input(0), if transpose_a { k } else { m }),
            whole(Input(1), if transpose_b { n } else { k }),
        );
        Plan::in_slices(product, slices, self.tile.items(), |result| {
            self.passes(
                &Update { product: *product, a, b, c: whole(result, m) },
                slices,
                slice_depth,
                false,
            )
        })
    }
}

impl Routine for Tiled {
    fn program(&self) -> Program {
        self.program_with(self.like.element == Element::Double, |program| program)
            .include("slices", &["sum_slices"])
    }

    fn plan(&self, task: &Task, device: &DeviceInfo) -> Plan {
        let product = product_of(task);
        self.launches(product, self.slices(product, device), DEEPEST_PASS)
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let Tile { rows, cols, depth, .. } = self.tile;
        let symmetric = rows == cols && self.like.transpose_a != self.like.transpose_b;
        let large = Product { symmetric, ..self.overhanging() };
        let [m, n, k] = [8, 4, 2 * depth].map(|extent| self.beyond(extent));
        let small = Product { m, n, k, symmetric: false, ..self.like };
        vec![
            (Task::Product(large), self.unsliced(&large)),
            (Task::Product(small), self.launches(&small, 2, depth)),
        ]
    }
}
