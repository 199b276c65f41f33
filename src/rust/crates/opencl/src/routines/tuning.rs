//! The tiles that products choose from. The speeds were measured on an H100.

use ops::{DeviceInfo, Element};

#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
    /// The rows and columns of a warp (tensor) or of a work-item (portable).
    pub share: (usize, usize),
    /// The steps in the tensor kernel's ring; 0 marks the portable kernel.
    pub stages: usize,
    /// On a large product, in multiples of the device's nominal speed.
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

pub const TENSOR: &[Tile] = &[
    tile([128, 128, 16], (64, 32), 4, 3.5, 1.0),
    tile([128, 64, 16], (32, 32), 3, 3.25, 1.0),
    tile([64, 64, 16], (32, 32), 3, 3.1, 1.6),
    tile([64, 32, 16], (32, 16), 4, 2.0, 1.3),
    tile([32, 32, 16], (16, 16), 4, 1.55, 1.3),
    tile([128, 16, 16], (32, 16), 4, 1.2, 1.3),
    tile([16, 128, 16], (16, 32), 4, 1.2, 1.3),
];

pub const PORTABLE: &[Tile] = &[
    tile([128, 128, 8], (8, 8), 0, 1.15, 1.0),
    tile([128, 64, 8], (8, 8), 0, 1.13, 1.3),
    tile([64, 64, 8], (8, 8), 0, 1.05, 2.8),
    tile([64, 64, 16], (4, 4), 0, 0.7, 1.0),
    tile([32, 32, 8], (4, 4), 0, 0.6, 4.0),
    tile([64, 16, 16], (4, 4), 0, 0.45, 4.0),
    tile([16, 64, 16], (4, 4), 0, 0.45, 4.0),
];

/// Other NVIDIA cards accept the instructions, but run them no faster than plain arithmetic.
pub fn has_tensor_cores(element: Element, device: &DeviceInfo) -> bool {
    element == Element::Double && matches!(device.compute_capability, Some((8..=10, 0)))
}

impl Tile {
    pub fn is_tensor(&self) -> bool {
        self.stages > 0
    }

    pub fn items(&self) -> usize {
        let shares = self.rows / self.share.0 * (self.cols / self.share.1);
        if self.is_tensor() { 32 * shares } else { shares }
    }

    pub fn local_elements(&self) -> usize {
        match self.is_tensor() {
            true => self.stages * self.depth * (self.rows + self.cols + 4),
            false => self.depth * (self.rows + self.cols + 8),
        }
    }
}
