// A product from many products of narrow numbers, which tensor cores run far faster:
//
//   survey    scales each line (a row of A or a column of B), or declines the product
//   split     writes the scaled lines as narrow numbers, in *planes*
//   multiply  one product for each plane; split_sync.cl or split_warpgroup.cl
//   rebuild   doubles only: puts the planes' results together
//
// A double is rounded to an integer, and has a plane of 8-bit residues for each of PLANES coprime
// moduli. The integers' product is then exact, and the Chinese remainder theorem recovers it.
// A float is the sum of two halves, high and low; three of their four products are formed.
//
// Planes lie as tensor cores read them, [plane][step][line][STEP bytes], in chunks of 16 bytes
// that are swizzled over the banks. A float's step has the high halves, and then the low ones.
// Depths may come in any order within a step, since both operands have the same.
#define CHUNKS (STEP / 16)
#define PLACE(line, chunk) ((line) * CHUNKS + ((chunk) ^ (line) * STEP / 128 % CHUNKS))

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
#define SPLITTERS (STEP_DEPTH / SHARE)  // the work-items on one line of a step

// Rounding errs beside the lengths of two lines, and must be small beside the product of their
// absolute values. That is at least a fifteenth of the lengths' product if both are within 43
// degrees of a constant line. Sparse, triangular and wide-ranging lines are not.
#define LEAST_COSINE 0.73f

#define OPERAND uint lines, uint depth, ulong at, ulong line_step, ulong depth_step, \
  ulong units_at, global const real *restrict operand

// Leaves each line's unit, the power of two that brings its length to just under 2^(BITS + 0.3).
KERNEL survey(LAUNCH, uint height, OPERAND, global real *restrict units) {
  local real sizes[ITEMS], squares[ITEMS];
  SIGN_LEDGER;
  const uint lanes = ITEMS / height, gap = depth_step == 1 ? 1 : height;
  const uint lane = ITEM / gap % lanes;
  const uint line = GROUP * height + (depth_step == 1 ? ITEM / lanes : ITEM % height);
  operand += at + min(line, lines - 1) * line_step;
  real size = 0, square = 0;
  for (uint first = lane; first < depth; first += 16 * lanes) {
    real held[16];
    #pragma unroll
    for (uint i = 0; i < 16; i++)
      held[i] = first + i * lanes < depth ? operand[(first + i * lanes) * depth_step] : 0;
    #pragma unroll
    for (uint i = 0; i < 16; i++) {
      size += fabs(held[i]);
      square += held[i] * held[i];
    }
  }
  sizes[ITEM] = size;
  squares[ITEM] = square;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane > 0 || line >= lines) return;
  for (uint other = 1; other < lanes; other++) {
    size += sizes[ITEM + other * gap];
    square += squares[ITEM + other * gap];
  }
  const real length = sqrt(square);
  const bool serves = square > LEAST_SQUARES && square < MOST_SQUARES &&
                      size >= LEAST_COSINE * sqrt((real)depth) * length;
  if (!serves && size != 0) ledger[DECLINED] = 1;
  units[units_at + line] = serves ? ldexp((real)1, ilogb(0.8125f * length) + 1 - BITS) : 1;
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

// Lines are filled up with zeros to `padded`, and depths to whole steps.
KERNEL split(LAUNCH, uint padded, uint steps, OPERAND, global const real *restrict units,
             global uint4 *restrict planes) {
  SIGN_LEDGER;
  const uint bands = padded / (ITEMS / SPLITTERS), chunk = ITEM % SPLITTERS;
  // Neighbouring groups read neighbouring memory.
  const uint step = depth_step == 1 ? GROUP % steps : GROUP / bands;
  const uint band = depth_step == 1 ? GROUP / steps : GROUP % bands;
  const uint line = band * (ITEMS / SPLITTERS) + ITEM / SPLITTERS;
  const real scale = line < lines ? 1 / units[units_at + line] : 0;
  real held[SHARE];
  #pragma unroll
  for (uint i = 0; i < SHARE; i++) {
    const uint place = step * STEP_DEPTH + i * SPLITTERS + chunk;
    held[i] = line < lines && place < depth ? operand[at + line * line_step + place * depth_step] : 0;
  }
  planes += (ulong)step * padded * CHUNKS;
#ifdef USES_DOUBLE
  // Adding 2^59 makes the integers positive, and OFFSETS takes it off again.
  uint2 whole[SHARE];
  #pragma unroll
  for (uint i = 0; i < SHARE; i++) whole[i] = as_uint2(convert_long_rte(held[i] * scale) + (1L << 59));
  #pragma unroll 1
  for (uint plane = 0; plane < PLANES; plane++) {
    #define ONE(i) dot_bytes(whole[i].x, LOW_POWERS[plane], \
                             dot_bytes(whole[i].y, HIGH_POWERS[plane], OFFSETS[plane]))
    #define FOUR(i) residues((uint4)(ONE(i), ONE(i + 1), ONE(i + 2), ONE(i + 3)), plane)
    planes[(ulong)plane * steps * padded * CHUNKS + PLACE(line, chunk)] =
        (uint4)(FOUR(0), FOUR(4), FOUR(8), FOUR(12));
  }
