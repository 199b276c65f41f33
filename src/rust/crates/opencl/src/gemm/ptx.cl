// The NVIDIA instructions behind gemm_tensor.cl. The host defines COMPUTE_MAJOR, and VECTOR,
// the doubles in one copy: 2 where both operands' columns start on 16 bytes, else 1.
#define PTX_SCRATCH

// Starts a copy to local memory; where `inside` is false, it reads nothing and writes zeros.
#if VECTOR == 2
#define COPY_INSTRUCTION "cp.async.cg.shared.global [%0], [%1], 16, %2;"
#else
#define COPY_INSTRUCTION "cp.async.ca.shared.global [%0], [%1], 8, %2;"
#endif
#define COPY_ASYNC(to, from, inside) \
  asm volatile(COPY_INSTRUCTION \
      :: "r"((uint)(ulong)(to)), "l"(from), "r"((inside) ? 8 * VECTOR : 0))
#define COMMIT_COPIES asm volatile("cp.async.commit_group;")
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory")

// sum (16 x 8) += a (16 x 8) * b (8 x 8), shared by a warp. Lane 4 * g + t holds
//   a:   (g, t) (g + 8, t) (g, t + 4) (g + 8, t + 4)
//   b:   (t, g) (t + 4, g)
//   sum: (g, 2t) (g, 2t + 1) (g + 8, 2t) (g + 8, 2t + 1)
#if COMPUTE_MAJOR >= 9
#define MULTIPLY_ADD(sum, a, b0, b1) \
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 " \
               "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : "+d"(sum[0]), "+d"(sum[1]), "+d"(sum[2]), "+d"(sum[3]) \
               : "d"(a.x), "d"(a.y), "d"(a.z), "d"(a.w), "d"(b0), "d"(b1))
#else
#define QUARTER(sum0, sum1, a, b) \
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};" \
               : "+d"(sum0), "+d"(sum1) : "d"(a), "d"(b))
#define MULTIPLY_ADD(sum, a, b0, b1) \
  QUARTER(sum[0], sum[1], a.x, b0); \
  QUARTER(sum[2], sum[3], a.y, b0); \
  QUARTER(sum[0], sum[1], a.z, b1); \
  QUARTER(sum[2], sum[3], a.w, b1)
#endif
