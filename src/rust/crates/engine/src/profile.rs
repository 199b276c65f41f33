//! Counts of what ran where.

use crate::Engine;
use crate::error::{Failure, Result};
use std::collections::BTreeMap;

/// Running totals; a stretch of work is the difference of two.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub builds: u64,
    pub bytes_up: u64,
    pub bytes_down: u64,
    /// Of private copies of R's vectors.
    pub bytes_copied: u64,
    pub fallbacks: u64,
    /// By what was done on the host and why, counted only while profiling.
    pub host: BTreeMap<(String, String), HostWork>,
    /// Launches and seconds by device and kernel, counted only while profiling.
    pub kernels: BTreeMap<(String, String), (u64, f64)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct HostWork {
    pub times: u64,
    pub bytes: u64,
    pub seconds: f64,
}

impl Profile {
    pub(crate) fn count(&mut self, device: &str, kernel: String, launches: u64, seconds: f64) {
        let totals = self.kernels.entry((device.into(), kernel)).or_default();
        *totals = (totals.0 + launches, totals.1 + seconds);
    }
}

impl Engine {
    /// Starts or stops a profile; profiles may be nested.
    pub fn set_profiling(&mut self, on: bool) {
        self.profiling = if on { self.profiling + 1 } else { self.profiling.saturating_sub(1) };
    }

    pub fn is_profiling(&self) -> bool {
        self.profiling > 0
    }

    /// Counts work that has left the device.
    pub fn count_fallback(&mut self, call: &str, reason: &str, bytes: usize, seconds: f64) {
        self.profile.fallbacks += 1;
        self.count_host_work(call, reason, bytes, seconds);
    }

    pub fn count_host_work(&mut self, call: &str, reason: &str, bytes: usize, seconds: f64) {
        if self.profiling > 0 {
            let total = self.profile.host.entry((call.into(), reason.into())).or_default();
            total.times += 1;
            total.bytes += bytes as u64;
            total.seconds += seconds;
        }
    }

    /// Counts a task, or a function of base R's, as one launch on the host.
    pub fn count_on_host(&mut self, kernel: &str, seconds: f64) {
        if self.profiling > 0 {
            self.profile.count("host", kernel.into(), 1, seconds);
        }
    }

    /// Waits for queued work, and gives the totals so far.
    pub fn profile(&mut self) -> Result<&Profile> {
        self.resilient(|engine| {
            for slot in engine.open_slots() {
                let device = engine.slot(slot).info.name.clone();
                for time in engine.connect(slot)?.device.take_times().map_err(Failure::of(slot))? {
                    engine.profile.count(&device, time.kernel, time.launches, time.seconds);
                }
            }
            Ok(())
        })?;
        Ok(&self.profile)
    }
}
