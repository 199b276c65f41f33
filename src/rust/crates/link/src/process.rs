//! A worker process: starting it, talking to it without ever being stuck, and learning how it died.

use crate::channel::Channel;
use crate::protocol::{Reply, Request};
use crate::shared::{Shared, Side};
use crate::system::{self, TICK, passing_file};
use ops::cache::Cache;
use ops::{Cause, Fault, Progress, Result, WarningFlags};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::rc::Rc;
use std::time::{Duration, Instant};

const LOG_TAIL_BYTES: u64 = 2000;
const LONGEST_EXIT: Duration = Duration::from_secs(5);

/// What starting a worker takes.
pub struct Setup {
    pub executable: PathBuf,
    pub cache: Cache,
    /// A private folder that ends with the session.
    pub scratch: PathBuf,
    pub progress: Rc<dyn Progress>,
}

pub struct Process {
    child: Option<Child>,
    /// A forked copy of the client must leave the worker alone.
    owner: u32,
    channel: Channel,
    log: File,
    progress: Rc<dyn Progress>,
    pub shared: Rc<Shared>,
    /// Those that have come with replies.
    pub warning_flags: Vec<WarningFlags>,
    /// What the user is told that we wait for.
    pub name: String,
    pub timeout: Duration,
    /// For how long the heartbeat has stood still.
    stalled: Duration,
    beats: usize,
}

impl Process {
    /// Starts a worker that sees only the drivers listed in the folder `vendors`, if one is given.
    pub fn start(
        setup: &Setup,
        vendors: Option<&Path>,
        name: &str,
        timeout: Duration,
    ) -> Result<Self> {
        let start = || -> io::Result<Self> {
            let (memory, log) = (passing_file(&setup.scratch)?, passing_file(&setup.scratch)?);
            let shared = Rc::new(Shared::create(&memory)?);
            let mut command = Command::new(&setup.executable);
            command.arg(std::process::id().to_string()).arg(setup.cache.folder());
            command.stderr(log.try_clone()?);
            if let Some(vendors) = vendors {
                command.env("OCL_ICD_VENDORS", vendors).env_remove("OCL_ICD_FILENAMES");
            }
            // An empty name would be taken for the worker's own program.
            if std::env::var_os("OPENCL_DYLIB_PATH").is_some_and(|path| path.is_empty()) {
                command.env_remove("OPENCL_DYLIB_PATH");
            }
            // Without a cache, NVIDIA's driver takes seconds to start, and compiles a builder's
            // programs again. This one ends with the session.
            if std::env::var_os("CUDA_CACHE_DISABLE").is_some_and(|is_off| is_off == "1") {
                command
                    .env_remove("CUDA_CACHE_DISABLE")
                    .env("CUDA_CACHE_PATH", setup.scratch.join("nvidia"));
            }
            let (child, bell) = system::spawn(command, &memory)?;
            Ok(Self {
                child: Some(child),
                owner: std::process::id(),
                channel: Channel::new(shared.clone(), Side::Client, bell),
                log,
                progress: setup.progress.clone(),
                shared,
                warning_flags: Vec::new(),
                name: name.into(),
                timeout,
                stalled: Duration::ZERO,
                beats: 0,
            })
        };
        start().map_err(|error| {
            let path = setup.executable.display();
            Fault::new(Cause::Refused, format!("the worker {path} could not be started: {error}"))
        })
    }

    /// The request leaves with the next one that is sent.
    pub fn queue(&mut self, request: &Request) {
        self.channel.queue(request);
    }

    /// Sends what has been queued as far as that takes no wait. A fault shows in a later call.
    pub fn flush_now(&mut self) {
        self.channel.flush_now().ok();
    }

    pub fn send(&mut self, request: &Request) -> Result<()> {
        self.queue(request);
        self.persist(|channel, _| Ok(channel.try_flush()?.then_some(())))
    }

    pub fn receive(&mut self) -> Result<Reply> {
        loop {
            match self.persist(Channel::try_receive)? {
                Reply::WarningFlags(warning_flags) => self.warning_flags.extend(warning_flags),
                Reply::Failed(fault) if fault.cause == Cause::Unsupported => return Err(fault),
                Reply::Failed(fault) => {
                    self.await_exit();
                    return Err(self.annotate(fault));
                }
                reply => return Ok(reply),
            }
        }
    }

