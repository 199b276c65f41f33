//! Matrix products. Each takes the first of these that suits it and that the device has:
//!
//! | Module | For |
//! |---|---|
//! | [`split`] | Large products on NVIDIA's tensor cores, where a [`timing`] shows a gain |
//! | [`gemv`] | Up to four vectors, on either side |
//! | [`tiled`] | All others |

pub mod epilogue;
mod gemv;
mod moduli;
pub mod restore_na;
mod split;
mod split_k;
mod tiled;
mod tiles;
pub mod timing;

use crate::runtime::{Compiler, Prepared};
use ops::Result;
use ops::gemm::Gemm;
#[cfg(test)]
pub use split::Split;
pub use tiled::{PROVISIONAL_SIDE, Submatrix, Tiled, prepare_provisional};

pub fn prepare(gemm: &Gemm, compiler: &mut dyn Compiler) -> Result<Prepared> {
    let splits = timing::worthwhile_splits(gemm, compiler)?;
    match split::prepare(gemm, splits, compiler)? {
        Some(prepared) => Ok(prepared),
        None if gemv::suits(gemm, compiler.hardware()) => gemv::prepare(gemm, compiler),
        None => tiled::prepare(gemm, compiler),
    }
}
