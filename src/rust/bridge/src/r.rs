//! R's C API, called so that its errors and interrupts become ours.

use engine::{Error, ErrorKind, Result, WarningHandling};
use extendr_api::SEXP;
use extendr_api::prelude::*;
use extendr_ffi::{
    CAR, CDR, DATAPTR_RO, R_CHAR, R_ClassSymbol, R_NamesSymbol, REprintf, Rf_allocVector, Rf_cons,
    Rf_getAttrib, Rf_install, Rf_isS4, Rf_lcons, Rf_protect, Rf_unprotect, Rf_xlength,
    SET_VECTOR_ELT, SEXPTYPE, STRING_ELT, TAG,
};
use ops::{Element, HostBuffer};
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Deref;

unsafe extern "C" {
    fn oclmatrix_guard(body: extern "C" fn(*mut c_void) -> SEXP, data: *mut c_void) -> SEXP;
    /// Whether R is waiting to jump, for an interrupt or an error of its own.
    pub safe fn oclmatrix_is_holding() -> c_int;
    pub fn oclmatrix_elements(x: SEXP) -> *mut c_void;
    fn oclmatrix_keep(x: SEXP) -> SEXP;
    fn oclmatrix_let_go(cell: SEXP);
    fn oclmatrix_is_unshared(x: SEXP) -> c_int;
    fn oclmatrix_is_range(x: SEXP, start_and_stride: &mut [f64; 2]) -> c_int;
    fn oclmatrix_warning_handling(frames: SEXP) -> c_int;

    // R sets these before any package loads.
    pub safe static R_NilValue: SEXP;

    pub safe static R_DimSymbol: SEXP;
    pub safe static R_DimNamesSymbol: SEXP;

    safe static R_BaseEnv: SEXP;

    // extendr-ffi lacks these.
    fn R_CheckUserInterrupt();
    fn R_FindNamespace(name: SEXP) -> SEXP;
    fn R_FlushConsole();
    fn R_ParseEvalString(code: *const c_char, environment: SEXP) -> SEXP;
    fn Rf_ScalarLogical(flag: c_int) -> SEXP;
    fn Rf_ScalarReal(number: f64) -> SEXP;
    fn Rf_eval(call: SEXP, environment: SEXP) -> SEXP;
    fn Rf_mkString(text: *const c_char) -> SEXP;
    fn Rf_unprotect_ptr(x: SEXP);
}

/// Vectors up to this size are copied, and uploaded only when they are needed.
pub const SMALL_BYTES: usize = 64 << 10;

/// Keeps an object alive on R's own stack, outside extendr's table of owners. It is for the span of
/// one entry point, since R unwinds that stack too.
#[repr(transparent)]
pub struct Protected(SEXP);

impl Protected {
    /// # Safety
    /// `x` must be an object that R has not collected.
    pub unsafe fn new(x: SEXP) -> Self {
        // SAFETY: the caller vouches for it.
        Self(unsafe { Rf_protect(x) })
    }

    pub fn of(x: &Robj) -> Self {
        // SAFETY: an Robj is alive.
        unsafe { Self::new(raw(x)) }
    }
}

impl Deref for Protected {
    type Target = Robj;

