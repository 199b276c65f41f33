//! How work-items share the *segments* of a segmented reduction, such as the rows of a matrix.

use ops::{DeviceInfo, DeviceKind};

/// Groups for each compute unit that keep a GPU's memory busy.
const OCCUPANCY: usize = 8;
/// The fewest elements that are worth giving to a work-item.
const LEAST_SHARE: usize = 8;

#[derive(Clone, Copy)]
pub struct Sharing {
    /// The work-items on one segment, a power of two.
    pub lanes: usize,
    /// The pieces that a segment is cut into, each for another group.
    pub slices: usize,
}

pub fn power_below(count: usize) -> usize {
    1 << count.max(1).ilog2()
}

impl Sharing {
    /// `depth` is the length of a segment.
    pub fn new(
        segments: usize,
        depth: usize,
        is_contiguous: bool,
        items: usize,
        device: &DeviceInfo,
    ) -> Self {
        let wanted = device.compute_units * OCCUPANCY;
        // With segments to spare, fewer lanes leave less to merge.
        let needed = 2 * wanted * items / segments;
        let lanes = match is_contiguous {
            // A CPU runs a group's items one after another, so sharing gains nothing there. Mesa
            // runs them side by side, in vectors.
            true if device.kind == DeviceKind::Cpu && !device.is_llvmpipe() => 1,
            true => power_below((depth / LEAST_SHARE).max(depth.min(4)).min(needed.max(32))),
            // Neighbouring segments are read together, so a group keeps at least a warp of them.
            false => {
                let spare = items / segments.next_power_of_two().min(items);
                power_below(needed.min(items / 32).min(depth / LEAST_SHARE)).max(spare)
            }
        }
        .min(items);
        let bands = segments.div_ceil(items / lanes);
        let useful = (wanted / bands).min(depth / (lanes * 4 * LEAST_SHARE));
        Self { lanes, slices: useful.max(depth.div_ceil(lanes * device.longest_share())) }
    }

    pub fn groups(&self, segments: usize, items: usize) -> usize {
        segments.div_ceil(items / self.lanes) * self.slices
    }
}
