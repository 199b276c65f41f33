// What R's condition handlers would make of a warning. R has no interface to its stack of handlers,
// so this looks at the frames of the functions that set them up.
#include "oclmatrix.h"
#include <string.h>

// As WarningHandling in caller.rs.
enum { IGNORED, AT_ONCE, LATER };

static int has(SEXP frame, const char *name) {
  return R_existsVarInFrame(frame, Rf_install(name));
}

// tryCatch(), withCallingHandlers() and suppressWarnings() all keep `classes` beside `expr`.
static int takes_warnings(SEXP frame) {
  if (!has(frame, "classes") || !has(frame, "expr")) return 0;
  SEXP enclosure = Rf_eval(PROTECT(Rf_lang2(Rf_install("parent.env"), frame)), R_BaseEnv);
  UNPROTECT(1);
  if (enclosure != R_BaseNamespace) return 0;
  static const char *const ours[] = {
    "condition", "warning", "simpleWarning", "oclmatrix_warning", "oclmatrix_warning_value"
  };
  SEXP classes = Rf_eval(Rf_install("classes"), frame);
  for (R_xlen_t at = 0; TYPEOF(classes) == STRSXP && at < XLENGTH(classes); at++)
    for (size_t one = 0; one < sizeof ours / sizeof *ours; one++)
      if (!strcmp(CHAR(STRING_ELT(classes, at)), ours[one])) return 1;
  return 0;
}

// `frames` is what sys.frames() gives, the outermost first.
int oclmatrix_warning_handling(SEXP frames) {
  SEXP option = Rf_GetOption1(Rf_install("warn"));
  const int level = option == R_NilValue ? 0 : Rf_asInteger(option);
  int handling = level >= 2 ? AT_ONCE : level < 0 ? IGNORED : LATER;
  int is_muffler = 0;
  for (PROTECT(frames); frames != R_NilValue; frames = CDR(frames)) {
    SEXP frame = CAR(frames);
    if (!takes_warnings(frame)) continue;
    if (has(frame, "tryCatchList")) {
      handling = AT_ONCE;
    } else if (!has(frame, "handlers")) {
      // suppressWarnings(), whose own calling handler comes next.
      handling = IGNORED;
      is_muffler = 1;
    } else if (is_muffler) {
      is_muffler = 0;
    } else if (handling == IGNORED) {
      // A calling handler sees the warning before it is dropped.
      handling = AT_ONCE;
    }
  }
  UNPROTECT(1);
  return handling;
}
