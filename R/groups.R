#' Sums and other summaries by group
#'
#' `rowsum()` and `tabulate()` run on the device. So do `tapply()` and `ave()` with `sum`, `mean`,
#' `min`, `max`, `prod`, `var`, `sd`, `median` or `length`; any other function gets ordinary
#' vectors from a download. The groups may be factors, text or numbers, on the device or not.
#'
#' Sums are compensated and add in a fixed order, so they are the same from run to run.
#'
#' @param x A `gpuMatrix` or `gpuVector`.
#' @param group,reorder,na.rm,... As for [base::rowsum()].
#' @return As in base R, on the device.
#' @examples
#' X <- as.gpuMatrix(iris[1:4])
#' rowsum(X, iris$Species)
#' tapply(X[, 1], iris$Species, mean)
#' head(X[, 1] - ave(X[, 1], iris$Species))
#' @name groups
#' @evalRd method_aliases("tabulate", "tapply", "ave")
#' @include stand-ins.R
NULL

stand_in("tabulate", function(bin, nbins = max(1L, bin, na.rm = TRUE)) {
  # With the device value first, max() finds our method.
  if (missing(nbins) && is_plain(bin)) {
    nbins <- suppressWarnings(max(bin, 1L, na.rm = TRUE))
  }
  if (
    !is_countable(bin) || is.logical(bin) || !is_one_number(nbins) || nbins < 2 || nbins >= 2^31
  ) {
    return(in_base("tabulate", list(bin, nbins)))
  }
  count_codes(bin, trunc(nbins))
})

count_codes <- function(codes, bins) {
  perform("Tabulate", list(codes), list(length = length(codes), bins = bins), "integer")
}

# The rows in the `order` of a numeric key, where each group `ends` in that order, and the groups'
# `keys`. A row whose key is missing is in no group.
groups_by <- function(key) {
  key <- as_column(key)
  order <- sort_columns(key, "order")
  sorted <- gather(key, list(order))
  following <- gather(sorted, list(counting_numbers(length(key)) + 1L))
  ends <- positions_where(sorted != following | (is.na(following) & !is.na(sorted)))
  list(order = order, ends = ends, keys = ordinary(gather(sorted, list(ends))))
}

group_starts <- function(groups) {
  before <- gather(groups$ends, list(counting_numbers(length(groups$ends)) - 1L))
  replace(before, is.na(before), 0L) + 1L
}

# A matrix with a row for each group, in the type that a reduction by column would have.
reduce_groups <- function(x, groups, reduction, na.rm) {
  is_exact <- reduction %in%
    c("min", "max") ||
    (reduction == "sum" && !(is.logical(x) && NROW(x) <= 2^24 && gives_floats(list(x))))
  sizes <- list(rows = NROW(x), cols = NCOL(x), groups = length(groups$ends))
  fields <- c(sizes, reduction = reduction, skip_missing = na.rm)
  element <- if (is_exact) type_of(x) else real_type(list(x))
  perform("ReduceGroups", list(x, groups$order, groups$ends), fields, element)
}

is_grouping <- function(index, rows) {
  length(index) == rows &&
    (is_countable(index) || is.factor(index) || is.vector(index, "character"))
}

#' @rdname groups
#' @export
rowsum.gpuObject <- function(x, group, reorder = TRUE, na.rm = FALSE, ...) {
  if (!has_rows_to_sum(x, group) || !is_flag(reorder) || !is_flag(na.rm)) {
    return(in_base("rowsum", list(x, group, reorder, na.rm)))
  }
  index <- if (is.character(group)) factor(group) else group
  key <- if (is.factor(index)) as.integer(index) else index
  found <- (if (reorder) sums_by_small_keys(x, key, na.rm)) %or%
    sums_by_any_keys(x, key, reorder, na.rm)
  sums <- if (is.integer(x)) suppressWarnings(change_type(found$sums, "integer")) else found$sums
  labels <- if (is.factor(index)) levels(index)[found$keys] else as.character(found$keys)
  `dimnames<-`(sums, list(labels, colnames(x)))
}

