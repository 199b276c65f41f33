//! Ties R vectors to values; `altrep.c` is the other half.
//!
//! R asks for a writable pointer merely to read. So it gets a copy of its own, and the value is
//! kept for as long as that copy still has the checksum it started with.

use crate::object::Object;
use crate::r::{self, Look};
use crate::session::{Caller, with_engine};
use engine::{Engine, Grid, Result, Term, Value};
use extendr_api::SEXP;
use extendr_api::prelude::*;
use ops::{Access, Block, Element, Scalar, Survey};
use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char, c_uint, c_void};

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

pub struct Holder {
    value: RefCell<Value>,
    /// Of R's copy, when it last agreed with the value.
    checksum: Cell<u64>,
    /// Whether R has had a writable pointer since then.
    touched: Cell<bool>,
}

impl Holder {
    fn boxed(value: Value, checksum: u64) -> *mut c_void {
        let holder = Self {
            value: RefCell::new(value),
            checksum: Cell::new(checksum),
            touched: Cell::new(false),
        };
        Box::into_raw(Box::new(holder)).cast()
    }

    /// The value that agrees with R's `copy`.
    fn current(&self, engine: &mut Engine, copy: Option<Object>) -> Result<Value> {
        // C code can keep a pointer and write later, as numericDeriv() does with its parameters.
        // That cannot be seen, so small copies are always compared.
        let is_small = self.value.borrow().bytes() <= r::SMALL_BYTES;
        if let Some(copy) = copy.as_ref().filter(|_| self.touched.get() || is_small) {
            let checksum = checksum(copy)?;
            if checksum != self.checksum.get() {
                let element = self.value.borrow().element();
                self.value.replace(snapshot(engine, copy, element)?);
                self.checksum.set(checksum);
            }
            self.touched.set(false);
        }
        Ok(self.value.borrow().clone())
    }
}

fn storage(x: &Robj) -> Element {
    r::storage(x).expect("R code passes only numeric and logical vectors")
}

fn checksum(x: &Robj) -> Result<u64> {
    Ok(Survey::of(storage(x), r::bytes(x)?).checksum)
}

/// A value with the elements that `x` has now. Floats stay floats only if that rounds nothing.
fn snapshot(engine: &mut Engine, x: &Robj, declared: Element) -> Result<Value> {
    let is_float =
        |&number: &f64| number.is_nan() || f32::from_double(number).to_double() == number;
    let floats = declared == Element::Float
        && storage(x) == Element::Double
        && bytemuck::cast_slice(r::bytes(x)?).iter().all(is_float);
    converted(engine, x, if floats { Element::Float } else { storage(x) })
}

fn converted(engine: &mut Engine, x: &Robj, to: Element) -> Result<Value> {
    let block = copy_as(engine, x, to)?;
    Ok(engine.import(to, block))
}

fn copy_as(engine: &mut Engine, x: &Robj, to: Element) -> Result<Block> {
    let mut block = engine.host_block(x.len() * to.size())?;
    match storage(x) {
        from if from == to => ops::parallel::copy([(block.bytes_mut(), r::bytes(x)?)]),
        from => host::convert(from, r::bytes(x)?, to, block.bytes_mut()),
    }
    Ok(block)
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
                // Borrowing would keep the vector alive through its own tag.
                let (checksum, value) = (checksum(x)?, snapshot(engine, x, declared)?);
                let holder = Holder::boxed(value.clone(), checksum);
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

    /// Its elements as a term. Maps wait, so an ordinary vector is put in place now.
    pub fn term(&self, engine: &mut Engine, wanted: Element, access: Access) -> Result<Term> {
        if self.value.is_none() && self.vector.len() == 1 {
            let bytes = r::bytes(self.vector)?;
            return Ok(Term::Number(
                ops::with_scalar!(self.storage(), T => bytemuck::cast_slice::<u8, T>(bytes)[0].to_double()),
            ));
        }
        let is_large = self.vector.len() * self.storage().size() > r::SMALL_BYTES;
        let value = if is_large { self.placed(engine, wanted) } else { self.value(engine, wanted) };
        Ok(Term::Value(value?, access))
    }

    /// How a vector is recycled over a grid.
    pub fn recycled(&self, (rows, cols): Grid) -> Access {
        match self.vector.len() {
            length if length == rows * cols => Access::At,
            1 => Access::First,
            length if length == rows => Access::Row,
            _ => Access::Cycle,
        }
    }

    pub fn storage(&self) -> Element {
        storage(self.vector)
    }

    /// Its value. An ordinary vector that is to become floats does so here, which halves its
    /// upload and needs no doubles on the device.
    pub fn value(&self, engine: &mut Engine, wanted: Element) -> Result<Value> {
        match &self.value {
            Some(value) => Ok(value.clone()),
            None if wanted == Element::Float => converted(engine, self.vector, wanted),
            None => Ok(engine.import(self.storage(), r::borrow(self.vector)?)),
        }
    }

    /// The same, with an ordinary vector put on the chosen device.
    pub fn placed(&self, engine: &mut Engine, wanted: Element) -> Result<Value> {
        match &self.value {
            Some(value) => Ok(value.clone()),
            None if wanted == Element::Float => {
                let block = copy_as(engine, self.vector, wanted)?;
                engine.import_placed(wanted, block)
            }
            None => engine.import_placed(self.storage(), r::borrow(self.vector)?),
        }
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
    let holder = Holder::boxed(value, 0);
    // SAFETY: R takes the holder over; `dress` runs this under guard.
    r::dress(|| unsafe { oclmatrix_vector(kind, holder) }, look, class)
}

/// Fills an R vector with runs of `run` elements, one from each of `starts`.
pub fn fill(
    engine: &mut Engine,
    value: &Value,
    starts: &[usize],
    run: usize,
    vector: &mut Robj,
) -> Result<()> {
    if vector.len() == 0 {
        return Ok(());
    }
    let (element, size) = (value.element(), value.element().size());
    let mut floats: Option<Block> =
        (element == Element::Float).then(|| engine.host_block(vector.len() * size)).transpose()?;
    let target = floats.as_mut().map_or_else(|| r::bytes_mut(vector), Block::bytes_mut);
    let mut runs: Vec<_> =
        starts.iter().map(|start| start * size).zip(target.chunks_mut(run * size)).collect();
    engine.read(value, &mut runs)?;
    if let Some(floats) = floats {
        host::convert(element, floats.bytes(), Element::Double, r::bytes_mut(vector));
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_holder_length(holder: &Holder) -> isize {
    holder.value.borrow().length() as isize
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_holder_share(holder: &Holder) -> *mut c_void {
    Holder::boxed(holder.value.borrow().clone(), 0)
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_holder_touch(holder: &Holder) {
    holder.touched.set(true);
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
    let outcome = with_engine(Caller::Altrep, |engine| {
        let (value, mut copy) = (holder.value.borrow().clone(), Object::lent(copy));
        fill(engine, &value, &[0], value.length(), &mut copy)?;
        checksum(&copy).map(|checksum| holder.checksum.set(checksum))
    });
    outcome.err().map_or(std::ptr::null(), |error| {
        MESSAGE.set(CString::new(error.message).unwrap_or_default());
        MESSAGE.with_borrow(|message| message.as_ptr())
    })
}
