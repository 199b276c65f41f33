//! What a check works with: a sample of a task's inputs and of the outputs that a device gave.

use crate::trial::TrialData;
use crate::{Array, Cause, Fault, HostBuffer, Result, Scalar, Signature, Window};
use std::collections::BTreeMap;
use std::ops::Range;

/// A trial's outputs and workspace start filled with this byte. As a double or a float it makes a
/// huge number, so an element that was never written shows.
pub const POISON: u8 = 0x5A;
/// Tasks up to this much work are checked whole, the first time.
const SMALL_WORK: f64 = 4e6;
const MOST_CACHED_ELEMENTS: usize = 1 << 22;

/// Rows and columns.
pub type Block = (Range<usize>, Range<usize>);

/// A task's buffers, numbered from its inputs on to its outputs.
pub trait Source {
    fn read(&mut self, buffer: usize, window: &Window) -> Result<HostBuffer>;

    /// Runs a reduction again, over only the first `depth` elements of each of its segments.
    /// Later reads of the output give that result.
    fn run_again(&mut self, depth: usize) -> Result<()>;

    /// The length of the slices that a scan was cut into.
    fn slice_length(&self) -> Option<usize>;
}

/// Buffers that are on the host, for tests of checks.
impl Source for &[&HostBuffer] {
    fn read(&mut self, buffer: usize, window: &Window) -> Result<HostBuffer> {
        HostBuffer::copy_of(&window.slices(self[buffer].bytes()).concat())
    }

    fn run_again(&mut self, _: usize) -> Result<()> {
        unreachable!("a trial is checked whole")
    }

    fn slice_length(&self) -> Option<usize> {
        None
    }
}

/// The occasion of a check, which decides how much of the results it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// A new program runs on small inputs of ours. Everything is checked.
    Trial(TrialData),
    /// A program meets data of a new size. The last corner is checked, where edges go wrong, and
    /// a part at random.
    Probe,
    /// There is time to spare for a part at random, and for reading so many bytes.
    SpotCheck { bytes: usize },
}

pub struct Sample<'a> {
    pub occasion: Occasion,
    pub random: fastrand::Rng,
    /// How many elements [`Self::at`] reads at a time. Set it before the first is read.
    pub page_length: usize,
    source: &'a mut dyn Source,
    arrays: Vec<Array>,
    is_small: bool,
    unread_outputs: Vec<usize>,
    /// By buffer and page.
    pages: BTreeMap<(usize, usize), HostBuffer>,
    /// By buffer, the row that was last read ahead, and its elements.
    rows: BTreeMap<usize, (usize, HostBuffer)>,
}

impl<'a> Sample<'a> {
    pub fn new(signature: &Signature, occasion: Occasion, source: &'a mut dyn Source) -> Self {
        let arrays = [&signature.inputs[..], &signature.outputs].concat();
        Self {
            occasion,
            random: fastrand::Rng::new(),
            page_length: 1024,
            source,
            is_small: signature.work <= SMALL_WORK,
            unread_outputs: (signature.inputs.len()..arrays.len()).collect(),
            arrays,
            pages: BTreeMap::new(),
            rows: BTreeMap::new(),
        }
    }

    pub fn is_trial(&self) -> bool {
        matches!(self.occasion, Occasion::Trial(_))
    }

    /// Whether the inputs are known to be finite and well conditioned.
    pub fn is_benign(&self) -> bool {
        self.occasion == Occasion::Trial(TrialData::Plain)
    }

    /// Whether there is time to read so many bytes.
    pub fn affords(&self, wanted: usize) -> bool {
        !matches!(self.occasion, Occasion::SpotCheck { bytes } if bytes < wanted)
    }

    pub fn has_read_all_outputs(&self) -> bool {
        self.unread_outputs.is_empty()
    }

    /// The blocks of a `rows` x `cols` result that are to be checked: all of it, or squares.
    pub fn blocks(&mut self, rows: usize, cols: usize, side: usize) -> Vec<Block> {
        if self.is_small && self.occasion == Occasion::Probe {
            return vec![(0..rows, 0..cols)];
        }
        self.squares(rows, cols, side)
    }

    /// The same for a check that is too slow to cover even a small result outside a trial.
    pub fn squares(&mut self, rows: usize, cols: usize, side: usize) -> Vec<Block> {
        let last = |extent: usize| extent.saturating_sub(side)..extent;
        let mut any = |extent: usize| {
            let start = self.random.usize(..=last(extent).start);
            start..extent.min(start + side)
        };
        match self.occasion {
            Occasion::Trial(_) => vec![(0..rows, 0..cols)],
            Occasion::Probe => vec![(last(rows), last(cols)), (any(rows), any(cols))],
            Occasion::SpotCheck { .. } => vec![(any(rows), any(cols))],
        }
    }

