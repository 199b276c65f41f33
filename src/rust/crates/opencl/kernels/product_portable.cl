// The product for any device, in OpenCL C 1.1; tiles.cl has the operands' layouts.
//
// A step stages TILE_DEPTH of each operand in local memory as [depth][outer], while the next
// step's elements are already on their way to registers. A work-item keeps ITEM_ROWS x ITEM_COLS
// results, in blocks of 4 x 4 that are spread out so that neighbours read neighbouring vectors:
//
//   rows of the tile:  | item 0 | item 1 | ... | item 0 | item 1 | ...     4 rows each
#define real4 JOIN(real, 4)
#define ITEMS_DOWN (TILE_ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (TILE_COLS / ITEM_COLS)
#define PITCH(OUTER) ((OUTER) + 4)  // the padding spreads transposing stores over the banks
#define SHARE(OUTER) ((OUTER) * TILE_DEPTH / ITEMS)

// The i-th element that this work-item stages; consecutive items take consecutive addresses.
#define OUTER_OF(ALONG, OUTER, i) \
  ((ALONG) ? ITEM / TILE_DEPTH + (i) * (ITEMS / TILE_DEPTH) : ITEM % (OUTER))
#define DEPTH_OF(ALONG, OUTER, i) \
  ((ALONG) ? ITEM % TILE_DEPTH : ITEM / (OUTER) + (i) * (ITEMS / (OUTER)))

#define FETCH(held, from, ALONG, OUTER, pitch, outer_left, depth_left)                    \
  for (uint i = 0; i < SHARE(OUTER); i++) {                                                \
    const uint outer = OUTER_OF(ALONG, OUTER, i), depth = DEPTH_OF(ALONG, OUTER, i);       \
    const bool inside = outer < (outer_left) && depth < (depth_left);                      \
    held[i] = inside ? from[OFFSET(ALONG, outer, depth, pitch)] : 0;                      \
  }                                                                                        \
  from += OFFSET(ALONG, 0, TILE_DEPTH, pitch)

#define STAGE(staged, held, ALONG, OUTER)                                                  \
  for (uint i = 0; i < SHARE(OUTER); i++)                                                  \
    ((local real *)staged)[DEPTH_OF(ALONG, OUTER, i) * PITCH(OUTER) +                      \
                           OUTER_OF(ALONG, OUTER, i)] = held[i]

KERNEL product_portable(PRODUCT) {
  local real4 staged_a[TILE_DEPTH * PITCH(TILE_ROWS) / 4];
  local real4 staged_b[TILE_DEPTH * PITCH(TILE_COLS) / 4];
  SIGN_LEDGER;
  Tile tile;
  LOCATE(tile);
  const uint down = ITEM % ITEMS_DOWN, across = ITEM / ITEMS_DOWN;
  a += a_at + OFFSET(A_ALONG, tile.row, tile.start, a_pitch);
  b += b_at + OFFSET(B_ALONG, tile.col, tile.start, b_pitch);
  c += c_at + (ulong)tile.slice * m * n;

  real4 sums[ITEM_COLS][ITEM_ROWS / 4];
  #pragma unroll
  for (uint j = 0; j < ITEM_COLS; j++)
    #pragma unroll
    for (uint i = 0; i < ITEM_ROWS / 4; i++) sums[j][i] = 0;

  real held_a[SHARE(TILE_ROWS)], held_b[SHARE(TILE_COLS)];
  #pragma unroll
  FETCH(held_a, a, A_ALONG, TILE_ROWS, a_pitch, m - tile.row, tile.depth);
  #pragma unroll
  FETCH(held_b, b, B_ALONG, TILE_COLS, b_pitch, n - tile.col, tile.depth);

  for (uint done = 0; done < tile.depth; done += TILE_DEPTH) {
    #pragma unroll
    STAGE(staged_a, held_a, A_ALONG, TILE_ROWS);
    #pragma unroll
    STAGE(staged_b, held_b, B_ALONG, TILE_COLS);
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint depth_left = sub_sat(tile.depth, done + TILE_DEPTH);
    #pragma unroll
    FETCH(held_a, a, A_ALONG, TILE_ROWS, a_pitch, m - tile.row, depth_left);
    #pragma unroll
    FETCH(held_b, b, B_ALONG, TILE_COLS, b_pitch, n - tile.col, depth_left);

    #pragma unroll
    for (uint depth = 0; depth < TILE_DEPTH; depth++) {
      #pragma unroll
      for (uint j = 0; j < ITEM_COLS / 4; j++) {
        const real4 right = staged_b[depth * (PITCH(TILE_COLS) / 4) + j * ITEMS_ACROSS + across];
        #pragma unroll
        for (uint i = 0; i < ITEM_ROWS / 4; i++) {
          const real4 left = staged_a[depth * (PITCH(TILE_ROWS) / 4) + i * ITEMS_DOWN + down];
          sums[4 * j][i] += left * right.x;
          sums[4 * j + 1][i] += left * right.y;
          sums[4 * j + 2][i] += left * right.z;
          sums[4 * j + 3][i] += left * right.w;
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  // Stores from a copy can stay a loop, which compiles several times faster than unrolled ones.
  real results[ITEM_COLS * ITEM_ROWS];
  #pragma unroll
  for (uint at = 0; at < ITEM_COLS * ITEM_ROWS / 4; at++)
    vstore4(sums[at / (ITEM_ROWS / 4)][at % (ITEM_ROWS / 4)], at, results);
  for (uint at = 0; at < ITEM_COLS * ITEM_ROWS; at++) {
    const uint i = at % ITEM_ROWS, j = at / ITEM_ROWS;
    const uint row = tile.row + (i / 4 * ITEMS_DOWN + down) * 4 + i % 4;
    const uint col = tile.col + (j / 4 * ITEMS_ACROSS + across) * 4 + j % 4;
    if (row >= m || col >= n) continue;
    const real sum = sign * results[at] + (adds ? c[row + (ulong)col * c_pitch] : 0);
    c[row + (ulong)col * c_pitch] = sum;
    if (tile.mirrored) c[col + (ulong)row * c_pitch] = sum;
  }
}
