// GEMM in double on NVIDIA's tensor cores, with a multistage main loop as in CUTLASS. tiles.cl has
// the operands' layouts.
//
// Local memory is a circular pipeline of STAGES steps, filled by asynchronous copies. An operand
// keeps its layout there, arranged so that a quarter-warp's 16-byte loads fall in distinct banks:
//
//   K_MAJOR = 0: [depth][outer + 2 of padding]
//   K_MAJOR = 1: [outer][depth], with blocks of 8 depths swapped in every other pair of outers
//
// A warp computes WARP_ROWS x WARP_COLS in blocks of 16 x 16. The instruction's rows g, g + 8 and
// depths t, t + 4 are mapped to neighbours in memory, so lane 4 * g + t loads outers 2g, 2g + 1 at
// depths 2t, 2t + 1, and ends with rows 2g, 2g + 1 of columns 4t to 4t + 3.
#define BLOCKS_DOWN (WARP_ROWS / 16)
#define BLOCKS_ACROSS (WARP_COLS / 16)
#define ROUNDS (TILE_DEPTH / 8)
#define SIZE(K_MAJOR, OUTER) (((OUTER) + ((K_MAJOR) ? 0 : 2)) * TILE_DEPTH)
#define A_SIZE SIZE(A_K_MAJOR, TILE_ROWS)
#define STAGE_SIZE (A_SIZE + SIZE(B_K_MAJOR, TILE_COLS))
#define SWIZZLED(K_MAJOR, OUTER, outer, depth) \
  ((K_MAJOR) ? (outer) * TILE_DEPTH + ((depth) ^ ((outer) & 2) << 2) \
      : (depth) * ((OUTER) + 2) + (outer))

// A work-item copies at one index of the contiguous dimension, and at every STRIDED_STEP-th of the
// other.
#define RUN(K_MAJOR, OUTER) (((K_MAJOR) ? TILE_DEPTH : (OUTER)) / VECTOR)
#define STRIDED_STEP(K_MAJOR, OUTER) (ITEMS / RUN(K_MAJOR, OUTER))
#define COPIES(OUTER) ((OUTER) * TILE_DEPTH / VECTOR / ITEMS)
#define CONTIGUOUS(K_MAJOR, OUTER) (ITEM % RUN(K_MAJOR, OUTER) * VECTOR)
#define STRIDED(K_MAJOR, OUTER, i) (ITEM / RUN(K_MAJOR, OUTER) + (i) * STRIDED_STEP(K_MAJOR, OUTER))
#define OUTER_OF(K_MAJOR, OUTER, i) \
  ((K_MAJOR) ? STRIDED(K_MAJOR, OUTER, i) : CONTIGUOUS(K_MAJOR, OUTER))
#define DEPTH_OF(K_MAJOR, OUTER, i) \
  ((K_MAJOR) ? CONTIGUOUS(K_MAJOR, OUTER) : STRIDED(K_MAJOR, OUTER, i))

#define COPY_STEP(stage, from, K_MAJOR, OUTER, ld, outer_left) \
  UNROLL for (int copy = 0; copy < COPIES(OUTER); copy++) { \
    const int outer = OUTER_OF(K_MAJOR, OUTER, copy), depth = DEPTH_OF(K_MAJOR, OUTER, copy); \
    COPY_ASYNC((stage) + SWIZZLED(K_MAJOR, OUTER, outer, depth), \
               from + (ulong)(ld) * (copy * STRIDED_STEP(K_MAJOR, OUTER)), \
               outer < (outer_left) && depth < depth_left); \
  } \
  from += OFFSET(K_MAJOR, 0, TILE_DEPTH, ld)
#define COPY_A(stage) COPY_STEP(stage, a, A_K_MAJOR, TILE_ROWS, lda, rows_left)
#define COPY_B(stage) COPY_STEP((stage) + A_SIZE, b, B_K_MAJOR, TILE_COLS, ldb, cols_left)

// Returns (outer, depth), (outer + 1, depth), (outer, depth + 1), (outer + 1, depth + 1).
inline double4 fragment(local const double *at, bool k_major, int ld) {
  const double2 first = *(local const double2 *)at, second = *(local const double2 *)(at + ld);
  return k_major ? (double4)(first.x, second.x, first.y, second.y) : (double4)(first, second);
}
#define FRAGMENT(stage, K_MAJOR, OUTER, outer, block, round) \
  fragment((stage) + SWIZZLED(K_MAJOR, OUTER, outer, 8 * (round) + 2 * t) + \
           (block) * 16 * ((K_MAJOR) ? TILE_DEPTH : 1), K_MAJOR, \
               (K_MAJOR) ? TILE_DEPTH : (OUTER) + 2)
