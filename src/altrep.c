// The ALTREP classes.
//
// A *vector* has an external pointer to its Holder as data1. Its data2 is NULL until R asks for
// elements; from then on it is an ordinary copy, which never moves and which R may write to.
//
// A *tag* gives a Holder to an ordinary vector that has our class, as readRDS() returns it. It
// stands in for the class attribute, which is its data1, so no R code can tell that it is there.
// Its data2 is the external pointer, which names the tagged vector.
#include "oclmatrix.h"
#include <R_ext/Altrep.h>

static R_altrep_class_t real_class, integer_class, logical_class, tag_class;

static R_altrep_class_t class_for(SEXPTYPE type) {
  return type == REALSXP ? real_class : type == INTSXP ? integer_class : logical_class;
}

static void finalize(SEXP pointer) {
  oclmatrix_holder_drop(R_ExternalPtrAddr(pointer));
  R_ClearExternalPtr(pointer);
}

static SEXP own(Holder *holder, SEXP tagged) {
  SEXP pointer = PROTECT(R_MakeExternalPtr(holder, R_NilValue, tagged));
  R_RegisterCFinalizer(pointer, finalize);
  UNPROTECT(1);
  return pointer;
}

SEXP oclmatrix_vector(SEXPTYPE type, Holder *holder) {
  SEXP pointer = PROTECT(own(holder, R_NilValue));
  SEXP vector = R_new_altrep(class_for(type), pointer, R_NilValue);
  UNPROTECT(1);
  return vector;
}

// Another finalizer can revive a vector whose own has run.
static Holder *holder_of(SEXP x) {
  Holder *holder = R_ExternalPtrAddr(R_altrep_data1(x));
  if (!holder) Rf_error("This gpuMatrix has been garbage-collected.");
  return holder;
}

void *oclmatrix_elements(SEXP x) {
  return TYPEOF(x) == REALSXP ? (void *) REAL(x) : (void *) INTEGER(x);
}

int oclmatrix_is_unshared(SEXP x) {
  return !ALTREP(x) && !MAYBE_SHARED(x);
}

// R keeps a:b as an ALTREP vector whose data1 is its length, start and stride, and whose data2 is
// NULL until something asks for a pointer.
int oclmatrix_is_range(SEXP x, double start_and_stride[2]) {
  if (!ALTREP(x) || TYPEOF(x) != INTSXP || R_altrep_data2(x) != R_NilValue) return 0;
  SEXP info = R_altrep_data1(x);
  if (TYPEOF(info) != REALSXP || XLENGTH(info) != 3 || REAL(info)[0] != XLENGTH(x)) return 0;
  start_and_stride[0] = REAL(info)[1];
  start_and_stride[1] = REAL(info)[2];
  return INTEGER_NO_NA(x) && INTEGER_IS_SORTED(x) == REAL(info)[2];
}

static SEXP exposed(SEXP x, enum Access access) {
  if (R_altrep_data2(x) == R_NilValue) {
    SEXP copy = PROTECT(Rf_allocVector(TYPEOF(x), XLENGTH(x)));
    const char *error = oclmatrix_holder_expose(holder_of(x), copy);
    oclmatrix_resume();
    if (error) Rf_error("%s", error);
    R_set_altrep_data2(x, copy);
    UNPROTECT(1);
  }
  oclmatrix_holder_access(holder_of(x), access);
  oclmatrix_resume();
  return R_altrep_data2(x);
}

static R_xlen_t vector_length(SEXP x) {
  return oclmatrix_holder_length(holder_of(x));
}

// Once there is a copy, it is the truth, and R's own duplicate is right.
static SEXP vector_duplicate(SEXP x, Rboolean deep) {
  if (R_altrep_data2(x) != R_NilValue) return NULL;
  return oclmatrix_vector(TYPEOF(x), oclmatrix_holder_share(holder_of(x)));
}

static void *vector_dataptr(SEXP x, Rboolean writable) {
  return oclmatrix_elements(exposed(x, writable ? WRITABLE_POINTER : READ_ONLY_POINTER));
}

static const void *vector_dataptr_or_null(SEXP x) {
  return R_altrep_data2(x) == R_NilValue ? NULL : vector_dataptr(x, FALSE);
}