    fn deref(&self) -> &Robj {
        // SAFETY: both are a transparent SEXP, and a borrowed Robj is never dropped.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

impl Drop for Protected {
    fn drop(&mut self) {
        // SAFETY: `new` has put it on the stack; this finds it at any depth.
        unsafe { Rf_unprotect_ptr(self.0) }
    }
}

/// An ordinary vector that nobody else has yet, and so may be written.
pub struct NewVector(Protected);

impl NewVector {
    pub fn new(element: Element, length: usize) -> Result<Self> {
        // SAFETY: a plain call, under guard, whose result is protected at once.
        let vector = unsafe {
            Protected::new(guard(|| Rf_allocVector(type_code(element), length as isize))?)
        };
        Ok(Self(vector))
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: only this structure has the vector.
        unsafe { bytes_to_fill(raw(&self.0), byte_length(&self.0)) }
    }

    pub fn finish(self) -> Protected {
        self.0
    }
}

/// # Safety
/// `x` must be an ordinary numeric or logical vector of so many bytes, which stays alive and which
/// nothing else reads or writes while the result is in use.
pub unsafe fn bytes_to_fill<'a>(x: SEXP, length: usize) -> &'a mut [u8] {
    if length == 0 {
        return bytemuck::cast_slice_mut::<f64, u8>(&mut []);
    }
    // SAFETY: the caller vouches for it.
    let bytes = unsafe { std::slice::from_raw_parts_mut(oclmatrix_elements(x).cast(), length) };
    ops::memory::make_resident(bytes);
    bytes
}

/// Runs calls that may jump. `Copy` keeps destructors out of the frames that a jump skips.
///
/// # Safety
/// `body` must return an object that R has not collected.
pub unsafe fn guard<F: FnOnce() -> SEXP + Copy>(mut body: F) -> Result<SEXP> {
    extern "C" fn call<F: FnOnce() -> SEXP + Copy>(body: *mut c_void) -> SEXP {
        // SAFETY: `guard` passes its own `body`.
        unsafe { (*body.cast::<F>())() }
    }
    // SAFETY: `call` takes the pointer as what it is.
    let result = unsafe { oclmatrix_guard(call::<F>, (&raw mut body).cast()) };
    let interrupted = || Error::new(ErrorKind::Interrupted, "Interrupted.");
    (!result.is_null()).then_some(result).ok_or_else(interrupted)
}

/// The same for calls that give no object.
pub fn guarded<T: Copy + Default>(body: impl FnOnce() -> T + Copy) -> Result<T> {
    let outcome = &Cell::new(T::default());
    let keep = move || {
        outcome.set(body());
        R_NilValue
    };
    // SAFETY: R's NULL is never collected.
    unsafe { guard(keep) }.map(|_| outcome.get())
}

pub fn raw(x: &Robj) -> SEXP {
    // SAFETY: it only gives out a pointer.
    unsafe { x.get() }
}

pub fn check_interrupt() -> Result<()> {
    // SAFETY: a plain call, under guard.
    guarded(|| unsafe { R_CheckUserInterrupt() })
}

pub fn collect_garbage(full: bool) -> Result<()> {
    let code = if full { c"gc(FALSE, FALSE, TRUE)" } else { c"gc(FALSE, FALSE, FALSE)" };
    // SAFETY: a plain call, under guard.
    unsafe { guard(|| R_ParseEvalString(code.as_ptr(), R_BaseEnv)) }.map(drop)
}

/// Calls one of the package's R functions.
pub fn call(function: &CStr, numbers: &[f64]) -> Result<Protected> {
    // SAFETY: under guard, with what is allocated protected.
    unsafe {
        let result = guard(|| {
            let namespace = R_FindNamespace(Rf_protect(Rf_mkString(c"oclmatrix".as_ptr())));
            let mut arguments = R_NilValue;
            for &number in numbers.iter().rev() {
                arguments = Rf_protect(Rf_cons(Rf_ScalarReal(number), arguments));
            }
            let call = Rf_protect(Rf_lcons(Rf_install(function.as_ptr()), arguments));
            let result = Rf_eval(call, namespace);
            Rf_unprotect(2 + numbers.len() as c_int);
            result
        });
        Ok(Protected::new(result?))
    }
}

pub fn warning_handling() -> Result<WarningHandling> {
    use WarningHandling::*;
    let frames = call(c"frames_for_warnings", &[])?;
    // SAFETY: a plain call, under guard.
    Ok([Ignored, AtOnce, Later]
        [guarded(|| unsafe { oclmatrix_warning_handling(raw(&frames)) })? as usize])
}

pub fn show_status(text: &str) {
    // SAFETY: the format is ours, and the precision bounds the text.
    _ = guarded(|| unsafe {
        REprintf(c"%.*s".as_ptr(), text.len() as c_int, text.as_ptr());
        R_FlushConsole();
    });
}

pub fn null() -> Protected {
    // SAFETY: R's NULL is never collected.
    unsafe { Protected::new(R_NilValue) }
}

pub fn flag(holds: bool) -> Protected {
    // SAFETY: R keeps one TRUE and one FALSE, so nothing is allocated.
    unsafe { Protected::new(Rf_ScalarLogical(holds.into())) }
}

pub fn string(text: &str) -> Result<Protected> {
    let text = std::ffi::CString::new(text).unwrap_or_default();
    // SAFETY: a plain call, under guard, whose result is protected at once.
    unsafe { Ok(Protected::new(guard(|| Rf_mkString(text.as_ptr()))?)) }
}

pub fn list(elements: &[Protected]) -> Result<Protected> {
    // SAFETY: the list is made under guard and protected at once, and the indices are within it.
    unsafe {
        let list =
            Protected::new(guard(|| Rf_allocVector(SEXPTYPE::VECSXP, elements.len() as isize))?);
        (0..).zip(elements).for_each(|(at, element)| _ = SET_VECTOR_ELT(list.0, at, element.0));
        Ok(list)
    }
}

/// The name of an option, as R's symbol. Those are never collected.
#[derive(Clone, Copy)]
pub struct OptionName(SEXP);

impl OptionName {
    pub fn new(name: &CStr) -> Self {
        // SAFETY: the name is a C string.
        Self(unsafe { Rf_install(name.as_ptr()) })
    }
}

/// The values of some options. R keeps all in one long list, and would walk it for each.
pub fn options<const N: usize>(
    list: OptionName,
    names: &[OptionName; N],
) -> [Option<Protected>; N] {
    // Some bits of a symbol's address rule most others out at once.
    let bit = |symbol: SEXP| 1_u64 << (symbol as usize / 8 % 64);
    let (wanted, mut values) =
        (names.iter().fold(0, |bits, name| bits | bit(name.0)), [const { None }; N]);
    // SAFETY: the list is a variable of base R's, which keeps it and its values alive.
    unsafe {
        let mut cell = Rf_eval(list.0, R_BaseEnv);
        while cell != R_NilValue {
            let tag = TAG(cell);
            if wanted & bit(tag) != 0 {
                let at = names.iter().position(|name| name.0 == tag);
                at.inspect(|&at| values[at] = Some(Protected::new(CAR(cell))));
            }
            cell = CDR(cell);
        }
    }
    values
}

/// Those of a list; anything else has none.
pub fn elements(x: &Robj) -> &[Robj] {
    if !x.is_list() || x.len() == 0 {
        return &[];
    }
    // SAFETY: an Robj is a transparent SEXP, and the list keeps its elements alive.
    unsafe { std::slice::from_raw_parts(DATAPTR_RO(raw(x)).cast(), x.len()) }
}

/// extendr's `as_str` lets its caller choose any lifetime; this ties it to the object.
#[inline(never)]
pub fn text(x: &Robj) -> Option<&str> {
    x.as_str()
}

pub fn names(x: &Robj) -> Vec<&str> {
    // SAFETY: names are strings that live as long as their vector.
    unsafe {
        let names = Rf_getAttrib(raw(x), R_NamesSymbol);
        let name = |at| CStr::from_ptr(R_CHAR(STRING_ELT(names, at))).to_str().unwrap_or_default();
        (0..Rf_xlength(names)).map(name).collect()
    }
}

// These run several times in every operation, so they leave their answers unwrapped.

pub fn dim(x: &Robj) -> &[i32] {
    // SAFETY: dimensions are integers that live as long as their vector.
    unsafe {
        match Rf_getAttrib(raw(x), R_DimSymbol) {
            dim if dim == R_NilValue => &[],
            dim => std::slice::from_raw_parts(DATAPTR_RO(dim).cast(), Rf_xlength(dim) as usize),
        }
    }
}

pub fn classes(x: &Robj) -> impl Iterator<Item = &[u8]> {
    // SAFETY: classes are strings that live as long as their object.
    unsafe {
        let classes = Rf_getAttrib(raw(x), R_ClassSymbol);
        (0..Rf_xlength(classes))
            .map(move |at| CStr::from_ptr(R_CHAR(STRING_ELT(classes, at))).to_bytes())
    }
}

pub fn first_class(x: &Robj) -> Option<&[u8]> {
    classes(x).next()
}

pub fn has_names(x: &Robj) -> bool {
    // SAFETY: a look-up on a live object.
    unsafe {
        [R_NamesSymbol, R_DimNamesSymbol]
            .iter()
            .any(|&name| Rf_getAttrib(raw(x), name) != R_NilValue)
    }
}

pub fn is_s4(x: &Robj) -> bool {
    // SAFETY: it reads a flag of a live object.
    unsafe { Rf_isS4(raw(x)).into() }
}

/// How R stores a vector, if it is numeric or logical.
pub fn storage(x: &Robj) -> Option<Element> {
    match x.rtype() {
        Rtype::Doubles => Some(Element::Double),
        Rtype::Integers => Some(Element::Integer),
        Rtype::Logicals => Some(Element::Logical),
        _ => None,
    }
}

/// R's code for the type that it sees; it sees floats as doubles.
pub fn type_code(element: Element) -> SEXPTYPE {
    match element {
        Element::Logical => SEXPTYPE::LGLSXP,
        Element::Integer => SEXPTYPE::INTSXP,
        Element::Float | Element::Double => SEXPTYPE::REALSXP,
    }
}

/// The bytes of an element as R sees it.
pub fn stored_size(element: Element) -> usize {
    if element.is_real() { 8 } else { 4 }
}

fn byte_length(x: &Robj) -> usize {
    x.len() * storage(x).expect("the vector is numeric or logical").size()
}

/// The elements of a numeric or logical vector.
pub fn bytes(x: &Robj) -> Result<&[u8]> {
    if x.len() == 0 {
        return Ok(bytemuck::cast_slice::<f64, u8>(&[]));
    }
    // SAFETY: under guard, as an ALTREP class may allocate. The pointer stays valid as long as the
    // vector does.
    unsafe {
        let start = guarded(|| Some(DATAPTR_RO(raw(x))))?.expect("the call has returned");
        Ok(std::slice::from_raw_parts(start.cast(), byte_length(x)))
    }
}

/// The start and the stride of integers that R has not written out, as those of `a:b`.
pub fn compact_range(x: &Robj) -> Option<[f64; 2]> {
    let mut range = [0.0; 2];
    // SAFETY: it only reads fields of a live object.
    (unsafe { oclmatrix_is_range(raw(x), &mut range) } != 0).then_some(range)
}

struct Lent {
    /// What keeps the vector alive.
    cell: SEXP,
    bytes: *const [u8],
}

impl Drop for Lent {
    fn drop(&mut self) {
        // SAFETY: the cell is in the list, and this neither allocates nor jumps.
        unsafe { oclmatrix_let_go(self.cell) }
    }
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the vector is kept alive, and R does not move it.
        unsafe { &*self.bytes }
    }
}

/// The vector's own memory, which nobody else may reach for as long as the buffer is used.
pub fn borrow(x: &Robj) -> Result<HostBuffer> {
    let elements = bytes(x)?;
    if elements.len() <= SMALL_BYTES {
        return Ok(HostBuffer::copy_of(elements)?);
    }
    // SAFETY: a plain call, under guard, whose result is in a list that R keeps.
    let cell = unsafe { guard(|| oclmatrix_keep(raw(x)))? };
    Ok(HostBuffer::borrowed(Box::new(Lent { cell, bytes: elements })))
}

/// Whether a variable that has been evaluated is the one way to its elements. An ALTREP vector may
/// share its own.
pub fn is_unshared(name: &Robj, frame: &Robj) -> bool {
    // SAFETY: under guard, it looks a variable up and reads flags of its value.
    guarded(|| unsafe { oclmatrix_is_unshared(Rf_eval(raw(name), raw(frame))) != 0 })
        .unwrap_or(false)
}
