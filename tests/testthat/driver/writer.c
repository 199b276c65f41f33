// Compiled code that writes into R's vectors in place, in each way that packages do.
#include <Rinternals.h>

static double *kept;

SEXP write_now(SEXP x, SEXP at) {
  REAL(x)[asInteger(at) - 1] += 1000;
  return R_NilValue;
}

SEXP write_despite_const(SEXP x, SEXP at) {
  ((double *) REAL_RO(x))[asInteger(at) - 1] += 1000;
  return R_NilValue;
}

SEXP write_element(SEXP x, SEXP at) {
  SET_REAL_ELT(x, asInteger(at) - 1, -1);
  return R_NilValue;
}

SEXP keep_pointer(SEXP x) {
  kept = REAL(x);
  return R_NilValue;
}

SEXP write_later(SEXP at) {
  kept[asInteger(at) - 1] += 1000;
  return R_NilValue;
}
