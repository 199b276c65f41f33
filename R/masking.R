# Attaching must change no call that has no device value in it. So where a package that was attached
# earlier has a function by one of our names, the search path gets a forwarder in place of ours.
# Code that imports this package, or writes `oclmatrix::`, never meets one.

# Tells whether every name that is masked has a forwarder, or needs none.
forward_masked_functions <- function(attached) {
  forwarded <- vapply(ls(attached), forward_masked, NA, attached = attached)
  all(forwarded)
}

forward_masked <- function(name, attached) {
  ours <- attached[[name]]
  theirs <- get0(name, parent.env(attached))
  is_base <- !is.null(stand_ins[[name]]) && identical(theirs, base_function(name))
  if (is.null(theirs) || is_base) {
    return(TRUE)
  }
  # gpuR's names are ours to take over.
  if (typeof(theirs) != "closure" || environmentName(topenv(environment(theirs))) == "gpuR") {
    return(FALSE)
  }
  needs_none <- identical(ours, theirs) || shares_methods(ours, theirs)
  attached[[name]] <- if (needs_none) theirs else forwarder_to(theirs, name, ours, attached)
  TRUE
}

shares_methods <- function(ours, theirs) {
  is(ours, "genericFunction") &&
    is(theirs, "genericFunction") &&
    identical(ours@generic, theirs@generic)
}

# A copy of `theirs` whose first step sends the calls that are not for it elsewhere.
forwarder_to <- function(theirs, name, ours, attached) {
  on <- stand_ins[[name]]$on %or% intersect(names(formals(ours)), c("x", "y", "object", "data"))
  # Our own arguments must get as far as the first step.
  formals <- formals(theirs)
  lacks_dots <- !"..." %in% names(formals)
  if (lacks_dots) {
    formals <- c(formals, formals(function(...) NULL))
  }
  divert <- function() {
    number <- sys.parent()
    frame <- sys.frame(number)
    caller <- parent.frame(2)
    written <- match.call(function(...) NULL, sys.call(number), envir = caller)
    found <- look_at_arguments(sys.function(number), written, frame, ours, on)
    # The other package may have been detached since.
    following <- get0(name, parent.env(attached), "function", ifnotfound = ours)
    if (found$has_device) {
      return_from(frame, ours, found$call, caller)
    } else if (!identical(following, theirs)) {
      return_from(frame, following, found$call, caller)
    } else if (lacks_dots && eval(quote(...length()), frame) > 0) {
      # This raises R's error about an unused argument.
      return_from(frame, theirs, written, caller)
    }
  }
  with_first_step(theirs, as.call(list(divert)), formals)
}

# Ends the function of `frame` with what `fun` gives for the arguments of `call`.
return_from <- function(frame, fun, call, caller) {
  call[[1]] <- fun
  outcome <- withVisible(eval(call, caller))
  value <- call(if (outcome$visible) "(" else "invisible", enquote(outcome$value))
  do.call("return", list(value), envir = frame)
}

# Evaluates, in a forwarder's `frame`, the arguments that `ours` would take device values `on`.
# Gives whether one is such a value, and a call that can be made again without evaluating any twice.
look_at_arguments <- function(forwarder, call, frame, ours, on) {
  numbered <- replace(call, -1, as.list(seq_along(call)[-1]))
  matched <- function(fun) as.list(match.call(fun, numbered, expand.dots = FALSE))[-1]
  # A call that does not fit our function is not meant for it.
  wanted <- unlist(tryCatch(matched(ours)[on], error = function(error) NULL))
  theirs <- matched(forwarder)
  for (at in wanted) {
    in_dots <- match(at, unlist(theirs[["..."]]))
    formal <- if (is.na(in_dots)) names(theirs)[match(list(at), theirs)] else paste0("..", in_dots)
    is_missing <- identical(call[[at]], substitute()) ||
      (is.na(in_dots) && eval(call("missing", as.name(formal)), frame))
    if (is_missing) {
      next
    }
    value <- eval(as.name(formal), frame)
    if (is.call(call[[at]])) {
      call[[at]] <- enquote(value)
    }
    if (has_device_class(value) || inherits(value, "gpuQR")) {
      return(list(has_device = TRUE, call = call))
    }
  }
  list(has_device = FALSE, call = call)
}
