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
  const uint row = ITEM % LEAF;
  for (uint col = ITEM / LEAF; col < size; col += ITEMS / LEAF)
    if (row < size) block[col][row] = matrix[row + (ulong)col * height];

  // Rows and columns are divided by their pivot only at the end, which saves a barrier a step.
  for (uint step = 0; step < size; step++) {
    barrier(CLK_LOCAL_MEM_FENCE);
    real pivot = block[step][step];
    if (method == SIGNED_LU) pivot += pivot < 0 ? -1 : 1;
    if (method == CHOLESKY && !(pivot > 0)) pivot = NAN;
    if (ITEM == 0) pivots[step] = pivot;
    if (row > step && row < size) {
      const real multiplier = (method == CHOLESKY ? block[row][step] : block[step][row]) / pivot;
      for (uint col = ITEM / LEAF; col < size; col += ITEMS / LEAF)
        if (col > step) block[col][row] -= multiplier * block[col][step];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint col = ITEM / LEAF; col < size; col += ITEMS / LEAF) {
    if (row >= size) continue;
    real element = block[col][row];
    if (method == CHOLESKY) element = row == col ? sqrt(pivots[row]) : element / sqrt(pivots[row]);
    else if (row >= col) element = row == col ? pivots[col] : element / pivots[col];
    matrix[row + (ulong)col * height] = element;
  }
}

// Forward substitution, a work-item for each line. Unknown i of line l is at
// x[x_at + i * x_step + l * line_step], and its coefficient in equation e at
// t[t_at + e * equation_step + i * unknown_step]; negative steps make it backward substitution.
KERNEL substitute(LAUNCH, uint size, uint lines, uint unit, long t_at, long equation_step,
                  long unknown_step, long x_at, long x_step, long line_step,
                  global const real *t, global real *x) {
  local real columns[LEAF][LEAF + 1];  // [unknown][equation - unknown]
  SIGN_LEDGER;
  for (uint at = ITEM; at < LEAF * LEAF; at += ITEMS) {
    const uint unknown = at / LEAF, equation = unknown + at % LEAF;
    columns[unknown][at % LEAF] =
        equation < size ? t[t_at + equation * equation_step + unknown * unknown_step] : 0;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint line = GROUP * ITEMS + ITEM;
  if (line >= lines) return;
  x += x_at + line * line_step;
  real held[LEAF];
  #pragma unroll
  for (uint i = 0; i < LEAF; i++) held[i] = x[min(i, size - 1) * x_step];
  for (uint step = 0; step < size; step++) {
    const real solved = unit ? held[0] : held[0] / columns[step][0];
    x[step * x_step] = solved;
    #pragma unroll
    for (uint i = 1; i < LEAF; i++) held[i - 1] = held[i] - solved * columns[step][i];
  }
}

// One round of tournament pivoting. Each work-group runs Gaussian elimination with partial pivoting
// on ITEMS rows, which it does not store, and passes its LEAF pivot rows on to the next round.
#define TEAM 16u
KERNEL choose_pivots(LAUNCH, uint height, uint first, uint size, uint count, uint is_first_round,
                     global const real *matrix, global const uint *candidates, global uint *winners) {
  local real sizes[ITEMS], team_sizes[ITEMS / TEAM], pivot_row[LEAF];
  local uint team_best[ITEMS / TEAM];
  SIGN_LEDGER;
  const uint index = GROUP * ITEMS + ITEM;
  uint row = index >= count ? NONE : is_first_round ? first + index : candidates[index];
  real held[LEAF];
  #pragma unroll
  for (uint i = 0; i < LEAF; i++)
    held[i] = matrix[min(row, height - 1) + (ulong)(first + min(i, size - 1)) * height];
  if (ITEM >= size && ITEM < LEAF) winners[GROUP * LEAF + ITEM] = NONE;

  for (uint step = 0; step < size; step++) {
    sizes[ITEM] = row == NONE ? -1 : fmax(fabs(held[0]), (real)0);
    barrier(CLK_LOCAL_MEM_FENCE);
    // Teams interleave, so that they read different banks.
    if (ITEM < ITEMS / TEAM) {
      uint best = ITEM;
      real largest = sizes[best];
      #pragma unroll
      for (uint i = 1; i < TEAM; i++) {
        const uint other = ITEM + i * (ITEMS / TEAM);
        if (sizes[other] > largest) largest = sizes[best = other];
      }
      team_best[ITEM] = best;
      team_sizes[ITEM] = largest;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint team = 0;
    real largest = team_sizes[0];
    #pragma unroll
    for (uint other = 1; other < ITEMS / TEAM; other++)
      if (team_sizes[other] > largest) largest = team_sizes[team = other];
    if (ITEM == team_best[team]) {
      winners[GROUP * LEAF + step] = row;
      row = NONE;
      #pragma unroll
      for (uint i = 0; i < LEAF; i++) pivot_row[i] = held[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const real multiplier = largest > 0 ? held[0] / pivot_row[0] : 0;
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
