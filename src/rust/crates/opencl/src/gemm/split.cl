// A product from many products of narrow numbers, which tensor cores run far faster. As in
// tiles.cl, an *outer* is a row of A or a column of B.
//
//   find_scales  finds a power of two for each outer, or declines the product
//   split        writes the scaled outers as narrow numbers, in *planes*
//   gemm_split   one product for each plane; split_sync.cl or split_warpgroup.cl
//   reconstruct  doubles only: puts the planes' results together; split_reconstruct.cl
//
// A double is rounded to an integer, and has a plane of 8-bit residues for each of PLANES coprime
// moduli. The integers' product is then exact, and the Chinese remainder theorem recovers it
// (Ozaki, Uchino and Imamura, "Ozaki Scheme II", 2025). A float is the sum of two halves, high and
// low, and three of their four products are formed (Ootomo and Yokota, "Recovering single precision
// accuracy from Tensor Cores", 2022).
//
// Planes lie as tensor cores read them, [plane][step][outer][STEP bytes], in chunks of 16 bytes
// that are swizzled over the banks. A float's step has the high halves, and then the low ones.
// Depths may come in any order within a step, since both operands have the same.
#define CHUNKS (STEP / 16)
#define SWIZZLED(outer, chunk) ((outer) * CHUNKS + ((chunk) ^ (outer) * STEP / 128 % CHUNKS))

#ifdef USES_DOUBLE
#define SHARE 16u  // the depths in a chunk
#define BITS 58
#define LEAST_SQUARES 0x1p-900
#define MOST_SQUARES 0x1p900
#define partial uint
#else
#define SHARE 8u
#define BITS 15
#define LEAST_SQUARES 0x1p-104f
#define MOST_SQUARES 0x1p120f
#define partial float
#endif
#define SPLITTERS (STEP_DEPTH / SHARE)  // the work-items on one outer of a step

// Scaling a whole row a or column b by one factor makes the error of their product proportional to
// the product of their lengths. Plain arithmetic errs in proportion to sum(abs(a * b)), which can
// be far less. But if abs(a) and abs(b) are both within 43 degrees of a constant vector, they are
// within 86 of each other, and that sum is at least a fifteenth of the lengths' product. Other
// data, such as sparse, triangular or wide-ranging data, are declined.
#define LEAST_COSINE 0.73f

#define OPERAND uint outers, uint depth, ulong offset, ulong outer_stride, ulong depth_stride, \
  ulong first_scale, global const real *restrict operand

// Leaves each outer's scale: the power of two that brings its length to just under 2^(BITS + 0.3).
KERNEL find_scales(LAUNCH, uint height, OPERAND, global real *restrict scales) {
  local real sizes[ITEMS], squares[ITEMS];
  COUNT_LAUNCH;
  const uint lanes = ITEMS / height, gap = depth_stride == 1 ? 1 : height;
  const uint lane = ITEM / gap % lanes;
  const uint outer = GROUP * height + (depth_stride == 1 ? ITEM / lanes : ITEM % height);
  operand += offset + min(outer, outers - 1) * outer_stride;
  real size = 0, square = 0;
  for (uint first = lane; first < depth; first += 16 * lanes) {
    real held[16];
    UNROLL for (uint i = 0; i < 16; i++)
      held[i] = first + i * lanes < depth ? operand[(first + i * lanes) * depth_stride] : 0;
    UNROLL for (uint i = 0; i < 16; i++) {
      size += fabs(held[i]);
      square += held[i] * held[i];
    }
  }
  sizes[ITEM] = size;
  squares[ITEM] = square;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane > 0 || outer >= outers) return;
  for (uint other = 1; other < lanes; other++) {
    size += sizes[ITEM + other * gap];
    square += squares[ITEM + other * gap];
  }
  const real length = sqrt(square);
  const bool serves = square > LEAST_SQUARES && square < MOST_SQUARES &&
                      size >= LEAST_COSINE * sqrt((real)depth) * length;
  if (!serves && size != 0) status[DECLINED] = 1;
  scales[first_scale + outer] = serves ? ldexp((real)1, ilogb(0.8125f * length) + 1 - BITS) : 1;
}

#ifdef USES_DOUBLE
// `x` is below 2^31.
uint residue(uint x, uint plane) {
  return x - (mul_hi(x, RECIPROCALS[plane]) >> 7) * MODULI[plane];
}

uint residues(uint4 x, uint plane) {
  return residue(x.x, plane) | residue(x.y, plane) << 8 | residue(x.z, plane) << 16 |
         residue(x.w, plane) << 24;
}
#endif

