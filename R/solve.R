#' Cholesky, LU and triangular systems
#'
#' `chol()`, `chol2inv()`, `backsolve()`, `forwardsolve()`, `solve()`, `det()`, `determinant()` and
#' `rcond()` run on the device, in double or float, with base R's results and errors. These calls
#' wait for the device, since they must report a matrix that is singular or not positive definite.
#'
#' Small problems are faster in R's own LAPACK, and go there: those whose longer side times the
#' square of the shorter is below the cube of `getOption("oclmatrix.lapack_below", 200)`. So do all
#' problems on the host, and `chol(pivot = TRUE)`. [gpuProfile()] shows which way was taken.
#'
#' `solve()` uses Cholesky's factorization if the matrix is symmetric and positive definite.
#' The LU factorization chooses its pivot rows by a tournament, which is as stable in practice as
#' partial pivoting. `rcond()` is exact where base R's is an estimate, so it may be a little
#' smaller.
#'
#' @param x,a A `gpuMatrix`.
#' @param b A right-hand side, on the device or not; if missing, the inverse is returned.
#' @param tol The least reciprocal condition number; by default, the precision of the type.
#' @param pivot,logarithm,... As in base R.
#' @return As in base R, on the device.
#' @examples
#' S <- crossprod(as.gpuMatrix(trees))
#' chol(S)
#' solve(S, 1:3)
#' det(S)
#' @name solvers
#' @evalRd method_aliases("chol2inv", "backsolve", "forwardsolve", "rcond", "solve")
#' @include stand-ins.R
NULL

cholesky <- function(x) perform("Cholesky", list(x), list(n = nrow(x)))

# With "Rows", the factors in one matrix and the order of the rows; see ops/src/factor/mod.rs.
lu <- function(x, pivoting = "Rows") {
  perform("Lu", list(x), list(rows = nrow(x), cols = ncol(x), pivoting = pivoting))
}

# NULL unless every diagonal element comes out above `least`.
try_cholesky <- function(x, least = 0) {
  factor <- cholesky(x)
  if (isTRUE(min(diag(factor)) > least)) factor
}

#' @rdname solvers
#' @export
chol.gpuObject <- function(x, pivot = FALSE, ...) {
  is_tried <- isFALSE(pivot) && is_square(x) && is_for_device(x)
  factor <- if (is_tried) try_cholesky(x)
  # LAPACK has the last word on a failure, and names the minor.
  if (is.null(factor)) {
    return(in_lapack("chol.default", x, pivot, ..., has_failed = is_tried))
  }
  inherit(factor, x)
}

solve_triangle <- function(triangle, b, upper, transposed = FALSE, unit = FALSE) {
  layout <- list(upper = upper, transposed = transposed, unit = unit)
  perform("Trsm", list(triangle, b), c(layout, n = NROW(b), cols = NCOL(b)))
}

cholesky_solve <- function(factor, b) {
  solve_triangle(factor, solve_triangle(factor, b, upper = TRUE, transposed = TRUE), upper = TRUE)
}

# NULL for whatever base R refuses or does better.
try_triangle <- function(r, x, k, upper, transposed) {
  fits <- all(is_plain(x), is_one_number(k), is_flag(upper), is_flag(transposed))
  if (!fits || !is_for_device(r, NCOL(x)) || k < 3 || k > min(dim(r), NROW(x))) {
    return(NULL)
  }
  leading <- seq_len(k)
  if (any(dim(r) != k)) {
    r <- r[leading, leading]
  }
  if (any(diag(r) == 0, na.rm = TRUE)) {
    return(NULL)
  }
  right <- if (NROW(x) == k) {
    x
  } else if (is.matrix(x)) {
    x[leading, , drop = FALSE]
  } else {
    x[leading]
  }
  shaped_like(solve_triangle(r, right, upper, transposed), x)
}

