//! Ties R vectors to values; `altrep.c` is the other half.
//!
//! Other code gets a copy of the elements, an ordinary vector. It may write there, at once or by a
//! pointer that it keeps, and no write can be seen as it happens. So once a writable pointer is
//! out, the copy's checksum is compared before every use of the value.

use crate::object::Object;
use crate::r::{self, Look};
use crate::readers;
use crate::session::{Entry, with_engine};
use engine::{Engine, Grid, Result, Term, Value};
use extendr_api::SEXP;
use extendr_api::prelude::*;
use ops::{Block, Element, Scalar};
use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char, c_uint, c_void};
use std::time::Instant;

unsafe extern "C" {
    fn oclmatrix_vector(kind: c_uint, holder: *mut c_void) -> SEXP;
    fn oclmatrix_tag(x: SEXP, holder: *mut c_void);
    fn oclmatrix_find(x: SEXP, copy: *mut SEXP) -> *const c_void;
}

const CLASSES: [[&str; 2]; 4] = [
    ["lgpuVector", "lgpuMatrix"],
    ["igpuVector", "igpuMatrix"],
    ["fgpuVector", "fgpuMatrix"],
    ["dgpuVector", "dgpuMatrix"],
];

/// How many of the first elements are downloaded for a look at one of them.
const PEEKS: [usize; 3] = [16, 128, 1024];

/// How other code gets at R's copy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
#[allow(dead_code, reason = "C makes them")]
enum Access {
    Element,
    ReadOnlyPointer,
    WritablePointer,
}

pub struct Holder {
    value: RefCell<Value>,
    /// Of R's copy, when it last agreed with the value.
    checksum: Cell<u64>,
    /// The furthest that other code has gone. A read-only pointer counts until the next comparison,
    /// since some code casts its `const` away, and a writable one for good.
    access: Cell<Access>,
    /// The first elements, as R stores them.
    start: RefCell<Block>,
}

impl Holder {
    fn boxed(value: Value, checksum: u64, access: Access) -> *mut c_void {
        let holder = Self {
            value: RefCell::new(value),
            checksum: Cell::new(checksum),
            access: Cell::new(access),
            start: RefCell::default(),
        };
        Box::into_raw(Box::new(holder)).cast()
    }

    fn unread(value: Value) -> *mut c_void {
        Self::boxed(value, 0, Access::Element)
    }

    /// The value that agrees with R's `copy`.
    fn current(&self, engine: &mut Engine, copy: Option<Object>) -> Result<Value> {
        if let Some(copy) = copy.as_ref().filter(|_| self.access.get() > Access::Element) {
            let (start, checksum) = (Instant::now(), checksum(copy)?);
            readers::count_comparison(engine, r::bytes(copy)?.len(), start.elapsed());
            if checksum != self.checksum.get() {
                let element = self.value.borrow().element();
                self.value.replace(snapshot(engine, copy, element)?);
                self.checksum.set(checksum);
            }
            if self.access.get() == Access::ReadOnlyPointer {
                self.access.set(Access::Element);
            }
        }
        let value = self.value.borrow().clone();
        engine.tell_postponed_warnings(Some(&value));
        Ok(value)
    }
}

fn storage(x: &Robj) -> Element {
    r::storage(x).expect("R code passes only numeric and logical vectors")
}

fn checksum(x: &Robj) -> Result<u64> {
    r::bytes(x).map(ops::checksum)
}

/// A value with the elements that `x` has now. Floats stay floats only if that rounds nothing.
fn snapshot(engine: &mut Engine, x: &Robj, declared: Element) -> Result<Value> {
    let is_float =
        |&number: &f64| number.is_nan() || f32::from_double(number).to_double() == number;
    let floats = declared == Element::Float
        && storage(x) == Element::Double
        && bytemuck::cast_slice(r::bytes(x)?).iter().all(is_float);
    let element = if floats { Element::Float } else { storage(x) };
    let block = copy_as(engine, x, element)?;
    Ok(engine.import(element, block))
}

fn copy_as(engine: &mut Engine, x: &Robj, to: Element) -> Result<Block> {
    let mut block = engine.host_block(x.len() * to.size())?;
    match storage(x) {
        from if from == to => ops::parallel::copy([(block.bytes_mut(), r::bytes(x)?)]),
        from => host::convert(from, r::bytes(x)?, to, block.bytes_mut()),
    }
    Ok(block)
}

/// A value that later writes to `x` cannot change. A large one goes to the device at once.
///
/// A vector that is to become floats does so here, which halves its upload and needs no doubles on
/// the device. Any other keeps its type.
fn private_value(engine: &mut Engine, x: &Robj, wanted: Element) -> Result<Value> {
    let element = if wanted == Element::Float { wanted } else { storage(x) };
    let is_small = x.len() * element.size() <= r::SMALL_BYTES;
    if !is_small && element == storage(x) {
        return engine.import_copy(element, r::bytes(x)?);
    }
    let block = copy_as(engine, x, element)?;
    if is_small { Ok(engine.import(element, block)) } else { engine.import_placed(element, block) }
}

