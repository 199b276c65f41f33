// A binary search for each element. Keys are compared, since a device may flush a subnormal float.
KERNEL search(LAUNCH, ulong length, uint count, uint left_open, global const Key *x,
              global const Key *breaks, global int *out) {
  COUNT_LAUNCH;
  const ulong at = (ulong)GROUP * ITEMS + ITEM;
  if (at >= length) return;
  const Key key = key_of(x[at], 0, 0, 0);
  uint passed = 0;
  for (uint step = 1u << (31 - clz(count)); step > 0; step /= 2)
    if (passed + step <= count && key_of(breaks[passed + step - 1], 0, 0, 0) + left_open <= key)
      passed += step;
  out[at] = key == LAST_KEY ? NA_int : passed;
}
