#' Read and replace elements
#'
#' Subscripts are base R's: positive, negative, zero, `NA`, logical, names and matrices, ordinary or
#' on the device. `head()`, `tail()`, `diag()` and `diag<-` build on them. `x[]` and `x[, ]` give
#' the whole value, a vector's too, as an ordinary object.
#'
#' Assignment copies on modify, as in base R: the first assignment to a value copies it on the
#' device, and those that follow change that copy in place. An assignment that makes a vector longer
#' is done by base R, from a download.
#'
#' @param x A `gpuMatrix` or `gpuVector`.
#' @param i,j,...,drop,value As for [Extract].
#' @return A value on the device; a result that is one number is an ordinary one.
#' @examples
#' X <- as.gpuMatrix(trees)
#' X[X[, "Height"] > 85, c("Girth", "Volume")]
#' X[X < 10] <- NA
#' X[1, ] <- 0
#' head(X, 3)
#' @name subscripts
NULL

is_within <- function(index, extent) {
  if (!is.numeric(index) || length(index) == 0 || (is.object(index) && !has_device_class(index))) {
    FALSE
  } else if (has_device_class(index) && length(index) > 1) {
    isTRUE(fold_all(index >= 1 & index <= extent, "min") == 1)
  } else {
    isTRUE(min(index) >= 1 && max(index) <= extent)
  }
}

as_indices <- function(index) {
  if (has_device_class(index)) reshape(change_type(index, "integer"), NULL) else as.integer(index)
}

# A logical value on the device as positions, with NA where it is NA.
mask_indices <- function(mask) {
  places <- spread(NULL, 0, c(length(mask), 1))
  missing <- reshape(is.na(mask), NULL)
  compact(mask | is.na(mask), native(rust_ternary("replace", missing, NA, places)))
}

is_device_mask <- function(index, extent) {
  is.logical(index) && length(index) == extent && extent > 1 && has_device_class(index)
}

# One margin's subscript as integers from 1, or NA. Base R settles all but the plain cases.
resolve_margin <- function(index, x, margin) {
  extent <- dim(x)[margin]
  if (is_within(index, extent)) {
    return(as_indices(index))
  }
  if (is_device_mask(index, extent)) {
    return(mask_indices(index))
  }
  places <- matrix(seq_len(extent), extent, 1, dimnames = list(dimnames(x)[[margin]], NULL))
  as.vector(on_host("[", list(places, index, 1)))
}

# What a single subscript selects: `i`, and `j` if it pairs rows with columns, and any `names`.
resolve_elements <- function(index, x) {
  pairs <- is.matrix(x) && is.matrix(index) && ncol(index) == 2 && !is.logical(index)
  if (pairs && is_within(index[, 1], nrow(x)) && is_within(index[, 2], ncol(x))) {
    return(list(i = as_indices(index[, 1]), j = as_indices(index[, 2])))
  }
  if (!pairs && is.null(names(x))) {
    if (is_within(index, length(x))) {
      return(list(i = as_indices(index)))
    }
    if (is_device_mask(index, length(x))) {
      return(list(i = mask_indices(index)))
    }
  }
  places <- seq_along(x)
  attributes(places) <- attributes(x)[c(
    if (pairs) c("dim", if (!is.null(dimnames(x))) "dimnames"),
    if (!is.null(names(x))) "names"
  )]
  places <- on_host("[", list(places, index))
  list(i = as.vector(places), names = names(places))
}

is_subscriptable <- function(x) {
  is_countable(x) && length(dim(x)) %in% c(0, 2)
}

# The first `count` subscripts of the method that calls this, with those that are empty left so.
subscripts_of <- function(count, frame = parent.frame()) {
  further <- as.list(substitute(list(...), frame))[-1]
  names <- c("i", "j", paste0("..", seq_along(further), recycle0 = TRUE))[seq_len(count)]
  lapply(lapply(names, as.name), function(name) {
    if (eval(call("missing", name), frame)) substitute() else eval(name, frame)
  })
}

