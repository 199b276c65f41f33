// The NVIDIA instructions on bytes and halves behind split.cl and split_sync.cl.
#define NARROW_SCRATCH
#define COPY_CHUNK(to, from) \
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"((uint)(ulong)(to)), "l"(from))

// sum + the products of the four pairs of bytes
inline uint dot_bytes(uint a, uint b, uint sum) {
  asm("dp4a.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

inline uint two_halves(float first, float second) {
  uint both;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
  return both;
}

inline uint4 halves(float8 x) {
  return (uint4)(two_halves(x.s0, x.s1), two_halves(x.s2, x.s3), two_halves(x.s4, x.s5),
                 two_halves(x.s6, x.s7));
}

// 16 outers of two chunks. Lane 4 * g + t gets word t of outers g and g + 8, of each chunk in turn.
#define LOAD_BLOCK(to, stage, outer, chunk) \
  to = load_block((uint)(ulong)((stage) + SWIZZLED((outer) + ITEM % 16, (chunk) + ITEM % 32 / 16)))
inline uint4 load_block(uint address) {
  uint x, y, z, w;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"(address));
  return (uint4)(x, y, z, w);
}

// sum (16 x 8) += a (16 outers) * b (8 outers), over two chunks.
#ifdef USES_DOUBLE
#define NARROW_SHAPE "m16n8k32.row.col.s32.u8.u8.s32"
#define SUM_OPERAND "+r"
#else
#define NARROW_SHAPE "m16n8k16.row.col.f32.f16.f16.f32"
#define SUM_OPERAND "+f"
#endif
#define MULTIPLY_NARROW(sum, a, b) \
  asm("mma.sync.aligned." NARROW_SHAPE " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : SUM_OPERAND(sum[0]), SUM_OPERAND(sum[1]), SUM_OPERAND(sum[2]), SUM_OPERAND(sum[3]) \
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
