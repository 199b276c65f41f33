#' Sums, extremes and other reductions
#'
#' These run on the device, in the same pass as the elementwise operations that feed them:
#' the `Summary` group, `mean()`, `var()` of a vector, `sd()`, `norm()`, `anyNA()`, `colSums()`,
#' `rowSums()`, `colMeans()`, `rowMeans()`, `which()`, `which.min()`, `which.max()`, `max.col()` and
#' the cumulative functions.
#'
#' Sums are compensated, so they are as accurate as base R's, and the same from run to run.
#' `max.col()` hands the rows that nearly tie to base R, so it draws the same random numbers.
#'
#' @param x,... Values on the device; further arguments are as in base R.
#' @param na.rm,trim,recursive As in base R.
#' @return A value on the device; one number, or a range, is an ordinary vector.
#' @seealso [apply], [quantiles], [groups] and [oclmatrix-differences]
#' @examples
#' X <- as.gpuMatrix(trees)
#' sum((X - mean(X))^2)
#' colMeans(X)
#' which(X[, "Height"] > 85)
#' @name reductions
#' @aliases max.col
#' @evalRd method_aliases("colSums", "rowSums", "colMeans", "rowMeans", "sd", "var", "norm")
#' @evalRd method_aliases("which", "which.min", "which.max", "max.col")
#' @include stand-ins.R
NULL

reduce_all <- function(x, reduction, na.rm = FALSE) {
  native(.External(C_reduce, x, reduction, 0, na.rm))
}

# As a value on the device, so that more work can be queued before R waits for it.
queue_reduction <- function(x, reduction, na.rm = FALSE) {
  native(.External(C_queue_reduction, x, reduction, na.rm))
}

# The number of such a value.
awaited <- function(x) native(.External(C_download, x))

reduce_margin <- function(x, reduction, margin, na.rm = FALSE) {
  result <- native(.External(C_reduce, x, reduction, margin, na.rm))
  labels <- attr(x, "dimnames")[[margin]]
  if (!is.null(labels)) {
    names(result) <- labels
  }
  result
}

is_summarized <- function(name, x) {
  length(x) > 1 && is_device_value(x) && !(is.double(x) && (name == "any" || name == "all"))
}

# 0 for FALSE, 1 for NA and 2 for TRUE.
truth_ranks <- function(x) ternary("replace", is.na(x), 1L, (x != 0L) * 2L)

reduce_summary <- function(name, x, na.rm) {
  if (name == "sum") {
    total <- reduce_all(x, "sum", na.rm)
    if (is.double(x) || isTRUE(abs(total) > .Machine$integer.max)) total else as.integer(total)
  } else if (name == "any" || name == "all") {
    found <- c(FALSE, NA, TRUE)[reduce_all(truth_ranks(x), if (name == "any") "max" else "min") + 1]
    if (na.rm && is.na(found)) name == "all" else found
  } else {
    extreme <- reduce_all(x, name, na.rm)
    # With no integer left, base R warns and gives an infinite double.
    if (na.rm && is.integer(extreme) && is.na(extreme)) do.call(name, list(integer())) else extreme
  }
}

#' @rdname reductions
#' @export
Summary.gpuObject <- function(..., na.rm = FALSE) {
  name <- .Generic # nolint: object_usage_linter.
  result <- if (...length() == 1L) .External(C_summarize, name, ..1, na.rm)
  if (!is.null(result)) {
    return(if (is.double(result)) result else native(result))
  }
  values <- list(...)
  skips <- isTRUE(as.logical(na.rm))
  if (name == "range") {
    return(range_of(values, skips))
  }
  if (length(values) == 1 && is_summarized(name, ..1)) {
    return(reduce_summary(name, ..1, skips))
  }
  summarized <- vapply(values, is_summarized, NA, name = name)
  parts <- lapply(values[summarized], reduce_summary, name = name, na.rm = skips)
  rest <- lapply(values[!summarized], function(x) if (length(x) == 1) ordinary(x) else x)
  # A NaN that a part has made is not one to remove.
  if (name %in% c("sum", "prod")) {
    do.call(name, c(parts, on_host(name, c(rest, na.rm = skips))))
  } else {
    on_host(name, c(parts, rest, na.rm = skips))
  }
}

