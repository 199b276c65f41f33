//! Carries out one job, and records in the graph that it has run.

use crate::choice::Target;
use crate::devices::Devices;
use crate::error::{Attempt, DeviceId, Error, Failure, Result};
use crate::graph::{FirstRun, HostCopy, Node, Value};
use crate::plan::Job;
use crate::residency::Resident;
use crate::storage::Storage;
use crate::{out_of_core, warning};
use ops::map::Map;
use ops::{Array, HostBuffer, HostCall, Interrupt, Kernels, Operation, Task};
use std::rc::Rc;
use std::time::Instant;

pub fn run(job: &Job, storage: &mut Storage, interrupt: Interrupt) -> Attempt<()> {
    match (job.route.target, &job.chain.task) {
        (Target::Device(id), Task::Gemm(gemm)) if job.is_out_of_core => {
            let mut results = host_outputs(job, storage)?;
            out_of_core::multiply(gemm, &job.inputs, &mut results[0], id, storage)?;
            keep_on_host(&job.result.node, results);
        }
        (Target::Device(id), _) => on_device(job, id, storage)?,
        (Target::Host, _) => keep_on_host(&job.result.node, on_host(job, storage, interrupt)?),
    }
    job.chain.fused.iter().for_each(|(node, fusion)| node.mark_fused(*fusion));
    job.leaves_behind.iter().for_each(|input| input.node.give_up_buffers());
    Ok(())
}

fn on_device(job: &Job, id: DeviceId, storage: &mut Storage) -> Attempt<()> {
    let (Job { chain, signature, .. }, node) = (job, &job.result.node);
    if matches!(signature.kind.kernels, Kernels::Fused | Kernels::Provisional) {
        storage.devices.known[id].health.last_chain =
            (chain.task.program_key(), chain.kinds.clone());
    }
    prepare(job, id, storage.devices)?;
    storage.memory.recycle_for(job, storage.devices, id);
    let inputs = job.operands().iter().map(|input| storage.upload(id, input, &job.inputs));
    let inputs = inputs.collect::<Attempt<Vec<_>>>()?;
    let outputs = match job.base() {
        Some(base) => vec![buffer_like(base, job, id, storage)?],
        None => {
            storage.make_room(id, signature.footprint(), &job.inputs)?;
            let outputs = signature.outputs.iter().map(|array| storage.allocate(id, array.bytes()));
            outputs.collect::<Attempt<_>>()?
        }
    };
    let mut device = storage.devices.open(id)?;
    if signature.warning_flags > 0 {
        device.watch(chain.watched.clone())?;
    }
    let buffers = Vec::from_iter(outputs.iter().map(|buffer| buffer.id));
    device.launch(&chain.task, signature.kind, [&inputs, &buffers])?;
    device.health.suspects.remove(&signature.kind);
    for (buffer, output) in outputs.into_iter().zip(&node.outputs) {
        buffer.give_to(node, &output.residents);
    }
    let era =
        job.inputs.iter().map(|input| input.node.era()).fold(storage.memory.recycler.era, u32::min);
    node.mark_computed(Some(FirstRun { device: id, workspace: signature.workspace, era }));
    Ok(())
}

fn prepare(job: &Job, id: DeviceId, devices: &mut Devices) -> Attempt<()> {
    let task = &job.chain.task;
    devices.anticipate(id, job.signature.kind.element)?;
    if job.can_do_without_program {
        if devices.open(id)?.prepare_if_built(task)? {
            return Ok(());
        }
        let is_new = !devices.builders.has_ordered(id, task);
        devices.profile.builds += u64::from(is_new);
        if devices.order(id, task) {
            return Err(Failure::Unbuilt);
        }
    }
    devices.open(id)?.prepare(task)?;
    devices.builders.note_built(id, task);
    Ok(())
}

/// A buffer with the elements of a job's base: its own if the job takes that, else a copy.
fn buffer_like(
    base: &Value,
    job: &Job,
    id: DeviceId,
    storage: &mut Storage,
) -> Attempt<Resident<Node>> {
    let buffer = storage.upload(id, base, &job.inputs)?;
    if job.takes_base {
        let mut residents = base.residents.borrow_mut();
        let own = residents.iter().position(|resident| resident.device() == Some(id));
        return Ok(residents.remove(own.expect("it was just uploaded")));
    }
    let copy = Task::Map(Map::cast(base.element, base.element, base.length));
    storage.devices.open(id)?.prepare(&copy)?;
    storage.make_room(id, base.bytes(), &job.inputs)?;
    let output = storage.allocate(id, base.bytes())?;
    storage.devices.open(id)?.launch(&copy, copy.signature().kind, [&[buffer], &[output.id]])?;
    Ok(output)
}

fn on_host(job: &Job, storage: &mut Storage, interrupt: Interrupt) -> Attempt<Vec<HostBuffer>> {
    let copies = job.operands().iter().map(|input| storage.host_copy(input));
    let copies = copies.collect::<Attempt<Vec<_>>>()?;
    let mut outputs = match job.base() {
        Some(base) => vec![host_buffer_like(base, job.takes_base, storage)?],
        None => host_outputs(job, storage)?,
    };
    let (start, inputs) = (Instant::now(), Vec::from_iter(copies.iter().map(|copy| &copy.0)));
    let mut call = HostCall::new(&inputs, &mut outputs, interrupt);
    job.chain.task.host(&mut call).map_err(Error::from)?;
    warning::decide(&job.chain.watched, call.flags);
    storage.devices.profile.count_on_host(job.signature.kind, start.elapsed().as_secs_f64());
    Ok(outputs)
}

/// A host copy can be taken only from a value that could be computed again.
fn host_buffer_like(base: &Value, takes: bool, storage: &mut Storage) -> Attempt<HostBuffer> {
    let copy = storage.host_copy(base)?;
    if takes && base.node.recipe().is_some() {
        base.host.take();
        return Ok(Rc::into_inner(copy).expect("no operand is the base").take());
    }
    let mut buffer = storage.host_buffer(base.bytes())?;
    ops::parallel::copy([(buffer.bytes_mut(), copy.0.bytes())]);
    storage.devices.profile.count_on_host(format_args!("{} copy", base.element.name()), 0.0);
    Ok(buffer)
}

fn host_outputs(job: &Job, storage: &mut Storage) -> Result<Vec<HostBuffer>> {
    let allocate = |output @ Array { rows, cols, .. }: &Array| {
        storage.host_buffer(output.bytes()).map_err(|error| {
            let result = format!("The {rows} x {cols} result of the {}", job.signature.kind);
            Error { message: format!("{result} is too large: {}.", error.message), ..error }
        })
    };
    job.signature.outputs.iter().map(allocate).collect()
}

/// The host loses nothing, so only a node that may give its buffer away needs its history.
fn keep_on_host(node: &Rc<Node>, results: Vec<HostBuffer>) {
    for (output, buffer) in node.outputs.iter().zip(results) {
        output.host.replace(Some(HostCopy::new(buffer)));
    }
    node.mark_computed(None);
    if !node.is_donor() {
        node.mark_checkpointed();
    }
}
