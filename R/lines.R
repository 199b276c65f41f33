# All rows or columns of a matrix as one object, for apply.R.

# `values` has the lines as its rows (`margin` 1) or columns (2); if their `size` is 1, it may have
# any shape. There are at least two lines.
#
# `names` are those of every line, or a list of `labels` and the lines `at` which they are found, or
# FALSE if they are known to differ. Where lines differ in length, `present` is a mask like
# `values`.
new_lines <- function(values, margin, size, names = NULL, present = NULL) {
  lines <- list(values = values, margin = margin, size = size, names = names, present = present)
  # With a class, every `$` would search for a method.
  `attr<-`(lines, "oclmatrix_lines", TRUE)
}

is_lines <- function(x) is.list(x) && !is.null(attr(x, "oclmatrix_lines", TRUE))

count_of <- function(lines) length(lines$values) %/% lines$size

size_of <- function(x) if (is_lines(x)) x$size else length(x)

one_each <- function(values, names = NULL) {
  if (!is.null(values)) new_lines(values, 2, 1L, names)
}

grid_shape <- function(size, count, margin) if (margin == 1) c(count, size) else c(size, count)

# The `values`, or the mask, as a matrix that has the lines along a margin.
along <- function(lines, margin = lines$margin, values = lines$values) {
  if (lines$size == 1) {
    reshape(values, grid_shape(1, length(values), margin))
  } else if (margin == lines$margin) {
    values
  } else {
    t(values)
  }
}

as_columns <- function(lines) along(lines, 2)

is_vector_of_numbers <- function(x) is_plain(x) && !is.array(x)

# A constant as so many lines.
as_lines <- function(x, count, margin = 2, beside = NULL) {
  if (is_lines(x)) {
    return(x)
  }
  if (!is_vector_of_numbers(x)) {
    decline("a value that is not a numeric vector")
  }
  values <- broadcast(x, 3 - margin, grid_shape(length(x), count, margin), beside, as_matrix = TRUE)
  new_lines(values, margin, length(x), names(x))
}

# A single one is taken twice.
some_lines <- function(lines, which) {
  subscripts <- list(if (length(which) == 1) c(which, which) else which, TRUE)
  lines$values <- gather(along(lines), if (lines$margin == 1) subscripts else rev(subscripts))
  lines
}

is_whole_line <- function(x) is_lines(x) && is.null(x$present)

# The names of every line, or FALSE if they differ.
shared_names <- function(lines) {
  if (!is.list(lines$names)) {
    return(lines$names)
  }
  at <- as_columns(lines$names$at)
  first <- at[, 1]
  if (isTRUE(all(at == first))) lines$names$labels[ordinary(first)] else FALSE
}

names_of <- function(x) if (is_lines(x)) x$names else names(x)

# The names that `lines` has at the positions `at`, which are lines too.
names_at <- function(lines, at) {
  names <- names_of(lines)
  if (is.character(names)) {
    list(labels = names, at = at)
  } else if (is.list(names)) {
    list(labels = names$labels, at = picked(names$at, at))
  } else if (!is.null(names)) {
    decline("a name")
  }
}

# `fun` of `arguments`, which are lines or constants of one size or of size 1. The result has the
# names of the first that has any, among the first `named_by` of them.
over_lines <- function(fun, arguments, named_by = Inf) {
  sizes <- vapply(arguments, size_of, 0)
  size <- max(sizes)
  leader <- NULL
  names <- NULL
  is_partial <- FALSE
  for (at in seq_along(arguments)) {
    x <- arguments[[at]]
    if (is_lines(x)) {
      some <- x
      is_partial <- is_partial || !is.null(x$present)
      if (is.null(leader) && sizes[at] == size) leader <- x
    }
    if (is.null(names) && at <= named_by && sizes[at] == size) names <- names_of(x)
  }
  if (
    !all(sizes == 1 | sizes == size) ||
      (is_partial && !have_same_elements(arguments[sizes == size], leader))
  ) {
    return(NULL)
  }
  margin <- leader$margin %or% 2
  operands <- lapply(arguments, as_operand_of_lines, leader, size, count_of(some), margin)
  new_lines(do.call(fun, operands), margin, size, names, leader$present)
}

# A short way for the commonest calls: an operator on lines, and on a number or a summary of each.
# NULL for all others.
operate_on_lines <- function(name, x, y) {
  is_first <- is_lines(x) && x$size > 1
  lines <- if (is_first) x else y
  other <- if (is_first) y else x
  if (!is_lines(lines) || lines$size == 1) {
    return(NULL)
  }
  if (is_lines(other) && other$size == 1) {
    other <- broadcast(other$values, lines$margin, dim(lines$values), as_matrix = TRUE)
  } else if (!is_one_number(other)) {
    return(NULL)
  }
  values <- if (is_first) binary(name, lines$values, other) else binary(name, other, lines$values)
  if (!is.null(values)) `[[<-`(lines, "values", values)
}

# The values of `x` as an operand beside `count` lines of `size` elements.
as_operand_of_lines <- function(x, leader, size, count, margin) {
  if (!is_lines(x)) {
    if (length(x) == 1 && is_vector_of_numbers(x)) {
      `names<-`(x, NULL)
    } else {
      as_lines(x, count, margin, leader$values)$values
    }
  } else if (x$size == size) {
    along(x, margin)
  } else {
    broadcast(x$values, margin, grid_shape(size, count, margin), as_matrix = TRUE)
  }
}

