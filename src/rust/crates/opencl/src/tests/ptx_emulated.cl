// What ptx.cl does, in plain OpenCL C, so that any device can check the tensor kernel's indexing.
#define PTX_SCRATCH local double4 lanes_a[ITEMS]; local double2 lanes_b[ITEMS];
#define COPY_ASYNC(to, from, inside) \
  for (int part = 0; part < VECTOR; part++) (to)[part] = (inside) ? (from)[part] : 0
#define COMMIT_COPIES
#define AWAIT_COPIES(pending)

#ifdef USES_DOUBLE
void multiply_add(double *sum, local const double4 *a, local const double2 *b, int g, int t) {
  for (int lane = 0; lane < 4; lane++) {
    const double4 left = a[4 * g + lane];
    const double2 even = b[8 * t + lane], odd = b[8 * t + 4 + lane];
    sum[0] += left.x * even.x + left.z * even.y;
    sum[1] += left.x * odd.x + left.z * odd.y;
    sum[2] += left.y * even.x + left.w * even.y;
    sum[3] += left.y * odd.x + left.w * odd.y;
  }
}
#endif
#define MULTIPLY_ADD(sum, a, b0, b1)                                   \
  lanes_a[ITEM] = a;                                                   \
  lanes_b[ITEM] = (double2)(b0, b1);                                   \
  barrier(CLK_LOCAL_MEM_FENCE);                                        \
  multiply_add(sum, lanes_a + 32 * warp, lanes_b + 32 * warp, g, t);   \
  barrier(CLK_LOCAL_MEM_FENCE)
