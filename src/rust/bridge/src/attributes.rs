//! Which attributes a result has. R code comes here too, through `inherit()`.

use crate::decode::Decoded;
use crate::r::{self, NewVector, Protected, R_DimNamesSymbol, R_DimSymbol, R_NilValue};
use engine::Result;
use extendr_api::{Robj, SEXP};
use extendr_ffi::{
    R_ClassSymbol, R_NamesSymbol, Rf_allocVector, Rf_getAttrib, Rf_protect, Rf_setAttrib,
    Rf_unprotect, Rf_xlength, SEXPTYPE,
};
use std::ffi::c_int;

unsafe extern "C" {
    fn Rf_asS4(x: SEXP, flag: c_int, complete: c_int) -> SEXP;
    fn Rf_copyMostAttrib(from: SEXP, to: SEXP);
    fn Rf_shallow_duplicate(x: SEXP) -> SEXP;
}

/// What a result inherits, besides its own dimensions and class.
#[derive(Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Inherited {
    /// `names` for a vector, and `dimnames` for an array.
    Names,
    Others,
    #[default]
    All,
}
impl Decoded for Inherited {}

#[derive(Clone, Copy, Default)]
pub struct Attributes<'a> {
    pub dim: &'a [i32],
    /// The result inherits from those that are as long as it is; the first has the last word.
    pub operands: &'a [&'a Robj],
    pub inherited: Inherited,
}

impl<'a> Attributes<'a> {
    pub fn shaped(dim: &'a [i32]) -> Self {
        Self { dim, ..Self::default() }
    }

    pub fn give_to(self, vector: NewVector) -> Result<Protected> {
        let vector = vector.finish();
        // SAFETY: nobody else has the vector.
        unsafe { self.give_to_new(|| r::raw(&vector), R_NilValue) }
    }

    /// A vector like `x`, in its class, that has these attributes too. It shares a value's
    /// elements.
    pub fn give_to_copy_of(self, x: &Robj) -> Result<Protected> {
        let x = r::raw(x);
        // SAFETY: the copy is new, and `x` keeps its class alive.
        unsafe { self.give_to_new(|| Rf_shallow_duplicate(x), Rf_getAttrib(x, R_ClassSymbol)) }
    }

    /// # Safety
    /// `make` must return a vector that nobody else has. `class` is NULL, or an S4 class attribute.
    pub unsafe fn give_to_new(
        self,
        make: impl FnOnce() -> SEXP + Copy,
        class: SEXP,
    ) -> Result<Protected> {
        // SAFETY: under guard, with what is allocated protected.
        unsafe {
            let vector = r::guard(|| {
                let vector = Rf_protect(make());
                if !self.dim.is_empty() {
                    let dim = Rf_allocVector(SEXPTYPE::INTSXP, self.dim.len() as isize);
                    let extents = r::oclmatrix_elements(dim).cast::<i32>();
                    extents.copy_from(self.dim.as_ptr(), self.dim.len());
                    Rf_setAttrib(vector, R_DimSymbol, dim);
                }
                let is_array = Rf_getAttrib(vector, R_DimSymbol) != R_NilValue;
                let label = if is_array { R_DimNamesSymbol } else { R_NamesSymbol };
                let operands = self.operands.iter().rev().map(|x| r::raw(x));
                for operand in operands.filter(|&x| Rf_xlength(x) == Rf_xlength(vector)) {
                    if self.inherited != Inherited::Names {
                        Rf_copyMostAttrib(operand, vector);
                    }
                    let names = Rf_getAttrib(operand, label);
                    if self.inherited != Inherited::Others && names != R_NilValue {
                        Rf_setAttrib(vector, label, names);
                    }
                }
                Rf_setAttrib(vector, R_ClassSymbol, class);
                let vector = Rf_asS4(vector, (class != R_NilValue).into(), 0);
                Rf_unprotect(1);
                vector
            });
            Ok(Protected::new(vector?))
        }
    }
}
