//! The ways to run each task. Everything here is plain data, worked out without a driver.

mod distances;
mod eigen;
mod factor;
mod fused;
mod lines;
mod mapped;
mod moduli;
mod render;
mod simple;
mod split;
mod thin;
mod tiled;
mod tuning;

use crate::program::Program;
use ops::{DeviceInfo, Element, Product, Scalar, Task};
pub use split::Split;
pub use tiled::Tiled;
pub use tuning::{Measurements, Toolbox};

/// Every task has a routine for groups of this size.
pub const SMALLEST_GROUP: usize = 64;

/// One program, and how tasks map onto its kernels.
pub trait Routine {
    fn program(&self) -> Program;

    /// For each product routine that this one builds on, the candidates.
    fn helpers(&self, _toolbox: &Toolbox) -> Vec<Vec<Tiled>> {
        Vec::new()
    }

    /// Takes those candidates that have passed the gate.
    fn adopt(&mut self, _helpers: Vec<Tiled>) {}

    /// Depends only on its arguments, so a task that is run again gives the same bits.
    fn plan(&self, task: &Task, device: &DeviceInfo) -> Plan;

    /// For a reduction, the same launches over only the first `depth` elements of each line.
    fn shortened(&self, _task: &Task, _depth: usize, _device: &DeviceInfo) -> Option<Plan> {
        None
    }

    /// For a scan, the places in each slice. Every slice but the first starts from a carry.
    fn slice_depth(&self, _task: &Task, _device: &DeviceInfo) -> Option<usize> {
        None
    }

    /// Small tasks that reach every kernel of the program, and its edge cases.
    fn trials(&self) -> Vec<(Task, Plan)>;
}

#[derive(Debug, Default)]
pub struct Plan {
    /// The size of each buffer that the launches need among themselves.
    pub workspace: Vec<usize>,
    pub launches: Vec<Launch>,
    /// After so many launches, a kernel may have declined the task; then this plan runs instead.
    pub detour: Option<(usize, Box<Plan>)>,
}

#[derive(Debug)]
pub struct Launch {
    /// 0 for the routine's own program, and from 1 its helpers'.
    pub program: usize,
    pub kernel: &'static str,
    pub groups: usize,
    /// In the units of [`Task::work`].
    pub work: f64,
    /// Those that follow the prelude's `LAUNCH`.
    pub args: Vec<Arg>,
}

#[derive(Clone, Copy, Debug)]
pub enum Arg {
    Input(usize),
    Output,
    Workspace(usize),
    Uint(usize),
    Ulong(usize),
    /// The word of the ledger at which the task's alerts start.
    Alerts,
}

impl Arg {
    /// The bits of a number in the given type.
    fn number(element: Element, number: f64) -> Self {
        match element {
            Element::Double => Self::Ulong(number.to_bits() as usize),
            Element::Float => Self::Uint(f32::from_double(number).to_bits() as usize),
            _ => Self::Uint(i32::from_double(number) as u32 as usize),
        }
    }
}

impl Launch {
    /// One work-item for each of `length` elements.
    fn over(kernel: &'static str, length: usize, items: usize, args: Vec<Arg>) -> Self {
        Self {
            program: 0,
            kernel,
            groups: length.div_ceil(items),
            work: 128.0 * length as f64,
            args,
        }
    }
}

impl Plan {
    fn new(workspace: Vec<usize>, launches: Vec<Launch>) -> Self {
        Self { workspace, launches, detour: None }
    }

    /// A product in `slices` slices: `compute` fills the buffer it is given with one result for
    /// each, and `slices.cl` adds them.
    fn in_slices(
        product: &Product,
        slices: usize,
        items: usize,
        compute: impl FnOnce(Arg) -> Vec<Launch>,
    ) -> Self {
        if slices == 1 {
            return Self::new(Vec::new(), compute(Arg::Output));
        }
        let length = product.m * product.n;
        let mut launches = compute(Arg::Workspace(0));
        let args = vec![Arg::Uint(length), Arg::Uint(slices), Arg::Workspace(0), Arg::Output];
        launches.push(Launch::over("sum_slices", length, items, args));
        Self::new(vec![slices * length * product.element.size()], launches)
    }
}

/// The most slices whose results fit in the workspace, a sixty-fourth of the device's memory.
fn most_slices(product: &Product, device: &DeviceInfo) -> usize {
    let workspace = (device.memory / 64).min(device.max_buffer).min(128 << 20);
    (workspace / (product.m * product.n * product.element.size())).max(1)
}

/// The routines that can do `task`, the fastest first. The gate decides which of them may.
pub fn candidates(task: &Task, toolbox: &Toolbox) -> Vec<Box<dyn Routine>> {
    let device = &toolbox.device;
    fn in_both_sizes<R: Routine + 'static>(routine: impl Fn(usize) -> R) -> Vec<Box<dyn Routine>> {
        vec![Box::new(routine(256)), Box::new(routine(SMALLEST_GROUP))]
    }
    match task {
        Task::Product(product)
            if thin::suits(product, toolbox.has_tensor_cores(product.element)) =>
        {
            in_both_sizes(|items| thin::Thin::new(product, items))
        }
        Task::Product(product) => {
            Tiled::ranked(product, toolbox).into_iter().map(|tiled| Box::new(tiled) as _).collect()
        }
        Task::Fused(task) => fused::candidates(task, toolbox),
        &Task::Factor(like) if like.is_spectral() => {
            in_both_sizes(|items| eigen::Eigen { like, items })
        }
        Task::Factor(like) => in_both_sizes(|items| factor::Factoring::new(like, items, device)),
        &Task::Distances(like) => in_both_sizes(|items| distances::Measuring { like, items }),
        Task::Map(map) => in_both_sizes(|items| mapped::Mapped::new(map, items, device)),
        _ => in_both_sizes(|items| simple::Simple { like: task.clone(), items }),
    }
}

fn product_of(task: &Task) -> &Product {
    match task {
        Task::Product(product) => product,
        _ => unreachable!("only products are given to a product's routines"),
    }
}
