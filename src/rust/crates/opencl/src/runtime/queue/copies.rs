//! Copies to and from buffers. Small ones go between the launches, and a read then shares its wait
//! with the status. Large ones use another queue, so they overlap launches on other buffers.

use super::{Inquiry, Queue, SMALL_COPY_BYTES, STATUS_WORDS};
use crate::runtime::pool::Buffer;
use ops::{HostBuffer, Result, Stage, WarningFlags, Window};

const MOST_SMALL_WRITES: usize = 256;

impl Queue {
    fn is_busy(&self, buffer: &Buffer) -> bool {
        buffer.last_use.get() > self.confirmed
    }

    fn wait_for(&mut self, buffer: &Buffer) -> Result<()> {
        if self.is_busy(buffer) { self.finish() } else { Ok(()) }
    }

    pub fn write(&mut self, to: &Buffer, offset: usize, from: &[u8]) -> Result<()> {
        if from.len() > SMALL_COPY_BYTES {
            self.wait_for(to)?;
            return self.copies.write(&to.memory, offset, from);
        }
        if self.written.len() == MOST_SMALL_WRITES {
            self.finish()?;
        }
        self.written.push(from.to_vec());
        // It counts as busy until the next launch has ended.
        to.last_use.set(self.issued + 1);
        self.is_flushed = false;
        let from = &self.written[self.written.len() - 1];
        // SAFETY: the copy is kept until the status has been read.
        unsafe { self.kernels_queue().start_write(&to.memory, offset, from) }
    }

    fn elements_in_inbox(&self, bytes: usize) -> *mut [u8] {
        assert!(bytes <= SMALL_COPY_BYTES);
        std::ptr::slice_from_raw_parts_mut(self.inbox.wrapping_add(STATUS_WORDS).cast(), bytes)
    }

    /// One wait then serves for these elements and for the status.
    fn start_small_read(&mut self, from: &Buffer, offset: usize, bytes: usize) -> Result<()> {
        let inbox = self.elements_in_inbox(bytes);
        // SAFETY: the inbox is looked at only after a later inquiry has ended.
        unsafe { self.kernels_queue().start_read(&from.memory, offset, inbox, false) }.map(drop)
    }

    /// See [`ops::Device::expect_read`].
    pub fn expect_read(&mut self, from: &Buffer, bytes: usize) -> Result<()> {
        self.start_small_read(from, 0, bytes)?;
        self.expected = Some((self.inquire()?, (from.memory.address(), bytes)));
        Ok(())
    }

    /// Whether the inbox has these elements, and the launches before them have nothing to report.
    fn has_arrived(&mut self, from: &Buffer, offset: usize, bytes: usize) -> Result<bool> {
        let is_for_them = |(inquiry, elements): &(Inquiry, _)| {
            (*elements, offset) == ((from.memory.address(), bytes), 0)
                && from.last_use.get() <= inquiry.issued
        };
        let Some((inquiry, _)) = self.expected.take().filter(is_for_them) else { return Ok(false) };
        self.enter(Stage::Computing);
        let status = self.answer(&inquiry)?;
        if status[0] != inquiry.issued as u32 || status[1..].iter().any(|&word| word != 0) {
            return Ok(false);
        }
        let ended = self.flag_words.iter().take_while(|words| words.end <= inquiry.words).count();
        self.warning_flags.extend(self.flag_words.drain(..ended).map(|_| WarningFlags(0)));
        self.confirmed = inquiry.issued;
        Ok(true)
    }

    pub fn read(&mut self, from: &Buffer, offset: usize, to: &mut [u8]) -> Result<()> {
        if to.len() > SMALL_COPY_BYTES || !self.is_busy(from) {
            self.wait_for(from)?;
            return self.copies.read(&from.memory, offset, to);
        }
        if !self.has_arrived(from, offset, to.len())? {
            self.start_small_read(from, offset, to.len())?;
            self.confirm()?;
        }
        // SAFETY: an inquiry has ended since they were asked for.
        to.copy_from_slice(unsafe { &*self.elements_in_inbox(to.len()) });
        Ok(())
    }

    pub fn read_window(&mut self, from: &Buffer, window: &Window) -> Result<HostBuffer> {
        self.wait_for(from)?;
        // A long check must not look like a hang.
        self.enter(self.stage);
        let mut elements = HostBuffer::zeroed(window.bytes())?;
        self.copies.read_window(&from.memory, window, elements.bytes_mut())?;
        Ok(elements)
    }
}
