//! Samples results and has the host judge them.

use crate::oracle;
use crate::pool::Buffer;
use crate::queue::Queue;
use ops::{Result, Task};
use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

/// The share of the device's busy time that random probes may take.
const SHARE: f64 = 0.01;
/// Tasks up to this much work are checked whole.
const SMALL_WORK: f64 = 4e6;
/// A sample's rows and columns.
const SIDE: usize = 8;
/// What a probe costs beyond its elements, and for each byte.
const FIXED_SECONDS: f64 = 5e-4;
const BYTE_SECONDS: f64 = 4e-9;

pub struct Probes {
    /// Each program's size classes that have been probed.
    seen: HashSet<(u64, Vec<u32>)>,
    credit_seconds: f64,
    random: fastrand::Rng,
}

impl Probes {
    pub fn new() -> Self {
        Self { seen: HashSet::new(), credit_seconds: 0.0, random: fastrand::Rng::new() }
    }

    pub fn earn(&mut self, busy: Duration) {
        self.credit_seconds += SHARE * busy.as_secs_f64();
    }

    /// Whether this is the first task of its size class for a program. Classes are a factor of
    /// four apart in the length of any input or of the output.
    pub fn is_first(&mut self, program: u64, task: &Task) -> bool {
        let lengths =
            task.inputs().into_iter().map(|(_, length)| length).chain([task.output_length()]);
        self.seen.insert((program, lengths.map(|length| length.ilog2() / 2).collect()))
    }

    /// Checks the last corner, where edges go wrong, and a place at random.
    pub fn inspect(&mut self, queue: &mut Queue, task: &Task, buffers: &[&Buffer]) -> Result<()> {
        let (rows, cols) = task.output_shape();
        if task.work() <= SMALL_WORK {
            return check(queue, task, 0..rows, 0..cols, buffers);
        }
        let (down, across) = self.sample(task);
        check(queue, task, rows - down.len()..rows, cols - across.len()..cols, buffers)?;
        check(queue, task, down, across, buffers)
    }

    /// Checks a place at random, now and then, as the credit allows.
    pub fn spot(&mut self, queue: &mut Queue, task: &Task, buffers: &[&Buffer]) -> Result<()> {
        if self.credit_seconds < FIXED_SECONDS || self.random.u8(..4) != 0 {
            return Ok(());
        }
        let (down, across) = self.sample(task);
        let bytes: usize =
            task.part(down.clone(), across.clone()).1.iter().map(|window| window.bytes()).sum();
        if self.credit_seconds < FIXED_SECONDS + BYTE_SECONDS * bytes as f64 {
            return Ok(());
        }
        queue.finish()?;
        let start = Instant::now();
        check(queue, task, down, across, buffers)?;
        self.credit_seconds -= start.elapsed().as_secs_f64().max(FIXED_SECONDS);
        Ok(())
    }

    fn sample(&mut self, task: &Task) -> (Range<usize>, Range<usize>) {
        let (rows, cols) = task.output_shape();
        let side = match task {
            // Each row and column of the sample brings a whole line of an operand along.
            Task::Product(product) | Task::RestoreNa(product) => {
                ((1 << 16) / product.k).clamp(1, SIDE)
            }
            _ => SIDE,
        };
        let mut pick = |extent: usize| {
            let start = self.random.usize(..=extent.saturating_sub(side));
            start..extent.min(start + side)
        };
        (pick(rows), pick(cols))
    }
}

/// `buffers` are the task's inputs and then its output.
fn check(
    queue: &mut Queue,
    task: &Task,
    rows: Range<usize>,
    cols: Range<usize>,
    buffers: &[&Buffer],
) -> Result<()> {
    let (part, windows) = task.part(rows, cols);
    let read = |(buffer, window): (&&Buffer, _)| queue.read_window(buffer, window);
    let blocks = buffers.iter().zip(&windows).map(read).collect::<Result<Vec<_>>>()?;
    let (output, inputs) = blocks.split_last().expect("a task has an output");
    oracle::judge(&part, inputs, output)
}
