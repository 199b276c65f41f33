# The call by which the user came into the package.
user_call <- function(frame = sys.nframe()) {
  package <- topenv()
  parents <- sys.parents()
  # A generic of base R's calls us from the first step that stand-ins.R gives it.
  is_ours <- function(frame) {
    fun <- sys.function(frame)
    identical(topenv(environment(fun)), package) || inherits(fun, "standardGeneric")
  }
  while (parents[frame] > 0 && parents[frame] < frame && is_ours(parents[frame])) {
    frame <- parents[frame]
  }
  written_call(frame)
}

# Dispatch puts the method's name into the call and, at times, the arguments' values, which a
# message would print whole.
written_call <- function(frame) {
  call <- sys.call(frame)
  generic <- get0(".Generic", sys.frame(frame), inherits = FALSE)
  if (is.character(generic)) {
    call[[1]] <- as.name(generic)
  }
  for (at in which(!vapply(call, is.language, NA))) {
    if (is.object(call[[at]]) || is.function(call[[at]]) || length(call[[at]]) > 10) {
      call[[at]] <- as.name(paste0("<", class(call[[at]])[1], ">"))
    }
  }
  call
}

abort <- function(kind, ...) {
  classes <- c(paste0("oclmatrix_error_", kind), "oclmatrix_error")
  stop(errorCondition(paste0(...), class = classes, call = user_call()))
}

warn <- function(kind, ..., call = user_call()) {
  classes <- c(paste0("oclmatrix_warning_", kind), "oclmatrix_warning", "simpleWarning")
  warning(warningCondition(paste0(...), class = classes, call = call))
}

# A warning that comes late names the function that it is about.
tell <- function(notices) {
  for (notice in notices) {
    call <- if (is.na(notice$origin)) user_call() else call(notice$origin, quote(...))
    warn(notice$kind, notice$message, call = call)
  }
}

# For src/handlers.c, which cannot ask from outside a function.
frames_for_warnings <- function() sys.frames()

# Warns of the values that other code has read and could not warn of, and frees memory before R
# idles.
end_top_level_call <- function(...) {
  tell(.External(C_end_top_level_call, interactive())$warnings)
  TRUE
}

# Unpacks what an entry point in Rust returns: a value, or a list with a class if there is more.
native <- function(outcome) {
  if (!is.list(outcome) || !is.object(outcome)) {
    return(outcome)
  }
  if (!is.null(outcome$leaving)) {
    .External(C_resume)
  }
  tell(outcome$warnings)
  if (!is.null(outcome$error)) {
    abort(outcome$error$kind, outcome$error$message)
  }
  outcome$value
}

# Has base R judge the arguments, and passes its verdict on under the user's call.
as_base <- function(expr, kind = "argument") {
  frame <- sys.nframe()
  relabel <- function(condition, level) {
    condition$call <- user_call(frame)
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

# match.arg(), which takes as long as several operations, is left out where it can be.
chosen <- function(arg, choices) {
  is_exact <- is.character(arg) && length(arg) == 1 && arg %in% choices
  if (is_exact || identical(arg, choices)) arg[[1]] else as_base(match.arg(arg, choices))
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
