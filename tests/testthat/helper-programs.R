# Random programs over all the methods, for test-programs.R.
#
# A step is a call from `templates`. Its capital letters are values: `X` is the last result, and the
# others are drawn to fit it, each on the device or not. Its other variables are drawn arguments.

operands <- list(
  # As `X` itself, or recycled over it.
  Y = function(x) if (runif(1) < 0.6) draw_like(x) else draw_values(sample(c(1, NROW(x)), 1)),
  Same = function(x) draw_like(x),
  Rows = function(x) draw_values(NROW(x)),
  Cols = function(x) draw_values(NCOL(x)),
  Beside = function(x) draw_values(NROW(x), sample(1:3, 1)),
  After = function(x) draw_values(NCOL(x), sample(1:3, 1)),
  Below = function(x) draw_values(sample(1:3, 1), NCOL(x)),
  Mask = function(x) replace(draw_like(x) > 0, sample(length(x) + 3, 1) == seq_along(x), NA),
  Test = function(x) draw_like(x) > sample(c(-Inf, 0, 0, Inf), 1),
  Row = function(x) draw_subscript(NROW(x), rownames(x)),
  Col = function(x) draw_subscript(NCOL(x), colnames(x)),
  At = function(x) draw_subscript(length(x), names(x)),
  One = function(x) draw_values(1),
  Positive = function(x) runif(sample(c(1, NROW(x)), 1), 0.5, 2)
)

arguments <- list(
  flag = list(TRUE, FALSE),
  other_flag = list(TRUE, FALSE),
  margin = list(1, 2),
  count = list(1, 2L, 3),
  digits = list(-1, 0, 1, 3),
  level = list(0, 1, 2),
  fold = list("sum", "mean", "prod", "min", "max", "var", "sd"),
  operator = list("+", "-", "*", "/", ">", "=="),
  ties = list("random", "first", "last"),
  use = list("everything", "complete.obs", "pairwise", "pairwise", "all.obs", "na.or.complete"),
  metric = list("euclidean", "manhattan", "maximum"),
  type = list("O", "I", "F", "M")
)

calls_of <- function(names, ...) lapply(names, function(name) as.call(c(as.name(name), ...)))

