//! On Windows, a worker has pipes as its standard input and output, and a log as its standard
//! error. It inherits the shared memory, a file that nobody else can open.

use super::TICK;
use ops::Cause;
use std::ffi::{OsString, c_void};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::ffi::OsStringExt;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use windows_sys::Win32::Foundation;
use windows_sys::Win32::Storage::FileSystem;
use windows_sys::Win32::System::{Console, Diagnostics::Debug, LibraryLoader, Registry, Threading};

const MEMORY_HANDLE: &str = "OCLMATRIX_MEMORY_HANDLE";
/// As many files as the C runtime can be made to hold.
const MOST_HANDLES: usize = 8192;

/// A pipe cannot be polled, so a thread listens to it, and ends when the other side does. Ringing
/// never fills a pipe: it is done once for each sleep of the other side.
pub struct Bell {
    outgoing: Box<dyn Write>,
    incoming: Receiver<()>,
}

impl Bell {
    fn new(
        mut reader: impl Read + Send + 'static,
        writer: impl Write + 'static,
    ) -> io::Result<Self> {
        let (rung, incoming) = mpsc::sync_channel(1);
        std::thread::Builder::new().spawn(move || {
            while let Ok(1..) = reader.read(&mut [0; 64]) {
                rung.try_send(()).ok();
            }
        })?;
        Ok(Self { outgoing: Box::new(writer), incoming })
    }

    pub fn ring(&mut self) -> io::Result<()> {
        self.outgoing.write_all(&[0])
    }

    /// Tells whether the other side has rung.
    pub fn wait(&mut self) -> io::Result<bool> {
        match self.incoming.recv_timeout(TICK) {
            Err(RecvTimeoutError::Disconnected) => Err(ErrorKind::UnexpectedEof.into()),
            outcome => Ok(outcome.is_ok()),
        }
    }
}

/// A file that is private, stays in memory while there is room, and ends with its last user.
pub fn passing_file(scratch: &Path) -> io::Result<File> {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    std::fs::create_dir_all(scratch)?;
    File::options()
        .read(true)
        .write(true)
        .create_new(true)
        .share_mode(0)
        .attributes(FileSystem::FILE_ATTRIBUTE_TEMPORARY)
        .custom_flags(FileSystem::FILE_FLAG_DELETE_ON_CLOSE)
        .open(scratch.join(COUNT.fetch_add(1, Relaxed).to_string()))
}

