//! The tiles that products choose from, and how fast each is: by default as on an H100 or a Zen
//! CPU, in proportion to what the device declares, and after `gpuTune()` as measured.

use crate::runtime::Hardware;
use ops::cache::digest;
use ops::{DeviceKind, Element};

/// The rows and columns of a warp (tensor) or of a work-item (portable).
type Share = (usize, usize);

#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
    pub share: Share,
    /// The stages of the tensor kernel's pipeline; 0 marks the portable kernel.
    pub stages: usize,
    /// On a large product, in multiples of the device's nominal speed. A tile that has 0 is used
    /// only once it is measured.
    pub speed: f64,
    /// How many groups a compute unit needs to reach that speed.
    pub occupancy: f64,
}

const fn tile(shape: [usize; 3], share: Share, stages: usize, speed: f64, occupancy: f64) -> Tile {
    Tile { rows: shape[0], cols: shape[1], depth: shape[2], share, stages, speed, occupancy }
}

const TENSOR: &[Tile] = &[
    tile([128, 128, 16], (64, 32), 4, 3.45, 1.0),
    tile([128, 64, 16], (32, 32), 3, 3.3, 1.0),
    tile([64, 64, 16], (32, 32), 3, 3.25, 1.6),
    tile([64, 32, 16], (32, 16), 4, 2.15, 1.3),
    tile([32, 32, 16], (16, 16), 4, 1.75, 1.3),
    tile([128, 16, 16], (32, 16), 4, 1.35, 1.3),
    tile([16, 128, 16], (16, 32), 4, 2.05, 1.3),
];

/// Its speed is a low guess, so that it is taken only where no other tile can run.
const FOR_SMALLEST_GROUPS: Tile = tile([32, 32, 8], (8, 4), 0, 0.1, 4.0);

const FOR_GPUS: &[Tile] = &[
    tile([128, 128, 8], (8, 8), 0, 1.36, 1.0),
    tile([128, 64, 8], (8, 8), 0, 1.34, 1.3),
    tile([64, 64, 8], (8, 8), 0, 1.29, 2.8),
    tile([64, 64, 16], (4, 4), 0, 1.07, 1.0),
    tile([32, 32, 8], (4, 4), 0, 0.76, 4.0),
    tile([64, 16, 16], (4, 4), 0, 1.0, 4.0),
    tile([16, 64, 16], (4, 4), 0, 0.92, 4.0),
    tile([64, 64, 16], (8, 4), 0, 1.25, 2.0),
    FOR_SMALLEST_GROUPS,
    tile([128, 128, 16], (8, 8), 0, 0.0, 1.0),
    tile([128, 64, 16], (8, 8), 0, 0.0, 1.3),
    tile([128, 64, 16], (8, 4), 0, 0.0, 1.0),
    tile([64, 128, 8], (8, 8), 0, 0.0, 1.3),
];

const FOR_CPUS: &[Tile] = &[
    tile([64, 64, 32], (16, 4), 0, 6.0, 1.0),
    tile([32, 32, 8], (4, 4), 0, 2.0, 1.0),
    FOR_SMALLEST_GROUPS,
    tile([128, 64, 32], (16, 8), 0, 0.0, 1.0),
    tile([128, 64, 16], (32, 4), 0, 0.0, 1.0),
    tile([64, 64, 16], (8, 4), 0, 0.0, 1.0),
];

/// Other NVIDIA cards accept the instructions, but run them no faster than plain arithmetic.
pub fn has_tensor_cores(element: Element, hardware: &Hardware) -> bool {
    let has_cores = matches!(hardware.info.compute_capability, Some((8..=10, 0)));
    has_cores && element == Element::Double && !hardware.settings.portable
}

/// The tensor kernel's tiles, and then the portable one's.
pub fn tables(element: Element, hardware: &Hardware) -> [&'static [Tile]; 2] {
    let portable = if hardware.info.kind == DeviceKind::Cpu { FOR_CPUS } else { FOR_GPUS };
    [if has_tensor_cores(element, hardware) { TENSOR } else { &[] }, portable]
}

/// The tiles of a table that may be used, with their speeds on this device. One that failed in
/// `gpuTune()` has the speed 0.
pub fn usable(table: &[Tile], element: Element, hardware: &Hardware) -> Vec<Tile> {
    let measured = |tile: &Tile| hardware.measurement(tile.key(element));
    // A search that was cut short leaves defaults, which must compare with what was measured.
    let ratio = |tile: &Tile| Some(measured(tile)? / tile.speed).filter(|ratio| ratio.is_normal());
    let scale = table.iter().find_map(ratio).unwrap_or(1.0);
    let scaled =
        |tile: &Tile| Tile { speed: measured(tile).unwrap_or(scale * tile.speed), ..*tile };
    table.iter().map(scaled).filter(|tile| tile.speed > 0.0).collect()
}

impl Tile {
    pub fn key(&self, element: Element) -> u64 {
        digest(&(element, self.rows, self.cols, self.depth, self.share, self.stages))
    }

    pub fn is_tensor(&self) -> bool {
        self.stages > 0
    }

    pub fn items(&self) -> usize {
        let shares = self.rows / self.share.0 * (self.cols / self.share.1);
        if self.is_tensor() { 32 * shares } else { shares }
    }

    /// The rows in one of the portable kernel's vectors. Long shares are for a CPU's wide
    /// registers.
    pub fn lanes(&self, element: Element) -> usize {
        (if self.share.0 < 16 { 16 } else { 64 }) / element.size()
    }

    pub fn local_bytes(&self, element: Element) -> usize {
        let (steps, padding) =
            if self.is_tensor() { (self.stages, 4) } else { (2, 2 * self.lanes(element)) };
        steps * self.depth * (self.rows + self.cols + padding) * element.size()
    }
}