/// The type that the class of `x` claims, if it is one of ours.
pub fn declared(x: &Robj) -> Option<Element> {
    let class = r::first_class(x)?;
    Some(
        Element::ALL
            [CLASSES.iter().position(|names| names.iter().any(|name| name.as_bytes() == class))?],
    )
}

/// An argument, which may be a device's value or an ordinary vector.
pub struct Argument<'a> {
    vector: &'a Robj,
    value: Option<Value>,
    /// Its type, if it has our class. Base functions leak the class onto other types.
    pub element: Option<Element>,
}

impl<'a> Argument<'a> {
    /// Whether we can compute with `x`; another package's S4 object has methods of its own.
    pub fn accepts(x: &Robj) -> bool {
        r::storage(x).is_some()
            && r::first_class(x)
                .is_none_or(|_| declared(x).is_some() || !(r::is_s4(x) || x.inherits("factor")))
    }

    /// Whether it has elements, and no class but ours.
    pub fn is_plain(x: &Robj) -> bool {
        r::storage(x).is_some()
            && x.len() > 0
            && (r::first_class(x).is_none() || declared(x).is_some())
    }

    pub fn new(engine: &mut Engine, x: &'a Robj) -> Result<Self> {
        let (vector, mut copy, declared) = (r::raw(x), std::ptr::null_mut(), declared(x));
        // SAFETY: a holder lives as long as its vector, and C sets `copy` whenever it finds one.
        let holder = unsafe { oclmatrix_find(vector, &mut copy).cast::<Holder>().as_ref() };
        let value = match (holder, declared) {
            (Some(holder), _) => Some(holder.current(engine, r::unless_null(copy))?),
            (None, Some(declared)) => {
                // Anybody may have a pointer to an ordinary vector.
                let (checksum, value) = (checksum(x)?, snapshot(engine, x, declared)?);
                let holder = Holder::boxed(value.clone(), checksum, Access::WritablePointer);
                // SAFETY: R takes the holder over, under guard.
                r::guard(|| unsafe {
                    oclmatrix_tag(vector, holder);
                    r::R_NilValue
                })?;
                Some(value)
            }
            (None, None) => None,
        };
        let is_float = value.as_ref().is_some_and(|value| value.element() == Element::Float);
        let element = declared.map(|declared| {
            if is_float && declared == Element::Float { declared } else { storage(x) }
        });
        Ok(Self { vector: x, value, element })
    }

    /// Only a device's double outranks float, so ordinary numbers do not widen floats.
    pub fn common(arguments: &[Self]) -> Element {
        match arguments.iter().filter_map(|argument| argument.element).max() {
            Some(Element::Float) => Element::Float,
            _ => arguments.iter().map(Self::storage).max().expect("there is an argument"),
        }
    }

    /// Its elements as a term.
    pub fn term(&self, engine: &mut Engine, wanted: Element, access: ops::Access) -> Result<Term> {
        if self.value.is_none() && self.vector.len() == 1 {
            let bytes = r::bytes(self.vector)?;
            return Ok(Term::Number(
                ops::with_scalar!(self.storage(), T => bytemuck::cast_slice::<u8, T>(bytes)[0].to_double()),
            ));
        }
        Ok(Term::Value(self.value(engine, wanted)?, access))
    }

    /// How a vector is recycled over a grid.
    pub fn recycled(&self, (rows, cols): Grid) -> ops::Access {
        match self.vector.len() {
            length if length == rows * cols => ops::Access::At,
            1 => ops::Access::First,
            length if length == rows => ops::Access::Row,
            _ => ops::Access::Cycle,
        }
    }

    pub fn is_ordinary(&self) -> bool {
        self.value.is_none()
    }

    pub fn storage(&self) -> Element {
        storage(self.vector)
    }

    /// Its value, which for an ordinary vector is a copy.
    pub fn value(&self, engine: &mut Engine, wanted: Element) -> Result<Value> {
        self.value.clone().map_or_else(|| private_value(engine, self.vector, wanted), Ok)
    }

    /// The same without a copy, for a vector that nothing can write to while the value lives.
    pub fn borrowed(&self, engine: &mut Engine, wanted: Element) -> Result<Value> {
        if self.value.is_some() || wanted == Element::Float {
            return self.value(engine, wanted);
        }
        engine.import_placed(self.storage(), r::borrow(self.vector)?)
    }
}