pub fn spawn(mut command: Command, memory: &File) -> io::Result<(Child, Bell)> {
    let shared = memory.try_clone()?;
    command
        .env(MEMORY_HANDLE, (shared.as_raw_handle() as usize).to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    // R's connections must close when R closes them, or their files cannot be deleted. Rust cannot
    // yet start a process with only some handles, so the others are withheld meanwhile.
    let withheld = inheritable_handles();
    withheld.iter().for_each(|&handle| set_inheritable(handle, false));
    set_inheritable(shared.as_raw_handle(), true);
    // With a hidden console of its own, the worker does not get the terminal's Ctrl-C.
    let child = command.creation_flags(Threading::CREATE_NO_WINDOW).spawn();
    withheld.iter().for_each(|&handle| set_inheritable(handle, true));
    let mut child = child?;
    let (replies, requests) = child.stdout.take().zip(child.stdin.take()).expect("both are piped");
    Ok((child, Bell::new(replies, requests)?))
}

fn set_inheritable(handle: Foundation::HANDLE, inherits: bool) {
    // SAFETY: this only sets a flag, and fails on a handle that has been closed.
    unsafe {
        Foundation::SetHandleInformation(handle, Foundation::HANDLE_FLAG_INHERIT, inherits.into())
    };
}

/// Windows does not list a process's handles, but they are small multiples of four.
fn inheritable_handles() -> Vec<Foundation::HANDLE> {
    let is_inheritable = |&handle: &Foundation::HANDLE| {
        let mut flags = 0;
        // SAFETY: asking about a handle that does not exist only fails.
        unsafe { Foundation::GetHandleInformation(handle, &mut flags) };
        flags & Foundation::HANDLE_FLAG_INHERIT != 0
    };
    (1..MOST_HANDLES)
        .map(|index| (4 * index) as Foundation::HANDLE)
        .filter(is_inheritable)
        .collect()
}

pub fn kill(child: &mut Child) {
    child.kill().ok();
}

/// What ended a worker, unless it exited. Task Manager leaves the status 1, as a driver's `exit(1)`
/// does, so that counts as an exit: only a fault that recurs is blamed on an operation.
pub fn violence(status: ExitStatus) -> Option<(Cause, String)> {
    let code = status.code()? as u32;
    (code >= 0x8000_0000).then(|| (Cause::Crashed, format!("exception {code:#X}")))
}

/// In a worker: its bell, its shared memory and its log.
pub fn attach() -> io::Result<(Bell, File, File)> {
    let memory: usize = std::env::var(MEMORY_HANDLE)
        .ok()
        .and_then(|text| text.parse().ok())
        .ok_or(ErrorKind::InvalidInput)?;
    let requests = File::from(io::stdin().as_handle().try_clone_to_owned()?);
    let replies = File::from(io::stdout().as_handle().try_clone_to_owned()?);
    let log = File::from(io::stderr().as_handle().try_clone_to_owned()?);
    // SAFETY: plain system calls, and the client has opened the handle for us. Whatever a driver
    // prints or reads now touches only the log, and a crash opens no dialog.
    let memory = unsafe {
        for (descriptor, standard) in
            [(0, Console::STD_INPUT_HANDLE), (1, Console::STD_OUTPUT_HANDLE)]
        {
            libc::dup2(2, descriptor);
            Console::SetStdHandle(standard, io::stderr().as_raw_handle());
        }
        Debug::SetErrorMode(Debug::SEM_FAILCRITICALERRORS | Debug::SEM_NOGPFAULTERRORBOX);
        File::from_raw_handle(memory as _)
    };
    Ok((Bell::new(requests, replies)?, memory, log))
}

pub fn leave_if_orphaned(client: u32) {
    // The handle is kept, so that the client's id cannot pass to another process.
    thread_local!(static CLIENT: std::cell::OnceCell<Foundation::HANDLE> = const { std::cell::OnceCell::new() });
    // SAFETY: plain system calls; waiting on a null handle only fails.
    let state = CLIENT.with(|handle| unsafe {
        Threading::WaitForSingleObject(
            *handle
                .get_or_init(|| Threading::OpenProcess(Threading::PROCESS_SYNCHRONIZE, 0, client)),
            0,
        )
    });
    if matches!(state, Foundation::WAIT_OBJECT_0 | Foundation::WAIT_FAILED) {
        leave();
    }
}

pub fn lower_priority() {
    // SAFETY: a plain system call.
    unsafe {
        Threading::SetPriorityClass(
            Threading::GetCurrentProcess(),
            Threading::BELOW_NORMAL_PRIORITY_CLASS,
        )
    };
}

/// Drivers crash and hang while they are unloaded, so none is.
pub fn leave() -> ! {
    // SAFETY: a process may always end itself.
    unsafe { Threading::TerminateProcess(Threading::GetCurrentProcess(), 0) };
    std::process::abort()
}

/// R's native encoding is UTF-8 here.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).as_ref().into()
}

/// Those in the key that all makers share: each is a value's name, and 0 switches it on. A display
/// driver may register with its adapter instead; then only the loader knows of it.
pub fn drivers_in_system_registry() -> Vec<OsString> {
    let (path, mut key) = (windows_sys::w!(r"SOFTWARE\Khronos\OpenCL\Vendors"), null_mut());
    let (mut name, mut drivers) = ([0; 1024], Vec::new());
    // SAFETY: each buffer goes with its own length, and the key is used only while it is open.
    unsafe {
        if Registry::RegOpenKeyExW(
            Registry::HKEY_LOCAL_MACHINE,
            path,
            0,
            Registry::KEY_READ,
            &mut key,
        ) != 0
        {
            return drivers;
        }
        for index in 0.. {
            let (mut length, mut is_off, mut bytes) = (name.len() as u32, 0_u32, 4);
            let (text, data) = (name.as_mut_ptr(), (&raw mut is_off).cast());
            match Registry::RegEnumValueW(
                key,
                index,
                text,
                &mut length,
                null(),
                null_mut(),
                data,
                &mut bytes,
            ) {
                0 if is_off == 0 => drivers.push(OsString::from_wide(&name[..length as usize])),
                0 | Foundation::ERROR_MORE_DATA => {}
                _ => break,
            }
        }
        Registry::RegCloseKey(key);
    }
    drivers
}

/// The file that an OpenCL loader came from.
///
/// # Safety
/// `handle` must be that of an open library.
pub unsafe fn path_of_loader(handle: *mut c_void) -> String {
    let mut path = [0; 1024];
    // SAFETY: the caller vouches for the handle, and the buffer goes with its own length.
    let length =
        unsafe { LibraryLoader::GetModuleFileNameW(handle, path.as_mut_ptr(), path.len() as u32) };
    String::from_utf16_lossy(&path[..length as usize])
}
