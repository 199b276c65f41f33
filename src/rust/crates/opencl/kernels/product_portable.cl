// The product for any device, in OpenCL C 1.1; tiles.cl has the operands' layouts.
//
// A step stages TILE_DEPTH of each operand in one of two halves of local memory, as [depth][outer],
// while the next step's elements are on their way to registers, VECTOR at a time. A work-item keeps
// ITEM_ROWS x ITEM_COLS results. They are spread out in vectors, of LANES rows and of PIECE
// columns, so that neighbours read neighbouring vectors:
//
//   rows of the tile:  | item 0 | item 1 | ... | item 0 | item 1 | ...     LANES rows each
#pragma OPENCL FP_CONTRACT ON
#define lanes JOIN(real, LANES)
#define piece JOIN(real, PIECE)
#if VECTOR == 1
#define loaded real
#define SPREAD(x, to) (to)[0] = x
#else
#define loaded JOIN(real, VECTOR)
#define SPREAD(x, to) JOIN(vstore, VECTOR)(x, 0, to)
#endif
#define ITEMS_DOWN (TILE_ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (TILE_COLS / ITEM_COLS)
#define PITCH(OUTER) ((OUTER) + LANES)  // the padding spreads transposing stores over the banks
#define A_SIZE (TILE_DEPTH * PITCH(TILE_ROWS))
#define STAGE_SIZE (A_SIZE + TILE_DEPTH * PITCH(TILE_COLS))
#define SHARE(OUTER) ((OUTER) * TILE_DEPTH / VECTOR / ITEMS)

// The i-th vector that this work-item stages; consecutive items take consecutive addresses.
#define RUN(ALONG, OUTER) (((ALONG) ? TILE_DEPTH : (OUTER)) / VECTOR)
#define POSITION(ALONG, OUTER, i) ((ITEM + (i) * ITEMS) % RUN(ALONG, OUTER) * VECTOR)
#define LINE(ALONG, OUTER, i) (ITEM / RUN(ALONG, OUTER) + (i) * ITEMS / RUN(ALONG, OUTER))
#define OUTER_OF(ALONG, OUTER, i) ((ALONG) ? LINE(ALONG, OUTER, i) : POSITION(ALONG, OUTER, i))
#define DEPTH_OF(ALONG, OUTER, i) ((ALONG) ? POSITION(ALONG, OUTER, i) : LINE(ALONG, OUTER, i))

// Lines beyond the operand repeat its last; their results are never stored.
#define FETCH(held, from, ALONG, OUTER, pitch, outer_left)                                 \
  _Pragma("unroll")                                                                        \
  for (uint i = 0; i < SHARE(OUTER); i++) {                                                \
    const uint last = (outer_left) - 1 & ~((ALONG) ? 0 : VECTOR - 1u);                     \
    const uint outer = min(OUTER_OF(ALONG, OUTER, i), last), depth = DEPTH_OF(ALONG, OUTER, i); \
    held[i] = 0;                                                                           \
    if ((int)depth < depth_left)                                                           \
      held[i] = *(global const loaded *)(from + OFFSET(ALONG, outer, depth, pitch));       \
  }                                                                                        \
  from += OFFSET(ALONG, 0, TILE_DEPTH, pitch)

#define STAGE(stage, held, ALONG, OUTER)                                                   \
  _Pragma("unroll")                                                                        \
  for (uint i = 0; i < SHARE(OUTER); i++) {                                                \
    local real *to = stage + DEPTH_OF(ALONG, OUTER, i) * PITCH(OUTER) + OUTER_OF(ALONG, OUTER, i); \
    real parts[VECTOR];                                                                    \
    SPREAD(held[i], parts);                                                                \
    if (!(ALONG)) *(local loaded *)to = held[i];                                           \
    _Pragma("unroll")                                                                      \
    for (uint part = 0; part < (ALONG) * VECTOR; part++) to[part * PITCH(OUTER)] = parts[part]; \
  }

