shape_attributes <- c("dim", "dimnames", "names")

# dim() and its kin first look for a method in each of a dozen classes, which takes a microsecond.
dim_of <- function(x) attr(x, "dim", TRUE)

# As NROW() and NCOL() give them.
sides_of <- function(x) {
  shape <- if (is.atomic(x)) dim_of(x) else dim(x)
  c(shape %or% length(x), 1)[1:2]
}

# Whether there is more to `x` than its elements, its dimensions and our class.
has_extras <- function(x) {
  length(attributes(x)) > is.object(x) + !is.null(dim_of(x))
}

# Those of the ordinary object that `x` stands for. Base R may have put other classes beside ours.
plain_attributes <- function(x) {
  kept <- attributes(x)
  kept$class <- if (length(kept$class) > 1) setdiff(kept$class, concrete_classes)
  if (all(names(kept) == "dim")) kept else lapply(kept, ordinary)
}

# Gives a result the "names" of an operand of its own length, its "others", or "all" of those.
inherit <- function(result, x, what = "all") {
  if (has_extras(x)) native(.External(C_inherit, result, x, what)) else result
}

# The same elements as a matrix or, if `shape` is NULL, as a vector.
reshape <- function(x, shape) {
  if (!is_device_value(x) || length(x) == 1) {
    return(`dim<-`(as.vector(ordinary(x)), shape))
  }
  make_value(x, NULL, if (!is.null(shape)) as.integer(shape))
}

change_type <- function(x, type) {
  if (has_device_class(x)) make_value(x, type, dim(x)) else `storage.mode<-`(x, type)
}

#' Change a value's shape or type
#'
#' These leave the elements on the device. `as.double()`, `as.integer()` and `as.logical()` return
#' vectors of no class, as base R's do, whose elements are downloaded only when R asks for them.
#' [as.gpuMatrix()] changes the type and keeps the class.
#'
#' @param x A `gpuMatrix` or `gpuVector`.
#' @param value The new dimensions, or `NULL`.
#' @param ... Ignored.
#' @return As in base R.
#' @examples
#' v <- gpuVector(1:6)
#' dim(v) <- c(6, 1)
#' drop(v)
#' as.logical(v - 1L)
#' @name shapes
#' @evalRd method_aliases("drop")
#' @include stand-ins.R
NULL

stand_in("drop", function(x) {
  shape <- dim(x)
  if (!holds_numbers(x) || length(shape) != 2 || length(x) == 1) {
    return(in_base("drop", list(x)))
  }
  if (all(shape != 1)) {
    return(x)
  }
  result <- `names<-`(reshape(x, NULL), dimnames(x)[[which(shape != 1)]])
  inherit(result, x, "others")
})

#' @rdname shapes
#' @export
`dim<-.gpuObject` <- function(x, value) {
  checked <- as_base(NextMethod(), "shape")
  if (!holds_numbers(x) || is.array(checked) == inherits(x, "gpuMatrix")) {
    return(checked)
  }
  inherit(make_value(x, type_of(x), dim(checked)), checked)
}

as_type <- function(x, type) {
  if (!holds_numbers(x)) {
    return(read_by("as.vector", list(x, type)))
  }
  # Nothing of ours may read the result again, so a warning must come now.
  if (type == "integer" && is.double(x)) {
    x <- synchronize(change_type(x, type))
  }
  native(.External(C_bare, x, type))
}

#' @rdname shapes
#' @export
as.double.gpuObject <- function(x, ...) as_type(x, "double")

#' @rdname shapes
#' @export
as.integer.gpuObject <- function(x, ...) as_type(x, "integer")

#' @rdname shapes
#' @export
as.logical.gpuObject <- function(x, ...) as_type(x, "logical")
