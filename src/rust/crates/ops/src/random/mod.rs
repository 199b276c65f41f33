//! Uniform numbers from R's own random stream.

mod twister;

use crate::check::{Sample, compare};
use crate::parallel;
use crate::trial::Trial;
use crate::{Array, Element, HostBuffer, HostCall, Kind, Operation, Result, Scalar, Signature};
use twister::{Polynomial, tempered};
pub use twister::{State, WORDS};

/// What R gives in place of a uniform number of zero.
pub const LEAST_UNIFORM: f64 = 0.5 / u32::MAX as f64;

/// `count` uniform doubles. The first input is the [`State`] that starts with their first word,
/// and is not a seed's. The words are cut into *streams*, which can be made side by side; the
/// second input is [`Self::jumps`].
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Draw {
    pub count: usize,
    /// Whether each takes two words, as those do that R turns into normal numbers.
    pub is_fine: bool,
    /// In words; it is even.
    pub stream_length: usize,
}

impl Draw {
    pub fn new(count: usize, is_fine: bool) -> Self {
        Self { count, is_fine, stream_length: 1 << 19 }
    }

    fn words_each(&self) -> usize {
        1 + usize::from(self.is_fine)
    }

    pub fn words(&self) -> usize {
        self.count * self.words_each()
    }

    pub fn streams(&self) -> usize {
        self.words().div_ceil(self.stream_length)
    }

    /// How often the streams that have a start must be doubled in number.
    pub fn doublings(&self) -> usize {
        self.streams().next_power_of_two().ilog2() as usize
    }

    /// For each doubling, the polynomial that jumps over as many streams as there are by then.
    pub fn jumps(&self) -> Vec<u32> {
        if self.doublings() == 0 {
            return vec![0; WORDS];
        }
        let doubled = |jump: &Polynomial| Some(jump.squared_times_t(0));
        let jumps = std::iter::successors(Some(Polynomial::power(self.stream_length)), doubled);
        jumps.take(self.doublings()).flat_map(|jump| jump.0).collect()
    }

    /// From the number `first` on.
    fn fill(&self, start: &State, first: usize, out: &mut [f64]) {
        let uniform = |word: u32| {
            let uniform = f64::from(tempered(word)) / 4_294_967_296.0;
            if uniform > LEAST_UNIFORM { uniform } else { LEAST_UNIFORM }
        };
        let mut state = start.advanced(first * self.words_each());
        for out in out.chunks_mut(1 << 12) {
            let words = state.extended(out.len() * self.words_each());
            if self.is_fine {
                for (out, pair) in out.iter_mut().zip(words.chunks_exact(2)) {
                    *out = (f64::from(tempered(pair[0]) >> 5) + uniform(pair[1])) / 134_217_728.0;
                }
            } else {
                out.iter_mut().zip(&words).for_each(|(out, &word)| *out = uniform(word));
            }
            state = State::at_end_of(&words);
        }
    }
}

fn state_in(buffer: &HostBuffer) -> State {
    State::at_end_of(bytemuck::cast_slice(buffer.bytes()))
}

impl Operation for Draw {
    fn signature(&self) -> Signature {
        let inputs =
            [1, self.doublings().max(1)].map(|n| Array::vector(Element::Integer, n * WORDS));
        let (kind, output) =
            (Kind::new("random draw", Element::Double), Array::vector(Element::Double, self.count));
        Signature::new(kind, inputs.into(), vec![output], 128.0 * self.words() as f64)
    }

    fn program_key(&self) -> u64 {
        0
    }

    fn host(&self, call: &mut HostCall) -> Result<()> {
        // A share starts with a jump, which takes as long as a million numbers.
        let share = self.count.div_ceil(parallel::threads()).clamp(1 << 19, 1 << 24);
        let (start, interrupt) = (state_in(call.inputs[0]), call.interrupt);
        let shares = call.output().chunks_mut(share).enumerate();
        parallel::try_for_each(shares, usize::MAX, interrupt, |(index, out)| {
            self.fill(&start, index * share, out);
        })
    }

    fn trial_inputs(&self, _: &mut Trial) -> Vec<Vec<f64>> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut state = State(std::array::from_fn(|_| random.u32(..))).advanced(1);
        state.0[1] = 0;
        let numbers = |words: &[u32]| words.iter().map(|&word| (word as i32).to_double()).collect();
        vec![numbers(&state.0), numbers(&self.jumps())]
    }

    fn check(&self, sample: &mut Sample) -> Result<bool> {
        if !sample.affords(1 << 20) {
            return Ok(false);
        }
        let start = state_in(&sample.block(0, &(0..WORDS, 0..1))?);
        for block in sample.squares(self.count, 1, WORDS) {
            let mut expected = vec![0.0; block.0.len()];
            self.fill(&start, block.0.start, &mut expected);
            let found = sample.block(2, &block)?;
            let mut pairs = found.numbers(Element::Double).zip(expected);
            pairs.try_for_each(|(found, expected)| compare(found, expected, 0.0))?;
        }
        Ok(true)
    }
}
