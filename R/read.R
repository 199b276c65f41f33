#' Bring values back to R
#'
#' `as.matrix(x)`, `x[]` and `x[, ]` return ordinary R objects. `print()` shows the shape, the type,
#' the device and the top left corner. It downloads only what it shows, as does `str()`.
#'
#' @param x,object A `gpuMatrix` or `gpuVector`.
#' @param rows,cols The most rows and columns to show; for a vector, `rows` is the most elements.
#' @param ... Passed on to the method for ordinary objects.
#' @return `as.matrix()` returns an ordinary object; `print()` returns `x`, invisibly.
#' @examples
#' A <- gpuMatrix(1:400, 20, 20)
#' A
#' print(A, rows = 2, cols = 10)
#' str(as.matrix(A))
#' @include stand-ins.R
#' @method as.matrix gpuObject
#' @export
as.matrix.gpuObject <- function(x, ...) {
  # Many functions of other packages read their argument by this.
  is_foreign <- profiling$depth > 0 && is_foreign_namespace(topenv(parent.frame()))
  if (is_foreign) read_by("as.matrix", list(x, ...)) else as.matrix(ordinary(x), ...)
}

# The same object without our class. Base R's work on it belongs in on_host().
ordinary <- function(x) {
  if (!has_device_class(x)) {
    return(x)
  }
  elements <- if (holds_numbers(x)) {
    native(.External(C_download, x))
  } else {
    asS4(unclass(x), FALSE, FALSE)
  }
  `attributes<-`(elements, plain_attributes(x))
}

#' @rdname as.matrix.gpuObject
#' @export
print.gpuObject <- function(x, rows = 10, cols = 6, ...) {
  if (!holds_numbers(x) || length(dim(x)) > 2 || length(oldClass(x)) > 1) {
    print(ordinary(x), ...)
    return(invisible(x))
  }
  shape <- if (is.matrix(x)) dim(x) else c(length(x), 1)
  shown <- pmin(shape, c(check_count(rows, "rows"), check_count(cols, "cols")))
  corner <- native(.External(C_read_runs, x, (seq_len(shown[2]) - 1) * shape[1], shown[1]))
  first <- function(labels, count) labels[seq_len(count)]
  if (is.matrix(x)) {
    dim(corner) <- shown
    if (!is.null(dimnames(x))) dimnames(corner) <- Map(first, dimnames(x), shown)
  } else {
    names(corner) <- first(names(x), shown[1])
  }

  count <- function(number) format(number, scientific = FALSE, trim = TRUE)
  title <- if (is.matrix(x)) "gpuMatrix " else "gpuVector of "
  size <- paste(count(if (is.matrix(x)) shape else length(x)), collapse = " x ")
  cat("<", title, size, ", ", type_of(x), ", on ", native(rust_device_of(x)), ">\n", sep = "")
  print(corner, ...)
  hidden <- shape - shown
  units <- paste0(if (is.matrix(x)) c("row", "column") else "element", ifelse(hidden == 1, "", "s"))
  if (any(hidden > 0)) {
    cat("... and ", toString(paste(count(hidden), "more", units)[hidden > 0]), "\n", sep = "")
  }
  invisible(x)
}

#' @rdname as.matrix.gpuObject
#' @export
setMethod("show", "gpuMatrix", function(object) print.gpuObject(object))

#' @rdname as.matrix.gpuObject
#' @export
setMethod("show", "gpuVector", function(object) print.gpuObject(object))

#' @rdname as.matrix.gpuObject
#' @importFrom utils str
#' @export
str.gpuObject <- function(object, ...) {
  if (!isFALSE(list(...)$give.head)) {
    cat(" '", oldClass(object)[1], "'", sep = "")
  }
  str(declassed(object), ...)
}

#' Wait for the device
#'
#' Operations return at once and leave the device to work. To time them, end with `synchronize()`.
#'
#' @param x Optionally, a value or a list of values to compute first. Nothing is downloaded.
#' @param wait If `FALSE`, the work for `x` is only sent to the device.
#' @return `x`, invisibly.
#' @examples
#' A <- gpuMatrix(rnorm(10000), 100, 100)
#' system.time(synchronize(A %*% A))
#' @export
synchronize <- function(x = NULL, wait = TRUE) {
  outcome <- .External(C_synchronize, x, wait)
  if (!is.null(outcome)) {
    native(outcome)
  }
  invisible(x)
}
