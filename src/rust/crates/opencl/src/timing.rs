//! Choices that only a timing on the user's own device can make: tiles, and whether to split.

use crate::backend::{OpenClDevice, Ready};
use crate::gate::admit;
use crate::routines::{self, Routine, Split, Tiled};
use crate::trials::{self, Data};
use ops::cache::digest;
use ops::{Check, Element, Product, Result, Splitting, Stage, Task};
use std::time::Instant;

/// A product that takes this long says enough.
const ENOUGH_SECONDS: f64 = 0.02;
/// Splitting must save this share of the time, so that noise does not decide.
const LEAST_GAIN: f64 = 0.05;
const PATTERN_SIDE: usize = 256;

impl OpenClDevice {
    /// Times a cubic product of random numbers, and probes its result.
    fn seconds(&mut self, ready: &Ready, product: Product) -> Result<f64> {
        let task = Task::Product(product);
        let pattern = Task::Product(Product::new(product.element, PATTERN_SIDE, 1, PATTERN_SIDE));
        let pattern = trials::inputs(&pattern, Data::Plain)?.swap_remove(0);
        // The odd length keeps the matrix's lines from repeating.
        let pattern = pattern.bytes()[product.element.size()..].repeat(16);
        let (operand, output) =
            (self.queue.allocate(task.output_bytes())?, self.queue.allocate(task.output_bytes())?);
        self.queue.enter(Stage::Proving);
        for offset in (0..task.output_bytes()).step_by(pattern.len()) {
            self.queue.write(
                &operand,
                offset,
                &pattern[..pattern.len().min(task.output_bytes() - offset)],
            )?;
        }
        let (buffers, mut least) = ([&operand, &operand, &output], f64::INFINITY);
        self.queue.finish()?;
        self.queue.unrecorded = true;
        // The first run also pays for new buffers, and for launches in parts.
        for turn in 0..3 {
            let start = Instant::now();
            let subject = ready.run(&mut self.queue, &task, &buffers)?;
            self.queue.finish()?;
            least = least.min(start.elapsed().as_secs_f64());
            if turn == 0 {
                self.probes.inspect(&mut self.queue, &subject)?;
            }
        }
        self.queue.unrecorded = false;
        [operand, output].into_iter().for_each(|buffer| self.queue.pool.give(buffer));
        Ok(least)
    }

    /// The form of splitting that a product should use, if any.
    pub fn best_split(
        &mut self,
        product: &Product,
        checks: &mut Vec<Check>,
    ) -> Result<Option<Split>> {
        let wanted = match self.settings.splitting {
            _ if product.scratch == 0 || self.settings.portable => return Ok(None),
            _ if self.is_native_more_accurate(product) => return Ok(None),
            Splitting::Timed => self.timed_form(product, checks)?,
            form => form,
        };
        Ok(Split::forms(product).into_iter().find(|split| split.form == wanted))
    }

    /// Halves err by a few roundings, however short the sum. The native kernel errs by less if it
    /// adds a float's terms in many short slices.
    fn is_native_more_accurate(&self, product: &Product) -> bool {
        let native = Tiled::ranked(product, &self.toolbox);
        let slices = native.first().map_or(1, |tiled| tiled.slices(product, &self.toolbox.device));
        product.element == Element::Float && product.k < 1024 * slices * slices
    }

    /// Splitting costs in proportion to the three matrices, so a product does as well as a cube
    /// with the harmonic mean of its sides. What wins on a smaller cube wins on a larger one.
    fn timed_form(&mut self, product: &Product, checks: &mut Vec<Check>) -> Result<Splitting> {
        let mean = 3.0
            / [product.m, product.n, product.k].iter().map(|&side| 1.0 / side as f64).sum::<f64>();
        for side in
            [512, 1024, 2048, 4096, 8192].into_iter().filter(|&side| side as f64 <= 1.01 * mean)
        {
            let cube = Product {
                scratch: product.scratch,
                ..Product::new(product.element, side, side, side)
            };
            let parts = Split::forms(&cube)
                .first()
                .and_then(|split| split.side(&cube))
                .map(|part| part.min(side));
            let key = digest(&(
                self.toolbox.device.fingerprint,
                product.element,
                side,
                parts,
                "splitting",
            ));
            let known = self.winners.get(&key).copied().or_else(|| self.cache.as_ref()?.load(&key));
            let winner = match known {
                Some(winner) => winner,
                None => self.race(cube, checks).inspect(|winner| {
                    self.cache.iter().for_each(|cache| cache.store(&key, winner))
                })?,
            };
            self.winners.insert(key, winner);
            if winner != Splitting::Off {
                return Ok(winner);
            }
        }
        Ok(Splitting::Off)
    }

    fn race(&mut self, cube: Product, checks: &mut Vec<Check>) -> Result<Splitting> {
        let native =
            self.make_ready(routines::candidates(&Task::Product(cube), &self.toolbox), checks)?;
        let to_beat = (1.0 - LEAST_GAIN) * self.seconds(&native, cube)?;
        // Where a device has both forms, the first is the faster.
        for split in Split::forms(&cube) {
            if self.program(&split, checks)?.is_ok() {
                let form = split.form;
                let ready = self.make_ready(vec![Box::new(split)], checks)?;
                return Ok(if self.seconds(&ready, cube)? < to_beat {
                    form
                } else {
                    Splitting::Off
                });
            }
        }
        Ok(Splitting::Off)
    }

    /// Every tile that the device could run. Types and families take turns, in case time runs out.
    pub fn admissible_tiles(&self) -> Vec<(Element, Tiled)> {
        let (device, mut tiles) = (&self.toolbox.device, Vec::new());
        for element in [Element::Double, Element::Float] {
            let like = Product::new(element, PATTERN_SIDE, PATTERN_SIDE, PATTERN_SIDE);
            let ranks = self
                .toolbox
                .families(element)
                .into_iter()
                .flat_map(|family| family.iter().enumerate());
            tiles.extend(
                ranks.map(|(rank, &tile)| (rank, element, Tiled::new(tile, &like, device))),
            );
        }
        tiles.retain(|(_, _, tiled)| admit(tiled.program(), device).is_ok());
        tiles.sort_by_key(|(rank, ..)| *rank);
        tiles.into_iter().map(|(_, element, tiled)| (element, tiled)).collect()
    }

    pub fn measure_tile(&mut self, element: Element, tiled: Tiled) -> Result<f64> {
        let (tile, device) = (tiled.tile, self.toolbox.device.clone());
        // This stands if the worker does not get to the end.
        self.toolbox.measurements.record(&tile, element, 0.0, &device, self.cache.as_ref());
        let ready = self.make_ready(vec![Box::new(tiled)], &mut Vec::new())?;
        let largest = (self.settings.budget / 8).min(device.max_buffer) / element.size();
        let mut side = PATTERN_SIDE;
        let speed = loop {
            let seconds = self.seconds(&ready, Product::new(element, side, side, side))?;
            if seconds > ENOUGH_SECONDS || side == 4096 || 4 * side * side > largest {
                break 2.0 * side.pow(3) as f64 / seconds;
            }
            side *= 2;
        };
        self.toolbox.measurements.record(&tile, element, speed, &device, self.cache.as_ref());
        Ok(speed)
    }
}
