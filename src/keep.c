// Keeps objects alive for as long as Rust needs them, in a list that is linked both ways. Releasing
// from R's own list takes a search, and extendr's table grows with every object that it has seen.
#include "oclmatrix.h"

// A cell's CAR is the one before it, its CDR the one after it, and its TAG the object.
SEXP oclmatrix_keep(SEXP x) {
  static SEXP first = NULL;
  if (!first) R_PreserveObject(first = Rf_cons(R_NilValue, R_NilValue));
  SEXP next = CDR(first), cell = Rf_cons(first, next);
  SET_TAG(cell, x);
  SETCDR(first, cell);
  if (next != R_NilValue) SETCAR(next, cell);
  return cell;
}

void oclmatrix_let_go(SEXP cell) {
  SET_TAG(cell, R_NilValue);
  SETCDR(CAR(cell), CDR(cell));
  if (CDR(cell) != R_NilValue) SETCAR(CDR(cell), CAR(cell));
}