# Whether all are whole, or all have just the elements that `leader` has.
have_same_elements <- function(operands, leader) {
  masks <- lapply(operands, function(x) {
    if (is_lines(x) && !is.null(x$present)) along(x, leader$margin, x$present)
  })
  is_partial <- !vapply(masks, is.null, NA)
  is_same <- function(mask) all(mask == leader$present)
  !any(is_partial) || (all(is_partial) && leader$size > 1 && all(vapply(masks[-1], is_same, NA)))
}

# The elements of `x` at the positions `at`, which are within it.
picked <- function(x, at) {
  values <- if (is_lines(x)) {
    shape <- grid_shape(at$size, count_of(at), at$margin)
    line <- broadcast(NULL, at$margin, shape)
    index <- along(at)
    places <- if (x$margin == 2) index + (line - 1L) * x$size else line + (index - 1L) * count_of(x)
    gather(x$values, list(places))
  } else {
    gather(x, list(at$values))
  }
  new_lines(reshape(values, grid_shape(at$size, count_of(at), at$margin)), at$margin, at$size)
}

# The part of `x` at which `mask` holds.
masked <- function(x, mask) {
  x <- as_lines(x, count_of(mask), mask$margin)
  if (x$size != mask$size || x$size == 1 || !have_same_elements(list(x, mask), x)) {
    return(NULL)
  }
  holds <- along(mask, x$margin)
  present <- holds | is.na(holds)
  values <- ternary("ifelse", holds, x$values, NA)
  new_lines(
    values,
    x$margin,
    x$size,
    NULL,
    if (is.null(x$present)) present else present & x$present
  )
}

subscript_lines <- function(x, i) {
  if (is_lines(i)) {
    return(if (is.logical(i$values)) masked(x, i) else at_own_positions(x, i))
  }
  positions <- seq_len(x$size)
  names(positions) <- if (is.character(x$names)) x$names
  positions <- positions[ordinary(i)]
  if (
    !is_whole_line(x) ||
      length(positions) == 0 ||
      isFALSE(x$names) ||
      (is.list(x$names) && is.character(i))
  ) {
    return(NULL)
  }
  subscripts <- list(TRUE, unname(positions))
  values <- gather(along(x), if (x$margin == 1) subscripts else rev(subscripts))
  names <- if (is.list(x$names)) {
    replace(x$names, "at", list(subscript_lines(x$names$at, positions)))
  } else {
    names(positions)
  }
  new_lines(values, x$margin, length(positions), names)
}

# `x[i]`, where each line has its own positions `i`.
at_own_positions <- function(x, i) {
  fits <- (is_whole_line(x) || is_vector_of_numbers(x)) &&
    is_whole_line(i) &&
    is_within(i$values, size_of(x))
  at <- replace(i, c("values", "names"), list(change_type(i$values, "integer"), NULL))
  if (fits) replace(picked(x, at), "names", list(names_at(x, at)))
}

replace_in_lines <- function(x, i, value) {
  if (!is_lines(i)) {
    positions <- seq_len(size_of(x))[ordinary(i)]
    if (anyNA(positions) || length(i) > size_of(x)) {
      return(NULL)
    }
    i <- seq_len(size_of(x)) %in% positions
  }
  if (
    size_of(value) == 1 && size_of(i) == size_of(x) && is.logical(if (is_lines(i)) i$values else i)
  ) {
    over_lines(function(x, mask, value) ternary("replace", mask, value, x), list(x, i, value), 1)
  }
}

join_lines <- function(...) {
  parts <- Filter(Negate(is.null), list(...))
  leader <- Find(is_lines, parts)
  parts <- lapply(parts, as_lines, count_of(leader), 2, leader$values)
  if (!all(vapply(parts, is_whole_line, NA))) {
    return(NULL)
  }
  names <- lapply(parts, shared_names)
  # Base R makes the names of the whole from those of its parts.
  names <- if (any(vapply(names, isFALSE, NA))) {
    FALSE
  } else {
    names(do.call(c, Map(function(part, own) `names<-`(logical(part$size), own), parts, names)))
  }
  values <- do.call(rbind, c(unname(lapply(parts, as_columns)), deparse.level = 0))
  new_lines(values, 2, nrow(values), names)
}

# `summarize` takes a matrix that has the lines along `margin`, and whether to skip NA.
summarize_lines <- function(x, na.rm, summarize, margin = x$margin, keeps_nan = FALSE) {
  if (!is_flag(na.rm)) {
    return(NULL)
  }
  values <- along(x, margin)
  if (is.null(x$present)) {
    return(summarize(values, na.rm))
  }
  present <- along(x, margin, x$present)
  result <- summarize(ternary("replace", present, values, NA), TRUE)
  if (na.rm || is.null(result)) {
    return(result)
  }
  gaps <- reduce_margin(ternary("replace", present & is.na(values), values, FALSE), "max", margin)
  ternary("replace", is.na(gaps), if (keeps_nan && is.double(values)) gaps else NA, result)
}

reduce_lines <- function(x, reduction, na.rm) {
  reduce <- function(values, na.rm) {
    in_base_type(reduce_margin(values, reduction, x$margin, na.rm), values, reduction, na.rm)
  }
  one_each(summarize_lines(x, na.rm, reduce, keeps_nan = !reduction %in% c("var", "sd")))
}
