//! Products that do not fit on a device. The operands and the result stay on the host; a panel of
//! A stays on the device while panels of B stream past it, and each tile is computed while the
//! one before it comes back and the next panel goes up.

use crate::error::Attempt;
use crate::residency::Resident;
use crate::{Engine, Value};
use ops::{Block, Product, Task, Window, cut, with_real};
use std::ops::Range;
use std::rc::Rc;

/// Panels are kept at least this wide, so that the tiles are efficient products.
const LEAST_WIDTH: usize = 512;

/// A tile that the device is working on.
struct InFlight {
    result: Resident,
    window: Window,
    /// Whether an earlier part of the inner dimension is in the result already.
    adds: bool,
    _operands: [Rc<Resident>; 2],
}

/// Cuts `0..extent` into equal ranges of at most `most`, whole kernel tiles where possible.
fn cuts(extent: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let grain = if most >= 128 { 128 } else { 1 };
    let most = if extent <= most { extent } else { (most / grain * grain).max(1) };
    let step = extent.div_ceil(extent.div_ceil(most)).next_multiple_of(grain).min(most);
    cut(0..extent, step)
}

/// The most rows, columns and depths of a tile, given the bytes of the budget and of a buffer.
fn tile_size(product: &Product, budget: usize, capacity: usize) -> [usize; 3] {
    let Product { m, n, k, element, .. } = *product;
    let kept = (budget / 2).min(capacity) / element.size();
    let streamed = (budget / 16).min(capacity).min(256 << 20) / element.size();
    let width = LEAST_WIDTH.min(streamed.isqrt());
    let depth = k.min(streamed / n.min(width)).min(kept / m.min(width));
    let rows = m.min(kept / depth).min(streamed / n.min(width));
    [rows, n.min(streamed / depth).min(streamed / rows), depth]
}

impl Engine {
    pub(crate) fn multiply_in_tiles(
        &mut self,
        slot: usize,
        product: &Product,
        inputs: &[Value],
        result: &mut Block,
    ) -> Attempt<()> {
        let (a, b) = (self.host_copy(&inputs[0])?, self.host_copy(&inputs[1])?);
        let budget = self.budget(slot);
        self.make_room(slot, budget / 4 * 3 + product.scratch, &[])?;
        let [height, width, depth] = tile_size(product, budget, self.capacity(slot));
        let mut in_flight: Option<InFlight> = None;
        let panels = cuts(product.k, depth)
            .flat_map(|depths| cuts(product.m, height).map(move |rows| (depths.clone(), rows)));
        for (depths, rows) in panels {
            let [a_window, ..] = product.part(rows.clone(), 0..1, depths.clone()).1;
            // Two large panels do not fit, so the last tile must first give up the old one.
            if a_window.bytes() > budget / 4 {
                self.land(slot, product, in_flight.take(), result)?;
            }
            let left = Rc::new(self.send(slot, &a_window.slices(a.block.bytes()))?);
            for cols in
                cuts(product.n, width).filter(|cols| !product.symmetric || cols.end > rows.start)
            {
                let (part, [_, b_window, window]) =
                    product.part(rows.clone(), cols, depths.clone());
                let right = match part.symmetric {
                    true => left.clone(),
                    false => Rc::new(self.send(slot, &b_window.slices(b.block.bytes()))?),
                };
                let task = Task::Product(part);
                self.prepare(slot, &task)?;
                self.finish(slot)?;
                let tile = self.allocate(slot, task.output_bytes())?;
                self.launch(slot, &task, &[left.id, right.id], &tile)?;
                let next = InFlight {
                    result: tile,
                    window,
                    adds: depths.start > 0,
                    _operands: [left.clone(), right],
                };
                self.land(slot, product, in_flight.replace(next), result)?;
            }
        }
        self.land(slot, product, in_flight, result)?;
        if product.symmetric {
            self.host.mirror(product.element, product.m, result);
        }
        Ok(())
    }

    fn land(
        &mut self,
        slot: usize,
        product: &Product,
        tile: Option<InFlight>,
        result: &mut Block,
    ) -> Attempt<()> {
        let Some(InFlight { result: tile, window, adds, .. }) = &tile else { return Ok(()) };
        let mut runs = window.slices_mut(result.bytes_mut());
        if !adds {
            return self.receive(slot, tile.id, 0, &mut runs);
        }
        let mut terms = self.host_block(window.bytes())?;
        self.receive(slot, tile.id, 0, &mut [terms.bytes_mut()])?;
        with_real!(product.element, T => {
            let sums = runs.into_iter().flat_map(bytemuck::cast_slice_mut::<u8, T>);
            sums.zip(terms.elements::<T>()).for_each(|(sum, term)| *sum += term);
        });
        Ok(())
    }
}
