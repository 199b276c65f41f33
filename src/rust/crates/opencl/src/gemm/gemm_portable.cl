// GEMM for any device, in OpenCL C 1.1, blocked in registers (Volkov and Demmel, "Benchmarking GPUs
// to tune dense linear algebra", 2008). tiles.cl has the operands' layouts.
//
// A step stages TILE_DEPTH of each operand in one of two halves of local memory, as [depth][outer],
// while the next step's elements are on their way to registers, VECTOR at a time. A work-item keeps
// ITEM_ROWS x ITEM_COLS results. They are interleaved in vectors, of LANES rows and of PIECE
// columns, so that neighbours read neighbouring vectors:
//
//   rows of the tile:  | item 0 | item 1 | ... | item 0 | item 1 | ...     LANES rows each
#pragma OPENCL FP_CONTRACT ON
#define lanes JOIN(real, LANES)
#define piece JOIN(real, PIECE)
#if VECTOR == 1
#define loaded real
#define UNPACK(x, to) (to)[0] = x
#else
#define loaded JOIN(real, VECTOR)
#define UNPACK(x, to) JOIN(vstore, VECTOR)(x, 0, to)
#endif
#define ITEMS_DOWN (TILE_ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (TILE_COLS / ITEM_COLS)
#define PADDED(OUTER) ((OUTER) + LANES)  // the padding avoids bank conflicts in transposing
#define A_SIZE (TILE_DEPTH * PADDED(TILE_ROWS))
#define STAGE_SIZE (A_SIZE + TILE_DEPTH * PADDED(TILE_COLS))
#define SHARE(OUTER) ((OUTER) * TILE_DEPTH / VECTOR / ITEMS)

// The i-th vector that this work-item stages; consecutive items take consecutive addresses.
// CONTIGUOUS is its index in the dimension that is contiguous in memory, and STRIDED in the other.
#define RUN(K_MAJOR, OUTER) (((K_MAJOR) ? TILE_DEPTH : (OUTER)) / VECTOR)
#define CONTIGUOUS(K_MAJOR, OUTER, i) ((ITEM + (i) * ITEMS) % RUN(K_MAJOR, OUTER) * VECTOR)
#define STRIDED(K_MAJOR, OUTER, i) (ITEM / RUN(K_MAJOR, OUTER) + (i) * ITEMS / RUN(K_MAJOR, OUTER))
#define OUTER_OF(K_MAJOR, OUTER, i) \
  ((K_MAJOR) ? STRIDED(K_MAJOR, OUTER, i) : CONTIGUOUS(K_MAJOR, OUTER, i))
#define DEPTH_OF(K_MAJOR, OUTER, i) \
  ((K_MAJOR) ? CONTIGUOUS(K_MAJOR, OUTER, i) : STRIDED(K_MAJOR, OUTER, i))

// Outer indices beyond the operand repeat its last; their results are never stored.
#define FETCH(held, from, K_MAJOR, OUTER, ld, outer_left) \
  UNROLL for (uint i = 0; i < SHARE(OUTER); i++) { \
    const uint last = (outer_left) - 1 & ~((K_MAJOR) ? 0 : VECTOR - 1u); \
    const uint outer = min(OUTER_OF(K_MAJOR, OUTER, i), last), \
        depth = DEPTH_OF(K_MAJOR, OUTER, i); \
    held[i] = 0; \
    if ((int)depth < depth_left) \
      held[i] = *(global const loaded *)(from + OFFSET(K_MAJOR, outer, depth, ld)); \
  } \
  from += OFFSET(K_MAJOR, 0, TILE_DEPTH, ld)

#define STAGE(stage, held, K_MAJOR, OUTER) \
  UNROLL for (uint i = 0; i < SHARE(OUTER); i++) { \
    local real *to = \
        stage + DEPTH_OF(K_MAJOR, OUTER, i) * PADDED(OUTER) + OUTER_OF(K_MAJOR, OUTER, i); \
    real parts[VECTOR]; \
    UNPACK(held[i], parts); \
    if (!(K_MAJOR)) *(local loaded *)to = held[i]; \
    UNROLL for (uint part = 0; part < (K_MAJOR) * VECTOR; part++) \
      to[part * PADDED(OUTER)] = parts[part]; \
  }

