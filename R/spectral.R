#' Eigenvalues and singular values
#'
#' `eigen()` of a symmetric `gpuMatrix` and `svd()` of any run on the device, with base R's order
#' and structure. The values are ordinary vectors and the vectors are on the device. As between any
#' two libraries, a vector's sign may differ from base R's, and so may the basis for a repeated
#' value.
#'
#' `eigen()` reduces the matrix to tridiagonal form, finds the values by bisection, and the vectors
#' by inverse iteration. `svd()` takes a QR decomposition, the polar decomposition of its triangle,
#' and the eigenvectors of the symmetric factor. The residual of each decomposition is checked, and
#' if it is not as small as LAPACK's would be, LAPACK does the work again. It also takes small
#' problems (see [solvers]), matrices that are not symmetric, and `nu` or `nv` beyond the shorter
#' side.
#'
#' If the rows or columns differ widely in size, as variables in different units do, the small
#' values are computed again from their own vectors, so that they too keep their digits.
#'
#' @examples
#' X <- as.gpuMatrix(trees)
#' eigen(cov(X))
#' svd(X, nu = 0)$d
#' @name spectral
#' @evalRd method_aliases("eigen", "svd")
#' @include stand-ins.R
NULL

stand_in("eigen", function(x, symmetric, only.values = FALSE, EISPACK = FALSE) {
  on_device <- is_square(x) && is_flag(only.values) && is_for_device(x)
  if (missing(symmetric)) {
    if (!on_device || !is_symmetric(as_real(x))) {
      return(in_lapack("eigen", x, only.values = only.values))
    }
    symmetric <- TRUE
  }
  found <- if (on_device && isTRUE(symmetric)) accurate_eigen(mirrored(as_real(x)), only.values)
  if (is.null(found)) {
    in_lapack("eigen", x, symmetric, only.values, has_failed = on_device && isTRUE(symmetric))
  } else if (only.values) {
    list(values = found$values, vectors = NULL)
  } else {
    structure(checkpoint(found[c("values", "vectors")]), class = "eigen")
  }
})

# As isSymmetric() has it: by the mean relative difference of the elements that differ.
is_symmetric <- function(x) {
  gaps <- abs(x - t(x))
  total <- sum(gaps)
  isTRUE(total == 0 || total < 100 * precision_of(x) * sum(abs(x) * (gaps > 0)))
}

is_small_residual <- function(residual, size) {
  isTRUE(norm(residual, "F") <= 4 * max(ncol(residual), 16) * precision_of(residual) * size)
}

mirrored <- function(x) {
  ternary("replace", row_numbers(dim(x)) >= col_numbers(dim(x)), x, t(x))
}

accurate_eigen <- function(x, only.values) {
  if (!is_graded(x, 2)) {
    return(try_eigen(x, only.values))
  }
  decompose <- function(x) {
    found <- try_eigen(x)
    if (!is.null(found)) list(values = found$values, right = found$vectors)
  }
  found <- refine_small_values(x, decompose(x), function(part) decompose(mirrored(part)))
  if (!is.null(found)) {
    order <- order(found$values, decreasing = TRUE)
    list(values = found$values[order], vectors = found$right[, order])
  }
}

# Of a symmetric matrix. NULL if that is zero or not finite, or the result is not accurate.
try_eigen <- function(x, only.values = FALSE) {
  n <- nrow(x)
  scale <- scale_of(x)
  if (!isTRUE(scale > 0)) {
    return(NULL)
  }
  x <- x / scale
  reduced <- perform("Tridiagonalize", list(x), list(n = n))
  band <- reduced[[2]]
  values <- sort(ordinary(perform("Bisect", list(band), list(n = n))), decreasing = TRUE)
  if (only.values) {
    return(list(values = values * scale))
  }
  size <- max(abs(values))
  # Just beside a cluster of values, all of its vectors grow alike and so stay independent.
  shifts <- values + 3 * precision_of(x) * size
  iterate <- function(...) {
    fields <- list(n = n, random_start = nargs() == 0)
    orthonormal_rows(perform("InverseIteration", list(band, shifts, ...), fields), FALSE)$Q
  }
  rows <- iterate()
  for (attempt in 1:3) {
    rows <- if (!is.null(rows)) iterate(rows)
    if (is.null(rows)) {
      break
    }
    vectors <- reflect(reduced[[1]], 1, t(rows))
    if (is_small_residual(x %*% vectors - sweep(vectors, 2, values, "*"), size)) {
      return(list(values = values * scale, vectors = vectors))
    }
  }
  NULL
}

