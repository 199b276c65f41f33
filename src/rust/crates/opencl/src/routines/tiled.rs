//! Products in tiles, `product_portable.cl` and `product_tensor.cl`: which tile, and in how many
//! slices of the inner dimension.

use super::Arg::{self, Input, Uint, Ulong};
use super::tuning::{self, Tile};
use super::{Launch, Plan, Routine, most_slices, product_of};
use crate::program::{Needs, Program, c_type};
use ops::{DeviceInfo, Element, Product, Task};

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
    tile: Tile,
    /// Any product of the type and layouts that the program is for.
    like: Product,
    /// The doubles in one of the tensor kernel's copies.
    vector: usize,
    compute_major: u32,
}

pub fn candidates(product: &Product, device: &DeviceInfo, tensor: bool) -> Vec<Box<dyn Routine>> {
    let ranked = |tiles: &[Tile]| {
        let usable = tiles.iter().filter(|tile| !product.symmetric || tile.rows == tile.cols);
        let mut timed: Vec<_> =
            usable.map(|&tile| (best_slices(&tile, product, device).1, tile)).collect();
        timed.sort_by(|left, right| left.0.total_cmp(&right.0));
        timed.into_iter().map(|(_, tile)| tile)
    };
    let tiles = ranked(if tensor { tuning::TENSOR } else { &[] }).chain(ranked(tuning::PORTABLE));
    let compute_major = device.compute_capability.unwrap_or_default().0;
    tiles.map(|tile| Box::new(Tiled::new(tile, product, compute_major)) as _).collect()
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
    pub fn new(tile: Tile, product: &Product, compute_major: u32) -> Self {
        let a_height = if product.transpose_a { product.k } else { product.m };
        let b_height = if product.transpose_b { product.n } else { product.k };
        let vector = if a_height % 2 == 0 && b_height % 2 == 0 { 2 } else { 1 };
        Self { tile, like: *product, vector, compute_major }
    }

    fn kernel(&self) -> &'static str {
        if self.tile.is_tensor() { "product_tensor" } else { "product_portable" }
    }

    /// The routines with square tiles, those of `side` first, for updates like this product.
    pub fn squares(side: usize, like: &Product, device: &DeviceInfo, portable: bool) -> Vec<Self> {
        let tensor = if !portable && tuning::has_tensor_cores(like.element, device) {
            tuning::TENSOR
        } else {
            &[]
        };
        let tiles = tensor
            .iter()
            .chain(tuning::PORTABLE)
            .filter(|tile| tile.rows == tile.cols && tile.rows <= side);
        tiles
            .map(|&tile| Self::new(tile, like, device.compute_capability.unwrap_or_default().0))
            .collect()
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
        let Self { tile, like: Product { element, transpose_a, transpose_b, .. }, .. } = *self;
        let [a, b] =
            [transpose_a, transpose_b].map(|transposed| if transposed { 'T' } else { 'N' });
        let odd = if tile.is_tensor() && self.vector == 1 { " odd" } else { "" };
        let (kernel, Tile { rows, cols, depth, .. }) = (self.kernel(), tile);
        let name = format!("{kernel} {} {a}{b} {rows}x{cols}x{depth}{odd}", element.name());
        let needs = Needs {
            double: element == Element::Double,
            items: tile.items(),
            local_bytes: tile.local_elements() * element.size(),
            nvidia: tile.is_tensor().then_some(self.compute_major.max(8)),
        };
        let program = Program::new(name, needs)
            .define("real", c_type(element))
            .define("A_ALONG", u8::from(transpose_a))
            .define("B_ALONG", u8::from(!transpose_b))
            .define("TILE_ROWS", rows)
            .define("TILE_COLS", cols)
            .define("TILE_DEPTH", depth)
            .include("tiles", &[])
            .include("slices", &["sum_slices"]);
        let program = match tile.is_tensor() {
            true => program
                .define("WARP_ROWS", tile.share.0)
                .define("WARP_COLS", tile.share.1)
                .define("STAGES", tile.stages)
                .define("VECTOR", self.vector)
                .define("COMPUTE_MAJOR", self.compute_major)
                .include("ptx", &[]),
            false => program.define("ITEM_ROWS", tile.share.0).define("ITEM_COLS", tile.share.1),
        };
        program.include(kernel, &[kernel])
    }

    fn plan(&self, task: &Task, device: &DeviceInfo) -> Plan {
        let product = product_of(task);
        self.launches(product, best_slices(&self.tile, product, device).0, DEEPEST_PASS)
    }

    fn trials(&self) -> Vec<(Task, Plan)> {
        let Tile { rows, cols, depth, stages, .. } = self.tile;
        let beyond = |extent: usize| extent + 4 + self.vector;
        let trial = |m, n, k, symmetric, slices, deepest_pass| {
            let product = Product { m, n, k, symmetric, ..self.like };
            (Task::Product(product), self.launches(&product, slices, deepest_pass))
        };
        let symmetric = rows == cols && self.like.transpose_a != self.like.transpose_b;
        vec![
            trial(
                beyond(rows),
                beyond(cols),
                beyond(stages.max(1) * depth),
                symmetric,
                1,
                DEEPEST_PASS,
            ),
            trial(beyond(8), beyond(4), beyond(2 * depth), false, 2, depth),
        ]
    }
}
