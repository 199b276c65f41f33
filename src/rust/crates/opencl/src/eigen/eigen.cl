// The symmetric eigenproblem: Householder reduction to tridiagonal form, bisection and inverse
// iteration (Golub and Van Loan, Matrix Computations, chapter 8). A `band` is the diagonal of a
// tridiagonal matrix, and then its off-diagonal. The matrix's largest element is about 1.
#define TINY (EPSILON * EPSILON * EPSILON * EPSILON)

// The sum over the work-group, in a fixed order.
real total_of(local real *shared, real term) {
  barrier(CLK_LOCAL_MEM_FENCE);
  shared[ITEM] = term;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (ITEM < 16) {
    for (uint other = ITEM + 16; other < ITEMS; other += 16) term += shared[other];
    shared[ITEM] = term;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  real total = 0;
  for (uint other = 0; other < 16; other++) total += shared[other];
  return total;
}

// Copies the lower triangle to both sides, and clears what the first step reads.
KERNEL symmetrize(LAUNCH, uint n, global const real *from, global real *a, global real *y,
                  global real *vectors) {
  COUNT_LAUNCH;
  const ulong at = (ulong)GROUP * ITEMS + ITEM, row = at % n, col = at / n;
  if (col >= n) return;
  a[at] = from[max(row, col) + min(row, col) * n];
  vectors[at] = 0;
  if (col < 2) y[at] = 0;
}

// One Householder step in one launch and one pass over the matrix. With the last reflection v and
// y = A v, it finishes A -= v w' + w v' where w = y - (v'y / 2) v, takes the next reflection from
// column `step`, and multiplies by it. Every group works that reflection out for itself; then it
// takes COLUMNS columns. The two halves of `y` take turns.
KERNEL reflect(LAUNCH, uint n, uint step, global real *a, global real *y, global real *band,
               global real *vectors) {
  local real shared[ITEMS], sums[COLUMNS][ITEMS + 1];
  COUNT_LAUNCH;
  // Before the first step, the last column is still all zeros.
  global const real *v = vectors + (ulong)(step ? step - 1 : n - 1) * n, *last_y = y + step % 2 * n;
  global const real *pivot_column = a + (ulong)step * n;
  real term = 0;
  for (uint row = step + ITEM; row < n; row += ITEMS) term += v[row] * last_y[row];
  const real half_dot = total_of(shared, term) / 2;
  #define W(row) (last_y[row] - half_dot * v[row])
  const real v_step = v[step], w_step = W(step);
  #define UPDATED(row) (pivot_column[row] - v[row] * w_step - W(row) * v_step)

  term = 0;
  for (uint row = step + 2 + ITEM; row < n; row += ITEMS) term += UPDATED(row) * UPDATED(row);
  const real rest = total_of(shared, term), head = step + 1 < n ? UPDATED(step + 1) : 0;
  const real length = copysign(sqrt(head * head + rest), head);
  const real scale = rest > TINY ? 1 / sqrt(length * (length + head)) : 0;
  if (GROUP == 0 && ITEM == 0) {
    band[step] = UPDATED(step);
    band[n + step] = rest > TINY ? -length : head;
  }

  const uint first = step + 1 + GROUP * COLUMNS;
  real v_col[COLUMNS], w_col[COLUMNS], products[COLUMNS];
  UNROLL for (uint i = 0; i < COLUMNS; i++) {
    v_col[i] = v[min(first + i, n - 1)];
    w_col[i] = W(min(first + i, n - 1));
    products[i] = 0;
  }
  for (uint row = step + 1 + ITEM; row < n; row += ITEMS) {
    real held[COLUMNS];
    UNROLL for (uint i = 0; i < COLUMNS; i++) held[i] = a[row + (ulong)min(first + i, n - 1) * n];
    const real v_row = v[row], w_row = W(row);
    const real next = (row == step + 1 ? head + length : UPDATED(row)) * scale;
    UNROLL for (uint i = 0; i < COLUMNS; i++) {
      held[i] -= v_row * w_col[i] + w_row * v_col[i];
      products[i] += held[i] * next;
      if (first + i < n) a[row + (ulong)(first + i) * n] = held[i];
    }
    if (GROUP == 0) vectors[row + (ulong)step * n] = next;
  }

  // Each column's sum, by ITEMS / COLUMNS work-items and then by one.
  UNROLL for (uint i = 0; i < COLUMNS; i++) sums[i][ITEM] = products[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  term = 0;
  for (uint other = ITEM / COLUMNS; other < ITEMS; other += ITEMS / COLUMNS)
    term += sums[ITEM % COLUMNS][other];
  shared[ITEM] = term;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (ITEM < COLUMNS && first + ITEM < n) {
    for (uint other = ITEM + COLUMNS; other < ITEMS; other += COLUMNS) term += shared[other];
    y[(step + 1) % 2 * n + first + ITEM] = term;
  }
}

// A bound on the size of the eigenvalues.
real radius_of(global const real *band, uint n) {
  real radius = TINY;
  for (uint at = 0; at < n; at++)
    radius = fmax(radius,
        fabs(band[at]) + (at + 1 < n ? fabs(band[n + at]) : 0) + (at ? fabs(band[n + at - 1]) : 0));
  return radius;
}

// LANES work-items close in on each eigenvalue, by counting those above LANES points at a time.
KERNEL bisect(LAUNCH, uint n, global const real *band, global real *values) {
  local uint is_below[ITEMS];
  COUNT_LAUNCH;
  const uint wanted = (GROUP * ITEMS + ITEM) / LANES, lane = ITEM % LANES;
  real high = radius_of(band, n) * (1 + 8 * EPSILON), low = -high;
  for (uint round = 0; round < (sizeof(real) == 8 ? 19 : 10); round++) {
    const real width = (high - low) / (LANES + 1), point = low + (lane + 1) * width;
    real pivot = 1, coupling = 0;
    uint above = 0;
    for (uint at = 0; at < n; at++) {
      pivot = band[at] - point - coupling * coupling / pivot;
      if (fabs(pivot) < TINY) pivot = -TINY;
      above += pivot > 0;
      coupling = band[n + at];
    }
    is_below[ITEM] = above > wanted;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint passed = 0;
    while (passed < LANES && is_below[ITEM - lane + passed]) passed++;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (passed < LANES) high = low + (passed + 1) * width;
    low += passed * width;
  }
  if (lane == 0 && wanted < n) values[wanted] = (low + high) / 2;
}

// A work-item solves (T - shift) x = b by elimination with partial pivoting. Vectors are rows, so
// neighbours read neighbouring addresses. A row of U that came from an exchange is one of T's own,
// and is marked by a zero in `diagonals`.
KERNEL iterate(LAUNCH, uint n, uint random_start, global const real *restrict band,
               global const real *restrict shifts, global const real *restrict starts,
               global real *restrict diagonals, global real *restrict uppers,
               global real *restrict x) {
  COUNT_LAUNCH;
  const uint row = GROUP * ITEMS + ITEM;
  if (row >= n) return;
  #define AT(index) (row + (ulong)(index) * n)
  #define MIX(bits) (((bits) ^ (bits) >> 31) * 0x9E3779B97F4A7C15ul)
  #define SOURCE(index) \
    (random_start ? (real)(int)(MIX(MIX(MIX(AT(index) + 1))) >> 32) / INT_MAX : starts[AT(index)])
  const real shift = shifts[row], least = EPSILON * EPSILON;
  real diagonal = band[0] - shift, upper = band[n], right = SOURCE(0);
  #pragma unroll 4
  for (uint at = 0; at + 1 < n; at++) {
    const real below = band[n + at], next = band[at + 1] - shift, source = SOURCE(at + 1);
    const real beyond = at + 2 < n ? band[n + at + 1] : 0;
    if (fabs(diagonal) < least) diagonal = least;
    const bool exchange = fabs(below) > fabs(diagonal);
    const real multiplier = exchange ? diagonal / below : below / diagonal;
    diagonals[AT(at)] = exchange ? 0 : diagonal;
    uppers[AT(at)] = upper;
    x[AT(at)] = exchange ? source : right;
    diagonal = exchange ? upper - multiplier * next : next - multiplier * upper;
    upper = exchange ? -multiplier * beyond : beyond;
    right = exchange ? right - multiplier * source : source - multiplier * right;
  }
  real nearer = right / (fabs(diagonal) < least ? least : diagonal), further = 0;
  x[AT(n - 1)] = nearer;
  #pragma unroll 4
  for (uint at = n - 1; at-- > 0;) {
    const real stored = diagonals[AT(at)], known = x[AT(at)], stored_upper = uppers[AT(at)];
    const real rest = stored != 0 ? stored_upper * nearer
                                  : (band[at + 1] - shift) * nearer + band[n + at + 1] * further;
    further = nearer;
    x[AT(at)] = nearer = (known - rest) / (stored != 0 ? stored : band[n + at]);
  }
}
