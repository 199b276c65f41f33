// What ptx_narrow.cl does, in plain OpenCL C, so that any device can check split products.
#define NARROW_SCRATCH local uint4 lanes_a[ITEMS]; local uint2 lanes_b[ITEMS];
#define COPY_CHUNK(to, from) *(to) = *(from)

uint dot_bytes(uint a, uint b, uint sum) {
  const uint4 terms = convert_uint4(as_uchar4(a)) * convert_uint4(as_uchar4(b));
  return sum + terms.x + terms.y + terms.z + terms.w;
}

uint4 halves(float8 x) {
  uint4 bits;
  vstore_half8_rte(x, 0, (half *)&bits);
  return bits;
}

#define WORD_OF(stage, outer, chunk) \
  ((local const uint *)((stage) + SWIZZLED((outer) + ITEM % 32 / 4, chunk)))[ITEM % 4]
#define LOAD_BLOCK(to, stage, outer, chunk)                                        \
  to = (uint4)(WORD_OF(stage, outer, chunk), WORD_OF(stage, (outer) + 8, chunk),    \
               WORD_OF(stage, outer, (chunk) + 1), WORD_OF(stage, (outer) + 8, (chunk) + 1))

#ifdef USES_DOUBLE
#define ADD_WORDS(sum, a, b) sum = dot_bytes(a.x, b.x, dot_bytes(a.y, b.y, sum))
#else
float dot_halves(uint2 a, uint2 b) {
  return dot(vload_half4(0, (const half *)&a), vload_half4(0, (const half *)&b));
}
#define ADD_WORDS(sum, a, b) sum += dot_halves(a, b)
#endif
#define MULTIPLY_NARROW(sum, a, b)                                                \
  lanes_a[ITEM] = a;                                                              \
  lanes_b[ITEM] = b;                                                              \
  barrier(CLK_LOCAL_MEM_FENCE);                                                   \
  for (uint lane = 0; lane < 4; lane++) {                                         \
    const uint4 left = lanes_a[ITEM / 4 * 4 + lane];                              \
    const uint2 even = lanes_b[warp * 32 + ITEM % 4 * 8 + lane];                  \
    const uint2 odd = lanes_b[warp * 32 + ITEM % 4 * 8 + 4 + lane];               \
    ADD_WORDS(sum[0], left.xz, even);                                             \
    ADD_WORDS(sum[1], left.xz, odd);                                              \
    ADD_WORDS(sum[2], left.yw, even);                                             \
    ADD_WORDS(sum[3], left.yw, odd);                                              \
  }                                                                               \
  barrier(CLK_LOCAL_MEM_FENCE)
