#' Operations along rows and columns
#'
#' `sweep()`, `scale()` and `outer()` never build their expanded operand: it is fused into whatever
#' uses it. `%o%` is `outer()`.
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
#' @evalRd method_aliases("sweep", "outer", "%o%")
#' @seealso [apply] with your own functions
#' @include stand-ins.R
NULL

# Repeats `x` over a grid: an element for each row (1) or each column (2), or recycled (0). If `x`
# is NULL, that gives the numbers of the rows, the columns or the positions. Ordinary doubles become
# floats `beside` floats.
broadcast <- function(x, margin, shape, beside = NULL, as_matrix = FALSE) {
  type <- if (is.double(x) && !has_device_class(x)) real_type(list(beside))
  native(.External(C_broadcast, x, margin, shape[1], shape[2], type, as_matrix))
}

is_margin <- function(margin, x) {
  is_plain(x) && length(dim_of(x)) == 2 && is_one_number(margin) && any(margin == 1:2)
}

sweep_matrix <- function(x, MARGIN, STATS, FUN = "-", check.margin = TRUE, ...) {
  FUN <- match.fun(FUN)
  if (!is_margin(MARGIN, x) || !is_plain(STATS) || length(STATS) != dim_of(x)[MARGIN]) {
    # Only the statistics are laid out by base R; FUN gets `x` as it is.
    return(on_host("sweep", list(STATS), fun = function(STATS) {
      base::sweep(x, MARGIN, STATS, FUN, check.margin, ...)
    }))
  }
  FUN(x, broadcast(STATS, MARGIN, dim_of(x), x, as_matrix = TRUE), ...)
}
stand_in("sweep", sweep_matrix, evaluated = c("x", "MARGIN", "STATS"))
stand_ins$sweep$on <- c("x", "STATS")
setMethod("sweep", c("matrix", "ANY", "gpuVector"), sweep_matrix)
setMethod("sweep", c("gpuMatrix", "ANY", "gpuVector"), sweep_matrix)

#' @rdname margins
#' @export
scale.gpuObject <- function(x, center = TRUE, scale = TRUE) {
  fits <- function(given) {
    if (is.logical(given)) is_flag(given) else is_plain(given) && length(given) == NCOL(x)
  }
  if (!is_plain(x) || length(x) == 1 || !fits(center) || !fits(scale)) {
    return(in_base("scale.default", list(x, center, scale)))
  }
  given <- if (is.matrix(x)) x else as.gpuMatrix(x)
  by_column <- function(name, x, numbers) {
    if (is.logical(numbers)) x else binary(name, x, broadcast(numbers, 2, dim_of(x), x))
  }
  if (is.logical(center) && center) {
    center <- reduce_margin(given, "mean", 2, TRUE)
  }
  # Each use of the centred matrix is a chain of its own, so that it is never stored.
  if (is.logical(scale) && scale) {
    scale <- reduce_margin(by_column("-", given, center), "scale", 2, TRUE)
  }
  x <- by_column("/", by_column("-", given, center), scale)
  if (!is.logical(center)) {
    attr(x, "scaled:center") <- center
  }
  if (!is.logical(scale)) {
    attr(x, "scaled:scale") <- scale
  }
  x
}

# `dim<-`, which is slow on a value that needs none of its checks.
with_shape <- function(x, shape) {
  is_simple <- is_device_value(x) && is_plain(x) && !has_extras(x) && length(x) == prod(shape)
  if (is_simple) reshape(x, shape) else `dim<-`(x, shape)
}

stand_in("outer", pair = TRUE, function(X, Y, FUN = "*", ...) {
  if (!is_plain(X) || !is_plain(Y) || is.array(X) || is.array(Y)) {
    FUN <- if (is.character(FUN) && FUN == "*") FUN else match.fun(FUN)
    return(in_base("outer", list(X, Y, FUN, ...)))
  }
  shape <- c(length(X), length(Y))
  rows <- broadcast(X, 1, shape, Y)
  # Base R's default is a matrix product, which is never integer.
  if (identical(FUN, "*") && !is.double(X) && !is.double(Y)) {
    rows <- rows + 0
  }
  result <- with_shape(match.fun(FUN)(rows, broadcast(Y, 2, shape, X), ...), shape)
  if (!is.null(names(X)) || !is.null(names(Y))) {
    dimnames(result) <- list(names(X), names(Y))
  }
  result
})

stand_in("%o%", pair = TRUE, function(X, Y) outer(X, Y))
