//! Launches kernels, keeps each launch short, and makes sure that every one of them ran.
//!
//! Kernels run in order on one queue. Copies use another, so they overlap launches that do not
//! touch their buffer.

use crate::api::{Argument, CommandQueue, Context, Event, Memory};
use crate::gate::Kernels;
use crate::pool::{Buffer, Pool};
use crate::routines::{Arg, Launch, Plan};
use ops::{Alerts, Block, Cause, Fault, KernelTime, Result, Stage, Window};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;
use std::time::Instant;

/// A display's watchdog resets a device after about 2 s.
const LONGEST_LAUNCH_SECONDS: f64 = 0.2;
/// The words of the ledger: the ticket, then whether a kernel has declined its task, then a word
/// for each alert of our own checks, which nobody reads, and then those of the queued tasks.
const DECLINED: usize = 1;
const UNHEARD_ALERTS: usize = 2;
const ALERTS: usize = UNHEARD_ALERTS + u64::BITS as usize;
const LEDGER_WORDS: usize = 1 << 14;
const MOST_IN_FLIGHT: usize = 256;
/// As a double or a float this byte makes a huge number, which no trial has as its answer.
pub const POISON: u8 = 0x5A;

pub struct Queue {
    pub context: Context,
    pub pool: Pool,
    pub copies: CommandQueue,
    /// Tells the client that there is progress.
    beat: Rc<dyn Fn(Stage)>,
    stage: Stage,
    untimed: CommandQueue,
    timed: Option<CommandQueue>,
    timing: bool,
    /// Each launch, with its label if it is timed.
    in_flight: VecDeque<(Event, Option<String>)>,
    times: BTreeMap<String, (u64, f64)>,
    /// Holds the ticket of the last launch in an unbroken row of launches that ran, and what the
    /// kernels have to report.
    ledger: Memory,
    issued: u64,
    confirmed: u64,
    /// The words of the ledger that belong to each queued task that can warn.
    listening: Vec<Range<usize>>,
    /// Of such tasks that have ended.
    pub alerts: Vec<Alerts>,
    declined: bool,
    /// Whether launches are our own checks, of which the user is told nothing.
    checking: bool,
    /// Whether they are our own timings, which stay out of profiles.
    pub unrecorded: bool,
}

impl Queue {
    pub fn new(context: Context, beat: Rc<dyn Fn(Stage)>) -> Result<Self> {
        let (untimed, copies, ledger) =
            (context.queue(false)?, context.queue(false)?, context.allocate(4 * LEDGER_WORDS)?);
        untimed.write(&ledger, 0, &vec![0; 4 * LEDGER_WORDS])?;
        Ok(Self {
            context,
            pool: Pool::default(),
            copies,
            beat,
            stage: Stage::Starting,
            untimed,
            timed: None,
            timing: false,
            in_flight: VecDeque::new(),
            times: BTreeMap::new(),
            ledger,
            issued: 0,
            confirmed: 0,
            listening: Vec::new(),
            alerts: Vec::new(),
            declined: false,
            checking: false,
            unrecorded: false,
        })
    }

