// The elements at `count` positions of each sorted column.
KERNEL pick(LAUNCH, uint rows, uint count, ulong length, uint skip_missing, KEYS_IN,
            global const int *positions, global Key *out) {
  COUNT_LAUNCH;
  const ulong at = (ulong)GROUP * ITEMS + ITEM;
  if (at >= length) return;
  const uint row = (uint)positions[at] - 1;
  keys_in += at / count * rows;
  const bool exists = row < rows && (skip_missing || keys_in[rows - 1] != LAST_KEY);
  out[at] = exists ? bits_of(keys_in[row], 0) : NA_BITS;
}
