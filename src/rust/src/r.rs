//! R's C API, called so that its errors and interrupts become ours.

use crate::object::Object;
use engine::{Error, ErrorKind, Regard, Result};
use extendr_api::SEXP;
use extendr_api::prelude::*;
use ops::{Block, Element};
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

unsafe extern "C" {
    fn oclmatrix_guard(body: extern "C" fn(*mut c_void) -> SEXP, data: *mut c_void) -> SEXP;
    fn oclmatrix_is_holding() -> c_int;
    fn oclmatrix_elements(x: SEXP) -> *mut c_void;
    fn oclmatrix_is_unshared(x: SEXP) -> c_int;
    fn oclmatrix_regard_for_warnings(frames: SEXP) -> c_int;
    pub fn oclmatrix_resume();

    pub static R_NilValue: SEXP;
    static R_BaseEnv: SEXP;
    static R_ClassSymbol: SEXP;
    static R_DimSymbol: SEXP;
    static R_DimNamesSymbol: SEXP;
    static R_NamesSymbol: SEXP;
    fn R_CHAR(x: SEXP) -> *const c_char;
    fn STRING_ELT(x: SEXP, at: isize) -> SEXP;
    fn Rf_copyMostAttrib(from: SEXP, to: SEXP);
    fn Rf_xlength(x: SEXP) -> isize;
    fn DATAPTR_RO(x: SEXP) -> *const c_void;
    fn R_CheckUserInterrupt();
    fn R_FlushConsole();
    fn R_ParseEvalString(code: *const c_char, environment: SEXP) -> SEXP;
    fn REprintf(format: *const c_char, ...);
    fn Rf_GetOption1(name: SEXP) -> SEXP;
    fn R_FindNamespace(name: SEXP) -> SEXP;
    fn Rf_ScalarReal(number: f64) -> SEXP;
    fn Rf_cons(first: SEXP, rest: SEXP) -> SEXP;
    fn Rf_eval(call: SEXP, environment: SEXP) -> SEXP;
    fn Rf_lcons(function: SEXP, arguments: SEXP) -> SEXP;
    fn Rf_mkString(text: *const c_char) -> SEXP;
    fn Rf_ScalarLogical(flag: c_int) -> SEXP;
    fn Rf_allocVector(kind: c_uint, length: isize) -> SEXP;
    fn Rf_asS4(x: SEXP, flag: c_int, complete: c_int) -> SEXP;
    fn Rf_getAttrib(x: SEXP, name: SEXP) -> SEXP;
    fn Rf_install(name: *const c_char) -> SEXP;
    fn Rf_isS4(x: SEXP) -> c_int;
    pub fn Rf_protect(x: SEXP) -> SEXP;
    fn Rf_setAttrib(x: SEXP, name: SEXP, value: SEXP) -> SEXP;
    pub fn Rf_unprotect(count: c_int);
}

/// Vectors up to this size are copied, and uploaded only when they are needed.
pub const SMALL_BYTES: usize = 64 << 10;

/// Whether R is waiting to jump, for an interrupt or an error of its own.
pub fn is_leaving() -> bool {
    // SAFETY: it reads a flag.
    unsafe { oclmatrix_is_holding() != 0 }
}

/// Runs calls that may jump. `Copy` keeps destructors out of the frames that a jump skips.
pub fn guard<F: FnOnce() -> SEXP + Copy>(mut body: F) -> Result<SEXP> {
    extern "C" fn call<F: FnOnce() -> SEXP + Copy>(body: *mut c_void) -> SEXP {
        // SAFETY: `guard` passes its own `body`.
        unsafe { (*body.cast::<F>())() }
    }
    // SAFETY: `call` takes the pointer as what it is.
    let result = unsafe { oclmatrix_guard(call::<F>, (&raw mut body).cast()) };
    if result.is_null() {
        Err(Error::new(ErrorKind::Interrupted, "Interrupted."))
    } else {
        Ok(result)
    }
}

pub fn raw(x: &Robj) -> SEXP {
    // SAFETY: callers use the pointer only while they have `x`.
    unsafe { x.get() }
}

