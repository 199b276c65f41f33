// The steps of Cholesky, LU and triangular solves that are not products. Each works on at most
// LEAF columns of a column-major matrix with `height` rows, from the diagonal element `first` on.
// The host defines SIDE, the root of ITEMS.
#define LEAF (8u * SIDE)
#define PIVOTS 32u  // the columns whose pivots are chosen together
#define NONE UINT_MAX
#define EIGHT(i) _Pragma("unroll") for (uint i = 0; i < 8; i++)

// Copies `from`, with zeros below the diagonal if `upper`, and numbers the rows in any further column.
KERNEL fill(LAUNCH, uint height, uint cols, uint upper, global const real *from, global real *to) {
  SIGN_LEDGER;
  const uint bands = (height + ITEMS - 1) / ITEMS;
  const uint row = GROUP % bands * ITEMS + ITEM, col = GROUP / bands;
  const ulong at = row + (ulong)col * height;
  if (row < height) to[at] = col >= cols ? row + 1 : upper && row > col ? 0 : from[at];
}

// The same for a matrix whose columns are short.
KERNEL copy(LAUNCH, ulong length, global const real *from, global real *to) {
  SIGN_LEDGER;
  const ulong at = (ulong)GROUP * ITEMS + ITEM;
  if (at < length) to[at] = from[at];
}

#define CHOLESKY 0
#define SIGNED_LU 2

