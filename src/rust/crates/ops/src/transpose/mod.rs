//! The transpose. Its host answer and its check are short enough to stand here.

use crate::check::{Sample, compare};
use crate::matrix::{copy_across, tiles, view, view_mut};
use crate::trial::Trial;
use crate::{Array, Element, HostCall, Kind, Operation, Result, Signature, parallel, with_scalar};

/// The elements that a thread takes at a time.
const SHARE: usize = 1 << 18;

/// Of a `rows` x `cols` matrix.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Transpose {
    pub element: Element,
    pub rows: usize,
    pub cols: usize,
}

impl Operation for Transpose {
    fn signature(&self) -> Signature {
        let Self { element, rows, cols } = *self;
        let (input, output) =
            (Array::matrix(element, rows, cols), Array::matrix(element, cols, rows));
        let work = 128.0 * input.length() as f64;
        Signature::new(Kind::new("transpose", element), vec![input], vec![output], work)
    }

    fn program_key(&self) -> u64 {
        self.element as u64
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        let (Self { element, rows, cols }, interrupt) = (*self, call.interrupt);
        let width = (SHARE / cols).max(64).min(rows);
        with_scalar!(element, T => {
            let from = view(call.input::<T>(0), rows, cols).reversed_axes();
            let to = tiles(view_mut(call.output(), cols, rows), SHARE / width, width);
            parallel::try_for_each(to.into_iter(), usize::MAX, interrupt, |(row, col, tile)| {
                let (rows, cols) = tile.dim();
                copy_across(from.slice(ndarray::s![row..row + rows, col..col + cols]), tile);
            })
        })
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        trial.generate(Trial::ordinary, Trial::edges)
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        for (rows, cols) in sample.blocks(self.rows, self.cols, 8) {
            let (height, width) = (rows.len(), cols.len());
            let from = sample.block(0, &(rows.clone(), cols.clone()))?;
            let to = sample.block(1, &(cols, rows))?;
            for index in 0..height * width {
                let found = to.at(self.element, index / height + index % height * width);
                compare(found, from.at(self.element, index), 0.0)?;
            }
        }
        Ok(true)
    }
}
