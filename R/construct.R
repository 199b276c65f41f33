#' Make a matrix or a vector on the device
#'
#' `gpuMatrix()` takes its arguments as [matrix()] does, except that a matrix or a data frame keeps
#' its shape and names when neither `nrow` nor `ncol` is given. A fourth argument is `byrow` if it
#' is logical, and `type` otherwise. `as.gpuMatrix()` is [as.matrix()] for the device. The values go
#' to the device that [setContext()] has chosen.
#'
#' R sees a float as the double of the same value. Floats take half the memory and have about seven
#' significant digits; they are used only when asked for.
#'
#' @section Copies:
#' Compiled code, such as data.table's, may write into a vector in place. So a value keeps a private
#' copy of its data on the host, from which it is restored if the device fails. A temporary, as in
#' `gpuMatrix(rnorm(n))`, needs no copy.
#'
#' Such code may also write into the value itself. Once it has been given the means, and for a value
#' from `readRDS()` or `load()`, each use begins with a look for changes, which is a pass over the
#' host's memory. [gpuProfile()] shows it, and `A <- gpuMatrix(A)` ends it.
#'
#' @param data,object A numeric or logical vector or matrix, or a data frame of such columns.
#' @param nrow,ncol,byrow,dimnames As for [matrix()].
#' @param type `"double"`, `"float"`, `"integer"` or `"logical"`. By default, the data's own type.
#' @param length The length, to which `data` is recycled. Without `data`, the vector holds zeros.
#' @param ctx_id Optionally, the context to put the values in first, as for [setContext()]. Work on
#'   them still runs in the current one.
#' @return A [gpuMatrix-class] or [gpuVector-class] object.
#' @seealso [as.matrix.gpuObject()] for the way back.
#' @examples
#' A <- gpuMatrix(rnorm(6), 2, 3)
#' A
#' gpuMatrix(1:4, 2, type = "float")
#' as.gpuMatrix(trees)
#' gpuVector(c(a = 1, b = 2))
#' @export
gpuMatrix <- function(
  data = NA,
  nrow = NULL,
  ncol = NULL,
  type = NULL,
  byrow = FALSE,
  dimnames = NULL,
  ctx_id = NULL
) {
  is_ours <- is_temporary(environment(), quote(data), sys.call())
  # In matrix(), byrow and dimnames come fourth and fifth.
  if (is_flag(type) && !any(c("type", "byrow") %in% names(sys.call()))) {
    dimnames <- if (missing(byrow)) dimnames else byrow
    byrow <- type
    type <- NULL
  }
  if (!is.null(ctx_id)) {
    return(in_context(ctx_id, gpuMatrix(data, nrow, ncol, type, byrow, dimnames)))
  }
  data <- as_numbers(data)
  type <- check_type(type, data)
  dimnames <- dimnames %or% if (is.null(nrow %or% ncol) && is.matrix(data)) dimnames(data)
  shape <- known_sides(data, nrow, ncol)
  fills <- fills_exactly(data, shape)
  if (all(fills, isTRUE(byrow), has_device_class(data))) {
    data <- t(to_device(data, type, as.integer(rev(shape))))
  } else if (!all(fills, isFALSE(byrow))) {
    native(rust_check_room(prod(shape), typeof(data)))
    data <- read_by("matrix", c(list(data, byrow = byrow), shape), kind = "argument")
    shape <- dim(data)
    is_ours <- TRUE
  }
  result <- to_device(data, type, as.integer(shape), is_ours)
  if (!is.null(dimnames)) {
    as_base(dimnames(result) <- dimnames)
  }
  result
}

# Those of `nrow` and `ncol` that are given, or follow from the data.
known_sides <- function(data, nrow, ncol) {
  nrow <- if (!is.null(nrow)) check_count(nrow, "nrow")
  ncol <- if (!is.null(ncol)) check_count(ncol, "ncol")
  shape <- c(nrow = nrow, ncol = ncol)
  if (is.null(shape) && is.matrix(data)) {
    c(nrow = nrow(data), ncol = ncol(data))
  } else if (length(shape) == 1 && isTRUE(length(data) %% shape == 0)) {
    c(nrow = nrow %or% (length(data) / ncol), ncol = ncol %or% (length(data) / nrow))
  } else {
    shape
  }
}

fills_exactly <- function(data, shape) {
  length(shape) == 2 && prod(shape) == length(data) && max(shape) <= .Machine$integer.max
}

#' @rdname gpuMatrix
#' @export
gpuVector <- function(data, length = NULL, type = NULL, ctx_id = NULL) {
  if (missing(data)) {
    data <- if (is.null(length)) double() else 0
  }
  is_ours <- is_temporary(environment(), quote(data), sys.call())
  if (!is.null(ctx_id)) {
    return(in_context(ctx_id, gpuVector(data, length, type)))
  }
  data <- as_numbers(data)
  type <- check_type(type, data)
  if (!is.null(length) && (length <- check_count(length, "length")) != base::length(data)) {
    native(rust_check_room(length, typeof(data)))
    data <- read_by("rep_len", list(as.vector(data), length), kind = "argument")
    is_ours <- TRUE
  }
  result <- to_device(data, type, NULL, is_ours)
  if (!is.null(names(data))) {
    names(result) <- names(data)
  }
  result
}

