#' Sums, extremes and other reductions
#'
#' These run on the device, in the same pass as the elementwise operations that feed them:
#' the `Summary` group, `mean()`, `var()` of a vector, `sd()`, `norm()`, `anyNA()`, `colSums()`,
#' `rowSums()`, `colMeans()`, `rowMeans()`, `which()`, `which.min()`, `which.max()`, `max.col()` and
#' the cumulative functions.
#'
#' Sums are compensated, so they are as accurate as base R's, and the same from run to run.
#'
#' @param x,m,... Values on the device; further arguments are as in base R.
#' @param na.rm,trim,recursive,ties.method As in base R.
#' @return A value on the device; one number, or a range, is an ordinary vector.
#' @seealso [margins] for `apply()`, and [oclmatrix-differences]
#' @examples
#' X <- as.gpuMatrix(trees)
#' sum((X - mean(X))^2)
#' colMeans(X)
#' which(X[, "Height"] > 85)
#' @name reductions
#' @evalRd method_aliases("colSums", "rowSums", "colMeans", "rowMeans", "sd", "var", "norm")
#' @aliases norm,ANY,missing-method
#' @evalRd method_aliases("which", "which.min", "which.max")
#' @include classes.R
#' @exportMethod colSums rowSums colMeans rowMeans sd var norm which which.min which.max

NULL

fold_all <- function(x, fold, na.rm = FALSE) {
  native(rust_reduce(x, fold, 0, na.rm))
}

fold_margin <- function(x, fold, margin, na.rm = FALSE) {
  result <- native(rust_reduce(x, fold, margin, na.rm))
  labels <- dimnames(x)[[margin]]
  if (!is.null(labels)) {
    names(result) <- labels
  }
  result
}

# Base R adds in a wider type, so a sum that overflows on its way is made again at a smaller scale.
fold_in_range <- function(x, fold, na.rm) {
  result <- fold_all(x, fold, na.rm)
  if (is.infinite(result) || is.nan(result)) fold_all(x * 2^-40, fold, na.rm) * 2^40 else result
}

is_summarized <- function(name, x) {
  length(x) > 1 && is_device_value(x) && !(is.double(x) && (name == "any" || name == "all"))
}

fold_summary <- function(name, x, na.rm) {
  if (name == "sum") {
    total <- fold_in_range(x, "sum", na.rm)
    if (is.double(x) || isTRUE(abs(total) > .Machine$integer.max)) total else as.integer(total)
  } else if (name == "any" || name == "all") {
    # NA stands between FALSE and TRUE.
    ranks <- native(rust_ternary("replace", is.na(x), 1L, (x != 0L) * 2L))
    found <- c(FALSE, NA, TRUE)[fold_all(ranks, if (name == "any") "max" else "min") + 1]
    if (na.rm && is.na(found)) name == "all" else found
  } else {
    extreme <- fold_all(x, name, na.rm)
    # With no integer left, base R warns and gives an infinite double.
    if (na.rm && is.integer(extreme) && is.na(extreme)) do.call(name, list(integer())) else extreme
  }
}

#' @rdname reductions
#' @export
Summary.gpuObject <- function(..., na.rm = FALSE) {
  name <- .Generic # nolint: object_usage_linter.
  values <- list(...)
  skips <- isTRUE(as.logical(na.rm))
  if (name == "range") {
    return(range_of(values, skips))
  }
  if (length(values) == 1 && is_summarized(name, ..1)) {
    return(fold_summary(name, ..1, skips))
  }
  summarized <- vapply(values, is_summarized, NA, name = name)
  parts <- lapply(values[summarized], fold_summary, name = name, na.rm = skips)
  rest <- lapply(values[!summarized], ordinary)
  # A NaN that a part has made is not one to remove.
  if (name %in% c("sum", "prod")) {
    do.call(name, c(parts, do.call(name, c(rest, na.rm = skips))))
  } else {
    do.call(name, c(parts, rest, na.rm = skips))
  }
}

range_of <- function(values, na.rm) {
  finite <- isTRUE(values$finite)
  values$finite <- NULL
  if (finite) {
    values <- lapply(values, function(x) replace(x, !is.finite(x), NA))
  }
  unlist(lapply(c(min, max), do.call, c(values, na.rm = na.rm || finite)))
}

#' @rdname reductions
#' @export
mean.gpuObject <- function(x, trim = 0, na.rm = FALSE, ...) {
  if (!is_plain(x) || !identical(trim, 0)) {
    mean(ordinary(x), trim = trim, na.rm = na.rm, ...)
  } else if (is.double(x)) {
    fold_in_range(x, "mean", isTRUE(na.rm))
  } else {
    fold_all(x, "sum", isTRUE(na.rm)) / if (isTRUE(na.rm)) sum(!is.na(x)) else length(x)
  }
}

#' @rdname reductions
#' @export
anyNA.gpuObject <- function(x, recursive = FALSE) {
  if (is_plain(x)) fold_all(is.na(x), "max") == 1 else anyNA(ordinary(x))
}

set_methods("sd", function(x, na.rm = FALSE) {
  if (is_plain(x) && is_flag(na.rm)) {
    sqrt(fold_all(x, "var", na.rm))
  } else {
    stats::sd(ordinary(x), na.rm)
  }
})

