#' Covariances, distances and principal components
#'
#' `cov()`, `var()` and `cor()` (of one matrix or two, with any `use`), `cov2cor()`, `dist()`,
#' `mahalanobis()`, `kronecker()` and `prcomp()` run on the device. Data are centred first, so
#' nothing cancels when they lie far from the origin.
#'
#' `distance()` gives the distance from each row of `x` to each row of `y`. Like `dist()`, it leaves
#' out missing coordinates and scales the sum up. Euclidean distances come from a matrix product,
#' except those that would lose digits that way, which are summed directly.
#'
#' Rank correlations, and the metrics that are not listed here, are computed by base R.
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
#' @include classes.R
#' @exportMethod cov cor cov2cor dist mahalanobis kronecker
#' @export
distance <- function(x, y, method = "euclidean") {
  metric <- metric_of(method) %or%
    abort("argument", "`method` must be one of ", toString(metrics), ".")
  x <- if (has_device_class(x) && is.matrix(x)) {
    x
  } else {
    as.gpuMatrix(x, if (gives_floats(list(y))) "float")
  }
  y <- if (has_device_class(y) && is.matrix(y)) {
    y
  } else {
    as.gpuMatrix(y, if (gives_floats(list(x))) "float")
  }
  if (ncol(x) != ncol(y)) {
    abort("shape", "`x` has ", ncol(x), " columns and `y` has ", ncol(y), ".")
  }
  result <- if (min(dim(x), dim(y)) == 0) {
    gpuMatrix(NA_real_, nrow(x), nrow(y))
  } else {
    measure(as_real(x, y), as_real(y, x), metric)
  }
  shaped_like(result, x, rownames(x), rownames(y))
}

metrics <- c("euclidean", "sqEuclidean", "manhattan", "maximum")

metric_of <- function(method) {
  index <- if (is.character(method) && length(method) == 1) {
    pmatch(tolower(method), tolower(metrics))
  }
  if (isTRUE(index > 0)) metrics[index]
}

measure <- function(x, y, metric) {
  inputs <- list(x, y %or% x)
  if (metric %in% metrics[1:2]) {
    centre <- colMeans(inputs[[2]], na.rm = TRUE)
    left <- synchronize(sweep(x, 2, centre), wait = FALSE)
    right <- if (is.null(y)) left else synchronize(sweep(y, 2, centre), wait = FALSE)
    inputs <- c(inputs, list(tcrossprod(left, right), rowSums(left^2), rowSums(right^2)))
  }
  native(rust_distances(metric, inputs, is.null(y)))
}

set_methods("dist", function(x, method = "euclidean", diag = FALSE, upper = FALSE, p = 2) {
  # "m" alone could also mean Minkowski's.
  metric <- if (!identical(method, "m")) metric_of(method)
  result <- if (is.null(metric) || !is_plain(x) || NROW(x) < 3) {
    in_lapack("dist", x, method, diag, upper, p, package = "stats")
  } else {
    labels <- if (is.matrix(x)) rownames(x) else names(x)
    distances <- measure(as_real(x), NULL, metric)
    structure(
      distances,
      Size = NROW(x),
      Labels = labels,
      Diag = diag,
      Upper = upper,
      method = metric,
      class = "dist"
    )
  }
  `attr<-`(result, "call", match.call())
})

uses <- c("all.obs", "complete.obs", "pairwise.complete.obs", "everything", "na.or.complete")

association <- function(name) {
  function(x, y = NULL, use = "everything", method = c("pearson", "kendall", "spearman")) {
    method <- as_base(match.arg(method, c("pearson", "kendall", "spearman")))
    operands <- Filter(Negate(is.null), list(x, y))
    fit <- all(vapply(
      operands,
      function(z) is_plain(z) && length(dim(z)) %in% c(0, 2) && NROW(z) == NROW(x),
      NA
    ))
    rule <- if (fit && method == "pearson" && (is.matrix(x) || !is.null(y))) uses[pmatch(use, uses)]
    result <- if (length(rule) == 1 && !is.na(rule)) associate(x, y, rule, name == "cor")
    result %or% in_lapack(name, x, y, use, method, package = "stats")
  }
}
set_pair_methods("cov", association("cov"))
set_pair_methods("cor", association("cor"))

# NULL where there are too few observations, or some that `use` forbids.
associate <- function(x, y, use, standardized) {
  X <- as_real(x, y)
  Y <- if (!is.null(y)) as_real(y, x)
  has_gaps <- use != "everything" && (anyNA(X) || anyNA(Y))
  if (has_gaps && use %in% c("complete.obs", "na.or.complete")) {
    complete <- rowSums(is.na(X)) + (if (is.null(y)) 0 else rowSums(is.na(Y))) == 0
    X <- X[complete, , drop = FALSE]
    Y <- if (!is.null(y)) Y[complete, , drop = FALSE]
    has_gaps <- FALSE
  }
  if (nrow(X) < 2 || (has_gaps && use == "all.obs")) {
    return(NULL)
  }
  result <- if (has_gaps) {
    pairwise_moments(X, Y %or% X, standardized)
  } else {
    moments(X, Y, standardized)
  }
  if (!is.matrix(x) && !is.matrix(y)) {
    as.vector(result)
  } else {
    shaped_like(result, X, colnames(x), colnames(y %or% x))
  }
}

