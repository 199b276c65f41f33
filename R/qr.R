#' The QR decomposition
#'
#' `qr()` of a `gpuMatrix` gives base R's structure, rank and pivoting, with `$qr` on the device.
#' `qr.Q()`, `qr.R()`, `qr.coef()`, `qr.fitted()`, `qr.resid()`, `qr.qy()`, `qr.qty()` and
#' `qr.solve()` then run there too, as they do for an ordinary decomposition and a `y` on the
#' device.
#'
#' The columns are made orthonormal by Cholesky factorizations of their cross-products, which are
#' repeated, with a shift where needed, until that has been seen to be accurate. Householder vectors
#' are rebuilt from the result. Small problems (see [solvers]), `LAPACK = TRUE`, and wide matrices
#' whose first columns are dependent go to base R.
#'
#' @param x A `gpuMatrix`.
#' @param tol,LAPACK,... As for [base::qr()]. For floats, `tol` is `1e-4` by default.
#' @return A list of class `qr`.
#' @examples
#' X <- cbind(1, as.gpuMatrix(trees[1:2]))
#' qr.coef(qr(X), trees$Volume)
#' @aliases gpuQR-class
#' @evalRd method_aliases("qr.Q", "qr.R", "qr.coef", "qr.fitted", "qr.resid", "qr.qy", "qr.qty")
#' @evalRd method_aliases("qr.solve")
#' @include stand-ins.R
#' @export
qr.gpuObject <- function(x, tol = rank_tolerance(x), LAPACK = FALSE, ...) {
  decomposition <- if (isFALSE(LAPACK) && is_one_number(tol) && is_for_device(x)) {
    try_qr(as_real(x), tol)
  }
  if (is.null(decomposition)) {
    return(in_lapack("qr.default", x, tol, LAPACK))
  }
  labels <- dimnames(x)
  if (!is.null(labels[[2]])) {
    labels[[2]] <- labels[[2]][decomposition$pivot]
  }
  if (!is.null(labels)) {
    dimnames(decomposition$qr) <- labels
  }
  decomposition
}

setOldClass("gpuQR")

rank_tolerance <- function(x) {
  if (gives_floats(list(x))) 1e-4 else 1e-7
}

# Z = t(R) %*% Q, where Q has orthonormal rows and R is upper triangular; NULL unless Z is finite.
# Rows serve rather than columns because a triangle is solved from the left.
#
# This is Cholesky QR: R is the Cholesky factor of Z's cross-products. One pass loses orthogonality
# with the square of the condition, so it is repeated on Q, with a shift where the factorization
# would break down (Fukaya et al., "Shifted Cholesky QR for computing the QR factorization of
# ill-conditioned matrices", 2020).
orthonormal_rows <- function(Z, needs_r = TRUE) {
  Q <- Z
  R <- NULL
  shape <- c(nrow(Z), nrow(Z))
  for (pass in 1:12) {
    gram <- tcrossprod(Q)
    sizes <- sqrt(diag(gram))
    if (pass == 1 && !isTRUE(max(abs(log2(sizes))) < -2 * log2(precision_of(Z)))) {
      return(orthonormal_scaled_rows(Z, needs_r))
    }
    cosines <- sweep(gram / sizes, 2, sizes, "/")
    is_last <- is_near_identity(cosines)
    factor <- if (is_last) cholesky(cosines) else try_cholesky(cosines, 4 * sqrt(precision_of(Z)))
    is_shifted <- is.null(factor)
    for (shift in precision_of(Z) * nrow(Z) * 8^(1:3)) {
      factor <- factor %or% try_cholesky(cosines + shift * identity_like(Z, shape))
    }
    if (is.null(factor)) {
      break
    }
    # Rows that depend on others exactly need rounding errors of their own to grow new directions.
    if (is_shifted && pass > 1) {
      Q <- Q + noise_like(Z, dim(Z)) * (sizes * (2 * precision_of(Z) / sqrt(ncol(Z))))
    }
    factor <- sweep(factor, 2, sizes, "*")
    Q <- solve_triangle(factor, Q, upper = TRUE, transposed = TRUE)
    if (needs_r) {
      R <- if (is.null(R)) factor else factor %*% R
    }
    if (is_last) {
      return(list(Q = Q, R = R))
    }
  }
  NULL
}

