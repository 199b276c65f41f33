#' Sorting, ranking and searching
#'
#' `sort()`, `order()`, `rank()`, `rev()`, `unique()`, `duplicated()`, `anyDuplicated()` and
#' `findInterval()` run on the device, with base R's rules for ties, `NA` and names. Sorting is
#' stable, whatever `method` is asked for, and `sort(partial = )` sorts all of the vector.
#'
#' The keys of `order()` may be any mix of device values and ordinary vectors, factors and text.
#'
#' @param x A `gpuVector` or `gpuMatrix`.
#' @param decreasing,na.last,incomparables,MARGIN,fromLast,... As in base R.
#' @return As in base R, on the device.
#' @seealso [quantiles], and [apply] for each row or column
#' @examples
#' v <- gpuVector(c(b = 3, a = 1, d = NA, c = 3))
#' sort(v)
#' order(v, c(2, 1, 1, 1), decreasing = TRUE)
#' rank(v)
#' unique(v)
#' findInterval(v, c(0, 2, 4))
#' @name sorting
#' @aliases order
#' @evalRd method_aliases("rank", "findInterval")
#' @include stand-ins.R
NULL

# Sorts each column of `x`, or each stretch of `rows` elements. ops/src/sort/mod.rs lists what that
# `gives`, and `na.last` is TRUE, FALSE or "keep". One column comes back as a vector.
sort_columns <- function(x, gives, decreasing = FALSE, na.last = TRUE, rows = NROW(x)) {
  element <- type_of(x)
  # A float holds the halves up to here.
  in_floats <- gives == "average" && rows <= 2^23 && (element == "float" || gives_floats(list(x)))
  fields <- list(
    rows = rows,
    cols = length(x) / rows,
    decreasing = decreasing,
    missing_first = isFALSE(na.last),
    keeps_missing = is.character(na.last),
    gives = gives,
    fractions = if (in_floats) "float" else "double"
  )
  perform("Sort", list(x), fields, element)
}

is_sortable <- function(x) is_subscriptable(x) && length(x) > 1

is_one_logical <- function(x) is.logical(x) && length(x) == 1

counting_numbers <- function(count) broadcast(NULL, 0, c(count, 1))

#' @rdname sorting
#' @export
sort.gpuObject <- function(x, decreasing = FALSE, na.last = NA, ...) {
  others <- list(...)
  is_served <- sum(names(others) %in% c("method", "partial")) == length(others) &&
    (is.null(others$partial) || (is_within(others$partial, length(x)) && isFALSE(decreasing)))
  if (!is_sortable(x) || !is_flag(decreasing) || !is_one_logical(na.last) || !is_served) {
    return(in_base("sort", c(list(x, decreasing, na.last = na.last), others)))
  }
  if (!is.null(others$partial)) {
    names(x) <- NULL
  }
  if (!is.null(names(x)) || !is.na(na.last)) {
    return(selected(x, order_by(list(x), na.last, decreasing)))
  }
  sorted <- sort_columns(x, "values", decreasing, rows = length(x))
  if (!is_known_complete(x) && is.na(sorted[length(x)])) sorted[!is.na(sorted)] else sorted
}

# The elements at positions that are known to be within `x`, with their names.
selected <- function(x, positions) gather_elements(x, with_names(positions, x))

# A stable sort by each key in turn, from the last.
order_by <- function(keys, na.last = TRUE, decreasing = FALSE) {
  decreasing <- rep_len(decreasing, length(keys))
  positions <- NULL
  in_order <- function(x) if (is.null(positions)) x else gather(x, list(positions))
  for (at in rev(seq_along(keys))) {
    key <- in_order(keys[[at]])
    step <- sort_columns(key, "order", decreasing[at], na.last, length(key))
    positions <- if (is.null(positions)) step else gather(positions, list(step))
  }
  if (!is.na(na.last)) {
    return(positions)
  }
  positions[!in_order(Reduce(`|`, lapply(keys, function(key) reshape(is.na(key), NULL))))]
}

# An ordinary key as numbers that are in its order.
as_key <- function(key, method) {
  if (is.character(key) && !is.object(key)) {
    match(key, sort(unique(c(key)), method = method))
  } else if (is.object(key) && !has_device_class(key) && is.atomic(key)) {
    as.vector(xtfrm(key))
  } else {
    key
  }
}

stand_in_for_dots("order", function(..., na.last, decreasing, method) {
  method <- as_base(match.arg(method, c("auto", "shell", "radix")))
  keys <- lapply(list(...), as_key, method)
  fit <- all(vapply(keys, function(key) is_countable(key) && length(key) == length(..1), NA))
  has_directions <- is.logical(decreasing) &&
    !anyNA(decreasing) &&
    length(decreasing) %in% c(1, if (method != "shell") length(keys))
  if (!fit || length(..1) < 2 || !is_one_logical(na.last) || !has_directions) {
    return(in_base("order", list(..., na.last = na.last, decreasing = decreasing, method = method)))
  }
  order_by(keys, na.last, decreasing)
})

tie_rules <- c("average", "first", "last", "random", "max", "min")

is_rule_for_gaps <- function(na.last) is_flag(na.last) || identical(na.last, "keep")

stand_in(
  "rank",
  function(x, na.last = TRUE, ties.method = c("average", "first", "last", "random", "max", "min")) {
    ties.method <- as_base(match.arg(ties.method, tie_rules))
    if (identical(na.last, NA) && is_sortable(x)) {
      return(rank(selected(x, positions_where(!is.na(x))), TRUE, ties.method))
    }
    if (!is_sortable(x) || !is_rule_for_gaps(na.last)) {
      return(in_base("rank", list(x, na.last, ties.method)))
    }
    keys <- reshape(x, NULL)
    if (ties.method == "random") {
      keys <- with_ties_broken(keys)
      ties.method <- "first"
    }
    `names<-`(sort_columns(keys, ties.method, na.last = na.last), names(x))
  }
)

