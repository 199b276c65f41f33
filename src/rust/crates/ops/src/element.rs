//! The four element types, and R's NA in each.

crate::named! {
    pub enum Element {
        Logical = "logical",
        Integer = "integer",
        Float = "float",
        Double = "double",
    }
}

impl Element {
    pub fn size(self) -> usize {
        if self == Self::Double { 8 } else { 4 }
    }

    pub fn is_real(self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    /// The type in which arithmetic that needs fractions is done on such elements.
    pub fn real(self) -> Self {
        if self.is_real() { self } else { Self::Double }
    }

    /// The number as this type holds it.
    #[inline]
    pub fn round(self, number: f64) -> f64 {
        match self {
            Self::Logical if number.is_nan() => f64::NA,
            Self::Logical => f64::from(number != 0.0),
            _ => crate::with_scalar!(self, T => T::from_double(number).to_double()),
        }
    }

    /// Of a real type: its machine epsilon, its smallest normal number and its largest number.
    pub fn limits(self) -> [f64; 3] {
        crate::with_real!(self, T => [T::EPSILON, T::MIN_POSITIVE, T::MAX].map(T::to_double))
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

pub trait Real: Scalar + ndarray::NdFloat {}
impl Real for f32 {}
impl Real for f64 {}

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
