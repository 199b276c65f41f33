// Tournament pivoting (Grigori, Demmel and Xiang, "CALU: a communication optimal LU factorization
// algorithm", 2011), for `size` columns from the diagonal element `first` on. Partial pivoting
// would need all work-groups to agree on each column. Here each group picks PIVOTS rows by itself,
// and the winners of several groups meet in the next round, until one group is left.
#define NONE UINT_MAX

KERNEL number_rows(LAUNCH, uint rows, global int *pivots) {
  COUNT_LAUNCH;
  const uint row = GROUP * ITEMS + ITEM;
  if (row < rows) pivots[row] = row + 1;
}

// One round. Each work-group runs Gaussian elimination with partial pivoting on ITEMS rows, which
// it does not store, and passes its pivot rows on.
// Rows bid for each pivot with the leading bits of their element, and their own number below those.
// A row is shifted through its registers at each step, so that the loop need not be unrolled.
#define LEADING_float(x) as_uint(x)
#define LEADING_double(x) (uint)(as_ulong(x) >> 32)
KERNEL choose_pivots(LAUNCH, uint lda, uint first, uint size, uint count, uint is_first_round,
                     global const real *matrix, global const uint *candidates,
                     global uint *winners) {
  local real pivot_row[PIVOTS] __attribute__((aligned(16)));
  local uint16 highest[PIVOTS];  // sixteen lots, so that few bids wait for each other
  COUNT_LAUNCH;
  const uint index = GROUP * ITEMS + ITEM;
  uint row = index >= count ? NONE : is_first_round ? first + index : candidates[index];
  real held[PIVOTS];
  UNROLL for (uint i = 0; i < PIVOTS; i++)
    held[i] = matrix[min(row, lda - 1) + (ulong)(first + min(i, size - 1)) * lda];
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
      UNROLL for (uint i = 0; i < PIVOTS; i++) pivot_row[i] = held[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const real multiplier = pivot_row[0] != 0 ? held[0] * (1 / pivot_row[0]) : 0;
    UNROLL for (uint i = 1; i < PIVOTS; i++) held[i - 1] = held[i] - multiplier * pivot_row[i];
  }
}

// Brings the winning rows to the top in every column, and in `pivots`, which counts as one more.
// Those that they displace fill the gaps.
KERNEL swap_rows(LAUNCH, uint lda, uint cols, uint first, uint size,
                 global const uint *winners, global int *pivots, global real *matrix) {
  local uint chosen[PIVOTS], stays[PIVOTS];
  COUNT_LAUNCH;
  const uint lane = ITEM % PIVOTS, col = GROUP * (ITEMS / PIVOTS) + ITEM / PIVOTS;
  if (ITEM < PIVOTS) {
    chosen[ITEM] = winners[ITEM];
    stays[ITEM] = 0;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  if (ITEM < size && chosen[ITEM] < first + size) stays[chosen[ITEM] - first] = 1;
  barrier(CLK_LOCAL_MEM_FENCE);

  // The r-th winner from below is exchanged with the r-th row of the top that has not won.
  const bool active = lane < size && col <= cols,
      leaves_gap = active && chosen[lane] >= first + size;
  uint rank = 0, displaced = 0;
  for (uint other = 0; other < lane; other++) rank += chosen[other] >= first + size;
  for (uint other = 0, losers = 0; other < size; other++)
    if (!stays[other] && losers++ == rank) displaced = first + other;
  matrix += (ulong)min(col, cols - 1) * lda;
  const bool in_matrix = col < cols;
  const real winner = active && in_matrix ? matrix[chosen[lane]] : 0;
  const real loser = leaves_gap && in_matrix ? matrix[displaced] : 0;
  const int winning_row = active && !in_matrix ? pivots[chosen[lane]] : 0;
  const int losing_row = leaves_gap && !in_matrix ? pivots[displaced] : 0;
  barrier(CLK_GLOBAL_MEM_FENCE);
  if (active && in_matrix) matrix[first + lane] = winner;
  if (leaves_gap && in_matrix) matrix[chosen[lane]] = loser;
  if (active && !in_matrix) pivots[first + lane] = winning_row;
  if (leaves_gap && !in_matrix) pivots[chosen[lane]] = losing_row;
}
