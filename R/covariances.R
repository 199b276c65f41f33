# cov(), cor() and cov2cor(); ?distance has their help.

#' @include stand-ins.R
NULL

uses <- c("all.obs", "complete.obs", "pairwise.complete.obs", "everything", "na.or.complete")

association <- function(name) {
  function(x, y = NULL, use = "everything", method = c("pearson", "kendall", "spearman")) {
    method <- chosen(method, c("pearson", "kendall", "spearman"))
    operands <- Filter(Negate(is.null), list(x, y))
    fits <- function(z) is_plain(z) && length(dim(z)) %in% c(0, 2) && NROW(z) == NROW(x)
    fit <- all(vapply(operands, fits, NA))
    rule <- if (fit && method != "kendall" && (is.matrix(x) || !is.null(y))) uses[pmatch(use, uses)]
    result <- if (length(rule) == 1 && !is.na(rule)) {
      associate(x, y, rule, name == "cor", method == "spearman")
    }
    result %or% in_base(name, list(x, y, use, method), kind = "value")
  }
}
stand_in("cov", association("cov"), pair = TRUE, evaluated = c("y", "x"))
stand_in("cor", association("cor"), pair = TRUE, evaluated = c("y", "x"))

# NULL where there are too few observations, or some that `use` forbids, or where each pair would
# have ranks of its own.
associate <- function(x, y, use, standardized, of_ranks) {
  X <- as_real(x, y)
  Y <- if (!is.null(y)) as_real(y, x)
  has_gaps <- use != "everything" && (anyNA(X) || anyNA(Y))
  if (has_gaps && use %in% c("complete.obs", "na.or.complete")) {
    complete <- rowSums(is.na(X)) + (if (is.null(y)) 0 else rowSums(is.na(Y))) == 0
    X <- X[complete, , drop = FALSE]
    Y <- if (!is.null(y)) Y[complete, , drop = FALSE]
    has_gaps <- FALSE
  }
  is_pairwise <- use == "pairwise.complete.obs"
  is_refused <- if (of_ranks) {
    has_gaps || (is_pairwise && !standardized)
  } else {
    has_gaps && use == "all.obs"
  }
  if (nrow(X) < 2 || is_refused) {
    return(NULL)
  }
  if (of_ranks) {
    ranks <- function(Z) if (!is.null(Z)) as_real(sort_columns(Z, "average", na.last = "keep"), Z)
    X <- ranks(X)
    Y <- ranks(Y)
  }
  result <- if (!has_gaps) moments(X, Y, standardized, is_pairwise)
  result <- result %or% pairwise_moments(X, Y, standardized)
  if (!is.matrix(x) && !is.matrix(y)) {
    as.vector(ordinary(result))
  } else {
    shaped_like(result, X, colnames(x), colnames(y %or% x))
  }
}

centred <- function(X) {
  sweep(X, 2, colMeans(X, na.rm = TRUE))
}

# Whether sums of squares have lost nothing to the ends of their type's range.
is_in_range <- function(squares, X) {
  most <- if (gives_floats(list(X))) 2^100 else 2^900
  squares > 1 / most & squares < most
}

# A power of two for each column that brings it to where squares are in range; 1 if it is there.
column_scales <- function(X) {
  largest <- ordinary(reduce_margin(replace(abs(X), !is.finite(X), 0), "max", 2))
  powers <- floor(log2(replace(largest, largest == 0, 1)))
  most <- if (gives_floats(list(X))) 126 else 1022
  2^(base::pmin(base::pmax(powers, -most), most) * (abs(powers) > most / 8))
}

# The sums of products of the centred columns and, if `standardized`, each one's sum of squares.
centred_sums <- function(X, Y, standardized) {
  left <- centred(X)
  right <- if (is.null(Y)) left else centred(Y)
  products <- crossprod(left, right)
  squares <- if (!standardized) {
    NULL
  } else if (is.null(Y)) {
    rep(list(diag(products)), 2)
  } else {
    list(colSums(left^2), colSums(right^2))
  }
  list(products = products, squares = squares)
}

# Covariances or, from sums with squares, correlations.
from_sums <- function(sums, count) {
  if (is.null(sums$squares)) {
    return(sums$products / (count - 1))
  }
  lengths <- lapply(1:2, function(margin) {
    broadcast(sqrt(sums$squares[[margin]]), margin, dim(sums$products))
  })
  correlations(sums$products, lengths[[1]], lengths[[2]])
}

# Of columns whose gaps, if any, make a result NA. NULL if pairs have rules of their own here.
moments <- function(X, Y, standardized, is_pairwise) {
  finished <- function(result) if (standardized && is.null(Y)) `diag<-`(result, 1) else result
  sums <- centred_sums(X, Y, standardized)
  # Most data are regular, so this is queued while the device is still busy with the products.
  result <- finished(from_sums(sums, nrow(X)))
  is_regular <- if (standardized) {
    distinct <- sums$squares[seq_len(2 - is.null(Y))]
    all(vapply(distinct, function(squares) isTRUE(all(is_in_range(squares, X))), NA))
  } else {
    all(is.finite(sums$products))
  }
  if (is_regular) {
    result
  } else if (!is_pairwise) {
    finished(irregular_moments(X, Y, sums))
  }
}

