//! The user's settings, read from R's options and the environment at each call.

use crate::r::{self, OptionName};
use engine::{Error, ErrorKind, FallbackPolicy, Options, Result};
use extendr_api::prelude::*;
use ops::Splitting;
use std::ffi::CStr;
use std::sync::LazyLock;
use std::time::Duration;

const LEAST_MEMORY: f64 = (1 << 20) as f64;

/// `R CMD check` allows two.
static DEFAULT_THREADS: LazyLock<usize> = LazyLock::new(|| {
    let checking =
        variable("_R_CHECK_LIMIT_CORES_").is_some_and(|limit| !limit.eq_ignore_ascii_case("false"));
    let limit = variable("OMP_THREAD_LIMIT").and_then(|limit| limit.parse().ok());
    [checking.then_some(2), limit].into_iter().flatten().fold(ops::parallel::cores(), usize::min)
});

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

const NAMES: [&CStr; 8] = [
    c"oclmatrix.fallback",
    c"oclmatrix.verify",
    c"oclmatrix.timeout",
    c"oclmatrix.memory",
    c"oclmatrix.portable",
    c"oclmatrix.split",
    c"oclmatrix.threads",
    c"oclmatrix.background",
];

thread_local! {
    static SYMBOLS: (OptionName, [OptionName; NAMES.len()]) =
        (OptionName::new(c".Options"), NAMES.map(OptionName::new));
}

/// An option's name, and its value if it is set.
type Setting<'a> = (&'static CStr, Option<&'a Robj>);

fn read<T>(
    (name, value): Setting,
    expected: &str,
    parse: impl FnOnce(&Robj) -> Option<T>,
) -> Result<Option<T>> {
    let message = || format!("The option {} must be {expected}.", name.to_string_lossy());
    let refuse = || Error::new(ErrorKind::Argument, message());
    value.map(|value| parse(value).ok_or_else(refuse)).transpose()
}

fn at_least(least: f64) -> impl Fn(&Robj) -> Option<f64> {
    move |value| {
        value.as_real().or(value.as_integer().map(f64::from)).filter(|&number| number >= least)
    }
}

fn flag(setting: Setting) -> Result<Option<bool>> {
    read(setting, "TRUE or FALSE", Robj::as_bool)
}

fn fallback_policy(setting: Setting) -> Result<FallbackPolicy> {
    const CHOICES: &str = "\"warn\", \"quiet\" or \"error\"";
    let parse = |text: &str| match text.trim().to_ascii_lowercase().as_str() {
        "warn" => Some(FallbackPolicy::Warn),
        "quiet" => Some(FallbackPolicy::Quiet),
        "error" => Some(FallbackPolicy::Error),
        _ => None,
    };
    if let Some(chosen) = read(setting, CHOICES, |x| parse(r::text(x)?))? {
        return Ok(chosen);
    }
    let Some(text) = variable("OCLMATRIX_FALLBACK") else { return Ok(FallbackPolicy::Warn) };
    let message = || format!("OCLMATRIX_FALLBACK must be {CHOICES}.");
    parse(&text).ok_or_else(|| Error::new(ErrorKind::Argument, message()))
}

fn splitting(setting: Setting) -> Result<Splitting> {
    let parse = |value: &Robj| match r::text(value).map(str::to_ascii_lowercase).as_deref() {
        Some("mma.sync") => Some(Splitting::Sync),
        Some("wgmma") => Some(Splitting::Warpgroup),
        _ => value.as_bool().map(|splits| if splits { Splitting::Timed } else { Splitting::Off }),
    };
    let choices = "TRUE, FALSE, \"mma.sync\" or \"wgmma\"";
    Ok(read(setting, choices, parse)?.unwrap_or_default())
}

/// The engine's options, and the number of threads.
pub fn options() -> Result<(Options, usize)> {
    let values = SYMBOLS.with(|(list, names)| r::options(*list, names));
    let [fallback, verify, timeout, memory, portable, split, threads, background] =
        std::array::from_fn(|at| (NAMES[at], values[at].as_deref()));
    let seconds = read(timeout, "a number of seconds, at least 1", at_least(1.0))?;
    let duration = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let bytes = read(memory, "a number of bytes, at least 2^20", at_least(LEAST_MEMORY))?;
    let options = Options {
        fallback: fallback_policy(fallback)?,
        verify: flag(verify)?.unwrap_or_default(),
        timeout: seconds.map_or(Options::default().timeout, duration),
        memory: bytes.map(|bytes| bytes as usize),
        portable: flag(portable)?.unwrap_or_default(),
        splitting: splitting(split)?,
        background: flag(background)?,
    };
    let count = read(threads, "a number, at least 1", at_least(1.0))?;
    Ok((options, count.map_or(*DEFAULT_THREADS, |count| count.min(1024.0) as usize)))
}