#define A_FRAGMENT(stage, i, round) \
  FRAGMENT(stage, A_K_MAJOR, TILE_ROWS, warp_row + 2 * g, i, round)
#define B_FRAGMENT(stage, j, round) \
  FRAGMENT((stage) + A_SIZE, B_K_MAJOR, TILE_COLS, warp_col + 2 * g, j, round)

// Stores two neighbours of a column, of which the first `room` exist.
inline void store_pair(global double *to, double first, double second, int room, bool aligned) {
  if (room > 1 && aligned) {
    *(global double2 *)to = (double2)(first, second);
  } else {
    if (room > 0) to[0] = first;
    if (room > 1) to[1] = second;
  }
}

KERNEL gemm_tensor(LAUNCH, GEMM_PARAMETERS) {
  local double pipeline[STAGES * STAGE_SIZE] __attribute__((aligned(128)));
  PTX_SCRATCH
  COUNT_LAUNCH;
  Tile tile;
  locate(&tile, GROUP, m, n, k, first_depth, slice_depth, upper, mirrors);
  const int warp = ITEM / 32, g = ITEM % 32 / 4, t = ITEM % 4;
  const int warp_row = warp % (TILE_ROWS / WARP_ROWS) * WARP_ROWS;
  const int warp_col = warp / (TILE_ROWS / WARP_ROWS) * WARP_COLS;
  const int rows_left = m - tile.row, cols_left = n - tile.col;
  a += a_offset + OFFSET(A_K_MAJOR, tile.row + OUTER_OF(A_K_MAJOR, TILE_ROWS, 0),
                     tile.start + DEPTH_OF(A_K_MAJOR, TILE_ROWS, 0), lda);
  b += b_offset + OFFSET(B_K_MAJOR, tile.col + OUTER_OF(B_K_MAJOR, TILE_COLS, 0),
                     tile.start + DEPTH_OF(B_K_MAJOR, TILE_COLS, 0), ldb);
  c += c_offset + (ulong)tile.slice * m * n;

  int depth_left = tile.depth;  // not yet copied; copies past the end fill in zeros
  UNROLL for (int stage = 0; stage < STAGES - 1; stage++, depth_left -= TILE_DEPTH) {
    COPY_A(pipeline + stage * STAGE_SIZE);
    COPY_B(pipeline + stage * STAGE_SIZE);
    COMMIT_COPIES;
  }

  // The thread's four columns of a block are divided between two instructions.
  #define SUM(i, j, down, across) sums[i][2 * (j) + (across) % 2][2 * (down) + (across) / 2]
  double sums[BLOCKS_DOWN][2 * BLOCKS_ACROSS][4] = {{{0}}};
  if (beta) {
    UNROLL for (int entry = 0; entry < BLOCKS_DOWN * BLOCKS_ACROSS * 8; entry++) {
      const int i = entry / 8 / BLOCKS_ACROSS, j = entry / 8 % BLOCKS_ACROSS;
      const int row = warp_row + 16 * i + 2 * g + entry % 2;
      const int col = warp_col + 16 * j + 4 * t + entry / 2 % 4;
      if (row < rows_left && col < cols_left)
        SUM(i, j, entry % 2, entry / 2 % 4) =
            alpha * c[tile.row + row + (ulong)(tile.col + col) * ldc];
    }
  }
  AWAIT_COPIES(STAGES - 2);
  barrier(CLK_LOCAL_MEM_FENCE);

  // Fragments are loaded one turn ahead, also across the barrier, so the cores never wait for it.
  double4 next_a = A_FRAGMENT(pipeline, 0, 0), next_b[BLOCKS_ACROSS];
  UNROLL for (int j = 0; j < BLOCKS_ACROSS; j++) next_b[j] = B_FRAGMENT(pipeline, j, 0);

  int reading = 0, writing = (STAGES - 1) * STAGE_SIZE;
  #pragma unroll 1
  for (; depth_left > -(STAGES - 1) * TILE_DEPTH; depth_left -= TILE_DEPTH) {
    UNROLL for (int round = 0; round < ROUNDS; round++) {
      double4 right[BLOCKS_ACROSS];
      UNROLL for (int j = 0; j < BLOCKS_ACROSS; j++) right[j] = next_b[j];
      UNROLL for (int i = 0; i < BLOCKS_DOWN; i++) {
        const double4 left = next_a;
        if (i + 1 < BLOCKS_DOWN) {
          next_a = A_FRAGMENT(pipeline + reading, i + 1, round);
        } else {
          if (round + 1 == ROUNDS) {
            COMMIT_COPIES;
            AWAIT_COPIES(STAGES - 2);
            barrier(CLK_LOCAL_MEM_FENCE);
            writing = reading;
            reading = reading == (STAGES - 1) * STAGE_SIZE ? 0 : reading + STAGE_SIZE;
          }
          next_a = A_FRAGMENT(pipeline + reading, 0, (round + 1) % ROUNDS);
          UNROLL for (int j = 0; j < BLOCKS_ACROSS; j++)
            next_b[j] = B_FRAGMENT(pipeline + reading, j, (round + 1) % ROUNDS);
        }
        UNROLL for (int j = 0; j < BLOCKS_ACROSS; j++) {
          MULTIPLY_ADD(sums[i][2 * j], left, right[j].x, right[j].z);
          MULTIPLY_ADD(sums[i][2 * j + 1], left, right[j].y, right[j].w);
        }
        // The copies are issued behind multiplications, not ahead of them.
        if (round == 0 && i == 0) { COPY_A(pipeline + writing); }
        if (round == 0 && i == BLOCKS_DOWN / 2) { COPY_B(pipeline + writing); }
      }
    }
  }
  AWAIT_COPIES(0);

  const bool aligned = (ldc | c_offset) % 2 == 0;
#if HAS_EPILOGUE
  // A loop over a copy keeps the formula from being compiled once for each element.
  double2 pairs[BLOCKS_DOWN * BLOCKS_ACROSS][4];
  UNROLL for (int pair = 0; pair < BLOCKS_DOWN * BLOCKS_ACROSS * 4; pair++) {
    const int i = pair / 4 % BLOCKS_DOWN, j = pair / 4 / BLOCKS_DOWN;
    pairs[pair / 4][pair % 4] = (double2)(SUM(i, j, 0, pair % 4), SUM(i, j, 1, pair % 4));
  }
  ulong flags = 0;
  #pragma unroll 1
  for (int block = 0; block < BLOCKS_DOWN * BLOCKS_ACROSS; block++) {
    const int row = warp_row + block % BLOCKS_DOWN * 16 + 2 * g;
    const int col = warp_col + block / BLOCKS_DOWN * 16 + 4 * t;
    if (row >= rows_left || col >= cols_left) continue;
    double results[4][2];
    UNROLL for (int entry = 0; entry < 8; entry++) {
      // Positions beyond C repeat its last, so that they raise no flag of their own.
      const int down = row + entry % 2 < rows_left ? entry % 2 : 0,
          across = min(entry / 2, cols_left - 1 - col);
      const double2 pair = pairs[block][across];
      results[entry / 2][entry % 2] =
          EPILOGUE(down ? pair.y : pair.x, tile.row + row + down, tile.col + col + across);
    }
    UNROLL for (int across = 0; across < 4; across++) {
      store_pair(c + tile.row + row + (ulong)(tile.col + col + across) * ldc, results[across][0],
                 results[across][1], col + across < cols_left ? rows_left - row : 0, aligned);
    }
  }
  REPORT(flags);
#else
  UNROLL for (int i = 0; i < BLOCKS_DOWN; i++) {
    UNROLL for (int j = 0; j < BLOCKS_ACROSS; j++) {
      const int row = warp_row + 16 * i + 2 * g, col = warp_col + 16 * j + 4 * t;
      UNROLL for (int across = 0; across < 4; across++) {
        store_pair(c + tile.row + row + (ulong)(tile.col + col + across) * ldc,
                   alpha * SUM(i, j, 0, across), alpha * SUM(i, j, 1, across),
                   col + across < cols_left ? rows_left - row : 0, aligned);
      }
      if (!tile.mirrored) continue;
      UNROLL for (int entry = 0; entry < 4; entry++) {
        const int pair = col + entry % 2 * 2;
        store_pair(c + tile.col + pair + (ulong)(tile.row + row + entry / 2) * ldc,
                   sums[i][2 * j][entry], sums[i][2 * j + 1][entry], cols_left - pair, aligned);
      }
    }
  }
#endif
}