#else
  const float8 scaled = vload8(0, held) * scale;
  const float8 high = as_float8(as_uint8(scaled) + 0x1000u & 0xFFFFE000u);
  planes[PLACE(line, chunk)] = halves(high);
  planes[PLACE(line, chunk + SPLITTERS)] = halves(scaled - high);
#endif
}

// An m x n part of C, which is also written at `mirror_at`, transposed, if `mirrored`. With
// `upper` it lies on the diagonal. A group takes `share` planes of one tile.
#define PART LAUNCH, uint m, uint n, uint a_padded, uint b_padded, uint steps, uint share, \
  uint upper, uint mirrored, uint adds, uint c_pitch, ulong c_at, ulong mirror_at,         \
  ulong a_units, ulong b_units, global const real *restrict units,                         \
  global const uint4 *a, global const uint4 *b, global uint *restrict remainders,          \
  global real *restrict c

// Sets `corner` and `plane`, and moves the operands there.
#define START                                                                              \
  SIGN_LEDGER;                                                                             \
  const uint down = (m + TILE_ROWS - 1) / TILE_ROWS, across = (n + TILE_COLS - 1) / TILE_COLS; \
  const uint2 corner =                                                                     \
      in_rectangle(GROUP % (down * across), down, across) * (uint2)(TILE_ROWS, TILE_COLS); \
  if (upper && corner.x >= corner.y + TILE_COLS) return;                                   \
  uint plane = GROUP / (down * across) * share;                                            \
  a += ((ulong)plane * steps * a_padded + corner.x) * CHUNKS;                              \
  b += ((ulong)plane * steps * b_padded + corner.y) * CHUNKS

// Results come in blocks of 16 x 8. Lane 4 * g + t has (g, 2t), (g, 2t + 1), (g + 8, 2t) and
// (g + 8, 2t + 1); their remainders are kept in one word, as [plane][col / 8][row / 16][lane].
#define WORD(plane, row, col) \
  ((((ulong)(plane) * (b_padded / 8) + (col) / 8) * (a_padded / 16) + (row) / 16) * 32 + ITEM % 32)

#define DELIVER(values, first_row, first_col)                                              \
  _Pragma("unroll")                                                                        \
  for (uint entry = 0; entry < 4; entry++) {                                               \
    const uint row = (first_row) + ITEM % 32 / 4 + entry / 2 * 8;                          \
    const uint col = (first_col) + ITEM % 4 * 2 + entry % 2;                               \
    if (row >= m || col >= n || (upper && row > col)) continue;                            \
    global real *to = c + c_at + row + (ulong)col * c_pitch;                               \
    const real sum = (values)[entry] * units[a_units + row] * units[b_units + col] + (adds ? *to : 0); \
    *to = sum;                                                                             \
    if (mirrored) c[mirror_at + col + (ulong)row * c_pitch] = sum;                         \
  }

#ifndef USES_DOUBLE
#define FINISH_BLOCK DELIVER
#else
#define FINISH_BLOCK(sums, row, col)                                                       \
  remainders[WORD(plane, row, col)] = residues((uint4)((sums)[0], (sums)[1], (sums)[2], (sums)[3]), plane)

// Long integers are three limbs of 40 bits, on which doubles make no rounding error.
KERNEL rebuild(PART) {
  SIGN_LEDGER;
  const uint block = GROUP * (ITEMS / 32) + ITEM / 32, down = (m + 15) / 16;
  const uint first_row = block % down * 16, first_col = block / down * 8;
  if (first_col >= n || (upper && first_row >= first_col + 8)) return;
  uint words[PLANES];
  #pragma unroll
  for (uint plane = 0; plane < PLANES; plane++) words[plane] = remainders[WORD(plane, first_row, first_col)];
  double values[4];
  #pragma unroll
  for (uint entry = 0; entry < 4; entry++) {
    double low = 0, middle = 0, high = 0;
    #pragma unroll
    for (uint plane = 0; plane < PLANES; plane++) {
      const double digit = words[plane] >> 8 * entry & 255;
      low += digit * WEIGHTS[3 * plane];
      middle += digit * WEIGHTS[3 * plane + 1];
      high += digit * WEIGHTS[3 * plane + 2];
    }
    const double turns = rint((high * 0x1p40 + middle) * (1 / (RANGE[2] * 0x1p40 + RANGE[1])));
    low -= turns * RANGE[0];
    // With the carry, a result that a double can hold comes out exactly.
    const double carry = rint(low * 0x1p-40);
    middle += carry - turns * RANGE[1];
    values[entry] = ((high - turns * RANGE[2]) * 0x1p40 + middle) * 0x1p40 + (low - carry * 0x1p40);
  }
  DELIVER(values, first_row, first_col);
}
#endif