# Gathering a group's rows from a long column wastes most of what is read. So where groups are few,
# and none is much larger than the others, columns are read in order. The host's cache holds the
# sums of many more.
most_streamed_groups <- function() if (native(.External(C_has_device))) 256L else 32768L

may_stream <- function(x) NROW(x) >= 2^14

streamed_sums <- function(x, codes, counts, na.rm) {
  groups <- length(counts)
  if (max(counts) <= 16 * mean(counts)) {
    fields <- list(skip_missing = na.rm, rows = length(codes), cols = NCOL(x), groups = groups)
    perform("Rowsum", list(x, codes), fields, type_of(x))
  }
}

# These give the `sums` and their `keys`. Small integers, as of a factor, need no sorting.
sums_by_small_keys <- function(x, key, na.rm) {
  if (!is.integer(key) || !may_stream(x)) {
    return(NULL)
  }
  codes <- if (is.object(key)) key else as_column(key)
  counts <- ordinary(count_codes(codes, most_streamed_groups()))
  keys <- base::which(counts > 0L)
  last <- max(keys, 0L)
  sums <- if (sum(counts) == length(key)) streamed_sums(x, codes, counts[seq_len(last)], na.rm)
  if (!is.null(sums)) {
    list(sums = if (length(keys) < last) gather(sums, list(keys, TRUE)) else sums, keys = keys)
  }
}

sums_by_any_keys <- function(x, key, reorder, na.rm) {
  groups <- groups_by(key)
  sums <- if (may_stream(x) && length(groups$keys) <= most_streamed_groups()) {
    streamed_sums(x, breaks_reached(key, groups$keys), diff(c(0L, ordinary(groups$ends))), na.rm)
  }
  sums <- sums %or% reduce_groups(x, groups, "sum", na.rm)
  if (reorder) {
    return(list(sums = sums, keys = groups$keys))
  }
  met <- ordinary(order(gather(groups$order, list(group_starts(groups)))))
  list(sums = gather(sums, list(met, TRUE)), keys = groups$keys[met])
}

has_rows_to_sum <- function(x, group) {
  fit <- is_sortable(x) && is.numeric(x) && NROW(x) > 1
  fit && is_grouping(group, NROW(x)) && !is.array(group) && !has_gaps(group)
}

# The groups of a list of indices, with the `levels` of each index and the `cells` of their table
# that have a group. NULL if they are for base R.
crossed_groups <- function(indices, rows) {
  if (length(indices) == 0 || !all(vapply(indices, is_grouping, NA, rows))) {
    return(NULL)
  }
  codes <- NULL
  levels <- list()
  for (index in indices) {
    if (is_plain(index)) {
      groups <- groups_by(index)
      labels <- as.character(groups$keys)
      # factor() has a level for NaN, and one for all numbers that print alike.
      if (
        length(labels) == 0 || (is.double(index) && (anyDuplicated(labels) || any(is.nan(index))))
      ) {
        return(NULL)
      }
      if (length(indices) == 1) {
        return(c(groups, list(levels = list(labels), cells = seq_along(labels))))
      }
      own <- breaks_reached(index, groups$keys)
    } else {
      index <- as.factor(index)
      labels <- levels(index)
      own <- as.integer(index)
    }
    stride <- prod(lengths(levels))
    levels <- c(levels, list(labels))
    if (prod(lengths(levels)) >= 2^31) {
      return(NULL)
    }
    codes <- if (is.null(codes)) own else codes + as.integer(stride) * (own - 1L)
  }
  groups <- groups_by(codes)
  if (length(groups$keys) > 0) c(groups, list(levels = levels, cells = groups$keys))
}

