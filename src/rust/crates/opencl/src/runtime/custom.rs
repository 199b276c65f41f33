//! Users' own kernels: admitted like any program, and then run as they are. They have no known
//! answer, so they stay outside the gate, and no plan can name them.

use super::admission::admit;
use super::api::{Argument, Kernel};
use super::kernels::compile;
use super::pool::Buffer;
use super::program::{Needs, Program};
use super::queue::Queue;
use ops::cache::digest;
use ops::{BufferId, CustomArgument, CustomKernel, Result, Stage};
use std::collections::HashMap;
use std::collections::hash_map::Entry;

const DOUBLES: &str = "cl_khr_fp64";

/// By the digest of their source and name.
#[derive(Default)]
pub struct CustomKernels(HashMap<u64, Kernel>);

impl CustomKernels {
    pub fn run(
        &mut self,
        queue: &mut Queue,
        call: &CustomKernel,
        buffers: &HashMap<BufferId, Buffer>,
    ) -> Result<()> {
        let kernel = match self.0.entry(digest(&(&call.source, &call.name))) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(build(queue, call)?),
        };
        if call.global.is_empty() {
            return Ok(());
        }
        let arguments = call.arguments.iter().map(|argument| match argument {
            CustomArgument::Buffer(id) => Argument::Memory(&buffers[id].memory),
            CustomArgument::Scalar(bytes) => Argument::Bytes(bytes),
            &CustomArgument::Local(bytes) => Argument::Local(bytes),
        });
        queue.enter(Stage::Computing);
        let local = (!call.local.is_empty()).then_some(&call.local[..]);
        // Small uploads go through the other queue.
        queue.finish()?;
        let launched = queue.copies.launch(kernel, arguments, &call.global, local, true)?;
        launched.map_or(Ok(()), |launched| launched.wait())
    }
}

fn build(queue: &mut Queue, call: &CustomKernel) -> Result<Kernel> {
    let double = call.extensions.iter().any(|name| name == DOUBLES);
    // The build log's line numbers must be those of the user's file.
    let enabling = format!("#pragma OPENCL EXTENSION {DOUBLES} : enable\n#line 1\n");
    let opening = if double { enabling } else { String::new() };
    let needs = Needs { double, extensions: call.extensions.clone(), ..Needs::default() };
    let program = Program { name: call.name.clone(), source: opening + &call.source, needs };
    let admitted = admit(program, &queue.context.info)?;
    queue.enter(Stage::Building);
    compile(&admitted, &queue.context)?.kernel(&call.name)
}