# Distinct integers in the order of `x`, with a random number drawn for each element that it has.
with_ties_broken <- function(x) {
  present <- positions_where(!is.na(x))
  keys <- broadcast(NA_integer_, 0, c(length(x), 1))
  if (length(present) == 0) {
    return(keys)
  }
  order <- order_by(list(gather(x, list(present)), gpuRunif(length(present))))
  scatter(keys, list(gather(present, list(order))), counting_numbers(length(present)))
}

#' @rdname sorting
#' @export
rev.gpuObject <- function(x) {
  if (is_sortable(x)) selected(x, rev_positions(length(x))) else in_base("rev", list(x))
}

rev_positions <- function(count) as.integer(count):1L

# For each row, a number that only equal rows share. Each turn joins the columns in pairs.
row_codes <- function(x) {
  while (NCOL(x) > 1) {
    codes <- sort_columns(x, "first equal")
    half <- ceiling(ncol(x) / 2)
    x <- codes[, seq_len(half)] * as.double(nrow(x)) + codes[, seq(ncol(x) - half + 1, ncol(x))]
  }
  x
}

# Of the elements of a vector, or the rows or columns of a matrix. NULL if that is for base R.
duplicates <- function(x, incomparables, MARGIN, fromLast) {
  if (!is_sortable(x) || !isFALSE(incomparables) || !is_flag(fromLast)) {
    return(NULL)
  }
  if (is.matrix(x)) {
    # Two codes must fit a double together.
    if (!is_margin(MARGIN, x) || dim(x)[MARGIN] < 2 || dim(x)[MARGIN] > 2^26) {
      return(NULL)
    }
    x <- row_codes(if (MARGIN == 1) x else t(x))
  }
  turned <- function(x) if (fromLast) gather(x, list(rev_positions(length(x)))) else x
  turned(sort_columns(turned(x), "first equal") != counting_numbers(length(x)))
}

#' @rdname sorting
#' @export
duplicated.gpuObject <- function(x, incomparables = FALSE, MARGIN = 1, fromLast = FALSE, ...) {
  found <- if (length(dim(x)) < 2 || isTRUE(min(dim(x)) > 1)) {
    duplicates(x, incomparables, MARGIN, fromLast)
  }
  if (is.null(found)) {
    return(in_base("duplicated", list(x, incomparables, MARGIN = MARGIN, fromLast = fromLast, ...)))
  }
  # Versions of R differ in whether that of a matrix is an array.
  if (!is.matrix(x) || !is.array(duplicated(base::diag(2)))) {
    return(found)
  }
  `dimnames<-`(reshape(found, length(found)), dimnames(x)[MARGIN])
}

#' @rdname sorting
#' @export
anyDuplicated.gpuObject <- function(x, incomparables = FALSE, MARGIN = 1, fromLast = FALSE, ...) {
  found <- duplicates(x, incomparables, MARGIN, fromLast)
  if (is.null(found)) {
    return(on_host(
      "anyDuplicated",
      list(x, incomparables, MARGIN = MARGIN, fromLast = fromLast, ...)
    ))
  }
  index <- reduce_all(found, if (fromLast) "last which.max" else "which.max")
  if (found[index]) index else 0L
}

#' @rdname sorting
#' @export
unique.gpuObject <- function(x, incomparables = FALSE, MARGIN = 1, fromLast = FALSE, ...) {
  found <- duplicates(x, incomparables, MARGIN, fromLast)
  if (is.null(found)) {
    in_base("unique", list(x, incomparables, MARGIN = MARGIN, fromLast = fromLast, ...))
  } else if (!is.matrix(x)) {
    gather(x, list(positions_where(!found)))
  } else if (MARGIN == 1) {
    x[!found, , drop = FALSE]
  } else {
    x[, !found, drop = FALSE]
  }
}

# How many of the sorted `breaks` each element has reached or, with `left_open`, passed.
breaks_reached <- function(x, breaks, left_open = FALSE) {
  fields <- list(length = length(x), breaks = length(breaks), left_open = left_open)
  perform("Search", list(x, breaks), fields, common_type(list(x, breaks, 0L)))
}

is_sorted <- function(x) {
  last <- length(x)
  !anyNA(x) && (last == 1 || !any(gather(x, list(2:last)) < gather(x, list(1:(last - 1)))))
}

stand_in_for_any(
  "findInterval",
  c("x", "vec"),
  function(x, vec, rightmost.closed = FALSE, all.inside = FALSE, left.open = FALSE, ...) {
    flags <- list(rightmost.closed, all.inside, left.open)
    fit <- is_plain(x) && is_countable(vec) && all(vapply(flags, is_flag, NA)) && ...length() == 0
    if (
      !fit ||
        length(vec) < 1 + all.inside ||
        !isTRUE(if (is.object(vec)) is_sorted(vec) else !is.unsorted(vec))
    ) {
      return(in_base("findInterval", c(list(x, vec), flags, list(...))))
    }
    x <- without_attributes(x)
    last <- length(vec)
    found <- breaks_reached(x, vec, left.open)
    if (rightmost.closed) {
      found <- if (left.open) found + (x == vec[[1]]) else found - (x == vec[[last]])
    }
    found <- if (all.inside) pmin(pmax(found, 1L), last - 1L) else found
    if (length(found) == 1) reshape(found, NULL) else found
  }
)
