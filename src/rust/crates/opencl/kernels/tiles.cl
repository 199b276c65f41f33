// What the tiled products share: which tile of C a work-group computes.
//
// C (m x n, column-major) = A (m x k) * B (k x n). An operand has an *outer* dimension (m for A,
// n for B) and a *depth* (k), and lies in memory in one of two ways:
//
//   ALONG = 0: element (outer, depth) at outer + depth * pitch    plain A, transposed B
//   ALONG = 1: element (outer, depth) at depth + outer * pitch    transposed A, plain B
//
// The host defines A_ALONG, B_ALONG, TILE_ROWS, TILE_COLS and TILE_DEPTH. Each matrix may be part
// of a larger one. A launch covers the depths from `first_depth` on; C becomes `sign` times that
// product, plus what it held if `adds`.
#define PRODUCT LAUNCH, uint m, uint n, uint k, uint first_depth, uint slice_depth, uint triangle, \
  uint adds, int sign, ulong a_at, uint a_pitch, ulong b_at, uint b_pitch, ulong c_at, uint c_pitch, \
  global const real *restrict a, global const real *restrict b, global real *restrict c MORE
#define LOCATE(tile) locate(&tile, GROUP, m, n, k, first_depth, slice_depth, triangle)

// With FUSED, a formula as in formula.cl takes each element of the product, and C gets its result.
#ifdef FUSED
#define MORE , PARAMETERS
#define FINISH(element, row, col) formula(ARGUMENTS, element, row + (ulong)(col) * m, row, col, &alerts, 0)
#else
#define MORE
#endif

// `triangle` is 0 for all of C, 1 for the tiles of its upper triangle, and 2 to mirror those.
#define MIRRORED 2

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
            uint triangle) {
  const uint rows = (m + TILE_ROWS - 1) / TILE_ROWS, cols = (n + TILE_COLS - 1) / TILE_COLS;
  const uint count = triangle ? rows * (rows + 1) / 2 : rows * cols;
  const uint2 at = triangle ? in_upper_triangle(group % count, rows)
                             : in_rectangle(group % count, rows, cols);
  tile->row = at.x * TILE_ROWS;
  tile->col = at.y * TILE_COLS;
  tile->slice = group / count;
  tile->start = min(k, first_depth + tile->slice * slice_depth);
  tile->depth = min(slice_depth, k - tile->start);
  tile->mirrored = triangle == MIRRORED && at.x != at.y;
}

#define OFFSET(ALONG, outer, depth, pitch) \
  ((ALONG) ? (depth) + (ulong)(outer) * (pitch) : (outer) + (ulong)(depth) * (pitch))
