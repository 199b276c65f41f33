//! The one engine of an R process, and what surrounds each call into it.

use crate::object::{Object, keeping};
use crate::{options, r, reserve};
use engine::{Caller, Engine, Error, ErrorKind, Notice, Regard, Result};
use extendr_api::prelude::*;
use ops::cache::Cache;
use ops::{Attendant, Fault, Stage};
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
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
struct Visit {
    interactive: bool,
    entry: Cell<Entry>,
    started: Cell<Instant>,
    attended: Cell<Instant>,
    /// The width of the progress line on the console.
    shown: Cell<usize>,
}

struct Session {
    engine: Engine,
    visit: Rc<Visit>,
}

thread_local! {
    /// Never dropped: workers end by themselves with R, whose API is gone by then.
    static SESSION: ManuallyDrop<RefCell<Option<Session>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

impl Visit {
    fn show(&self, line: &str) {
        let width = self.shown.replace(line.chars().count());
        if width > 0 || !line.is_empty() {
            r::show_status(&format!("\r{line:width$}\r"));
        }
    }
}

impl Attendant for Visit {
    fn attend(&self, place: &str, stage: Stage) -> ops::Result<()> {
        if self.attended.get().elapsed() < INTERRUPT_INTERVAL {
            return Ok(());
        }
        self.attended.set(Instant::now());
        let waited = self.started.get().elapsed();
        if self.interactive && waited >= PROGRESS_AFTER {
            self.show(&format!(
                "Waiting for {place}: {} ({} s)",
                stage.describe(),
                waited.as_secs()
            ));
        }
        r::check_interrupt().map_err(|_| Fault::interrupted())
    }
}

struct RCaller(Rc<Visit>);

impl Caller for RCaller {
    fn regard_for_warnings(&self) -> Result<Regard> {
        r::regard_for_warnings()
    }

    fn collect(&self, full: bool) -> bool {
        self.0.entry.get() == Entry::Function && r::collect_garbage(full).is_ok()
    }
}

/// Runs `body` on the engine, under the user's current settings.
pub fn with_engine<T>(entry: Entry, body: impl FnOnce(&mut Engine) -> Result<T>) -> Result<T> {
    SESSION.with(|session| {
        let busy =
            "oclmatrix cannot be used from a handler or finalizer that interrupts its own work.";
        let mut session =
            session.try_borrow_mut().map_err(|_| Error::new(ErrorKind::Internal, busy))?;
        let Session { engine, visit } =
            session.as_mut().expect("loading the package sets the session up");
        reserve::renew()?;
        let now = Instant::now();
        visit.entry.set(entry);
        visit.started.set(now);
        visit.attended.set(now);
        engine.options = options::options()?;
        engine.prefer(|| options::variable("OCLMATRIX_DEVICE"));
        ops::parallel::set_threads(options::threads()?);
        let outcome = catching(|| body(engine));
        visit.show("");
        outcome
    })
}

/// Turns a panic into an error.
pub fn catching<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Error::new(
            ErrorKind::Internal,
            format!("This is a bug in oclmatrix: {}.", text.unwrap_or("a panic")),
        ))
    })
}

/// The body of one of extendr's entry points.
pub fn call(body: impl FnOnce(&mut Engine) -> Result<Robj>) -> Robj {
    keeping(|| Robj::clone(&operate(|engine| body(engine).map(Object::from))))
}

/// The body of an operation.
pub fn operate(body: impl FnOnce(&mut Engine) -> Result<Object>) -> Object {
    let mut notices = Vec::new();
    let outcome = with_engine(Entry::Function, |engine| {
        let outcome = body(engine);
        notices = engine.take_notices();
        outcome
    });
    if r::is_leaving() {
        return Robj::from(list!(leaving = true)).into();
    }
    let warning = |notice: &Notice| {
        let kind = format!("{:?}", notice.kind).to_lowercase();
        list!(kind = kind, message = &notice.message, origin = notice.function)
    };
    let warnings = || List::from_values(notices.iter().map(warning));
    match outcome {
        Ok(value) if notices.is_empty() && !value.is_list() => value,
        Ok(value) => Robj::from(list!(warnings = warnings(), value = Robj::clone(&value))).into(),
        Err(Error { kind, message }) => {
            let error = list!(kind = format!("{kind:?}").to_lowercase(), message = message);
            Robj::from(list!(warnings = warnings(), error = error)).into()
        }
    }
}

#[extendr]
fn rust_set_up(worker: &str, cache: &str, scratch: &str, interactive: bool) {
    let now = Cell::new(Instant::now());
    let entry = Cell::new(Entry::Function);
    let visit = Rc::new(Visit {
        interactive,
        entry,
        started: now.clone(),
        attended: now,
        shown: Cell::new(0),
    });
    let workers = link::Workers::new(link::Setup {
        executable: worker.into(),
        cache: Cache::new(cache),
        scratch: Path::new(scratch).into(),
        attendant: visit.clone(),
    });
    let (host, caller) = (host::Host::new(visit.clone()), RCaller(visit.clone()));
    let engine =
        Engine::new(Box::new(host), Box::new(workers), Box::new(caller), Cache::new(cache));
    // If the namespace is loaded again, its values must find their engine.
    SESSION.with(|session| {
        session.borrow_mut().get_or_insert(Session { engine, visit });
    });
}

#[extendr]
fn rust_resume() {
    // SAFETY: no frame between here and R has anything to drop.
    unsafe { r::oclmatrix_resume() }
}

extendr_module! {
    mod session;
    fn rust_set_up;
    fn rust_resume;
}
