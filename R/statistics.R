#' Covariances, distances and principal components
#'
#' `cov()`, `var()` and `cor()` (of one matrix or two, with any `use`), `cov2cor()`, `dist()`,
#' `mahalanobis()`, `kronecker()` and `prcomp()` run on the device. Data are centred first, so
#' nothing cancels when they lie far from the origin.
#'
#' `distance()` gives the distance from each row of `x` to each row of `y`. Like `dist()`, it leaves
#' out missing coordinates and scales the sum up. Euclidean distances come from a matrix product,
#' except those that would lose digits that way, which are summed directly. So are all distances of
#' data that take few values, unless their products are exact: ties stay ties.
#'
#' `as.matrix()` of a `dist()` that is on the device gives a `gpuMatrix`.
#'
#' Base R computes Kendall's correlation, Spearman's over pairwise complete rows of data that have
#' gaps, and the metrics that are not listed here.
#'
#' @param x,y Matrices with the same columns, at least one of them on the device. For `prcomp()`,
#'   `x` is a `gpuMatrix`.
#' @param method `"euclidean"`, `"sqEuclidean"` (its square), `"manhattan"` or `"maximum"`.
#' @param retx,center,scale.,tol,rank.,... As for [stats::prcomp()].
#' @return `distance()` returns a `gpuMatrix`, and the others what they do in base R. The elements
#'   of a `dist` object, and the scores of `prcomp()`, stay on the device until R reads them.
#' @examples
#' X <- as.gpuMatrix(USArrests)
#' cor(X)
#' hclust(dist(scale(X)))
#' distance(X[1:3, ], X[4:5, ])
#' summary(prcomp(X, scale. = TRUE))
#' @evalRd method_aliases("cov", "cor", "cov2cor", "dist", "mahalanobis", "kronecker")
#' @aliases as.matrix,dist-method
#' @include stand-ins.R
#' @export
distance <- function(x, y, method = "euclidean") {
  metric <- check_metric(method)
  rows <- rows_to_compare(x, y)
  x <- rows$x
  y <- rows$y
  result <- if (min(dim(x), dim(y)) == 0) {
    gpuMatrix(NA_real_, nrow(x), nrow(y))
  } else {
    distances_between(as_real(x, y), as_real(y, x), metric)
  }
  shaped_like(result, x, rownames(x), rownames(y))
}

metrics <- c("euclidean", "sqEuclidean", "manhattan", "maximum")

check_metric <- function(method) {
  metric_of(method) %or% abort("argument", "`method` must be one of ", toString(metrics), ".")
}

rows_to_compare <- function(x, y) {
  as_matrix <- function(z, other) {
    is_ready <- has_device_class(z) && is.matrix(z)
    if (is_ready) z else as.gpuMatrix(z, if (gives_floats(list(other))) "float")
  }
  x <- as_matrix(x, y)
  y <- as_matrix(y, x)
  if (ncol(x) != ncol(y)) {
    abort("shape", "`x` has ", ncol(x), " columns and `y` has ", ncol(y), ".")
  }
  list(x = x, y = y)
}

metric_of <- function(method) {
  index <- if (is.character(method) && length(method) == 1) {
    pmatch(tolower(method), tolower(metrics))
  }
  if (isTRUE(index > 0)) metrics[index]
}

# Up to this many columns, direct sums are as fast as a product.
few_columns <- 16

# Up to this many terms, a wait for the device costs about as much as a product that is not used.
few_terms <- 2^34

distances_between <- function(x, y, metric) {
  about <- function(centre) {
    products <- if (!is.null(centre)) centred_products(x, y, centre)
    sizes <- list(m = nrow(x), n = nrow(y %or% x), k = ncol(x))
    fields <- c(sizes, metric = metric, packed = is.null(y), uses_products = !is.null(products))
    perform("Distances", c(list(x, y %or% x), products), fields)
  }
  if (!metric %in% metrics[1:2] || ncol(x) <= few_columns) {
    return(about(NULL))
  }
  means <- colMeans(y %or% x, na.rm = TRUE)
  likely <- if (as.double(length(x)) * nrow(y %or% x) < few_terms) about(means)
  # Data that take few values have distances that tie, and the rounding of products would break
  # those ties, unless the numbers are whole and so small that nothing rounds.
  operands <- Filter(Negate(is.null), list(x, y))
  if (!any(vapply(operands, is_discrete, NA))) {
    return(likely %or% about(means))
  }
  about(if (all(vapply(operands, has_exact_products, NA))) round(means))
}

centred_products <- function(x, y, centre) {
  left <- synchronize(sweep(x, 2, centre), wait = FALSE)
  right <- if (is.null(y)) left else synchronize(sweep(y, 2, centre), wait = FALSE)
  list(tcrossprod(left, right), rowSums(left^2), rowSums(right^2))
}

has_exact_products <- function(X) {
  largest <- sqrt(1 / precision_of(X) / ncol(X)) / 8
  all(X == round(X) & abs(X) < largest, na.rm = TRUE)
}

