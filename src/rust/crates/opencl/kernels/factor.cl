// The steps of Cholesky, LU and triangular solves that are not products. Each works on at most
// LEAF columns of a column-major matrix with `height` rows, from the diagonal element `first` on.
//
// A work-item keeps a line of LEAF elements in registers and shifts it at each step, so that the
// loop over the steps need not be unrolled.
#define LEAF 32u
#define NONE UINT_MAX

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

// One work-group factors a diagonal block without pivoting.
KERNEL factor_block(LAUNCH, uint height, uint first, uint size, uint method, global real *matrix) {
  local real block[LEAF][LEAF + 1];  // [col][row]
  local real pivots[LEAF];
  SIGN_LEDGER;
  matrix += first + (ulong)first * height;
  #define SHARE (LEAF * LEAF / ITEMS)
  #define COL(i) (ITEM / LEAF + (i) * (ITEMS / LEAF))
  const uint row = ITEM % LEAF;
  real own[SHARE];
  #pragma unroll
  for (uint i = 0; i < SHARE; i++)
    block[COL(i)][row] = own[i] = row < size && COL(i) < size ? matrix[row + (ulong)COL(i) * height] : 0;

  // Rows and columns are divided by their pivot only at the end, which saves a barrier a step.
  for (uint step = 0; step < size; step++) {
    barrier(CLK_LOCAL_MEM_FENCE);
    real pivot = block[step][step], above[SHARE];
    const real beside = method == CHOLESKY ? block[row][step] : block[step][row];
    #pragma unroll
    for (uint i = 0; i < SHARE; i++) above[i] = block[COL(i)][step];
    if (method == SIGNED_LU) pivot += pivot < 0 ? -1 : 1;
    if (method == CHOLESKY && !(pivot > 0)) pivot = NAN;
    if (ITEM == 0) pivots[step] = pivot;
    const real multiplier = beside / pivot;
    #pragma unroll
    for (uint i = 0; i < SHARE; i++)
      if (row > step && COL(i) > step) block[COL(i)][row] = own[i] -= multiplier * above[i];
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  const real root = method == CHOLESKY && row < size ? sqrt(pivots[row]) : 1;
  #pragma unroll
  for (uint i = 0; i < SHARE; i++) {
    if (row >= size || COL(i) >= size) continue;
    const real divisor = method == CHOLESKY ? root : row > COL(i) ? pivots[COL(i)] : 1;
    const real diagonal = method == CHOLESKY ? root : pivots[row];
    matrix[row + (ulong)COL(i) * height] = row == COL(i) ? diagonal : own[i] / divisor;
  }
}

// Forward substitution, a work-item for each line and `band` lines to a group. Unknown i of line
// l is at x[x_at + i * x_step + l * line_step], and its coefficient in equation e at
// t[t_at + e * equation_step + i * unknown_step]; negative steps make it backward substitution.
KERNEL substitute(LAUNCH, uint size, uint lines, uint band, uint unit,
                  long t_at, long equation_step, long unknown_step,
                  long x_at, long x_step, long line_step,
                  global const real *t, global real *x) {
  // [unknown][equation - unknown], with the diagonal inverted
  local real columns[LEAF][LEAF] __attribute__((aligned(16)));
  SIGN_LEDGER;
  #pragma unroll
  for (uint i = 0; i < SHARE; i++) {
    const uint unknown = COL(i), equation = unknown + ITEM % LEAF;
    columns[unknown][ITEM % LEAF] =
        equation < size ? t[t_at + equation * equation_step + unknown * unknown_step] : 0;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (ITEM < size) columns[ITEM][0] = unit ? 1 : 1 / columns[ITEM][0];
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint line = GROUP * band + ITEM;
  if (ITEM >= band || line >= lines) return;
  x += x_at + line * line_step;
  real held[LEAF];
  #pragma unroll
  for (uint i = 0; i < LEAF; i++) held[i] = x[min(i, size - 1) * x_step];
  for (uint step = 0; step < size; step++) {
    const real solved = held[0] * columns[step][0];
    x[step * x_step] = solved;
    #pragma unroll
    for (uint i = 1; i < LEAF; i++) held[i - 1] = held[i] - solved * columns[step][i];
  }
}

// One round of tournament pivoting. Each work-group runs Gaussian elimination with partial pivoting
// on ITEMS rows, which it does not store, and passes its LEAF pivot rows on to the next round.
// Rows bid for each pivot with the leading bits of their element, and their own number below those.
#define LEADING_float(x) as_uint(x)
#define LEADING_double(x) (uint)(as_ulong(x) >> 32)
KERNEL choose_pivots(LAUNCH, uint height, uint first, uint size, uint count, uint is_first_round,
                     global const real *matrix, global const uint *candidates, global uint *winners) {
  local real pivot_row[LEAF] __attribute__((aligned(16)));
  local uint highest[LEAF];
  SIGN_LEDGER;
  const uint index = GROUP * ITEMS + ITEM;
  uint row = index >= count ? NONE : is_first_round ? first + index : candidates[index];
  real held[LEAF];
  #pragma unroll
  for (uint i = 0; i < LEAF; i++)
    held[i] = matrix[min(row, height - 1) + (ulong)(first + min(i, size - 1)) * height];
  if (ITEM >= size && ITEM < LEAF) winners[GROUP * LEAF + ITEM] = NONE;
  if (ITEM < LEAF) highest[ITEM] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint step = 0; step < size; step++) {
    const uint leading = (JOIN(LEADING_, real)(held[0]) & 0x7FFFFF00u) + 256;
    const uint bid = (row == NONE ? 0 : leading) | (ITEMS - 1 - ITEM);
    atomic_max(highest + step, bid);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (bid == highest[step]) {
      winners[GROUP * LEAF + step] = row;
      row = NONE;
      #pragma unroll
      for (uint i = 0; i < LEAF; i++) pivot_row[i] = held[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const real multiplier = pivot_row[0] != 0 ? held[0] * (1 / pivot_row[0]) : 0;
    #pragma unroll
    for (uint i = 1; i < LEAF; i++) held[i - 1] = held[i] - multiplier * pivot_row[i];
  }
}

// Brings the winning rows to the top in every column; those that they displace fill the gaps.
KERNEL swap_rows(LAUNCH, uint height, uint cols, uint first, uint size,
                 global const uint *winners, global real *matrix) {
  local uint chosen[LEAF], stays[LEAF];
  SIGN_LEDGER;
  const uint slot = ITEM % LEAF, col = GROUP * (ITEMS / LEAF) + ITEM / LEAF;
  if (ITEM < LEAF) {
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