    pub fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        (self.beat)(stage);
    }

    /// Timing slows every launch, so it has a queue of its own.
    pub fn set_timing(&mut self, timing: bool) -> Result<()> {
        if timing != self.timing {
            self.finish()?;
            self.timing = timing;
        }
        if timing && self.timed.is_none() {
            self.timed = Some(self.context.queue(true)?);
        }
        Ok(())
    }

    fn kernels_queue(&self) -> CommandQueue {
        self.timed.filter(|_| self.timing).unwrap_or(self.untimed)
    }

    pub fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        // A released buffer keeps its memory until the launches that use it are over.
        if self.pool.would_release(&self.context, bytes) {
            self.finish()?;
        }
        self.pool.take(&self.context, bytes)
    }

    /// Sets aside so many words of the ledger for the next launches' alerts, and gives the first.
    fn listen(&mut self, words: usize) -> Result<usize> {
        if words == 0 {
            return Ok(UNHEARD_ALERTS);
        }
        if self.words_in_use() + words > LEDGER_WORDS {
            self.finish()?;
        }
        let start = self.words_in_use();
        self.listening.push(start..start + words);
        Ok(start)
    }

    fn words_in_use(&self) -> usize {
        self.listening.last().map_or(ALERTS, |words| words.end)
    }

    /// Queues a plan's launches, and listens to the first `alert_bits` of its alerts.
    pub fn run(
        &mut self,
        programs: &[&Kernels],
        plan: &Plan,
        inputs: &[&Buffer],
        output: &Buffer,
        alert_bits: usize,
    ) -> Result<()> {
        let workspace =
            plan.workspace.iter().map(|&bytes| self.allocate(bytes)).collect::<Result<Vec<_>>>()?;
        if self.checking {
            for buffer in workspace.iter().chain([output]) {
                self.write(buffer, 0, &vec![POISON; buffer.memory.bytes])?;
            }
        }
        let alerts_at = self.listen(alert_bits)?;
        let mut detour = None;
        for (index, launch) in plan.launches.iter().enumerate() {
            if let Some((_, other)) = plan.detour.as_ref().filter(|(surveys, _)| *surveys == index)
            {
                self.finish()?;
                if self.take_declined() {
                    detour = Some(other);
                    break;
                }
            }
            // The device starts on a long plan while the rest of it is queued.
            if index % 8 == 7 {
                self.kernels_queue().flush()?;
            }
            let bind = |arg: &Arg| match *arg {
                Arg::Input(index) => Argument::Memory(&inputs[index].memory),
                Arg::Output => Argument::Memory(&output.memory),
                Arg::Workspace(index) => Argument::Memory(&workspace[index].memory),
                Arg::Uint(value) => {
                    Argument::Uint(u32::try_from(value).expect("plans keep within 32 bits"))
                }
                Arg::Ulong(value) => Argument::Ulong(value as u64),
                Arg::Alerts => Argument::Uint(alerts_at as u32),
            };
            self.launch_in_parts(
                programs[launch.program],
                launch,
                &launch.args.iter().map(bind).collect::<Vec<_>>(),
            )?;
        }
        for buffer in inputs.iter().copied().chain(&workspace).chain([output]) {
            buffer.last_use.set(self.issued);
        }
        workspace.into_iter().for_each(|buffer| self.pool.give(buffer));
        match detour {
            Some(other) => self.run(programs, other, inputs, output, 0),
            None => self.kernels_queue().flush(),
        }
    }

    /// Whether a kernel that has ended has handed its task on.
    pub fn take_declined(&mut self) -> bool {
        std::mem::take(&mut self.declined)
    }

    /// Runs a plan to its end as a check, over a poisoned output and workspace.
    pub fn rehearse(
        &mut self,
        kernels: &Kernels,
        plan: &Plan,
        inputs: &[&Buffer],
        output_bytes: usize,
    ) -> Result<Buffer> {
        self.finish()?;
        let output = self.allocate(output_bytes)?;
        self.checking = true;
        self.run(&[kernels], plan, inputs, &output, 0)?;
        self.finish()?;
        self.checking = false;
        Ok(output)
    }

    /// Runs a plan from inputs on the host to a result on the host.
    pub fn run_once(
        &mut self,
        kernels: &Kernels,
        plan: &Plan,
        inputs: &[Block],
        output_bytes: usize,
    ) -> Result<Block> {
        let mut buffers = Vec::new();
        for input in inputs {
            let buffer = self.allocate(input.bytes().len())?;
            self.write(&buffer, 0, input.bytes())?;
            buffers.push(buffer);
        }
        let output = self.rehearse(kernels, plan, &Vec::from_iter(&buffers), output_bytes)?;
        let mut result = Block::zeroed(output_bytes)?;
        self.read(&output, 0, result.bytes_mut())?;
        buffers.into_iter().chain([output]).for_each(|buffer| self.pool.give(buffer));
        Ok(result)
    }

    /// Work that may take long goes in parts, each timed to size the next. Groups are
    /// independent, so the cuts change no result.
    fn launch_in_parts(
        &mut self,
        kernels: &Kernels,
        launch: &Launch,
        arguments: &[Argument],
    ) -> Result<()> {
        let units = self.context.info.compute_units;
        let group_work = launch.work / launch.groups as f64;
        let mut done = 0;
        while done < launch.groups {
            let affordable = (LONGEST_LAUNCH_SECONDS * kernels.speed.get() / group_work) as usize;
            // Some devices count a launch's work-items in 32 bits.
            let groups = (affordable.min((1 << 31) / kernels.items) / units).max(1) * units;
            if groups >= launch.groups - done {
                return self.launch(kernels, launch, arguments, done, launch.groups - done);
            }
            self.wait(0)?;
            let start = Instant::now();
            self.launch(kernels, launch, arguments, done, groups)?;
            self.wait(0)?;
            kernels.speed.set(groups as f64 * group_work / start.elapsed().as_secs_f64());
            done += groups;
        }
        Ok(())
    }

    fn launch(
        &mut self,
        kernels: &Kernels,
        launch: &Launch,
        arguments: &[Argument],
        first: usize,
        groups: usize,
    ) -> Result<()> {
        self.wait(MOST_IN_FLIGHT)?;
        self.issued += 1;
        // Tickets wrap around, in the kernel too.
        let opening = [
            Argument::Memory(&self.ledger),
            Argument::Uint(self.issued as u32),
            Argument::Uint(first as u32),
        ];
        let arguments = opening.into_iter().chain(arguments.iter().copied());
        let event = self.kernels_queue().launch(
            kernels.get(launch.kernel),
            arguments,
            &[groups * kernels.items],
            Some(&[kernels.items]),
        )?;
        let timed = self.timing && !self.checking && !self.unrecorded;
        let label = timed.then(|| match kernels.program.starts_with(launch.kernel) {
            true => kernels.program.clone(),
            false => launch.kernel.into(),
        });
        self.in_flight.push_back((event, label));
        Ok(())
    }

    /// Waits for one launch at a time, so that a long queue still shows progress.
    fn wait(&mut self, leaving: usize) -> Result<()> {
        while self.in_flight.len() > leaving {
            let (event, label) = self.in_flight.pop_front().expect("the queue is not empty");
            event.wait()?;
            (self.beat)(self.stage);
            if let Some(label) = label {
                let (launches, seconds) = self.times.entry(label).or_default();
                *launches += 1;
                *seconds += event.seconds()?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        if self.confirmed == self.issued {
            return Ok(());
        }
        let stage = self.stage;
        self.enter(if stage == Stage::Proving { stage } else { Stage::Computing });
        // Reading the ledger is itself the wait for the last few launches.
        self.wait(2)?;
        let mut ledger = vec![0_u32; self.words_in_use()];
        self.kernels_queue().read(&self.ledger, 0, bytemuck::cast_slice_mut(&mut ledger))?;
        self.wait(0)?;
        if ledger[0] != self.issued as u32 {
            return Err(Fault::new(
                Cause::WrongAnswer,
                "the driver did not run a kernel that it had accepted",
            ));
        }
        let bits = |words: &[u32]| {
            words.iter().rev().fold(0, |bits, &word| (bits << 1) | u64::from(word != 0))
        };
        self.alerts.extend(self.listening.drain(..).map(|words| Alerts(bits(&ledger[words]))));
        self.declined |= ledger[DECLINED] != 0;
        if ledger[1..].iter().any(|&word| word != 0) {
            self.kernels_queue().write(&self.ledger, 4, &vec![0; 4 * (ledger.len() - 1)])?;
        }
        self.confirmed = self.issued;
        self.enter(stage);
        Ok(())
    }

    fn settle(&mut self, buffer: &Buffer) -> Result<()> {
        if buffer.last_use.get() > self.confirmed { self.finish() } else { Ok(()) }
    }

    pub fn write(&mut self, to: &Buffer, offset: usize, from: &[u8]) -> Result<()> {
        self.settle(to)?;
        self.copies.write(&to.memory, offset, from)
    }

    pub fn read(&mut self, from: &Buffer, offset: usize, to: &mut [u8]) -> Result<()> {
        self.settle(from)?;
        self.copies.read(&from.memory, offset, to)
    }

    pub fn read_window(&mut self, from: &Buffer, window: &Window) -> Result<Block> {
        self.settle(from)?;
        let mut block = Block::zeroed(window.bytes())?;
        self.copies.read_window(&from.memory, window, block.bytes_mut())?;
        Ok(block)
    }

    pub fn take_times(&mut self) -> Result<Vec<KernelTime>> {
        self.finish()?;
        let times = std::mem::take(&mut self.times).into_iter();
        Ok(times
            .map(|(kernel, (launches, seconds))| KernelTime { kernel, launches, seconds })
            .collect())
    }
}