// Outers are filled up with zeros to `padded`, and depths to whole steps.
KERNEL split(LAUNCH, uint padded, uint steps, OPERAND, global const real *restrict scales,
             global uint4 *restrict planes) {
  COUNT_LAUNCH;
  const uint bands = padded / (ITEMS / SPLITTERS), chunk = ITEM % SPLITTERS;
  // Neighbouring groups read neighbouring memory.
  const uint step = depth_stride == 1 ? GROUP % steps : GROUP / bands;
  const uint band = depth_stride == 1 ? GROUP / steps : GROUP % bands;
  const uint outer = band * (ITEMS / SPLITTERS) + ITEM / SPLITTERS;
  const real inverse = outer < outers ? 1 / scales[first_scale + outer] : 0;
  real held[SHARE];
  UNROLL for (uint i = 0; i < SHARE; i++) {
    const uint at = step * STEP_DEPTH + i * SPLITTERS + chunk;
    held[i] = outer < outers && at < depth
        ? operand[offset + outer * outer_stride + at * depth_stride] : 0;
  }
  planes += (ulong)step * padded * CHUNKS;
#ifdef USES_DOUBLE
  // Adding 2^59 makes the integers positive, and OFFSETS takes it off again.
  uint2 whole[SHARE];
  UNROLL for (uint i = 0; i < SHARE; i++)
    whole[i] = as_uint2(convert_long_rte(held[i] * inverse) + (1L << 59));
  #pragma unroll 1
  for (uint plane = 0; plane < PLANES; plane++) {
    #define ONE(i) dot_bytes(whole[i].x, LOW_POWERS[plane], \
                             dot_bytes(whole[i].y, HIGH_POWERS[plane], OFFSETS[plane]))
    #define FOUR(i) residues((uint4)(ONE(i), ONE(i + 1), ONE(i + 2), ONE(i + 3)), plane)
    planes[(ulong)plane * steps * padded * CHUNKS + SWIZZLED(outer, chunk)] =
        (uint4)(FOUR(0), FOUR(4), FOUR(8), FOUR(12));
  }
#else
  const float8 scaled = vload8(0, held) * inverse;
  const float8 high = as_float8(as_uint8(scaled) + 0x1000u & 0xFFFFE000u);
  planes[SWIZZLED(outer, chunk)] = halves(high);
  planes[SWIZZLED(outer, chunk + SPLITTERS)] = halves(scaled - high);
#endif
}

// An m x n part of C, which is also written at `mirror_offset`, transposed, if `mirrors`. With
// `upper` it lies on the diagonal. A group takes `share` planes of one tile.
#define PART uint m, uint n, uint a_padded, uint b_padded, uint steps, uint share, \
  uint upper, uint mirrors, uint beta, uint ldc, ulong c_offset, ulong mirror_offset, \
  ulong a_scales, ulong b_scales, global const real *restrict scales, \
  global const uint4 *a, global const uint4 *b, global uint *restrict c_residues, \
  global real *restrict c

// Sets `corner` and `plane`, and moves the operands there.
#define START \
  COUNT_LAUNCH; \
  const uint down = (m + TILE_ROWS - 1) / TILE_ROWS, across = (n + TILE_COLS - 1) / TILE_COLS; \
  const uint2 corner = \
      in_rectangle(GROUP % (down * across), down, across) * (uint2)(TILE_ROWS, TILE_COLS); \
  if (upper && corner.x >= corner.y + TILE_COLS) return; \
  uint plane = GROUP / (down * across) * share; \
  a += ((ulong)plane * steps * a_padded + corner.x) * CHUNKS; \
  b += ((ulong)plane * steps * b_padded + corner.y) * CHUNKS

// Results come in blocks of 16 x 8. Lane 4 * g + t has (g, 2t), (g, 2t + 1), (g + 8, 2t) and
// (g + 8, 2t + 1); their residues are kept in one word, as [plane][col / 8][row / 16][lane].
#define WORD(plane, row, col) \
  ((((ulong)(plane) * (b_padded / 8) + (col) / 8) * (a_padded / 16) + (row) / 16) * 32 + ITEM % 32)

#define STORE_BLOCK(values, first_row, first_col) \
  UNROLL for (uint entry = 0; entry < 4; entry++) { \
    const uint row = (first_row) + ITEM % 32 / 4 + entry / 2 * 8; \
    const uint col = (first_col) + ITEM % 4 * 2 + entry % 2; \
    if (row >= m || col >= n || (upper && row > col)) continue; \
    global real *to = c + c_offset + row + (ulong)col * ldc; \
    const real sum = \
        (values)[entry] * scales[a_scales + row] * scales[b_scales + col] + (beta ? *to : 0); \
    *to = sum; \
    if (mirrors) c[mirror_offset + col + (ulong)row * ldc] = sum; \
  }

#ifndef USES_DOUBLE
#define FINISH_BLOCK STORE_BLOCK
#else
#define FINISH_BLOCK(sums, row, col) \
  c_residues[WORD(plane, row, col)] = \
      residues((uint4)((sums)[0], (sums)[1], (sums)[2], (sums)[3]), plane)
#endif