solve_by_triangle <- function(r, x, k = ncol(r), upper.tri = TRUE, transpose = FALSE, ...) {
  try_triangle(r, x, k, upper.tri, transpose) %or%
    in_lapack("backsolve", r, x, k, upper.tri, transpose, has_failed = TRUE)
}
stand_in("backsolve", solve_by_triangle, pair = TRUE)

solve_forwards <- function(l, x, k = ncol(l), upper.tri = FALSE, transpose = FALSE) {
  solve_by_triangle(l, x, k, upper.tri, transpose)
}
stand_in("forwardsolve", solve_forwards, pair = TRUE)

stand_in("chol2inv", function(x, size = NCOL(x), ...) {
  inverse <- if (is_one_number(size) && size >= 3 && size <= NCOL(x)) {
    try_triangle(x, identity_like(x, c(size, size)), size, TRUE, FALSE)
  }
  if (is.null(inverse)) in_lapack("chol2inv", x, size, has_failed = TRUE) else tcrossprod(inverse)
})

lu_solve <- function(factors, b) {
  permuted <- gather(b, list(factors[[2]], TRUE))
  halfway <- solve_triangle(factors[[1]], permuted, upper = FALSE, unit = TRUE)
  solve_triangle(factors[[1]], halfway, upper = TRUE)
}

#' @rdname solvers
#' @method solve gpuObject
#' @export
solve.gpuObject <- function(a, b, tol = precision_of(a), ...) {
  fits <- is_square(a) && is_one_number(tol)
  if (missing(b)) {
    inverse <- if (fits && is_for_device(a)) try_solve(a, NULL, tol)
    if (is.null(inverse)) {
      return(in_lapack("solve.default", a, tol = tol, has_failed = TRUE))
    }
    return(shaped_like(inverse, a, colnames(a), rownames(a)))
  }
  if (isS4(b) && !has_device_class(b)) {
    return(on_host("solve", list(a, b, ...)))
  }
  fits <- fits && is_plain(b) && NROW(b) == nrow(a) && is_for_device(a, NCOL(b))
  solution <- if (fits) try_solve(a, b, tol)
  if (is.null(solution)) {
    return(in_lapack("solve.default", a, b, tol, has_failed = !is.complex(b)))
  }
  shaped_like(solution, b, colnames(a), colnames(b))
}

# S3 would look at `a` alone.
solve_ordinary <- function(a, b, ...) {
  base::solve(if (is_plain(a) && !is.object(a)) as.gpuMatrix(a, real_type(list(b))) else a, b, ...)
}
stand_in("solve", solve_ordinary, firsts = "matrix", seconds = device_classes, evaluated = "a")
stand_ins$solve$on <- c("a", "b")

# A look at the first row and column costs a wait, which is less than transposing a large matrix.
is_exactly_symmetric <- function(a) {
  is_all <- function(holds) isTRUE(reduce_all(holds, "min") == 1)
  (nrow(a) < 4096 || is_all(a[1, ] == a[, 1])) && is_all(a == t(a))
}

# The solution and an estimate of the condition, by a function that solves for a right-hand side.
# All is queued before R waits, and NULL follows if `is_factored()` then says no.
solve_by <- function(solve_for, a, b, tol, is_factored = function() TRUE) {
  n <- nrow(a)
  norm_of <- function(x) queue_reduction(reduce_margin(abs(x), "sum", 2), "max")
  invert <- function() solve_for(identity_like(a, dim(a)))
  size <- norm_of(a)
  if (is.null(b)) {
    solution <- invert()
    growth <- norm_of(solution)
  } else {
    # Two more columns show that the condition is far from the limit, which spares the inverse.
    both <- solve_for(cbind(as_real(b, a), noise_like(a, c(n, 2)), deparse.level = 0))
    growth <- norm_of(both[, NCOL(b) + 1:2])
    solution <- both[, seq_len(NCOL(b)), drop = FALSE]
  }
  if (!is_factored()) {
    return(NULL)
  }
  size <- awaited(size)
  condition <- size * awaited(growth) / if (is.null(b)) 1 else n / 4
  if (!is.null(b) && isTRUE(1000 * n * condition * tol > 1)) {
    condition <- size * norm(invert())
  }
  list(solution = solution, condition = condition)
}

