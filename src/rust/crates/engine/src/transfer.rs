//! Takes elements from R's memory, and gives them back.

use crate::choice::Target;
use crate::engine::Engine;
use crate::error::{DeviceId, Error, Result};
use crate::graph::{Node, Value};
use crate::residency::Resident;
use ops::{Element, Gaps, HostBuffer, find_gaps_during, parallel};

const LEAST_READS: usize = 32;
const BYTES_OF_A_ROUND_TRIP: usize = 256 << 10;

/// What gaps elements have, and their buffer if they have been sent to a device.
type Scanned = (Gaps, Result<Option<Resident<Node>>>);

/// A value with these elements, which stay where they are until they are used.
pub fn import(engine: &mut Engine, element: Element, buffer: HostBuffer) -> Value {
    let (gaps, ()) = find_gaps_during(element, buffer.bytes(), None, || ());
    adopt(engine, element, buffer, gaps)
}

pub(crate) fn zeros(engine: &mut Engine, element: Element, length: usize) -> Result<Value> {
    let buffer =
        engine.host_buffer(length.saturating_mul(element.size())).map_err(|error| Error {
            message: format!("A result of {length} elements is too large: {}.", error.message),
            ..error
        })?;
    Ok(Value::on_host(element, buffer, Gaps::None, engine.epochs.current))
}

/// As [`import`], but uploaded to the chosen device at once.
pub fn import_now(engine: &mut Engine, element: Element, buffer: HostBuffer) -> Result<Value> {
    let upload = || send(engine, element, buffer.bytes());
    let scanned = find_gaps_during(element, buffer.bytes(), None, upload);
    adopt_sent(engine, element, buffer, scanned)
}

/// The same, from memory that others may write to later. Only a private copy is sure to last
/// until a replay needs it; it is made during the upload.
pub fn import_copy(engine: &mut Engine, element: Element, bytes: &[u8]) -> Result<Value> {
    let mut copy = engine.memory.retrying(&engine.devices, bytes.len(), HostBuffer::untouched)?;
    engine.devices.profile.bytes_copied += bytes.len() as u64;
    let upload = || send(engine, element, bytes);
    let scanned = find_gaps_during(element, bytes, Some(copy.bytes_mut()), upload);
    adopt_sent(engine, element, copy, scanned)
}

/// The chosen device, if it can hold such a value.
fn device_for(engine: &mut Engine, element: Element, bytes: usize) -> Result<Option<DeviceId>> {
    let Target::Device(id) = engine.target()? else { return Ok(None) };
    let device = &engine.devices.known[id];
    let is_usable =
        device.obstacle().is_none() && (device.info.has_double() || element != Element::Double);
    Ok((is_usable && (1..=engine.devices.capacity(id)).contains(&bytes)).then_some(id))
}

fn send(engine: &mut Engine, element: Element, bytes: &[u8]) -> Result<Option<Resident<Node>>> {
    engine.with_recovery(|engine| {
        let Some(id) = device_for(engine, element, bytes.len())? else { return Ok(None) };
        engine.devices.anticipate(id, element)?;
        engine.storage().send(id, bytes, &[]).map(Some)
    })
}

fn adopt(engine: &mut Engine, element: Element, buffer: HostBuffer, gaps: Gaps) -> Value {
    engine.memory.grown += buffer.bytes().len();
    engine.epochs.added.bytes += buffer.bytes().len();
    Value::on_host(element, buffer, gaps, engine.epochs.current)
}

fn adopt_sent(
    engine: &mut Engine,
    element: Element,
    buffer: HostBuffer,
    (gaps, sent): Scanned,
) -> Result<Value> {
    let (sent, value) = (sent?, adopt(engine, element, buffer, gaps));
    sent.into_iter().for_each(|resident| resident.give_to(&value.node, &value.residents));
    engine.collect_if_due();
    Ok(value)
}

/// Puts a value on the chosen device, if that can hold it.
pub fn upload(engine: &mut Engine, value: &Value) -> Result<()> {
    engine.with_recovery(|engine| {
        engine.compute(value)?;
        let Some(id) = device_for(engine, value.element, value.bytes())? else { return Ok(()) };
        engine.storage().upload(id, value, &[]).map(drop)
    })?;
    engine.collect_if_due();
    Ok(())
}

/// Fills each run of bytes from the offset beside it.
pub fn read(engine: &mut Engine, value: &Value, runs: &mut [(usize, &mut [u8])]) -> Result<()> {
    let reads = value.reads.replace(value.reads.get().saturating_add(1));
    let is_part = runs.iter().map(|(_, run)| run.len()).sum::<usize>() < value.bytes();
    // A loop over elements has by now spent on round trips what the whole download takes.
    if is_part && reads > LEAST_READS + value.bytes() / BYTES_OF_A_ROUND_TRIP {
        engine.host_copy(value)?;
    }
    engine.with_recovery(|engine| {
        engine.compute(value)?;
        let copy = value.host.borrow().clone();
        for (offset, run) in runs.iter_mut() {
            let range = *offset..*offset + run.len();
            match &copy {
                Some(copy) => parallel::copy([(&mut **run, &copy.0.bytes()[range])]),
                None => engine.storage().download(value, *offset, run)?,
            }
        }
        Ok(())
    })
}
