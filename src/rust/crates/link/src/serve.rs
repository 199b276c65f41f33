//! The worker's side: it serves requests until its client is gone.

use crate::channel::Channel;
use crate::protocol::{Piece, Reply, Request};
use crate::shared::Shared;
use ops::cache::Cache;
use ops::{Cause, Device, Fault, Platform, Result, Stage};
use std::fs::File;
use std::io::{self, Seek};
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::Duration;

/// A driver may print without end, and only its last words are wanted.
const MOST_LOG_BYTES: u64 = 1 << 20;

/// The devices that a worker offers.
pub trait Driver {
    /// `None` where there is no OpenCL loader.
    fn list(&self) -> Result<Option<Vec<Platform>>>;

    fn open(
        &self,
        platform: usize,
        device: usize,
        cache: Cache,
        shared: Rc<Shared>,
    ) -> Result<Box<dyn Device>>;
}

struct Server<D> {
    driver: D,
    cache: Cache,
    shared: Rc<Shared>,
    device: Option<Box<dyn Device>>,
}

/// The whole life of a worker. Its arguments are its client's process id and the cache's folder.
pub fn serve(driver: impl Driver) -> ! {
    if let Err(error) = try_serve(driver) {
        eprintln!("oclmatrix-worker is started by the R package oclmatrix: {error}");
    }
    leave()
}

/// Drivers crash and hang in their exit handlers, so none is run.
fn leave() -> ! {
    // SAFETY: _exit has no preconditions.
    unsafe { libc::_exit(0) }
}

fn try_serve(driver: impl Driver) -> io::Result<()> {
    let mut arguments = std::env::args_os().skip(1);
    let client = arguments.next().and_then(|id| id.to_str()?.parse().ok());
    let (client, cache) = client.zip(arguments.next()).ok_or(io::ErrorKind::InvalidInput)?;
    close_inherited();
    let mut channel = Channel::new(io::stdin().as_fd().try_clone_to_owned()?.into())?;
    let shared = Shared::map(&io::stdout().as_fd().try_clone_to_owned()?.into())?;
    let log = File::from(io::stderr().as_fd().try_clone_to_owned()?);
    // SAFETY: plain system calls. Whatever a driver prints or reads now touches only the log,
    // and a crash leaves no core file in the user's folder.
    unsafe {
        libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO);
        libc::dup2(libc::STDERR_FILENO, libc::STDIN_FILENO);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    std::thread::spawn(move || keep_watch(client, log));
    // The worker's own use of the host is small, and must not compete with R's.
    ops::parallel::set_threads(1);

    let mut server =
        Server { driver, cache: Cache::new(cache), shared: Rc::new(shared), device: None };
    loop {
        let Some(request) = channel.try_receive()? else { continue };
        let outcome = server.handle(request);
        server.device.iter_mut().for_each(|device| server.shared.raise(device.take_alerts()));
        let fatal = outcome.as_ref().is_err_and(|fault| fault.cause != Cause::Unsupported);
        if let Some(reply) = outcome.unwrap_or_else(|fault| Some(Reply::Failed(fault))) {
            channel.queue(&reply);
            while !channel.try_flush().unwrap_or_else(|_| leave()) {}
        }
        if fatal {
            leave();
        }
    }
}

/// R's connections must close when R closes them.
fn close_inherited() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: nothing in this process owns a descriptor yet.
        unsafe { libc::close(descriptor) };
    }
}

/// Ends the worker with its client, even while the driver hangs.
fn keep_watch(client: u32, mut log: File) {
    while std::os::unix::process::parent_id() == client {
        std::thread::sleep(Duration::from_millis(100));
        if log.metadata().is_ok_and(|about| about.len() > MOST_LOG_BYTES) {
            log.set_len(0).and_then(|()| log.rewind()).ok();
        }
    }
    // SAFETY: the worker leads its own group, which holds only the driver's helpers besides.
    unsafe { libc::killpg(libc::getpid(), libc::SIGKILL) };
    leave();
}

impl<D: Driver> Server<D> {
    fn handle(&mut self, request: Request) -> Result<Option<Reply>> {
        let Self { driver, cache, shared, device } = self;
        // SAFETY: the request hands the slot over until it is answered.
        let slot = |piece: Piece| unsafe { shared.slot(piece.slot, piece.bytes) };
        let reply = match (request, device) {
            (Request::List, _) => {
                shared.beat(Stage::Listing);
                Reply::Platforms(driver.list()?)
            }
            (Request::Open { platform, device: index }, device) => {
                shared.beat(Stage::Starting);
                *device = Some(driver.open(platform, index, cache.clone(), shared.clone())?);
                return Ok(None);
            }
            (_, None) => return Err(Fault::new(Cause::Refused, "no device is open")),
            (Request::Configure(settings), Some(device)) => {
                return device.configure(&settings).map(|()| None);
            }
            (Request::Allocate { buffer, bytes }, Some(device)) => {
                return device.allocate(buffer, bytes).map(|()| None);
            }
            (Request::Release(buffer), Some(device)) => {
                device.release(buffer);
                return Ok(None);
            }
            (Request::Run { task, inputs, mut output }, Some(device)) => {
                return device.run(&task, &Vec::from_iter(&inputs), &mut output).map(|()| None);
            }
            (Request::Prepare(task), Some(device)) => Reply::Prepared(device.prepare(&task)?),
            (Request::Write(piece), Some(device)) => {
                device.write(piece.buffer, piece.offset, &[slot(piece)]).map(|()| Reply::Done)?
            }
            (Request::Read(piece), Some(device)) => {
                device.read(piece.buffer, piece.offset, &mut [slot(piece)]).map(|()| Reply::Done)?
            }
            (Request::Finish, Some(device)) => device.finish().map(|()| Reply::Done)?,
            (Request::TakeTimes, Some(device)) => Reply::Times(device.take_times()?),
            (Request::Contenders, Some(device)) => Reply::Contenders(device.contenders()?),
            (Request::Measure(contender), Some(device)) => Reply::Speed(device.measure(contender)?),
        };
        Ok(Some(reply))
    }
}
