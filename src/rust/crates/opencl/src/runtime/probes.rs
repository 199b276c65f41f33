//! Decides when results are checked.

use super::execution::Execution;
use super::queue::Queue;
use ops::check::Occasion;
use ops::{Result, Signature};
use std::collections::HashSet;
use std::time::Duration;

/// The share of the device's busy time that spot checks may take.
const SHARE: f64 = 0.01;
/// What a check costs beyond its elements, and for each byte.
const FIXED_SECONDS: f64 = 1e-3;
const BYTE_SECONDS: f64 = 4e-9;

#[derive(Default)]
pub struct Probes {
    /// The size classes in which each program has been probed.
    seen: HashSet<u64>,
    credit_seconds: f64,
}

impl Probes {
    pub fn earn(&mut self, busy: Duration) {
        self.credit_seconds += SHARE * busy.as_secs_f64();
    }

    /// Whether a task is the first of its size class for a program. Classes are a factor of four
    /// apart in the length of any input or output.
    pub fn is_first(&mut self, program: u64, signature: &Signature) -> bool {
        let arrays = signature.inputs.iter().chain(&signature.outputs);
        let classes = arrays.map(|array| u64::from(array.length().ilog2() / 2));
        self.seen.insert(classes.fold(program, |key, class| key.rotate_left(5) ^ class))
    }

    /// Checks a task now and then, as the credit allows.
    pub fn spot_check(&mut self, execution: &Execution, queue: &mut Queue) -> Result<()> {
        if self.credit_seconds >= FIXED_SECONDS && fastrand::u8(..4) == 0 {
            let bytes = ((self.credit_seconds - FIXED_SECONDS) / BYTE_SECONDS) as usize;
            let time = execution.check(queue, Occasion::SpotCheck { bytes }, Vec::new())?.time;
            self.credit_seconds -= time.map_or(0.0, |time| time.as_secs_f64().max(FIXED_SECONDS));
        }
        Ok(())
    }
}
