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

# These two take one or two *resolved* subscripts: integers from 1 or NA, or TRUE for a whole
# extent. The bridge's subscripts.rs has the other half.
gather <- function(x, subscripts, drop = FALSE) {
  count <- length(subscripts)
  native(.External(C_gather, x, subscripts[[1]], subscripts[[count]], count, drop, TRUE))
}

scatter <- function(x, subscripts, value) {
  count <- length(subscripts)
  native(.External(C_scatter, x, subscripts[[1]], subscripts[[count]], count, value, TRUE))
}

is_within <- function(index, extent) {
  if (!has_device_class(index) || length(index) < 2) {
    return(.External(C_is_within, ordinary(index), extent))
  }
  is.numeric(index) && isTRUE(reduce_all(index >= 1 & index <= extent, "min") == 1)
}

as_indices <- function(index) {
  if (has_device_class(index)) reshape(change_type(index, "integer"), NULL) else as.integer(index)
}

is_device_mask <- function(index, extent) {
  is.logical(index) && length(index) == extent && extent > 1 && has_device_class(index)
}

# One margin's subscript as integers from 1, or NA. Base R resolves all but the plain cases.
resolve_margin <- function(index, x, margin) {
  extent <- dim(x)[margin]
  if (is_within(index, extent)) {
    return(as_indices(index))
  }
  if (is_device_mask(index, extent)) {
    return(positions_where(index, keeps_missing = TRUE))
  }
  positions <- matrix(seq_len(extent), extent, 1, dimnames = list(dimnames(x)[[margin]], NULL))
  as.vector(on_host("[", list(positions, index, 1)))
}

# The positions `i` that a single subscript selects, and any `names`.
resolve_elements <- function(index, x) {
  pairs <- is.matrix(x) && is.matrix(index) && ncol(index) == 2 && !is.logical(index)
  if (pairs && is_within(index[, 1], nrow(x)) && is_within(index[, 2], ncol(x))) {
    return(list(i = as_indices(index[, 1]) + (as_indices(index[, 2]) - 1L) * nrow(x)))
  }
  found <- if (pairs) {
    NULL
  } else if (is_within(index, length(x))) {
    as_indices(index)
  } else if (is_device_mask(index, length(x))) {
    positions_where(index, keeps_missing = TRUE)
  }
  if (!is.null(found)) {
    return(with_names(found, x))
  }
  positions <- seq_along(x)
  attributes(positions) <- attributes(x)[c(
    if (pairs) c("dim", if (!is.null(dimnames(x))) "dimnames"),
    if (!is.null(names(x))) "names"
  )]
  positions <- on_host("[", list(positions, index))
  list(i = as.vector(positions), names = names(positions))
}

with_names <- function(positions, x) {
  list(
    i = positions,
    names = if (!is.null(names(x))) {
      names(`names<-`(logical(length(x)), names(x))[ordinary(positions)])
    }
  )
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
    rows <- if (missing(i)) TRUE else i
    result <- .External(C_gather, x, rows, if (missing(j)) TRUE else j, count, drop, FALSE)
    if (!is.null(result)) {
      return(if (isS4(result)) result else native(result))
    }
  }
  gather_by_any(x, subscripts_of(count), drop)
}

gather_by_any <- function(x, subscripts, drop) {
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
    return(gather_elements(x, resolve_elements(subscripts[[1]], x)))
  }
  resolved <- lapply(1:2, function(at) {
    if (is_given[at]) resolve_margin(subscripts[[at]], x, at) else TRUE
  })
  gather_block(x, resolved, !isFALSE(as.logical(drop)[1]))
}

#' @rdname subscripts
#' @export
`[[.gpuObject` <- function(x, ...) {
  if (!is_subscriptable(x)) {
    return(on_host("[[", list(x, ...)))
  }
  gather(x, list(one_position(x, ...)))
}

# Base R's `[[` on the positions checks the subscripts, and tells which element they mean.
one_position <- function(x, ...) {
  if (...length() == 1 && is_one_number(..1) && is_within(..1, length(x))) {
    return(trunc(as.double(..1)))
  }
  positions <- seq_along(x)
  attributes(positions) <- attributes(x)[intersect(names(attributes(x)), shape_attributes)]
  as.double(as_base(positions[[...]]))
}

gather_elements <- function(x, selected) {
  result <- gather(x, list(selected$i))
  if (is.null(selected$names)) result else `names<-`(result, selected$names)
}

selected_counts <- function(resolved, extents) {
  base::ifelse(vapply(resolved, is.logical, NA), extents, lengths(resolved))
}

gather_block <- function(x, resolved, drop) {
  if (is.null(dimnames(x))) {
    return(gather(x, resolved, drop))
  }
  shape <- selected_counts(resolved, dim(x))
  selected_names <- function(names, index) if (length(names)) names[ordinary(index)]
  labels <- Map(selected_names, dimnames(x), resolved)
  if (all(shape == 1)) {
    `dimnames<-`(gather(x, resolved), labels)[1, 1, drop = drop]
  } else if (drop && any(shape == 1)) {
    `names<-`(gather(x, resolved, TRUE), if (all(shape > 0)) labels[[which(shape != 1)]])
  } else {
    `dimnames<-`(gather(x, resolved), labels)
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
  rows <- if (missing(i)) TRUE else i
  result <- .External(C_scatter, x, rows, if (missing(j)) TRUE else j, count, value, FALSE)
  if (!is.null(result)) {
    return(if (isS4(result)) result else native(result))
  }
  result <- if (!is_subscriptable(x) || !is_plain(value) || count > 1 + is.matrix(x)) {
    NULL
  } else if (count == 2) {
    rows <- if (missing(i)) TRUE else resolve_margin(i, x, 1)
    replace_at(x, list(rows, if (missing(j)) TRUE else resolve_margin(j, x, 2)), dim(x), value)
  } else if (missing(i)) {
    replace_at(x, list(TRUE), length(x), value)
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
  at <- if (fits) tryCatch(one_position(x, ...), oclmatrix_error = function(error) NA) else NA
  if (!is.na(at)) {
    return(`[<-`(x, at, value = value))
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
    replace_at(x, list(selected$i), length(x), value, distinct = is.logical(index))
  }
}

replace_at <- function(x, resolved, extents, value, distinct = FALSE) {
  count <- prod(selected_counts(resolved, extents))
  if (count %% length(value) != 0 || (length(value) > 1 && any(vapply(resolved, anyNA, NA)))) {
    return(NULL)
  }
  scatter(x, if (distinct) resolved else Map(keep_last, resolved, extents), value)
}

# Of two values for one element, the last counts, so NA takes the place of the others' subscripts.
keep_last <- function(index, extent) {
  if (length(index) < 2 || is_distinct(index, extent)) {
    return(index)
  }
  replace(index, duplicated(index, fromLast = TRUE), NA)
}

is_distinct <- function(index, extent) {
  if (!has_device_class(index)) {
    return(isFALSE(is.unsorted(index, strictly = TRUE)))
  }
  if (device_bytes(list(index)) <= small_bytes) {
    return(!anyDuplicated(ordinary(index), incomparables = NA))
  }
  # Subscripts that repeat write the same mark, so their order does not matter.
  blank <- broadcast(FALSE, 0, c(extent, 1))
  marks <- scatter(blank, list(index), TRUE)
  sum(marks) == sum(!is.na(index))
}