# By the error that each is allowed: none, some roundings of each element, or of the largest one.
templates <- list(
  exact = c(
    calls_of(c("+", "-", "*", "/", "==", "!=", "<", "<=", ">", ">=", "&", "|", "xor"), alist(X, Y)),
    calls_of(c("-", "/", "<", "&"), alist(Y, X)),
    calls_of(c("-", "+", "!", "abs", "sign", "sqrt", "floor", "ceiling", "trunc"), alist(X)),
    calls_of(c("is.na", "is.nan", "is.finite", "is.infinite", "anyNA", "t", "drop"), alist(X)),
    calls_of(c("as.integer", "as.logical", "as.double", "which.min", "which.max"), alist(X)),
    calls_of(c("cummin", "cummax", "diag", "rev", "sort", "unique", "duplicated"), alist(X)),
    calls_of(c("min", "max", "range"), alist(X, na.rm = flag)),
    calls_of(c("any", "all"), alist(X > 0, na.rm = flag)),
    calls_of(c("pmin", "pmax"), alist(X, Y, na.rm = flag)),
    calls_of(c("head", "tail"), alist(X, count)),
    calls_of(c("cbind", "rbind"), alist(X, Same, deparse.level = level)),
    alist(
      X^2,
      round(X, digits),
      signif(X, count),
      range(X, finite = TRUE),
      order(X, decreasing = flag, na.last = other_flag),
      rank(X, flag, "min"),
      median(X, flag),
      quantile(X, c(0.3, 0.5), TRUE),
      rep(X, count, each = 2),
      X[upper.tri(X, flag)],
      findInterval(X, c(-1, 0, 2), flag),
      apply(X, margin, function(x) cummax(rank(x))),
      pmax(Y, X),
      ifelse(X > 0, X, Y),
      ifelse(X > Inf, runif(1), Y),
      ifelse(X, Y, rnorm(1)),
      ifelse(Test, X, Y),
      which(X > 0, arr.ind = flag),
      max.col(X, ties),
      diff(X, count),
      X[Row, ],
      X[, Col, drop = flag],
      X[Row, Col],
      X[At],
      X[Mask],
      X[[1]],
      `[<-`(X, Row, , value = One),
      `[<-`(X, , Col, value = Rows),
      `[<-`(X, At, value = One),
      `[<-`(X, Mask, value = One),
      `[<-`(X, c(Mask, FALSE), value = One),
      `[[<-`(X, 1, value = One),
      `diag<-`(X, One),
      `dim<-`(X, c(length(X), 1)),
      `dim<-`(X, NULL),
      cbind(Rows, X, deparse.level = level),
      rbind(X, Cols, Below),
      cbind(Beside, Rows, X),
      sweep(X, 1, Rows, operator),
      sweep(X, 2, Cols, operator),
      outer(X[1:2], Rows, operator),
      kronecker(X, Below)
    )
  ),
  elementwise = c(
    calls_of(c("exp", "expm1", "log", "log2", "log10", "log1p", "cos", "sin", "tan"), alist(X)),
    calls_of(c("acos", "asin", "atan", "cosh", "sinh", "tanh", "acosh", "asinh"), alist(X)),
    calls_of(c("atanh", "cumprod"), alist(X)),
    calls_of(c("prod", "var", "sd"), alist(X[TRUE], na.rm = flag)),
    calls_of(c("pnorm", "plogis"), alist(X, lower.tail = flag)),
    alist(X^Y, log(X, Positive), dnorm(X), norm(X, type), plogis(X, log.p = TRUE))
  ),
  overall = c(
    calls_of(
      c("sum", "mean", "rowSums", "colSums", "rowMeans", "colMeans"),
      alist(X, na.rm = flag)
    ),
    calls_of(c("%%", "%/%"), alist(pmin(pmax(X, -99L), 99L), sign(Y) * 2L)),
    calls_of(c("cov", "cor"), alist(X, use = use)),
    calls_of(c("cov", "cor"), alist(X, Beside, use = use)),
    calls_of(c("pnorm", "plogis"), alist(X, Y, Positive, flag, other_flag)),
    calls_of(c("chol", "solve", "det", "cov2cor"), alist(definite(X))),
    alist(
      lgamma(X),
      gamma(X),
      cumsum(X),
      dnorm(X, Y, Positive, flag),
      apply(X, margin, fold, na.rm = flag),
      scale(X, flag, other_flag),
      var(X, na.rm = flag),
      X %*% After,
      crossprod(X),
      crossprod(Beside, X),
      tcrossprod(X, Below),
      unclass(dist(X, metric))[TRUE],
      solve(definite(X), After),
      chol2inv(chol(definite(X))),
      backsolve(definite(X), After, transpose = flag),
      forwardsolve(definite(X), Cols),
      mahalanobis(tame(X), 1, definite(X)),
      eigen(definite(X), only.values = flag)$values,
      svd(tame(X))$d,
      prcomp(tame(X))$sdev^2,
      abs(qr.R(qr(definite(X)))),
      qr.coef(qr(definite(X)), Cols),
      qr.resid(qr(rbind(definite(X), 1)), c(Cols, 1)),
      qr.solve(definite(X), After)
    )
  )
)

# Factorizations are compared on matrices that are well conditioned.
tame <- function(x) replace(pmin(pmax(x + 0, -2), 2), is.na(x), 1)
definite <- function(x) crossprod(tame(x)) + diag(NCOL(x)) * 9

