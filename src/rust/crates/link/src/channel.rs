//! Length-prefixed messages through two rings, with no call that blocks for longer than a tick.

use crate::shared::{Shared, Side};
use crate::system::{Bell, TICK};
use serde::{Serialize, de::DeserializeOwned};
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// Waking a sleeping process costs more than a small task does, so a reader first polls.
const EAGER: Duration = Duration::from_millis(1);
/// A full ring holds hundreds of tasks, so its writer can afford to sleep for this long.
const NAP: Duration = Duration::from_micros(200);

pub struct Channel {
    shared: Rc<Shared>,
    side: Side,
    bell: Bell,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    consumed: usize,
}

impl Channel {
    pub fn new(shared: Rc<Shared>, side: Side, bell: Bell) -> Self {
        Self { shared, side, bell, outgoing: Vec::new(), incoming: Vec::new(), consumed: 0 }
    }

    pub fn queue(&mut self, message: &impl Serialize) {
        let start = self.outgoing.len();
        self.outgoing.extend([0; 4]);
        postcard::to_io(message, &mut self.outgoing).expect("a vector takes any message");
        let length = (self.outgoing.len() - start - 4) as u32;
        self.outgoing[start..start + 4].copy_from_slice(&length.to_ne_bytes());
    }

    /// Sends what there is room for, and tells whether that was all.
    pub fn flush_now(&mut self) -> io::Result<bool> {
        let ring = self.shared.ring_from(self.side);
        while !self.outgoing.is_empty() && ring.write(&mut self.outgoing) {}
        if ring.must_wake_reader() {
            self.bell.ring()?;
        }
        Ok(self.outgoing.is_empty())
    }

    /// The same, within a tick.
    pub fn try_flush(&mut self) -> io::Result<bool> {
        let mut start = None;
        while !self.flush_now()? {
            if start.get_or_insert_with(Instant::now).elapsed() >= TICK {
                return Ok(false);
            }
            std::thread::sleep(NAP);
        }
        Ok(true)
    }

    /// The next message, if it is here already.
    pub fn receive_now<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        loop {
            if let Some(message) = self.parse()? {
                return Ok(Some(message));
            }
            self.incoming.drain(..std::mem::take(&mut self.consumed));
            if !self.shared.ring_from(self.side.other()).read(&mut self.incoming) {
                return Ok(None);
            }
        }
    }

    /// The next message, if one comes within a tick. Only a reader that `is_eager` polls first.
    pub fn try_receive<T: DeserializeOwned>(&mut self, is_eager: bool) -> io::Result<Option<T>> {
        let start = Instant::now();
        loop {
            if let Some(message) = self.receive_now()? {
                return Ok(Some(message));
            }
            if is_eager && start.elapsed() < EAGER {
                std::thread::yield_now();
            } else if !self.sleep()? {
                return Ok(None);
            }
        }
    }

    /// Tells whether something may have come.
    fn sleep(&mut self) -> io::Result<bool> {
        let ring = self.shared.ring_from(self.side.other());
        ring.set_reader_asleep(true);
        let has_rung = if ring.is_empty() { self.bell.wait() } else { Ok(true) };
        ring.set_reader_asleep(false);
        // The last words of a side that has gone are still read.
        if ring.is_empty() { has_rung } else { Ok(true) }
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
