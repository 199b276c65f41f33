//! How work-items share the lines of a matrix that is folded along them.

use ops::{DeviceInfo, DeviceKind};

/// Groups for each compute unit that keep a GPU's memory busy.
const CROWD: usize = 8;
/// The fewest elements that are worth giving to a work-item.
const LEAST_SHARE: usize = 8;

#[derive(Clone, Copy)]
pub struct Sharing {
    /// The work-items on one line, a power of two.
    pub lanes: usize,
    /// The pieces that a line is cut into, each for another group.
    pub slices: usize,
}

pub fn power_below(count: usize) -> usize {
    1 << count.max(1).ilog2()
}

impl Sharing {
    /// `along` says whether a line is contiguous.
    pub fn new(lines: usize, depth: usize, along: bool, items: usize, device: &DeviceInfo) -> Self {
        let wanted = device.compute_units * CROWD;
        // With lines to spare, fewer lanes leave less to merge.
        let needed = 2 * wanted * items / lines;
        let lanes = match along {
            // A CPU runs a group's items one after another, so sharing a line gains nothing there.
            true if device.kind == DeviceKind::Cpu => 1,
            true => power_below((depth / LEAST_SHARE).max(depth.min(4)).min(needed.max(32))),
            // Neighbouring lines are read together, so a group keeps at least a warp of them.
            false => {
                let spare = items / lines.next_power_of_two().min(items);
                power_below(needed.min(items / 32).min(depth / LEAST_SHARE)).max(spare)
            }
        }
        .min(items);
        let bands = lines.div_ceil(items / lanes);
        let slices = (wanted / bands)
            .min(depth / (lanes * 4 * LEAST_SHARE))
            .max(depth.div_ceil(lanes << 16));
        Self { lanes, slices }
    }

    pub fn groups(&self, lines: usize, items: usize) -> usize {
        lines.div_ceil(items / self.lanes) * self.slices
    }
}
