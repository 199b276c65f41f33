# The versions of base R's functions that take lines; see apply.R. Each gets at least one such
# object, and gives NULL or fails where it cannot serve.

#' @include distributions.R
NULL

line_functions <- list()

for_each_name <- function(names, version_of) {
  line_functions[names] <<- lapply(names, version_of)
}

for_each_name(c("sum", "prod", "min", "max"), function(name) {
  function(..., na.rm = FALSE) {
    reduce_lines(if (...length() == 1) ..1 else join_lines(...), name, na.rm)
  }
})

for_each_name(c("any", "all"), function(name) {
  function(x, na.rm = FALSE) {
    if (is.double(x$values) || !is_flag(na.rm)) {
      return(NULL)
    }
    neutral <- if (name == "any") 0L else 2L
    ranks <- truth_ranks(along(x))
    ranks <- if (na.rm) replace(ranks, ranks == 1L, neutral) else ranks
    ranks <- if (is.null(x$present)) ranks else replace(ranks, !x$present, neutral)
    found <- reduce_margin(ranks, if (name == "any") "max" else "min", x$margin)
    one_each(replace(found == 2L, found == 1L, NA))
  }
})

for_each_name(c("which.min", "which.max"), function(name) {
  function(x) {
    at <- one_each(reduce_margin(along(x), name, x$margin, TRUE))
    if (is_whole_line(x) && !anyNA(at$values)) one_each(at$values, names_at(x, at))
  }
})

for_each_name(c("cumsum", "cumprod", "cummin", "cummax"), function(name) {
  function(x) {
    scan <- function(name) reshape(scan_margin(along(x), name, x$margin), c(x$size, count_of(x)))
    values <- scan(name)
    overflows <- name == "cumsum" &&
      is.integer(x$values) &&
      anyNA(values) &&
      any(is.na(values) > is.na(scan("cummax")))
    if (is_whole_line(x) && !overflows) new_lines(values, 2, x$size, x$names)
  }
})

for_each_name(c("cor", "cov"), function(name) {
  function(x, y, use = "everything", method = "pearson") {
    if (is_lines(y)) {
      return(if (!is_lines(x)) line_functions[[name]](y, x, use, method))
    }
    # For two vectors, the complete rows are those of the pair.
    rule <- uses[pmatch(use, uses)]
    if (
      is_whole_line(x) &&
        is_vector_of_numbers(y) &&
        (rule == "everything" || name == "cor" && rule %in% uses[c(3, 5)])
    ) {
      one_each(get(name)(as_columns(x), y, if (rule == "everything") rule else uses[3], method))
    }
  }
})

elementwise_names <- c(
  setdiff(getGroupMembers("Math"), names(line_functions)),
  c("!", "log2", "round", "signif", "is.na", "is.nan", "is.finite", "is.infinite")
)
for_each_name(elementwise_names, function(name) function(...) over_lines(name, list(...)))

for_each_name(unlist(lapply(c("Arith", "Compare", "Logic"), getGroupMembers)), function(name) {
  function(...) {
    (if (...length() == 2) operate_on_lines(name, ..1, ..2)) %or% over_lines(name, list(...))
  }
})

for_each_name(c("pmin", "pmax", distribution_names), function(name) {
  function(...) over_lines(name, list(...), named_by = 1)
})

for_each_name(c("as.double", "as.integer", "as.logical"), function(name) {
  function(x) {
    type <- substring(name, 4)
    values <- if (type == "double") x$values + 0 else change_type(x$values, type)
    replace(x, c("values", "names"), list(values, NULL))
  }
})

# These take constants only.
for_each_name(
  c(":", "seq", "seq_len", "rep", "numeric", "nrow", "ncol", "%in%", "levels", "list"),
  function(name) function(...) NULL
)

