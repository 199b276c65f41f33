#' Base R's generics that would stumble over the class
#'
#' The default methods of these generics treat an object with a class differently from a plain
#' vector. `diff()`, `head()` and `tail()` run on the device; the others download their argument.
#' So do `ts()`, `rle()`, `embed()` and `toeplitz()`. `I()` drops the class, and leaves the elements
#' on the device until R reads them.
#'
#' A value that base R has reshaped, stripped or given another class behaves as what it now is.
#' Data frames, tibbles, vctrs, knitr, Matrix and MatrixGenerics take a value as the ordinary vector
#' or matrix that it stands for.
#'
#' @param x,target A `gpuMatrix` or `gpuVector`.
#' @param current,lag,differences,mode,nm,... As in base R.
#' @return As in base R.
#' @examples
#' A <- gpuMatrix(c(3, 1, 4, 1), 2)
#' diff(A)
#' all.equal(A, matrix(c(3, 1, 4, 1), 2))
#' @name interop
#' @evalRd method_aliases("I", "ts", "rle", "embed", "toeplitz")
NULL

#' @rdname interop
#' @export
diff.gpuObject <- function(x, lag = 1, differences = 1, ...) {
  fits <- is_one_number(lag) &&
    is_one_number(differences) &&
    min(lag, differences) >= 1 &&
    lag == trunc(lag)
  if (!fits || lag * differences >= NROW(x) || length(dim(x)) > 2) {
    return(in_base("diff", list(x, lag, differences)))
  }
  rows <- function(index) if (is.matrix(x)) x[index, , drop = FALSE] else x[index]
  for (turn in seq_len(differences)) {
    x <- rows((lag + 1):NROW(x)) - rows(seq_len(NROW(x) - lag))
  }
  x
}

#' @rdname interop
#' @method all.equal gpuObject
#' @export
all.equal.gpuObject <- function(target, current, ...) {
  read_by("all.equal", list(target, current, ...))
}

#' @rdname interop
#' @export
as.data.frame.gpuObject <- function(x, ..., nm = deparse1(substitute(x))) {
  convert <- function(x, ...) {
    if (is.array(x)) as.data.frame(x, ...) else as.data.frame.vector(x, ..., nm = nm)
  }
  read_by("as.data.frame", list(x, ...), convert)
}