#' @rdname subscripts
#' @export
`[.gpuObject` <- function(x, i, j, ..., drop = TRUE) {
  count <- nargs() - 1 - !missing(drop)
  if (count > 0 && (missing(i) || is.logical(i)) && is_misreader(parent.frame())) {
    x <- assign("x", read_by("identity", list(x)), parent.frame())
    return(read_by("[", c(list(x), subscripts_of(count), drop = drop)))
  }
  if (!missing(i) || !missing(j)) {
    result <- rust_pick_plain(
      x,
      if (missing(i)) TRUE else i,
      if (missing(j)) TRUE else j,
      count,
      drop
    )
    if (!is.null(result)) {
      return(if (isS4(result)) result else native(result))
    }
  }
  pick_by_any(x, subscripts_of(count), drop)
}

pick_by_any <- function(x, subscripts, drop) {
  count <- length(subscripts)
  is_given <- !vapply(subscripts, identical, NA, substitute())
  if (!any(is_given) && count < 2 + is.null(dim(x))) {
    return(ordinary(x))
  }
  if (!any(is_given) && count == 2 && is.matrix(x)) {
    return(do.call(`[`, c(list(ordinary(x)), subscripts, drop = drop)))
  }
  if (!is_subscriptable(x) || count > 1 + is.matrix(x)) {
    return(on_host("[", c(list(x), subscripts, drop = drop)))
  }
  if (count == 1) {
    return(pick_elements(x, resolve_elements(subscripts[[1]], x)))
  }
  rows <- if (is_given[1]) resolve_margin(subscripts[[1]], x, 1)
  cols <- if (is_given[2]) resolve_margin(subscripts[[2]], x, 2)
  pick_block(x, rows, cols, !isFALSE(as.logical(drop)[1]))
}

#' @rdname subscripts
#' @export
`[[.gpuObject` <- function(x, ...) {
  if (!is_subscriptable(x)) {
    return(on_host("[[", list(x, ...)))
  }
  native(rust_runs(x, one_place(x, ...) - 1, 1))
}

# Base R's `[[` on a stand-in checks the subscripts, and tells which element they mean.
one_place <- function(x, ...) {
  if (...length() == 1 && is_one_number(..1) && is_within(..1, length(x))) {
    return(trunc(as.double(..1)))
  }
  places <- seq_along(x)
  attributes(places) <- attributes(x)[intersect(names(attributes(x)), shape_attributes)]
  as.double(as_base(places[[...]]))
}

element_at <- function(x, row, col, height) {
  if (is.na(row) || is.na(col)) {
    return(as.vector(NA, typeof(x)))
  }
  native(rust_runs(x, row - 1 + (col - 1) * height, 1))
}

pick_elements <- function(x, selected) {
  height <- if (is.null(selected$j)) 0 else nrow(x)
  count <- length(selected$i)
  result <- if (count == 1) {
    element_at(x, selected$i, selected$j %or% 1, height)
  } else {
    native(rust_pick(x, selected$i, selected$j, c(height, count, 1, 1), NULL))
  }
  if (!is.null(selected$names)) {
    names(result) <- selected$names
  }
  result
}

block_shape <- function(x, rows, cols) {
  c(if (is.null(rows)) nrow(x) else length(rows), if (is.null(cols)) ncol(x) else length(cols))
}

pick_block <- function(x, rows, cols, drop) {
  shape <- block_shape(x, rows, cols)
  labels <- dimnames(x)
  if (!is.null(labels)) {
    select <- function(names, index) {
      if (is.null(index) || is.null(names)) names else names[ordinary(index)]
    }
    labels <- Map(select, labels, list(rows, cols))
  }
  if (all(shape == 1)) {
    one <- matrix(element_at(x, rows %or% 1, cols %or% 1, nrow(x)), dimnames = labels)
    return(one[1, 1, drop = drop])
  }
  drops <- drop && any(shape == 1)
  result <- native(rust_pick(x, rows, cols, c(nrow(x), shape, 0), if (!drops) shape))
  if (is.null(labels)) {
    result
  } else if (drops) {
    `names<-`(result, if (length(result) > 0) labels[[which(shape != 1)]])
  } else {
    `dimnames<-`(result, labels)
  }
}

