// y = matrix * x, for `count` vectors x, at most WIDTH. It reads the matrix once.
//
// The matrix has `rows` rows of k elements; K_MAJOR says whether a row is contiguous. `lanes`
// work-items, a power of two, share a row, and neighbouring items read neighbouring addresses:
//
//   K_MAJOR = 1: item = row * lanes + lane       K_MAJOR = 0: item = lane * (ITEMS / lanes) + row
//
// The strides of x and y let this serve either side of a product.
KERNEL gemv(LAUNCH, uint rows, uint count, uint k, uint slice_depth, uint lanes,
            uint x_vector_stride, uint x_depth_stride, uint y_row_stride, uint y_vector_stride,
            global const real *restrict matrix, global const real *restrict x,
            global real *restrict y) {
  local real shared[ITEMS];
  COUNT_LAUNCH;
  const uint height = ITEMS / lanes, bands = (rows + height - 1) / height;
  const uint lane = K_MAJOR ? ITEM % lanes : ITEM / height;
  const uint row = GROUP % bands * height + (K_MAJOR ? ITEM / lanes : ITEM % height);
  const uint slice = GROUP / bands, start = slice * slice_depth;
  const uint end = row < rows ? start + min(slice_depth, k - start) : 0;
  matrix += K_MAJOR ? (ulong)row * k : row;
  y += (ulong)slice * rows * count + (ulong)row * y_row_stride;

  real sums[WIDTH];
  UNROLL for (uint j = 0; j < WIDTH; j++) sums[j] = 0;

  // Spare sums repeat the last vector, which keeps branches out of the loops.
  #define ELEMENT(depth) matrix[(ulong)(depth) * (K_MAJOR ? 1 : rows)]
  #define ACCUMULATE(element, depth) \
    for (uint j = 0; j < WIDTH; j++) \
      sums[j] += (element) * \
        x[(ulong)min(j, count - 1) * x_vector_stride + (ulong)(depth) * x_depth_stride]
  uint depth = start + lane;
  for (; depth + (IN_FLIGHT - 1) * lanes < end; depth += IN_FLIGHT * lanes) {
    real held[IN_FLIGHT];
    UNROLL for (uint i = 0; i < IN_FLIGHT; i++) held[i] = ELEMENT(depth + i * lanes);
    UNROLL for (uint i = 0; i < IN_FLIGHT; i++) {
      UNROLL ACCUMULATE(held[i], depth + i * lanes);
    }
  }
  for (; depth < end; depth += lanes) {
    const real element = ELEMENT(depth);
    UNROLL ACCUMULATE(element, depth);
  }

  UNROLL for (uint j = 0; j < WIDTH; j++) {
    shared[ITEM] = sums[j];
    for (uint gap = lanes / 2; gap > 0; gap /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      if (lane < gap) shared[ITEM] += shared[ITEM + gap * (K_MAJOR ? 1 : height)];
    }
    if (lane == 0 && row < rows && j < count) y[(ulong)j * y_vector_stride] = shared[ITEM];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  CHECK_LOOPS;
}
