//! The four element types, and R's NA in each.

use serde::{Deserialize, Serialize};
use std::ops::{Add, Mul};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Element {
    Logical,
    Integer,
    Float,
    Double,
}

impl Element {
    pub const ALL: [Self; 4] = [Self::Logical, Self::Integer, Self::Float, Self::Double];

    pub fn size(self) -> usize {
        if self == Self::Double { 8 } else { 4 }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Logical => "logical",
            Self::Integer => "integer",
            Self::Float => "float",
            Self::Double => "double",
        }
    }

    pub fn is_real(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }
}

/// Evaluates `$body` with `$T` naming the [`Scalar`] that stores `$element`.
#[macro_export]
macro_rules! with_scalar {
    ($element:expr, $T:ident => $body:expr) => {
        if $element.is_real() {
            $crate::with_real!($element, $T => $body)
        } else {
            type $T = i32;
            $body
        }
    };
}

/// Evaluates `$body` with `$T` naming the [`Real`] that stores a float or double `$element`.
#[macro_export]
macro_rules! with_real {
    ($element:expr, $T:ident => $body:expr) => {
        if $element == $crate::Element::Float {
            type $T = f32;
            $body
        } else {
            type $T = f64;
            $body
        }
    };
}

/// A Rust type that stores elements. A double holds each of them exactly.
pub trait Scalar: bytemuck::Pod + PartialOrd + Send + Sync {
    const NA: Self;
    fn is_na(self) -> bool;
    fn to_double(self) -> f64;
    fn from_double(value: f64) -> Self;
}

pub trait Real: Scalar + Add<Output = Self> + Mul<Output = Self> {
    const EPSILON: f64;
    const SMALLEST: f64;
    const LARGEST: f64;
}

impl Scalar for f64 {
    const NA: Self = f64::from_bits(0x7FF8_0000_0000_07A2);

    /// R's own test: any NaN with 1954 in its low word.
    #[inline]
    fn is_na(self) -> bool {
        self.to_bits() & 0x7FF0_0000_FFFF_FFFF == 0x7FF0_0000_0000_07A2
    }

    #[inline]
    fn to_double(self) -> f64 {
        self
    }

    #[inline]
    fn from_double(value: f64) -> Self {
        value
    }
}

impl Scalar for f32 {
    /// Rounding to float drops the low word of R's NA, so floats have an NA of their own.
    const NA: Self = f32::from_bits(0x7FC0_07A2);

    #[inline]
    fn is_na(self) -> bool {
        self.to_bits() & 0x7FBF_FFFF == 0x7F80_07A2
    }

    #[inline]
    fn to_double(self) -> f64 {
        if self.is_na() { f64::NA } else { self.into() }
    }

    #[inline]
    fn from_double(value: f64) -> Self {
        if value.is_na() { Self::NA } else { value as f32 }
    }
}

impl Scalar for i32 {
    const NA: Self = i32::MIN;

    #[inline]
    fn is_na(self) -> bool {
        self == Self::NA
    }

    #[inline]
    fn to_double(self) -> f64 {
        if self.is_na() { f64::NA } else { self.into() }
    }

    #[inline]
    fn from_double(value: f64) -> Self {
        if value.abs() < 2_147_483_648.0 { value as i32 } else { Self::NA }
    }
}

impl Real for f64 {
    const EPSILON: f64 = f64::EPSILON;
    const SMALLEST: f64 = f64::MIN_POSITIVE;
    const LARGEST: f64 = f64::MAX;
}

impl Real for f32 {
    const EPSILON: f64 = f32::EPSILON as f64;
    const SMALLEST: f64 = f32::MIN_POSITIVE as f64;
    const LARGEST: f64 = f32::MAX as f64;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn na_and_nan_stay_apart_in_every_type() {
        let signalling_na = f64::from_bits(0x7FF0_0000_0000_07A2);
        assert!(f32::from_double(signalling_na).to_double().is_na());
        assert!(i32::NA.to_double().is_na());
        let nan = f32::from_double(f64::NAN).to_double();
        assert!(nan.is_nan() && !nan.is_na());
        assert!(!f64::INFINITY.is_na() && !f32::INFINITY.is_na());
    }
}
