//! The one engine of an R process, and what surrounds each call into it.

use crate::r::{self, Protected};
use crate::{options, reserve};
use engine::{Caller, Engine, Error, ErrorKind, Notice, Result, WarningHandling};
use extendr_api::prelude::*;
use ops::cache::Cache;
use ops::{Fault, Progress, Stage};
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// R sees to interrupts itself between calls, so a short call need not look for one.
const INTERRUPT_INTERVAL: Duration = Duration::from_millis(100);
const PROGRESS_AFTER: Duration = Duration::from_secs(3);

/// The way by which R has called the engine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Function,
    /// There R can neither collect garbage nor warn.
    Altrep,
}

/// The state of the call that is under way.
struct Call {
    interactive: bool,
    entry: Cell<Entry>,
    started: Cell<Instant>,
    reported: Cell<Instant>,
    /// The width of the progress line on the console.
    shown: Cell<usize>,
}

struct Session {
    engine: Engine,
    current: Rc<Call>,
}

thread_local! {
    /// Never dropped: workers end by themselves with R, whose API is gone by then.
    static SESSION: ManuallyDrop<RefCell<Option<Session>>> = ManuallyDrop::default();
}

impl Call {
    fn show(&self, line: &str) {
        let width = self.shown.replace(line.chars().count());
        if width > 0 || !line.is_empty() {
            r::show_status(&format!("\r{line:width$}\r"));
        }
    }
}

impl Progress for Call {
    fn report(&self, device: &str, stage: Stage) -> ops::Result<()> {
        if self.reported.get().elapsed() < INTERRUPT_INTERVAL {
            return Ok(());
        }
        self.reported.set(Instant::now());
        let waited = self.started.get().elapsed();
        if self.interactive && waited >= PROGRESS_AFTER {
            let (stage, seconds) = (stage.name(), waited.as_secs());
            self.show(&format!("Waiting for {device}: {stage} ({seconds} s)"));
        }
        r::check_interrupt().map_err(|_| Fault::interrupted())
    }
}

impl Caller for Call {
    fn warning_handling(&self) -> Result<WarningHandling> {
        r::warning_handling()
    }

    fn collect(&self, full: bool) -> bool {
        self.entry.get() == Entry::Function && r::collect_garbage(full).is_ok()
    }
}

/// Runs `body` on the engine, under the user's current settings.
pub fn with_engine<T>(entry: Entry, body: impl FnOnce(&mut Engine) -> Result<T>) -> Result<T> {
    SESSION.with(|session| {
        let busy =
            "oclmatrix cannot be used from a handler or finalizer that interrupts its own work.";
        let mut session =
            session.try_borrow_mut().map_err(|_| Error::new(ErrorKind::Internal, busy))?;
        let Session { engine, current } =
            session.as_mut().expect("loading the package sets the session up");
        reserve::renew()?;
        let now = Instant::now();
        current.entry.set(entry);
        current.started.set(now);
        current.reported.set(now);
        engine.leave_inherited_workers();
        let (options, threads) = options::options()?;
        if engine.choice.chosen.is_none() {
            engine.choice.wanted = options::variable("OCLMATRIX_DEVICE");
        }
        ops::parallel::set_threads(threads);
        let outcome = catching(|| engine.set_options(options).and_then(|()| body(engine)));
        current.show("");
        outcome
    })
}

/// Follows a finalizer. If the engine is at work, it is about to do the same itself.
pub fn release_dead() {
    SESSION.with(|session| {
        if let Ok(Some(Session { engine, .. })) = session.try_borrow_mut().as_deref_mut() {
            engine.release_dead();
        }
    });
}

/// Turns a panic into an error.
pub fn catching<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Error::new(ErrorKind::Internal, format!("This is a bug in oclmatrix: {text}.")))
    })
}

/// The body of one of extendr's entry points.
pub fn call<T: Into<Robj>>(body: impl FnOnce(&mut Engine) -> Result<T>) -> Robj {
    Robj::clone(&operate(|engine| Ok(Protected::of(&body(engine)?.into()))))
}

/// The body of one of our own.
pub fn operate(body: impl FnOnce(&mut Engine) -> Result<Protected>) -> Protected {
    let mut body = Some(body);
    operate_once(&mut |engine| body.take().expect("it is called once")(engine))
}

/// One copy of this serves all entry points, which keeps the library small.
#[inline(never)]
fn operate_once(body: &mut dyn FnMut(&mut Engine) -> Result<Protected>) -> Protected {
    let mut notices = Vec::new();
    let result = with_engine(Entry::Function, |engine| {
        let result = body(engine);
        notices = std::mem::take(&mut engine.notices);
        result
    });
    outcome(result, &notices)
}

/// The value itself if all went well, and otherwise a list with a class, for `native()` in R.
pub fn outcome(result: Result<Protected>, notices: &[Notice]) -> Protected {
    let warning = |notice: &Notice| {
        let kind = format!("{:?}", notice.kind).to_lowercase();
        list!(kind = kind, message = &notice.message, origin = notice.function)
    };
    let warnings = || List::from_values(notices.iter().map(warning));
    let mut list = match result {
        _ if r::oclmatrix_is_holding() != 0 => list!(leaving = true),
        Ok(value) if notices.is_empty() => return value,
        Ok(value) => list!(warnings = warnings(), value = Robj::clone(&value)),
        Err(Error { kind, message }) => {
            let error = list!(kind = format!("{kind:?}").to_lowercase(), message = message);
            list!(warnings = warnings(), error = error)
        }
    };
    Protected::of(list.set_class(["oclmatrix_outcome"]).expect("a list takes any class").as_robj())
}

// Paths come as bytes in the native encoding, since they need not be text in any.
#[extendr]
fn rust_set_up(worker: &[u8], cache: &[u8], scratch: &[u8], interactive: bool) {
    let [executable, cache, scratch] = [worker, cache, scratch].map(link::path_from_bytes);
    let [started, reported] = [Instant::now(); 2].map(Cell::new);
    let (entry, shown) = (Cell::new(Entry::Function), Cell::new(0));
    let current = Rc::new(Call { interactive, entry, started, reported, shown });
    let workers = link::Workers::new(link::Setup {
        executable,
        cache: Cache::new(&cache),
        scratch,
        progress: current.clone(),
    });
    let engine = Engine::new(Box::new(workers), current.clone(), Cache::new(cache));
    // If the namespace is loaded again, its values must find their engine.
    SESSION.with(|session| _ = session.borrow_mut().get_or_insert(Session { engine, current }));
}

extendr_module! {
    mod session;
    fn rust_set_up;
}
