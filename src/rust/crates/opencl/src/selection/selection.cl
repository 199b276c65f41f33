// A work-group takes a block of a packed mask; ops/src/selection has the layout. A work-item takes
// SHARE words in a row.
#define SHARE (BLOCK_WORDS / ITEMS)

uint word_at(global const uint *mask, uint words, uint keeps_missing, uint at) {
  return at < words ? mask[at] & (keeps_missing ? UINT_MAX : 0xFFFF) : 0;
}
#define OWN_WORD(i) word_at(mask, words, keeps_missing, GROUP * BLOCK_WORDS + ITEM * SHARE + (i))

// OpenCL C 1.1 has no popcount.
uint ones(uint word) {
  word -= word >> 1 & 0x55555555u;
  word = (word & 0x33333333u) + (word >> 2 & 0x33333333u);
  return ((word + (word >> 4)) & 0x0F0F0F0Fu) * 0x01010101u >> 24;
}

KERNEL count_selected(LAUNCH, uint words, uint keeps_missing, global const uint *mask,
                      global uint *out) {
  local uint total;
  COUNT_LAUNCH;
  if (ITEM == 0) total = 0;
  uint count = 0;
  for (uint i = 0; i < SHARE; i++) count += ones(OWN_WORD(i));
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&total, count);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (ITEM == 0) out[GROUP] = total;
}

// The places within the block pass through local memory, so that the result is written in order.
KERNEL positions(LAUNCH, uint words, uint keeps_missing, global const uint *mask,
                 global const uint *ends, global int *out) {
  local uint totals[ITEMS];
  local ushort places[BLOCK_WORDS * WORD_LENGTH];
  COUNT_LAUNCH;
  uint count = 0;
  for (uint i = 0; i < SHARE; i++) count += ones(OWN_WORD(i));
  uint total = count;
  for (uint gap = 1; gap < ITEMS; gap *= 2) {
    totals[ITEM] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (ITEM >= gap) total += totals[ITEM - gap];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  uint next = total - count;
  for (uint i = 0; i < SHARE; i++) {
    const uint word = OWN_WORD(i), first = (ITEM * SHARE + i) * WORD_LENGTH;
    for (uint left = (word | word >> WORD_LENGTH) & 0xFFFF; left; left &= left - 1) {
      const uint bit = 31 - clz(left & -left);
      places[next++] = word >> bit & 1 ? first + bit : USHRT_MAX;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint start = GROUP ? ends[GROUP - 1] : 0, before = GROUP * BLOCK_WORDS * WORD_LENGTH;
  for (uint at = ITEM; at < ends[GROUP] - start; at += ITEMS)
    out[start + at] = places[at] == USHRT_MAX ? NA_int : before + places[at] + 1;
}
