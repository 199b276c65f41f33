// What the GEMM kernels share: their parameters, and which tile of C a work-group computes.
//
// C (m x n, column-major) = alpha * A (m x k) * B (k x n) + beta * C, where alpha is 1 or -1 and
// beta is 0 or 1. An operand has an *outer* dimension (m for A, n for B) and a *depth* (k). With
// its leading dimension ld, it lies in memory in one of two ways:
//
//   K_MAJOR = 0: element (outer, depth) at outer + depth * ld    plain A, transposed B
//   K_MAJOR = 1: element (outer, depth) at depth + outer * ld    transposed A, plain B
//
// The host defines A_K_MAJOR, B_K_MAJOR, TILE_ROWS, TILE_COLS and TILE_DEPTH. A launch covers the
// depths from `first_depth` on; for split-K, in several slices with a C each. For SYRK, `upper`
// leaves out the tiles below the diagonal, and `mirrors` fills them from those above.
#define GEMM_PARAMETERS uint m, uint n, uint k, uint first_depth, uint slice_depth, uint upper, \
  uint mirrors, uint beta, int alpha, ulong a_offset, uint lda, ulong b_offset, uint ldb, \
  ulong c_offset, uint ldc, global const real *restrict a, global const real *restrict b, \
  EPILOGUE_PARAMETERS global real *restrict c

// With HAS_EPILOGUE, a formula as in formula.cl takes each element of the product, and C gets its
// result.
#define EPILOGUE(element, row, col) \
  formula(ARGUMENTS, element, row + (ulong)(col) * m, row, col, &flags, 0)

// Groups walk C in bands this many tiles wide, so that neighbours share their operands in cache.
#define BAND 8u

typedef struct {
  uint row, col;      // the tile's first element
  uint slice;         // which slice of the inner dimension
  uint start, depth;  // where that slice starts, and its length
  uint mirrored;      // whether the tile is also written across the diagonal
} Tile;

uint2 in_rectangle(uint index, uint rows, uint cols) {
  const uint first = index / cols / BAND * BAND, height = min(BAND, rows - first);
  index -= first * cols;
  return (uint2)(first + index % height, index / height);
}

uint2 in_upper_triangle(uint index, uint side) {
  uint first = 0, width = min(BAND, side);
  while (index >= first * width + width * (width + 1) / 2) {
    index -= first * width + width * (width + 1) / 2;
    first += BAND;
    width = min(BAND, side - first);
  }
  if (index < first * width) return (uint2)(index / width, first + index % width);
  index -= first * width;
  uint col = 0;
  while (index > col) index -= ++col;
  return (uint2)(first + index, first + col);
}

// Triangles use square tiles.
void locate(Tile *tile, uint group, uint m, uint n, uint k, uint first_depth, uint slice_depth,
            bool upper, bool mirrors) {
  const uint rows = (m + TILE_ROWS - 1) / TILE_ROWS, cols = (n + TILE_COLS - 1) / TILE_COLS;
  const uint count = upper ? rows * (rows + 1) / 2 : rows * cols;
  const uint2 at = upper ? in_upper_triangle(group % count, rows)
                         : in_rectangle(group % count, rows, cols);
  tile->row = at.x * TILE_ROWS;
  tile->col = at.y * TILE_COLS;
  tile->slice = group / count;
  tile->start = min(k, first_depth + tile->slice * slice_depth);
  tile->depth = min(slice_depth, k - tile->start);
  tile->mirrored = mirrors && at.x != at.y;
}

#define OFFSET(K_MAJOR, outer, depth, ld) \
  ((K_MAJOR) ? (depth) + (ulong)(outer) * (ld) : (outer) + (ulong)(depth) * (ld))