# Cholesky needs no pivots, so it is several times faster where it applies. Finding out at once that
# it has failed is worth a wait only if solving takes long.
solve_by_cholesky <- function(a, b, tol) {
  factor <- cholesky(a)
  least <- queue_reduction(diag(factor, names = FALSE), "min")
  is_factored <- function() isTRUE(awaited(least) > 0)
  if (!is.null(b) && NCOL(b) < nrow(a) / 8 || is_factored()) {
    solve_by(function(b) cholesky_solve(factor, b), a, b, tol, is_factored)
  }
}

solve_by_lu <- function(a, b, tol) {
  factors <- lu(a)
  solve_by(function(b) lu_solve(factors, b), a, b, tol)
}

# NULL if `a` is exactly singular or not finite.
try_solve <- function(a, b, tol) {
  a <- as_real(a, b)
  found <- (if (is_exactly_symmetric(a)) solve_by_cholesky(a, b, tol)) %or% solve_by_lu(a, b, tol)
  if (!is.finite(found$condition)) {
    return(NULL)
  }
  if (found$condition * tol > 1) {
    problem <- "system is computationally singular: reciprocal condition number = "
    abort("value", problem, signif(1 / found$condition, 6))
  }
  found$solution
}

#' @rdname solvers
#' @export
determinant.gpuObject <- function(x, logarithm = TRUE, ...) {
  found <- if (is_square(x) && is_flag(logarithm) && is_for_device(x)) {
    factors <- lu(x)
    # Both must come from one run. A copy of the order leaves the factors on the device.
    lapply(checkpoint(list(pivots = diag(factors[[1]]), order = +factors[[2]])), ordinary)
  }
  pivots <- found$pivots
  if (is.null(found) || !all(is.finite(pivots) & pivots != 0)) {
    return(in_lapack("determinant", x, logarithm, has_failed = TRUE))
  }
  modulus <- sum(log(abs(pivots)))
  modulus <- structure(if (logarithm) modulus else exp(modulus), logarithm = logarithm)
  sign <- as.integer(prod(sign(pivots)) * permutation_sign(found$order))
  structure(list(modulus = modulus, sign = sign), class = "det")
}

permutation_sign <- function(order) {
  sign <- 1
  for (at in seq_along(order)) {
    while (order[at] != at) {
      order[c(at, order[at])] <- order[c(order[at], at)]
      sign <- -sign
    }
  }
  sign
}

matrix_rcond <- function(x, norm, triangular = FALSE, ...) {
  norm <- as_base(match.arg(if (missing(norm)) "O" else norm, c("O", "I", "1")))
  if (is_for_device(x) && isFALSE(triangular)) {
    tall <- if (nrow(x) < ncol(x)) t(x) else x
    square <- if (is_square(x)) as_real(x) else qr.R(qr.gpuObject(tall))
    inverse <- lu_solve(lu(square), identity_like(square, dim(square)))
    condition <- matrix_norm(square, norm) * matrix_norm(inverse, norm)
    if (is.finite(condition)) {
      return(1 / condition)
    }
  }
  in_lapack("rcond", x, norm, triangular, ...)
}
stand_in("rcond", matrix_rcond, evaluated = c("x", "norm"), seconds = c("missing", "character"))

# The default that S4 supplies passes `norm` on even when it is missing, which base R refuses. If
# another package has mended that already, its method must stay.
mend_default_rcond <- function() {
  if (!existsMethod("rcond", c("ANY", "missing"))) {
    method <- function(x, norm, ...) rcond(x, "O", ...)
    setMethod("rcond", c("ANY", "missing"), method, where = added_methods)
  }
}