    /// The row and column of each element that is to be checked by itself.
    pub fn entries(&mut self, rows: usize, cols: usize) -> Vec<(usize, usize)> {
        let blocks = self.squares(rows, cols, 1).into_iter();
        let entries =
            |(rows, cols): Block| cols.flat_map(move |col| rows.clone().map(move |row| (row, col)));
        blocks.flat_map(entries).collect()
    }

    /// Some rows and columns of a buffer.
    pub fn block(&mut self, buffer: usize, (rows, cols): &Block) -> Result<HostBuffer> {
        let array = self.arrays[buffer];
        self.read(buffer, &Window::of_matrix(array.element.size(), array.rows, rows, cols))
    }

    pub fn read(&mut self, buffer: usize, window: &Window) -> Result<HostBuffer> {
        self.unread_outputs.retain(|&output| output != buffer);
        self.source.read(buffer, window)
    }

    /// Reads one row in a single call to the driver, where its elements would take one each.
    pub fn read_ahead(&mut self, buffer: usize, row: usize) -> Result<()> {
        if !self.is_trial() {
            let elements = self.block(buffer, &(row..row + 1, 0..self.arrays[buffer].cols))?;
            self.rows.insert(buffer, (row, elements));
        }
        Ok(())
    }

    pub fn entry(&mut self, buffer: usize, row: usize, col: usize) -> Result<f64> {
        match self.rows.get(&buffer).filter(|(known, _)| *known == row) {
            Some((_, elements)) => Ok(elements.at(self.arrays[buffer].element, col)),
            None => self.at(buffer, row + col * self.arrays[buffer].rows),
        }
    }

    /// An element by its index in column-major order.
    pub fn at(&mut self, buffer: usize, index: usize) -> Result<f64> {
        let (array, page) = (self.arrays[buffer], index / self.page_length);
        if let Some(elements) = self.pages.get(&(buffer, page)) {
            return Ok(elements.at(array.element, index % self.page_length));
        }
        if self.pages.len() * self.page_length >= MOST_CACHED_ELEMENTS {
            self.pages.clear();
        }
        let indices = page * self.page_length..array.length().min((page + 1) * self.page_length);
        let window = Window::of_matrix(array.element.size(), array.length(), &indices, &(0..1));
        let elements = self.read(buffer, &window)?;
        self.pages.insert((buffer, page), elements);
        self.at(buffer, index)
    }

    /// How many elements of each segment are checked, for some `results` in the buffer `output`.
    /// Checking more than `most` of their `length` would download them. Instead the same launches
    /// run once more on all, which must give the same bits, and then on the start, which is
    /// checked.
    pub fn checked_depth(
        &mut self,
        output: usize,
        results: &[usize],
        length: usize,
        most: usize,
    ) -> Result<usize> {
        if length <= most || self.is_trial() {
            return Ok(length);
        }
        let found = results.iter().map(|&at| self.at(output, at)).collect::<Result<Vec<_>>>()?;
        self.run_again(length)?;
        for (&at, found) in results.iter().zip(found) {
            compare(found, self.at(output, at)?, 0.0)?;
        }
        self.run_again(most).map(|()| most)
    }

    fn run_again(&mut self, depth: usize) -> Result<()> {
        self.pages.clear();
        self.source.run_again(depth)
    }

    /// See [`Source::slice_length`].
    pub fn slice_length(&self) -> Option<usize> {
        self.source.slice_length()
    }
}

/// Fails unless the two are within `tolerance`. NA must be NA, and NaN must be NaN.
pub fn compare(found: f64, expected: f64, tolerance: f64) -> Result<()> {
    let agrees = tolerance == f64::INFINITY
        || found == expected
        || (found - expected).abs() <= tolerance
        || (found.is_nan() && expected.is_nan() && found.is_na() == expected.is_na());
    if agrees {
        return Ok(());
    }
    let [found, expected] =
        [found, expected].map(|x| if x.is_na() { "NA".into() } else { format!("{x:e}") });
    let message = format!("the device gave {found} where the answer is {expected}");
    Err(Fault::new(Cause::WrongAnswer, message))
}

/// Fails unless a property of a right result `holds`.
pub fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    let fault = || Fault::new(Cause::WrongAnswer, format!("the device gave {otherwise}"));
    holds.then_some(()).ok_or_else(fault)
}