stand_in("svd", function(x, nu = min(NROW(x), NCOL(x)), nv = min(NROW(x), NCOL(x)), ...) {
  counts <- c(nu, nv)
  fits <- is_one_number(nu) &&
    is_one_number(nv) &&
    all(counts >= 0 & counts <= min(NROW(x), NCOL(x)))
  is_wide <- NROW(x) < NCOL(x)
  found <- if (fits && is_for_device(x)) {
    try_svd(if (is_wide) as_real(x) else t(as_real(x)), if (is_wide) rev(counts) else counts)
  }
  if (is.null(found)) {
    return(in_lapack("svd", x, nu, nv, has_failed = fits))
  }
  sides <- found[if (is_wide) c("short", "long") else c("long", "short")]
  names(sides) <- c("u", "v")
  c(list(d = found$d), checkpoint(Filter(Negate(is.null), sides)))
})

# Of a wide matrix, with `counts` vectors of the longer side and of the shorter.
try_svd <- function(x, counts) {
  factors <- orthonormal_rows(x)
  core <- if (!is.null(factors)) svd_of_triangle(factors$R)
  if (is.null(core)) {
    return(NULL)
  }
  first <- function(vectors, count) if (count >= 1) columns_of(vectors, seq_len(count))
  if (min(core$d) >= core$d[1] / graded_ratio || !is_graded(x, 1:2)) {
    long <- if (counts[1] >= 1) crossprod(factors$Q, first(core$u, counts[1]))
    return(list(d = core$d, long = long, short = first(core$v, counts[2])))
  }
  found <- refine_small_values(x, whole_svd(x, factors, core), whole_svd)
  if (!is.null(found)) {
    order <- order(abs(found$values), decreasing = TRUE)
    long <- sweep(found$right, 2, ifelse(found$values < 0, -1, 1), "*")
    list(
      d = abs(found$values[order]),
      long = first(long[, order], counts[1]),
      short = first(found$left[, order], counts[2])
    )
  }
}

# Of a wide or square matrix, as refine_small_values() takes it.
whole_svd <- function(x, factors = orthonormal_rows(x), core = svd_of_triangle(factors$R)) {
  if (!is.null(factors) && !is.null(core)) {
    list(values = core$d, left = core$v, right = crossprod(factors$Q, core$u))
  }
}

# With the polar decomposition R = U H, the eigenvectors V of the symmetric H give R = (U V) D t(V)
# (Nakatsukasa and Higham, "Stable and efficient spectral divide and conquer algorithms", 2013).
svd_of_triangle <- function(R) {
  if (!is_for_device(R, least_side = 2)) {
    return(in_lapack("svd", R))
  }
  scale <- norm(R, "F")
  R <- R / scale
  rotation <- if (isTRUE(scale > 0 && scale < Inf)) polar_factor(R)
  if (is.null(rotation)) {
    return(NULL)
  }
  stretch <- crossprod(rotation, R)
  found <- try_eigen((stretch + t(stretch)) / 2)
  if (is.null(found)) {
    return(NULL)
  }
  # Values that are zero come out on either side of it.
  order <- order(abs(found$values), decreasing = TRUE)
  d <- abs(found$values[order])
  v <- found$vectors[, order]
  # A singular matrix leaves its polar factor short of orthogonal, which this mends.
  signs <- ifelse(found$values[order] < 0, -1, 1)
  u <- orthonormal_rows(tcrossprod(t(v), rotation) * signs, FALSE)$Q
  if (!is.null(u) && is_small_residual(R %*% v - t(u * d), 2 * d[1])) {
    list(d = d * scale, u = t(u), v = v)
  }
}

# The orthogonal factor of a triangle whose norm is at most 1, by QDWH: the QR-based dynamically
# weighted Halley iteration (Nakatsukasa, Bai and Gygi, "Optimizing Halley's iteration for computing
# the matrix polar decomposition", 2010). Each step keeps the singular vectors and moves all
# singular values towards 1; `least` bounds them from below. It works on the transpose.
polar_factor <- function(R) {
  n <- nrow(R)
  identity <- identity_like(R, dim(R))
  inverse <- solve_triangle(R, identity, upper = TRUE)
  least <- max(1 / norm(inverse, "F"), precision_of(R)^1.5, na.rm = TRUE)
  X <- t(R)
  while (1 - least > 4 * precision_of(R)) {
    gap <- (4 * (1 - least^2) / least^4)^(1 / 3)
    a <- sqrt(1 + gap) + sqrt(8 - 4 * gap + 8 * (2 - least^2) / (least^2 * sqrt(1 + gap))) / 2
    b <- (a - 1)^2 / 4
    weight <- a + b - 1
    if (weight > 100) {
      Q <- orthonormal_rows(cbind(sqrt(weight) * X, identity, deparse.level = 0), FALSE)$Q
      if (is.null(Q)) {
        return(NULL)
      }
      step <- crossprod(Q[, n + seq_len(n)], Q[, seq_len(n)]) / sqrt(weight)
    } else {
      step <- cholesky_solve(cholesky(identity + weight * tcrossprod(X)), X)
    }
    X <- b / weight * X + (a - b / weight) * step
    least <- min(1, least * (a + b * least^2) / (1 + weight * least^2))
  }
  t(X)
}
