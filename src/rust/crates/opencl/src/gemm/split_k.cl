// The second pass of split-K: adds the slices' results in a fixed order.
//
//   slices: [ result of slice 0 | result of slice 1 | ... ]   each `length` long
KERNEL sum_slices(LAUNCH, uint length, uint count, global const real *slices, global real *sum) {
  COUNT_LAUNCH;
  const uint at = GROUP * ITEMS + ITEM;
  if (at >= length) return;
  real total = 0;
  #pragma unroll 8
  for (uint slice = 0; slice < count; slice++) total += slices[(ulong)slice * length + at];
  sum[at] = total;
}
