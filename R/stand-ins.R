# The functions of base R that we stand in for. Each is exported as an S4 generic whose default is
# base R's own function: that hands an ordinary call on with its frame, its arguments and its caller
# as they were, and lets packages that make the same generic, as Matrix does, share its methods.

#' @include classes.R
#' @evalNamespace stand_in_exports()
NULL

# A row for each: `ours`, the arguments that it takes device values `on`, and the `first_step` that
# its generic takes before it dispatches.
stand_ins <- new.env()

# `ours` takes the calls with a device value in the first argument or, with `pair`, in either of the
# first two. `evaluated` are the arguments that dispatch looks at, in base R's order.
stand_in <- function(name, ours, pair = FALSE, evaluated = on, ...) {
  on <- names(formals(base_function(name)))[seq_len(1 + pair)]
  if (pair) {
    set_pair_methods(name, ours)
  } else {
    set_methods(name, ours, ...)
  }
  # Left to dispatch, an argument's error would lose its class, and one that draws random numbers
  # might get another's.
  steps <- lapply(lapply(evaluated, as.name), function(x) bquote(if (!missing(.(x))) .(x)))
  add_stand_in(name, ours, on, as.call(c(quote(`{`), steps)))
}

# For a function whose operands are all in `...`, on which S4 dispatches only if they are alike.
stand_in_for_dots <- function(name, ours) {
  setGeneric(name, where = topenv())
  others <- sapply(setdiff(names(formals(base_function(name))), "..."), as.name)
  step <- bquote(if (.(has_device_argument)(...)) return(.(ours)(..., ..(others))), splice = TRUE)
  add_stand_in(name, ours, "...", step)
}

# For a function that takes device values `on` more arguments than S4 methods could be listed for.
# `ours` gets the arguments that were given, by name.
stand_in_for_any <- function(name, on, ours) {
  setGeneric(name, where = topenv())
  is_ours <- function(x) bquote(!missing(.(x)) && is.object(.(x)) && .(has_device_class)(.(x)))
  takes <- Reduce(function(a, b) call("||", a, b), lapply(lapply(on, as.name), is_ours))
  step <- bquote(if (.(takes)) return(.(call_ours)(.(name), environment(), nargs())))
  add_stand_in(name, ours, on, step)
}

call_ours <- function(name, frame, count) {
  row <- stand_ins[[name]]
  # Finding all the arguments that were given takes longer than most operations.
  arguments <- if (count == 1L && !eval(call("missing", as.name(row$on[1])), frame)) {
    `names<-`(list(frame[[row$on[1]]]), row$on[1])
  } else {
    quoted(given_arguments(frame, formals(base_function(name))))
  }
  do.call(row$ours, arguments, envir = frame)
}

add_stand_in <- function(name, ours, on, first_step) {
  stand_ins[[name]] <- list(ours = ours, on = on, first_step = first_step)
}

# Loading swaps each generic for the one that all packages share, so this must come after that.
add_first_steps <- function(namespace) {
  cacheMetaData(namespace)
  # The generic of kronecker() is R's own, and stays as it is.
  for (name in intersect(names(stand_ins), names(namespace))) {
    namespace[[name]] <- with_first_step(namespace[[name]], stand_ins[[name]]$first_step)
  }
}

# `fun`, with `step` before its body. It is a copy, and not a wrapper, so that match.call(),
# parent.frame(), missing() and dispatch see what they would have seen.
with_first_step <- function(fun, step, formals = base::formals(fun)) {
  copy <- as.function(c(formals, call("{", step, body(fun))), environment(fun))
  attributes(copy) <- attributes(fun)[names(attributes(fun)) != "srcref"]
  if (isS4(fun)) asS4(copy) else copy
}

# The arguments that a function was given, as a list, from within its frame.
given_arguments <- function(frame, formals) {
  is_given <- function(formal) !eval(call("missing", as.name(formal)), frame)
  named <- Filter(is_given, setdiff(names(formals), "..."))
  c(mget(named, frame), if ("..." %in% names(formals)) eval(quote(list(...)), frame))
}

# A method with the formals of `generic`, which hands `fun` the list of the arguments that it gets.
method_like <- function(generic, fun) {
  pass_on <- function(frame) fun(given_arguments(frame, formals(generic)))
  as.function(c(formals(generic), bquote(.(pass_on)(environment()))), topenv())
}

has_device_argument <- function(...) {
  for (x in list(...)) {
    if (has_device_class(x)) return(TRUE)
  }
  FALSE
}

# For roxygen: the lines of NAMESPACE.
stand_in_exports <- function() {
  names <- sort(names(stand_ins), method = "radix")
  names <- base::ifelse(names == make.names(names), names, dQuote(names, FALSE))
  c(paste0("export(", names, ")"), paste0("exportMethods(", names, ")"))
}
