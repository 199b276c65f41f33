// A merge sort. `sort_tiles` sorts pieces of the columns in local memory, and `merge_runs` then
// doubles the length of the sorted runs. Each work-item merges RUN entries, from where its diagonal
// crosses the merge path (Green, McColl and Bader, "GPU merge path", 2012). RUN is odd, which keeps
// neighbouring work-items in different banks of local memory.
#define TILE (ITEMS * RUN)
// A merge reads up to RUN entries beyond its end, and does not use them.
#define DECLARE_TILE \
  local Key keys[TILE + RUN]; \
  local uint places[HAS_PLACES ? TILE + RUN : 1]
#define A_TILE local Key *keys, local uint *places

// A work-item's entries of the merge of [start, middle) and [middle, end), from `skipped` on. If
// all places on the left are earlier, as they are unless the entries were `shuffled`, the keys
// alone decide.
void merge_share(A_TILE, uint start, uint middle, uint end, uint skipped, bool shuffled, Key *key,
    uint *place) {
  #define IS_EARLIER(b_key, b, a_key, a) \
    (shuffled ? BEFORE(b_key, places[b], a_key, places[a]) : (b_key) < (a_key))
  uint low = max(skipped, end - middle) - (end - middle), high = min(skipped, middle - start);
  while (low < high) {
    const uint taken = (low + high) / 2, a = start + taken, b = middle + skipped - 1 - taken;
    if (IS_EARLIER(keys[b], b, keys[a], a)) high = taken;
    else low = taken + 1;
  }
  uint a = start + low, b = middle + skipped - low;
  Key a_key = keys[a], b_key = keys[b];
  UNROLL for (uint i = 0; i < RUN; i++) {
    const bool takes_b = b < end && (a >= middle || IS_EARLIER(b_key, b, a_key, a));
    const uint taken = takes_b ? b : a;
    key[i] = takes_b ? b_key : a_key;
    WITH_PLACES(place[i] = places[taken]);
    // One load for both sides, so that neighbouring work-items do not diverge.
    const Key next = keys[taken + 1];
    a += !takes_b, b += takes_b;
    a_key = takes_b ? a_key : next, b_key = takes_b ? next : b_key;
  }
}

