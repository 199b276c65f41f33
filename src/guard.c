// R leaves by longjmp on errors and interrupts, which must not pass through Rust's frames. The
// jump is held up here, Rust unwinds, and the jump then goes on as if nothing had happened.
#include "oclmatrix.h"
#include <setjmp.h>

static SEXP continuation = NULL;
static int holding = 0;

static void catch_jump(void *landing, Rboolean jumped) {
  if (jumped) longjmp(*(jmp_buf *) landing, 1);
}

int oclmatrix_is_holding(void) {
  return holding;
}

// Returns what `body` does, or NULL if it, or an earlier body, has jumped.
SEXP oclmatrix_guard(SEXP (*body)(void *), void *data) {
  if (holding) return NULL;
  if (!continuation) R_PreserveObject(continuation = R_MakeUnwindCont());
  jmp_buf landing;
  if (setjmp(landing)) {
    holding = 1;
    return NULL;
  }
  SEXP result = R_UnwindProtect(body, data, catch_jump, &landing, continuation);
  // The continuation would keep the result alive, and shared.
  SETCAR(continuation, R_NilValue);
  return result;
}

void oclmatrix_resume(void) {
  if (!holding) return;
  holding = 0;
  R_ContinueUnwind(continuation);
}

// R code calls this once Rust has returned.
SEXP oclmatrix_resume_entry(SEXP call) {
  oclmatrix_resume();
  return R_NilValue;
}
