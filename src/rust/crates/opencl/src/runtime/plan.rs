//! The launches that carry out a task. A plan is plain data, worked out without a driver.

use super::program::ProgramId;
use std::borrow::Cow;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The size of each buffer that the launches need among themselves.
    pub workspace: Vec<usize>,
    /// What the first of those starts with.
    pub table: Vec<u64>,
    pub launches: Vec<Launch>,
    /// After so many launches, a kernel may have declined the task; then this plan runs instead.
    pub fallback: Option<(usize, Box<Plan>)>,
    /// Of a scan. Every slice but the first starts from a carry, which its check looks at.
    pub slice_length: Option<usize>,
}

impl Plan {
    pub fn new(workspace: Vec<usize>, launches: Vec<Launch>) -> Self {
        Self { workspace, launches, ..Self::default() }
    }
}

impl From<Launch> for Plan {
    fn from(launch: Launch) -> Self {
        Self::new(Vec::new(), vec![launch])
    }
}

#[derive(Clone, Debug)]
pub struct Launch {
    /// Needed only where it is not the routine's own.
    pub program: Option<ProgramId>,
    pub kernel: &'static str,
    pub groups: usize,
    /// In the units of [`ops::Signature::work`].
    pub work: f64,
    pub args: Args,
}

impl Launch {
    pub fn new(kernel: &'static str, groups: usize, work: f64, args: Args) -> Self {
        Self { program: None, kernel, groups, work, args }
    }

    /// One work-item for each of `length` elements, in groups of `items`.
    pub fn over(kernel: &'static str, length: usize, items: usize, args: Args) -> Self {
        Self::new(kernel, length.div_ceil(items), 128.0 * length as f64, args)
    }
}

/// A kernel's arguments, under the names of its parameters and in any order.
pub type Args = Vec<(Cow<'static, str>, Arg)>;

/// Numbers take the type that the kernel declares.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arg {
    Input(usize),
    Output(usize),
    Workspace(usize),
    Size(usize),
    Signed(isize),
    /// An element, which may be NA.
    Number(f64),
}

impl From<usize> for Arg {
    fn from(size: usize) -> Self {
        Self::Size(size)
    }
}

impl From<bool> for Arg {
    fn from(flag: bool) -> Self {
        Self::Size(flag.into())
    }
}

/// Makes [`Args`] as a structure is made: `args![m, lda: height, a: Input(0); more]`, where `more`
/// is other arguments.
macro_rules! args {
    ($($name:ident $(: $value:expr)?),* $(,)? $(; $more:expr)?) => {{
        let args: $crate::runtime::Args = vec![$((
            stringify!($name).into(),
            $crate::runtime::Arg::from($crate::runtime::args!(@value $name $($value)?)),
        )),*];
        $(let args = Vec::from_iter(args.into_iter().chain($more));)?
        args
    }};
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
}
pub(crate) use args;