#' @rdname subscripts
#' @export
`[<-.gpuObject` <- function(x, i, j, ..., value) {
  if (missing(value)) {
    # Called by name, base R takes the last argument for the value.
    call <- replace(sys.call(), 1:2, list(`[<-`, x))
    names(call) <- c(character(length(call) - 1), "value")
    return(eval.parent(call))
  }
  count <- nargs() - 2
  result <- rust_assign_plain(
    x,
    if (missing(i)) TRUE else i,
    if (missing(j)) TRUE else j,
    count,
    value
  )
  if (!is.null(result)) {
    return(if (isS4(result)) result else native(result))
  }
  result <- if (!is_subscriptable(x) || !is_plain(value) || count > 1 + is.matrix(x)) {
    NULL
  } else if (count == 2) {
    rows <- if (!missing(i)) resolve_margin(i, x, 1)
    cols <- if (!missing(j)) resolve_margin(j, x, 2)
    replace_at(x, rows, cols, c(nrow(x), block_shape(x, rows, cols), 0), value)
  } else if (missing(i)) {
    replace_at(x, NULL, NULL, c(0, length(x), 1, 0), value)
  } else {
    replace_elements(x, i, value)
  }
  if (!is.null(result)) {
    return(result)
  }
  result <- on_host("[<-", c(list(x), subscripts_of(count), list(value = value)))
  back_to_device(result, list(x, value), least = 0)
}

#' @rdname subscripts
#' @export
`[[<-.gpuObject` <- function(x, ..., value) {
  fits <- is_subscriptable(x) && is_plain(value) && length(value) == 1
  place <- if (fits) tryCatch(one_place(x, ...), oclmatrix_error = function(error) NA) else NA
  if (!is.na(place)) {
    return(`[<-`(x, place, value = value))
  }
  back_to_device(on_host("[[<-", list(x, ..., value = value)), list(x, value), least = 0)
}

# These give NULL for whatever base R refuses, warns of, or does by making `x` longer.
replace_elements <- function(x, index, value) {
  # A longer mask makes `x` longer, even where it is FALSE.
  if (is.logical(index) && length(index) > length(x)) {
    return(NULL)
  }
  selected <- resolve_elements(index, x)
  if (is_device_mask(index, length(x)) || !anyNA(selected$i)) {
    height <- if (is.null(selected$j)) 0 else nrow(x)
    # Rows may repeat among pairs, so pairs are told apart by their place.
    places <- if (height > 0) selected$i + (selected$j - 1L) * height else selected$i
    replace_at(x, places, NULL, c(0, length(places), 1, 0), value, distinct = is.logical(index))
  }
}

replace_at <- function(x, rows, cols, layout, value, distinct = FALSE) {
  count <- layout[2] * layout[3]
  if (count %% length(value) != 0 || (length(value) > 1 && (anyNA(rows) || anyNA(cols)))) {
    return(NULL)
  }
  if (!distinct) {
    rows <- keep_last(rows, if (layout[1] > 0) nrow(x) else length(x))
    cols <- keep_last(cols, ncol(x))
  }
  native(rust_assign(x, rows, cols, layout, value))
}

# Of two values for one element, the last counts, so NA takes the place of the others' subscripts.
keep_last <- function(index, extent) {
  if (length(index) < 2 || is_distinct(index, extent)) {
    return(index)
  }
  on_host("[<-", list(index), "subscripts on the device repeat", fun = function(index) {
    replace(index, duplicated(index, fromLast = TRUE), NA)
  })
}

is_distinct <- function(index, extent) {
  if (!has_device_class(index)) {
    return(isFALSE(is.unsorted(index, strictly = TRUE)))
  }
  if (device_bytes(list(index)) <= small_bytes) {
    return(!anyDuplicated(ordinary(index), incomparables = NA))
  }
  # Subscripts that repeat write the same mark, so their order does not matter.
  blank <- spread(FALSE, 0, c(extent, 1))
  marks <- native(rust_assign(blank, index, NULL, c(0, length(index), 1, 0), TRUE))
  sum(marks) == sum(!is.na(index))
}