    /// How many have come since the last call, or `None` if the worker has ended. It never waits.
    pub fn discard_replies(&mut self) -> Option<usize> {
        let replies = std::iter::from_fn(|| self.channel.receive_now::<Reply>().ok()?).count();
        (replies > 0 || self.is_alive()).then_some(replies)
    }

    fn is_alive(&mut self) -> bool {
        self.child.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(None)))
    }

    /// Counts time that was spent waiting for another worker against this one too.
    pub fn add_stall(&mut self, waited: Duration) {
        self.beats = self.shared.beats();
        self.stalled = waited.min(self.timeout.saturating_sub(Duration::from_secs(2)));
    }

    /// `attempt` is told whether it is the first.
    fn persist<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Channel, bool) -> io::Result<Option<T>>,
    ) -> Result<T> {
        let mut is_first = true;
        loop {
            self.progress.report(&self.name, self.shared.stage())?;
            let start = Instant::now();
            match attempt(&mut self.channel, std::mem::take(&mut is_first)) {
                Ok(Some(outcome)) => return Ok(outcome),
                Ok(None) => self.watch(start.elapsed())?,
                Err(_) => return Err(self.post_mortem()),
            }
        }
    }

    fn watch(&mut self, waited: Duration) -> Result<()> {
        // A forked copy of the client may hold the worker's end of the socket open.
        if !self.is_alive() {
            return Err(self.post_mortem());
        }
        let beats = self.shared.beats();
        if std::mem::replace(&mut self.beats, beats) != beats {
            self.stalled = Duration::ZERO;
        }
        // A tick that took much longer means that we were suspended, and the worker with us.
        self.stalled += waited.min(2 * TICK);
        if self.stalled < self.timeout {
            return Ok(());
        }
        let message = format!("the driver made no progress for {} s", self.timeout.as_secs_f64());
        Err(self.annotate(Fault::new(Cause::Hung, message)))
    }

    /// Until a worker is gone, the next one cannot have its memory.
    fn await_exit(&mut self) -> Option<ExitStatus> {
        let (child, start) = (self.child.as_mut()?, Instant::now());
        loop {
            match child.try_wait().ok()? {
                None if start.elapsed() < LONGEST_EXIT => {
                    std::thread::sleep(Duration::from_millis(1))
                }
                status => return status,
            }
        }
    }

    fn post_mortem(&mut self) -> Fault {
        let status = self.await_exit();
        while let Ok(Some(reply)) = self.channel.receive_now() {
            if let Reply::Failed(fault) = reply {
                return self.annotate(fault);
            }
        }
        let violence = status.and_then(system::violence);
        let (cause, message) = match (violence, status.and_then(|status| status.code())) {
            (Some((cause @ Cause::Killed, by)), _) => {
                (cause, format!("the worker was killed by {by}"))
            }
            (Some((cause, with)), _) => (cause, format!("the driver crashed with {with}")),
            (_, Some(code)) => (Cause::Crashed, format!("the driver exited with status {code}")),
            _ => (Cause::Killed, "the worker was lost".into()),
        };
        self.annotate(Fault::new(cause, message))
    }

    fn annotate(&self, mut fault: Fault) -> Fault {
        fault.stage = Some(self.shared.stage());
        fault.memory_taken = self.shared.memory_taken();
        if fault.log.is_empty() {
            let end = self.log.metadata().map_or(0, |about| about.len());
            let (mut log, mut tail) = (&self.log, Vec::new());
            log.seek(SeekFrom::Start(end.saturating_sub(LOG_TAIL_BYTES)))
                .and_then(|_| log.take(LOG_TAIL_BYTES).read_to_end(&mut tail))
                .ok();
            fault.log = String::from_utf8_lossy(&tail).replace('\0', "").trim().into();
        }
        fault
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let Some(mut child) = self.child.take().filter(|_| self.owner == std::process::id()) else {
            return;
        };
        if matches!(child.try_wait(), Ok(None)) {
            system::kill(&mut child);
            // A driver can take seconds to let go, or never do so.
            std::thread::Builder::new().spawn(move || child.wait()).ok();
        }
    }
}
