//! The bridge to R. An entry point never raises an R error: it returns its value, or an outcome
//! that `native()` in `R/conditions.R` turns into warnings, an error or the value.

// R's objects are only ever passed by pointer.
#![allow(improper_ctypes)]

mod attributes;
mod copies;
mod decode;
mod devices;
mod entries;
mod holder;
mod kernels;
mod maps;
mod operand;
mod options;
mod products;
mod promotion;
mod r;
mod readers;
mod reserve;
mod session;
mod subscripts;
mod tasks;
mod values;

use extendr_api::prelude::*;

extendr_module! {
    mod bridge;
    use devices;
    use kernels;
    use maps;
    use session;
    use values;
}
