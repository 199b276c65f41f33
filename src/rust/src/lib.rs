//! The library that R loads. Its code is in `bridge`, which is built for size. This crate is built
//! for speed, since it decides the last pass of optimization, which vectorizes the host's loops.

use extendr_api::prelude::*;

extendr_module! {
    mod oclmatrix;
    use bridge;
}
