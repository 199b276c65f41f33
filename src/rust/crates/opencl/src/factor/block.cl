// Copies, and the factorization of one diagonal block. The host defines SIDE, the root of ITEMS;
// LEAF, the largest block, which is SQUARES * SIDE; PIVOTS, the size of a small one; and
// BLOCK_SQUARES, the squares along the side of the blocks that this program factors.

KERNEL copy(LAUNCH, ulong length, global const real *from, global real *to) {
  COUNT_LAUNCH;
  const ulong at = (ulong)GROUP * ITEMS + ITEM;
  if (at < length) to[at] = from[at];
}

// Copies an n x n matrix, with zeros below its diagonal.
KERNEL copy_upper(LAUNCH, uint n, global const real *from, global real *to) {
  COUNT_LAUNCH;
  const uint bands = (n + ITEMS - 1) / ITEMS;
  const uint row = GROUP % bands * ITEMS + ITEM, col = GROUP / bands;
  const ulong at = row + (ulong)col * n;
  if (row < n) to[at] = row > col ? 0 : from[at];
}

// One work-group runs Gaussian elimination, without exchanges, on the `size` x `size` block that
// starts at the diagonal element `first`. That gives LU. Two switches make its variants:
//
//   is_cholesky  The block is symmetric, so a pivot's column is its row, and only the upper
//                triangle counts. Rows end up divided by the root of their pivot.
//   adds_signs   Each pivot first has its own sign added.
//
// The block stays in registers. It is cut into `squares` x `squares` squares of SIDE x SIDE, and
// work-item (r, c) has the element at (r, c) of each. Every loop over the squares runs to SQUARES
// and tests `squares`, so that any compiler can unroll it.
inline __attribute__((always_inline))
void eliminate(uint lda, uint first, uint size, bool is_cholesky, bool adds_signs,
               global real *matrix, uint squares, local real (*shared)[LEAF]) {
  local real (*rows)[LEAF] = shared, (*cols)[LEAF] = shared + 2;
  local real *pivots = shared[4], *inverses = shared[5];
  matrix += first + (ulong)first * lda;
  const uint r = ITEM % SIDE, c = ITEM / SIDE;
  real own[SQUARES][SQUARES];
  UNROLL for (uint i = 0; i < SQUARES; i++) {
    UNROLL for (uint j = 0; j < SQUARES; j++) {
      const uint row = i * SIDE + r, col = j * SIDE + c;
      if (i < squares && j < squares)
        own[i][j] = row < size && col < size ? matrix[row + (ulong)col * lda] : 0;
    }
  }

  // The pivot's row and column go through local memory, in two halves that take turns. They are
  // divided by the pivot only at the end, which saves a barrier a step.
  UNROLL_ON_GPU for (uint square = 0; square < squares; square++) {
    for (uint s = 0; s < min(sub_sat(size, square * SIDE), (uint)SIDE); s++) {
      local real *pivot_row = rows[s % 2], *pivot_col = is_cholesky ? pivot_row : cols[s % 2];
      if (r == s)
        UNROLL for (uint j = 0; j < SQUARES; j++)
          if (j >= square && j < squares) pivot_row[j * SIDE + c] = own[square][j];
      if (c == s && !is_cholesky)
        UNROLL for (uint i = 0; i < SQUARES; i++)
          if (i >= square && i < squares) pivot_col[i * SIDE + r] = own[i][square];
      barrier(CLK_LOCAL_MEM_FENCE);
      real pivot = pivot_row[square * SIDE + s], factors[SQUARES];
      if (adds_signs) pivot += pivot < 0 ? -1 : 1;
      if (is_cholesky && !(pivot > 0)) pivot = NAN;
      if (ITEM == 0) pivots[square * SIDE + s] = pivot;
      const real inverse = 1 / pivot;
      UNROLL for (uint j = 0; j < SQUARES; j++)
        if (j >= square && j < squares) factors[j] = pivot_row[j * SIDE + c];
      UNROLL for (uint i = 0; i < SQUARES; i++) {
        if (i < squares && (i > square || (i == square && r > s))) {
          const real multiplier = pivot_col[i * SIDE + r] * inverse;
          UNROLL for (uint j = 0; j < SQUARES; j++)
            if (j < squares && (j > square || (j == square && c > s)))
              own[i][j] -= multiplier * factors[j];
        }
      }
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (ITEM < size) {
    if (is_cholesky) pivots[ITEM] = sqrt(pivots[ITEM]);
    inverses[ITEM] = 1 / pivots[ITEM];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (uint i = 0; i < SQUARES; i++) {
    UNROLL for (uint j = 0; j < SQUARES; j++) {
      const uint row = i * SIDE + r, col = j * SIDE + c;
      if (i < squares && j < squares && row < size && col < size) {
        const real scale = is_cholesky ? inverses[row] : row > col ? inverses[col] : 1;
        matrix[row + (ulong)col * lda] = row == col ? pivots[row] : own[i][j] * scale;
      }
    }
  }
}

#define BLOCK uint lda, uint first, uint size, uint is_cholesky, uint adds_signs, \
    global real *matrix

KERNEL factor_block(LAUNCH, BLOCK) {
  local real shared[6][LEAF];
  COUNT_LAUNCH;
  eliminate(lda, first, size, is_cholesky, adds_signs, matrix, BLOCK_SQUARES, shared);
}
