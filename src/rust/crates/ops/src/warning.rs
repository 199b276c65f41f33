//! What base R warns of while it computes.

use serde::{Deserialize, Serialize};

crate::named! {
    /// Each is named by base R's message.
    pub enum Warning {
        Nan = "NaNs produced",
        Overflow = "NAs produced by integer overflow",
        BeyondInteger = "NAs introduced by coercion to integer range",
        NoMinimum = "no non-missing arguments to min; returning Inf",
        NoMaximum = "no non-missing arguments to max; returning -Inf",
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
