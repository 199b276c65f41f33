#' Where a gpuMatrix differs from a base R matrix
#'
#' Types, names, `NA` and `NaN`, integer overflow, recycling, empty extents and errors are base R's.
#' This page has the tolerances, and the few real differences.
#'
#' @section Tolerances:
#' | Operation | Agreement with base R, in double |
#' |---|---|
#' | `+`, `-`, `*`, `/`, `sqrt()`, comparisons, logic, rounding, subscripts, extremes | Exact |
#' | Anything on integers and logicals that gives them | Exact |
#' | `%%`, `%/%` | From the exact remainder, where base R rounds it in `long double` |
#' | `^`, the mathematical functions, distributions | 1e-14, relative |
#' | `lgamma()`, `pnorm(log.p = TRUE)` | 1e-12, relative to the result or to 1 |
#' | Sums and means, also cumulative | 2 ulp, or 1e-18 of the terms' sizes if they cancel |
#' | `prod()`, `var()`, `sd()`, `norm()` | 1e-13, relative |
#' | Matrix products | That of any BLAS: a few ulp of `abs(A) %*% abs(B)` |
#'
#' Floats follow the same rules with a float's precision and range. Results are the same from run to
#' run on one device, however operations are fused.
#'
#' @section Differences:
#' - **Warnings about values come late.** "NaNs produced", integer overflow and the like are found
#'   when the work is done, and are signalled by the first call that waits for it, such as
#'   `as.matrix()`, `sum()` or [synchronize()]. For `tryCatch()` or `suppressWarnings()` to see one,
#'   include that call: `suppressWarnings(synchronize(log(A)))`.
#' - **Floats absorb ordinary numbers.** In `F * 0.1` or `F > 0.1`, 0.1 is rounded to a float first.
#'   Only a double on the device makes the result double.
#' - **Where an `NA` meets a `NaN`**, either may come out, as base R's help says of its own
#'   arithmetic. In sums and products it is `NA`.
#' - **Sums by row or column, and cumulative ones,** overflow if a partial sum does.
#' - **`ifelse()`** evaluates both `yes` and `no`. If they have one type, so has the result, even
#'   where every test is `NA`.
#' - **`max.col()`** draws random numbers only for rows whose largest entries tie.
#' - **`is.vector()`** is `FALSE` for a `gpuVector`, as for any object with a class, so the few
#'   functions that insist on it, such as `rle()`, `embed()` and `toeplitz()`, need `x[]`. So do
#'   `identical()`, and `all.equal()` if its first argument is ordinary.
#' - **`Matrix::Matrix()`** takes any S4 object for a vector, so give it `as.matrix(x)`. Operators
#'   between the two packages' matrices need no such help.
#' - **`v[, ]`** gives a vector's elements, as in gpuR, where base R stops.
#' - **Factorizations** are as accurate as LAPACK's, but not the same to the last digit; see
#'   [solvers], [qr.gpuObject()] and [spectral].
#' - **Only a device value's own methods run on the device.** A function in another package that
#'   does not import this one calls base R's `colSums()` or `sweep()`, and gets the right answer
#'   from a download. So does an ordinary matrix with a subscript that is on the device.
#'
#' @name oclmatrix-differences
NULL
