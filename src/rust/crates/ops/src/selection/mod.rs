//! The positions that a mask selects. A map packs the mask into words ([`Sink::Pack`]); those are
//! counted in blocks; and once the counts are added up, each block knows where its positions go.
//!
//! [`Sink::Pack`]: crate::map::Sink::Pack

use crate::check::{Sample, compare};
use crate::trial::Trial;
use crate::{Array, Element, HostCall, Kind, Operation, Result, Scalar, Signature, parallel};
use serde::{Deserialize, Serialize};

/// The elements in a word. Its low bits say which are TRUE, and its high ones which are NA.
pub const WORD_LENGTH: usize = 16;
pub const BLOCK_WORDS: usize = 256;
/// Blocks that are worth a thread.
const SHARE: usize = 64;

pub(crate) fn pack(elements: &[f64]) -> i32 {
    let bit = |x: &f64| if x.is_nan() { 1 << WORD_LENGTH } else { i32::from(*x != 0.0) };
    elements.iter().enumerate().fold(0, |word, (at, x)| word | bit(x) << at)
}

/// The counts of a packed mask, one for each block.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CountSelected {
    pub words: usize,
    /// Whether an NA counts, and gives NA for a position.
    pub keeps_missing: bool,
}

/// The `count` positions, from 1. The second input is the cumulative sum of the blocks' counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Positions {
    pub mask: CountSelected,
    pub count: usize,
}

impl CountSelected {
    pub fn blocks(&self) -> usize {
        self.words.div_ceil(BLOCK_WORDS)
    }

    fn selected(&self, word: i32) -> u16 {
        (if self.keeps_missing { word | word >> WORD_LENGTH } else { word }) as u16
    }

    fn count(&self, words: &[i32]) -> i32 {
        words.iter().map(|&word| self.selected(word).count_ones() as i32).sum()
    }

    /// Of words that start with the block `block`.
    fn positions(&self, block: usize, words: &[i32], mut each: impl FnMut(i32)) {
        for (index, &word) in (block * BLOCK_WORDS..).zip(words) {
            let mut left = self.selected(word);
            while left != 0 {
                let bit = left.trailing_zeros() as usize;
                each(if word >> bit & 1 == 1 {
                    (index * WORD_LENGTH + bit + 1) as i32
                } else {
                    i32::NA
                });
                left &= left - 1;
            }
        }
    }

    /// The number and the words of each block that is to be checked.
    fn sampled(&self, sample: &mut Sample) -> Result<Vec<(usize, Vec<i32>)>> {
        let blocks = sample.entries(self.blocks(), 1).into_iter();
        let read = |(block, _)| {
            let words = block * BLOCK_WORDS..self.words.min((block + 1) * BLOCK_WORDS);
            Ok((block, sample.block(0, &(words, 0..1))?.elements().to_vec()))
        };
        blocks.map(read).collect()
    }

    /// The same for every kind of trial, since the number of positions is part of the task.
    pub fn trial_words(&self) -> Vec<i32> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut element = |_| [0.0, 0.0, 0.0, 1.0, f64::NA][random.usize(..5)];
        (0..self.words).map(|_| pack(&[(); WORD_LENGTH].map(&mut element))).collect()
    }

    pub fn trial_positions(self) -> Positions {
        Positions { mask: self, count: self.count(&self.trial_words()) as usize }
    }
}

impl Operation for CountSelected {
    fn signature(&self) -> Signature {
        let [input, output] =
            [self.words, self.blocks()].map(|n| Array::vector(Element::Integer, n));
        let kind = Kind::new("which", Element::Logical);
        Signature::new(kind, vec![input], vec![output], 64.0 * self.words as f64)
    }

    fn program_key(&self) -> u64 {
        0
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        let blocks = call.input::<i32>(0).chunks(BLOCK_WORDS);
        blocks.zip(call.output()).for_each(|(words, out)| *out = self.count(words));
        Ok(())
    }

    fn trial_inputs(&self, _: &mut Trial) -> Vec<Vec<f64>> {
        vec![self.trial_words().into_iter().map(i32::to_double).collect()]
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        for (block, words) in self.sampled(sample)? {
            compare(sample.at(1, block)?, self.count(&words).into(), 0.0)?;
        }
        Ok(true)
    }
}

impl Operation for Positions {
    fn signature(&self) -> Signature {
        let Signature { kind, inputs, outputs, work, .. } = self.mask.signature();
        let (inputs, output) =
            ([inputs, outputs].concat(), Array::vector(Element::Integer, self.count));
        let work = work + 64.0 * self.count as f64;
        Signature { makes_na: true, ..Signature::new(kind, inputs, vec![output], work) }
    }

    fn program_key(&self) -> u64 {
        0
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        let (words, ends) = (call.input::<i32>(0), call.input::<i32>(1));
        let (mut rest, mut start) = (call.output::<i32>(), 0);
        let shares = ends.chunks(SHARE).map(|ends| {
            let (end, own) = (ends[ends.len() - 1] as usize, std::mem::take(&mut rest));
            let share;
            (share, rest) = own.split_at_mut(end - std::mem::replace(&mut start, end));
            share
        });
        let shares = words.chunks(SHARE * BLOCK_WORDS).zip(shares).enumerate();
        parallel::for_each(shares, |(share, (words, out))| {
            let mut out = out.iter_mut();
            let write = |position| *out.next().expect("it was counted") = position;
            self.mask.positions(share * SHARE, words, write);
        });
        Ok(())
    }

    fn trial_inputs(&self, trial: &mut Trial) -> Vec<Vec<f64>> {
        let (words, mut total) = (self.mask.trial_words(), 0.0);
        let ends = words.chunks(BLOCK_WORDS).map(|words| {
            total += f64::from(self.mask.count(words));
            total
        });
        [self.mask.trial_inputs(trial), vec![ends.collect()]].concat()
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        for (block, words) in self.mask.sampled(sample)? {
            let mut expected = Vec::new();
            self.mask.positions(block, &words, |position| expected.push(position.to_double()));
            let end = sample.at(1, block)? as usize;
            for (at, expected) in (0..end).rev().zip(expected.into_iter().rev()) {
                compare(sample.at(2, at)?, expected, 0.0)?;
            }
        }
        Ok(true)
    }
}
