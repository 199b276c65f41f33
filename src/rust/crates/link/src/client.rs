//! The [`Device`] that forwards to a worker.

use crate::process::Process;
use crate::protocol::{Piece, Reply, Request};
use crate::shared::SLOTS;
use ops::{
    BufferId, Cause, CustomKernel, Device, DeviceSettings, Fault, KernelTime, Operation,
    ProgramReport, Result, Task, WarningFlags, parallel,
};
use std::collections::{HashSet, VecDeque};

const MOST_PREPARED: usize = 1 << 14;
/// Pinning takes some 15 ms, which only larger copies earn back.
const PINNED_FROM_BYTES: usize = 1 << 20;

pub struct Client {
    process: Process,
    /// The keys of tasks that need no round trip before they run.
    prepared: HashSet<u64>,
    next_slot: usize,
    /// Writes whose slots the worker still has.
    unanswered: usize,
    has_pinned: bool,
}

impl Client {
    pub fn new(process: Process) -> Self {
        Self { process, prepared: HashSet::new(), next_slot: 0, unanswered: 0, has_pinned: false }
    }

    fn await_writes(&mut self, leaving: usize) -> Result<()> {
        while self.unanswered > leaving {
            self.process.receive()?;
            self.unanswered -= 1;
        }
        Ok(())
    }

    fn ask(&mut self, request: &Request) -> Result<Reply> {
        self.process.send(request)?;
        self.await_writes(0)?;
        self.process.receive()
    }

    fn prepare_by(
        &mut self,
        request: fn(Task) -> Request,
        task: &Task,
    ) -> Result<Option<Vec<ProgramReport>>> {
        let key = task.program_key();
        if self.prepared.contains(&key) {
            return Ok(Some(Vec::new()));
        }
        let Reply::Prepared(reports) = self.ask(&request(task.clone()))? else { return Ok(None) };
        if self.prepared.len() == MOST_PREPARED {
            self.prepared.clear();
        }
        self.prepared.insert(key);
        Ok(Some(reports))
    }

    /// Cuts a transfer into pieces that take the slots in turn.
    fn pieces(&mut self, buffer: BufferId, offset: usize, bytes: usize) -> Result<Vec<Piece>> {
        // Nothing may be written meanwhile: a virtual machine can lose that while it pins.
        if bytes >= PINNED_FROM_BYTES && !std::mem::replace(&mut self.has_pinned, true) {
            self.ask(&Request::PinSlots)?;
        }
        let slot_bytes = self.process.shared.slot_bytes();
        let piece = |done: usize| {
            self.next_slot = (self.next_slot + 1) % SLOTS;
            let bytes = slot_bytes.min(bytes - done);
            Piece { buffer, offset: offset + done, bytes, slot: self.next_slot }
        };
        Ok((0..bytes).step_by(slot_bytes).map(piece).collect())
    }
}

/// Takes as many bytes off the front of `runs` as `slot` has, and pairs each run with its part.
fn take_front<'a, R: AsRef<[u8]>>(
    runs: &mut VecDeque<R>,
    mut slot: &'a mut [u8],
    split: impl Fn(R, usize) -> (R, R),
) -> Vec<(&'a mut [u8], R)> {
    let mut pairs = Vec::new();
    while !slot.is_empty() {
        let run = runs.pop_front().expect("the pieces are as long as the runs");
        let bytes = run.as_ref().len().min(slot.len());
        let ((taken, rest), (part, free)) = (split(run, bytes), slot.split_at_mut(bytes));
        if !rest.as_ref().is_empty() {
            runs.push_front(rest);
        }
        pairs.push((part, taken));
        slot = free;
    }
    pairs
}

fn garbled() -> Fault {
    Fault::new(Cause::Crashed, "the worker gave an answer that was not asked for")
}

impl Device for Client {
    fn run(&mut self, task: &Task, inputs: &[BufferId], outputs: &[BufferId]) -> Result<()> {
        let (task, inputs, outputs) = (task.clone(), inputs.into(), outputs.into());
        self.process.send(&Request::Run { task, inputs, outputs })
    }