pub fn check_interrupt() -> Result<()> {
    // SAFETY: a plain call, under guard.
    guard(|| unsafe {
        R_CheckUserInterrupt();
        R_NilValue
    })
    .map(drop)
}

pub fn collect_garbage(full: bool) -> Result<()> {
    let code = if full { c"gc(FALSE, FALSE, TRUE)" } else { c"gc(FALSE, FALSE, FALSE)" };
    // SAFETY: a plain call, under guard.
    guard(|| unsafe { R_ParseEvalString(code.as_ptr(), R_BaseEnv) }).map(drop)
}

/// Evaluates a call of one of the package's R functions.
fn evaluate(function: &CStr, numbers: &[f64]) -> SEXP {
    // SAFETY: callers run this under guard, and what is allocated is protected.
    unsafe {
        let namespace = R_FindNamespace(Rf_protect(Rf_mkString(c"oclmatrix".as_ptr())));
        let mut arguments = R_NilValue;
        for &number in numbers.iter().rev() {
            arguments = Rf_protect(Rf_cons(Rf_ScalarReal(number), arguments));
        }
        let result = Rf_eval(Rf_protect(Rf_lcons(symbol(function), arguments)), namespace);
        Rf_unprotect(2 + numbers.len() as c_int);
        result
    }
}

pub fn call(function: &CStr, numbers: &[f64]) -> Result<()> {
    guard(|| evaluate(function, numbers)).map(drop)
}

pub fn regard_for_warnings() -> Result<Regard> {
    let regard = &Cell::new(0);
    // SAFETY: a plain call, under guard.
    guard(|| unsafe {
        regard.set(oclmatrix_regard_for_warnings(evaluate(c"frames_for_warnings", &[])));
        R_NilValue
    })?;
    Ok([Regard::Ignored, Regard::AtOnce, Regard::Later][regard.get() as usize])
}

pub fn show_status(text: &str) {
    // SAFETY: the format is ours, and the precision bounds the text.
    guard(|| unsafe {
        REprintf(c"%.*s".as_ptr(), text.len() as c_int, text.as_ptr());
        R_FlushConsole();
        R_NilValue
    })
    .ok();
}

pub fn unless_null(x: SEXP) -> Option<Object> {
    // SAFETY: R's NULL is set before any package loads.
    (x != unsafe { R_NilValue }).then(|| Object::lent(x))
}

pub fn flag(holds: bool) -> Object {
    // SAFETY: R keeps one TRUE and one FALSE, so nothing is allocated.
    Object::lent(unsafe { Rf_ScalarLogical(holds.into()) })
}

pub fn symbol(name: &CStr) -> SEXP {
    // SAFETY: the name is a C string; symbols are never collected.
    unsafe { Rf_install(name.as_ptr()) }
}

