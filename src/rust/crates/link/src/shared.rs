//! The memory that a client and its worker share.
//!
//! ```text
//! | heartbeat | requests | replies | slot 0 | slot 1 | slot 2 | slot 3 |
//! ```
//!
//! A slot is the worker's from the request that names it until that request's reply.

use crate::ring::{Counts, Ring};
use memmap2::MmapRaw;
use ops::Stage;
use ops::limits::{Limit, check_file_size};
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const SLOTS: usize = 4;
const LARGEST_SLOT: usize = 8 << 20;
/// A whole page on every system, so that the slots can be pinned.
const PAGE: usize = 64 << 10;
const HEADER_BYTES: usize = PAGE;
/// Where in the header each side's messages are, and how many bytes they may take.
const RINGS: [(usize, usize); 2] = [(PAGE / 2, PAGE / 2), (PAGE / 4, PAGE / 4)];

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Client,
    Worker,
}

impl Side {
    pub fn other(self) -> Self {
        [Self::Worker, Self::Client][self as usize]
    }
}

/// The start of the header.
#[repr(C)]
struct Words {
    counts: [Counts; 2],
    beats: AtomicUsize,
    stage: AtomicUsize,
    most_taken: AtomicUsize,
}

pub struct Shared {
    mapping: MmapRaw,
}

impl Shared {
    pub(crate) fn create(file: &File) -> io::Result<Self> {
        // The memory is a file, so the limit on files holds for it.
        let room = Limit::FileSize.get().unwrap_or(usize::MAX).saturating_sub(HEADER_BYTES);
        let bytes = HEADER_BYTES + SLOTS * (room / SLOTS / PAGE * PAGE).clamp(PAGE, LARGEST_SLOT);
        check_file_size(bytes)?;
        file.set_len(bytes as u64)?;
        Self::map(file)
    }

    pub(crate) fn map(file: &File) -> io::Result<Self> {
        Ok(Self { mapping: MmapRaw::map_raw(file)? })
    }

    fn words(&self) -> &Words {
        // SAFETY: the mapping starts on a page, and both sides use these words atomically.
        unsafe { &*self.mapping.as_ptr().cast() }
    }

    /// The ring that a side writes.
    pub(crate) fn ring_from(&self, side: Side) -> Ring<'_> {
        let (offset, bytes) = RINGS[side as usize];
        let start = self.mapping.as_mut_ptr().wrapping_add(offset);
        let bytes = std::ptr::slice_from_raw_parts_mut(start, bytes);
        // SAFETY: that part of the header is the ring's alone.
        unsafe { Ring::new(&self.words().counts[side as usize], bytes) }
    }

    /// Shows the client that the worker is getting on, with what, and in how much device memory.
    pub fn beat(&self, stage: Stage, bytes: usize) {
        self.words().most_taken.fetch_max(bytes, Relaxed);
        self.words().stage.store(stage as usize, Relaxed);
        self.words().beats.fetch_add(1, Relaxed);
    }

    pub(crate) fn beats(&self) -> usize {
        self.words().beats.load(Relaxed)
    }

    pub(crate) fn stage(&self) -> Stage {
        Stage::ALL[self.words().stage.load(Relaxed) % Stage::ALL.len()]
    }

    /// The most so far.
    pub(crate) fn memory_taken(&self) -> usize {
        self.words().most_taken.load(Relaxed)
    }

    pub(crate) fn slot_bytes(&self) -> usize {
        (self.mapping.len() - HEADER_BYTES) / SLOTS
    }

    /// All the slots, for a driver to pin.
    pub fn slots(&self) -> *mut [u8] {
        let start = self.mapping.as_mut_ptr().wrapping_add(HEADER_BYTES);
        std::ptr::slice_from_raw_parts_mut(start, SLOTS * self.slot_bytes())
    }

    /// # Safety
    /// The slot must be this side's, and not otherwise borrowed, while the result is in use.
    #[allow(clippy::mut_from_ref)]
    pub(crate) unsafe fn slot(&self, slot: usize, bytes: usize) -> &mut [u8] {
        assert!(slot < SLOTS && bytes <= self.slot_bytes());
        let start = self.slots().cast::<u8>().wrapping_add(slot * self.slot_bytes());
        // SAFETY: the range was just checked, and the caller has it alone.
        unsafe { std::slice::from_raw_parts_mut(start, bytes) }
    }
}
