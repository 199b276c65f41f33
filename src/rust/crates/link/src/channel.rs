//! Length-prefixed messages over a stream, with no call that blocks for longer than a tick.

use crate::system::Stream;
use serde::{Serialize, de::DeserializeOwned};
use std::io;
use std::time::{Duration, Instant};

/// Waking a sleeping process costs more than a small task does, so a reader first polls.
const EAGER: Duration = Duration::from_millis(1);

pub struct Channel {
    stream: Stream,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    consumed: usize,
}

impl Channel {
    pub fn new(stream: Stream) -> Self {
        Self { stream, outgoing: Vec::new(), incoming: Vec::new(), consumed: 0 }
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
        if !self.outgoing.is_empty() {
            self.stream.send(&mut self.outgoing)?;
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
            self.incoming.drain(..std::mem::take(&mut self.consumed));
            let patient = start.elapsed() >= EAGER;
            match self.stream.receive(&mut self.incoming, patient)? {
                false if patient => return Ok(None),
                false => std::thread::yield_now(),
                true => {}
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
}