KERNEL product_portable(PRODUCT) {
  local lanes stages[2 * STAGE_SIZE / LANES];
  SIGN_LEDGER;
  Tile tile;
  LOCATE(tile);
  // Pairs of neighbours share their rows, and every other item its columns, which GPUs read once.
  const uint down = ITEM / 2 % ITEMS_DOWN, across = ITEM / 2 / ITEMS_DOWN * 2 + ITEM % 2;
  a += a_at + OFFSET(A_ALONG, tile.row, tile.start, a_pitch);
  b += b_at + OFFSET(B_ALONG, tile.col, tile.start, b_pitch);
  c += c_at + (ulong)tile.slice * m * n;

  lanes sums[ITEM_COLS][ITEM_ROWS / LANES];
  #pragma unroll
  for (uint j = 0; j < ITEM_COLS; j++)
    #pragma unroll
    for (uint i = 0; i < ITEM_ROWS / LANES; i++) sums[j][i] = 0;

  int depth_left = tile.depth;
  loaded held_a[SHARE(TILE_ROWS)], held_b[SHARE(TILE_COLS)];
  FETCH(held_a, a, A_ALONG, TILE_ROWS, a_pitch, m - tile.row);
  FETCH(held_b, b, B_ALONG, TILE_COLS, b_pitch, n - tile.col);

  for (uint side = 0; depth_left > 0; side = STAGE_SIZE - side) {
    local real *stage = (local real *)stages + side;
    STAGE(stage, held_a, A_ALONG, TILE_ROWS);
    STAGE(stage + A_SIZE, held_b, B_ALONG, TILE_COLS);
    barrier(CLK_LOCAL_MEM_FENCE);
    depth_left -= TILE_DEPTH;
    FETCH(held_a, a, A_ALONG, TILE_ROWS, a_pitch, m - tile.row);
    FETCH(held_b, b, B_ALONG, TILE_COLS, b_pitch, n - tile.col);

    #pragma unroll
    for (uint depth = 0; depth < TILE_DEPTH; depth++) {
      local const lanes *left = (local const lanes *)(stage + depth * PITCH(TILE_ROWS)) + down;
      local const piece *right = (local const piece *)(stage + A_SIZE + depth * PITCH(TILE_COLS)) + across;
      real factors[ITEM_COLS];
      #pragma unroll
      for (uint j = 0; j < ITEM_COLS / PIECE; j++) JOIN(vstore, PIECE)(right[j * ITEMS_ACROSS], j, factors);
      #pragma unroll
      for (uint i = 0; i < ITEM_ROWS / LANES; i++) {
        const lanes column = left[i * ITEMS_DOWN];
        #pragma unroll
        for (uint j = 0; j < ITEM_COLS; j++) sums[j][i] += column * factors[j];
      }
    }
  }

  // Stores from a copy can stay a loop, which compiles several times faster than unrolled ones.
  #define VECTORS (ITEM_ROWS / LANES)
  lanes results[ITEM_COLS * VECTORS];
  #pragma unroll
  for (uint at = 0; at < ITEM_COLS * VECTORS; at++) results[at] = sums[at / VECTORS][at % VECTORS];
  ulong alerts = 0;
  for (uint at = 0; at < ITEM_COLS * VECTORS; at++) {
    const uint j = at / VECTORS, first = tile.row + (at % VECTORS * ITEMS_DOWN + down) * LANES;
    const uint col = tile.col + (j / PIECE * ITEMS_ACROSS + across) * PIECE + j % PIECE;
    if (first >= m || col >= n) continue;
    global real *to = c + first + (ulong)col * c_pitch;
#ifndef FUSED
    if (first + LANES <= m && (c_pitch | c_at) % LANES == 0 && !tile.mirrored) {
      *(global lanes *)to = (real)sign * results[at] + (adds ? *(global lanes *)to : (lanes)0);
      continue;
    }
#endif
    for (uint i = 0; i < min(m - first, (uint)LANES); i++) {
      const real element = ((const real *)(results + at))[i];
#ifdef FUSED
      to[i] = FINISH(element, first + i, col);
#else
      const real sum = to[i] = sign * element + (adds ? to[i] : 0);
      if (tile.mirrored) c[col + (ulong)(first + i) * c_pitch] = sum;
#endif
    }
  }
#ifdef FUSED
  REPORT(alerts);
#endif
}
