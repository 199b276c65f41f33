// What the C and Rust halves of the bridge call of each other.
#define R_NO_REMAP
#include <Rinternals.h>
#include <R_ext/Rdynload.h>

// Rust's handle on a value; see holder.rs.
typedef struct Holder Holder;

R_xlen_t oclmatrix_holder_length(const Holder *holder);
Holder *oclmatrix_holder_share(const Holder *holder);
void oclmatrix_holder_drop(Holder *holder);
// Fills `copy` with the elements. Returns NULL, or the text of an error.
const char *oclmatrix_holder_expose(const Holder *holder, SEXP copy);
// As Access in holder.rs.
enum Access { ELEMENT, READ_ONLY_POINTER, WRITABLE_POINTER };
// Takes note that other code gets at R's copy.
void oclmatrix_holder_access(const Holder *holder, enum Access access);
// Points to an element as R stores it, if it is among the first. Otherwise it returns NULL.
const void *oclmatrix_holder_peek(const Holder *holder, R_xlen_t at);

// The table of entries.rs.
const R_ExternalMethodDef *oclmatrix_entries(void);

void oclmatrix_register_altrep(DllInfo *dll);
// Lets a jump that oclmatrix_guard() has held up go on; returns if there is none.
void oclmatrix_resume(void);