set_pair_methods("var", function(x, y = NULL, na.rm = FALSE, use) {
  if (missing(use) && is_plain(x) && !is.matrix(x) && is.null(y) && is_flag(na.rm)) {
    return(fold_all(x, "var", na.rm))
  }
  if (missing(use)) {
    use <- if (na.rm) "na.or.complete" else "everything"
  }
  if (is.null(y) && !is.matrix(x)) in_base(stats::var, x, use = use) else cov(x, y, use)
})

margin_method <- function(name, fold, margin) {
  function(x, na.rm = FALSE, dims = 1, ...) {
    result <- if (missing(dims)) rust_sum_lines(x, fold, margin, na.rm)
    if (isS4(result)) {
      result
    } else if (!is.null(result)) {
      native(result)
    } else if (is_margin(margin, x) && is_flag(na.rm) && is_one_number(dims) && dims == 1) {
      fold_margin(x, fold, margin, na.rm)
    } else {
      in_base(getExportedValue("base", name), x, na.rm, dims)
    }
  }
}
set_methods("rowSums", margin_method("rowSums", "sum", 1))
set_methods("colSums", margin_method("colSums", "sum", 2))
set_methods("rowMeans", margin_method("rowMeans", "mean", 1))
set_methods("colMeans", margin_method("colMeans", "mean", 2))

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
    "1" = max(fold_margin(abs(x), "sum", 2)),
    I = max(fold_margin(abs(x), "sum", 1)),
    M = max(abs(x)),
    F = ,
    E = euclidean_norm(x),
    "2" = if (anyNA(x)) NA_real_ else svd(x, nu = 0, nv = 0)$d[1],
    base::norm(ordinary(x), type)
  )
}
set_methods("norm", matrix_norm, c("missing", "character"))

# The method that S4 supplies for this would take the place of Matrix's, and miss its classes.
setMethod("norm", c("ANY", "missing"), function(x, type, ...) norm(x, "O", ...))

# Squares that leave the range of the type are made again, beside the largest element.
euclidean_norm <- function(x) {
  squares <- fold_all(x^2, "sum")
  if (is.na(squares) || (squares > 1e-20 && squares < Inf)) {
    return(sqrt(squares))
  }
  largest <- max(abs(x))
  if (largest %in% c(0, Inf)) largest else largest * sqrt(fold_all((x / largest)^2, "sum"))
}

is_countable <- function(x) {
  is_plain(x) && length(x) <= .Machine$integer.max
}

which_extreme <- function(name) {
  function(x) {
    if (!is_countable(x)) {
      return(getExportedValue("base", name)(ordinary(x)))
    }
    index <- fold_all(x, name, TRUE)
    if (is.na(index)) integer() else `names<-`(index, names(x)[index])
  }
}
set_methods("which.min", which_extreme("which.min"))
set_methods("which.max", which_extreme("which.max"))

# The places where `wanted`, which has no NA, is TRUE; each stands for `places` there, if given.
compact <- function(wanted, places = spread(NULL, 0, c(length(wanted), 1))) {
  ranks <- native(rust_scan(wanted, "sum"))
  count <- ranks[length(ranks)]
  if (count == 0) {
    return(integer())
  }
  targets <- native(rust_ternary("replace", reshape(wanted, NULL), ranks, NA))
  blank <- spread(NA_integer_, 0, c(count, 1))
  found <- native(rust_assign(blank, targets, NULL, c(0, length(wanted), 1, 0), places))
  if (count == 1) ordinary(found) else found
}

set_methods("which", function(x, arr.ind = FALSE, useNames = TRUE) {
  if (!is_countable(x) || !is.logical(x) || length(x) == 1) {
    return(as_base(base::which(ordinary(x), arr.ind, useNames)))
  }
  places <- compact(x & !is.na(x))
  if (isTRUE(arr.ind) && is.array(x)) {
    return(arrayInd(ordinary(places), dim(x), dimnames(x), useNames = useNames))
  }
  if (!is.null(names(x))) {
    names(places) <- names(x)[ordinary(places)]
  }
  places
})

#' @rdname reductions
#' @export max.col
max.col <- function(m, ties.method = c("random", "first", "last"), ...) {
  ties.method <- match.arg(ties.method)
  if (!has_device_class(m) || !is_margin(1, m) || nrow(m) == 1) {
    return(base::max.col(ordinary(m), ties.method, ...))
  }
  columns <- native(rust_reduce(
    m,
    if (ties.method == "last") "last which.max" else "which.max",
    1,
    FALSE
  ))
  if (ties.method != "random") {
    return(columns)
  }
  # Base R draws among entries within 1e-5 of the row's largest size, so it gets the rows with any.
  size <- native(rust_reduce(replace(abs(m), is.infinite(m), 0), "max", 1, FALSE))
  near <- m >= native(rust_reduce(m, "max", 1, FALSE)) - 2e-5 * size
  tied <- ordinary(which(native(rust_reduce(near, "sum", 1, FALSE)) > 1))
  if (length(tied) > 0) {
    columns[tied] <- base::max.col(ordinary(m[tied, , drop = FALSE]))
  }
  columns
}

cumulate <- function(name, x) {
  if (!is_countable(x) || length(x) == 1) {
    return(in_base(name, x))
  }
  result <- native(rust_scan(x, substring(name, 4)))
  if (name == "cumsum" && is.integer(x)) {
    # Everything from the first overflow on is NA.
    beyond <- native(rust_scan(abs(result) > .Machine$integer.max, "max"))
    result <- change_type(native(rust_ternary("replace", beyond, Inf, result)), "integer")
  }
  if (!is.null(names(x))) {
    names(result) <- names(x)
  }
  result
}