# Whether more elements are whole, or equal to the next, than chance would make so.
is_discrete <- function(X) {
  count <- min(length(X), .Machine$integer.max) - 1
  own <- gather(X, list(1:count))
  sum(own == round(own) | own == gather(X, list(2:(count + 1))), na.rm = TRUE) > count / 1000
}

stand_in("dist", function(x, method = "euclidean", diag = FALSE, upper = FALSE, p = 2) {
  # "m" alone could also mean Minkowski's.
  metric <- if (!identical(method, "m")) metric_of(method)
  result <- if (is.null(metric) || !is_plain(x) || NROW(x) < 3) {
    on_host("dist", list(x, method, diag, upper, p), kind = "value")
  } else {
    labels <- if (is.matrix(x)) rownames(x) else names(x)
    distances <- declassed(distances_between(as_real(x), NULL, metric))
    distances <- structure(distances, Size = NROW(x), Labels = labels, Diag = diag, Upper = upper)
    structure(distances, method = metric, class = "dist")
  }
  `attr<-`(result, "call", match.call())
})

# The class stays base R's own, since much code tests it with `==`. S4 finds a method by a class's
# name alone, and defining the class here would clash with the packages that do.
unpack_distances <- function(x, ...) {
  n <- attr(x, "Size")
  packed <- if (is.double(x) && length(x) < 2^31) native(.External(C_hidden_value, x))
  if (is.null(packed) || !isTRUE(length(x) == n * (n - 1) / 2)) {
    return(base::as.matrix(x, ...))
  }
  shape <- c(n, n)
  starts <- gpuVector(as.integer(cumsum(c(0, (n - 1):1)) - seq_len(n)))
  rows <- row_numbers(shape)
  cols <- col_numbers(shape)
  at <- ternary(
    "replace",
    rows > cols,
    broadcast(starts, 2, shape) + rows,
    broadcast(starts, 1, shape) + cols
  )
  result <- ternary("replace", rows == cols, 0, gather(packed, list(at)))
  `dimnames<-`(result, rep(list(attr(x, "Labels") %or% seq_len(n)), 2))
}
suppressMessages(stand_in("as.matrix", unpack_distances, firsts = "dist"))

stand_in("mahalanobis", function(x, center, cov, inverted = FALSE, ...) {
  if (!is.matrix(x)) {
    x <- t(x)
  }
  if (!isFALSE(center)) {
    x <- sweep(x, 2, center)
  }
  `names<-`(rowSums(x %*% (if (inverted) cov else solve(cov, ...)) * x), rownames(x))
})

stand_in("kronecker", pair = TRUE, function(X, Y, FUN = "*", make.dimnames = FALSE, ...) {
  is_simple <- function(Z) is_plain(Z) && is.matrix(Z) && length(Z) > 1
  fits <- is_simple(X) && is_simple(Y) && isFALSE(make.dimnames)
  if (!fits || max(dim(X) / 2^31 * dim(Y)) >= 1) {
    return(in_base("kronecker", list(X, Y, FUN, make.dimnames, ...)))
  }
  # Base R's default is a matrix product, which is never integer.
  is_real <- identical(FUN, "*")
  shape <- dim(X) * dim(Y)
  stretch <- function(Z, other, each) {
    Z <- if (is_real || is.double(Z)) as_real(Z, other) else gpuMatrix(Z, nrow(Z), ncol(Z))
    indices <- lapply(1:2, function(margin) {
      (broadcast(NULL, 0, c(shape[margin], 1)) - 1L) %/% each[margin] %% dim(Z)[margin] + 1L
    })
    gather(Z, indices)
  }
  match.fun(FUN)(stretch(X, Y, each = dim(Y)), stretch(Y, X, each = c(1L, 1L)), ...)
})

#' @rdname distance
#' @importFrom stats cor cov cov2cor dist mahalanobis prcomp
#' @export
prcomp.gpuObject <- function(
  x,
  retx = TRUE,
  center = TRUE,
  scale. = FALSE,
  tol = NULL,
  rank. = NULL,
  ...
) {
  chkDots(...)
  x <- scale(x, center = center, scale = scale.)
  about <- lapply(c(center = "scaled:center", scale = "scaled:scale"), function(name) {
    ordinary(attr(x, name)) %or% FALSE
  })
  if (!isFALSE(about$scale) && any(about$scale == 0, na.rm = TRUE)) {
    abort("value", "cannot rescale a constant/zero column to unit variance")
  }
  count <- min(dim(x), if (!is.null(rank.)) check_count(rank., "rank."))
  if (count == 0) {
    abort("argument", "`rank.` must be at least 1.")
  }
  found <- svd(x, nu = 0, nv = count)
  sdev <- found$d / sqrt(max(1, nrow(x) - 1))
  if (!is.null(tol)) {
    count <- min(count, sum(sdev > sdev[1] * tol))
  }
  rotation <- ordinary(found$v)[, seq_len(count), drop = FALSE]
  dimnames(rotation) <- list(colnames(x), paste0("PC", seq_len(count)))
  parts <- c(list(sdev = sdev, rotation = rotation), about, if (retx) list(x = x %*% rotation))
  structure(parts, class = "prcomp")
}
