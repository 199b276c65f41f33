# The call by which the user came into the package.
user_call <- function() {
  package <- topenv()
  parents <- sys.parents()
  frame <- sys.nframe()
  is_ours <- function(frame) identical(topenv(environment(sys.function(frame))), package)
  while (parents[frame] > 0 && parents[frame] < frame && is_ours(parents[frame])) {
    frame <- parents[frame]
  }
  sys.call(frame)
}

abort <- function(kind, ...) {
  classes <- c(paste0("oclmatrix_error_", kind), "oclmatrix_error")
  stop(errorCondition(paste0(...), class = classes, call = user_call()))
}

warn <- function(kind, ...) {
  classes <- c(paste0("oclmatrix_warning_", kind), "oclmatrix_warning")
  warning(warningCondition(paste0(...), class = classes, call = user_call()))
}

# Unpacks what an entry point in Rust returns.
native <- function(outcome) {
  if (!is.list(outcome)) {
    return(outcome)
  }
  if (!is.null(outcome$leaving)) {
    rust_resume()
  }
  for (notice in outcome$warnings) {
    warn(notice$kind, notice$message)
  }
  if (!is.null(outcome$error)) {
    abort(outcome$error$kind, outcome$error$message)
  }
  outcome$value
}

# Has base R judge the arguments, and passes its verdict on under the user's call.
as_base <- function(expr, kind = "argument") {
  call <- user_call()
  relabel <- function(condition, level) {
    condition$call <- call
    class(condition) <- c(paste0("oclmatrix_", level, c(paste0("_", kind), "")), class(condition))
    condition
  }
  withCallingHandlers(
    expr,
    error = function(error) if (!inherits(error, "oclmatrix_error")) stop(relabel(error, "error")),
    warning = function(warning) {
      if (inherits(warning, "oclmatrix_warning")) {
        return()
      }
      warning(relabel(warning, "warning"))
      invokeRestart("muffleWarning")
    }
  )
}

describe_class <- function(x) {
  if (is.object(x)) paste0("of class ", class(x)[1]) else paste0("of type ", typeof(x))
}

check_count <- function(x, name) {
  if (!is.numeric(x) || length(x) != 1 || !is.finite(x) || x < 0) {
    abort("argument", "`", name, "` must be one number that is not negative.")
  }
  trunc(as.double(x))
}
