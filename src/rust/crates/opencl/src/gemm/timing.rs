//! Choices that only a timing on the user's own device can make: tiles, and whether to split.

use super::split::{self, Split};
use super::tiled::{self, Tiled};
use super::tiles;
use crate::runtime::{Compiler, Hardware, Prepared, Routine, admit};
use ops::cache::digest;
use ops::gemm::Gemm;
use ops::trial::TrialData;
use ops::{Element, Result, Splitting};

/// A product that takes this long says enough.
const ENOUGH_SECONDS: f64 = 0.02;
/// Splitting must save this share of the time, so that noise does not decide.
const LEAST_GAIN: f64 = 0.05;
const SMALLEST_SIDE: usize = 256;

/// Times a product of two squares of random numbers.
fn seconds(prepared: &Prepared, gemm: Gemm, compiler: &mut dyn Compiler) -> Result<f64> {
    let small = Gemm::new(gemm.element, SMALLEST_SIDE, 1, SMALLEST_SIDE);
    let numbers = ops::trial_buffers(&small, TrialData::Plain)?.swap_remove(0);
    // The odd length keeps the columns from repeating.
    compiler.time(prepared, &gemm.into(), &numbers.bytes()[gemm.element.size()..].repeat(16))
}

/// The forms of splitting that a product should use, if the device has one of them.
pub fn worthwhile_splits(gemm: &Gemm, compiler: &mut dyn Compiler) -> Result<Vec<Split>> {
    let hardware = compiler.hardware();
    if gemm.workspace == 0 || hardware.settings.portable || is_native_more_accurate(gemm, hardware)
    {
        return Ok(Vec::new());
    }
    let mut forms = Split::forms(gemm);
    let wanted = hardware.settings.splitting;
    if !(wanted == Splitting::Timed && gains_from_splitting(gemm, compiler)?) {
        forms.retain(|split| split.form == wanted);
    }
    Ok(forms)
}

/// Halves err by a few roundings, however short the sum. The native kernel errs by less if it
/// adds a float's terms in many short slices.
fn is_native_more_accurate(gemm: &Gemm, hardware: &Hardware) -> bool {
    let native = Tiled::ranked(gemm, hardware);
    let slices = native.first().map_or(1, |tiled| tiled.slices(gemm, &hardware.info));
    gemm.element == Element::Float && gemm.k < 1024 * slices * slices
}

/// What gains on small squares does on large.
fn gains_from_splitting(gemm: &Gemm, compiler: &mut dyn Compiler) -> Result<bool> {
    let mean = gemm.mean_side();
    for side in [512, 1024, 2048, 4096, 8192].into_iter().filter(|&side| side as f64 <= 1.01 * mean)
    {
        let square =
            Gemm { workspace: gemm.workspace, ..Gemm::new(gemm.element, side, side, side) };
        let forms = Split::forms(&square);
        let part = forms.first().and_then(|split| split.side(&square)).map(|part| part.min(side));
        let key = digest(&("splitting", gemm.element, side, part));
        if compiler.hardware().measurement(key).is_none() {
            let native = seconds(&tiled::prepare(&square, compiler)?, square, compiler)?;
            // Where a device has both forms, the first is the faster, so only that is timed.
            let split = match split::prepare(&square, forms, compiler)? {
                Some(split) => seconds(&split, square, compiler)?,
                None => f64::INFINITY,
            };
            compiler.record(key, split / native);
        }
        if compiler.hardware().measurement(key) < Some(1.0 - LEAST_GAIN) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Every tile that the device could run. Types and kernels take turns, in case time runs out.
fn tunable(hardware: &Hardware) -> Vec<(Element, Tiled)> {
    let mut tiles = Vec::new();
    for element in [Element::Double, Element::Float] {
        let like = Gemm::new(element, SMALLEST_SIDE, SMALLEST_SIDE, SMALLEST_SIDE);
        let tables = tiles::tables(element, hardware);
        for (rank, &tile) in tables.iter().flat_map(|table| table.iter().enumerate()) {
            tiles.push((rank, element, Tiled::new(tile, &like, &hardware.info)));
        }
    }
    tiles.retain(|(_, _, tiled)| admit(tiled.program(), &hardware.info).is_ok());
    let tiles = ops::sorted_by_key(tiles, |(rank, ..)| *rank);
    tiles.into_iter().map(|(_, element, tiled)| (element, tiled)).collect()
}

pub fn tunable_kernels(hardware: &Hardware) -> Vec<String> {
    tunable(hardware).iter().map(|(_, tiled)| tiled.program().name).collect()
}

/// The operations a second of one of the [`tunable_kernels`].
pub fn measure(kernel: usize, compiler: &mut dyn Compiler) -> Result<f64> {
    let Hardware { info, settings, .. } = compiler.hardware();
    let (element, tiled) = tunable(compiler.hardware()).swap_remove(kernel);
    let largest = (settings.budget / 8).min(info.max_buffer) / element.size();
    let (key, nominal_speed) = (tiled.tile.key(element), info.nominal_speed());
    // This stands if the worker does not get to the end.
    compiler.record(key, 0.0);
    let (prepared, mut side) = (tiled::prepare_among(vec![tiled], None, compiler)?, SMALLEST_SIDE);
    loop {
        let seconds = seconds(&prepared, Gemm::new(element, side, side, side), compiler)?;
        if seconds > ENOUGH_SECONDS || side == 4096 || 4 * side * side > largest {
            let speed = 2.0 * side.pow(3) as f64 / seconds;
            compiler.record(key, speed / nominal_speed);
            return Ok(speed);
        }
        side *= 2;
    }
}
