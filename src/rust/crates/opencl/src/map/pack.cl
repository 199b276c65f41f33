// Packs a formula's logical results into words, each with a bit for TRUE and one for NA. They pass
// through local memory, so that neighbouring work-items evaluate neighbouring positions.
KERNEL pack(LAUNCH, ulong positions, GRID, PARAMETERS, global uint *restrict out) {
  local uchar codes[ITEMS * WORD_LENGTH];
  COUNT_LAUNCH;
  const ulong first = (ulong)GROUP * (ITEMS * WORD_LENGTH);
  ulong flags = 0;
  ulong target;
  #pragma unroll 1
  for (uint done = 0; done < WORD_LENGTH; done += IN_FLIGHT) {
    int held[IN_FLIGHT];
    UNROLL for (uint i = 0; i < IN_FLIGHT; i++) {
      const ulong at = min(first + (done + i) * ITEMS + ITEM, positions - 1);
      held[i] = EVALUATE(at);
    }
    UNROLL for (uint i = 0; i < IN_FLIGHT; i++) {
      const uint at = (done + i) * ITEMS + ITEM;
      codes[at] = first + at >= positions ? 0 : held[i] == NA_int ? 2 : held[i] != 0;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  uint word = 0;
  UNROLL for (uint i = 0; i < WORD_LENGTH; i++) {
    const uint code = codes[ITEM * WORD_LENGTH + i];
    word |= ((code & 1) | code >> 1 << WORD_LENGTH) << i;
  }
  if (first + ITEM * WORD_LENGTH < positions) out[(ulong)GROUP * ITEMS + ITEM] = word;
  REPORT(flags);
}
