//! The Mersenne Twister (Matsumoto and Nishimura, 1998), which is R's default generator.
//!
//! Its words follow a linear recurrence over GF(2). So the word `n` places ahead is a sum of the
//! next 19937, with the coefficients of t^n modulo the recurrence's characteristic polynomial
//! (Haramoto et al., "Efficient jump ahead for F2-linear random number generators", 2008).

pub const WORDS: usize = 624;
const MIDDLE: usize = 397;
const DEGREE: usize = 19937;
/// Up to here, making the words is faster than a jump.
const NEAR: usize = 1 << 22;

/// The other powers in the characteristic polynomial, as Berlekamp and Massey's algorithm finds.
#[rustfmt::skip]
const POWERS: [u16; 134] = [
    0, 1189, 1416, 1585, 1643, 1870, 2493, 2773, 3000, 3227, 3454, 3681, 3908, 4135, 4362, 4753,
    5661, 6337, 6569, 7129, 7477, 7525, 7583, 7752, 7979, 8206, 9505, 9901, 9969, 10128, 10693,
    10761, 10920, 11089, 11147, 11157, 11215, 11321, 11374, 11384, 11485, 11611, 11712, 11717,
    11838, 11881, 11944, 11997, 12277, 12335, 12393, 12504, 12509, 12620, 12673, 12731, 12736,
    12789, 12905, 12958, 12963, 13137, 13185, 13190, 13243, 13301, 13412, 13528, 13533, 13639,
    13697, 13760, 13813, 13866, 14093, 14151, 14209, 14320, 14325, 14436, 14547, 14552, 14605,
    14721, 14774, 14779, 14953, 15001, 15006, 15059, 15117, 15228, 15344, 15349, 15455, 15513,
    15576, 15629, 15682, 15909, 15967, 16025, 16136, 16141, 16252, 16363, 16368, 16421, 16537,
    16590, 16595, 16817, 16822, 16875, 16933, 17044, 17160, 17271, 17329, 17445, 17498, 17725,
    17783, 17841, 17952, 18068, 18179, 18237, 18406, 18633, 18691, 18860, 19087, 19314,
];

/// Coefficients, from that of t^0 on, modulo the characteristic polynomial.
#[derive(Clone)]
pub struct Polynomial(pub [u32; WORDS]);

impl Polynomial {
    /// t^`exponent`.
    pub fn power(exponent: usize) -> Self {
        let one = Self(std::array::from_fn(|at| u32::from(at == 0)));
        let bits = (0..usize::BITS - exponent.leading_zeros()).rev();
        bits.fold(one, |power, bit| power.squared_times_t(exponent >> bit & 1))
    }

    /// Its square, times t^`exponent`, which is 0 or 1.
    pub fn squared_times_t(&self, exponent: usize) -> Self {
        // Squaring puts a zero between every two coefficients.
        let spread = |word: u32| {
            let step = |wide: u64, gap: u32| (wide | (wide << gap)) & (u64::MAX / ((1 << gap) + 1));
            [16, 8, 4, 2, 1].into_iter().fold(word.into(), step)
        };
        // So many words fit between the two highest powers, so none reduces into another.
        const SPAN: usize = 9;
        let mut wide = [0; WORDS + SPAN + 2];
        wide.iter_mut().zip(self.0).for_each(|(wide, word)| *wide = spread(word) << exponent);
        let (top, shift) = (DEGREE / 64, DEGREE % 64);
        for first in (0..WORDS - top).step_by(SPAN).rev() {
            let mut excess = [0; SPAN + 2];
            for (word, pair) in excess[1..=SPAN].iter_mut().zip(wide[top + first..].windows(2)) {
                *word = pair[0] >> shift | pair[1] << (64 - shift);
            }
            if excess == [0; SPAN + 2] {
                continue;
            }
            for power in POWERS.iter().map(|&power| power.into()).chain([DEGREE]) {
                let (target, shift) = (&mut wide[first + power / 64..][..=SPAN], power % 64);
                for (at, word) in target.iter_mut().enumerate() {
                    *word ^= excess[at + 1] << shift | excess[at] >> 1 >> (63 - shift);
                }
            }
        }
        Self(std::array::from_fn(|at| (wide[at / 2] >> (32 * (at % 2))) as u32))
    }
}

/// So many words in a row, which decide all later ones.
#[derive(Clone, Debug, PartialEq)]
pub struct State(pub [u32; WORDS]);

impl State {
    /// These words, and then the next `count`.
    pub fn extended(&self, count: usize) -> Vec<u32> {
        let mut words = self.0.to_vec();
        words.resize(WORDS + count, 0);
        for new in crate::cut(WORDS..WORDS + count, WORDS - MIDDLE) {
            let (known, rest) = words.split_at_mut(new.start);
            let known = &known[new.start - WORDS..];
            let sources = known.iter().zip(&known[1..]).zip(&known[MIDDLE..]);
            for (word, ((first, second), middle)) in rest[..new.len()].iter_mut().zip(sources) {
                let joined = first & 0x8000_0000 | second & 0x7FFF_FFFF;
                *word = middle ^ joined >> 1 ^ ((joined & 1).wrapping_neg() & 0x9908_B0DF);
            }
        }
        words
    }

    pub fn at_end_of(words: &[u32]) -> Self {
        Self(*words.last_chunk().expect("there is a whole state"))
    }

    pub fn advanced(&self, count: usize) -> Self {
        if count <= NEAR {
            let step = |state: Self, words: std::ops::Range<_>| {
                Self::at_end_of(&state.extended(words.len()))
            };
            return crate::cut(0..count, 1 << 13).fold(self.clone(), step);
        }
        // The first word of a seed is not part of the recurrence.
        let (words, jump) = (&self.extended(DEGREE + 1)[1..], Polynomial::power(count - 1));
        let mut sum = [0; WORDS];
        for power in (0..DEGREE).filter(|power| jump.0[power / 32] >> (power % 32) & 1 == 1) {
            sum.iter_mut().zip(&words[power..]).for_each(|(sum, word)| *sum ^= word);
        }
        Self(sum)
    }
}

/// The generator's output for a word of its state.
#[inline]
pub fn tempered(mut word: u32) -> u32 {
    word ^= word >> 11;
    word ^= word << 7 & 0x9D2C_5680;
    word ^= word << 15 & 0xEFC6_0000;
    word ^ word >> 18
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_ends_where_steps_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let state = State(std::array::from_fn(|_| random.u32(..)));
        for count in [NEAR + 1, 2 * NEAR + 12345] {
            assert_eq!(state.advanced(count), State::at_end_of(&state.extended(count)));
        }
    }
}