group_medians <- function(x, groups, na.rm) {
  starts <- group_starts(groups)
  sorted <- gather(x, list(groups$order))
  sorted <- gather(sorted, list(order_by(list(group_numbers(groups, length(x)), sorted))))
  counts <- reshape(change_type(reduce_groups(!is.na(x), groups, "sum", FALSE), "integer"), NULL)
  is_missing <- if (na.rm) counts == 0L else starts + counts <= groups$ends
  middle <- function(offset) gather(sorted, list(replace(starts + offset %/% 2L, is_missing, NA)))
  if (all(counts %% 2L == 1L | is_missing)) {
    return(middle(counts))
  }
  reduce_margin(cbind(middle(counts - 1L), middle(counts), deparse.level = 0), "mean", 1)
}

# The number of the group at each place of their order.
group_numbers <- function(groups, rows) {
  breaks_reached(counting_numbers(rows), groups$ends, left_open = TRUE) + 1L
}

# A vector with `fun` of each group, or NULL if that is for base R.
summarize_groups <- function(x, groups, name, na.rm) {
  if (name == "length") {
    return(groups$ends - group_starts(groups) + 1L)
  }
  if (name == "median") {
    return(group_medians(x, groups, na.rm))
  }
  result <- reshape(reduce_groups(x, groups, name, na.rm), NULL)
  # Base R warns of a group that has no extreme.
  if (!na.rm || !name %in% c("min", "max") || !any(is.infinite(result))) {
    in_base_type(result, x, name, na.rm)
  }
}

group_summaries <- c("sum", "mean", "max", "min", "prod", "var", "sd", "median", "length")

tapply_on_device <- function(X, INDEX, FUN, ..., default) {
  name <- if (is_sortable(X) && !is.null(FUN)) name_among(FUN, group_summaries)
  na.rm <- if (!is.null(name) && (name != "length" || ...length() == 0)) only_na_rm(...)
  indices <- if (is.list(INDEX)) INDEX else list(INDEX)
  groups <- if (is_flag(na.rm) && length(default) == 1 && is_plain(default)) {
    crossed_groups(indices, length(X))
  }
  shape <- lengths(groups$levels)
  result <- if (prod(shape) > 1) summarize_groups(reshape(X, NULL), groups, name, na.rm)
  if (is.null(result)) {
    return(NULL)
  }
  if (length(result) < prod(shape) || !identical(default, NA)) {
    result <- scatter(broadcast(default, 0, c(prod(shape), 1), X), list(groups$cells), result)
  }
  `dimnames<-`(reshape(result, shape), `names<-`(groups$levels, names(indices)))
}

stand_in("tapply", function(X, INDEX, FUN = NULL, ..., default = NA, simplify = TRUE) {
  FUN <- if (!is.null(FUN)) match.fun(FUN)
  result <- if (isTRUE(simplify)) tapply_on_device(X, INDEX, FUN, ..., default = default)
  each <- function(X) base::tapply(X, INDEX, FUN, ..., default = default, simplify = simplify)
  result %or% on_host("tapply", list(X), fun = each, kind = NULL)
})

stand_in("ave", function(x, ..., FUN = mean) {
  name <- if (is_sortable(x)) name_among(FUN, group_summaries)
  indices <- if (...length() == 1 && is.list(..1)) ..1 else list(...)
  if (!is.null(name) && ...length() == 0) {
    return(`[<-`(x, value = FUN(x)))
  }
  groups <- if (!is.null(name)) crossed_groups(indices, length(x))
  summaries <- if (!is.null(groups)) summarize_groups(reshape(x, NULL), groups, name, FALSE)
  if (is.null(summaries)) {
    return(in_base("ave", list(x, ..., FUN = FUN), kind = NULL))
  }
  grouped <- groups$ends[length(groups$ends)]
  rows <- if (grouped < length(x)) groups$order[seq_len(grouped)] else groups$order
  scatter(x, list(rows), gather(summaries, list(group_numbers(groups, grouped))))
})