range_of <- function(values, na.rm) {
  finite <- isTRUE(values$finite)
  values$finite <- NULL
  if (finite) {
    values <- lapply(values, function(x) replace(x, !is.finite(x), NA))
  }
  skips <- na.rm || finite
  x <- if (length(values) == 1) values[[1]]
  if (is.double(x) && is_summarized("range", x) && is_plain(x)) {
    least <- queue_reduction(x, "min", skips)
    most <- queue_reduction(x, "max", skips)
    return(c(awaited(least), awaited(most)))
  }
  unlist(lapply(c(min, max), do.call, c(values, na.rm = skips)))
}

#' @rdname reductions
#' @export
mean.gpuObject <- function(x, trim = 0, na.rm = FALSE, ...) {
  result <- if (missing(trim)) .External(C_summarize, "mean", x, na.rm)
  if (!is.null(result)) {
    native(result)
  } else if (!is_plain(x) || !is_one_number(trim) || (trim > 0 && !is_countable(x))) {
    on_host("mean", list(x, trim = trim, na.rm = na.rm, ...))
  } else if (trim > 0) {
    trimmed_mean(x, trim, isTRUE(na.rm))
  } else if (is.double(x)) {
    reduce_all(x, "mean", isTRUE(na.rm))
  } else {
    reduce_all(x, "sum", isTRUE(na.rm)) / if (isTRUE(na.rm)) sum(!is.na(x)) else length(x)
  }
}

#' @rdname reductions
#' @export
anyNA.gpuObject <- function(x, recursive = FALSE) {
  if (is_plain(x)) reduce_all(is.na(x), "max") == 1 else on_host("anyNA", list(x))
}

# An upload tells this for free, which saves a wait for the device.
is_known_complete <- function(x) is_device_value(x) && native(.External(C_is_known_complete, x))

has_gaps <- function(x) !is_known_complete(x) && anyNA(x)

stand_in("sd", function(x, na.rm = FALSE) {
  fits <- is_plain(x) && is_flag(na.rm)
  if (fits) reduce_all(x, "sd", na.rm) else on_host("sd", list(x, na.rm))
})

stand_in("var", pair = TRUE, function(x, y = NULL, na.rm = FALSE, use) {
  if (missing(use) && is_plain(x) && !is.matrix(x) && is.null(y) && is_flag(na.rm)) {
    return(reduce_all(x, "var", na.rm))
  }
  if (missing(use)) {
    use <- if (na.rm) "na.or.complete" else "everything"
  }
  if (is.null(y) && !is.matrix(x)) in_base("var", list(x, use = use)) else cov(x, y, use)
})

margin_method <- function(name, reduction, margin) {
  function(x, na.rm = FALSE, dims = 1, ...) {
    result <- if (missing(dims)) .External(C_reduce_plain, x, reduction, margin, na.rm)
    if (isS4(result)) {
      result
    } else if (!is.null(result)) {
      native(result)
    } else if (is_margin(margin, x) && is_flag(na.rm) && is_one_number(dims) && dims == 1) {
      reduce_margin(x, reduction, margin, na.rm)
    } else {
      in_base(name, list(x, na.rm, dims))
    }
  }
}
stand_in("rowSums", margin_method("rowSums", "sum", 1))
stand_in("colSums", margin_method("colSums", "sum", 2))
stand_in("rowMeans", margin_method("rowMeans", "mean", 1))
stand_in("colMeans", margin_method("colMeans", "mean", 2))

matrix_norm <- function(x, type, ...) {
  if (missing(type)) {
    type <- "O"
  }
  letter <- if (is_margin(1, x) && is.character(type) && length(type) == 1) toupper(type) else ""
  if (!is.double(x) && nzchar(letter)) {
    x <- x + 0
  }
  switch(
    EXPR = letter,
    O = ,
    "1" = max(reduce_margin(abs(x), "sum", 2)),
    I = max(reduce_margin(abs(x), "sum", 1)),
    M = max(abs(x)),
    F = ,
    E = euclidean_norm(x),
    "2" = if (anyNA(x)) NA_real_ else svd(x, nu = 0, nv = 0)$d[1],
    on_host("norm", list(x, type))
  )
}
stand_in("norm", matrix_norm, evaluated = c("type", "x"), seconds = c("missing", "character"))
# S4 has supplied this one. Kept here, it would take the place of Matrix's when we are loaded.
removeMethod("norm", c("ANY", "missing"))