KERNEL gemm_portable(LAUNCH, GEMM_PARAMETERS) {
  local lanes stages[2 * STAGE_SIZE / LANES];
  COUNT_LAUNCH;
  Tile tile;
  locate(&tile, GROUP, m, n, k, first_depth, slice_depth, upper, mirrors);
  // Pairs of neighbours share their rows, and every other item its columns, which GPUs read once.
  const uint down = ITEM / 2 % ITEMS_DOWN, across = ITEM / 2 / ITEMS_DOWN * 2 + ITEM % 2;
  a += a_offset + OFFSET(A_K_MAJOR, tile.row, tile.start, lda);
  b += b_offset + OFFSET(B_K_MAJOR, tile.col, tile.start, ldb);
  c += c_offset + (ulong)tile.slice * m * n;

  lanes sums[ITEM_COLS][ITEM_ROWS / LANES];
  UNROLL for (uint j = 0; j < ITEM_COLS; j++)
    UNROLL for (uint i = 0; i < ITEM_ROWS / LANES; i++) sums[j][i] = 0;

  int depth_left = tile.depth;
  loaded held_a[SHARE(TILE_ROWS)], held_b[SHARE(TILE_COLS)];
  FETCH(held_a, a, A_K_MAJOR, TILE_ROWS, lda, m - tile.row);
  FETCH(held_b, b, B_K_MAJOR, TILE_COLS, ldb, n - tile.col);

  for (uint side = 0; depth_left > 0; side = STAGE_SIZE - side) {
    local real *stage = (local real *)stages + side;
    STAGE(stage, held_a, A_K_MAJOR, TILE_ROWS);
    STAGE(stage + A_SIZE, held_b, B_K_MAJOR, TILE_COLS);
    barrier(CLK_LOCAL_MEM_FENCE);
    depth_left -= TILE_DEPTH;
    FETCH(held_a, a, A_K_MAJOR, TILE_ROWS, lda, m - tile.row);
    FETCH(held_b, b, B_K_MAJOR, TILE_COLS, ldb, n - tile.col);

    UNROLL for (uint depth = 0; depth < TILE_DEPTH; depth++) {
      local const lanes *left = (local const lanes *)(stage + depth * PADDED(TILE_ROWS)) + down;
      local const piece *right =
          (local const piece *)(stage + A_SIZE + depth * PADDED(TILE_COLS)) + across;
      real factors[ITEM_COLS];
      UNROLL for (uint j = 0; j < ITEM_COLS / PIECE; j++)
        JOIN(vstore, PIECE)(right[j * ITEMS_ACROSS], j, factors);
      UNROLL for (uint i = 0; i < ITEM_ROWS / LANES; i++) {
        const lanes column = left[i * ITEMS_DOWN];
        UNROLL for (uint j = 0; j < ITEM_COLS; j++) sums[j][i] += column * factors[j];
      }
    }
  }

  // Stores from a copy can stay a loop, which compiles several times faster than unrolled ones.
  #define VECTORS (ITEM_ROWS / LANES)
  lanes results[ITEM_COLS * VECTORS];
  UNROLL for (uint at = 0; at < ITEM_COLS * VECTORS; at++)
    results[at] = sums[at / VECTORS][at % VECTORS];
  ulong flags = 0;
  for (uint at = 0; at < ITEM_COLS * VECTORS; at++) {
    const uint j = at / VECTORS, first = tile.row + (at % VECTORS * ITEMS_DOWN + down) * LANES;
    const uint col = tile.col + (j / PIECE * ITEMS_ACROSS + across) * PIECE + j % PIECE;
    if (first >= m || col >= n) continue;
    global real *to = c + first + (ulong)col * ldc;
#if !HAS_EPILOGUE
    if (first + LANES <= m && (ldc | c_offset) % LANES == 0 && !tile.mirrored) {
      *(global lanes *)to = (real)alpha * results[at] + (beta ? *(global lanes *)to : (lanes)0);
      continue;
    }
#endif
    for (uint i = 0; i < min(m - first, (uint)LANES); i++) {
      const real element = ((const real *)(results + at))[i];
#if HAS_EPILOGUE
      to[i] = EPILOGUE(element, first + i, col);
#else
      const real sum = to[i] = alpha * element + (beta ? to[i] : 0);
      if (tile.mirrored) c[col + (ulong)(first + i) * ldc] = sum;
#endif
    }
  }
#if HAS_EPILOGUE
  REPORT(flags);
#endif
  CHECK_LOOPS;
}
