// Stores the results of any short formula of exactly rounded steps, which it reads from a table.
// The host defines OPERATIONS, a `case` for each operation and cast, whose
// text is that of the generated formulas. So the bits are theirs too.
//
// A `word` holds the bits of a real or of an int. A step is three numbers: its code with its
// operands, a byte each; its own number; and the length of its input.
#define real_of(x) JOIN(as_, real)(x)
#define int_of(x) ((int)(x))
#define word_of_real(x) JOIN(as_, word)(x)
#define word_of_int(x) ((word)(uint)(x))
#define BYTE(place) ((uint)(code >> 8 * place) & 0xFF)
#define EACH UNROLL for (uint i = 0; i < IN_FLIGHT; i++)

// As in interpreter.rs.
enum { CONSTANT, SEQUENCE, LOAD, GATHER, APPLY };
enum { ELEMENTWISE, BY_ROW, BY_COL, SCALAR, RECYCLED };

KERNEL interpret(LAUNCH, ulong positions, ulong length, GRID, uint count, uint scatters,
                 uint row_step, uint col_step, ulong target_height, uint gives_reals,
                 global const ulong *table, INPUTS, global int *out) {
  COUNT_LAUNCH;
  const ulong first = (ulong)GROUP * (ITEMS * IN_FLIGHT) + ITEM;
  if (first >= positions) return;
  ulong flags = 0, at[IN_FLIGHT];
  uint2 place[IN_FLIGHT];
  EACH at[i] = min(first + i * ITEMS, positions - 1);
  EACH place[i] = position_of(at[i], rows, inverse);

  word values[MOST_STEPS][IN_FLIGHT];
  for (uint step = 0; step < count; step++) {
    const ulong code = table[3 * step], number = table[3 * step + 1], extent = table[3 * step + 2];
    const uint action = BYTE(0), along = BYTE(5), is_real = BYTE(6);
    if (action == APPLY) {
      #pragma unroll 1
      for (uint i = 0; i < IN_FLIGHT; i++) {
        const word x = values[BYTE(1)][i], y = values[BYTE(2)][i], z = values[BYTE(3)][i];
        word made = 0;
        int warns = 0;
        switch ((uint)number) { OPERATIONS }
        values[step][i] = made;
        flags |= (ulong)warns << step;
      }
    } else if (action == CONSTANT) {
      EACH values[step][i] = (word)number;
    } else {
      ulong index[IN_FLIGHT];
      EACH index[i] = action == GATHER
          ? index_of(int_of(values[BYTE(1)][i]), int_of(values[BYTE(2)][i]), number)
          : along == ELEMENTWISE ? at[i] : along == BY_ROW ? place[i].x
          : along == BY_COL ? place[i].y : along == SCALAR ? 0 : at[i] % extent;
      global const int *input = out;
      switch (BYTE(4)) { CHOICES_OF_INPUT }
      word made[IN_FLIGHT];
      if (action == SEQUENCE) {
        EACH made[i] = word_of_int((int)number + (int)(number >> 32) * (int)index[i]);
      } else if (is_real) {
        EACH made[i] = ((global const word *)input)[min(index[i], extent - 1)];
        EACH if (index[i] >= extent) made[i] = word_of_real(NA(real));
      } else {
        EACH made[i] = word_of_int(input[min(index[i], extent - 1)]);
        EACH if (index[i] >= extent) made[i] = word_of_int(NA_int);
      }
      EACH values[step][i] = made[i];
    }
  }

  EACH {
    const ulong target = !scatters ? at[i]
        : index_of(int_of(values[row_step][i]), int_of(values[col_step][i]), target_height);
    if (first + i * ITEMS >= positions || target >= length) continue;
    if (gives_reals) ((global word *)out)[target] = values[count - 1][i];
    else out[target] = int_of(values[count - 1][i]);
  }
  REPORT(flags);
}
