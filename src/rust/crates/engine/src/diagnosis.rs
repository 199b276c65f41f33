//! Experiments that tell what a fault means. A driver's codes do not: lack of memory may come as
//! any error from any later call, as a crash, or as a launch that never runs.

use crate::devices::Devices;
use crate::error::{DeviceId, Failure, Result};
use crate::sandbox::Sandbox;
use ops::map::{Action, Map, Sink, Step};
use ops::{BufferId, Cause, Element, Fault, Task};
use std::time::Duration;

/// A device that runs out of memory with less than this in use is failing, not full.
const LEAST_MEMORY: usize = 16 << 20;
/// After one build has hung, a trivial one gets this long to show that the compiler works at all.
const TRIVIAL_BUILD: Duration = Duration::from_secs(20);

/// Writes ones into so many bytes. No program is simpler.
fn fill(bytes: usize) -> Task {
    let steps = vec![Step::new(Element::Integer, Action::Constant).with([1.0, 0.0])];
    Map { rows: bytes / 4, cols: 1, inputs: Vec::new(), steps, sink: Sink::Store }.into()
}

/// The bytes at which the device ran out of memory, if that is what a fault was.
pub fn memory_reached(devices: &mut Devices, id: DeviceId, fault: &Fault) -> Result<Option<usize>> {
    let taken = fault.memory_taken.min(devices.budget(id));
    let reached = match fault.cause {
        _ if taken < LEAST_MEMORY => None,
        Cause::OutOfMemory => Some(taken),
        Cause::Refused | Cause::Crashed | Cause::WrongAnswer => try_memory(devices, id, taken)?,
        _ => None,
    };
    Ok(reached.filter(|&bytes| bytes >= LEAST_MEMORY))
}

/// Has a new worker fill `wanted` bytes, an eighth more at a time, and gives how far it came if it
/// failed.
fn try_memory(devices: &mut Devices, id: DeviceId, wanted: usize) -> Result<Option<usize>> {
    let (largest, mut filled) = (devices.capacity(id), 0);
    let outcome = Sandbox::default().run(devices, id, |worker, _| {
        while filled < wanted {
            let bytes = (filled / 8).max(LEAST_MEMORY / 4).min(largest).min(wanted - filled);
            let (task, buffer) = (fill(bytes.next_multiple_of(4)), BufferId(filled as u64));
            worker.prepare(&task)?;
            worker.allocate(buffer, bytes.next_multiple_of(4))?;
            worker.run(&task, &[], &[buffer])?;
            worker.finish()?;
            filled += bytes;
        }
        Ok(())
    })?;
    Ok(outcome.is_err().then_some(filled))
}

/// How the simplest program fails on a device, if it does. Then nothing will run there, and every
/// operation of a script would have to find that out on its own.
pub fn try_trivial_program(devices: &mut Devices, id: DeviceId) -> Result<Option<Fault>> {
    let timeout = devices.options.timeout;
    devices.options.timeout = timeout.min(TRIVIAL_BUILD);
    let outcome = devices.open(id).and_then(|mut device| device.prepare(&fill(4)));
    devices.options.timeout = timeout;
    let Err(Failure::Device { fault, .. }) = outcome else { return Ok(None) };
    devices.known[id].connection = None;
    if fault.cause == Cause::Interrupted { Err(fault.into()) } else { Ok(Some(fault)) }
}
