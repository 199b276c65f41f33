//! Samples results and has the host judge them.

use crate::gate::Kernels;
use crate::pages::Pages;
use crate::pool::Buffer;
use crate::queue::Queue;
use crate::routines::Routine;
use crate::trials::Data;
use crate::{estimate, oracle, residuals};
use ops::{Factor, Fused, Map, Margin, Method, Result, Sink, Task, Window};
use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

/// The share of the device's busy time that random probes may take.
const SHARE: f64 = 0.01;
/// Tasks up to this much work are checked whole.
const SMALL_WORK: f64 = 4e6;
/// A sample's rows and columns.
const SIDE: usize = 8;
/// The places of a map that are checked whole, and the elements that are read at a time.
const PAGE: usize = 1024;
/// Those of a task that is read whole.
const LARGE_PAGE: usize = 1 << 16;
/// What a probe costs beyond its elements, and for each byte.
const FIXED_SECONDS: f64 = 1e-3;
const BYTE_SECONDS: f64 = 4e-9;

/// A task that has just been queued.
pub struct Subject<'a> {
    pub task: &'a Task,
    pub routine: &'a dyn Routine,
    pub kernels: &'a Kernels,
    /// Its inputs, and then its output.
    pub buffers: &'a [&'a Buffer],
}

pub struct Probes {
    /// The size classes in which each program has been probed.
    seen: HashSet<u64>,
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
        self.seen.insert(
            lengths.fold(program, |key, length| key.rotate_left(5) ^ u64::from(length.ilog2() / 2)),
        )
    }

    /// Checks the last corner, where edges go wrong, and a place at random.
    pub fn inspect(&mut self, queue: &mut Queue, subject: &Subject) -> Result<()> {
        let (rows, cols) = extent(subject.task);
        let is_small = match subject.task {
            Task::Map(map) => map.places() <= PAGE,
            task => task.work() <= SMALL_WORK,
        };
        if is_small {
            return subject.check(queue, &[(0..rows, 0..cols)]);
        }
        let (down, across) = self.sample(subject.task);
        if is_read_whole(subject.task) {
            return subject.check(queue, &[(down, across)]);
        }
        let corner = (rows - down.len()..rows, cols - across.len()..cols);
        let seams = self.seams(queue, subject);
        subject.check(queue, &Vec::from_iter([corner, (down, across)].into_iter().chain(seams)))
    }

    /// Checks a place at random, now and then, as the credit allows.
    pub fn spot(&mut self, queue: &mut Queue, subject: &Subject) -> Result<()> {
        if self.credit_seconds < FIXED_SECONDS || self.random.u8(..4) != 0 {
            return Ok(());
        }
        let (down, across) = self.sample(subject.task);
        let windows = subject.task.part(down.clone(), across.clone()).map(|(_, windows)| windows);
        let bytes = match is_read_whole(subject.task) {
            true => subject.task.output_bytes(),
            false => windows.iter().flatten().map(Window::bytes).sum(),
        };
        if self.credit_seconds < FIXED_SECONDS + BYTE_SECONDS * bytes as f64 {
            return Ok(());
        }
        queue.finish()?;
        let start = Instant::now();
        let seams = self.seams(queue, subject);
        subject.check(queue, &Vec::from_iter([(down, across)].into_iter().chain(seams)))?;
        self.credit_seconds -= start.elapsed().as_secs_f64().max(FIXED_SECONDS);
        Ok(())
    }

    /// A scan is judged by its own earlier results, which leaves two kinds of error to be sought:
    /// one that shows only at the very start, and a wrong carry at the start of a later slice.
    fn seams(&mut self, queue: &Queue, subject: &Subject) -> Vec<(Range<usize>, Range<usize>)> {
        let Some(depth) = subject.routine.slice_depth(subject.task, &queue.context.info) else {
            return Vec::new();
        };
        let later = self.random.choice(1..subject.task.output_length().div_ceil(depth));
        Vec::from_iter(
            [0].into_iter().chain(later).map(|slice| (slice * depth..slice * depth + 1, 0..1)),
        )
    }

    fn sample(&mut self, task: &Task) -> (Range<usize>, Range<usize>) {
        let (rows, cols) = extent(task);
        let side = match task {
            // Each row and column of the sample brings a whole line of an operand along.
            Task::Product(product) | Task::RestoreNa(product) => {
                ((1 << 16) / product.k).clamp(1, SIDE)
            }
            Task::Map(Map { sink: Sink::Reduce { .. }, .. }) => 1,
            _ => SIDE,
        };
        let mut pick = |extent: usize| {
            let start = self.random.usize(..=extent.saturating_sub(side));
            start..extent.min(start + side)
        };
        (pick(rows), pick(cols))
    }
}

fn is_read_whole(task: &Task) -> bool {
    matches!(task, Task::Factor(Factor { method: Method::Tridiagonal, .. }))
}

/// The rows and columns that samples are drawn from.
fn extent(task: &Task) -> (usize, usize) {
    match task {
        Task::Map(map) => (map.results().0, 1),
        Task::Factor(factor) => (factor.rows, factor.cols),
        Task::Distances(shape) => (shape.m, shape.n),
        _ => task.output_shape(),
    }
}