# Where some column has a gap, is constant, or has squares that are out of range.
irregular_moments <- function(X, Y, sums) {
  standardized <- !is.null(sums$squares)
  scales <- list(column_scales(X), column_scales(Y %or% X))
  is_scaled <- any(unlist(scales) != 1)
  if (is_scaled) {
    scaled <- function(Z, scales) if (!is.null(Z)) sweep(Z, 2, scales, "/")
    sums <- centred_sums(scaled(X, scales[[1]]), scaled(Y, scales[[2]]), standardized)
  }
  result <- from_sums(sums, nrow(X))
  along <- function(margin, values, ...) broadcast(values[[margin]], margin, dim(result), ...)
  # A NaN in the data gives NA too.
  has_gaps <- outer(colSums(is.na(X)), colSums(is.na(Y %or% X)), "+") > 0
  if (standardized) {
    is_flat <- lapply(1:2, function(margin) along(margin, sums$squares) == 0)
    result <- without_constants(result, is_flat[[1]] | (is_flat[[2]] & (is.null(Y) | !has_gaps)))
  } else if (is_scaled) {
    result <- times_scales(result, along(1, scales, X), along(2, scales, X))
  }
  replace(result, has_gaps, NA)
}

# The smaller scale comes first, so that nothing overflows that the result would not.
times_scales <- function(x, one, other) {
  x * pmin(one, other) * pmax(one, other)
}

correlations <- function(products, left_lengths, right_lengths) {
  pmax(pmin(products / (left_lengths * right_lengths), 1), -1)
}

without_constants <- function(correlations, is_constant) {
  if (any(is_constant, na.rm = TRUE)) {
    warn("value", "the standard deviation is zero")
    correlations[is_constant] <- NA
  }
  correlations
}

# Each pair of columns over the rows that both have. Products give all pairs at once, but about the
# means of whole columns. A pair whose own means are far from those is done again, by itself.
pairwise_moments <- function(X, Y, standardized) {
  present <- lapply(list(X, Y %or% X), function(Z) as_real(!is.na(Z), X))
  filled <- lapply(list(X, Y %or% X), function(Z) replace(centred(Z), is.na(Z), 0))
  counts <- crossprod(present[[1]], present[[2]])
  sums_over_pairs <- function(power) {
    term <- function(Z) if (power == 2) Z^2 else Z
    left <- crossprod(term(filled[[1]]), present[[2]])
    list(left, if (is.null(Y)) t(left) else crossprod(present[[1]], term(filled[[2]])))
  }
  sums <- sums_over_pairs(1)
  squares <- sums_over_pairs(2)
  products <- crossprod(filled[[1]], filled[[2]]) - sums[[1]] / counts * sums[[2]]
  deviations <- Map(function(sums, squares) abs(squares - sums / counts * sums), sums, squares)
  result <- if (standardized) {
    correlations(products, sqrt(deviations[[1]]), sqrt(deviations[[2]]))
  } else {
    products / (counts - 1)
  }
  is_accurate <- function(side) {
    is_in_range(squares[[side]], X) & deviations[[side]] > squares[[side]] / 4
  }
  is_trusted <- is_accurate(1) & is_accurate(2)
  doubtful <- ordinary(which(counts >= 2 & (is.na(is_trusted) | !is_trusted)))
  if (length(doubtful) > 0) {
    result[doubtful] <- moments_of_pairs(X, Y %or% X, arrayInd(doubtful, dim(counts)), standardized)
  }
  replace(result, counts < 2, NA)
}

# The elements that are gathered for one batch of pairs.
pairs_batch <- 2^25

# For each row of `pairs`, those columns of X and of Y, centred on the rows that both have.
moments_of_pairs <- function(X, Y, pairs, standardized) {
  result <- broadcast(NA_real_, 0, c(nrow(pairs), 1), X)
  is_constant <- FALSE
  numbers <- seq_len(nrow(pairs))
  batches <- split(numbers, (numbers - 1) %/% ceiling(pairs_batch / nrow(X)))
  for (batch in batches) {
    sides <- list(X[, pairs[batch, 1], drop = FALSE], Y[, pairs[batch, 2], drop = FALSE])
    gaps <- is.na(sides[[1]]) | is.na(sides[[2]])
    sides <- lapply(sides, replace, gaps, NA)
    scales <- lapply(sides, column_scales)
    deviations <- function(Z, scales) replace(centred(sweep(Z, 2, scales, "/")), gaps, 0)
    sides <- Map(deviations, sides, scales)
    products <- colSums(sides[[1]] * sides[[2]])
    result[batch] <- if (standardized) {
      lengths <- lapply(sides, function(Z) sqrt(colSums(Z^2)))
      constant <- lengths[[1]] == 0 | lengths[[2]] == 0
      is_constant <- is_constant || any(constant, na.rm = TRUE)
      replace(correlations(products, lengths[[1]], lengths[[2]]), constant, NA)
    } else {
      times_scales(products / (colSums(!gaps) - 1), scales[[1]], scales[[2]])
    }
  }
  if (is_constant) {
    warn("value", "the standard deviation is zero")
  }
  if (length(result) == 1) ordinary(result) else result
}

stand_in("cov2cor", function(V) {
  if (!is_plain(V) || !is_square(V) || !isTRUE(min(diag(V)) > 0)) {
    return(in_base("cov2cor", list(V), kind = "value"))
  }
  scales <- sqrt(1 / diag(V, names = FALSE))
  `diag<-`(sweep(V * scales, 2, scales, "*"), 1)
})