fn class_attribute(element: Element, is_matrix: bool) -> Robj {
    let mut class = Robj::from(CLASSES[element as usize][usize::from(is_matrix)]);
    class.set_attrib("package", "oclmatrix").expect("a string takes any attribute");
    class
}

thread_local! {
    static CLASS_ATTRIBUTES: &'static [[Robj; 2]; 4] =
        Box::leak(Box::new(Element::ALL.map(|element| [false, true].map(|is_matrix| class_attribute(element, is_matrix)))));
}

/// A gpuMatrix, or a gpuVector if it has no dimensions.
pub fn object(value: Value, look: Look) -> Result<Object> {
    let classes = &CLASS_ATTRIBUTES.with(|classes| *classes)[value.element() as usize];
    dressed(value, look, Some(&classes[usize::from(!look.dim.is_empty())]))
}

/// A vector of no class whose elements are still on the device.
pub fn bare(value: Value) -> Result<Object> {
    dressed(value, Look::default(), None)
}

fn dressed(value: Value, look: Look, class: Option<&Robj>) -> Result<Object> {
    let kind = r::type_code(value.element());
    let holder = Holder::unread(value);
    // SAFETY: R takes the holder over; `dress` runs this under guard.
    r::dress(|| unsafe { oclmatrix_vector(kind, holder) }, look, class)
}

/// Fills a new R vector with runs of `run` elements, one from each of `starts`, and has the user
/// told the value's warnings.
pub fn fill(
    engine: &mut Engine,
    value: &Value,
    starts: &[usize],
    run: usize,
    vector: &mut Robj,
) -> Result<()> {
    read(engine, value, starts, run, r::bytes_mut(vector))?;
    engine.tell_warnings(value);
    Ok(())
}

/// Reads runs of elements as R stores them.
fn read(
    engine: &mut Engine,
    value: &Value,
    starts: &[usize],
    run: usize,
    target: &mut [u8],
) -> Result<()> {
    if target.is_empty() {
        return Ok(());
    }
    let (element, size) = (value.element(), value.element().size());
    let mut floats: Option<Block> =
        (element == Element::Float).then(|| engine.host_block(target.len() / 2)).transpose()?;
    let stored = floats.as_mut().map_or(&mut *target, Block::bytes_mut);
    let mut runs: Vec<_> =
        starts.iter().map(|start| start * size).zip(stored.chunks_mut(run * size)).collect();
    engine.read(value, &mut runs)?;
    if let Some(floats) = floats {
        host::convert(element, floats.bytes(), Element::Double, target);
    }
    Ok(())
}

/// The same for other code, which cannot warn, from the first element on.
fn read_for_others(holder: &Holder, length: usize, target: &mut [u8]) -> Result<()> {
    let start = Instant::now();
    with_engine(Entry::Altrep, |engine| {
        let value = holder.value.borrow().clone();
        read(engine, &value, &[0], length, target)?;
        engine.postpone_warnings(&value);
        Ok(())
    })?;
    readers::count_download(target.len(), start.elapsed())
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_holder_length(holder: &Holder) -> isize {
    holder.value.borrow().length() as isize
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_holder_share(holder: &Holder) -> *mut c_void {
    Holder::unread(holder.value.borrow().clone())
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_holder_access(holder: &Holder, access: Access) {
    if access > holder.access.get() {
        holder.access.set(access);
    }
    readers::count_access(access != Access::Element, || holder.value.borrow().bytes());
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_holder_peek(holder: &Holder, at: usize) -> *const u8 {
    let (element, length) = (holder.value.borrow().element(), holder.value.borrow().length());
    let size = r::stored_size(element);
    if at * size >= holder.start.borrow().bytes().len() {
        let count = PEEKS.into_iter().find(|&count| at < count && 8 * count < length);
        // After an error, the download of the whole reports it.
        let Some(start) = count.and_then(|count| {
            let mut start = Block::zeroed(count * size).ok()?;
            read_for_others(holder, count, start.bytes_mut()).ok().map(|()| start)
        }) else {
            return std::ptr::null();
        };
        holder.start.replace(start);
    }
    &holder.start.borrow().bytes()[at * size]
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_holder_drop(holder: Option<Box<Holder>>) {
    drop(holder);
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_holder_expose(holder: &Holder, copy: SEXP) -> *const c_char {
    thread_local! {
        static MESSAGE: RefCell<CString> = RefCell::default();
    }
    let (length, mut copy) = (holder.value.borrow().length(), Object::lent(copy));
    let target = r::bytes_mut(&mut copy);
    let outcome = read_for_others(holder, length, target);
    holder.checksum.set(ops::checksum(target));
    outcome.err().map_or(std::ptr::null(), |error| {
        MESSAGE.set(CString::new(error.message).unwrap_or_default());
        MESSAGE.with_borrow(|message| message.as_ptr())
    })
}
