//! Copies elements between R's vectors and the engine's values.

use crate::r;
use engine::{Engine, Result, Target, Value, maps, transfer};
use extendr_api::prelude::*;
use ops::{Element, HostBuffer, Scalar};

pub fn storage(x: &Robj) -> Element {
    r::storage(x).expect("R code passes only numeric and logical vectors")
}

fn copy_as(engine: &mut Engine, x: &Robj, to: Element) -> Result<HostBuffer> {
    let mut copy = engine.host_buffer(x.len() * to.size())?;
    match storage(x) {
        from if from == to => ops::parallel::copy([(copy.bytes_mut(), r::bytes(x)?)]),
        from => ops::convert(from, r::bytes(x)?, to, copy.bytes_mut()),
    }
    Ok(copy)
}

/// A value with the elements that `x` has now. Floats stay floats only if that rounds nothing.
pub fn snapshot(engine: &mut Engine, x: &Robj, declared: Element) -> Result<Value> {
    let is_float =
        |&number: &f64| number.is_nan() || f32::from_double(number).to_double() == number;
    let has_floats = declared == Element::Float
        && storage(x) == Element::Double
        && bytemuck::cast_slice(r::bytes(x)?).iter().all(is_float);
    let element = if has_floats { Element::Float } else { storage(x) };
    let copy = copy_as(engine, x, element)?;
    Ok(transfer::import(engine, element, copy))
}

/// A value for a large square matrix of doubles that has nothing beside its diagonal, as in
/// `S + diag(lambda, p)`. Reading it takes a fraction of what copying and uploading do.
pub fn as_diagonal(engine: &mut Engine, x: &Robj, element: Element) -> Result<Option<Value>> {
    let fits = x.is_real() && element.is_real() && 8 * x.len() > r::SMALL_BYTES;
    let side = match *r::dim(x) {
        [rows, cols] if rows == cols && fits => rows as usize,
        _ => return Ok(None),
    };
    // Zeros have no bits set, unless they are negative.
    let bits: &[u64] = bytemuck::cast_slice(r::bytes(x)?);
    let is_blank = |run: &[u64]| run[..side].iter().fold(0, |set, bits| set | bits) == 0;
    if !bits[1..].chunks(side + 1).all(is_blank)
        || engine.target()? == Target::Host
        || engine.lacks_doubles()?
    {
        return Ok(None);
    }
    let diagonal = Vec::from_iter(bits.iter().step_by(side + 1).map(|&bits| f64::from_bits(bits)));
    let diagonal = transfer::import(engine, element, HostBuffer::of(element, &diagonal)?);
    maps::diagonal_matrix(engine, diagonal).map(Some)
}

/// A value that later writes to `x` cannot change. A large one goes to the device at once.
///
/// A vector that is to become floats or something narrower does so here, which halves its upload
/// and needs no doubles on the device. Any other keeps its type.
pub fn private_value(engine: &mut Engine, x: &Robj, wanted: Element) -> Result<Value> {
    let element = if wanted == Element::Float { wanted } else { storage(x).min(wanted) };
    let is_small = x.len() * element.size() <= r::SMALL_BYTES;
    if !is_small && element == storage(x) {
        return transfer::import_copy(engine, element, r::bytes(x)?);
    }
    let copy = copy_as(engine, x, element)?;
    match is_small {
        true => Ok(transfer::import(engine, element, copy)),
        false => transfer::import_now(engine, element, copy),
    }
}

/// Fills `target` with runs of `length` elements as R stores them, one from each of `starts`.
pub fn read(
    engine: &mut Engine,
    value: &Value,
    starts: &[usize],
    length: usize,
    target: &mut [u8],
) -> Result<()> {
    if target.is_empty() {
        return Ok(());
    }
    let (element, size) = (value.element, value.element.size());
    let mut floats =
        (element == Element::Float).then(|| engine.host_buffer(target.len() / 2)).transpose()?;
    let stored = floats.as_mut().map_or(&mut *target, HostBuffer::bytes_mut);
    let offsets = starts.iter().map(|start| start * size);
    let mut runs = Vec::from_iter(offsets.zip(stored.chunks_mut(length * size)));
    transfer::read(engine, value, &mut runs)?;
    if let Some(floats) = floats {
        ops::convert(element, floats.bytes(), Element::Double, target);
    }
    Ok(())
}