draw_values <- function(rows, cols = NULL) {
  count <- rows * max(cols, 1)
  x <- switch(
    sample(
      c("plain", "whole", "special", "extreme", "flat", "integer", "logical"),
      1,
      prob = c(6, 4, 6, 2, 1, 4, 2)
    ),
    plain = rnorm(count),
    whole = sample(-3:3, count, TRUE) + 0,
    special = replace(rnorm(count), runif(count) < 0.15, NA),
    extreme = rnorm(count) * sample(c(1e-160, 1e-20, 1e20, 1e150), 1),
    flat = sample(c(0.1, 2, NA), count, TRUE, c(2 * rows, 1, 0.5)),
    integer = sample(c(-3:3, sample(special$integer, 2)), count, TRUE),
    logical = sample(special$logical, count, TRUE, c(5, 5, runif(1) < 0.5))
  )
  if (is.double(x) && anyNA(x)) {
    x[is.na(x)] <- sample(sample(special$double, 3), sum(is.na(x)), TRUE)
  }
  if (is.null(cols)) {
    names(x) <- if (runif(1) < 0.3) paste0("n", seq_len(rows))
  } else {
    dim(x) <- c(rows, cols)
    labels <- list(
      if (runif(1) < 0.3) paste0("r", seq_len(rows)),
      if (runif(1) < 0.3) paste0("c", seq_len(cols))
    )
    dimnames(x) <- if (any(lengths(labels) > 0)) labels
  }
  x
}

draw_like <- function(x) draw_values(NROW(x), if (is.matrix(x)) ncol(x))

draw_subscript <- function(extent, labels) {
  some <- sample(extent, sample(extent, 1), replace = runif(1) < 0.3)
  switch(
    sample(6, 1),
    some,
    some + 0,
    -some[1],
    seq_len(extent) %in% some,
    c(some, sample(c(0, NA, extent + 1), 1)),
    if (is.null(labels)) seq_len(extent) else labels[some]
  )
}

draw_step <- function(x) {
  accuracy <- sample(names(templates), 1, prob = lengths(templates))
  call <- sample(templates[[accuracy]], 1)[[1]]
  chosen <- lapply(arguments[intersect(all.vars(call), names(arguments))], function(choices) {
    sample(choices, 1)[[1]]
  })
  data <- lapply(operands[intersect(all.vars(call), names(operands))], function(draw) draw(x))
  list(
    call = do.call(substitute, list(call, chosen)),
    accuracy = accuracy,
    data = data,
    is_moved = runif(length(data)) < 0.5,
    seed = sample(1e6, 1)
  )
}

# What a step gives for `x`, what it warns of, and where it leaves R's random numbers.
run_step <- function(step, x, place = identity, finish = synchronize) {
  step$data[step$is_moved] <- lapply(step$data[step$is_moved], place)
  warnings <- character()
  note <- function(warning) {
    warnings <<- union(warnings, conditionMessage(warning))
    invokeRestart("muffleWarning")
  }
  data <- c(step$data, list(X = x, tame = tame, definite = definite))
  withr::with_seed(step$seed, {
    value <- tryCatch(
      withCallingHandlers(finish(eval(step$call, data, globalenv())), warning = note),
      error = identity
    )
    list(value = value, warnings = sort(warnings), random = runif(1))
  })
}

# `found`, with what base R leaves open or to rounding taken from `expected`.
settle <- function(found, expected, step, x) {
  inputs <- unlist(Filter(is.double, c(list(x), step$data)))
  if (!is.double(found) || !is.double(expected) || length(found) != length(expected)) {
    return(found)
  }
  # Where an NA meets a NaN, either may come out.
  if (any(is.nan(inputs) | is.infinite(inputs)) || any(is.nan(expected) | is.nan(found))) {
    open <- is.na(found) & is.na(expected) & anyNA(unlist(c(list(x), step$data)))
    found[open] <- expected[open]
  }
  largest <- function(x) max(0, abs(x[is.finite(x)]))
  cancels <- 1e-3 * !identical(step$call[[1]], quote(cor))
  switch(
    step$accuracy,
    exact = found,
    elementwise = snap(found, expected, 1e-13, 1e-300),
    overall = snap(
      found,
      expected,
      1e-12,
      max(largest(expected), largest(x) * cancels, 1e-300, !cancels)
    )
  )
}

