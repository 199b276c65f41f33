//! Keys: unsigned integers whose order is the one that a sort asks for. `keys.cl` has the same.

use super::{Outcome, Sort};
use crate::{Element, Scalar};

impl Sort {
    fn largest_key(&self) -> u64 {
        u64::MAX >> (64 - 8 * self.element.size())
    }

    pub(super) fn missing_key(&self) -> u64 {
        if self.missing_first { 0 } else { self.largest_key() }
    }

    fn sign_bit(&self) -> u64 {
        self.largest_key() / 2 + 1
    }

    #[inline(always)]
    pub(super) fn key(&self, x: f64) -> u64 {
        let (all, sign) = (self.largest_key(), self.sign_bit());
        if x.is_nan() {
            let is_apart = self.gives == Outcome::FirstEqual && !x.is_na();
            return self.missing_key() - u64::from(is_apart);
        }
        // Minus zero ties with zero, but is not lost from among the values.
        let x = if self.gives == Outcome::Values { x } else { x + 0.0 };
        let of_real = |bits: u64| if bits & sign == 0 { bits | sign } else { bits ^ all };
        let key = match self.element {
            Element::Double => of_real(x.to_bits()),
            Element::Float => of_real((x as f32).to_bits().into()),
            _ => u64::from(x as i32 as u32) ^ sign,
        };
        (if self.decreasing { key ^ all } else { key - 1 }) + u64::from(self.missing_first)
    }

    #[inline(always)]
    pub(super) fn value(&self, key: u64) -> f64 {
        let (all, sign) = (self.largest_key(), self.sign_bit());
        if key == all {
            return f64::NA;
        }
        let key = if self.decreasing { key ^ all } else { key + 1 };
        let bits = if key & sign == 0 { key ^ all } else { key ^ sign };
        match self.element {
            Element::Double => f64::from_bits(bits),
            Element::Float => f32::from_bits(bits as u32).into(),
            _ => ((key ^ sign) as i32).into(),
        }
    }
}
