//! The user's settings, read from R's options and the environment at each call.

use crate::r;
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

/// An option's name, and its symbol, which is looked up once.
type Name = (&'static CStr, r::OptionName);

macro_rules! name {
    ($name:literal) => {{
        thread_local!(static SYMBOL: r::OptionName = r::OptionName::new($name));
        ($name, SYMBOL.with(|symbol| *symbol))
    }};
}

fn read<T>(
    (name, symbol): Name,
    expected: &str,
    parse: impl FnOnce(&Robj) -> Option<T>,
) -> Result<Option<T>> {
    let message = || format!("The option {} must be {expected}.", name.to_string_lossy());
    let refuse = || Error::new(ErrorKind::Argument, message());
    symbol.value().map(|value| parse(&value).ok_or_else(refuse)).transpose()
}

fn at_least(least: f64) -> impl Fn(&Robj) -> Option<f64> {
    move |value| {
        value.as_real().or(value.as_integer().map(f64::from)).filter(|&number| number >= least)
    }
}

fn flag(name: Name) -> Result<bool> {
    Ok(read(name, "TRUE or FALSE", Robj::as_bool)?.unwrap_or_default())
}

fn fallback() -> Result<FallbackPolicy> {
    const CHOICES: &str = "\"warn\", \"quiet\" or \"error\"";
    let parse = |text: &str| match text.trim().to_ascii_lowercase().as_str() {
        "warn" => Some(FallbackPolicy::Warn),
        "quiet" => Some(FallbackPolicy::Quiet),
        "error" => Some(FallbackPolicy::Error),
        _ => None,
    };
    if let Some(chosen) = read(name!(c"oclmatrix.fallback"), CHOICES, |x| parse(r::text(x)?))? {
        return Ok(chosen);
    }
    let Some(text) = variable("OCLMATRIX_FALLBACK") else { return Ok(FallbackPolicy::Warn) };
    let message = || format!("OCLMATRIX_FALLBACK must be {CHOICES}.");
    parse(&text).ok_or_else(|| Error::new(ErrorKind::Argument, message()))
}

fn splitting() -> Result<Splitting> {
    let parse = |value: &Robj| match r::text(value).map(str::to_ascii_lowercase).as_deref() {
        Some("mma.sync") => Some(Splitting::Sync),
        Some("wgmma") => Some(Splitting::Warpgroup),
        _ => value.as_bool().map(|splits| if splits { Splitting::Timed } else { Splitting::Off }),
    };
    let choices = "TRUE, FALSE, \"mma.sync\" or \"wgmma\"";
    Ok(read(name!(c"oclmatrix.split"), choices, parse)?.unwrap_or_default())
}

pub fn options() -> Result<Options> {
    let seconds =
        read(name!(c"oclmatrix.timeout"), "a number of seconds, at least 1", at_least(1.0))?;
    let duration = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let expected = "a number of bytes, at least 2^20";
    let bytes = read(name!(c"oclmatrix.memory"), expected, at_least(LEAST_MEMORY))?;
    Ok(Options {
        fallback: fallback()?,
        verify: flag(name!(c"oclmatrix.verify"))?,
        timeout: seconds.map_or(Options::default().timeout, duration),
        memory: bytes.map(|bytes| bytes as usize),
        portable: flag(name!(c"oclmatrix.portable"))?,
        splitting: splitting()?,
    })
}

pub fn threads() -> Result<usize> {
    let count = read(name!(c"oclmatrix.threads"), "a number, at least 1", at_least(1.0))?;
    Ok(count.map_or(*DEFAULT_THREADS, |count| count.min(1024.0) as usize))
}
