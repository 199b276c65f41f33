//! Counts of what ran where.

use ops::KernelTime;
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
    /// Whether a profile is being taken.
    pub is_on: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct HostWork {
    pub times: u64,
    pub bytes: u64,
    pub seconds: f64,
}

impl Profile {
    pub(crate) fn count(&mut self, device: &str, time: KernelTime) {
        let (launches, seconds) = self.kernels.entry((device.into(), time.kernel)).or_default();
        *launches += time.launches;
        *seconds += time.seconds;
    }

    /// Counts work that has left the device.
    pub fn count_fallback(&mut self, call: &str, reason: &str, bytes: usize, seconds: f64) {
        self.fallbacks += 1;
        self.count_host_work(call, reason, bytes, seconds);
    }

    pub fn count_host_work(&mut self, call: &str, reason: &str, bytes: usize, seconds: f64) {
        if self.is_on {
            let total = self.host.entry((call.into(), reason.into())).or_default();
            total.times += 1;
            total.bytes += bytes as u64;
            total.seconds += seconds;
        }
    }

    /// Counts a task, or a function of base R's, as one launch on the host.
    pub fn count_on_host(&mut self, kernel: impl std::fmt::Display, seconds: f64) {
        if self.is_on {
            self.count("host", KernelTime { kernel: kernel.to_string(), launches: 1, seconds });
        }
    }
}
