// The last step of a split product of doubles. By the Chinese remainder theorem, an element is the
// sum of its residues times WEIGHTS, less the nearest multiple of RANGE, the moduli's product.
// Long integers are three limbs of 40 bits, on which doubles make no rounding error.
KERNEL reconstruct(LAUNCH, PART) {
  COUNT_LAUNCH;
  const uint block = GROUP * (ITEMS / 32) + ITEM / 32, down = (m + 15) / 16;
  const uint first_row = block % down * 16, first_col = block / down * 8;
  if (first_col >= n || (upper && first_row >= first_col + 8)) return;
  uint words[PLANES];
  UNROLL for (uint plane = 0; plane < PLANES; plane++)
    words[plane] = c_residues[WORD(plane, first_row, first_col)];
  double values[4];
  UNROLL for (uint entry = 0; entry < 4; entry++) {
    double low = 0, middle = 0, high = 0;
    UNROLL for (uint plane = 0; plane < PLANES; plane++) {
      const double digit = words[plane] >> 8 * entry & 255;
      low += digit * WEIGHTS[3 * plane];
      middle += digit * WEIGHTS[3 * plane + 1];
      high += digit * WEIGHTS[3 * plane + 2];
    }
    const double turns = rint((high * 0x1p40 + middle) * (1 / (RANGE[2] * 0x1p40 + RANGE[1])));
    low -= turns * RANGE[0];
    // With the carry, a result that a double can hold comes out exactly.
    const double carry = rint(low * 0x1p-40);
    middle += carry - turns * RANGE[1];
    values[entry] = ((high - turns * RANGE[2]) * 0x1p40 + middle) * 0x1p40 + (low - carry * 0x1p40);
  }
  STORE_BLOCK(values, first_row, first_col);
}
