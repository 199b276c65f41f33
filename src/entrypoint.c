// Routine registration is forwarded to Rust, so that the linker keeps the static library.
#include "oclmatrix.h"

void R_init_oclmatrix_extendr(void *dll);
void register_extendr_panic_hook(void);

void R_init_oclmatrix(DllInfo *dll) {
  register_extendr_panic_hook();
  R_init_oclmatrix_extendr(dll);
  // This adds to extendr's routines, but turns the search for unregistered ones on again.
  R_registerRoutines(dll, NULL, NULL, NULL, oclmatrix_entries());
  R_useDynamicSymbols(dll, FALSE);
  oclmatrix_register_altrep(dll);
}