# Base R's correlations go by way of covariances, which leave a double's range where ours do not.
# For pairs it also loses digits that we keep, in a column whose elements differ only by some
# roundings.
is_oracle <- function(step, x) {
  sizes <- abs(c(x, step$data$Beside) + 0)
  is_extreme <- any(is.finite(sizes) & sizes > 0 & abs(log10(sizes)) > 140)
  is_nearly_flat <- function(column) {
    gaps <- diff(sort(column + 0))
    any(gaps > 0 & gaps < 1e-12 * abs(sort(column)[-1]), na.rm = TRUE)
  }
  loses_digits <- identical(step$call$use, "pairwise") &&
    any(apply(as.matrix(x), 2, is_nearly_flat))
  !loses_digits && !(step$call[[1]] == "cor" && is_extreme)
}

is_usable <- function(x) {
  is.atomic(x) && (is.numeric(x) || is.logical(x)) && length(x) > 1 && length(x) < 5000
}

# Runs a program step by step beside base R, and then fused. Gives a text for each disagreement.
check_program <- function(seed, steps = 4, type = NULL) {
  set.seed(seed)
  place <- function(x) if (is.character(x)) x else on_device(x, if (is.double(x)) type)
  shape <- sample(c(2, 3, 4, 7, 19, 40), 2, TRUE)
  start <- draw_values(shape[1], if (runif(1) < 0.85) shape[2])
  X <- place(start)
  program <- list()
  problems <- character()
  complain <- function(what, detail) {
    calls <- vapply(program, function(step) paste(deparse(step$call), collapse = " "), "")
    problems <<- c(
      problems,
      paste0("seed ", seed, ", ", what, " in ", paste(calls, collapse = "; "), ": ", detail)
    )
  }
  warnings <- character()
  for (turn in seq_len(steps)) {
    x <- oclmatrix:::ordinary(X)
    step <- draw_step(x)
    program <- c(program, list(step))
    found <- run_step(step, X, place)
    if (is.null(type) && is_oracle(step, x)) {
      compare_with_base(found, run_step(step, x), step, x, complain)
    }
    if (is_usable(found$value) && oclmatrix:::has_device_class(found$value)) {
      X <- found$value
      warnings <- union(warnings, found$warnings)
    } else {
      program[[length(program)]] <- NULL
    }
  }
  fused <- list(value = place(start), warnings = character())
  for (at in seq_along(program)) {
    # A product sums in another order if it takes a transpose in.
    is_stored <- at == length(program) || program[[at]]$call[[1]] == "t"
    finish <- if (is_stored) synchronize else identity
    outcome <- run_step(program[[at]], fused$value, place, finish)
    fused <- list(value = outcome$value, warnings = union(fused$warnings, outcome$warnings))
  }
  if (!identical(oclmatrix:::ordinary(fused$value), oclmatrix:::ordinary(X))) {
    complain("other bits when fused", "")
  }
  if (!all(fused$warnings %in% warnings)) {
    complain("other warnings when fused", toString(fused$warnings))
  }
  problems
}

compare_with_base <- function(found, expected, step, x, complain) {
  failed <- c(inherits(found$value, "error"), inherits(expected$value, "error"))
  if (any(failed)) {
    if (!all(failed)) {
      complain(
        c("an error", "no error")[failed],
        conditionMessage(list(found, expected)[failed][[1]]$value)
      )
    }
    return()
  }
  value <- settle(in_order(oclmatrix:::ordinary(found$value)), expected$value, step, x)
  if (!identical(value, in_order(expected$value))) {
    differences <- all.equal(value, in_order(expected$value), tolerance = 0)
    complain(
      "another value",
      if (isTRUE(differences)) {
        paste(typeof(value), "for", typeof(expected$value), "or NA for NaN")
      } else {
        toString(differences)
      }
    )
  }
  if (!identical(found$warnings, expected$warnings)) {
    complain("other warnings", paste(toString(found$warnings), "for", toString(expected$warnings)))
  }
  if (found$random != expected$random) {
    complain("another random stream", "")
  }
}
