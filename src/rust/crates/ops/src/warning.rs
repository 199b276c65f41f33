//! What base R warns of while it computes.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    Nan,
    Overflow,
    BeyondInteger,
    NoMinimum,
    NoMaximum,
}

impl Warning {
    /// In base R's words.
    pub fn message(self) -> &'static str {
        match self {
            Self::Nan => "NaNs produced",
            Self::Overflow => "NAs produced by integer overflow",
            Self::BeyondInteger => "NAs introduced by coercion to integer range",
            Self::NoMinimum => "no non-missing arguments to min; returning Inf",
            Self::NoMaximum => "no non-missing arguments to max; returning -Inf",
        }
    }
}

/// Which steps of a map have met something to warn of: a bit for each, by its index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WarningFlags(pub u64);

impl WarningFlags {
    /// The first step has no operand and so never warns; its bit is the sink's.
    pub const SINK: usize = 0;

    pub fn raise_if(&mut self, holds: bool, bit: usize) {
        self.0 |= u64::from(holds) << bit;
    }

    pub fn has(self, bit: usize) -> bool {
        (self.0 >> bit) & 1 == 1
    }
}
