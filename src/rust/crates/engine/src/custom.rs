//! What runs in the sandbox: users' own kernels, and the timings of `gpuTune()`.

use crate::choice::Target;
use crate::engine::Engine;
use crate::error::{DeviceId, Error, ErrorKind, Result};
use crate::graph::Value;
use crate::transfer;
use ops::{BufferId, CustomKernel, DeviceSettings};

/// The product kernels that [`measure`] can try on the chosen device; the host has none.
pub fn tunable_kernels(engine: &mut Engine) -> Result<Vec<String>> {
    let target @ Target::Device(id) = engine.target()? else { return Ok(Vec::new()) };
    let kernels =
        engine.sandbox.run(&mut engine.devices, id, |worker, _| worker.tunable_kernels())?;
    let name = target.name(&engine.devices);
    kernels
        .map_err(|fault| Error::new(ErrorKind::Device, format!("{name} cannot be tuned: {fault}.")))
}

/// A kernel's operations a second, or why it is rejected.
pub fn measure(engine: &mut Engine, kernel: usize) -> Result<ops::Result<f64>> {
    let Target::Device(id) = engine.target()? else { unreachable!("the host has no such kernels") };
    engine.end_era()?;
    engine.devices.tunings += 1;
    engine.sandbox.run(&mut engine.devices, id, |worker, _| worker.measure(kernel))
}

/// The chosen device or, since the host cannot run OpenCL C, the first that is usable.
fn device_for_kernels(engine: &mut Engine) -> Result<DeviceId> {
    if let Target::Device(id) = engine.target()? {
        return Ok(id);
    }
    let message = "A kernel needs an OpenCL device, and there is none; see gpuReport().";
    let usable = engine.devices.list()?.1.iter().position(|device| device.obstacle().is_none());
    usable.ok_or_else(|| Error::new(ErrorKind::Device, message))
}

/// Runs a user's kernel on copies of `values`, whose indices are the ids of their buffers, and
/// gives what becomes of those that are flagged. Such a result cannot be replayed, so it is copied
/// to the host at once.
pub fn run(
    engine: &mut Engine,
    kernel: &CustomKernel,
    values: &[(Value, bool)],
) -> Result<Vec<Value>> {
    let id = device_for_kernels(engine)?;
    let (mut copies, mut results) = (Vec::new(), Vec::new());
    for (value, is_result) in values {
        copies.push(engine.host_copy(value)?);
        engine.tell_warnings(value);
        results.push(is_result.then(|| engine.host_buffer(value.bytes())).transpose()?);
    }
    let outcome = engine.sandbox.run(&mut engine.devices, id, |worker, settings| {
        for (buffer, copy) in (0..).map(BufferId).zip(&copies) {
            worker.allocate(buffer, copy.0.bytes().len())?;
            worker.write(buffer, 0, &[copy.0.bytes()])?;
        }
        worker.run_custom(kernel)?;
        for (buffer, result) in (0..).map(BufferId).zip(&mut results) {
            if let Some(result) = result {
                worker.read(buffer, 0, &mut [result.bytes_mut()])?;
            }
            worker.release(buffer);
        }
        // Its spare buffers would count against no budget.
        worker.configure(&DeviceSettings { budget: 0, ..settings })?;
        worker.finish()
    })?;
    outcome.map_err(|fault| {
        let (name, device) = (&kernel.name, &engine.devices.known[id].info.name);
        let message = format!("The kernel `{name}` failed on {device}: {fault}.\n{}", fault.log);
        Error::new(ErrorKind::Kernel, message.trim_end())
    })?;
    let mut imported = Vec::new();
    for ((value, is_result), result) in values.iter().zip(results) {
        engine.devices.profile.bytes_up += value.bytes() as u64;
        engine.devices.profile.bytes_down += u64::from(*is_result) * value.bytes() as u64;
        imported.extend(result.map(|result| transfer::import(engine, value.element, result)));
    }
    Ok(imported)
}
