//! Rust aborts the process when a small allocation fails, as one can under `ulimit -v`. So some
//! memory is held in reserve, and given up to let the call that is under way finish. The next call
//! is refused unless the reserve can be had again.

use engine::{Error, ErrorKind, Result};
use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::AcqRel, Ordering::Acquire, Ordering::Release};

/// It is never written, so it takes only address space.
type Reserve = [u8; 32 << 20];

static RESERVE: AtomicPtr<u8> = AtomicPtr::new(null_mut());

struct WithReserve;

#[global_allocator]
static ALLOCATOR: WithReserve = WithReserve;

fn retrying(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let memory = allocate();
    if !memory.is_null() {
        return memory;
    }
    let reserve = RESERVE.swap(null_mut(), AcqRel);
    if !reserve.is_null() {
        // SAFETY: `renew` allocated it with this layout, and the swap has made it ours alone.
        unsafe { System.dealloc(reserve, Layout::new::<Reserve>()) };
    }
    allocate()
}

// SAFETY: every call goes to the system's allocator, with the caller's own arguments.
unsafe impl GlobalAlloc for WithReserve {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        retrying(|| unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        retrying(|| unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above; a failure leaves `memory` as it was.
        retrying(|| unsafe { System.realloc(memory, layout, bytes) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Only R's own thread calls this.
pub fn renew() -> Result<()> {
    if RESERVE.load(Acquire).is_null() {
        // SAFETY: the layout is not empty.
        let reserve = unsafe { System.alloc(Layout::new::<Reserve>()) };
        if reserve.is_null() {
            let message =
                "R has used up the memory that it is allowed. Remove some values, and call gc().";
            return Err(Error::new(ErrorKind::Memory, message));
        }
        RESERVE.store(reserve, Release);
    }
    Ok(())
}