void put_share(A_TILE, uint first, uint end, const Key *key, const uint *place) {
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (uint i = 0; i < RUN; i++) {
    if (first + i < end) {
      keys[first + i] = key[i];
      WITH_PLACES(places[first + i] = place[i]);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// The host defines NETWORK as the exchanges that sort RUN entries.
#define EXCHANGE(i, j) { \
  const bool swaps = BEFORE(key[j], place[j], key[i], place[i]); \
  const Key lower_key = swaps ? key[j] : key[i]; \
  const uint lower_place = swaps ? place[j] : place[i]; \
  key[j] = swaps ? key[i] : key[j], place[j] = swaps ? place[i] : place[j]; \
  key[i] = lower_key, place[i] = lower_place; }

// Sorts [start, end) of a tile, by `lanes` work-items.
void sort_piece(A_TILE, uint start, uint end, uint lane, uint lanes, bool shuffled) {
  const uint first = start + lane * RUN;
  Key key[RUN] = {0};
  uint place[RUN] = {0};
  barrier(CLK_LOCAL_MEM_FENCE);
  if (first < end) {
    UNROLL for (uint i = 0; i < RUN; i++) {
      key[i] = first + i < end ? keys[first + i] : LAST_KEY;
      WITH_PLACES(place[i] = first + i < end ? places[first + i] : UINT_MAX);
    }
    NETWORK
  }
  put_share(keys, places, first, end, key, place);
  for (uint width = 1; width < lanes; width *= 2) {
    const uint left = start + (lane & -(2 * width)) * RUN;
    const uint middle = min(left + width * RUN, end), right = min(left + 2 * width * RUN, end);
    if (first < end)
      merge_share(keys, places, left, middle, right, first - left, shuffled, key, place);
    put_share(keys, places, first, end, key, place);
  }
}

// A column has `pieces` of `length`. If it has only one, a work-group may take several columns.
KERNEL sort_tiles(LAUNCH, uint rows, uint cols, uint length, uint pieces, RULES, uint is_last,
                  global const Key *x, ENTRIES_OUT) {
  DECLARE_TILE;
  COUNT_LAUNCH;
  const uint lanes = (length + RUN - 1) / RUN, width = pieces > 1 ? 1 : ITEMS / lanes;
  const uint col = GROUP / pieces * width, row = GROUP % pieces * length;
  const uint height = min(length, rows - row), count = height * min(width, cols - col);
  const ulong offset = (ulong)col * rows + row;
  Key bits[RUN];
  UNROLL for (uint i = 0; i < RUN; i++) bits[i] = x[offset + min(i * ITEMS + ITEM, count - 1)];
  uint place = ITEM % height;
  UNROLL for (uint i = 0; i < RUN; i++) {
    keys[i * ITEMS + ITEM] = KEY_OF(bits[i]);
    WITH_PLACES(places[i * ITEMS + ITEM] = row + place + 1);
    place += ITEMS % height;
    place -= place < height ? 0 : height;
  }
  const uint start = min(ITEM / lanes * height, count);
  sort_piece(keys, places, start, min(start + height, count), ITEM % lanes, lanes, false);
  for (uint at = ITEM; at < count; at += ITEMS) EMIT(offset + at, at);
}

// Merges pairs of runs that are `run` long. A work-group makes one piece of the result.
KERNEL merge_runs(LAUNCH, uint rows, uint length, uint pieces, uint run, uint decreasing,
                  uint is_last, ENTRIES_IN, ENTRIES_OUT) {
  DECLARE_TILE;
  local uint votes[32], ends[2];
  COUNT_LAUNCH;
  const uint row = GROUP % pieces * length, count = min(length, rows - row);
  const uint skipped = row % (2 * run), left = min(run, rows - (row - skipped));
  const uint right = min(run, rows - (row - skipped) - left);
  const ulong offset = (ulong)(GROUP / pieces) * rows + row, a = offset - skipped, b = a + left;

  // Sixteen work-items search for each end of the piece, which takes a quarter of the waits.
  const uint side = ITEM / 16 % 2, diagonal = skipped + side * count;
  uint low = max(diagonal, right) - right, high = min(diagonal, left);
  for (uint span = run; span > 0; span /= 16) {
    const uint step = (high - low) / 16 + 1, taken = low + (ITEM % 16 + 1) * step - 1;
    const ulong i = a + taken, j = b + diagonal - 1 - taken;
    if (ITEM < 32) votes[ITEM] = taken < high && keys_in[i] <= keys_in[j];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ITEM < 32) {
      UNROLL for (uint vote = 0; vote < 16; vote++) low += step * votes[16 * side + vote];
      high = min(high, low + step - 1);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (ITEM == 0 || ITEM == 16) ends[side] = low;
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint middle = ends[1] - ends[0];
  const ulong from_a = a + ends[0], from_b = b + (skipped - ends[0]) - middle;
  Key key[RUN];
  uint place[RUN] = {0};
  UNROLL for (uint i = 0; i < RUN; i++) {
    const uint at = min(i * ITEMS + ITEM, count - 1);
    key[i] = keys_in[(at < middle ? from_a : from_b) + at];
    WITH_PLACES(place[i] = places_in[(at < middle ? from_a : from_b) + at]);
  }
  UNROLL for (uint i = 0; i < RUN; i++) {
    keys[i * ITEMS + ITEM] = key[i];
    WITH_PLACES(places[i * ITEMS + ITEM] = place[i]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (ITEM * RUN < count)
    merge_share(keys, places, 0, middle, count, ITEM * RUN, false, key, place);
  put_share(keys, places, ITEM * RUN, count, key, place);
  for (uint at = ITEM; at < count; at += ITEMS) EMIT(offset + at, at);
}
