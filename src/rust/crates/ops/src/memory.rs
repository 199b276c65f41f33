//! How much memory the host has, and sizes in words that people read.

use crate::limits::Limit;
use crate::{Cause, Fault, Result};
use std::fs::read_to_string;

/// Asking costs about as much as touching a megabyte, so smaller requests are checked only under
/// a limit.
const CHECKED_BYTES: usize = 64 << 20;
pub const HUGE_PAGE: usize = 2 << 20;

/// What is left under a limit on the process, for the small allocations that cannot be refused.
const MARGIN_BYTES: usize = 64 << 20;
/// Each limit on a process's memory, and the field of /proc/self/status that counts against it.
const PROCESS_LIMITS: [(Limit, &str); 2] =
    [(Limit::AddressSpace, "VmSize:"), (Limit::Data, "VmData:")];

/// The machine's memory, or what its container or `ulimit` allows.
pub fn total() -> usize {
    let limits = PROCESS_LIMITS.map(|(limit, _)| limit.get());
    limits.into_iter().chain([container_limit()]).flatten().fold(installed(), usize::min)
}

#[cfg(unix)]
fn installed() -> usize {
    // SAFETY: sysconf only reads settings.
    unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE)) as usize }
}

#[cfg(windows)]
fn installed() -> usize {
    use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
    // SAFETY: zeros are valid numbers, and the call fills a structure that has its length set.
    unsafe {
        let mut status =
            MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..std::mem::zeroed() };
        GlobalMemoryStatusEx(&mut status);
        status.ullTotalPhys as usize
    }
}

/// What can still be taken. Linux grants more than it has, and then kills the process.
pub fn available() -> usize {
    let machine = || {
        let table = read_to_string("/proc/meminfo").ok()?;
        Some((field(&table, "MemAvailable:")? + field(&table, "SwapFree:")?) << 10)
    };
    let container = || {
        let limit = container_limit()?;
        let used = field(&read_to_string("/sys/fs/cgroup/memory.stat").ok()?, "anon ")?;
        Some(limit.saturating_sub(used))
    };
    let limits = [container(), left_to_the_process()].into_iter().flatten();
    limits.fold(machine().unwrap_or_else(total), usize::min)
}

fn left_to_the_process() -> Option<usize> {
    let left = |(limit, label): (Limit, &str)| {
        let limit = limit.get()?;
        let used = field(&read_to_string("/proc/self/status").ok()?, label)? << 10;
        Some(limit.saturating_sub(used + MARGIN_BYTES))
    };
    PROCESS_LIMITS.into_iter().filter_map(left).min()
}

fn container_limit() -> Option<usize> {
    read_to_string("/sys/fs/cgroup/memory.max").ok()?.trim().parse().ok()
}

fn field(table: &str, label: &str) -> Option<usize> {
    let rest = table.lines().find_map(|line| line.strip_prefix(label))?;
    rest.split_whitespace().next()?.parse().ok()
}

pub fn check_room(bytes: usize) -> Result<()> {
    let room = match bytes {
        CHECKED_BYTES.. => Some(available()),
        HUGE_PAGE.. => left_to_the_process(),
        _ => None,
    };
    if room.is_some_and(|room| bytes > room) { Err(no_room(bytes)) } else { Ok(()) }
}

pub(crate) fn no_room(bytes: usize) -> Fault {
    let (wanted, free) = (describe(bytes), describe(available()));
    Fault::new(Cause::OutOfMemory, format!("{wanted} is needed and the host has {free} free"))
}

/// Asks for huge pages, which take 512 times fewer page faults, and gives the part that has them.
pub fn in_huge_pages(memory: &mut [u8]) -> &mut [u8] {
    let start = memory.as_ptr().align_offset(HUGE_PAGE).min(memory.len());
    let bytes = (memory.len() - start) / HUGE_PAGE * HUGE_PAGE;
    let pages = &mut memory[start..start + bytes];
    #[cfg(target_os = "linux")]
    if bytes > 0 {
        // SAFETY: the range is ours, and the advice changes no byte of it.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), bytes, libc::MADV_HUGEPAGE) };
    }
    pages
}

/// Readies new memory for filling, which page faults would dominate: threads that take whole pages
/// do not wait for each other. It may write zeros.
pub fn make_resident(memory: &mut [u8]) {
    crate::parallel::for_each(in_huge_pages(memory).chunks_mut(HUGE_PAGE), |page| {
        page.iter_mut().step_by(4096).for_each(|byte| *byte = 0);
    });
}

pub fn describe(bytes: usize) -> String {
    const UNITS: [&str; 7] = ["bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = bytes.max(1).ilog2() / 10;
    let amount = bytes as f64 / 1024_f64.powi(power as i32);
    format!("{} {}", (amount * 10.0).round() / 10.0, UNITS[power as usize])
}
