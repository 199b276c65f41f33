// Routine registration is forwarded to Rust, so that the linker keeps the static library.
#include "oclmatrix.h"

void R_init_oclmatrix_extendr(void *dll);
void register_extendr_panic_hook(void);

void R_init_oclmatrix(DllInfo *dll) {
  register_extendr_panic_hook();
  R_init_oclmatrix_extendr(dll);
  oclmatrix_register_altrep(dll);
}
