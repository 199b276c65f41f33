//! Parts of a column-major matrix: ranges, and rectangles as evenly spaced runs of bytes.

use std::ops::Range;

/// Ranges of `step`, and a shorter one for the rest.
pub fn cut(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    range.clone().step_by(step).map(move |start| start..range.end.min(start + step))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub offset: usize,
    pub run: usize,
    pub stride: usize,
    pub runs: usize,
}

impl Window {
    /// Some rows and columns, at least one of each, of a matrix that has `height` rows.
    pub fn of_matrix(size: usize, height: usize, rows: &Range<usize>, cols: &Range<usize>) -> Self {
        let offset = (rows.start + cols.start * height) * size;
        if rows.len() == height {
            let run = height * cols.len() * size;
            return Self { offset, run, stride: run, runs: 1 };
        }
        Self { offset, run: rows.len() * size, stride: height * size, runs: cols.len() }
    }

    pub fn bytes(&self) -> usize {
        self.run * self.runs
    }

    pub fn slices<'a>(&self, whole: &'a [u8]) -> Vec<&'a [u8]> {
        let columns = whole[self.offset..].chunks(self.stride).take(self.runs);
        columns.map(|column| &column[..self.run]).collect()
    }

    pub fn slices_mut<'a>(&self, whole: &'a mut [u8]) -> Vec<&'a mut [u8]> {
        let columns = whole[self.offset..].chunks_mut(self.stride).take(self.runs);
        columns.map(|column| &mut column[..self.run]).collect()
    }
}
