//! The worker's side: it serves requests until its client is gone.

use crate::channel::Channel;
use crate::protocol::{Found, Piece, Reply, Request};
use crate::shared::{Shared, Side};
use crate::system::{self, leave};
use ops::cache::Cache;
use ops::{Address, Cause, Device, Fault, Result, Stage, Task};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A driver may print without end, and only its last words are wanted.
const MOST_LOG_BYTES: u64 = 1 << 20;
/// A builder's context takes up to half a gigabyte of the device's memory.
const BUILDERS_PATIENCE: Duration = Duration::from_secs(2);

/// The devices that a worker offers.
pub trait Driver {
    /// `expected` are the libraries that the loader should load.
    fn list(&self, expected: Vec<OsString>) -> Result<Found>;

    fn open(&self, at: Address, cache: Cache, shared: Rc<Shared>) -> Result<Box<dyn Served>>;
}

/// A device, as its own worker sees it.
pub trait Served: Device {
    /// Is called when the last request has been served, and then at each tick until the next one.
    fn rest(&mut self, idle: Duration) -> Result<()>;

    /// Locks the shared memory's pages, where that makes copies faster.
    fn pin_slots(&mut self);

    /// Builds and proves those of a task's programs that nobody else has or is building.
    fn build(&mut self, task: &Task) -> Result<()>;
}

struct Server<D> {
    driver: D,
    cache: Cache,
    shared: Rc<Shared>,
    device: Option<Box<dyn Served>>,
    is_builder: bool,
}

/// The whole life of a worker. Its arguments are its client's process id and the cache's folder.
pub fn serve(driver: impl Driver) -> ! {
    if let Err(error) = try_serve(driver) {
        eprintln!("oclmatrix-worker is started by the R package oclmatrix: {error}");
    }
    leave()
}

fn try_serve(driver: impl Driver) -> io::Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let client = arguments.next().and_then(|id| id.to_str()?.parse().ok());
    let (client, cache) = client.zip(arguments.next()).ok_or(io::ErrorKind::InvalidInput)?;
    let (bell, memory, log) = system::attach()?;
    let shared = Rc::new(Shared::map(&memory)?);
    let mut channel = Channel::new(shared.clone(), Side::Worker, bell);
    std::thread::spawn(move || keep_watch(client, log));
    // The worker's own use of the host is small, and must not compete with R's.
    ops::parallel::set_threads(1);

    let mut server =
        Server { driver, cache: Cache::new(cache), shared, device: None, is_builder: false };
    loop {
        let outcome = server.next_request(&mut channel)?.and_then(|request| server.handle(request));
        let fatal = outcome.as_ref().is_err_and(|fault| fault.cause != Cause::Unsupported);
        if let Some(reply) = outcome.unwrap_or_else(|fault| Some(Reply::Failed(fault))) {
            // The client reads only when it awaits a reply.
            let device = server.device.as_mut().filter(|_| !fatal);
            let warning_flags =
                device.map(|device| device.take_warning_flags()).unwrap_or_default();
            if !warning_flags.is_empty() {
                channel.queue(&Reply::WarningFlags(warning_flags));
            }
            channel.queue(&reply);
            while !channel.try_flush().unwrap_or_else(|_| leave()) {}
        }
        if fatal {
            leave();
        }
    }
}

/// Ends the worker with its client, even while the driver hangs.
fn keep_watch(client: u32, mut log: File) {
    loop {
        system::leave_if_orphaned(client);
        std::thread::sleep(Duration::from_millis(100));
        if log.metadata().is_ok_and(|about| about.len() > MOST_LOG_BYTES) {
            log.set_len(0).and_then(|()| log.rewind()).ok();
        }
    }
}

impl<D: Driver> Server<D> {
    /// The inner error is the device's, from its rest.
    fn next_request(&mut self, channel: &mut Channel) -> io::Result<Result<Request>> {
        let (mut request, mut since) = (channel.receive_now()?, None);
        loop {
            if let Some(request) = request {
                return Ok(Ok(request));
            }
            let is_eager = since.is_none();
            let idle = since.get_or_insert_with(Instant::now).elapsed();
            if self.is_builder && idle >= BUILDERS_PATIENCE {
                leave();
            }
            if let Some(Err(fault)) = self.device.as_mut().map(|device| device.rest(idle)) {
                return Ok(Err(fault));
            }
            request = channel.try_receive(is_eager)?;
        }
    }

    fn handle(&mut self, request: Request) -> Result<Option<Reply>> {
        let Self { driver, cache, shared, device, is_builder } = self;
        // SAFETY: the request hands the slot over until it is answered.
        let slot = |piece: Piece| unsafe { shared.slot(piece.slot, piece.bytes) };
        match request {
            Request::List(expected) => {
                shared.beat(Stage::Listing, 0);
                return Ok(Some(Reply::Found(driver.list(expected)?)));
            }
            Request::Open(address) => {
                shared.beat(Stage::Starting, 0);
                *device = Some(driver.open(address, cache.clone(), shared.clone())?);
            }
            _ => {}
        }
        let device =
            device.as_mut().ok_or_else(|| Fault::new(Cause::Refused, "no device is open"))?;
        let (silent, done) = (|()| None, |()| Some(Reply::Done));
        match request {
            Request::List(_) | Request::Open(_) => Ok(None),
            Request::Configure(settings) => device.configure(&settings).map(silent),
            Request::Allocate(buffer, bytes) => device.allocate(buffer, bytes).map(silent),
            Request::Release(buffer) => {
                device.release(buffer);
                Ok(None)
            }
            Request::Run { task, inputs, outputs } => {
                device.run(&task, &inputs, &outputs).map(silent)
            }
            Request::Write(at) => device.write(at.buffer, at.offset, &[slot(at)]).map(done),
            Request::Read(at) => device.read(at.buffer, at.offset, &mut [slot(at)]).map(done),
            Request::ExpectRead(buffer, bytes) => device.expect_read(buffer, bytes).map(silent),
            Request::PinSlots => {
                device.pin_slots();
                Ok(Some(Reply::Done))
            }
            Request::Custom(call) => device.run_custom(&call).map(done),
            Request::Finish => device.finish().map(done),
            Request::Prepare(task) => device.prepare(&task).map(Reply::Prepared).map(Some),
            Request::PrepareIfBuilt(task) => {
                Ok(Some(device.prepare_if_built(&task)?.map_or(Reply::Done, Reply::Prepared)))
            }
            Request::Build(task) => {
                if !std::mem::replace(is_builder, true) {
                    system::lower_priority();
                }
                device.build(&task).map(done)
            }
            Request::HeldBytes => device.held_bytes().map(Reply::Bytes).map(Some),
            Request::TakeTimes => device.take_times().map(Reply::Times).map(Some),
            Request::TunableKernels => {
                device.tunable_kernels().map(Reply::TunableKernels).map(Some)
            }
            Request::Measure(kernel) => device.measure(kernel).map(Reply::Speed).map(Some),
        }
    }
}
