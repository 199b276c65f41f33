//! Tells a profile of the values that other code reads. `count_read()` in `R/host.R` finds out who
//! the reader is.

use crate::r;
use engine::{Engine, Result};
use std::cell::Cell;
use std::time::Duration;

/// Some code asks for a pointer at each element, so after this many accesses R is asked ever less.
const ALWAYS_ASKED: u64 = 1024;

thread_local! {
    /// While a profile is taken, the accesses by element and by pointer. Other code may read from
    /// threads of its own, which must not call R; they see none.
    static ACCESSES: Cell<Option<[u64; 2]>> = const { Cell::new(None) };
}

pub fn set_profiling(on: bool) {
    ACCESSES.set(on.then_some([0; 2]));
}

pub fn count_download(bytes: usize, time: Duration) -> Result<()> {
    ACCESSES
        .get()
        .map_or(Ok(()), |_| r::call(c"count_read", &[bytes as f64, time.as_secs_f64()]).map(drop))
}

/// For a read of elements that R has already.
pub fn count_access(by_pointer: bool, bytes: impl FnOnce() -> usize) {
    let Some(mut accesses) = ACCESSES.get() else { return };
    accesses[usize::from(by_pointer)] += 1;
    ACCESSES.set(Some(accesses));
    let count = accesses[usize::from(by_pointer)];
    if count <= ALWAYS_ASKED || count.is_power_of_two() {
        // C lets a jump go on.
        r::call(c"count_read", &[bytes() as f64]).ok();
    }
}

pub fn count_comparison(engine: &mut Engine, bytes: usize, time: Duration) {
    if bytes > r::SMALL_BYTES {
        let reason = "other code can write to it; gpuMatrix() or gpuVector() makes a private one";
        let call = "checking a value for changes";
        engine.devices.profile.count_host_work(call, reason, bytes, time.as_secs_f64());
    }
}
