#' Make a matrix or a vector on the device
#'
#' `gpuMatrix()` takes its arguments as [matrix()] does, except that a matrix or a data frame keeps
#' its shape and names when neither `nrow` nor `ncol` is given. `as.gpuMatrix()` is [as.matrix()]
#' for the device. The values go to the device that [setContext()] has chosen.
#'
#' R sees a float as the double of the same value. Floats take half the memory and have about seven
#' significant digits; they are used only when asked for.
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
  if (!is.null(ctx_id)) {
    return(in_context(ctx_id, gpuMatrix(data, nrow, ncol, type, byrow, dimnames)))
  }
  data <- as_numbers(data)
  type <- check_type(type, data)
  if (!is.null(nrow)) {
    nrow <- check_count(nrow, "nrow")
  }
  if (!is.null(ncol)) {
    ncol <- check_count(ncol, "ncol")
  }
  shape <- c(nrow = nrow, ncol = ncol)
  if (is.null(shape) && is.matrix(data)) {
    shape <- c(nrow = nrow(data), ncol = ncol(data))
    if (is.null(dimnames)) dimnames <- dimnames(data)
  }
  fills <- length(shape) == 2 && prod(shape) == length(data) && max(shape) <= .Machine$integer.max
  if (!fills || !isFALSE(byrow)) {
    native(rust_check_room(prod(shape), typeof(data)))
    data <- as_base(do.call(matrix, c(list(quote(data), byrow = byrow), shape)))
    shape <- dim(data)
  }
  result <- to_device(data, type, as.integer(shape))
  if (!is.null(dimnames)) {
    as_base(dimnames(result) <- dimnames)
  }
  result
}

#' @rdname gpuMatrix
#' @export
gpuVector <- function(data, length = NULL, type = NULL, ctx_id = NULL) {
  if (missing(data)) {
    data <- if (is.null(length)) double() else 0
  }
  if (!is.null(ctx_id)) {
    return(in_context(ctx_id, gpuVector(data, length, type)))
  }
  data <- as_numbers(data)
  type <- check_type(type, data)
  if (!is.null(length) && (length <- check_count(length, "length")) != base::length(data)) {
    native(rust_check_room(length, typeof(data)))
    data <- as_base(rep_len(as.vector(data), length))
  }
  result <- to_device(data, type, NULL)
  if (!is.null(names(data))) {
    names(result) <- names(data)
  }
  result
}

#' @rdname gpuMatrix
#' @export
as.gpuMatrix <- function(object, type = NULL) {
  object <- as_numbers(object)
  if (is.matrix(object)) {
    return(gpuMatrix(object, type = type))
  }
  labels <- if (!is.null(names(object))) list(names(object), NULL)
  gpuMatrix(object, length(object), 1, type = type, dimnames = labels)
}

#' @rdname gpuMatrix
#' @export
as.gpuVector <- function(object, type = NULL) {
  gpuVector(object, type = type)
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

to_device <- function(data, type, shape) {
  if (type %in% c("integer", "logical") && typeof(data) != type && !isS4(data)) {
    data <- as_base(as.vector(data, type))
  }
  native(rust_make(data, type, shape))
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
    abort(
      "type",
      "`type` must be \"double\", \"float\", \"integer\" or \"logical\", not ",
      deparse(type, nlines = 1),
      "."
    )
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
    abort(
      "type",
      "Every column must be numeric or logical, but ",
      toString(paste0("`", names(frame)[refused], "` is ", kinds)),
      "."
    )
  }
  frame <- as.data.frame(frame)
  frame[] <- lapply(frame, function(column) ordinary(as_numbers(column)))
  as.matrix(frame)
}