    fn take_warning_flags(&mut self) -> Vec<WarningFlags> {
        std::mem::take(&mut self.process.warning_flags)
    }

    fn configure(&mut self, settings: &DeviceSettings) -> Result<()> {
        self.prepared.clear();
        self.process.timeout = settings.timeout;
        self.process.queue(&Request::Configure(settings.clone()));
        Ok(())
    }

    fn prepare(&mut self, task: &Task) -> Result<Vec<ProgramReport>> {
        self.prepare_by(Request::Prepare, task)?.ok_or_else(garbled)
    }

    fn prepare_if_built(&mut self, task: &Task) -> Result<Option<Vec<ProgramReport>>> {
        self.prepare_by(Request::PrepareIfBuilt, task)
    }

    fn allocate(&mut self, buffer: BufferId, bytes: usize) -> Result<()> {
        self.process.queue(&Request::Allocate(buffer, bytes));
        Ok(())
    }

    fn release(&mut self, buffer: BufferId) {
        self.process.queue(&Request::Release(buffer));
        self.process.flush_now();
    }

    fn write(&mut self, buffer: BufferId, offset: usize, runs: &[&[u8]]) -> Result<()> {
        let bytes = runs.iter().map(|run| run.len()).sum();
        let mut runs: VecDeque<&[u8]> = runs.iter().copied().collect();
        for piece in self.pieces(buffer, offset, bytes)? {
            self.await_writes(SLOTS - 1)?;
            // SAFETY: slots are used and answered in turn, so the oldest is ours again.
            let slot = unsafe { self.process.shared.slot(piece.slot, piece.bytes) };
            parallel::copy(take_front(&mut runs, slot, <[u8]>::split_at));
            self.process.send(&Request::Write(piece))?;
            self.unanswered += 1;
        }
        Ok(())
    }

    fn read(&mut self, buffer: BufferId, offset: usize, runs: &mut [&mut [u8]]) -> Result<()> {
        let mut runs: VecDeque<&mut [u8]> = runs.iter_mut().map(|run| &mut **run).collect();
        let pieces = self.pieces(buffer, offset, runs.iter().map(|run| run.len()).sum())?;
        let mut requests = pieces.iter().map(|&piece| Request::Read(piece));
        requests.by_ref().take(SLOTS).try_for_each(|request| self.process.send(&request))?;
        self.await_writes(0)?;
        for piece in &pieces {
            self.process.receive()?;
            // SAFETY: the reply has handed the slot back.
            let slot = unsafe { self.process.shared.slot(piece.slot, piece.bytes) };
            let pairs = take_front(&mut runs, slot, <[u8]>::split_at_mut).into_iter();
            parallel::copy(pairs.map(|(from, to)| (to, &*from)));
            requests.next().map_or(Ok(()), |request| self.process.send(&request))?;
        }
        Ok(())
    }

    fn expect_read(&mut self, buffer: BufferId, bytes: usize) -> Result<()> {
        self.process.send(&Request::ExpectRead(buffer, bytes))
    }

    fn finish(&mut self) -> Result<()> {
        self.ask(&Request::Finish).map(drop)
    }

    fn held_bytes(&mut self) -> Result<[usize; 2]> {
        let Reply::Bytes(bytes) = self.ask(&Request::HeldBytes)? else { return Err(garbled()) };
        Ok(bytes)
    }

    fn take_times(&mut self) -> Result<Vec<KernelTime>> {
        let Reply::Times(times) = self.ask(&Request::TakeTimes)? else { return Err(garbled()) };
        Ok(times)
    }

    fn run_custom(&mut self, call: &CustomKernel) -> Result<()> {
        self.ask(&Request::Custom(call.clone())).map(drop)
    }

    fn tunable_kernels(&mut self) -> Result<Vec<String>> {
        match self.ask(&Request::TunableKernels)? {
            Reply::TunableKernels(names) => Ok(names),
            _ => Err(garbled()),
        }
    }

    fn measure(&mut self, kernel: usize) -> Result<f64> {
        let Reply::Speed(speed) = self.ask(&Request::Measure(kernel))? else {
            return Err(garbled());
        };
        Ok(speed)
    }
}
