#' gpuR's names
#'
#' These let a script for gpuR run once its `library()` line is changed. They are other names for
#' what the package does anyway: a `vclMatrix` is a [gpuMatrix()], and values are never shared, so
#' `block()` and `slice()` give copies. See `vignette("gpuR", "oclmatrix")` for the differences.
#'
#' `inplace()` computes `f(x)` or `f(x, y)`, and assigns the result to the first of `x` and `y` that
#' is on the device, in the caller's frame. Other variables with the same value keep theirs.
#'
#' @param data,nrow,ncol,type,length,ctx_id As for [gpuMatrix()]; without `data`, the elements are
#'   0.
#' @param col,row Optionally, the one column or row of the matrix `data` to take.
#' @param object,x,y A value on the device. For `identity_matrix()`, `x` is the number of rows, and
#'   for `inplace()`, one of `x` and `y` may be ordinary.
#' @param ...,shared Ignored.
#' @param rowStart,rowEnd,colStart,colEnd,start,end The first and the last index to take.
#' @param MARGIN 1 to reorder rows, and 2 for columns.
#' @param order The indices, in their new order.
#' @param f A function of one or two values, such as `exp` or `+`.
#' @return A value on the device; from `inplace()`, invisibly.
#' @examples
#' A <- vclMatrix(1:12, 3, 4, type = "double")
#' inherits(A, "dvclMatrix")
#' block(A, 1, 2, 2, 4)
#' permute(A, order = 3:1)
#' slice(vclVector(A, col = 2), 2, 3)
#' B <- deepcopy(A)
#' inplace(`*`, B, 2)
#' B %*% identity_matrix(4)
#' as.vclVector(B)[, ]
#' @export
vclMatrix <- function(data = 0, nrow = NA, ncol = NA, type = NULL, ctx_id = NULL) {
  given <- function(size) if (!identical(size, NA)) size
  gpuMatrix(data, given(nrow), given(ncol), type, ctx_id = ctx_id)
}

#' @rdname vclMatrix
#' @export
vclVector <- function(data, length = NULL, type = NULL, ctx_id = NULL, col = NULL, row = NULL) {
  if (!is.null(col) && !is.null(row)) {
    abort("argument", "Give only one of `col` and `row`.")
  }
  if (!is.null(col) || !is.null(row)) {
    data <- if (is.null(col)) data[row, , drop = FALSE] else data[, col, drop = FALSE]
  }
  gpuVector(data, length, type, ctx_id)
}

#' @rdname vclMatrix
#' @export
as.vclVector <- function(object, type = NULL, shared = FALSE) {
  as.gpuVector(object, type)
}

#' @rdname vclMatrix
#' @export
deepcopy <- function(object, ...) {
  object
}

index_range <- function(first, last, extent) {
  if (!is_one_number(first) || !is_one_number(last) || first < 1 || first > last || last > extent) {
    shown <- vapply(list(first, last), deparse, "", nlines = 1, control = NULL)
    abort("argument", shown[1], " to ", shown[2], " is not a range within 1 to ", extent, ".")
  }
  first:last
}

#' @rdname vclMatrix
#' @export
block <- function(object, rowStart, rowEnd, colStart, colEnd) {
  object <- as.gpuMatrix(object)
  rows <- index_range(rowStart, rowEnd, nrow(object))
  cols <- index_range(colStart, colEnd, ncol(object))
  as.gpuMatrix(object[rows, cols, drop = FALSE], gpuType(object))
}

#' @rdname vclMatrix
#' @export
slice <- function(object, start, end) {
  object <- as.gpuVector(object)
  positions <- index_range(start, end, length(object))
  as.gpuVector(object[positions], gpuType(object))
}

#' @rdname vclMatrix
#' @export
permute <- function(x, MARGIN = 1, order) {
  if (!is_one_number(MARGIN) || !MARGIN %in% seq_len(1 + is.matrix(x))) {
    abort("argument", "`MARGIN` must be 1 or, for a matrix, 2.")
  }
  extent <- c(NROW(x), NCOL(x))[MARGIN]
  if (
    !is.numeric(order) || length(order) != extent || !setequal(ordinary(order), seq_len(extent))
  ) {
    abort("argument", "`order` must hold each of 1 to ", extent, " once.")
  }
  if (!is.matrix(x)) {
    x[order]
  } else if (MARGIN == 1) {
    x[order, , drop = FALSE]
  } else {
    x[, order, drop = FALSE]
  }
}