// A look at the first few elements, as str() takes, does not download the rest.
static const void *element(SEXP x, R_xlen_t at, size_t size) {
  const void *peeked = R_altrep_data2(x) == R_NilValue ? oclmatrix_holder_peek(holder_of(x), at) : NULL;
  return peeked ? peeked : (const char *) oclmatrix_elements(exposed(x, ELEMENT)) + at * size;
}

static double real_elt(SEXP x, R_xlen_t at) {
  return *(const double *) element(x, at, sizeof(double));
}

static int integer_elt(SEXP x, R_xlen_t at) {
  return *(const int *) element(x, at, sizeof(int));
}

static R_xlen_t tag_length(SEXP tag) {
  return XLENGTH(R_altrep_data1(tag));
}

static SEXP tag_elt(SEXP tag, R_xlen_t at) {
  return STRING_ELT(R_altrep_data1(tag), at);
}

static void *tag_dataptr(SEXP tag, Rboolean writable) {
  return (void *) STRING_PTR_RO(R_altrep_data1(tag));
}

void oclmatrix_tag(SEXP x, Holder *holder) {
  SEXP pointer = PROTECT(own(holder, x));
  SEXP names = PROTECT(Rf_duplicate(Rf_getAttrib(x, R_ClassSymbol)));
  SEXP tag = PROTECT(R_new_altrep(tag_class, names, pointer));
  SHALLOW_DUPLICATE_ATTRIB(tag, names);
  MARK_NOT_MUTABLE(tag);
  MARK_NOT_MUTABLE(x);
  Rf_setAttrib(x, R_ClassSymbol, tag);
  UNPROTECT(3);
}

// Setting an attribute makes R wrap a vector: data1 is the vector and data2 two flags.
static int is_wrapper(SEXP x) {
  if (!ALTREP(x)) return 0;
  SEXP inner = R_altrep_data1(x), flags = R_altrep_data2(x);
  return TYPEOF(inner) == TYPEOF(x) && TYPEOF(flags) == INTSXP && XLENGTH(flags) == 2 &&
         XLENGTH(inner) == XLENGTH(x);
}

// The holder of a numeric or logical vector, or NULL. `copy` becomes the elements that R can
// see, or R's NULL.
Holder *oclmatrix_find(SEXP x, SEXP *copy) {
  SEXP inner = x;
  while (is_wrapper(inner)) inner = R_altrep_data1(inner);
  if (R_altrep_inherits(inner, class_for(TYPEOF(x)))) {
    *copy = R_altrep_data2(inner);
    return R_ExternalPtrAddr(R_altrep_data1(inner));
  }
  // Functions copy attributes, so a tag may have come from another vector.
  SEXP tag = Rf_getAttrib(x, R_ClassSymbol);
  if (!R_altrep_inherits(tag, tag_class)) return NULL;
  SEXP pointer = R_altrep_data2(tag);
  *copy = x;
  return R_ExternalPtrProtected(pointer) == x ? R_ExternalPtrAddr(pointer) : NULL;
}

// There is no Serialized_state method, so a saved vector is an ordinary one with its attributes.
void oclmatrix_register_altrep(DllInfo *dll) {
  real_class = R_make_altreal_class("oclmatrix_real", "oclmatrix", dll);
  integer_class = R_make_altinteger_class("oclmatrix_integer", "oclmatrix", dll);
  logical_class = R_make_altlogical_class("oclmatrix_logical", "oclmatrix", dll);
  const R_altrep_class_t vectors[] = {real_class, integer_class, logical_class};
  for (int i = 0; i < 3; i++) {
    R_set_altrep_Length_method(vectors[i], vector_length);
    R_set_altrep_Duplicate_method(vectors[i], vector_duplicate);
    R_set_altvec_Dataptr_method(vectors[i], vector_dataptr);
    R_set_altvec_Dataptr_or_null_method(vectors[i], vector_dataptr_or_null);
  }
  R_set_altreal_Elt_method(real_class, real_elt);
  R_set_altinteger_Elt_method(integer_class, integer_elt);
  R_set_altlogical_Elt_method(logical_class, integer_elt);

  tag_class = R_make_altstring_class("oclmatrix_tag", "oclmatrix", dll);
  R_set_altrep_Length_method(tag_class, tag_length);
  R_set_altstring_Elt_method(tag_class, tag_elt);
  R_set_altvec_Dataptr_method(tag_class, tag_dataptr);
}