pub fn option(symbol: SEXP) -> Option<Object> {
    // SAFETY: a look-up by a symbol.
    unless_null(unsafe { Rf_GetOption1(symbol) })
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

pub fn first_class(x: &Robj) -> Option<&[u8]> {
    // SAFETY: a class is a string that lives as long as its vector.
    unsafe {
        let class = Rf_getAttrib(raw(x), R_ClassSymbol);
        (class != R_NilValue).then(|| CStr::from_ptr(R_CHAR(STRING_ELT(class, 0))).to_bytes())
    }
}

pub fn has_names(x: &Robj) -> bool {
    // SAFETY: look-ups on a live object.
    unsafe {
        [R_NamesSymbol, R_DimNamesSymbol]
            .iter()
            .any(|&name| Rf_getAttrib(raw(x), name) != R_NilValue)
    }
}

pub fn is_s4(x: &Robj) -> bool {
    // SAFETY: it reads a flag of a live object.
    unsafe { Rf_isS4(raw(x)) != 0 }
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
pub fn type_code(element: Element) -> c_uint {
    match element {
        Element::Logical => 10,
        Element::Integer => 13,
        Element::Float | Element::Double => 14,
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
    let (vector, start) = (raw(x), &Cell::new(std::ptr::null()));
    // SAFETY: under guard, as an ALTREP class may allocate. The pointer stays valid as long as the
    // vector does.
    unsafe {
        guard(|| {
            start.set(DATAPTR_RO(vector));
            R_NilValue
        })?;
        Ok(std::slice::from_raw_parts(start.get().cast(), byte_length(x)))
    }
}

/// The elements of a vector that was just allocated, to be filled.
pub fn bytes_mut(x: &mut Robj) -> &mut [u8] {
    if x.len() == 0 {
        return bytemuck::cast_slice_mut::<f64, u8>(&mut []);
    }
    // SAFETY: the vector is an ordinary one that nobody else has yet.
    let bytes = unsafe {
        std::slice::from_raw_parts_mut(oclmatrix_elements(raw(x)).cast(), byte_length(x))
    };
    ops::memory::make_resident(bytes);
    bytes
}

pub fn allocate(element: Element, length: usize) -> Result<Object> {
    // SAFETY: a plain call, under guard.
    guard(|| unsafe { Rf_allocVector(type_code(element), length as isize) }).map(Object::kept)
}

struct Lent {
    _vector: Robj,
    bytes: *const [u8],
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the vector is kept alive, and R does not move it.
        unsafe { &*self.bytes }
    }
}

/// The vector's own memory, which nobody else may reach for as long as the block is used.
pub fn borrow(x: &Robj) -> Result<Block> {
    let elements = bytes(x)?;
    if elements.len() <= SMALL_BYTES {
        return Ok(Block::copy_of(elements)?);
    }
    Ok(Block::borrowed(Box::new(Lent { _vector: x.clone(), bytes: elements })))
}

/// Whether a variable that has been evaluated is the one way to its elements. An ALTREP vector may
/// share its own.
pub fn is_unshared(name: &Robj, frame: &Robj) -> bool {
    // SAFETY: it looks a variable up, and reads flags of its value.
    unsafe { oclmatrix_is_unshared(Rf_eval(raw(name), raw(frame))) != 0 }
}

/// The attributes of a result.
#[derive(Clone, Copy, Default)]
pub struct Look<'a> {
    pub dim: &'a [i32],
    /// Those that are as long as the result lend it their names; the first has the last word.
    pub operands: &'a [&'a Robj],
    /// Whether they lend their other attributes too.
    pub lend_all: bool,
}

impl<'a> Look<'a> {
    pub fn shaped(dim: &'a [i32]) -> Self {
        Self { dim, ..Self::default() }
    }
}

/// Gives the new vector that `make` returns its attributes, and an S4 class if there is one.
pub fn dress(
    make: impl FnOnce() -> SEXP + Copy,
    look: Look,
    class: Option<&Robj>,
) -> Result<Object> {
    // SAFETY: under guard, with what is allocated protected. Nobody else uses the vector, so it
    // may change in place.
    guard(|| unsafe {
        let vector = Rf_protect(make());
        if !look.dim.is_empty() {
            let dim =
                Rf_protect(Rf_allocVector(type_code(Element::Integer), look.dim.len() as isize));
            oclmatrix_elements(dim).cast::<i32>().copy_from(look.dim.as_ptr(), look.dim.len());
            Rf_setAttrib(vector, R_DimSymbol, dim);
            Rf_unprotect(1);
        }
        let labels = if look.dim.is_empty() { R_NamesSymbol } else { R_DimNamesSymbol };
        for operand in look
            .operands
            .iter()
            .rev()
            .map(|x| raw(x))
            .filter(|&x| Rf_xlength(x) == Rf_xlength(vector))
        {
            if look.lend_all {
                Rf_copyMostAttrib(operand, vector);
            }
            let names = Rf_getAttrib(operand, labels);
            if names != R_NilValue {
                Rf_setAttrib(vector, labels, names);
            }
        }
        Rf_setAttrib(vector, R_ClassSymbol, class.map_or(R_NilValue, raw));
        let dressed = Rf_asS4(vector, class.is_some().into(), 0);
        Rf_unprotect(1);
        dressed
    })
    .map(Object::kept)
}
