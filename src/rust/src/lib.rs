//! The bridge to R. An entry point never raises an R error: it returns its value, or a list that
//! `native()` in `R/conditions.R` turns into warnings, an error or the value.

// R's objects are only ever passed by pointer.
#![allow(improper_ctypes)]

mod devices;
mod factors;
mod holder;

mod kernels;
mod maps;
mod matrices;
mod object;
mod operate;
mod options;
mod products;
mod r;
mod readers;
mod reserve;
mod session;
mod subscripts;

use extendr_api::prelude::*;

extendr_module! {
    mod oclmatrix;
    use devices;
    use factors;
    use kernels;
    use maps;
    use matrices;

    use session;

}