#' @rdname gpuMatrix
#' @export
as.gpuMatrix <- function(object, type = NULL) {
  is_ours <- is_temporary(environment(), quote(object), sys.call())
  if (is_device_value(object) && length(dim_of(object)) == 2 && !has_extras(object)) {
    return(make_value(object, check_type(type, object), dim_of(object)))
  }
  # A class such as dist keeps a matrix in a vector.
  if (is.numeric(object) && !is.matrix(object) && has_s3_method("as.matrix", object)) {
    object <- as.matrix(object)
    is_ours <- FALSE
  }
  object <- as_numbers(object)
  is_matrix <- is.matrix(object)
  shape <- if (is_matrix) dim(object) else c(length(object), 1)
  if (max(shape) > .Machine$integer.max) {
    abort("argument", "A vector of length ", shape[1], " is too long to be a column.")
  }
  result <- to_device(object, check_type(type, object), as.integer(shape), is_ours)
  labels <- if (is_matrix) {
    dimnames(object)
  } else if (!is.null(names(object))) {
    list(names(object), NULL)
  }
  if (is.null(labels)) result else `dimnames<-`(result, labels)
}

#' @rdname gpuMatrix
#' @export
as.gpuVector <- function(object, type = NULL) {
  gpuVector(object, type = type)
}

# Whether another package's class has a method of its own.
has_s3_method <- function(generics, x) {
  classes <- if (!has_device_class(x)) oldClass(x)
  is_found <- function(name) {
    exists(name, .BaseNamespaceEnv[[".__S3MethodsTable__."]], inherits = FALSE) ||
      exists(name, mode = "function")
  }
  methods <- paste0(rep(generics, each = length(classes)), ".", classes, recycle0 = TRUE)
  any(vapply(methods, is_found, NA))
}

# Whether a constructor may take over its argument's memory, where it would otherwise need a copy:
# nothing else can reach a temporary. An argument that came through `...` is also the caller's.
is_temporary <- function(frame, argument, call) {
  if (eval(call("is.object", argument), frame)) {
    return(is.data.frame(eval(argument, frame)))
  }
  .External(C_is_unshared, argument, frame) &&
    !any(vapply(as.list(call), identical, NA, quote(...)))
}

#' The type of a value's elements
#'
#' @param x A `gpuMatrix` or `gpuVector`.
#' @return `"double"`, `"float"`, `"integer"` or `"logical"`. [typeof()] calls a float a double,
#'   since that is how R sees it. Floats that have been given values which no float holds are
#'   doubles from then on.
#' @examples
#' gpuType(gpuMatrix(1:4, 2))
#' gpuType(gpuMatrix(1:4, 2, type = "float"))
#' @export
gpuType <- function(x) {
  if (!has_device_class(x)) {
    abort("type", "`x` must be a gpuMatrix or a gpuVector, but is ", describe_class(x), ".")
  }
  type_of(x)
}

in_context <- function(id, expr) {
  before <- currentContext()
  on.exit(setContext(before))
  setContext(id)
  expr
}

# `x` as a value of a type, with no attribute but `dim`, which is integer or NULL.
make_value <- function(x, type, dim, is_temporary = FALSE) {
  native(.External(C_make, x, type, dim, is_temporary))
}

to_device <- function(data, type, shape, is_temporary = FALSE) {
  if (type %in% c("integer", "logical") && typeof(data) != type && !has_device_class(data)) {
    data <- as_base(as.vector(data, type))
    is_temporary <- TRUE
  }
  make_value(data, type, shape, is_temporary)
}

check_type <- function(type, data) {
  if (is.null(type)) {
    return(if (has_device_class(data)) gpuType(data) else typeof(data))
  }
  types <- c(
    double = "double",
    numeric = "double",
    float = "float",
    integer = "integer",
    int = "integer",
    logical = "logical"
  )
  # Not tolower(), which turns "I" into a dotless letter in Turkish.
  known <- if (is.character(type) && length(type) == 1) types[chartr("A-Z", "a-z", type)] else NA
  if (is.na(known)) {
    given <- deparse(type, nlines = 1)
    abort("type", '`type` must be "double", "float", "integer" or "logical", not ', given, ".")
  }
  unname(known)
}

is_numbers <- function(x) {
  is.numeric(x) || is.logical(x)
}

# A numeric or logical vector or array, of no class but ours.
as_numbers <- function(data) {
  if (is_device_value(data)) {
    return(data)
  }
  if (is.data.frame(data)) {
    return(frame_as_matrix(data))
  }
  if (isS4(data) && !is.atomic(data) && length(dim(data)) == 2) {
    data <- as.matrix(data)
  }
  if (!is_numbers(data)) {
    abort("type", "The data must be numeric or logical, but is ", describe_class(data), ".")
  }
  if (is.object(data)) {
    # A class such as integer64 keeps something other than its numbers in its doubles.
    numbers <- if (is.double(data)) as.double(data) else as.vector(data)
    attributes(numbers) <- attributes(data)[intersect(names(attributes(data)), shape_attributes)]
    data <- numbers
  }
  data
}

frame_as_matrix <- function(frame) {
  refused <- !vapply(frame, is_numbers, NA)
  if (any(refused)) {
    kinds <- vapply(frame[refused], describe_class, "")
    columns <- toString(paste0("`", names(frame)[refused], "` is ", kinds))
    abort("type", "Every column must be numeric or logical, but ", columns, ".")
  }
  frame <- as.data.frame(frame)
  frame[] <- lapply(frame, function(column) ordinary(as_numbers(column)))
  as.matrix(frame)
}
