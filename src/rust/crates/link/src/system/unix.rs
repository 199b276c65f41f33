//! On Unix, a worker has a socket as its standard input, the shared memory as its standard output
//! and a log as its standard error. None of the three has a name that others could open.

use super::TICK;
use ops::Cause;
use std::ffi::{CStr, OsStr, OsString, c_void};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

pub struct Bell(UnixStream);

impl Bell {
    fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true).map(|()| Self(socket))
    }

    pub fn ring(&mut self) -> io::Result<()> {
        // SAFETY: the byte is ours. R's handler of SIGPIPE would jump out through Rust's frames.
        match unsafe { libc::send(self.0.as_raw_fd(), c"".as_ptr().cast(), 1, libc::MSG_NOSIGNAL) }
        {
            -1 => allow_retry(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    /// Tells whether the other side has rung.
    pub fn wait(&mut self) -> io::Result<bool> {
        let mut socket = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: one valid entry is passed.
        unsafe { libc::poll(&mut socket, 1, TICK.as_millis() as libc::c_int) };
        match self.0.read(&mut [0; 64]) {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Ok(_) => Ok(true),
            Err(error) => allow_retry(error).map(|()| false),
        }
    }
}

fn allow_retry(error: io::Error) -> io::Result<()> {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::Interrupted => Ok(()),
        _ => Err(error),
    }
}

/// A file that is private, and ends with its last user.
#[cfg(target_os = "linux")]
pub fn passing_file(_scratch: &Path) -> io::Result<File> {
    use std::os::fd::FromRawFd;
    // SAFETY: the label is a C string, and a descriptor that comes back is ours alone.
    unsafe {
        match libc::memfd_create(c"oclmatrix".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn passing_file(scratch: &Path) -> io::Result<File> {
    std::fs::create_dir_all(scratch)?;
    let path = scratch.join(std::process::id().to_string());
    let file = File::options().read(true).write(true).create_new(true).open(&path)?;
    std::fs::remove_file(path).map(|()| file)
}

pub fn spawn(mut command: Command, memory: &File) -> io::Result<(Child, Bell)> {
    let (ours, theirs) = UnixStream::pair()?;
    let ours = Bell::new(ours)?;
    command.stdin(OwnedFd::from(theirs)).stdout(memory.try_clone()?);
    // In a group of its own, the worker does not get the terminal's Ctrl-C.
    Ok((command.process_group(0).spawn()?, ours))
}

/// `child` must not have been reaped.
pub fn kill(child: &mut Child) {
    // SAFETY: the group is still the child's own. A driver's compiler may be in it too.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
}

/// What ended a worker, unless it exited.
pub fn violence(status: ExitStatus) -> Option<(Cause, String)> {
    let signal = status.signal()?;
    let name = match signal {
        libc::SIGABRT => "SIGABRT".into(),
        libc::SIGBUS => "SIGBUS".into(),
        libc::SIGFPE => "SIGFPE".into(),
        libc::SIGILL => "SIGILL".into(),
        libc::SIGKILL => "SIGKILL".into(),
        libc::SIGSEGV => "SIGSEGV".into(),
        libc::SIGTERM => "SIGTERM".into(),
        libc::SIGXCPU => "SIGXCPU".into(),
        libc::SIGXFSZ => "SIGXFSZ".into(),
        _ => format!("signal {signal}"),
    };
    let from_outside = matches!(
        signal,
        libc::SIGKILL | libc::SIGTERM | libc::SIGHUP | libc::SIGINT | libc::SIGXCPU | libc::SIGXFSZ
    );
    Some((if from_outside { Cause::Killed } else { Cause::Crashed }, name))
}

/// In a worker: its bell, its shared memory and its log.
pub fn attach() -> io::Result<(Bell, File, File)> {
    close_inherited();
    let bell = Bell::new(io::stdin().as_fd().try_clone_to_owned()?.into())?;
    let memory = io::stdout().as_fd().try_clone_to_owned()?.into();
    let log = io::stderr().as_fd().try_clone_to_owned()?.into();
    // SAFETY: plain system calls. Whatever a driver prints or reads now touches only the log,
    // and a crash leaves no core file in the user's folder.
    unsafe {
        libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO);
        libc::dup2(libc::STDERR_FILENO, libc::STDIN_FILENO);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    Ok((bell, memory, log))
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

pub fn leave_if_orphaned(client: u32) {
    if std::os::unix::process::parent_id() != client {
        // SAFETY: the worker leads its own group, which holds only the driver's helpers besides.
        unsafe { libc::killpg(libc::getpid(), libc::SIGKILL) };
        leave();
    }
}

/// A threaded BLAS slows down manyfold if one of its threads has to share a core.
pub fn lower_priority() {
    // SAFETY: a plain system call.
    unsafe { libc::nice(19) };
}

/// Drivers crash and hang in their exit handlers, so none is run.
pub fn leave() -> ! {
    // SAFETY: _exit has no preconditions.
    unsafe { libc::_exit(0) }
}

/// A path is any bytes here, whatever the locale.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Only Windows has such a registry.
pub fn drivers_in_system_registry() -> Vec<OsString> {
    Vec::new()
}

/// The file that an OpenCL loader came from, past all links.
///
/// # Safety
/// `handle` must be that of an open library.
pub unsafe fn path_of_loader(handle: *mut c_void) -> String {
    // SAFETY: the caller vouches for the handle, and dladdr gives a C string if it succeeds.
    let path = unsafe {
        let mut about: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(libc::dlsym(handle, c"clGetPlatformIDs".as_ptr()), &mut about) == 0 {
            return "a library without clGetPlatformIDs".into();
        }
        path_from_bytes(CStr::from_ptr(about.dli_fname).to_bytes())
    };
    path.canonicalize().unwrap_or(path).display().to_string()
}
