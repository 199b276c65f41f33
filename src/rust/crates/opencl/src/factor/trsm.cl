// TRSM for one diagonal block of at most LEAF unknowns: forward substitution on many systems that
// share their triangle, SIDE of them for each work-group.
//
//   unknown i of system l:           x[x_offset + i * x_stride + l * system_stride]
//   its coefficient in equation e:   t[t_offset + e * equation_stride + i * unknown_stride]
//
// Negative strides make it backward substitution, and exchanged ones transpose either matrix.
//
// A work-item keeps one equation of SQUARES systems. Unknowns are taken in slabs of SIDE: the group
// solves the slab's own triangle, an element each, and then takes it off the later equations.

// Which coefficient of a slab, as (equation, unknown), is a work-item's i-th to fetch. Neighbours
// fetch neighbouring addresses.
uint2 coefficient(bool equations_are_adjacent, uint i) {
  return equations_are_adjacent ? (uint2)(ITEM % LEAF, ITEM / LEAF * SQUARES + i)
                                : (uint2)(ITEM / SIDE + i * SIDE, ITEM % SIDE);
}

inline __attribute__((always_inline))
void fetch_slab(real *next, global const real *t, long equation_stride, long unknown_stride,
                uint size, uint start) {
  UNROLL for (uint i = 0; i < SQUARES; i++) {
    const uint2 at = coefficient(abs(equation_stride) == 1, i);
    const bool is_below = at.x < size && at.x > start + at.y;
    next[i] = is_below ? t[at.x * equation_stride + (start + at.y) * unknown_stride] : 0;
  }
}

KERNEL trsm_block(LAUNCH, uint size, uint systems, uint unit,
                  ulong t_offset, long equation_stride, long unknown_stride,
                  ulong x_offset, long x_stride, long system_stride,
                  global const real *t, global real *x) {
  local real slab[SIDE][LEAF + 1], inverses[LEAF];
  local real solved[SIDE][SIDE] __attribute__((aligned(16)));  // [unknown][system]
  COUNT_LAUNCH;
  t += t_offset;
  const uint own = ITEM % LEAF, part = ITEM / LEAF * SQUARES, system = GROUP * SIDE + part;
  x += (long)x_offset + own * x_stride + system * system_stride;
  real held[SQUARES], next[SQUARES];
  UNROLL for (uint l = 0; l < SQUARES; l++)
    held[l] = own < size && system + l < systems ? x[l * system_stride] : 0;
  if (ITEM < LEAF)
    inverses[ITEM] = unit || ITEM >= size ? 1 : 1 / t[ITEM * (equation_stride + unknown_stride)];

  fetch_slab(next, t, equation_stride, unknown_stride, size, 0);
  for (uint start = 0; start < size; start += SIDE) {
    const bool in_slab = own / SIDE == start / SIDE;
    UNROLL for (uint i = 0; i < SQUARES; i++) {
      const uint2 at = coefficient(abs(equation_stride) == 1, i);
      slab[at.y][at.x] = next[i];
    }
    if (in_slab)
      UNROLL for (uint l = 0; l < SQUARES; l++) solved[own - start][part + l] = held[l];
    barrier(CLK_LOCAL_MEM_FENCE);
    fetch_slab(next, t, equation_stride, unknown_stride, size, start + SIDE);
    const uint e = ITEM / SIDE, column = ITEM % SIDE;
    real value = solved[e][column];
    for (uint s = 0; s < min(size - start, (uint)SIDE); s++) {
      if (e == s) solved[s][column] = value * inverses[start + s];
      barrier(CLK_LOCAL_MEM_FENCE);
      if (e > s) value -= slab[s][start + e] * solved[s][column];
    }
    if (in_slab)
      UNROLL for (uint l = 0; l < SQUARES; l++) held[l] = solved[own - start][part + l];
    if (own >= start + SIDE && own < size) {
      #pragma unroll 4
      for (uint s = 0; s < SIDE; s++)
        UNROLL for (uint l = 0; l < SQUARES; l++) held[l] -= slab[s][own] * solved[s][part + l];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  UNROLL for (uint l = 0; l < SQUARES; l++)
    if (own < size && system + l < systems) x[l * system_stride] = held[l];
}
