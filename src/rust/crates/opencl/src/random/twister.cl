// The Mersenne Twister; ops/src/random has the method. A work-group keeps the latest words of one
// stream in a ring. STEP words in a row do not depend on each other, so they are made at once.
#pragma OPENCL FP_CONTRACT OFF
#define STEP 224
#define RING 2048
#define AT(index) ring[(index) % RING]

// `starts` has the state of each stream but the first.
void begin(local uint *ring, global const uint *state, global const uint *starts, uint stream) {
  for (uint at = ITEM; at < WORDS; at += ITEMS)
    ring[at] = stream ? starts[stream * WORDS + at] : state[at];
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Makes the words that follow the state which starts at `first`.
void extend(local uint *ring, uint first) {
  for (uint at = first + ITEM; at < first + STEP; at += ITEMS) {
    const uint joined = (AT(at) & 0x80000000u) | (AT(at + 1) & 0x7FFFFFFFu);
    AT(at + WORDS) = AT(at + 397) ^ joined >> 1 ^ (joined & 1 ? 0x9908B0DFu : 0);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

KERNEL clear_starts(LAUNCH, uint length, global uint *starts) {
  COUNT_LAUNCH;
  if (GROUP * ITEMS + ITEM < length) starts[GROUP * ITEMS + ITEM] = 0;
}

// From the starts of the first 2^`doubling` streams, those of as many more. A work-group adds the
// terms for one of PARTS parts of the polynomial.
KERNEL jump(LAUNCH, uint doubling, global const uint *state, global const uint *jumps,
            global uint *starts) {
  local uint ring[RING];
  COUNT_LAUNCH;
  #define SUMS ((WORDS + ITEMS - 1) / ITEMS)
  uint sums[SUMS] = {0};
  const uint least = GROUP % PARTS * (WORDS / PARTS), end = least + WORDS / PARTS;
  begin(ring, state, starts, GROUP / PARTS);
  for (uint first = 0; first < 32 * end; first += STEP) {
    extend(ring, first);
    for (uint word = max(first / 32, least); word < min((first + STEP) / 32, end); word++) {
      for (uint left = jumps[doubling * WORDS + word]; left; left &= left - 1) {
        const uint power = 32 * word + 31 - clz(left & -left);
        UNROLL for (uint i = 0; i < SUMS; i++)
          sums[i] ^= AT(power + min(i * ITEMS + ITEM, WORDS - 1u));
      }
    }
  }
  starts += (GROUP / PARTS + (1u << doubling)) * WORDS;
  UNROLL for (uint i = 0; i < SUMS; i++)
    if (i * ITEMS + ITEM < WORDS) atomic_xor(&starts[i * ITEMS + ITEM], sums[i]);
  CHECK_LOOPS;
}

uint tempered(uint word) {
  word ^= word >> 11;
  word ^= word << 7 & 0x9D2C5680u;
  word ^= word << 15 & 0xEFC60000u;
  return word ^ word >> 18;
}

KERNEL draw(LAUNCH, ulong words, uint stream_length, uint is_fine, double least,
            global const uint *state, global const uint *starts, global double *out) {
  local uint ring[RING];
  COUNT_LAUNCH;
  const ulong skipped = (ulong)GROUP * stream_length;
  const uint length = min((ulong)stream_length, words - skipped);
  begin(ring, state, starts, GROUP);
  for (uint first = 0; first < length; first += STEP) {
    for (uint at = first + (ITEM << is_fine); at < min(first + STEP, length);
         at += ITEMS << is_fine) {
      const uint last = tempered(AT(at + is_fine));
      const double uniform = last ? last * 0x1p-32 : least;
      out[(skipped + at) >> is_fine] =
          is_fine ? ((tempered(AT(at)) >> 5) + uniform) * 0x1p-27 : uniform;
    }
    extend(ring, first);
  }
  CHECK_LOOPS;
}
