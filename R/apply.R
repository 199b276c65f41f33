#' apply() with your own function
#'
#' If `FUN` is made of the calls below, all rows or columns of a `gpuMatrix` are done at once, on
#' the device. It may have several statements and variables of its own, use ordinary vectors and
#' device values from outside, and call your other functions of the same kind.
#'
#' - **Elementwise:** the operators, the `Math` group, `round()`, `ifelse()`, `pmin()`, `is.na()`
#'   and their kin, the [distributions], `as.numeric()` and its kin.
#' - **Summaries:** `sum()`, `mean()`, `weighted.mean()`, `var()`, `sd()`, `prod()`, `min()`,
#'   `max()`, `range()`, `any()`, `all()`, `anyNA()`, `length()`, `which.min()`, `which.max()`,
#'   `median()`, `quantile()`, `mad()`, `IQR()`; `cor()` and `cov()` with a fixed vector.
#' - **Whole lines:** `cumsum()` and its kin, `sort()`, `order()`, `rank()`, `rev()`, `diff()`,
#'   `scale()`, `head()`, `tail()`, `c()`, `x[i]`, `x[i] <- value`.
#' - **Parts that differ in length:** `x[mask]`, `na.omit()`, `unique()` and `which()`, on the way
#'   to a summary, as in `mean(x[x > 0])`.
#' - **Control:** `if`, `&&`, `||` and `return()`, also where lines take different branches.
#'
#' A function with any other call, a loop or a side effect goes to base R, which calls it once for
#' each line of a download. [gpuProfile()] then names the call that stood in the way. A warning
#' about values, such as "NaNs produced", comes once and not for each line.
#'
#' @return As for [base::apply()]; on the device if the work was done there.
#' @examples
#' X <- as.gpuMatrix(trees)
#' apply(X, 2, function(x) (x - mean(x)) / sd(x))
#' apply(X, 2, quantile, c(0.1, 0.9))
#' apply(X, 2, function(x) {
#'   x[x > quantile(x, 0.9)] <- NA
#'   c(mean = mean(x, na.rm = TRUE), dropped = sum(is.na(x)))
#' })
#' @name apply
#' @evalRd method_aliases("apply")
#' @include stand-ins.R
NULL

# The user's function is run once, on an object that stands for all lines. Before that, each call in
# it is rewritten to ask for a version that takes such objects; lines.R has those. None has a side
# effect, so at a call that has no version the run is dropped, and base R starts afresh.

stand_in("apply", function(X, MARGIN, FUN, ..., simplify = TRUE) {
  name <- if (is.name(substitute(FUN))) as.character(substitute(FUN)) else "FUN"
  FUN <- match.fun(FUN)
  if (is.character(MARGIN) && isTRUE(MARGIN %in% names(dimnames(X)))) {
    MARGIN <- match(MARGIN, names(dimnames(X)))
  }
  # The user's function gets its further arguments as they are.
  in_base_r <- function(reason = no_kernel("apply")) {
    each <- function(X) base::apply(X, MARGIN, FUN, ..., simplify = simplify)
    on_host("apply", list(X), reason, fun = each, kind = NULL)
  }
  if (!is_margin(MARGIN, X) || !isTRUE(simplify)) {
    return(in_base_r())
  }
  # Loops call these, so they skip the rewriting.
  reduction <- served(FUN, name)$name
  na.rm <- if (any(plain_reductions == reduction)) only_na_rm(...)
  if (is_flag(na.rm)) {
    return(reduce_plainly(X, reduction, MARGIN, na.rm) %or% in_base_r())
  }
  run <- function(lines) for_lines(FUN, name)(lines, ...)
  result <- tryCatch(apply_at_once(X, MARGIN, run), oclmatrix_declined = identity)
  if (inherits(result, "condition")) in_base_r(conditionMessage(result)) else result
})

plain_reductions <- c("sum", "max", "min", "mean", "prod", "var", "sd", "median")

reduce_plainly <- function(X, reduction, margin, na.rm) {
  if (reduction != "median") {
    in_base_type(reduce_margin(X, reduction, margin, na.rm), X, reduction, na.rm)
  } else if (is_countable(X)) {
    `names<-`(median_columns(if (margin == 1) t(X) else X, na.rm), dimnames(X)[[margin]])
  }
}

is_users_own <- function(fun) !is.primitive(fun) && !isS4(fun) && !isNamespace(environment(fun))

# The one of `names` that `fun` is, as base R's function or as a generic made from it.
name_among <- function(fun, names) {
  if (isS4(fun) && inherits(fun, "standardGeneric")) {
    names <- names[names == fun@generic]
    fun <- fun@default@.Data
  }
  if (!is_users_own(fun)) {
    for (name in names) {
      if (identical(fun, base_function(name))) {
        return(name)
      }
    }
  }
  NULL
}

