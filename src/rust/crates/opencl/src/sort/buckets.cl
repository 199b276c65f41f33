// A sample sort (after Leischner, Osipov and Sanders, "GPU sample sort", 2010). Every `spacing`-th
// entry of a sorted sample is a splitter between two buckets. Each level hands the entries of a
// parent on to its `fan` children, until the buckets fit a tile. A bucket has a fixed capacity, so
// nothing is counted beforehand; if one overflows, the task is declined.
#define MOST_FAN 256

uint mixed(uint x) {
  x = (x ^ x >> 16) * 0x45D9F3Bu;
  x = (x ^ x >> 16) * 0x45D9F3Bu;
  return x ^ x >> 16;
}

// One row from each stretch of a column.
uint sampled_row(uint index, uint samples, uint rows) {
  return (uint)((ulong)index * rows / samples) + mul_hi(mixed(index), rows / samples);
}

KERNEL take_sample(LAUNCH, uint rows, uint cols, uint samples, global const Key *x,
                   global Key *sample) {
  COUNT_LAUNCH;
  const uint at = GROUP * ITEMS + ITEM, col = at / samples;
  if (col < cols) sample[at] = x[(ulong)col * rows + sampled_row(at % samples, samples, rows)];
}

// A splitter's `ties` are its place or, without places, the part of the sample that equals it.
// `sizes` has a number for each bucket of each level; there are fewer than twice the last level's.
KERNEL choose_splitters(LAUNCH, uint rows, uint samples, uint spacing, uint buckets, ENTRIES_IN,
                        global uint *sizes, global uint2 *ties, global Key *splitters) {
  COUNT_LAUNCH;
  const uint bucket = GROUP * ITEMS + ITEM, at = (bucket + 1) * spacing - 1;
  if (bucket >= buckets) return;
  sizes[bucket] = sizes[buckets + bucket] = 0;
  splitters[bucket] = keys_in[at];
#if HAS_PLACES
  ties[bucket] = (uint2)(sampled_row(places_in[at] - 1, samples, rows) + 1, 0);
#else
  const uint start = at - at % samples;
  ties[bucket] = start + equal_range(keys_in + start, samples, at - start);
#endif
}