#' @rdname vclMatrix
#' @export
identity_matrix <- function(x, type = NULL) {
  size <- check_count(x, "x")
  as.gpuMatrix(row_numbers(c(size, size)) == col_numbers(c(size, size)), type %or% "double")
}

#' @rdname vclMatrix
#' @export
inplace <- function(f, x, y) {
  f <- match.fun(f)
  if (!has_device_class(x) && (missing(y) || !has_device_class(y))) {
    abort("type", "`x` or `y` must be a gpuMatrix or a gpuVector.")
  }
  target <- if (has_device_class(x)) substitute(x) else substitute(y)
  invisible(rebind(target, if (missing(y)) f(x) else f(x, y), parent.frame()))
}

rebind <- function(target, value, frame) {
  is_part <- is.call(target) && deparse(target[[1]])[1] %in% c("$", "@", "[", "[[")
  if (!is.name(target) && !is_part) {
    abort("argument", "`", deparse(target, nlines = 1), "` is not a variable to put the result in.")
  }
  eval(call("<-", target, value), frame)
}

#' Require a kind of device
#'
#' gpuR's helpers for scripts and for other packages' tests. Each `has_*_skip()` skips the current
#' testthat test unless the machine has such a device. `pocl_check()` skipped tests on a PoCL that
#' mishandled `NA`; this package sees to `NA` itself, so it never skips.
#'
#' @param device_idx,context_idx As for [deviceHasDouble()].
#' @param severity `"stop"`, `"warning"`, `"message"` or `"none"`.
#' @param type `"gpu"`, `"cpu"` or `"host"`. The context stays if it is of that type.
#' @return `set_device_context()` returns the number of the context that was current before.
#'   The others return `NULL`, invisibly.
#' @examples
#' before <- set_device_context("host")
#' assert_has_double()
#' setContext(before)
#' if (requireNamespace("testthat", quietly = TRUE)) {
#'   tryCatch(has_gpu_skip(), skip = conditionMessage)
#' }
#' @export
assert_has_double <- function(
  device_idx = NULL,
  context_idx = currentContext(),
  severity = "stop"
) {
  severity <- as_base(match.arg(severity, c("stop", "warning", "message", "none")))
  info <- context_info(find_context(device_idx, context_idx))
  text <- paste(info$deviceName, "has no double precision; use type = \"float\" or another device.")
  if (!info$double_support) {
    switch(
      severity,
      stop = abort("device", text),
      warning = warn("device", text),
      message = message(text)
    )
  }
  invisible()
}

usable_contexts <- function(type) {
  contexts <- listContexts()
  contexts$context[contexts$supported & contexts$device_type == type]
}

#' @rdname assert_has_double
#' @export
set_device_context <- function(type) {
  type <- as_base(match.arg(chartr("A-Z", "a-z", type), c("gpu", "cpu", "accelerator", "host")))
  before <- currentContext()
  # The host stands in for a CPU that has no OpenCL driver.
  contexts <- c(usable_contexts(type), if (type == "cpu") usable_contexts("host"))
  if (length(contexts) == 0) {
    skip_unless(!identical(Sys.getenv("TESTTHAT"), "true"), paste("There is no", type))
    abort("device", "There is no usable device of type \"", type, "\"; see gpuReport().")
  }
  if (deviceType() != type) {
    setContext(contexts[1])
  }
  before
}

skip_unless <- function(condition, reason) {
  if (!condition) {
    testthat::skip(reason)
  }
  invisible()
}

#' @rdname assert_has_double
#' @export
has_gpu_skip <- function() skip_unless(length(usable_contexts("gpu")) > 0, "There is no GPU")

#' @rdname assert_has_double
#' @export
has_cpu_skip <- function() skip_unless(length(usable_contexts("cpu")) > 0, "There is no CPU device")

#' @rdname assert_has_double
#' @export
has_multiple_gpu_skip <- function() {
  skip_unless(length(usable_contexts("gpu")) > 1, "There are fewer than two GPUs")
}

#' @rdname assert_has_double
#' @export
has_double_skip <- function() skip_unless(deviceHasDouble(), "The device has no double precision")

#' @rdname assert_has_double
#' @export
has_multiple_double_skip <- function() {
  has_double <- vapply(usable_contexts("gpu"), deviceHasDouble, NA, gpu_idx = NULL)
  skip_unless(sum(has_double) > 1, "There are fewer than two GPUs with double precision")
}

#' @rdname assert_has_double
#' @export
pocl_check <- function() invisible()