only_na_rm <- function(...) {
  if (...length() == 0) {
    FALSE
  } else if (identical(...names(), "na.rm")) {
    ..1
  }
}

# The `result` of reducing parts of `x`. NULL where base R would change the type for lack of
# values, or floats may have rounded an integer.
in_base_type <- function(result, x, reduction, na.rm) {
  if (is.double(x) || !reduction %in% c("sum", "min", "max")) {
    result
  } else if (type_of(result) == "float" && max(abs(result), abs(x), 0, na.rm = TRUE) >= 2^24) {
    NULL
  } else if (reduction == "sum") {
    fits <- !any(abs(result) > .Machine$integer.max, na.rm = TRUE)
    if (fits) inherit(change_type(result, "integer"), result) else result
  } else if (!na.rm || !anyNA(result)) {
    result
  }
}

signal <- function(class, message = "", ...) {
  signalCondition(structure(
    list(message = message, call = NULL, ...),
    class = c(class, "condition")
  ))
}

decline <- function(what = "a call") {
  signal("oclmatrix_declined", paste(what, "in its function cannot take all lines at once"))
}

apply_at_once <- function(X, margin, run) {
  if (!is_countable(X)) {
    decline("the size")
  }
  labels <- dimnames(X)
  shape <- dim(X)
  count <- shape[margin]
  values <- if (has_extras(X)) reshape(X, shape) else X
  whole <- new_lines(values, margin, shape[3 - margin], labels[[3 - margin]])
  result <- run_on_lines(if (count == 1) some_lines(whole, 1) else whole, run)
  values <- if (count == 1) {
    as_columns(result)[, 1, drop = FALSE]
  } else if (result$size == 1) {
    result$values
  } else {
    as_columns(result)
  }
  if (result$size == 1) {
    return(`names<-`(reshape(values, NULL), labels[[margin]]))
  }
  if (is.null(labels) && is.null(result$names)) {
    return(values)
  }
  inner <- shared_names(result)
  sides <- c(list(if (is.character(inner)) inner), labels[margin] %or% list(NULL))
  if (!is.null(names(labels))) {
    has_name <- length(sides[[1]]) == length(labels[[3 - margin]])
    names(sides) <- c(if (has_name) names(labels)[3 - margin] else "", names(labels)[margin])
  }
  if (is.null(sides[[1]]) && is.null(sides[[2]])) values else `dimnames<-`(values, sides)
}

# How often the lines may part at a condition.
most_branchings <- 6

# Where lines take different branches, the function is run again for each of the two sets.
run_on_lines <- function(lines, run, branchings = 0) {
  result <- tryCatch(run(lines), oclmatrix_branching = identity)
  if (!inherits(result, "oclmatrix_branching")) {
    result <- as_lines(result, count_of(lines))
    return(if (is.null(result$present)) result else decline("a result that differs in length"))
  }
  if (branchings == most_branchings) {
    decline("the number of branches")
  }
  sets <- list(positions_where(result$holds), positions_where(!result$holds))
  parts <- lapply(sets, function(set) run_on_lines(some_lines(lines, set), run, branchings + 1))
  if (parts[[1]]$size != parts[[2]]$size) {
    decline("a result that differs in length")
  }
  values <- broadcast(NA, 0, c(parts[[1]]$size, count_of(lines)), as_matrix = TRUE)
  for (at in 1:2) {
    own <- as_columns(parts[[at]])[, seq_along(sets[[at]])]
    values <- scatter(values, list(TRUE, sets[[at]]), own)
  }
  names <- lapply(parts, shared_names)
  new_lines(
    values,
    2,
    parts[[1]]$size,
    if (identical(names[[1]], names[[2]])) names[[1]] else FALSE
  )
}

# The outcome of a test, as `&&` and `||` take it.
truth_of <- function(test) {
  if (!is_lines(test)) {
    return(constant(test))
  }
  if (test$size != 1 || !is.null(test$present)) {
    decline("a condition")
  }
  holds <- reshape(test$values, NULL) != 0L
  count <- sum(holds)
  is_missing <- is.na(count)
  if (is_missing) {
    holds <- is.na(holds)
    count <- sum(holds)
  }
  if (count > 0 && count < length(holds)) {
    signal("oclmatrix_branching", holds = holds)
  }
  if (is_missing) NA else count > 0
}

# Base R has the words for an `if` that gets NA.
condition_of <- function(test) {
  truth <- truth_of(test)
  if (anyNA(truth)) decline("a condition") else truth
}

