//! Ties R vectors to values; `altrep.c` is the other half.
//!
//! Other code gets a copy of the elements, an ordinary vector. It may write there, at once or by a
//! pointer that it keeps, and no write can be seen as it happens. So once a writable pointer is
//! out, the copy's checksum is compared before every use of the value.

use crate::attributes::Attributes;
use crate::copies::{self, snapshot};
use crate::r::{self, Protected, R_NilValue};
use crate::readers;
use crate::session::{Entry, release_dead, with_engine};
use engine::{Engine, Result, Value};
use extendr_api::SEXP;
use extendr_api::{Attributes as _, prelude::*};
use ops::{Element, HostBuffer};
use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char, c_void};
use std::time::Instant;

unsafe extern "C" {
    fn oclmatrix_vector(kind: extendr_ffi::SEXPTYPE, holder: *mut c_void) -> SEXP;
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

struct Holder {
    value: RefCell<Value>,
    /// Of R's copy, when it last agreed with the value.
    checksum: Cell<u64>,
    /// The furthest that other code has gone. A read-only pointer counts until the next comparison,
    /// since some code casts its `const` away, and a writable one for good.
    access: Cell<Access>,
    /// The first elements, as R stores them.
    start: RefCell<HostBuffer>,
}

impl Holder {
    fn boxed(value: Value, checksum: u64, access: Access) -> *mut c_void {
        let (value, checksum, access) = (value.into(), checksum.into(), access.into());
        let holder = Self { value, checksum, access, start: RefCell::default() };
        Box::into_raw(Box::new(holder)).cast()
    }

    fn unread(value: Value) -> *mut c_void {
        Self::boxed(value, 0, Access::Element)
    }

    /// The value that agrees with R's `copy`.
    fn current(&self, engine: &mut Engine, copy: Option<Protected>) -> Result<Value> {
        if let Some(copy) = copy.as_ref().filter(|_| self.access.get() > Access::Element) {
            let (start, checksum) = (Instant::now(), checksum(copy)?);
            readers::count_comparison(engine, r::bytes(copy)?.len(), start.elapsed());
            if checksum != self.checksum.get() {
                let element = self.value.borrow().element;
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

fn checksum(x: &Robj) -> Result<u64> {
    r::bytes(x).map(ops::checksum)
}

pub fn element_of_class(class: &[u8]) -> Option<Element> {
    let (letter, rest) = class.split_first()?;
    let index = CLASSES.iter().position(|[name, _]| name.as_bytes()[0] == *letter)?;
    CLASSES[index].iter().any(|name| name.as_bytes()[1..] == *rest).then_some(Element::ALL[index])
}

/// The type that the class of `x` claims, if it is one of ours.
pub fn declared(x: &Robj) -> Option<Element> {
    element_of_class(r::first_class(x)?)
}

/// The value that a numeric or logical vector stands for, if any. An ordinary vector whose class
/// has `declared` a type is given one.
pub fn value(engine: &mut Engine, x: &Robj, declared: Option<Element>) -> Result<Option<Value>> {
    let mut copy = R_NilValue;
    // SAFETY: a holder and R's copy live as long as their vector.
    if let Some(holder) = unsafe { oclmatrix_find(r::raw(x), &mut copy).cast::<Holder>().as_ref() }
    {
        // SAFETY: as above.
        let copy = (copy != R_NilValue).then(|| unsafe { Protected::new(copy) });
        return holder.current(engine, copy).map(Some);
    }
    let Some(declared) = declared else { return Ok(None) };
    // Anybody may have a pointer to an ordinary vector.
    let (checksum, value) = (checksum(x)?, snapshot(engine, x, declared)?);
    let holder = Holder::boxed(value.clone(), checksum, Access::WritablePointer);
    // SAFETY: R takes the holder over, under guard.
    r::guarded(|| unsafe { oclmatrix_tag(r::raw(x), holder) }).map(|()| Some(value))
}

/// The value that a vector stands for, if no other code can have written to it.
pub fn unread_value(x: &Robj) -> Option<Value> {
    let mut copy = R_NilValue;
    r::storage(x)?;
    // SAFETY: a holder lives as long as its vector.
    let holder = unsafe { oclmatrix_find(r::raw(x), &mut copy).cast::<Holder>().as_ref()? };
    (copy == R_NilValue).then(|| holder.value.borrow().clone())
}

/// For a vector, and for a matrix.
fn class_attributes(element: Element) -> [Robj; 2] {
    CLASSES[element as usize].map(|name| {
        let mut class = Robj::from(name);
        class.set_attrib("package", "oclmatrix").expect("a string takes any attribute");
        class
    })
}

thread_local! {
    static CLASS_ATTRIBUTES: &'static [[Robj; 2]; 4] =
        Box::leak(Box::new(Element::ALL.map(class_attributes)));
}

/// A gpuMatrix, or a gpuVector if it has no dimensions.
pub fn object(value: Value, attributes: Attributes) -> Result<Protected> {
    let classes = &CLASS_ATTRIBUTES.with(|classes| *classes)[value.element as usize];
    vector(value, attributes, Some(&classes[usize::from(!attributes.dim.is_empty())]))
}

/// A vector of no class whose elements are still on the device.
pub fn bare(value: Value) -> Result<Protected> {
    vector(value, Attributes::default(), None)
}

fn vector(value: Value, attributes: Attributes, class: Option<&Robj>) -> Result<Protected> {
    let (kind, holder) = (r::type_code(value.element), Holder::unread(value));
    // SAFETY: the vector is new, and takes the holder over.
    unsafe {
        attributes.give_to_new(|| oclmatrix_vector(kind, holder), class.map_or(R_NilValue, r::raw))
    }
}

/// Reads the first `length` elements for other code, which cannot warn.
fn read_for_others(holder: &Holder, length: usize, target: &mut [u8]) -> Result<()> {
    let start = Instant::now();
    with_engine(Entry::Altrep, |engine| {
        let value = holder.value.borrow().clone();
        copies::read(engine, &value, &[0], length, target)?;
        engine.postpone_warnings(&value);
        Ok(())
    })?;
    readers::count_download(target.len(), start.elapsed())
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_holder_length(holder: &Holder) -> isize {
    holder.value.borrow().length as isize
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
    let (element, length) = (holder.value.borrow().element, holder.value.borrow().length);
    let size = r::stored_size(element);
    if at * size >= holder.start.borrow().bytes().len() {
        let count = PEEKS.into_iter().find(|&count| at < count && 8 * count < length);
        // After an error, the download of the whole reports it.
        let download = |count| {
            let mut start = HostBuffer::zeroed(count * size).ok()?;
            read_for_others(holder, count, start.bytes_mut()).ok().map(|()| start)
        };
        let Some(start) = count.and_then(download) else { return std::ptr::null() };
        holder.start.replace(start);
    }
    &holder.start.borrow().bytes()[at * size]
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_holder_drop(holder: Option<Box<Holder>>) {
    drop(holder);
    engine::count_collection();
    release_dead();
}

/// # Safety
/// `copy` must be a new ordinary vector of the value's type and length.
#[unsafe(no_mangle)]
unsafe extern "C" fn oclmatrix_holder_expose(holder: &Holder, copy: SEXP) -> *const c_char {
    thread_local! {
        static MESSAGE: RefCell<CString> = RefCell::default();
    }
    let (element, length) = (holder.value.borrow().element, holder.value.borrow().length);
    // SAFETY: the caller vouches for it.
    let target = unsafe { r::bytes_to_fill(copy, length * r::stored_size(element)) };
    let outcome = read_for_others(holder, length, target);
    holder.checksum.set(ops::checksum(target));
    outcome.err().map_or(std::ptr::null(), |error| {
        MESSAGE.set(CString::new(error.message).unwrap_or_default());
        MESSAGE.with_borrow(|message| message.as_ptr())
    })
}
