// split.cl's `gemm_split` through Hopper's wgmma, with steps of 128 bytes in a pipeline of STAGES.
// Each of two warpgroups computes 64 rows. Work-item 0 also starts the copies, and each stage has
// two barriers in memory: one completes when it is full, and one when all warps have read it.
//
// The driver compiles source only for sm_90, which lacks wgmma. So those instructions are written
// as comments that start with HIDDEN, and the host revives them in the program's binary.
// The host also defines SUMS(x), the operands x[0], x[1] and so on, and the text of the
// instruction.
#define A_BYTES (TILE_ROWS * STEP)
#define STAGE_BYTES (A_BYTES + TILE_COLS * STEP)
#define FULL(step) (pipeline + STAGES * STAGE_BYTES + (step) % STAGES * 16)
#define READ(step) (FULL(step) + 8)

#define AWAIT(barrier, step) \
  asm volatile("{\n.reg .pred done;\nagain:\n" \
               "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n" \
               "@!done bra again;\n}" :: "r"(barrier(step)), "r"((step) / STAGES % 2) : "memory")
#define COPY_BULK(to, from, bytes, barrier) \
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes " \
               "[%0], [%1], %2, [%3];" :: "r"(to), "l"(from), "r"(bytes), "r"(barrier) : "memory")
#define COPY_STEP(step) { \
  const uint to = pipeline + (step) % STAGES * STAGE_BYTES; \
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" \
               :: "r"(FULL(step)), "r"(STAGE_BYTES) : "memory"); \
  COPY_BULK(to, a + (ulong)(step) * (a_padded * CHUNKS), A_BYTES, FULL(step)); \
  COPY_BULK(to + A_BYTES, b + (ulong)(step) * (b_padded * CHUNKS), TILE_COLS * STEP, FULL(step)); \
}

// Outers in the 128-byte swizzle, each eight of them 1024 bytes after the last.
#define DESCRIPTOR(address) \
  ((ulong)(((address) & 0x3FFFF) >> 4) | 1UL << 16 | 64UL << 32 | 1UL << 62)
#define MULTIPLY(sums, a_chunk, b_chunk, keeps) \
  asm volatile(WGMMA \
      : SUMS(sums) : "l"(left + (a_chunk)), "l"(right + (b_chunk)), "r"((uint)(keeps)))

KERNEL gemm_split(LAUNCH, PART) {
  local uint4 space[(STAGES * (STAGE_BYTES + 16) + 1024) / 16];
  START;
  const uint pipeline = (uint)(ulong)space + 1023 & ~1023u, total = share * steps;
  if (ITEM == 0) {
    for (uint stage = 0; stage < STAGES; stage++) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" :: "r"(FULL(stage)) : "memory");
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 8;" :: "r"(READ(stage)) : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    for (uint step = 0; step < min(total, (uint)STAGES); step++) COPY_STEP(step);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (uint step = 0; step < total; plane++) {
    partial sums[TILE_COLS / 2] = {0};
#ifndef USES_DOUBLE
    float terms[TILE_COLS / 2] = {0};
#endif
    #pragma unroll 1
    for (const uint end = step + steps; step < end; step++) {
      const uint stage = pipeline + step % STAGES * STAGE_BYTES;
      const ulong left = DESCRIPTOR(stage + ITEM / 128 * 64 * STEP),
          right = DESCRIPTOR(stage + A_BYTES);
      AWAIT(FULL, step);
      asm volatile(HIDDEN "wgmma.fence.sync.aligned;\n" ::: "memory");
#ifdef USES_DOUBLE
      MULTIPLY(sums, 0, 0, 1);
      MULTIPLY(sums, 2, 2, 1);
      MULTIPLY(sums, 4, 4, 1);
      MULTIPLY(sums, 6, 6, 1);
      asm volatile(HIDDEN "wgmma.commit_group.sync.aligned;\n" ::: "memory");
      asm volatile(HIDDEN "wgmma.wait_group.sync.aligned 1;\n" ::: "memory");
#else
      // Tensor cores truncate their sums, so only short ones are left to them, small terms first.
      MULTIPLY(terms, 4, 0, 0);
      MULTIPLY(terms, 0, 4, 1);
      MULTIPLY(terms, 6, 2, 1);
      MULTIPLY(terms, 2, 6, 1);
      MULTIPLY(terms, 0, 0, 1);
      MULTIPLY(terms, 2, 2, 1);
      asm volatile(HIDDEN "wgmma.commit_group.sync.aligned;\n" ::: "memory");
#endif
      // The step before this one is over, so its stage can be filled again.
      if (step > 0) {
        if (ITEM % 32 == 0)
          asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];"
              :: "r"(READ(step - 1)) : "memory");
        if (ITEM == 0 && step - 1 + STAGES < total) {
          AWAIT(READ, step - 1);
          COPY_STEP(step - 1 + STAGES);
        }
        asm volatile("bar.warp.sync 0xffffffff;");
      }
#ifndef USES_DOUBLE
      asm volatile(HIDDEN "wgmma.wait_group.sync.aligned 0;\n" : SUMS(terms) :: "memory");
      UNROLL for (uint i = 0; i < TILE_COLS / 2; i++) sums[i] += terms[i];
#endif
    }
#ifdef USES_DOUBLE
    asm volatile(HIDDEN "wgmma.wait_group.sync.aligned 0;\n" : SUMS(sums) :: "memory");
#endif
    UNROLL for (uint j = 0; j < TILE_COLS / 8; j++) {
      FINISH_BLOCK(sums + 4 * j, corner.x + ITEM / 32 * 16, corner.y + 8 * j);
    }
  }
}
