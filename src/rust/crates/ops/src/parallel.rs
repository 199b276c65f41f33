//! Shares host work among threads, in a way that survives `fork`.

use crate::{Interrupt, Result};
use rayon_core::{ThreadPool, ThreadPoolBuilder};
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Mutex;

/// Memory bandwidth is used up by about this many copying threads.
const COPY_THREADS: usize = 12;
const COPY_PIECE: usize = 256 << 10;

/// A forked child inherits the pool but not its threads, so the pool names its process.
struct Helpers {
    process: u32,
    pool: ThreadPool,
}

thread_local! {
    static THREADS: Cell<usize> = Cell::new(cores());
    /// The helpers that [`meanwhile`] keeps busy.
    static BUSY: Cell<usize> = const { Cell::new(0) };
    static HELPERS: RefCell<Option<Rc<Helpers>>> = const { RefCell::new(None) };
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn threads() -> usize {
    THREADS.get()
}

pub fn set_threads(count: usize) {
    THREADS.set(count.max(1));
}

fn helpers() -> Option<Rc<Helpers>> {
    HELPERS.with_borrow_mut(|kept| {
        let (process, count) = (std::process::id(), threads() - 1);
        std::mem::forget(kept.take_if(|helpers| helpers.process != process));
        kept.take_if(|helpers| helpers.pool.current_num_threads() != count);
        if kept.is_none() {
            let pool = ThreadPoolBuilder::new().num_threads(count).build().ok()?;
            *kept = Some(Rc::new(Helpers { process, pool }));
        }
        kept.clone()
    })
}

/// Does `work` on every item, on at most `threads` threads. The calling thread takes its share
/// and calls `interrupt` after each item; if that fails, no further item is started.
pub fn try_for_each<I: Iterator + Send>(
    items: I,
    threads: usize,
    interrupt: Interrupt,
    work: impl Fn(I::Item) + Sync,
) -> Result<()> {
    let free = self::threads() - BUSY.get();
    let threads = threads.min(free).min(items.size_hint().1.unwrap_or(usize::MAX));
    let items = Mutex::new(Some(items));
    let next = || items.lock().ok()?.as_mut()?.next();
    let stop = || drop(items.lock().map(|mut items| items.take()));
    take_turns(threads, interrupt, &|| next().map(&work).is_some(), &stop)
}

/// Has threads call `turn` until it finds no work left. It is not generic, so that the library
/// holds one copy of it.
#[inline(never)]
fn take_turns(
    threads: usize,
    interrupt: Interrupt,
    turn: &(dyn Fn() -> bool + Sync),
    stop: &dyn Fn(),
) -> Result<()> {
    let lead = || {
        while turn() {
            interrupt().inspect_err(|_| stop())?;
        }
        Ok(())
    };
    match (threads > 1).then(helpers).flatten() {
        None => lead(),
        Some(helpers) => helpers.pool.in_place_scope(|scope| {
            for _ in 1..threads {
                scope.spawn(|_| while turn() {});
            }
            lead()
        }),
    }
}

/// [`try_for_each`] for work that is over in the time of a pass through memory.
pub fn for_each<I: Iterator + Send>(items: I, work: impl Fn(I::Item) + Sync) {
    try_for_each(items, usize::MAX, &|| Ok(()), work).expect("nothing interrupts it");
}

/// Does `work` on every item, on a quarter of the threads, while this one and the rest run `main`.
/// What is left when that returns is shared by all.
pub fn meanwhile<I: ExactSizeIterator + Send, T>(
    items: I,
    work: impl Fn(I::Item) + Sync,
    main: impl FnOnce() -> T,
) -> T {
    let busy = threads().div_ceil(4).min(threads() - 1).min(items.len().saturating_sub(1));
    let Some(helpers) = (busy > 0).then(helpers).flatten() else {
        items.for_each(work);
        return main();
    };
    let items = Mutex::new(items);
    let remaining = || std::iter::from_fn(|| items.lock().ok()?.next());
    helpers.pool.in_place_scope(|scope| {
        for _ in 0..busy {
            scope.spawn(|_| remaining().for_each(&work));
        }
        BUSY.set(busy);
        let outcome = catch_unwind(AssertUnwindSafe(main));
        for_each(remaining(), &work);
        BUSY.set(0);
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    })
}

/// Copies the second of each pair onto the first.
pub fn copy<'a>(pairs: impl IntoIterator<Item = (&'a mut [u8], &'a [u8])>) {
    let cut = |(to, from): (&'a mut [u8], &'a [u8])| {
        to.chunks_mut(COPY_PIECE).zip(from.chunks(COPY_PIECE))
    };
    let mut pieces: Vec<_> = pairs.into_iter().flat_map(cut).collect();
    let bytes: usize = pieces.iter().map(|(to, _)| to.len()).sum();
    let threads = (bytes / COPY_PIECE).clamp(1, COPY_THREADS);
    // Long shares keep two threads from faulting on the same huge page.
    let share = pieces.len().div_ceil(threads).max(1);
    let copy_share = |share: &mut [(&mut [u8], &[u8])]| {
        share.iter_mut().for_each(|(to, from)| to.copy_from_slice(from));
    };
    for_each(pieces.chunks_mut(share), copy_share);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Fault;
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[test]
    fn an_interrupt_leaves_the_remaining_items_alone() {
        set_threads(3);
        let done = AtomicUsize::new(0);
        let outcome = try_for_each(0..10_000, 3, &|| Err(Fault::interrupted()), |_| {
            done.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(std::time::Duration::from_millis(1));
        });
        assert_eq!(outcome, Err(Fault::interrupted()));
        assert!(done.into_inner() < 10_000);
    }

    #[test]
    fn work_in_the_background_is_all_done_and_does_not_hold_up_the_rest() {
        for threads in [1, 2, 5] {
            set_threads(threads);
            let [behind, ahead] = [(); 2].map(|()| AtomicUsize::new(0));
            let count = |total: &AtomicUsize, item| _ = total.fetch_add(item, Ordering::Relaxed);
            let main = || for_each(0..100, |item| count(&ahead, item));
            meanwhile(0..1000, |item| count(&behind, item), main);
            assert_eq!((behind.into_inner(), ahead.into_inner()), (499_500, 4950));
        }
    }
}
