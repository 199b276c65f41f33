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
#' | Sorting, ranks, quantiles, `signif()`, random numbers | Exact |
#' | `^`, the elementary functions, the normal and logistic distributions | 1e-14, relative |
#' | `gamma()`, `trigamma()`, `besselK()`, other distributions | 1e-12, relative |
#' | Those distributions with parameters beyond 1e5 | 1e-10, relative |
#' | `lgamma()`, `digamma()`, `lbeta()`, `lchoose()` | 1e-12, relative to the result or to 1 |
#' | Log densities, `pnorm(log.p = TRUE)` | 1e-12, relative to the result or to 1 |
#' | Sums and means, also cumulative | 2 ulp, or 1e-18 of the terms' sizes if they cancel |
#' | `prod()`, `var()`, `sd()`, `norm()` | 1e-13, relative |
#' | Matrix products | That of any BLAS: a few ulp of `abs(A) %*% abs(B)` |
#'
#' Floats follow the same rules with a float's precision and range. Results are the same from run to
#' run on one device, however elementwise operations and reductions are fused. A product may sum in
#' another order if it takes a transpose in.
#'
#' @section Warnings about values:
#' Whether there is a "NaNs produced", an integer overflow or the like is known only once the work
#' is done.
#'
#' - In `suppressWarnings()`, it is dropped, whenever it arises.
#' - In `tryCatch(warning = )` and under `options(warn = 2)`, the call waits for the device and
#'   warns as base R does.
#' - Anywhere else, `withCallingHandlers()` and knitr included, the warning comes once, when that
#'   value or one made from it is first read.
#'
#' If the first reader is a function that knows nothing of this package, the warning comes at the
#' value's next use, or at the end of the top-level call.
#'
#' @section Differences:
#' - **Floats absorb ordinary numbers.** In `F * 0.1` or `F > 0.1`, 0.1 is rounded to a float first.
#'   Only a double on the device makes the result double.
#' - **On a device without doubles, what is made from floats stays float.** `(F > 0) * 0.5`,
#'   `colMeans(F > 0)` and `colSums(F > 0)` are floats there, and doubles elsewhere. Counts of a
#'   mask by row or column stay exact: over more than 2^24 elements, they come as an ordinary
#'   vector. Positions, such as those from `which()`, and your own integers are never rounded; with
#'   a double they are added or multiplied on the host.
#' - **Where an `NA` meets a `NaN`**, either may come out, as base R's help says of its own
#'   arithmetic. In sums and products it is `NA`.
#' - **`ifelse(test, 1, 2)`** has the type of its sides even where every test is `NA`, if both are
#'   constants or the test's own operands.
#' - **A value has a class**, so `is.vector()` is `FALSE` for it. Give `x[]` to the few functions
#'   that stop at that, such as `PP.test()`, `getElement()`, Matrix's `Diagonal()`, `dimScale()` and
#'   `sparseMatrix()`, and in recent versions its `drop0()` and `dmperm()`; to `identical()`; and to
#'   `all.equal()` if its first argument is ordinary.
#' - **Where base R runs out of range, we may not.** `rowsum()` is compensated; `pf(log.p = TRUE)`
#'   and `qnorm(log.p = TRUE)` keep their digits in tails where some versions of R lose them; and
#'   `df(Inf, ...)` is 0.
#' - **`v[, ]`** gives a vector's elements, as in gpuR, where base R stops.
#' - **Factorizations** are as accurate as LAPACK's, but not the same to the last digit; see
#'   [solvers], [qr.gpuObject()] and [spectral].
#' - **Only a device value's own methods run on the device.** A function in another package that
#'   does not import this one calls base R's `colSums()` or `sweep()`, and gets the right answer
#'   from a download. So does an ordinary matrix with a subscript that is on the device.
#'   [gpuProfile()] lists such calls.
#'
#' @name oclmatrix-differences
NULL
