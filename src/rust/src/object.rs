//! R objects that stay out of extendr's table of owners. That table doubles whenever it has seen
//! enough addresses and never shrinks, so a long loop of operations would grow without end.

use crate::r::{self, R_NilValue, Rf_protect, Rf_unprotect};
use extendr_api::SEXP;
use extendr_api::prelude::*;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};

unsafe extern "C" {
    fn VECTOR_ELT(list: SEXP, at: isize) -> SEXP;
}

thread_local! {
    static KEPT: Cell<i32> = const { Cell::new(0) };
}

/// Valid until the entry point returns.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object(SEXP);

impl Object {
    /// An object that something else keeps alive, such as an argument.
    pub fn lent(x: SEXP) -> Self {
        Self(x)
    }

    /// A new object, which is kept alive until the enclosing [`keeping`] ends.
    pub fn kept(x: SEXP) -> Self {
        KEPT.set(KEPT.get() + 1);
        // SAFETY: `keeping` takes it off R's stack again.
        Self(unsafe { Rf_protect(x) })
    }

    pub fn null() -> Self {
        // SAFETY: R's NULL is set before any package loads.
        Self(unsafe { R_NilValue })
    }

    /// Those of a list.
    pub fn elements(&self) -> Vec<Self> {
        assert!(self.is_list());
        // SAFETY: the places are within the list, which keeps its elements alive.
        (0..self.len()).map(|at| Self(unsafe { VECTOR_ELT(self.0, at as isize) })).collect()
    }
}

/// What `body` gives must reach R, or an owner, before anything else is allocated.
pub fn keeping<T>(body: impl FnOnce() -> T) -> T {
    let outer = KEPT.replace(0);
    let outcome = body();
    // SAFETY: R's own calls leave its stack as they found it, so the top ones are ours.
    unsafe { Rf_unprotect(KEPT.replace(outer)) };
    outcome
}

impl From<Robj> for Object {
    fn from(owned: Robj) -> Self {
        Self::kept(r::raw(&owned))
    }
}

impl Deref for Object {
    type Target = Robj;

    fn deref(&self) -> &Robj {
        // SAFETY: both are a transparent SEXP, and a borrowed Robj is never dropped.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

impl DerefMut for Object {
    fn deref_mut(&mut self) -> &mut Robj {
        // SAFETY: as above; callers only fill its elements.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }
}
