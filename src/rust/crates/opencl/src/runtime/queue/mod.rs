//! Launches kernels, keeps each launch short, and makes sure that every one of them ran.
//!
//! Some drivers accept a launch and never run it. So each launch has a number, its *ticket*, and
//! writes that into a *status* buffer only if it finds its predecessor's there. One read then shows
//! whether all have run. Kernels report other things in that buffer's further words.

mod copies;

use super::api::{Argument, CommandQueue, Context, Event, Memory};
use super::kernels::Kernels;
use super::plan::Launch;
use super::pool::{Buffer, LONGEST_SPARE, Pool};
use ops::{Cause, Fault, KernelTime, Result, Stage, WarningFlags};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::{Duration, Instant};

/// A display's watchdog resets a device after about 2 s.
const LONGEST_LAUNCH_SECONDS: f64 = 0.2;
/// The status words: the ticket; whether a kernel has declined its task; whether a loop was cut
/// short; the warning flags of our own checks, which nobody reads; and then those of the queued
/// tasks, a word each.
const DECLINED: usize = 1;
const CUT_SHORT: usize = 2;
const IGNORED_FLAGS: usize = 3;
const FLAGS: usize = IGNORED_FLAGS + u64::BITS as usize;
const STATUS_WORDS: usize = 1 << 14;
/// A launch is *marked*, which flushes the queue and gives an event to wait for, if it may take this
/// long or follows this many that were not.
const MARKED_SECONDS: f64 = 1e-3;
const MOST_UNMARKED: usize = 7;
const MOST_MARKED: usize = 256;
const SMALL_COPY_BYTES: usize = 64 << 10;
/// A driver's own wait takes longer to return than polling does.
const LONGEST_POLL: Duration = Duration::from_millis(2);

/// Whom launches are for. Only the user's work shows in a profile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Work,
    Timing,
    /// Outputs and workspace are poisoned first.
    Check,
}

/// A read of the status into the inbox, which has been queued.
struct Inquiry {
    done: Event,
    /// The last ticket before it, and the words that were in use.
    issued: u64,
    words: usize,
}

pub struct Queue {
    pub context: Context,
    pub pool: Pool,
    pub copies: CommandQueue,
    /// Tells the client that there is progress, and how many bytes of memory are taken.
    beat: Box<dyn Fn(Stage, usize)>,
    stage: Stage,
    untimed: CommandQueue,
    timed: Option<CommandQueue>,
    timing: bool,
    /// Each marked launch: its ticket, its event, and its label if it is timed.
    in_flight: VecDeque<(u64, Event, Option<String>)>,
    unmarked: usize,
    is_flushed: bool,
    /// The bytes of small writes that may not have ended.
    written: Vec<Vec<u8>>,
    /// Where the status arrives, and after it a small read. It is never freed.
    inbox: *mut u32,
    /// An inquiry that later launches do not wait for, with the buffer and the bytes read before it.
    expected: Option<(Inquiry, (*const (), usize))>,
    times: BTreeMap<String, (u64, f64)>,
    status: Memory,
    issued: u64,
    confirmed: u64,
    /// The status words that belong to each queued task that can warn.
    flag_words: Vec<Range<usize>>,
    /// The first of those for the launches that come next.
    first_flag: usize,
    /// Of such tasks that have ended.
    pub warning_flags: Vec<WarningFlags>,
    declined: bool,
    pub purpose: Purpose,
}