# For rows whose squares leave the type's range, or are zero.
orthonormal_scaled_rows <- function(Z, needs_r) {
  largest <- ordinary(reduce_margin(abs(Z), "max", 1))
  if (!all(is.finite(largest))) {
    return(NULL)
  }
  scales <- 2^floor(log2(largest))
  scaled <- Z / replace(scales, scales == 0, 1)
  if (any(scales == 0)) {
    scaled <- scaled + noise_like(Z, dim(Z)) * (scales == 0)
  }
  factors <- orthonormal_rows(scaled, needs_r)
  if (!is.null(factors$R)) {
    factors$R <- sweep(factors$R, 2, scales, "*")
  }
  factors
}

# Whether the eigenvalues are within 1/2 of 1, so that one more factorization loses nothing.
is_near_identity <- function(cosines) {
  gap <- cosines - identity_like(cosines, dim(cosines))
  squares <- sum(gap^2)
  isTRUE(squares < 1 / 4 || (squares < nrow(gap) / 16 && sum(crossprod(gap)^2) < 1 / 16))
}

# Whether each column keeps well over `tol` of its length once the earlier ones are taken out.
is_clearly_independent <- function(R, tol) {
  isTRUE(max(colSums(sweep(R, 2, diag(R), "/")^2)) < 1 / (10 * tol)^2)
}

# Base R takes the columns in order, and moves to the end each one that keeps less than `tol` of its
# length once those that it has kept so far are taken out. Here all are factored at once, in the
# order of a guess, which the factor corrects; one correction is usually enough.
try_qr <- function(x, tol) {
  side <- min(dim(x))
  rest <- if (side < ncol(x)) x[, -seq_len(side), drop = FALSE]
  is_kept <- rep(TRUE, side)
  for (guess in 1:8) {
    pivot <- order(!is_kept)
    factors <- orthonormal_rows(t(if (all(is_kept) && is.null(rest)) x else x[, pivot]))
    if (is.null(factors)) {
      return(NULL)
    }
    kept_before <- (cumsum(is_kept) - is_kept)[pivot]
    found <- (kept_shares(factors$R, kept_before) >= tol)[order(pivot)]
    if (identical(found, is_kept)) {
      return(compact_qr(factors, rest, sum(is_kept), pivot))
    }
    is_kept <- found
    if (!is.null(rest) || sum(is_kept) < 3) break
  }
  NULL
}

# The share of its length that each column has below its first `taken` rows.
kept_shares <- function(R, taken) {
  largest <- reduce_margin(abs(R), "max", 2)
  squares <- sweep(R, 2, replace(largest, largest == 0, 1), "/")^2
  is_below <- row_numbers(dim(R)) > broadcast(taken, 2, dim(R))
  ordinary(sqrt(colSums(squares * is_below) / pmax(colSums(squares), 1)))
}

compact_qr <- function(factors, rest, rank, pivot) {
  if (!is.finite(sum(rest * 0))) {
    return(NULL)
  }
  compact <- householder_form(factors, rest)
  pivot <- c(pivot, length(pivot) + seq_len(NCOL(rest) * !is.null(rest)))
  parts <- list(qr = compact$qr, rank = rank, qraux = compact$qraux, pivot = pivot)
  structure(parts, class = c("gpuQR", "qr"))
}

# LINPACK's form: R above the diagonal, and below it the vectors u, whose first elements are in
# `qraux`, of the reflections I - u %*% t(u) / u[1].
householder_form <- function(factors, rest) {
  rank <- nrow(factors$Q)
  leading <- seq_len(rank)
  vectors <- lu(t(factors$Q), "Signs")
  pivots <- ordinary(diag(vectors))
  signs <- -sign(pivots)
  qraux <- abs(pivots)
  # The last row of a square matrix is not reflected.
  if (rank == nrow(vectors)) {
    signs[rank] <- -signs[rank]
    qraux[rank] <- factors$R[rank, rank]
  }
  compact <- sweep(vectors, 2, qraux, "*")
  below <- row_numbers(c(rank, rank)) > col_numbers(c(rank, rank))
  compact[leading, ] <- ifelse(below, sweep(vectors[leading, ], 2, qraux, "*"), factors$R * signs)
  if (!is.null(rest)) {
    projections <- (factors$Q %*% rest) * signs
    rest[] <- 0
    rest[leading, ] <- projections
    compact <- cbind(compact, rest)
  }
  list(qr = compact, qraux = c(qraux, double(ncol(compact) - rank)))
}

