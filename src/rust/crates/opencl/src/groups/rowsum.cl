// Sums by group that read each column once, in order. The rows are dealt out to tiles in chunks, so
// that a tile has many groups even if the rows are sorted. `arrange` finds where each row of a tile
// stands once that is in order of group. `sum_tiles` puts the elements there, in local memory, and
// `lanes` work-items share each group. Only the first `depth` rows count.
#define TILE (ITEMS * RUN)
#define CHUNK (TILE / 32)
#define ROW(tile, at) (((at) / CHUNK * tiles + (tile)) * CHUNK + (at) % CHUNK)
#define NOWHERE USHRT_MAX

// A work-group for each tile. A work-item looks for its group in its lane's part of the tile.
KERNEL arrange(LAUNCH, uint depth, uint tiles, uint groups, uint lanes, global const uint *codes,
               global ushort *places, global ushort *ends) {
  // Reading codes one by one would take most of the time, so four share a word.
  local ulong quads[TILE / 4];
  local ushort own_places[TILE];
  local uint counts[ITEMS];
  #define FOR_EACH_MEMBER(step) \
    for (uint quad = first; quad < last; quad++) { \
      const ulong four = quads[quad]; \
      UNROLL for (uint i = 0; i < 4; i++) if ((ushort)(four >> 16 * i) == group) step; \
    }
  COUNT_LAUNCH;
  for (uint quad = ITEM; quad < TILE / 4; quad += ITEMS) {
    ulong four = 0;
    UNROLL for (uint i = 0; i < 4; i++) {
      const uint row = ROW(GROUP, 4 * quad + i);
      four |= (ulong)(row < depth ? min(codes[row] - 1, (uint)NOWHERE) : NOWHERE) << 16 * i;
      own_places[4 * quad + i] = NOWHERE;
    }
    quads[quad] = four;
  }
  const uint lane = ITEM % lanes;
  const uint first = TILE / 4 * lane / lanes, end = TILE / 4 * (lane + 1) / lanes;
  uint placed = 0;
  for (uint band = 0; band < groups; band += ITEMS) {
    const uint group = band + ITEM / lanes, last = group < groups ? end : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint count = 0;
    FOR_EACH_MEMBER(count++)
    counts[ITEM] = count;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint place = placed;
    for (uint item = 0; item < ITEMS; item++) {
      place += item < ITEM ? counts[item] : 0;
      placed += counts[item];
    }
    FOR_EACH_MEMBER(own_places[4 * quad + i] = place++)
    if (last == TILE / 4) ends[GROUP * groups + group] = place;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint at = ITEM; at < TILE; at += ITEMS) places[GROUP * TILE + at] = own_places[at];
  CHECK_LOOPS;
}

// A work-group takes a slice of one column's tiles, for a band of ITEMS groups at most. Each lane
// leaves an accumulator, as [column][group][slice][lane].
KERNEL sum_tiles(LAUNCH, uint rows, uint tiles, uint groups, uint lanes, uint slices,
                 global const real *x, global const ushort *places, global const ushort *ends,
                 global Accumulator *partials) {
  // The gaps keep work-items in different banks.
  local real arranged[TILE + TILE / 16];
  #define ARRANGED(place) arranged[(place) + (place) / 16]
  COUNT_LAUNCH;
  const uint bands = (groups + ITEMS - 1) / ITEMS, col = GROUP / bands / slices;
  const uint slice = GROUP / bands % slices, share = (tiles + slices - 1) / slices;
  const uint group = GROUP % bands * ITEMS + ITEM / lanes, lane = ITEM % lanes;
  x += (ulong)col * rows;
  Accumulator state = empty();
  for (uint tile = slice * share; tile < min(tiles, (slice + 1) * share); tile++) {
    const uint start = group - 1 < groups - 1 ? ends[tile * groups + group - 1] : 0;
    const uint count = group < groups ? ends[tile * groups + group] - start : 0;
    real loaded[RUN];
    uint place[RUN];
    UNROLL for (uint i = 0; i < RUN; i++) {
      loaded[i] = x[min(ROW(tile, i * ITEMS + ITEM), rows - 1)];
      place[i] = places[tile * TILE + i * ITEMS + ITEM];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (uint i = 0; i < RUN; i++)
      if (place[i] != NOWHERE) ARRANGED(place[i]) = loaded[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint end = start + count * (lane + 1) / lanes;
    for (uint first = start + count * lane / lanes; first < end; first += BATCH) {
      real held[BATCH];
      UNROLL for (uint i = 0; i < BATCH; i++) held[i] = first + i < end ? ARRANGED(first + i) : 0;
      if (absorb_all(&state, held, 0, 0)) continue;
      #pragma unroll 1
      for (uint at = first; at < min(first + BATCH, end); at++)
        state = absorb(state, ARRANGED(at), 0);
    }
  }
  if (group < groups)
    partials[(((ulong)col * groups + group) * slices + slice) * lanes + lane] = state;
  CHECK_LOOPS;
}
