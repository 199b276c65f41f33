#' Operations along rows and columns
#'
#' `sweep()`, `scale()` and `outer()` never build their expanded operand: it is folded into whatever
#' uses it. `apply()` runs on the device for `sum`, `mean`, `prod`, `min`, `max`, `var` and `sd`,
#' with `na.rm`; any other function gets ordinary vectors from a download.
#'
#' @param x A `gpuMatrix`.
#' @param center,scale As for [base::scale()].
#' @return As in base R, on the device.
#' @examples
#' X <- as.gpuMatrix(trees)
#' scale(X)
#' sweep(X, 2, apply(X, 2, max), "/")
#' outer(gpuVector(1:3), c(10, 20), "+")
#' @name margins
#' @evalRd method_aliases("sweep", "outer", "apply")
#' @include classes.R
#' @exportMethod sweep outer apply
NULL

# `x` by row (1) or column (2) of a grid. An ordinary `x` adopts floats from `beside`.
spread <- function(x, margin, shape, beside = NULL, as_matrix = FALSE) {
  follows <- is.double(x) && inherits(beside, c("fgpuMatrix", "fgpuVector"))
  type <- if (isS4(x)) {
    gpuType(x)
  } else if (is.null(x)) {
    "integer"
  } else if (follows) {
    "float"
  } else {
    typeof(x)
  }
  native(rust_spread(x, margin, shape[1], shape[2], type, if (as_matrix) as.integer(shape)))
}

is_margin <- function(margin, x) {
  is_plain(x) && is.matrix(x) && is_one_number(margin) && margin %in% 1:2
}

sweep_matrix <- function(x, MARGIN, STATS, FUN = "-", check.margin = TRUE, ...) {
  FUN <- match.fun(FUN)
  if (!is_margin(MARGIN, x) || !is_plain(STATS) || length(STATS) != dim(x)[MARGIN]) {
    return(base::sweep(x, MARGIN, STATS, FUN, check.margin, ...))
  }
  FUN(x, spread(STATS, MARGIN, dim(x), x, as_matrix = TRUE), ...)
}
set_methods("sweep", sweep_matrix)
setMethod("sweep", c("matrix", "ANY", "gpuVector"), sweep_matrix)
setMethod("sweep", c("gpuMatrix", "ANY", "gpuVector"), sweep_matrix)

#' @rdname margins
#' @export
scale.gpuObject <- function(x, center = TRUE, scale = TRUE) {
  fits <- function(given) is_flag(given) || (is.numeric(given) && length(given) == NCOL(x))
  if (!is_plain(x) || !fits(center) || !fits(scale) || NCOL(x) == 1 && NROW(x) == 1) {
    return(in_base(base::scale.default, x, center, scale))
  }
  if (!is.matrix(x)) {
    x <- as.gpuMatrix(x)
  }
  given <- x
  if (isTRUE(center)) {
    center <- colMeans(x, na.rm = TRUE)
  }
  if (!isFALSE(center)) {
    x <- sweep_matrix(x, 2, center)
  }
  if (isTRUE(scale)) {
    # A chain of its own, so that the centred matrix is never stored.
    deviations <- if (isFALSE(center)) given else sweep_matrix(given, 2, center)
    scale <- fold_margin(deviations, "scale", 2, TRUE)
  }
  if (!isFALSE(scale)) {
    x <- sweep_matrix(x, 2, scale, "/")
  }
  if (!isFALSE(center)) {
    attr(x, "scaled:center") <- center
  }
  if (!isFALSE(scale)) {
    attr(x, "scaled:scale") <- scale
  }
  x
}

set_pair_methods("outer", function(X, Y, FUN = "*", ...) {
  if (!is_plain(X) || !is_plain(Y) || is.array(X) || is.array(Y)) {
    return(in_base(
      base::outer,
      X,
      Y,
      if (is.character(FUN) && FUN == "*") FUN else match.fun(FUN),
      ...
    ))
  }
  shape <- c(length(X), length(Y))
  rows <- spread(X, 1, shape, Y)
  # Base R's default is a matrix product, which is never integer.
  if (identical(FUN, "*") && !is.double(X) && !is.double(Y)) {
    rows <- rows + 0
  }
  result <- match.fun(FUN)(rows, spread(Y, 2, shape, X), ...)
  dim(result) <- shape
  if (!is.null(names(X)) || !is.null(names(Y))) {
    dimnames(result) <- list(names(X), names(Y))
  }
  result
})

# The name of the fold that `fun` is, whether it is base R's function or a generic made from it.
fold_of <- function(fun) {
  if (is(fun, "genericFunction")) {
    fun <- fun@default@.Data
  }
  known <- list(
    sum = sum,
    mean = mean,
    prod = prod,
    min = min,
    max = max,
    var = stats::var,
    sd = stats::sd
  )
  names(Filter(function(candidate) identical(candidate, fun), known))
}

set_methods("apply", function(X, MARGIN, FUN, ..., simplify = TRUE) {
  FUN <- match.fun(FUN)
  fold <- fold_of(FUN)
  given <- if (length(fold) == 1) list(...)
  is_known <- length(given) == 0 || (identical(names(given), "na.rm") && is_flag(given$na.rm))
  result <- if (length(fold) == 1 && is_known && is_margin(MARGIN, X) && isTRUE(simplify)) {
    apply_fold(X, MARGIN, fold, isTRUE(given$na.rm))
  }
  result %or% base::apply(ordinary(X), MARGIN, FUN, ..., simplify = simplify)
})

# NULL where base R would change the type for lack of values.
apply_fold <- function(x, margin, fold, na.rm) {
  result <- fold_margin(x, if (fold == "sd") "var" else fold, margin, na.rm)
  if (fold == "sd") {
    sqrt(result)
  } else if (is.double(x) || !fold %in% c("sum", "min", "max")) {
    result
  } else if (fold == "sum") {
    fits <- !any(abs(result) > .Machine$integer.max, na.rm = TRUE)
    if (fits) inherit(change_type(result, "integer"), result) else result
  } else if (!na.rm || !anyNA(result)) {
    result
  }
}

change_type <- function(x, type) {
  if (isS4(x)) native(rust_make(x, type, dim(x))) else `storage.mode<-`(x, type)
}
