//! The tiles that products choose from, and how fast each is: by default as on an H100 or a Zen
//! CPU, in proportion to what the device declares, and after `gpuTune()` as measured.

use ops::cache::{Cache, digest};
use ops::{DeviceInfo, DeviceKind, Element};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
    /// The rows and columns of a warp (tensor) or of a work-item (portable).
    pub share: (usize, usize),
    /// The steps in the tensor kernel's ring; 0 marks the portable kernel.
    pub stages: usize,
    /// On a large product, in multiples of the device's nominal speed. A tile that has 0 is used
    /// only once it is measured.
    pub speed: f64,
    /// How many groups a compute unit needs to reach that speed.
    pub crowd: f64,
}

const fn tile(
    shape: [usize; 3],
    share: (usize, usize),
    stages: usize,
    speed: f64,
    crowd: f64,
) -> Tile {
    Tile { rows: shape[0], cols: shape[1], depth: shape[2], share, stages, speed, crowd }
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

const FOR_GPUS: &[Tile] = &[
    tile([128, 128, 8], (8, 8), 0, 1.36, 1.0),
    tile([128, 64, 8], (8, 8), 0, 1.34, 1.3),
    tile([64, 64, 8], (8, 8), 0, 1.29, 2.8),
    tile([64, 64, 16], (4, 4), 0, 1.07, 1.0),
    tile([32, 32, 8], (4, 4), 0, 0.76, 4.0),
    tile([64, 16, 16], (4, 4), 0, 1.0, 4.0),
    tile([16, 64, 16], (4, 4), 0, 0.92, 4.0),
    tile([64, 64, 16], (8, 4), 0, 1.25, 2.0),
    tile([128, 128, 16], (8, 8), 0, 0.0, 1.0),
    tile([128, 64, 16], (8, 8), 0, 0.0, 1.3),
    tile([128, 64, 16], (8, 4), 0, 0.0, 1.0),
    tile([64, 128, 8], (8, 8), 0, 0.0, 1.3),
];

const FOR_CPUS: &[Tile] = &[
    tile([64, 64, 32], (16, 4), 0, 6.0, 1.0),
    tile([32, 32, 8], (4, 4), 0, 2.0, 1.0),
    tile([128, 64, 32], (16, 8), 0, 0.0, 1.0),
    tile([128, 64, 16], (32, 4), 0, 0.0, 1.0),
    tile([64, 64, 16], (8, 4), 0, 0.0, 1.0),
];

/// The speed of each tile that was measured, by its key; 0 if it failed.
#[derive(Default)]
pub struct Measurements(BTreeMap<u64, f64>);

impl Measurements {
    pub fn load(device: &DeviceInfo, cache: Option<&Cache>) -> Self {
        Self(cache.and_then(|cache| cache.load(&(device.fingerprint, "tiles"))).unwrap_or_default())
    }

    pub fn record(
        &mut self,
        tile: &Tile,
        element: Element,
        speed: f64,
        device: &DeviceInfo,
        cache: Option<&Cache>,
    ) {
        self.0.insert(tile.key(element), speed / device.nominal_speed());
        cache.inspect(|cache| cache.store(&(device.fingerprint, "tiles"), &self.0));
    }
}

/// What the choice of a routine depends on.
pub struct Toolbox {
    pub device: DeviceInfo,
    /// Leave out the kernels that are written for one vendor.
    pub portable: bool,
    pub measurements: Measurements,
}

impl Toolbox {
    pub fn new(device: DeviceInfo) -> Self {
        Self { device, portable: false, measurements: Measurements::default() }
    }

    /// Other NVIDIA cards accept the instructions, but run them no faster than plain arithmetic.
    pub fn has_tensor_cores(&self, element: Element) -> bool {
        !self.portable
            && element == Element::Double
            && matches!(self.device.compute_capability, Some((8..=10, 0)))
    }

    /// The tensor kernel's tiles, and then the portable one's.
    pub fn families(&self, element: Element) -> [&'static [Tile]; 2] {
        let portable = if self.device.kind == DeviceKind::Cpu { FOR_CPUS } else { FOR_GPUS };
        [if self.has_tensor_cores(element) { TENSOR } else { &[] }, portable]
    }

    /// The tiles of a family that may be used, with their speeds on this device.
    pub fn usable(&self, family: &[Tile], element: Element) -> Vec<Tile> {
        let measured = |tile: &Tile| self.measurements.0.get(&tile.key(element)).copied();
        // A search that was cut short leaves defaults, which must compare with what was measured.
        let ratio =
            |tile: &Tile| Some(measured(tile)? / tile.speed).filter(|ratio| ratio.is_normal());
        let scale = family.iter().find_map(ratio).unwrap_or(1.0);
        let tiles = family
            .iter()
            .map(|tile| Tile { speed: measured(tile).unwrap_or(scale * tile.speed), ..*tile });
        tiles.filter(|tile| tile.speed > 0.0).collect()
    }
}

impl Tile {
    fn key(&self, element: Element) -> u64 {
        digest(&(element, self.rows, self.cols, self.depth, self.share, self.stages))
    }

    pub fn is_tensor(&self) -> bool {
        self.stages > 0
    }

    pub fn items(&self) -> usize {
        let shares = self.rows / self.share.0 * (self.cols / self.share.1);
        if self.is_tensor() { 32 * shares } else { shares }
    }

    /// The rows in one of the portable kernel's vectors. Long shares are for a CPU's wide registers.
    pub fn lanes(&self, element: Element) -> usize {
        (if self.share.0 < 16 { 16 } else { 64 }) / element.size()
    }

    pub fn local_bytes(&self, element: Element) -> usize {
        let (steps, padding) =
            if self.is_tensor() { (self.stages, 4) } else { (2, 2 * self.lanes(element)) };
        steps * self.depth * (self.rows + self.cols + padding) * element.size()
    }
}