// One work-group factors a diagonal block without pivoting. It is kept in registers: work-item
// (r, c) has the element at (r, c) of each of up to 8 x 8 squares.
#define BLOCK uint height, uint first, uint size, uint method, global real *matrix
#define SQUARES(i) EIGHT(i) if (i < squares)
inline __attribute__((always_inline)) void factor_squares(BLOCK, uint squares, local real (*lines)[LEAF]) {
  local real (*rows)[LEAF] = lines, (*cols)[LEAF] = lines + 2, *pivots = lines[4], *scales = lines[5];
  matrix += first + (ulong)first * height;
  const uint r = ITEM % SIDE, c = ITEM / SIDE;
  #define ROW(i) ((i) * SIDE + r)
  #define COL(j) ((j) * SIDE + c)
  real own[8][8];
  SQUARES(i) SQUARES(j) own[i][j] = ROW(i) < size && COL(j) < size ? matrix[ROW(i) + (ulong)COL(j) * height] : 0;

  // Rows and columns are divided by their pivot only at the end, which saves a barrier a step.
  UNROLL_ON_GPU
  for (uint square = 0; square < squares; square++) {
    for (uint s = 0; s < min(sub_sat(size, square * SIDE), (uint)SIDE); s++) {
      local real *above = rows[s % 2], *beside = method == CHOLESKY ? above : cols[s % 2];
      if (r == s) SQUARES(j) if (j >= square) above[COL(j)] = own[square][j];
      if (c == s && method != CHOLESKY) SQUARES(i) if (i >= square) beside[ROW(i)] = own[i][square];
      barrier(CLK_LOCAL_MEM_FENCE);
      real pivot = above[square * SIDE + s], factors[8];
      if (method == SIGNED_LU) pivot += pivot < 0 ? -1 : 1;
      if (method == CHOLESKY && !(pivot > 0)) pivot = NAN;
      if (ITEM == 0) pivots[square * SIDE + s] = pivot;
      const real inverse = 1 / pivot;
      SQUARES(j) if (j >= square) factors[j] = above[COL(j)];
      SQUARES(i) if (i > square || (i == square && r > s)) {
        const real multiplier = beside[ROW(i)] * inverse;
        SQUARES(j) if (j > square || (j == square && c > s)) own[i][j] -= multiplier * factors[j];
      }
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (ITEM < size) {
    if (method == CHOLESKY) pivots[ITEM] = sqrt(pivots[ITEM]);
    scales[ITEM] = 1 / pivots[ITEM];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  SQUARES(i) SQUARES(j) if (ROW(i) < size && COL(j) < size) {
    const real scale = method == CHOLESKY ? scales[ROW(i)] : ROW(i) > COL(j) ? scales[COL(j)] : 1;
    matrix[ROW(i) + (ulong)COL(j) * height] = ROW(i) == COL(j) ? pivots[ROW(i)] : own[i][j] * scale;
  }
}

KERNEL factor_block(LAUNCH, BLOCK) {
  local real lines[6][LEAF];
  SIGN_LEDGER;
  factor_squares(height, first, size, method, matrix, 8, lines);
}

KERNEL factor_pivots(LAUNCH, BLOCK) {
  local real lines[6][LEAF];
  SIGN_LEDGER;
  factor_squares(height, first, size, method, matrix, PIVOTS / SIDE, lines);
}

// Forward substitution for SIDE lines a group. Unknown i of line l is at
// x[x_at + i * x_step + l * line_step], and its coefficient in equation e at
// t[t_at + e * equation_step + i * unknown_step]; negative steps make it backward substitution.
//
// A work-item keeps one equation of eight lines. Unknowns are taken in slabs of SIDE: the group
// solves the slab's own triangle, an element each, and then takes it off the later equations.
KERNEL substitute(LAUNCH, uint size, uint lines, uint unit,
                  long t_at, long equation_step, long unknown_step,
                  long x_at, long x_step, long line_step,
                  global const real *t, global real *x) {
  local real slab[SIDE][LEAF + 1], inverses[LEAF];
  local real solved[SIDE][SIDE] __attribute__((aligned(16)));  // [unknown][line]
  SIGN_LEDGER;
  t += t_at;
  const uint own = ITEM % LEAF, part = ITEM / LEAF * 8, line = GROUP * SIDE + part;
  x += x_at + own * x_step + line * line_step;
  real held[8], next[8];
  EIGHT(l) held[l] = own < size && line + l < lines ? x[l * line_step] : 0;
  if (ITEM < LEAF) inverses[ITEM] = unit || ITEM >= size ? 1 : 1 / t[ITEM * (equation_step + unknown_step)];

  // Neighbouring work-items fetch neighbouring coefficients.
  const bool by_equation = abs(equation_step) == 1;
  #define EQUATION(i) (by_equation ? own : ITEM / SIDE + (i) * SIDE)
  #define UNKNOWN(i) (by_equation ? part + (i) : ITEM % SIDE)
  #define FETCH(start) EIGHT(i) next[i] = EQUATION(i) < size && EQUATION(i) > (start) + UNKNOWN(i) \
    ? t[EQUATION(i) * equation_step + ((start) + UNKNOWN(i)) * unknown_step] : 0
  FETCH(0);
  for (uint start = 0; start < size; start += SIDE) {
    const bool in_slab = own / SIDE == start / SIDE;
    EIGHT(i) slab[UNKNOWN(i)][EQUATION(i)] = next[i];
    if (in_slab) EIGHT(l) solved[own - start][part + l] = held[l];
    barrier(CLK_LOCAL_MEM_FENCE);
    FETCH(start + SIDE);
    const uint e = ITEM / SIDE, column = ITEM % SIDE;
    real value = solved[e][column];
    for (uint s = 0; s < min(size - start, (uint)SIDE); s++) {
      if (e == s) solved[s][column] = value * inverses[start + s];
      barrier(CLK_LOCAL_MEM_FENCE);
      if (e > s) value -= slab[s][start + e] * solved[s][column];
    }
    if (in_slab) EIGHT(l) held[l] = solved[own - start][part + l];
    if (own >= start + SIDE && own < size) {
      #pragma unroll 4
      for (uint s = 0; s < SIDE; s++) EIGHT(l) held[l] -= slab[s][own] * solved[s][part + l];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  EIGHT(l) if (own < size && line + l < lines) x[l * line_step] = held[l];
}

// One round of tournament pivoting. Each work-group runs Gaussian elimination with partial pivoting
// on ITEMS rows, which it does not store, and passes its PIVOTS pivot rows on to the next round.
// Rows bid for each pivot with the leading bits of their element, and their own number below those.
// A row is shifted through its registers at each step, so that the loop need not be unrolled.
#define LEADING_float(x) as_uint(x)
#define LEADING_double(x) (uint)(as_ulong(x) >> 32)
KERNEL choose_pivots(LAUNCH, uint height, uint first, uint size, uint count, uint is_first_round,
                     global const real *matrix, global const uint *candidates, global uint *winners) {
  local real pivot_row[PIVOTS] __attribute__((aligned(16)));
  local uint16 highest[PIVOTS];  // sixteen lots, so that few bids wait for each other
  SIGN_LEDGER;
  const uint index = GROUP * ITEMS + ITEM;
  uint row = index >= count ? NONE : is_first_round ? first + index : candidates[index];
  real held[PIVOTS];
  #pragma unroll
  for (uint i = 0; i < PIVOTS; i++)
    held[i] = matrix[min(row, height - 1) + (ulong)(first + min(i, size - 1)) * height];
  if (ITEM >= size && ITEM < PIVOTS) winners[GROUP * PIVOTS + ITEM] = NONE;
  if (ITEM < PIVOTS) highest[ITEM] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint step = 0; step < size; step++) {
    const uint leading = (JOIN(LEADING_, real)(held[0]) & 0x7FFFFF00u) + 256;
    const uint bid = (row == NONE ? 0 : leading) | (ITEMS - 1 - ITEM);
    atomic_max((local uint *)(highest + step) + ITEM % 16, bid);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint8 eight = max(highest[step].lo, highest[step].hi);
    const uint4 four = max(eight.lo, eight.hi);
    if (bid == max(max(four.x, four.y), max(four.z, four.w))) {
      winners[GROUP * PIVOTS + step] = row;
      row = NONE;
      #pragma unroll
      for (uint i = 0; i < PIVOTS; i++) pivot_row[i] = held[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const real multiplier = pivot_row[0] != 0 ? held[0] * (1 / pivot_row[0]) : 0;
    #pragma unroll
    for (uint i = 1; i < PIVOTS; i++) held[i - 1] = held[i] - multiplier * pivot_row[i];
  }
}

// Brings the winning rows to the top in every column; those that they displace fill the gaps.
KERNEL swap_rows(LAUNCH, uint height, uint cols, uint first, uint size,
                 global const uint *winners, global real *matrix) {
  local uint chosen[PIVOTS], stays[PIVOTS];
  SIGN_LEDGER;
  const uint slot = ITEM % PIVOTS, col = GROUP * (ITEMS / PIVOTS) + ITEM / PIVOTS;
  if (ITEM < PIVOTS) {
    chosen[ITEM] = winners[ITEM];
    stays[ITEM] = 0;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (ITEM < size && chosen[ITEM] < first + size) stays[chosen[ITEM] - first] = 1;
  barrier(CLK_LOCAL_MEM_FENCE);

  // The r-th winner from below changes places with the r-th row of the top that has not won.
  const bool active = slot < size && col < cols, leaves_gap = active && chosen[slot] >= first + size;
  uint rank = 0, displaced = 0;
  for (uint other = 0; other < slot; other++) rank += chosen[other] >= first + size;
  for (uint other = 0, losers = 0; other < size; other++)
    if (!stays[other] && losers++ == rank) displaced = first + other;
  matrix += (ulong)min(col, cols - 1) * height;
  const real winner = active ? matrix[chosen[slot]] : 0, loser = leaves_gap ? matrix[displaced] : 0;
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (active) matrix[first + slot] = winner;
  if (leaves_gap) matrix[chosen[slot]] = loser;
}
