// A radix selection (Alabi et al., "Fast k-selection algorithms for graphics processing units",
// 2012). A work-group finds one order statistic. Each pass over the column counts the next digit of
// the keys that are still candidates, until those are few or all equal.
#define DIGIT_BITS 11
#define BINS (1 << DIGIT_BITS)
#define SHARE (BINS / ITEMS)

#define FOR_EACH_CANDIDATE(step) \
  for (uint first = ITEM; first < rows; first += IN_FLIGHT * ITEMS) { \
    Key bits[IN_FLIGHT]; \
    UNROLL for (uint i = 0; i < IN_FLIGHT; i++) bits[i] = x[min(first + i * ITEMS, rows - 1)]; \
    UNROLL for (uint i = 0; i < IN_FLIGHT; i++) { \
      const Key key = key_of(bits[i], 0, 0, 0); \
      if (first + i * ITEMS < rows && (key & known) == prefix) step; \
    } \
  }

// Neighbours, as a median needs, are mostly among the same last candidates. So the work-group at an
// even place in its column's list takes the next position too, if that is its own plus one.
#define STARTS_PAIR(at) ((at) % count % 2 == 0 && (at) % count + 1 < count && \
  (uint)positions[at] - 1 < rows - 1 && positions[(at) + 1] == positions[at] + 1)

KERNEL select_by_digits(LAUNCH, uint rows, uint cols, uint count, uint skip_missing,
                        global const Key *x, global const int *positions, global Key *out) {
  local uint bins[BINS], totals[ITEMS], blocks[ITEMS / 16];
  local uint digit, passed, left, witness, varies, has_gaps, gathered;
  local Key candidates[ITEMS];
  COUNT_LAUNCH;
  // Work-groups that have nothing to do come together, so that all compute units get work.
  const uint col = GROUP % cols, turn = GROUP / cols, own = col * count + turn;
  const uint end = turn % 2 == 1 && STARTS_PAIR(own - 1) ? own : own + 1 + STARTS_PAIR(own);
  x += (ulong)col * rows;
  for (uint at = own; at < end;) {
    const bool exists = (uint)positions[at] - 1 < rows;
    // The place from 0 among the `remaining` candidates, whose `known` bits are `prefix`.
    uint place = exists ? positions[at] - 1 : 0, remaining = rows, shift = 8 * sizeof(Key);
    Key prefix = 0, known = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ITEM == 0) has_gaps = gathered = 0;
    do {
      for (uint bin = ITEM; bin < BINS; bin += ITEMS) bins[bin] = 0;
      if (ITEM < ITEMS / 16) blocks[ITEM] = 0;
      if (ITEM == 0) varies = 0;
      barrier(CLK_LOCAL_MEM_FENCE);
      shift -= min(shift, (uint)DIGIT_BITS);
      Key least = LAST_KEY, most = 0;
      FOR_EACH_CANDIDATE((atomic_inc(&bins[(key >> shift) % BINS]), least = min(least, key),
                          most = max(most, key)))
      candidates[ITEM] = least;
      if (least <= most) atomic_xchg(&witness, ITEM);
      if (most == LAST_KEY) atomic_or(&has_gaps, 1);
      barrier(CLK_LOCAL_MEM_FENCE);

      const Key some = candidates[witness];
      if (least <= most && (least != some || most != some)) atomic_or(&varies, 1);
      uint total = 0, before = 0;
      for (uint i = 0; i < SHARE; i++) total += bins[ITEM * SHARE + i];
      totals[ITEM] = total;
      atomic_add(&blocks[ITEM / 16], total);
      barrier(CLK_LOCAL_MEM_FENCE);
      for (uint block = 0; block < ITEM / 16; block++) before += blocks[block];
      for (uint item = ITEM / 16 * 16; item < ITEM; item++) before += totals[item];
      if (place - before < total) {
        uint bin = ITEM * SHARE;
        while (place - before >= bins[bin]) before += bins[bin++];
        digit = bin, passed = before, left = bins[bin];
      }
      barrier(CLK_LOCAL_MEM_FENCE);
      prefix |= (Key)digit << shift, known = LAST_KEY << shift, place -= passed, remaining = left;
      if (!varies) prefix = some, shift = 0;
      barrier(CLK_LOCAL_MEM_FENCE);
    } while (shift > 0 && remaining > ITEMS);

    const bool is_wanted = exists && (skip_missing || !has_gaps), is_open = is_wanted && shift > 0;
    if (is_open) FOR_EACH_CANDIDATE(candidates[atomic_inc(&gathered)] = key)
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint found = is_wanted ? min(end - at, remaining - place) : end - at;
    if (is_open && ITEM < remaining) {
      const Key key = candidates[ITEM];
      uint below = 0;
      for (uint other = 0; other < remaining; other++)
        below += candidates[other] < key || (candidates[other] == key && other < ITEM);
      if (below - place < found) out[at + below - place] = bits_of(key, 0);
    }
    if (!is_open && ITEM < found) out[at + ITEM] = is_wanted ? bits_of(prefix, 0) : NA_BITS;
    at += found;
  }
  CHECK_LOOPS;
}
