#' Triangles, row numbers and repetitions
#'
#' `upper.tri()`, `lower.tri()`, `row()`, `col()` and `rep()` of a device value are made on the
#' device, and are fused into whatever uses them. Nothing is uploaded.
#'
#' @param x A `gpuMatrix` or, for `rep()`, a `gpuVector`.
#' @param times,length.out,each,... As for [base::rep()].
#' @return As in base R, on the device.
#' @examples
#' R <- cor(as.gpuMatrix(trees))
#' R[upper.tri(R)]
#' 0.5^abs(row(R) - col(R))
#' rep(R[, 1], each = 2)
#' @name triangles
#' @evalRd method_aliases("upper.tri", "lower.tri", "row", "col")
#' @include stand-ins.R
NULL

is_grid <- function(x) is.matrix(x) && length(x) > 1

stand_in("row", function(x, as.factor = FALSE) {
  if (is_grid(x) && isFALSE(as.factor)) row_numbers(dim(x)) else base::row(x, as.factor)
})

stand_in("col", function(x, as.factor = FALSE) {
  if (is_grid(x) && isFALSE(as.factor)) col_numbers(dim(x)) else base::col(x, as.factor)
})

triangle <- function(name, without_diagonal, with_diagonal) {
  function(x, diag = FALSE) {
    if (!is_grid(x) || !is_flag(diag)) {
      return(in_base(name, list(x, diag)))
    }
    binary(if (diag) with_diagonal else without_diagonal, row_numbers(dim(x)), col_numbers(dim(x)))
  }
}
stand_in("upper.tri", triangle("upper.tri", "<", "<="))
stand_in("lower.tri", triangle("lower.tri", ">", ">="))

#' @rdname triangles
#' @export
rep.gpuObject <- function(x, times = 1, length.out = NA, each = 1, ...) {
  result <- if (is_subscriptable(x) && is_one_number(each) && each >= 1) {
    repeated(x, times, length.out, trunc(each))
  }
  if (is.null(result)) {
    return(in_base("rep", list(x, times, length.out, each)))
  }
  if (!is.null(names(x))) {
    names(result) <- rep(names(x), ordinary(times), length.out, each)
  }
  result
}

# NULL where base R refuses, or the result is too short or too long for the device.
repeated <- function(x, times, length.out, each) {
  count <- length(x) * each
  has_length <- !identical(length.out, NA)
  is_uneven <- !has_length && length(times) > 1
  total <- if (has_length) {
    if (is_one_number(length.out)) trunc(length.out)
  } else if (is_plain(times) && length(times) %in% c(1, count) && isTRUE(min(times) >= 0)) {
    sum(trunc(times)) * if (is_uneven) 1 else count
  }
  if (is.null(total) || total < 2 || max(total, count) >= 2^31) {
    return(NULL)
  }
  if (each > 1) {
    x <- broadcast(x, 2, c(each, length(x)))
  }
  if (!is_uneven) {
    return(broadcast(x, 0, c(total, 1)))
  }
  ends <- cumsum(change_type(times, "integer"))
  gather(x, list(breaks_reached(counting_numbers(total), ends, left_open = TRUE) + 1L))
}
