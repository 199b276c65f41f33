// An entry is a key and, if the host defines HAS_PLACES, the place from 1 that it came from. That
// breaks ties, so the result never depends on the order in which entries arrive. key.rs says what
// keys are. Elements are taken as bits, of the type `Key`, so no real number is ever compared.
#define LAST_KEY ((Key)-1)
#define SIGN (LAST_KEY / 2 + 1)
#if HAS_PLACES
#define WITH_PLACES(code) code
#define BEFORE(key, place, other_key, other_place) \
  ((key) < (other_key) || ((key) == (other_key) && (place) < (other_place)))
#else
#define WITH_PLACES(code)
#define BEFORE(key, place, other_key, other_place) ((key) < (other_key))
#endif

// The host defines ENTRIES_IN and ENTRIES_OUT as these, or as their keys alone.
#define KEYS_IN global const Key *keys_in
#define KEYS_OUT global Key *keys_out
#define PAIRS_IN KEYS_IN, global const uint *places_in
#define PAIRS_OUT KEYS_OUT, global uint *places_out
#define RULES uint decreasing, uint missing_first, uint tells_nan_from_na

Key key_of(Key bits, RULES) {
#if IS_REAL
  if ((bits & ~SIGN) > INFINITE_BITS) {
    const bool is_na = (bits & NA_MASK) == (NA_BITS & NA_MASK);
    return missing_first ? 0 : LAST_KEY - (tells_nan_from_na && !is_na);
  }
  if (HAS_PLACES && bits == SIGN) bits = 0;
  const Key key = bits & SIGN ? ~bits : bits | SIGN;
#else
  if (bits == NA_BITS) return missing_first ? 0 : LAST_KEY;
  const Key key = bits ^ SIGN;
#endif
  return (decreasing ? ~key : key - 1) + missing_first;
}
#define KEY_OF(bits) key_of(bits, decreasing, missing_first, tells_nan_from_na)

Key bits_of(Key key, uint decreasing) {
  if (key == LAST_KEY) return NA_BITS;
  key = decreasing ? ~key : key + 1;
  return !IS_REAL || key & SIGN ? key ^ SIGN : ~key;
}

// The launch that `is_last` gives the task's values, or its order, and not entries.
#if HAS_PLACES
#define EMIT(at, from) { \
  if (!is_last) keys_out[at] = keys[from]; \
  places_out[at] = places[from]; }
#else
#define EMIT(at, from) keys_out[at] = is_last ? bits_of(keys[from], decreasing) : keys[from]
#endif

// Among sorted keys, the first of those that equal the one `at`, and the one after the last.
uint2 equal_range(global const Key *keys, uint count, uint at) {
  const Key key = keys[at];
  uint first = at, last = at;
  if (at > 0 && keys[at - 1] == key)
    for (uint step = 1u << (31 - clz(at)); step > 0; step /= 2)
      if (step <= first && keys[first - step] == key) first -= step;
  if (at + 1 < count && keys[at + 1] == key)
    for (uint step = 1u << (31 - clz(count - at)); step > 0; step /= 2)
      if (step < count - last && keys[last + step] == key) last += step;
  return (uint2)(first, last + 1);
}