# nolint start: cyclocomp_linter. This is a table of short functions.
line_functions <- c(
  list(
    mean = function(x, trim = 0, na.rm = FALSE) {
      if (identical(trim, 0)) {
        reduce_lines(x, "mean", na.rm)
      } else if (
        is_whole_line(x) && is_one_number(trim) && trim > 0 && trim < 0.5 && !has_gaps(x$values)
      ) {
        dropped <- floor(x$size * trim)
        reduce_lines(
          subscript_lines(sort_lines(without_names(x)), (dropped + 1):(x$size - dropped)),
          "mean",
          na.rm
        )
      }
    },
    sd = function(x, na.rm = FALSE) reduce_lines(x, "sd", na.rm),
    var = function(x, y = NULL, na.rm = FALSE) if (is.null(y)) reduce_lines(x, "var", na.rm),
    median = function(x, na.rm = FALSE) {
      # A line that has a gap has no say in the type.
      if (!is.null(x$present) && isFALSE(na.rm)) {
        gaps <- line_functions$anyNA(x)$values
        x$present <- x$present & !broadcast(gaps, x$margin, dim(x$present))
        na.rm <- TRUE
      }
      one_each(summarize_lines(x, na.rm, median_columns, 2))
    },
    quantile = function(x, probs = seq(0, 1, 0.25), na.rm = FALSE, names = TRUE, type = 7, ...) {
      given <- quantile_arguments(probs, na.rm, names, type, ...)
      if (!is.null(given) && (na.rm || !any_line_has_gaps(x))) {
        values <- summarize_lines(
          x,
          TRUE,
          function(x, na.rm) quantile_columns(x, given$probs, type, na.rm),
          2
        )
        new_lines(values, 2, length(given$probs), given$names)
      }
    },
    sort = function(...) sort_lines(...),
    order = function(x, na.last = TRUE, decreasing = FALSE) {
      if (is_whole_line(x) && is_flag(na.last) && is_flag(decreasing)) {
        new_lines(sort_columns(as_columns(x), "order", decreasing, na.last), 2, x$size)
      }
    },
    rank = function(x, na.last = TRUE, ties.method = tie_rules) {
      ties.method <- if (missing(ties.method)) "average" else match.arg(ties.method)
      if (is_whole_line(x) && is_rule_for_gaps(na.last) && ties.method != "random") {
        new_lines(sort_columns(as_columns(x), ties.method, na.last = na.last), 2, x$size, x$names)
      }
    },
    length = function(x) {
      if (is.null(x$present)) {
        x$size
      } else {
        reduce_lines(new_lines(x$present, x$margin, x$size), "sum", FALSE)
      }
    },
    anyNA = function(x) line_functions$any(over_lines(is.na, list(x))),
    range = function(x, na.rm = FALSE) {
      join_lines(reduce_lines(x, "min", na.rm), reduce_lines(x, "max", na.rm))
    },
    weighted.mean = function(x, w, na.rm = FALSE) {
      if (size_of(w) == size_of(x)) for_lines(weighted_mean, "weighted.mean")(x, w, na.rm)
    },
    ifelse = function(test, yes, no) {
      if (size_of(test) >= max(size_of(yes), size_of(no))) {
        over_lines(ifelse, list(test, yes, no), 1)
      }
    },
    scale = function(x, center = TRUE, scale = TRUE) {
      if (is_whole_line(x) && is_flag(center) && is_flag(scale)) {
        new_lines(
          reshape(scale.gpuObject(as_columns(x), center, scale), c(x$size, count_of(x))),
          2,
          x$size
        )
      }
    },
    c = function(...) join_lines(...),
    "[" = function(x, i) subscript_lines(x, i),
    "[[" = function(x, i) {
      result <- if (size_of(i) == 1) subscript_lines(x, i)
      if (is_whole_line(result) && result$size == 1 && (is_lines(i) || is_within(i, x$size))) {
        without_names(result)
      }
    },
    "[<-" = function(x, i, value) replace_in_lines(x, i, value),
    rev = function(x) subscript_lines(x, x$size:1),
    head = function(x, n = 6L) subscript_lines(x, utils::head(seq_len(x$size), n)),
    tail = function(x, n = 6L) subscript_lines(x, utils::tail(seq_len(x$size), n)),
    diff = function(x, lag = 1L) {
      if (is_one_number(lag) && lag >= 1 && lag < x$size) {
        over_lines(
          "-",
          list(subscript_lines(x, (lag + 1):x$size), subscript_lines(x, seq_len(x$size - lag)))
        )
      }
    },
    seq_along = function(x) if (is_whole_line(x)) seq_len(x$size),
    unname = function(obj) without_names(obj),
    as.vector = function(x) without_names(x),
    is.null = function(x) FALSE,
    is.numeric = function(x) is.numeric(x$values),
    na.omit = function(object) masked(object, over_lines(function(x) !is.na(x), list(object))),
    which = function(x) {
      holds <- over_lines(function(x) x & !is.na(x), list(x))
      if (is_whole_line(x) && is.logical(x$values)) masked(seq_len(x$size), holds)
    },
    unique = function(x) {
      if (is_whole_line(x)) {
        firsts <- sort_columns(as_columns(x), "first equal")
        masked(x, new_lines(firsts == row_numbers(dim(firsts)), 2, x$size))
      }
    }
  ),
  line_functions
)
# nolint end

any_line_has_gaps <- function(x) {
  !is_known_complete(x$values) && any(line_functions$anyNA(x)$values)
}

without_names <- function(lines) replace(lines, "names", list(NULL))

weighted_mean <- function(x, w, na.rm) {
  if (na.rm) {
    w <- w[!is.na(x)]
    x <- x[!is.na(x)]
  }
  sum((x * as.double(w))[w != 0]) / sum(w)
}

sort_lines <- function(x, decreasing = FALSE, na.last = NA) {
  if (!is_whole_line(x) || !is_flag(decreasing) || !is_one_logical(na.last)) {
    return(NULL)
  }
  is_gappy <- has_gaps(x$values)
  sorted <- if (is.null(x$names) && !(is_gappy && !is.na(na.last))) {
    new_lines(sort_columns(as_columns(x), "values", decreasing), 2, x$size)
  } else {
    subscript_lines(x, line_functions$order(x, !isFALSE(na.last), decreasing))
  }
  if (is_gappy && is.na(na.last)) line_functions$na.omit(sorted) else sorted
}
