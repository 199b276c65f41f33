//! The one entry point for operations on values, whose arguments stay [`Object`]s. `R/operate.R`
//! is the other half. Entry points that no loop calls are extendr's.

use crate::object::{Object, keeping};
use crate::{devices, factors, maps, matrices, products, r, session, subscripts};
use extendr_api::SEXP;
use extendr_api::prelude::*;

unsafe extern "C" {
    fn CAR(cell: SEXP) -> SEXP;
    fn CDR(cell: SEXP) -> SEXP;
}

trait FromR {
    fn from_r(x: Object) -> Option<Self>
    where
        Self: Sized;
}

impl FromR for Object {
    fn from_r(x: Object) -> Option<Self> {
        Some(x)
    }
}

impl FromR for &str {
    fn from_r(x: Object) -> Option<Self> {
        // SAFETY: R keeps the arguments, and so their text, alive during the call.
        x.as_str().map(|text| unsafe { &*std::ptr::from_ref(text) })
    }
}

impl FromR for usize {
    fn from_r(x: Object) -> Option<Self> {
        Self::try_from(&*x).ok()
    }
}

impl FromR for bool {
    fn from_r(x: Object) -> Option<Self> {
        x.as_bool()
    }
}

/// The cell before the next argument.
struct Arguments(SEXP);

impl Arguments {
    fn take<T: FromR>(&mut self) -> T {
        // SAFETY: the cells are those of a call, and past its end both give NULL.
        let next = unsafe {
            self.0 = CDR(self.0);
            CAR(self.0)
        };
        T::from_r(Object::lent(next)).expect("R code passes each argument in its type")
    }
}

fn dispatch(mut rest: Arguments) -> Object {
    match rest.take::<&str>() {
        "unary" => maps::rust_unary(rest.take(), rest.take()),
        "binary" => maps::rust_binary(rest.take(), rest.take(), rest.take()),
        "ternary" => maps::rust_ternary(rest.take(), rest.take(), rest.take(), rest.take()),
        "sum_lines" => maps::rust_sum_lines(rest.take(), rest.take(), rest.take(), rest.take()),
        "spread" => maps::rust_spread(
            rest.take(),
            rest.take(),
            rest.take(),
            rest.take(),
            rest.take(),
            rest.take(),
        ),
        "reduce" => maps::rust_reduce(rest.take(), rest.take(), rest.take(), rest.take()),
        "scan" => maps::rust_scan(rest.take(), rest.take()),
        "make" => matrices::rust_make(rest.take(), rest.take(), rest.take(), rest.take()),
        "is_unshared" => matrices::rust_is_unshared(rest.take(), rest.take()),
        "bare" => matrices::rust_bare(rest.take(), rest.take()),
        "download" => matrices::rust_download(rest.take()),
        "runs" => matrices::rust_runs(rest.take(), rest.take(), rest.take()),
        "synchronize" => matrices::rust_synchronize(rest.take(), rest.take()),
        "tell_postponed_warnings" => matrices::rust_tell_postponed_warnings(),
        "refuses_host" => devices::rust_refuses_host(),
        "multiply" => products::rust_multiply(rest.take(), rest.take(), rest.take(), rest.take()),
        "transpose" => products::rust_transpose(rest.take()),
        "pick_plain" => subscripts::rust_pick_plain(
            rest.take(),
            rest.take(),
            rest.take(),
            rest.take(),
            rest.take(),
        ),
        "assign_plain" => subscripts::rust_assign_plain(
            rest.take(),
            rest.take(),
            rest.take(),
            rest.take(),
            rest.take(),
        ),
        "pick" => {
            subscripts::rust_pick(rest.take(), rest.take(), rest.take(), rest.take(), rest.take())
        }
        "assign" => {
            subscripts::rust_assign(rest.take(), rest.take(), rest.take(), rest.take(), rest.take())
        }
        "factor" => factors::rust_factor(rest.take(), rest.take()),
        "distances" => factors::rust_distances(rest.take(), rest.take(), rest.take()),
        other => unreachable!("there is no operation {other}"),
    }
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_operate(call: SEXP) -> SEXP {
    keeping(|| {
        let outcome = session::catching(|| Ok(dispatch(Arguments(call))));
        r::raw(&outcome.unwrap_or_else(|bug| session::operate(|_| Err(bug))))
    })
}