centred <- function(X) {
  sweep(X, 2, colMeans(X, na.rm = TRUE))
}

moments <- function(X, Y, standardized) {
  left <- centred(X)
  right <- if (is.null(Y)) left else centred(Y)
  result <- crossprod(left, right)
  shape <- dim(result)
  if (standardized) {
    lengths <- function(Z) sqrt(if (is.null(Y)) diag(result) else colSums(Z^2))
    result <- correlations(
      result,
      spread(lengths(left), 1, shape),
      spread(lengths(right), 2, shape)
    )
  } else {
    result <- result / (nrow(X) - 1)
  }
  # A NaN in the data gives NA too.
  if (anyNA(result)) {
    result[outer(colSums(is.na(X)), colSums(is.na(Y %or% X)), "+") > 0] <- NA
  }
  if (standardized && is.null(Y)) {
    diag(result) <- 1
  }
  result
}

correlations <- function(products, left_lengths, right_lengths) {
  constant <- left_lengths == 0 | right_lengths == 0
  result <- pmax(pmin(products / (left_lengths * right_lengths), 1), -1)
  if (any(constant, na.rm = TRUE)) {
    warn("value", "the standard deviation is zero")
    result[constant] <- NA
  }
  result
}

# Each pair of columns over the rows that both have.
pairwise_moments <- function(X, Y, standardized) {
  present <- lapply(list(X, Y), function(Z) as_real(!is.na(Z), X))
  filled <- lapply(list(X, Y), function(Z) replace(centred(Z), is.na(Z), 0))
  counts <- crossprod(present[[1]], present[[2]])
  left <- crossprod(filled[[1]], present[[2]])
  right <- crossprod(present[[1]], filled[[2]])
  products <- crossprod(filled[[1]], filled[[2]]) - left * right / counts
  length_of <- function(squares, sums) {
    deviations <- squares - sums^2 / counts
    # What is left of a constant is rounding error.
    replace(sqrt(deviations * (deviations > 8 * precision_of(X) * squares) + 0), counts < 2, NA)
  }
  result <- if (standardized) {
    correlations(
      products,
      length_of(crossprod(filled[[1]]^2, present[[2]]), left),
      length_of(crossprod(present[[1]], filled[[2]]^2), right)
    )
  } else {
    products / (counts - 1)
  }
  replace(result, counts < 2, NA)
}

set_methods("cov2cor", function(V) {
  if (!is_plain(V) || !is_square(V) || !isTRUE(min(diag(V)) > 0)) {
    return(in_lapack("cov2cor", V, package = "stats"))
  }
  scales <- sqrt(1 / diag(V, names = FALSE))
  `diag<-`(sweep(V * scales, 2, scales, "*"), 1)
})

set_methods("mahalanobis", function(x, center, cov, inverted = FALSE, ...) {
  if (!is.matrix(x)) {
    x <- t(x)
  }
  if (!isFALSE(center)) {
    x <- sweep(x, 2, center)
  }
  `names<-`(rowSums(x %*% (if (inverted) cov else solve(cov, ...)) * x), rownames(x))
})

set_pair_methods("kronecker", function(X, Y, FUN = "*", make.dimnames = FALSE, ...) {
  is_simple <- function(Z) is_plain(Z) && is.matrix(Z) && length(Z) > 1
  if (
    !is_simple(X) || !is_simple(Y) || !isFALSE(make.dimnames) || max(dim(X) / 2^31 * dim(Y)) >= 1
  ) {
    return(in_lapack("kronecker", X, Y, FUN, make.dimnames, ...))
  }
  # Base R's default is a matrix product, which is never integer.
  is_real <- identical(FUN, "*")
  shape <- dim(X) * dim(Y)
  stretch <- function(Z, other, each) {
    Z <- if (is_real || is.double(Z)) as_real(Z, other) else gpuMatrix(Z, nrow(Z), ncol(Z))
    indices <- lapply(1:2, function(margin) {
      (spread(NULL, 0, c(shape[margin], 1)) - 1L) %/% each[margin] %% dim(Z)[margin] + 1L
    })
    native(rust_pick(Z, indices[[1]], indices[[2]], c(nrow(Z), shape, 0), shape))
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
  structure(
    c(list(sdev = sdev, rotation = rotation), about, if (retx) list(x = x %*% rotation)),
    class = "prcomp"
  )
}
