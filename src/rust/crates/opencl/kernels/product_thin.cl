// A large matrix times at most WIDTH vectors, reading the matrix once.
//
// The matrix has `lines` lines of k elements; ALONG says whether a line is contiguous. `lanes`
// work-items, a power of two, share a line, and neighbouring items read neighbouring addresses:
//
//   ALONG = 1: item = line * lanes + lane        ALONG = 0: item = lane * (ITEMS / lanes) + line
//
// The steps place the vectors and the result, so this serves either side of a product.
KERNEL product_thin(LAUNCH, uint lines, uint width, uint k, uint slice_depth, uint lanes,
                    uint vector_step, uint depth_step, uint line_step, uint result_step,
                    global const real *restrict matrix, global const real *restrict vectors,
                    global real *restrict result) {
  local real shared[ITEMS];
  SIGN_LEDGER;
  const uint height = ITEMS / lanes, bands = (lines + height - 1) / height;
  const uint lane = ALONG ? ITEM % lanes : ITEM / height;
  const uint line = GROUP % bands * height + (ALONG ? ITEM / lanes : ITEM % height);
  const uint slice = GROUP / bands, start = slice * slice_depth;
  const uint end = line < lines ? start + min(slice_depth, k - start) : 0;
  matrix += ALONG ? (ulong)line * k : line;
  result += (ulong)slice * lines * width + (ulong)line * line_step;

  real sums[WIDTH];
  #pragma unroll
  for (uint j = 0; j < WIDTH; j++) sums[j] = 0;

  // Spare sums repeat the last vector, which keeps branches out of the loops.
  #define ELEMENT(depth) matrix[(ulong)(depth) * (ALONG ? 1 : lines)]
  #define ACCUMULATE(element, depth)                                                        \
    for (uint j = 0; j < WIDTH; j++)                                                        \
      sums[j] += (element) *                                                                \
        vectors[(ulong)min(j, width - 1) * vector_step + (ulong)(depth) * depth_step]
  uint depth = start + lane;
  for (; depth + (IN_FLIGHT - 1) * lanes < end; depth += IN_FLIGHT * lanes) {
    real held[IN_FLIGHT];
    #pragma unroll
    for (uint i = 0; i < IN_FLIGHT; i++) held[i] = ELEMENT(depth + i * lanes);
    #pragma unroll
    for (uint i = 0; i < IN_FLIGHT; i++) {
      #pragma unroll
      ACCUMULATE(held[i], depth + i * lanes);
    }
  }
  for (; depth < end; depth += lanes) {
    const real element = ELEMENT(depth);
    #pragma unroll
    ACCUMULATE(element, depth);
  }

  #pragma unroll
  for (uint j = 0; j < WIDTH; j++) {
    shared[ITEM] = sums[j];
    for (uint gap = lanes / 2; gap > 0; gap /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      if (lane < gap) shared[ITEM] += shared[ITEM + gap * (ALONG ? 1 : height)];
    }
    if (lane == 0 && line < lines && j < width) result[(ulong)j * result_step] = shared[ITEM];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}
