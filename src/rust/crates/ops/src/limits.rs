//! The limits that `ulimit` and batch systems set on a process. Workers inherit them.

use std::io;

#[derive(Clone, Copy)]
pub enum Limit {
    AddressSpace,
    Data,
    FileSize,
}

impl Limit {
    /// In bytes, if it is set.
    #[cfg(unix)]
    pub fn get(self) -> Option<usize> {
        let resource = match self {
            Self::AddressSpace => libc::RLIMIT_AS,
            Self::Data => libc::RLIMIT_DATA,
            Self::FileSize => libc::RLIMIT_FSIZE,
        };
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the call fills a structure that is ours.
        unsafe { libc::getrlimit(resource, &mut limit) };
        (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
    }

    #[cfg(windows)]
    pub fn get(self) -> Option<usize> {
        None
    }
}

pub fn any_is_set() -> bool {
    [Limit::AddressSpace, Limit::Data, Limit::FileSize].iter().any(|limit| limit.get().is_some())
}

/// Writing past the limit would end the process with SIGXFSZ.
pub fn check_file_size(bytes: usize) -> io::Result<()> {
    match Limit::FileSize.get().filter(|&most| bytes > most) {
        Some(most) => Err(io::Error::other(format!("ulimit -f allows files of {most} bytes only"))),
        None => Ok(()),
    }
}
