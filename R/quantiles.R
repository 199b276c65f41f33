#' Medians and quantiles
#'
#' `median()`, `quantile()` of all nine types, `mad()`, `IQR()`, `fivenum()` and the trimmed
#' `mean()` run on the device. So does `p.adjust()`, by any method but Hommel's.
#'
#' @param x A `gpuVector` or `gpuMatrix`.
#' @param probs,na.rm,names,type,... As in base R.
#' @return As in base R, on the device; one number is an ordinary one.
#' @seealso [sorting], and [apply] for each row or column
#' @examples
#' v <- gpuVector(precip)
#' median(v)
#' quantile(v, c(0.1, 0.9))
#' mad(v)
#' @name quantiles
#' @evalRd method_aliases("IQR", "p.adjust")
#' @include stand-ins.R
NULL

# The elements at some positions of each sorted column. `positions` has a column for each of the
# `counts$distinct` numbers of elements that columns have.
order_statistics <- function(x, positions, counts) {
  shape <- dim(x)
  fields <- list(
    rows = shape[1],
    cols = shape[2],
    count = nrow(positions),
    skip_missing = counts$skips
  )
  storage.mode(positions) <- "integer"
  perform("OrderStatistics", list(x, for_each_column(positions, counts, x)), fields, type_of(x))
}

# The numbers of elements in the columns, as the `distinct` ones and `which` each column has.
column_counts <- function(x, na.rm) {
  counts <- if (na.rm && has_gaps(x)) ordinary(colSums(!is.na(x))) else nrow(x)
  distinct <- unique(counts)
  list(distinct = distinct, which = match(counts, distinct), skips = na.rm)
}

for_each_column <- function(table, counts, x) {
  if (ncol(table) == 1) {
    broadcast(c(table), 1, c(nrow(table), ncol(x)), x, as_matrix = TRUE)
  } else {
    gather(if (is.double(table)) as_real(table, x) else table, list(TRUE, counts$which))
  }
}

as_column <- function(x) make_value(x, NULL, c(length(x), 1L))

median_columns <- function(x, na.rm) {
  counts <- column_counts(x, na.rm)
  middle <- (counts$distinct + 1) / 2
  if (all(middle %% 1 == 0 | counts$distinct == 0)) {
    return(reshape(order_statistics(x, rbind(floor(middle)), counts), NULL))
  }
  medians <- reduce_margin(
    order_statistics(x, rbind(floor(middle), ceiling(middle)), counts),
    "mean",
    2
  )
  # Base R's NA for a gap has the type of the data.
  if (!is.double(x) && all(is.na(medians))) change_type(medians, typeof(x)) else medians
}

#' @rdname quantiles
#' @export
median.gpuObject <- function(x, na.rm = FALSE, ...) {
  if (is_countable(x) && is_flag(na.rm)) {
    median_columns(as_column(x), na.rm)
  } else {
    on_host("median", list(x, na.rm))
  }
}

# Where a quantile lies among `n` sorted elements: after the one at `lower`, by a `share` of the way
# to the next (Hyndman and Fan, "Sample quantiles in statistical packages", 1996).
quantile_place <- function(n, p, type) {
  if (type == 7) {
    place <- 1 + (n - 1) * p
    return(list(lower = floor(place), share = place - floor(place)))
  }
  if (type > 3) {
    start <- c(0, 1 / 2, 0, NA, 1 / 3, 3 / 8)[type - 3]
    end <- if (type == 4) 1 else start
    place <- start + p * (n + 1 - start - end)
    fuzz <- 4 * .Machine$double.eps
    share <- place - floor(place + fuzz)
    return(list(lower = floor(place + fuzz), share = share * (abs(share) >= fuzz)))
  }
  place <- n * p - if (type == 3) 1 / 2 else 0
  lower <- floor(place + step_fuzz())
  is_past <- place > lower
  list(
    lower = lower,
    share = switch(type, is_past, (is_past + 1) / 2, place != lower | lower %% 2 == 1)
  )
}

# Versions of R differ in whether a place that is a rounding short of a step has reached it.
step_fuzz <- function() {
  4 * .Machine$double.eps * (stats::quantile(1:2, 0.5 - 2^-54, type = 2, names = FALSE) > 1)
}