impl Queue {
    pub fn new(context: Context, beat: Box<dyn Fn(Stage, usize)>) -> Result<Self> {
        let (untimed, copies, status) =
            (context.queue(false)?, context.queue(false)?, context.allocate(4 * STATUS_WORDS)?);
        untimed.write(&status, 0, &vec![0; 4 * STATUS_WORDS])?;
        let inbox =
            Box::into_raw(vec![0_u32; STATUS_WORDS + SMALL_COPY_BYTES / 4].into_boxed_slice());
        if context.info.compute_capability.is_some() {
            let bytes = std::ptr::slice_from_raw_parts_mut(inbox.cast(), 4 * inbox.len());
            // SAFETY: the memory is never freed. Without pinning, reads are only slower.
            unsafe { context.pin(copies, bytes).ok() };
        }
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
            unmarked: 0,
            is_flushed: true,
            written: Vec::new(),
            inbox: inbox.cast(),
            expected: None,
            times: BTreeMap::new(),
            status,
            issued: 0,
            confirmed: 0,
            flag_words: Vec::new(),
            first_flag: IGNORED_FLAGS,
            warning_flags: Vec::new(),
            declined: false,
            purpose: Purpose::Work,
        })
    }

    pub fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        (self.beat)(stage, self.pool.bytes);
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
        self.pool.release_stale();
        self.pool.take(&self.context, bytes, self.confirmed, |taken| (self.beat)(self.stage, taken))
    }

    pub fn allocate_all(&mut self, sizes: impl Iterator<Item = usize>) -> Result<Vec<Buffer>> {
        sizes.map(|bytes| self.allocate(bytes)).collect()
    }

    /// Sets aside so many status words for the next launches' warning flags.
    pub fn reserve_flags(&mut self, words: usize) -> Result<()> {
        if self.words_in_use() + words > STATUS_WORDS {
            self.finish()?;
        }
        self.first_flag = if words > 0 { self.words_in_use() } else { IGNORED_FLAGS };
        self.flag_words.extend((words > 0).then_some(self.first_flag..self.first_flag + words));
        Ok(())
    }

    fn words_in_use(&self) -> usize {
        self.flag_words.last().map_or(FLAGS, |words| words.end)
    }

    /// Whether a kernel has handed its task on since the last call.
    pub fn take_declined(&mut self) -> Result<bool> {
        self.finish().map(|()| std::mem::take(&mut self.declined))
    }

    pub fn mark_used(&self, buffer: &Buffer) {
        buffer.last_use.set(self.issued);
    }

    fn flush(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_flushed, true) {
            Ok(())
        } else {
            self.kernels_queue().flush()
        }
    }

    /// No request has come for so long.
    pub fn rest(&mut self, idle: Duration) -> Result<()> {
        self.flush()?;
        // A driver frees a buffer only once it has seen its launches end.
        if idle >= LONGEST_SPARE {
            self.finish()?;
        }
        self.pool.release_stale();
        Ok(())
    }

    /// Work that may take long goes in parts, each timed to size the next. Groups are
    /// independent, so the cuts change no result.
    pub fn launch(&mut self, kernels: &Kernels, launch: &Launch, args: &[Argument]) -> Result<()> {
        let (units, mut done) = (self.context.info.compute_units, 0);
        let group_work = launch.work / launch.groups as f64;
        while done < launch.groups {
            let affordable = (LONGEST_LAUNCH_SECONDS * kernels.speed.get() / group_work) as usize;
            // Some devices count a launch's work-items in 32 bits.
            let groups = (affordable.min((1 << 31) / kernels.items) / units).max(1) * units;
            if groups >= launch.groups - done {
                return self.launch_part(kernels, launch, args, done..launch.groups);
            }
            self.wait(0)?;
            let start = Instant::now();
            self.launch_part(kernels, launch, args, done..done + groups)?;
            self.wait(0)?;
            kernels.speed.set(groups as f64 * group_work / start.elapsed().as_secs_f64());
            done += groups;
        }
        Ok(())
    }

    fn launch_part(
        &mut self,
        kernels: &Kernels,
        launch: &Launch,
        args: &[Argument],
        groups: Range<usize>,
    ) -> Result<()> {
        self.wait(MOST_MARKED)?;
        self.issued += 1;
        // The prelude's `LAUNCH`. Tickets wrap around, in the kernel too.
        let numbers = [self.issued as u32, groups.start as u32, self.first_flag as u32];
        let opening =
            [Argument::Memory(&self.status)].into_iter().chain(numbers.map(Argument::Bits32));
        let name = launch.kernel;
        let (kernel, args) = (&kernels.get(name).0, opening.chain(args.iter().copied()));
        let [global, local] = [[groups.len() * kernels.items], [kernels.items]];
        let is_timed = self.timing && self.purpose == Purpose::Work;
        let is_long = launch.work > MARKED_SECONDS * kernels.speed.get();
        let is_marked = is_timed || is_long || self.unmarked == MOST_UNMARKED;
        let event = self.kernels_queue().launch(kernel, args, &global, Some(&local), is_marked)?;
        (self.is_flushed, self.unmarked) = (false, if is_marked { 0 } else { self.unmarked + 1 });
        let Some(event) = event else { return Ok(()) };
        let label = if kernels.program.starts_with(name) { &kernels.program } else { name };
        self.in_flight.push_back((self.issued, event, is_timed.then(|| label.into())));
        self.flush()
    }

    fn wait(&mut self, leaving: usize) -> Result<()> {
        self.wait_up_to(self.issued, leaving)
    }

    /// Waits for all but the last few marked launches up to a ticket. It takes one at a time, so
    /// that a long queue still shows progress.
    fn wait_up_to(&mut self, ticket: u64, leaving: usize) -> Result<()> {
        while self.in_flight.get(leaving).is_some_and(|(marked, ..)| *marked <= ticket) {
            let (_, event, label) = self.in_flight.pop_front().expect("the queue is not empty");
            event.wait()?;
            self.enter(self.stage);
            if let Some(label) = label {
                let (launches, seconds) = self.times.entry(label).or_default();
                *launches += 1;
                *seconds += event.seconds()?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        if self.confirmed == self.issued && self.written.is_empty() {
            Ok(())
        } else {
            self.confirm()
        }
    }

    fn inquire(&mut self) -> Result<Inquiry> {
        let (issued, words) = (self.issued, self.words_in_use());
        let inbox = std::ptr::slice_from_raw_parts_mut(self.inbox.cast(), 4 * words);
        // SAFETY: the inbox has room, and is looked at only after the latest inquiry has ended.
        let done = unsafe { self.kernels_queue().start_read(&self.status, 0, inbox, true)? };
        (self.expected, self.is_flushed, self.unmarked) = (None, false, 0);
        self.flush().map(|()| Inquiry { done: done.expect("it is marked"), issued, words })
    }

    /// Waits for the latest inquiry, and gives the status words.
    fn answer(&mut self, inquiry: &Inquiry) -> Result<Vec<u32>> {
        self.flush()?;
        self.wait_up_to(inquiry.issued, 2)?;
        // A CPU needs the core for its kernels.
        let (polls, start) = (!self.context.info.emulates_groups, Instant::now());
        while polls && start.elapsed() < LONGEST_POLL && inquiry.done.is_pending() {}
        inquiry.done.wait()?;
        self.wait_up_to(inquiry.issued, 0)?;
        // SAFETY: nothing writes to the inbox now.
        Ok(unsafe { std::slice::from_raw_parts(self.inbox, inquiry.words) }.to_vec())
    }

    fn confirm(&mut self) -> Result<()> {
        let stage = self.stage;
        self.enter(if stage == Stage::Proving { stage } else { Stage::Computing });
        let inquiry = self.inquire()?;
        let status = self.answer(&inquiry)?;
        self.written.clear();
        if status[0] != self.issued as u32 {
            let message = "the driver did not run a kernel that it had accepted";
            return Err(Fault::new(Cause::WrongAnswer, message));
        }
        if status[CUT_SHORT] != 0 {
            return Err(Fault::new(Cause::WrongAnswer, "the driver cut a long loop short"));
        }
        let bits = |words: &[u32]| {
            words.iter().rev().fold(0, |bits, &word| (bits << 1) | u64::from(word != 0))
        };
        self.warning_flags
            .extend(self.flag_words.drain(..).map(|words| WarningFlags(bits(&status[words]))));
        self.declined |= status[DECLINED] != 0;
        if status[1..].iter().any(|&word| word != 0) {
            self.kernels_queue().write(&self.status, 4, &vec![0; 4 * (status.len() - 1)])?;
        }
        self.confirmed = self.issued;
        self.enter(stage);
        Ok(())
    }

    pub fn take_times(&mut self) -> Result<Vec<KernelTime>> {
        self.finish()?;
        let times = std::mem::take(&mut self.times).into_iter();
        let time = |(kernel, (launches, seconds))| KernelTime { kernel, launches, seconds };
        Ok(times.map(time).collect())
    }
}
