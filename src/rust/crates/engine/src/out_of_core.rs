//! Out-of-core products, which do not fit on a device. The operands and the result stay on the
//! host; a panel of A stays on the device while panels of B stream past it, and each tile is
//! computed while the one before it comes back and the next panel goes up.

use crate::error::{Attempt, DeviceId};
use crate::graph::{Node, Value};
use crate::residency::Resident;
use crate::storage::Storage;
use ops::gemm::{Gemm, mirror};
use ops::{HostBuffer, Operation, Task, Window, cut, with_real};
use std::ops::Range;
use std::rc::Rc;

/// Panels are kept at least this wide, so that the tiles are efficient products.
const LEAST_WIDTH: usize = 512;

/// A tile that the device is working on.
struct InFlight {
    result: Resident<Node>,
    window: Window,
    /// Whether an earlier part of the inner dimension is in the result already.
    adds: bool,
    _operands: [Rc<Resident<Node>>; 2],
}

/// Cuts `0..extent` into equal ranges of at most `most`, whole kernel tiles where possible.
fn cuts(extent: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let grain = if most >= 128 { 128 } else { 1 };
    let most = if extent <= most { extent } else { (most / grain * grain).max(1) };
    let step = extent.div_ceil(extent.div_ceil(most)).next_multiple_of(grain).min(most);
    cut(0..extent, step)
}

/// The most rows, columns and depths of a tile, given the bytes of the budget and of a buffer.
fn tile_size(gemm: &Gemm, budget: usize, capacity: usize) -> [usize; 3] {
    let Gemm { m, n, k, element, .. } = *gemm;
    let kept = (budget / 2).min(capacity) / element.size();
    let streamed = (budget / 16).min(capacity).min(256 << 20) / element.size();
    let width = LEAST_WIDTH.min(streamed.isqrt());
    let depth = k.min(streamed / n.min(width)).min(kept / m.min(width));
    let rows = m.min(kept / depth).min(streamed / n.min(width));
    [rows, n.min(streamed / depth).min(streamed / rows), depth]
}

pub fn multiply(
    gemm: &Gemm,
    inputs: &[Value],
    c: &mut HostBuffer,
    id: DeviceId,
    storage: &mut Storage,
) -> Attempt<()> {
    let (a, b) = (storage.host_copy(&inputs[0])?, storage.host_copy(&inputs[1])?);
    let (budget, kind) = (storage.devices.budget(id), gemm.signature().kind);
    storage.make_room(id, budget / 4 * 3 + gemm.workspace, &[])?;
    let [height, width, depth] = tile_size(gemm, budget, storage.devices.capacity(id));
    let mut receive = |tile: Option<InFlight>, storage: &mut Storage| -> Attempt<()> {
        let Some(InFlight { result, window, adds, .. }) = &tile else { return Ok(()) };
        let mut runs = window.slices_mut(c.bytes_mut());
        if !adds {
            return storage.devices.open(id)?.receive(result.id, 0, &mut runs);
        }
        let mut terms = storage.host_buffer(window.bytes())?;
        storage.devices.open(id)?.receive(result.id, 0, &mut [terms.bytes_mut()])?;
        with_real!(gemm.element, T => {
            let sums = runs.into_iter().flat_map(bytemuck::cast_slice_mut::<u8, T>);
            sums.zip(terms.elements::<T>()).for_each(|(sum, term)| *sum += term);
        });
        Ok(())
    };
    let mut in_flight: Option<InFlight> = None;
    for depths in cuts(gemm.k, depth) {
        for rows in cuts(gemm.m, height) {
            let [a_window, ..] = gemm.part([&rows, &(0..1), &depths]).1;
            // Two large panels do not fit, so the last tile must first give up the old one.
            receive(in_flight.take_if(|_| a_window.bytes() > budget / 4), storage)?;
            let left = Rc::new(storage.devices.open(id)?.send(&a_window.slices(a.0.bytes()))?);
            for cols in cuts(gemm.n, width).filter(|cols| !gemm.symmetric || cols.end > rows.start)
            {
                let (part, [_, b_window, window]) = gemm.part([&rows, &cols, &depths]);
                let (task, mut device) = (Task::Gemm(part), storage.devices.open(id)?);
                let right = match part.symmetric {
                    true => left.clone(),
                    false => Rc::new(device.send(&b_window.slices(b.0.bytes()))?),
                };
                device.prepare(&task)?;
                device.finish()?;
                let result = device.allocate(window.bytes())?;
                device.launch(&task, kind, [&[left.id, right.id], &[result.id]])?;
                let (adds, _operands) = (depths.start > 0, [left.clone(), right]);
                let next = InFlight { result, window, adds, _operands };
                receive(in_flight.replace(next), storage)?;
            }
        }
    }
    receive(in_flight, storage)?;
    if gemm.symmetric {
        mirror(gemm, c);
    }
    Ok(())
}