// A parent has room for `capacity` entries, and is the next `span` * `fan` of the last level's
// buckets. The first level's parents are the columns themselves. `parent_sizes` and `child_sizes`
// say where in `sizes` the two levels start.
KERNEL distribute(LAUNCH, uint is_first, RULES, uint capacity, uint child_capacity, uint fan,
                  uint span, uint spacing, uint parent_sizes, uint child_sizes,
                  global const Key *splitters, global const uint2 *ties, global uint *sizes,
                  ENTRIES_IN, ENTRIES_OUT) {
  DECLARE_TILE;
  // The splitters as a binary heap, in which a search meets few conflicts between banks.
  local Key tree[MOST_FAN];
  local uint tree_places[HAS_PLACES ? MOST_FAN : 1], counts[MOST_FAN], targets[MOST_FAN], staged;
  local uchar children[TILE];
  COUNT_LAUNCH;
  const uint tiles = (capacity + TILE - 1) / TILE, parent = GROUP / tiles;
  const uint first = GROUP % tiles * TILE;
  const uint size = is_first ? capacity : min(sizes[parent_sizes + parent], capacity);
  const uint count = min((uint)TILE, size - min(size, first));
  const ulong offset = (ulong)parent * capacity + first;
  Key key[RUN] = {0};
  uint place[RUN] = {0}, slot[RUN] = {0};
  UNROLL for (uint i = 0; i < RUN; i++) {
    const uint at = i * ITEMS + ITEM;
    if (at >= count) continue;
    key[i] = keys_in[offset + at];
    WITH_PLACES(place[i] = is_first ? first + at + 1 : places_in[offset + at]);
  }
  for (uint node = ITEM; node < MOST_FAN; node += ITEMS) {
    const uint child = ((2 * node + 1) << (clz(node | 1) - 24)) - MOST_FAN - 1;
    const bool exists = node > 0 && child < fan - 1;
    const uint splitter = (parent * fan + child + 1) * span - 1;
    tree[node] = exists ? splitters[splitter] : LAST_KEY;
    WITH_PLACES(tree_places[node] = exists ? ties[splitter].x : UINT_MAX);
    counts[node] = 0;
  }
  if (ITEM == 0) staged = 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  UNROLL for (uint i = 0; i < RUN; i++) {
    if (is_first) key[i] = KEY_OF(key[i]);
    uint node = 1;
    bool is_tied = false;
    UNROLL for (uint depth = 0; depth < 8; depth++) {
      const Key splitter = tree[node];
      is_tied |= splitter == key[i];
      node = 2 * node + (splitter < key[i]);
    }
    slot[i] = is_tied ? node : node - MOST_FAN;
  }
  UNROLL for (uint i = 0; i < RUN; i++) {
    if (i * ITEMS + ITEM >= count) continue;
    uint child = slot[i] % MOST_FAN;
    if (slot[i] >= MOST_FAN && child < fan - 1) {
#if HAS_PLACES
      uint node = 1;
      while (node < MOST_FAN)
        node = 2 * node + BEFORE(tree[node], tree_places[node], key[i], place[i]);
      child = node - MOST_FAN;
#else
      // Equal keys are spread at random over the part of the sample that equals them.
      const uint2 equal = ties[(parent * fan + child + 1) * span - 1];
      const uint width = span * spacing, start = parent * fan * width;
      const uint low = max(equal.x, start) - start, high = min(equal.y - start + 1, fan * width);
      child = (low + mul_hi(mixed(first + i * ITEMS + ITEM + ~offset * span), high - low)) / width;
#endif
    }
    slot[i] = atomic_inc(&counts[child]) * MOST_FAN + child;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  // Entries are gathered by child in local memory, so that neighbours are written together.
  for (uint child = ITEM; child < fan; child += ITEMS) {
    const uint own = counts[child], start = atomic_add(&staged, own);
    const uint target = own ? atomic_add(&sizes[child_sizes + parent * fan + child], own) : 0;
    if (target + own > child_capacity) status[DECLINED] = 1;
    counts[child] = start;
    targets[child] = target - start;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (uint i = 0; i < RUN; i++) {
    if (i * ITEMS + ITEM >= count) continue;
    const uint child = slot[i] % MOST_FAN, at = counts[child] + slot[i] / MOST_FAN;
    keys[at] = key[i];
    WITH_PLACES(places[at] = place[i]);
    children[at] = child;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  #pragma unroll 4
  for (uint at = ITEM; at < count; at += ITEMS) {
    const uint child = children[at], target = targets[child] + at;
    const ulong to = (ulong)(parent * fan + child) * child_capacity + target;
    if (target >= child_capacity) continue;
    keys_out[to] = keys[at];
    WITH_PLACES(places_out[to] = places[at]);
  }
}

// Where in its column each bucket starts: after its elder siblings, and those of its ancestors.
KERNEL place_buckets(LAUNCH, uint buckets, uint fan, uint levels, uint own_sizes,
                     global const uint *sizes, global uint *starts) {
  COUNT_LAUNCH;
  const uint bucket = GROUP * ITEMS + ITEM;
  if (bucket >= buckets) return;
  uint start = 0;
  for (uint node = bucket; levels > 0;
       levels--, node /= fan, buckets /= fan, own_sizes -= buckets) {
    #pragma unroll 8
    for (uint elder = node - node % fan; elder < node; elder++) start += sizes[own_sizes + elder];
  }
  starts[bucket] = start;
}

KERNEL sort_buckets(LAUNCH, uint rows, uint column_buckets, uint own_sizes, uint decreasing,
                    uint is_last, global const uint *sizes, global const uint *starts, ENTRIES_IN,
                    ENTRIES_OUT) {
  DECLARE_TILE;
  COUNT_LAUNCH;
  const uint count = sizes[own_sizes + GROUP];
  const ulong from = (ulong)GROUP * TILE;
  const ulong to = (ulong)(GROUP / column_buckets) * rows + starts[GROUP];
  UNROLL for (uint i = 0; i < RUN; i++) {
    const uint at = i * ITEMS + ITEM;
    if (at >= count) continue;
    keys[at] = keys_in[from + at];
    WITH_PLACES(places[at] = places_in[from + at]);
  }
  sort_piece(keys, places, 0, count, ITEM, (count + RUN - 1) / RUN, true);
  for (uint at = ITEM; at < count; at += ITEMS) EMIT(to + at, at);
}