# A matrix with a row for each of `probs`, which are from 0 to 1 or NA.
quantile_columns <- function(x, probs, type, na.rm) {
  counts <- column_counts(x, na.rm)
  n <- matrix(counts$distinct, length(probs), length(counts$distinct), byrow = TRUE)
  place <- quantile_place(n, probs, type)
  within <- function(at) base::pmin(base::pmax(at, 1), n)
  shares <- replace(place$share * 1, place$share %in% c(1, NA), 0)
  lower <- within(place$lower + (place$share == 1))
  if (all(shares == 0)) {
    result <- order_statistics(x, lower, counts)
    return(if (type == 7) as_real(result) else result)
  }
  # A device finds two neighbours at the cost of one.
  pairs <- matrix(rbind(c(lower), c(within(place$lower + (place$share > 0)))), 2 * length(probs))
  ends <- order_statistics(x, pairs, counts)
  low <- gather(ends, list(2L * seq_along(probs) - 1L, TRUE))
  high <- gather(ends, list(2L * seq_along(probs), TRUE))
  is_between <- low != high
  if (type != 7 && !is.double(x) && !any(is_between, na.rm = TRUE)) {
    return(low)
  }
  between <- for_each_column(1 - shares, counts, x) *
    low +
    for_each_column(shares, counts, x) * high
  ternary("replace", is_between, between, low)
}

# Base R judges the arguments, and gives the quantiles' names. NULL if they are not for the device.
quantile_arguments <- function(probs, na.rm, names, type, ...) {
  probs <- ordinary(probs)
  fit <- is_plain(probs) && is_flag(na.rm) && is_one_number(type) && type %in% 1:9
  if (fit && all(...names() %in% "digits")) {
    labels <- base::names(as_base(stats::quantile(0, probs, names = names, ...)))
    list(probs = base::pmin(base::pmax(as.double(probs), 0), 1), names = labels)
  }
}

#' @rdname quantiles
#' @export
quantile.gpuObject <- function(
  x,
  probs = seq(0, 1, 0.25),
  na.rm = FALSE,
  names = TRUE,
  type = 7,
  ...
) {
  given <- if (is_sortable(x)) quantile_arguments(probs, na.rm, names, type, ...)
  if (is.null(given)) {
    return(in_base("quantile", list(x, probs, na.rm, names, type, ...)))
  }
  result <- reshape(quantile_columns(as_column(x), given$probs, type, na.rm), NULL)
  if (!na.rm && !is_known_complete(x) && anyNA(result) && anyNA(x)) {
    abort("value", "missing values and NaN's not allowed if 'na.rm' is FALSE")
  }
  `names<-`(result, given$names)
}

stand_in("IQR", function(x, na.rm = FALSE, type = 7) {
  if (!is_sortable(x)) {
    return(on_host("IQR", list(x, na.rm, type)))
  }
  quartiles <- ordinary(quantile(as_real(x), c(0.25, 0.75), na.rm, FALSE, type))
  quartiles[2] - quartiles[1]
})

trimmed_mean <- function(x, trim, na.rm) {
  sorted <- sort(reshape(x, NULL))
  n <- length(sorted)
  if (n < length(x) && !na.rm) {
    return(NA_real_)
  }
  dropped <- floor(n * trim)
  if (n == 0) {
    NaN
  } else if (trim >= 0.5) {
    median(sorted)
  } else {
    mean(sorted[(dropped + 1):(n - dropped)])
  }
}

stand_in("p.adjust", function(p, method = stats::p.adjust.methods, n = length(p)) {
  method <- as_base(match.arg(method, stats::p.adjust.methods))
  kept <- if (is_sortable(p) && !method %in% c("hommel", "none")) {
    order_by(list(p), NA, decreasing = !method %in% c("holm", "bonferroni"))
  }
  if (length(kept) < 2 || !(missing(n) || (is_one_number(n) && n >= length(kept)))) {
    return(in_base("p.adjust", c(list(p, method), if (!missing(n)) list(n))))
  }
  n <- if (missing(n)) length(kept) else n
  numbers <- reshape(as_real(p), NULL)
  sorted <- gather(numbers, list(kept))
  turns <- as_real(counting_numbers(length(kept)), p)
  ranks <- length(kept) + 1 - turns
  adjusted <- switch(
    method,
    bonferroni = n * sorted,
    holm = cummax((n + 1 - turns) * sorted),
    hochberg = cummin((n + 1 - ranks) * sorted),
    BY = cummin(sum(1 / as_real(counting_numbers(n), p)) * n / ranks * sorted),
    cummin(n / ranks * sorted)
  )
  `names<-`(scatter(numbers, list(kept), pmin(adjusted, 1)), names(p))
})
