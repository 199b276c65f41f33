// split.cl's `gemm_split` through mma.sync, with steps of 64 bytes in a pipeline of STAGES.
// A warp computes WARP_ROWS x WARP_COLS.
#define DOWN (WARP_ROWS / 16)
#define ACROSS (WARP_COLS / 8)
#define STAGE_SIZE ((TILE_ROWS + TILE_COLS) * CHUNKS)

#define COPY_STEP(step) \
  if ((step) < share * steps) { \
    local uint4 *to = pipeline + (step) % STAGES * STAGE_SIZE + ITEM; \
    UNROLL for (uint i = 0; i < TILE_ROWS * CHUNKS; i += ITEMS) COPY_CHUNK(to + i, a + ITEM + i); \
    UNROLL for (uint i = 0; i < TILE_COLS * CHUNKS; i += ITEMS) \
      COPY_CHUNK(to + TILE_ROWS * CHUNKS + i, b + ITEM + i); \
    a += a_padded * CHUNKS; \
    b += b_padded * CHUNKS; \
  } \
  COMMIT_COPIES

KERNEL gemm_split(LAUNCH, PART) {
  local uint4 pipeline[STAGES * STAGE_SIZE] __attribute__((aligned(128)));
  NARROW_SCRATCH
  START;
  const uint warp = ITEM / 32;
  const uint warp_row = warp % (TILE_ROWS / WARP_ROWS) * WARP_ROWS;
  const uint warp_col = warp / (TILE_ROWS / WARP_ROWS) * WARP_COLS;
  for (uint step = 0; step < STAGES - 1; step++) {
    COPY_STEP(step);
  }

  for (uint step = 0; step < share * steps; plane++) {
    partial sums[DOWN][ACROSS][4] = {{{0}}};
    #pragma unroll 1
    for (const uint end = step + steps; step < end; step++) {
      AWAIT_COPIES(STAGES - 2);
      barrier(CLK_LOCAL_MEM_FENCE);
      local const uint4 *stage = pipeline + step % STAGES * STAGE_SIZE;
      uint4 right[ACROSS / 2][2];
      UNROLL for (uint j = 0; j < ACROSS; j++)
        LOAD_BLOCK(right[j / 2][j % 2], stage + TILE_ROWS * CHUNKS, warp_col + j / 2 * 16,
            j % 2 * 2);
      UNROLL for (uint i = 0; i < DOWN; i++) {
        uint4 first, second;
        LOAD_BLOCK(first, stage, warp_row + 16 * i, 0);
        LOAD_BLOCK(second, stage, warp_row + 16 * i, 2);
        UNROLL for (uint j = 0; j < ACROSS; j++) {
          #define RIGHT(part) (j % 2 ? right[j / 2][part].yw : right[j / 2][part].xz)
#ifdef USES_DOUBLE
          MULTIPLY_NARROW(sums[i][j], first, RIGHT(0));
          MULTIPLY_NARROW(sums[i][j], second, RIGHT(1));
#else
          // Tensor cores truncate their sums, so only short ones are left to them.
          float terms[4] = {0};
          MULTIPLY_NARROW(terms, second, RIGHT(0));
          MULTIPLY_NARROW(terms, first, RIGHT(1));
          MULTIPLY_NARROW(terms, first, RIGHT(0));
          UNROLL for (uint entry = 0; entry < 4; entry++) sums[i][j][entry] += terms[entry];
#endif
        }
        if (i == 0) { COPY_STEP(step + STAGES - 1); }
      }
    }
    UNROLL for (uint i = 0; i < DOWN; i++) {
      UNROLL for (uint j = 0; j < ACROSS; j++) {
        FINISH_BLOCK(sums[i][j], corner.x + warp_row + 16 * i, corner.y + warp_col + 8 * j);
      }
    }
  }
}
