// to (cols x rows) = from (rows x cols) transposed; `real` is an integer type of the element's
// size, so that every bit is kept. A tile passes through local memory, which makes both the reads
// and the writes contiguous.
KERNEL transpose(LAUNCH, uint rows, uint cols, global const real *from, global real *to) {
  local real tile[SIDE][SIDE + 1];
  COUNT_LAUNCH;
  const uint tiles_down = (rows + SIDE - 1) / SIDE;
  const uint row = GROUP % tiles_down * SIDE, col = GROUP / tiles_down * SIDE, x = ITEM % SIDE;
  for (uint y = ITEM / SIDE; y < SIDE; y += ITEMS / SIDE)
    if (row + x < rows && col + y < cols) tile[y][x] = from[row + x + (ulong)(col + y) * rows];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint y = ITEM / SIDE; y < SIDE; y += ITEMS / SIDE)
    if (col + x < cols && row + y < rows) to[col + x + (ulong)(row + y) * cols] = tile[x][y];
}
