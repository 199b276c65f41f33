//! The entry points that loops call. R code calls `maps::unary` as `.External(C_unary, name, x)`.
//!
//! All others are extendr's. It enters every object that passes into a table of owners, which
//! doubles whenever it has seen enough addresses and never shrinks, so a loop would grow without
//! end.

use crate::decode::FromR;
use crate::r::{self, Protected};
use crate::{devices, maps, products, session, subscripts, tasks, values};
use extendr_api::{Robj, SEXP};
use extendr_ffi::{CAR, CDR};
use std::ffi::{c_char, c_int};

/// R's `R_ExternalMethodDef`.
#[repr(C)]
struct Entry {
    name: *const c_char,
    function: Option<unsafe extern "C" fn(SEXP) -> SEXP>,
    arguments: c_int,
}

unsafe extern "C" {
    /// It jumps, so no frame of Rust's may lie between it and R.
    fn oclmatrix_resume_entry(call: SEXP) -> SEXP;
}

/// # Safety
/// `call` must be what `.External()` passes, with `N` arguments.
unsafe fn enter<const N: usize>(
    mut call: SEXP,
    body: impl FnOnce(&[Robj; N]) -> Protected,
) -> SEXP {
    // SAFETY: the caller vouches for the cells.
    let arguments = [(); N].map(|()| unsafe {
        call = CDR(call);
        CAR(call)
    });
    // SAFETY: an Robj is a transparent SEXP, and R keeps a call's arguments alive.
    let arguments = unsafe { &*arguments.as_ptr().cast() };
    let outcome = session::catching(|| Ok(body(arguments)));
    r::raw(&outcome.unwrap_or_else(|bug| session::operate(|_| Err(bug))))
}

macro_rules! entries {
    ($($module:ident::$name:ident($($argument:ident),*);)*) => {
        const ENTRIES: &[Entry] = &[
            $({
                const COUNT: usize = <[&str]>::len(&[$(stringify!($argument)),*]);
                unsafe extern "C" fn entry(call: SEXP) -> SEXP {
                    let body = |[$($argument),*]: &[Robj; COUNT]| $module::$name($(FromR::from_r($argument)),*);
                    // SAFETY: R checks the number of arguments against the one that is registered.
                    unsafe { enter(call, body) }
                }
                let name = concat!("C_", stringify!($name), "\0").as_ptr().cast();
                Entry { name, function: Some(entry), arguments: COUNT as c_int }
            },)*
            Entry { name: c"C_resume".as_ptr(), function: Some(oclmatrix_resume_entry), arguments: 0 },
            Entry { name: std::ptr::null(), function: None, arguments: 0 },
        ];
    };
}

entries! {
    devices::has_device();
    devices::lacks_doubles();
    devices::refuses_host();
    maps::unary(name, x);
    maps::binary(name, x, y);
    maps::ternary(name, x, y, z);
    maps::broadcast(x, margin, rows, cols, element, as_matrix);
    maps::reduce(x, reduction, margin, skip_missing);
    maps::queue_reduction(x, reduction, skip_missing);
    maps::summarize(name, x, na_rm);
    maps::reduce_plain(x, reduction, margin, skip_missing);
    maps::scan(x, reduction, margin);
    products::multiply(x, y, form, takes_classes);
    products::transpose(x);
    subscripts::gather(x, i, j, count, drop, is_resolved);
    subscripts::scatter(x, i, j, count, value, is_resolved);
    subscripts::is_within(index, extent);
    subscripts::positions(mask, keeps_missing);
    tasks::perform(task, inputs);
    tasks::draw(seed, count, is_fine);
    tasks::seed_after(seed, words);
    values::make(x, element, dim, is_temporary);
    values::bare(x, element);
    values::inherit(result, x, inherited);
    values::has_device_class(x);
    values::is_plain(x);
    values::is_known_complete(x);
    values::hidden_value(x);
    values::is_unshared(name, frame);
    values::common_type(values);
    values::download(x);
    values::read_runs(x, offsets, length);
    values::synchronize(x, wait);
    values::checkpoint(values);
    values::end_top_level_call(is_interactive);
}

#[unsafe(no_mangle)]
extern "C" fn oclmatrix_entries() -> *const Entry {
    ENTRIES.as_ptr()
}
