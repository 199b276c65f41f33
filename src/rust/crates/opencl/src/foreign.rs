//! Users' own kernels: admitted like any program, and then run as they are.

use crate::api::{Argument, Kernel};
use crate::gate::admit;
use crate::pool::Buffer;
use crate::program::{Needs, Program};
use crate::queue::Queue;
use ops::cache::digest;
use ops::{BufferId, ForeignArgument, ForeignCall, Result, Stage};
use std::collections::HashMap;
use std::collections::hash_map::Entry;

const DOUBLES: &str = "cl_khr_fp64";

/// By the digest of their source and name.
#[derive(Default)]
pub struct ForeignKernels(HashMap<u64, Kernel>);

impl ForeignKernels {
    pub fn run(
        &mut self,
        queue: &mut Queue,
        call: &ForeignCall,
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
            ForeignArgument::Buffer(id) => Argument::Memory(&buffers[id].memory),
            ForeignArgument::Scalar(bytes) => Argument::Bytes(bytes),
            &ForeignArgument::Local(bytes) => Argument::Local(bytes),
        });
        queue.enter(Stage::Computing);
        queue
            .copies
            .launch(
                kernel,
                arguments,
                &call.global,
                (!call.local.is_empty()).then_some(&call.local),
            )?
            .wait()
    }
}

fn build(queue: &mut Queue, call: &ForeignCall) -> Result<Kernel> {
    let double = call.extensions.iter().any(|name| name == DOUBLES);
    // The build log's line numbers must be those of the user's file.
    let opening = if double {
        format!("#pragma OPENCL EXTENSION {DOUBLES} : enable\n#line 1\n")
    } else {
        String::new()
    };
    let needs = Needs { double, extensions: call.extensions.clone(), ..Needs::default() };
    let program = Program {
        name: call.name.clone(),
        source: opening + &call.source,
        kernels: Vec::new(),
        needs,
    };
    let admitted = admit(program, &queue.context.info)?;
    queue.enter(Stage::Building);
    admitted.build_foreign(&queue.context, &call.name)
}