# What is the same for all lines. Any other class might have methods with side effects.
constant <- function(x) {
  is_inert <- (!is.object(x) && !is.language(x) && !is_lines(x)) ||
    has_device_class(x) ||
    all(class(x) %in% c("factor", "ordered", "data.frame"))
  if (is_inert) x else decline("an object")
}

# Finding a function's version, or rewriting it, takes longer than the kernels do. So the versions
# of packages' functions are kept under those functions, and rewritten code under its body.
remembered <- utils::hashtab("address")
most_remembered <- 256

remember <- function(key, value) {
  if (utils::numhash(remembered) >= most_remembered) {
    utils::clrhash(remembered)
  }
  utils::sethash(remembered, key, value)
}

# The version of a function that takes lines.
for_lines <- function(fun, name) served(fun, name)$version %or% rewritten_function(fun, name)

# The `name` that `fun` has in `line_functions`, and its `version`, if it is there.
served <- function(fun, called) {
  utils::gethash(remembered, fun) %or% if (!is_users_own(fun)) remember(fun, look_up(fun, called))
}

look_up <- function(fun, called) {
  name <- (if (!is.null(line_functions[[called]])) name_among(fun, called)) %or%
    name_among(fun, names(line_functions))
  if (is.null(name)) {
    return(list())
  }
  of_lines <- line_functions[[name]]
  refuse <- function(condition) decline(paste0("`", name, "`"))
  version <- function(...) {
    has_lines <- FALSE
    for (argument in list(...)) {
      if (is_lines(argument)) has_lines <- TRUE else constant(argument)
    }
    withCallingHandlers(
      if (has_lines) of_lines(...) %or% refuse() else fun(...),
      error = refuse,
      oclmatrix_leaving = refuse
    )
  }
  list(name = name, version = version)
}

rewritten_function <- function(fun, name) {
  # A stand-in that has no version, as IQR(), is rewritten from base R's code.
  if (isS4(fun) && !is.null(name_among(fun, names(stand_ins)))) {
    fun <- base_function(fun@generic)
  }
  if (typeof(fun) != "closure" || isS4(fun)) {
    decline(paste0("`", name, "`"))
  }
  code <- body(fun)
  parameters <- formals(fun)
  known <- utils::gethash(remembered, code)
  if (is.null(known$parts) || !identical(known$parameters, parameters)) {
    if (any(c("UseMethod", ".Internal") %in% all.names(code))) {
      decline(paste0("`", name, "`"))
    }
    parts <- c(lapply(parameters, rewritten), list(rewritten(code)))
    known <- remember(code, list(parameters = parameters, parts = parts))
  }
  as.function.default(known$parts, environment(fun))
}

named_for_lines <- function(name) {
  for_lines(get(name, parent.frame(), mode = "function"), name)
}

rewritten <- function(code) {
  if (missing(code) || !is.call(code)) {
    return(if (missing(code)) substitute() else code)
  }
  head <- code[[1]]
  name <- if (is.name(head)) as.character(head) else ""
  parts <- as.list(code)[-1]
  wrapped <- function(at, fun) {
    parts <- lapply(parts, rewritten)
    parts[at] <- lapply(parts[at], function(part) as.call(list(fun, part)))
    as.call(c(head, parts))
  }
  if (name %in% c("function", "::")) {
    code
  } else if (name %in% c("<-", "=") && is.call(parts[[1]])) {
    rewritten_replacement(parts[[1]], parts[[2]])
  } else if (name %in% c("{", "(", "<-", "=", "return")) {
    wrapped(0, identity)
  } else if (name == "if") {
    wrapped(1, condition_of)
  } else if (name %in% c("&&", "||")) {
    wrapped(1:2, truth_of)
  } else if (name == "$") {
    wrapped(1, constant)
  } else if (any(vapply(parts, identical, NA, substitute()))) {
    as.call(list(decline, "an empty argument"))
  } else {
    finder <- if (nzchar(name)) {
      list(named_for_lines, name)
    } else {
      list(for_lines, rewritten(head), deparse1(head))
    }
    as.call(c(as.call(finder), lapply(parts, rewritten)))
  }
}

rewritten_replacement <- function(target, value) {
  if (!identical(target[[1]], quote(`[`)) || !is.name(target[[2]])) {
    return(as.call(list(decline, "an assignment")))
  }
  replacement <- as.call(c(quote(`[<-`), as.list(target)[-1], value = quote(`*value*`)))
  steps <- list(call("<-", quote(`*value*`), value), call("<-", target[[2]], replacement))
  rewritten(as.call(c(quote(`{`), steps, quote(`*value*`))))
}