# The product of the reflections I - u %*% t(u) / first, or its transpose, times `y`. All are
# applied at once, by the UT transform (Joffrain et al., "Accumulating Householder transformations,
# revisited", 2006).
reflect <- function(U, firsts, y, transposed = FALSE) {
  triangle <- crossprod(U)
  diag(triangle) <- firsts
  y - U %*% solve_triangle(triangle, crossprod(U, y), upper = TRUE, transposed = transposed)
}

# A function that multiplies by the Q of the first `k` reflections, or by its transpose.
q_multiplier <- function(qr, k = qr$rank) {
  used <- seq_len(min(k, nrow(qr$qr) - 1))
  shape <- c(nrow(qr$qr), length(used))
  firsts <- broadcast(qr$qraux[used], 2, shape, qr$qr)
  rows <- row_numbers(shape)
  cols <- col_numbers(shape)
  U <- ifelse(rows > cols, as_real(qr$qr)[, used], firsts * (rows == cols))
  function(y, transposed = FALSE) reflect(U, qr$qraux[used], as_real(y, U), transposed)
}

# Base R refuses a `y` that is not finite, except for coefficients.
is_for_qr <- function(qr, y, needs_finite = TRUE) {
  fits <- is_device_value(qr$qr) && is_plain(y) && NROW(y) == nrow(qr$qr)
  fits && length(dim(y)) %in% c(0, 2) && (!needs_finite || all(is.finite(y)))
}

# Base R's function of a decomposition, which holds its device value in a list.
qr_in_base <- function(name, qr, ...) {
  fun <- function(compact, ...) {
    qr$qr <- compact
    base_function(name)(`class<-`(qr, "qr"), ...)
  }
  in_base(name, list(qr$qr, ...), fun = fun, kind = "value")
}

like_y <- function(result, y) {
  inherit(if (is.matrix(y)) result else reshape(result, NULL), y)
}

times_q <- function(name, transposed) {
  function(qr, y) {
    if (is_for_qr(qr, y)) like_y(q_multiplier(qr)(y, transposed), y) else qr_in_base(name, qr, y)
  }
}

# An ordinary decomposition goes to the device for a `y` that is there.
stand_in_for_qr <- function(name, ours) {
  stand_in(name, ours, firsts = "gpuQR", evaluated = c("qr", "y"))
  set_methods(name, ours, device_classes, "gpuQR")
  stand_ins[[name]]$on <- c("qr", "y")
  with_ordinary <- method_like(base_function(name), function(arguments) {
    moved <- qr_on_device(arguments$qr, arguments$y)
    if (is.null(moved)) {
      return(in_base(name, arguments, kind = "value"))
    }
    do.call(ours, quoted(replace(arguments, "qr", list(moved))))
  })
  set_methods(name, with_ordinary, device_classes, "ANY")
}

# NULL unless it is a real decomposition in LINPACK's form.
qr_on_device <- function(qr, y) {
  fits <- identical(class(qr), "qr") && is.double(qr$qr) && is.null(attr(qr, "useLAPACK"))
  if (fits && min(qr$rank, nrow(qr$qr) - 1) >= 1 && all(qr$qraux[seq_len(qr$rank)] != 0)) {
    qr$qr <- inherit(as_real(qr$qr, y), qr$qr)
    `class<-`(qr, c("gpuQR", "qr"))
  }
}

stand_in_for_qr("qr.qy", times_q("qr.qy", FALSE))
stand_in_for_qr("qr.qty", times_q("qr.qty", TRUE))

# The part of `y` that lies in the span of the first `k` columns, or the rest of it.
project <- function(qr, y, k, inside) {
  multiply <- q_multiplier(qr, k)
  rotated <- multiply(y, TRUE)
  like_y(multiply(rotated * ((row_numbers(dim(rotated)) <= k) == inside)), y)
}

