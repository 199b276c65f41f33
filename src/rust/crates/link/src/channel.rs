//! Length-prefixed messages over a socket, with no call that blocks for longer than a tick.

use serde::{Serialize, de::DeserializeOwned};
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

pub const TICK: Duration = Duration::from_millis(50);
/// Waking a sleeping process costs more than a small task does, so a reader first polls.
const EAGER: Duration = Duration::from_millis(1);

pub struct Channel {
    socket: UnixStream,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    consumed: usize,
}

impl Channel {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self { socket, outgoing: Vec::new(), incoming: Vec::new(), consumed: 0 })
    }

    pub fn queue(&mut self, message: &impl Serialize) {
        let start = self.outgoing.len();
        self.outgoing.extend([0; 4]);
        postcard::to_io(message, &mut self.outgoing).expect("a vector takes any message");
        let length = (self.outgoing.len() - start - 4) as u32;
        self.outgoing[start..start + 4].copy_from_slice(&length.to_ne_bytes());
    }

    /// Sends what it can within a tick, and tells whether that was all.
    pub fn try_flush(&mut self) -> io::Result<bool> {
        if self.outgoing.is_empty() {
            return Ok(true);
        }
        let (data, length) = (self.outgoing.as_ptr().cast(), self.outgoing.len());
        // SAFETY: the bytes are ours. R's handler of SIGPIPE would jump out through Rust's frames.
        let sent = unsafe { libc::send(self.socket.as_raw_fd(), data, length, libc::MSG_NOSIGNAL) };
        match usize::try_from(sent) {
            Ok(sent) => drop(self.outgoing.drain(..sent)),
            Err(_) => {
                allow_retry(io::Error::last_os_error())?;
                self.wait(libc::POLLOUT);
            }
        }
        Ok(self.outgoing.is_empty())
    }

    /// The next message, if one comes within a tick.
    pub fn try_receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let start = Instant::now();
        loop {
            if let Some(message) = self.parse()? {
                return Ok(Some(message));
            }
            if self.fill()? {
                continue;
            }
            if start.elapsed() < EAGER {
                std::thread::yield_now();
            } else if !self.wait(libc::POLLIN) {
                return Ok(None);
            }
        }
    }

    fn parse<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let frame = self.incoming[self.consumed..].split_first_chunk();
        let Some(body) =
            frame.and_then(|(length, rest)| rest.get(..u32::from_ne_bytes(*length) as usize))
        else {
            return Ok(None);
        };
        self.consumed += 4 + body.len();
        postcard::from_bytes(body).map(Some).map_err(io::Error::other)
    }

    /// Tells whether any bytes came.
    fn fill(&mut self) -> io::Result<bool> {
        self.incoming.drain(..std::mem::take(&mut self.consumed));
        let mut bytes = [0; 4096];
        match self.socket.read(&mut bytes) {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => {
                self.incoming.extend(&bytes[..count]);
                Ok(true)
            }
            Err(error) => allow_retry(error).map(|()| false),
        }
    }

    fn wait(&self, events: libc::c_short) -> bool {
        let mut socket = libc::pollfd { fd: self.socket.as_raw_fd(), events, revents: 0 };
        // SAFETY: one valid entry is passed.
        unsafe { libc::poll(&mut socket, 1, TICK.as_millis() as libc::c_int) > 0 }
    }
}

fn allow_retry(error: io::Error) -> io::Result<()> {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::Interrupted => Ok(()),
        _ => Err(error),
    }
}