impl Subject<'_> {
    /// Checks the last element of each sample by the equation that gives it.
    fn check_equations(
        &self,
        queue: &mut Queue,
        samples: &[(Range<usize>, Range<usize>)],
    ) -> Result<()> {
        let page = if is_read_whole(self.task) { LARGE_PAGE } else { PAGE };
        let mut pages = Pages::new(self.task, self.buffers, page);
        let output = self.buffers.len() - 1;
        for (row, col) in samples.iter().map(|(rows, cols)| (rows.end - 1, cols.end - 1)) {
            match self.task {
                Task::Factor(factor) => {
                    let (read_by_row, first_row) = match factor.method {
                        Method::PivotedLu | Method::SignedLu => (output..output + 1, None),
                        Method::Solve { upper, transposed, .. } => (
                            0..usize::from(!transposed),
                            Some(if upper == transposed { 0 } else { factor.rows - 1 }),
                        ),
                        Method::Tridiagonal => (0..1, None),
                        Method::InverseIteration { .. } => (2..output + 1, None),
                        Method::Cholesky | Method::Eigenvalues => (0..0, None),
                    };
                    for buffer in read_by_row {
                        pages.load_row(queue, buffer, factor.rows, row)?;
                    }
                    let mut fetch = |input, index| pages.fetch(queue, input, index);
                    for row in first_row.into_iter().chain([row]) {
                        residuals::judge_factor(factor, (row, col), false, &mut fetch)?
                    }
                }
                Task::Distances(shape) => {
                    let col = if shape.packed { col.min(row.saturating_sub(1)) } else { col };
                    pages.load_row(queue, 0, shape.m, row)?;
                    pages.load_row(queue, 1, shape.n, col)?;
                    residuals::judge_distance(shape, (row, col), &mut |input, index| {
                        pages.fetch(queue, input, index)
                    })?
                }
                _ => unreachable!("other tasks are compared with the host's answer"),
            }
        }
        Ok(())
    }

    fn check(&self, queue: &mut Queue, samples: &[(Range<usize>, Range<usize>)]) -> Result<()> {
        if matches!(self.task, Task::Factor(_) | Task::Distances(_)) {
            return self.check_equations(queue, samples);
        }
        if let Task::Map(map) = self.task {
            return self.check_map(queue, map, samples.iter().map(|(results, _)| results.clone()));
        }
        if let Task::Fused(task) = self.task {
            return samples
                .iter()
                .try_for_each(|(rows, cols)| self.check_fused(queue, task, rows, cols));
        }
        for (part, windows) in
            samples.iter().filter_map(|(rows, cols)| self.task.part(rows.clone(), cols.clone()))
        {
            let read = |(buffer, window): (&&Buffer, _)| queue.read_window(buffer, window);
            let blocks = self.buffers.iter().zip(&windows).map(read).collect::<Result<Vec<_>>>()?;
            let (output, inputs) = blocks.split_last().expect("a task has an output");
            oracle::judge(&part, Data::Special, inputs, output)?;
        }
        Ok(())
    }

    fn check_fused(
        &self,
        queue: &mut Queue,
        task: &Fused,
        rows: &Range<usize>,
        cols: &Range<usize>,
    ) -> Result<()> {
        let (_, [a, b, _]) = task.product.part(rows.clone(), cols.clone(), 0..task.product.k);
        let operands = [
            queue.read_window(self.buffers[task.input], &a)?,
            queue.read_window(self.buffers[task.map.inputs.len()], &b)?,
        ];
        let mut pages = Pages::new(self.task, self.buffers, PAGE);
        let mut fetch = |input, index| pages.fetch(queue, input, index);
        oracle::judge_fused(task, rows.clone(), cols.clone(), &operands, &mut fetch).map(drop)
    }

    /// Checking a long line would download it. Instead the same launches run once more on the start
    /// of each line, which is checked, and once more on all of it, which must give the same bits.
    fn check_map(
        &self,
        queue: &mut Queue,
        map: &Map,
        samples: impl Iterator<Item = Range<usize>> + Clone,
    ) -> Result<()> {
        let strided =
            matches!(map.sink, Sink::Reduce { margin: Margin::Rows, .. }) && map.rows > SIDE;
        let depth = map.results().1.min(if strided && map.places() > PAGE { 32 } else { PAGE });
        let judge = |queue: &mut Queue, buffers: &[&Buffer]| {
            let mut pages = Pages::new(self.task, buffers, PAGE);
            let mut fetch = |input, index| pages.fetch(queue, input, index);
            samples
                .clone()
                .try_for_each(|sample| estimate::judge(map, sample, depth, &mut fetch).map(drop))
        };
        if depth == map.results().1 {
            return judge(queue, self.buffers);
        }
        let (output, inputs) = self.buffers.split_last().expect("a task has an output");
        let rehearse = |queue: &mut Queue, depth| {
            let plan = self.routine.shortened(self.task, depth, &queue.context.info);
            let plan = plan.expect("only a reduction has long lines");
            queue.rehearse(self.kernels, &plan, inputs, self.task.output_bytes())
        };
        let start = rehearse(queue, depth)?;
        judge(queue, &[inputs, &[&start]].concat())?;
        queue.pool.give(start);

        let (again, (element, lines)) = (rehearse(queue, map.results().1)?, map.output());
        for sample in samples {
            let window = Window::of_matrix(element.size(), lines, &sample, &(0..1));
            let blocks = [queue.read_window(output, &window)?, queue.read_window(&again, &window)?];
            for line in 0..sample.len() {
                let [found, expected] =
                    blocks.each_ref().map(|block| oracle::element_at(element, block, line));
                oracle::verdict(found, expected, 0.0)?;
            }
        }
        queue.pool.give(again);
        Ok(())
    }
}
