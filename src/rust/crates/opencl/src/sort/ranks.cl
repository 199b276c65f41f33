// Ranks from sorted entries. `gives` is one of the GIVES_* that the host defines. A work-group
// takes `span` entries. If those are whole columns, their ranks pass through local memory, so that
// they are written in order.

// Twice the rank, or 0 for NA.
uint doubled_rank(PAIRS_IN, uint rows, uint row, uint gives, Key missing, uint keeps_missing) {
  const bool is_missing = keys_in[row] == missing && gives != GIVES_FirstEqual;
  const uint2 tied = is_missing || gives == GIVES_FirstRank
      ? (uint2)(row, row + 1) : equal_range(keys_in, rows, row);
  return gives == GIVES_FirstEqual ? 2 * places_in[tied.x]
      : is_missing && keeps_missing ? 0
      : gives == GIVES_AverageRank ? tied.x + 1 + tied.y
      : 2 * (gives == GIVES_LastRank ? tied.y - (row - tied.x)
             : gives == GIVES_MaxRank ? tied.y : tied.x + 1);
}
#define HALVED(rank) (!(rank) ? NA(result) : (result)((rank) / 2) + (result)((rank) % 2) / 2)

KERNEL rank_entries(LAUNCH, uint rows, ulong length, uint span, uint gives, uint missing_first,
                    uint keeps_missing, PAIRS_IN, global result *out) {
  local uint staged[ITEMS * RUN];
  COUNT_LAUNCH;
  const ulong first = (ulong)GROUP * span;
  const uint count = min((ulong)span, length - first);
  const bool is_staged = span % rows == 0;
  const Key missing = missing_first ? 0 : LAST_KEY;
  uint row = ((uint)(first % rows) + ITEM) % rows;
  for (uint at = ITEM; at < count; at += ITEMS) {
    const ulong start = first + at - row;
    const uint place = places_in[start + row] - 1;
    const uint rank =
        doubled_rank(keys_in + start, places_in + start, rows, row, gives, missing, keeps_missing);
    if (is_staged) staged[at - row + place] = rank;
    else out[start + place] = HALVED(rank);
    row += ITEMS % rows;
    row -= row < rows ? 0 : rows;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint at = ITEM; is_staged && at < count; at += ITEMS) out[first + at] = HALVED(staged[at]);
}