# Squares that leave the range of the type are made again, beside the largest element.
euclidean_norm <- function(x) {
  squares <- reduce_all(x^2, "sum")
  if (is.na(squares) || (squares > 1e-20 && squares < Inf)) {
    return(sqrt(squares))
  }
  largest <- max(abs(x))
  if (largest %in% c(0, Inf)) largest else largest * sqrt(reduce_all((x / largest)^2, "sum"))
}

is_countable <- function(x) {
  is_plain(x) && length(x) <= .Machine$integer.max
}

which_extreme <- function(name) {
  function(x) {
    if (!is_countable(x)) {
      return(on_host(name, list(x)))
    }
    index <- reduce_all(x, name, TRUE)
    if (is.na(index)) integer() else `names<-`(index, names(x)[index])
  }
}
stand_in("which.min", which_extreme("which.min"))
stand_in("which.max", which_extreme("which.max"))

# The positions at which a mask is TRUE and, if it `keeps_missing`, NA for each NA.
positions_where <- function(mask, keeps_missing = FALSE) {
  native(.External(C_positions, mask, keeps_missing))
}

stand_in("which", function(x, arr.ind = FALSE, useNames = TRUE) {
  if (!is_countable(x) || !is.logical(x) || length(x) == 1) {
    return(on_host("which", list(x, arr.ind, useNames)))
  }
  positions <- positions_where(x)
  if (isTRUE(arr.ind) && is.array(x)) {
    return(read_by("arrayInd", list(positions, dim(x), dimnames(x), useNames = useNames)))
  }
  if (!is.null(names(x))) {
    names(positions) <- names(x)[ordinary(positions)]
  }
  positions
})

# It has `...` for the sake of R CMD check; see checks.R.
setGeneric(
  "max.col",
  function(m, ties.method = c("random", "first", "last"), ...) standardGeneric("max.col"),
  useAsDefault = function(m, ties.method = c("random", "first", "last"), ...) {
    base::max.col(m, ties.method, ...)
  }
)
stand_in("max.col", function(m, ties.method = c("random", "first", "last"), ...) {
  ties.method <- chosen(ties.method, c("random", "first", "last"))
  # For random ties, a row is one work-item's.
  if (!is_margin(1, m) || nrow(m) == 1 || (ties.method == "random" && ncol(m) > 2^16)) {
    return(on_host("max.col", list(m, ties.method)))
  }
  reduction <- c(random = "max.col", first = "which.max", last = "last which.max")[[ties.method]]
  columns <- native(.External(C_reduce, m, reduction, 1, FALSE))
  # Base R draws a number whenever an element nearly ties with the largest before it, so it gets the
  # rows in which that may happen. Some are among any large number.
  tied <- if (ties.method == "random") which(columns == 0L)
  if (length(tied) > 0) {
    reason <- "R's random numbers break its ties"
    refused <- if (length(tied) > nrow(m) / 16) "at once" else "never"
    columns[tied] <- on_host("max.col", list(m[tied, , drop = FALSE]), reason, refused)
  }
  columns
})

# A vector, in which the results for each row (1) or column (2) follow each other.
scan_margin <- function(x, name, margin) {
  native(.External(C_scan, x, substring(name, 4), margin))
}

cumulate <- function(name, x) {
  if (!is_countable(x) || length(x) == 1) {
    return(in_base(name, list(x)))
  }
  result <- scan_margin(x, name, 0)
  if (name == "cumsum" && is.integer(x)) {
    result <- missing_after_overflow(result, x)
  }
  if (has_extras(x)) {
    names(result) <- names(x)
  }
  result
}

# The device gives NA only for the sums that are beyond an integer, and base R for all from the
# first.
missing_after_overflow <- function(sums, terms) {
  first <- which.max(is.na(sums))
  if (is.na(sums[first]) && !is.na(terms[first])) {
    warn("value", "integer overflow in 'cumsum'; use 'cumsum(as.numeric(.))'")
    sums[broadcast(NULL, 0, c(length(sums), 1)) >= first] <- NA
  }
  sums
}