stand_in_for_qr("qr.fitted", function(qr, y, k = qr$rank) {
  fits <- is_for_qr(qr, y) && is_one_number(k) && k >= 2 && k <= qr$rank
  if (fits) project(qr, y, k, TRUE) else qr_in_base("qr.fitted", qr, y, k)
})

stand_in_for_qr("qr.resid", function(qr, y) {
  if (is_for_qr(qr, y)) project(qr, y, qr$rank, FALSE) else qr_in_base("qr.resid", qr, y)
})

stand_in_for_qr("qr.coef", function(qr, y) {
  # Whether an Inf turns into NaN depends on the order of the steps.
  if (!is_for_qr(qr, y, needs_finite = FALSE) || any(is.infinite(y))) {
    return(qr_in_base("qr.coef", qr, y))
  }
  kept <- seq_len(qr$rank)
  rotated <- q_multiplier(qr)(y, TRUE)[kept, , drop = FALSE]
  solved <- solve_triangle(as_real(qr$qr)[kept, kept, drop = FALSE], rotated, upper = TRUE)
  coefficients <- solved[match(seq_along(qr$pivot), qr$pivot[kept]), , drop = FALSE]
  shaped_like(coefficients, y, colnames(qr$qr)[order(qr$pivot)], colnames(y))
})

stand_in("qr.Q", firsts = "gpuQR", function(qr, complete = FALSE, Dvec) {
  shape <- c(nrow(qr$qr), if (complete) nrow(qr$qr) else min(dim(qr$qr)))
  start <- identity_like(qr$qr, shape)
  if (!missing(Dvec)) {
    start <- sweep(start, 2, Dvec[seq_len(shape[2])], "*")
  }
  if (is_for_qr(qr, start, needs_finite = FALSE)) q_multiplier(qr)(start) else qr.qy(qr, start)
})

stand_in("qr.R", firsts = "gpuQR", function(qr, complete = FALSE, ...) {
  R <- if (complete) qr$qr else qr$qr[seq_len(min(dim(qr$qr))), , drop = FALSE]
  R[row_numbers(dim(R)) > col_numbers(dim(R))] <- 0
  R
})

# With independent columns, Q itself serves, and no Householder vectors are needed.
try_least_squares <- function(x, y, tol) {
  fits <- is_plain(y) && is_one_number(tol) && is_for_device(x) && NROW(y) == nrow(x)
  factors <- if (fits && nrow(x) >= ncol(x)) orthonormal_rows(t(as_real(x, y)))
  if (!is.null(factors) && is_clearly_independent(factors$R, tol)) {
    coefficients <- solve_triangle(factors$R, factors$Q %*% as_real(y, x), upper = TRUE)
    shaped_like(replace(coefficients, is.na(coefficients), 0), y, colnames(x), colnames(y))
  }
}

least_squares <- function(a, b, tol = rank_tolerance(a)) {
  if (!has_device_class(a) && !inherits(a, "gpuQR")) {
    a <- if (is_plain(a)) as.gpuMatrix(a, real_type(list(b))) else qr_on_device(a, b) %or% a
    if (!has_device_class(a) && !inherits(a, "gpuQR")) {
      return(in_base("qr.solve", list(a, b, tol), kind = "value"))
    }
  }
  coefficients <- if (!missing(b)) try_least_squares(a, b, tol)
  if (!is.null(coefficients)) {
    return(coefficients)
  }
  if (!inherits(a, "qr")) {
    a <- qr.gpuObject(a, tol)
  }
  if (!inherits(a, "gpuQR")) {
    arguments <- c(list(a), if (!missing(b)) list(b))
    reason <- "base R has made the decomposition"
    return(in_base("qr.solve", arguments, reason, "never", kind = "value"))
  }
  if (a$rank != min(dim(a$qr))) {
    abort("value", "singular matrix 'a' in solve")
  }
  if (missing(b)) {
    if (!is_square(a$qr)) {
      abort("shape", "only square matrices can be inverted")
    }
    b <- identity_like(a$qr, dim(a$qr))
  }
  coefficients <- qr.coef(a, b)
  replace(coefficients, is.na(coefficients), 0)
}
stand_in("qr.solve", least_squares, firsts = c(device_classes, "gpuQR"))
set_methods("qr.solve", least_squares, device_classes, c(device_classes, "gpuQR", "ANY"))
stand_ins$qr.solve$on <- c("a", "b")
