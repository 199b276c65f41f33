//! A queue of bytes in shared memory, which one process writes and the other reads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};

/// What the two sides write often lies in cache lines of its own.
#[repr(C, align(128))]
struct Line<T>(T);

/// All zeros are an empty ring.
#[repr(C)]
pub struct Counts {
    written: Line<AtomicUsize>,
    read: Line<AtomicUsize>,
    is_reader_asleep: Line<AtomicBool>,
}

/// A driver may scribble on its worker's memory, so no count is trusted to be within bounds.
pub struct Ring<'a> {
    counts: &'a Counts,
    bytes: *mut [u8],
}

impl<'a> Ring<'a> {
    /// # Safety
    /// `bytes` must live as long as `counts`, belong to them alone, and be a power of two long.
    pub unsafe fn new(counts: &'a Counts, bytes: *mut [u8]) -> Self {
        Self { counts, bytes }
    }

    /// The count of bytes read so far, and how many wait.
    fn waiting(&self) -> (usize, usize) {
        let read = self.counts.read.0.load(SeqCst);
        (read, self.counts.written.0.load(SeqCst).wrapping_sub(read).min(self.bytes.len()))
    }

    pub fn is_empty(&self) -> bool {
        self.waiting().1 == 0
    }

    /// Where the byte with this count lies, and how many of `length` fit before the ring's end.
    fn place(&self, count: usize, length: usize) -> (*mut u8, usize) {
        let offset = count & (self.bytes.len() - 1);
        (self.bytes.cast::<u8>().wrapping_add(offset), length.min(self.bytes.len() - offset))
    }

    /// Takes bytes off the front of `from`, and tells whether there was room for any.
    pub fn write(&self, from: &mut Vec<u8>) -> bool {
        let (read, waiting) = self.waiting();
        let written = read.wrapping_add(waiting);
        let (to, length) = self.place(written, from.len().min(self.bytes.len() - waiting));
        // SAFETY: the place is within the ring, and the reader keeps off it until it is counted.
        unsafe { to.copy_from_nonoverlapping(from.as_ptr(), length) };
        self.counts.written.0.store(written.wrapping_add(length), SeqCst);
        from.drain(..length);
        length > 0
    }

    /// Adds bytes to `to`, and tells whether any waited.
    pub fn read(&self, to: &mut Vec<u8>) -> bool {
        let (read, waiting) = self.waiting();
        if waiting > 0 {
            let (from, length) = self.place(read, waiting);
            // SAFETY: the place is within the ring, and the writer keeps off it until it is counted.
            to.extend_from_slice(unsafe { std::slice::from_raw_parts(from, length) });
            self.counts.read.0.store(read.wrapping_add(length), SeqCst);
        }
        waiting > 0
    }

    /// The reader says so first and then looks at the ring once more. The writer writes first and
    /// then asks. So one of them always sees the other.
    pub fn set_reader_asleep(&self, is_asleep: bool) {
        self.counts.is_reader_asleep.0.store(is_asleep, SeqCst);
    }

    /// True once for each sleep.
    pub fn must_wake_reader(&self) -> bool {
        let is_asleep = &self.counts.is_reader_asleep.0;
        is_asleep.load(SeqCst) && is_asleep.swap(false, Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_out_in_order_however_they_wrap_around() {
        // SAFETY: all zeros are an empty ring.
        let (counts, mut bytes) = (unsafe { std::mem::zeroed::<Counts>() }, [0; 16]);
        [&counts.written, &counts.read]
            .iter()
            .for_each(|count| count.0.store(usize::MAX - 40, SeqCst));
        // SAFETY: the bytes outlive the ring, and nothing else uses them.
        let ring = unsafe { Ring::new(&counts, &raw mut bytes) };
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        for length in 1..40 {
            let mut message = Vec::from_iter(0..length);
            sent.extend(&message);
            while !message.is_empty() {
                if !ring.write(&mut message) {
                    assert!(ring.read(&mut received));
                }
            }
        }
        while ring.read(&mut received) {}
        assert!(ring.is_empty() && received == sent);
    }
}
