# Graded matrices, whose rows or columns differ widely in size, as those of variables in different
# units do. Their entries determine even the smallest eigenvalues and singular values to nearly all
# digits, and LAPACK usually finds them so. Our decompositions err by a rounding of the largest
# value, so the small ones are found again, from the matrix restricted to their own vectors.

graded_ratio <- 64

is_graded <- function(x, margins) {
  is_uneven <- function(margin) {
    sizes <- reduce_margin(abs(x), "max", margin)
    any(sizes > 0 & sizes < max(sizes) / graded_ratio)
  }
  isTRUE(any(vapply(margins, is_uneven, NA)))
}

# `found`, as `decompose()` gives it, has the `values` of `x` with their `right` vectors and, unless
# `x` is symmetric, their `left` ones. Each round finishes the values near the largest that is still
# open. The result is in no order, and NULL if a decomposition fails.
refine_small_values <- function(x, found, decompose) {
  if (is.null(found)) {
    return(NULL)
  }
  values <- found$values
  vectors <- found[intersect(c("left", "right"), names(found))]
  open <- seq_along(values)
  repeat {
    own <- lapply(vectors, columns_of, open)
    values[open] <- rayleigh_quotients(x, own)
    open <- open[abs(values[open]) < precision_of(x)^0.2 * max(abs(values[open]))]
    if (length(open) == 0) {
      return(c(list(values = values), vectors))
    }
    vectors <- decoupled(x, values, vectors, open)
    own <- lapply(vectors, columns_of, open)
    restricted <- crossprod(own[[1]], x %*% own$right)
    if (length(open) > 1 && any(restricted != 0)) {
      rotations <- decompose(restricted)
      if (is.null(rotations)) {
        return(NULL)
      }
      for (side in names(vectors)) {
        vectors[[side]][, open] <- own[[side]] %*% rotations[[side]]
      }
    }
  }
}

columns_of <- function(x, index) x[, index, drop = FALSE]

# These err by the square of the vectors' errors.
rayleigh_quotients <- function(x, vectors) {
  lengths <- sqrt(colSums(vectors[[1]]^2) * colSums(vectors$right^2))
  ordinary(colSums(vectors[[1]] * (x %*% vectors$right)) / lengths)
}

# Rotates away what the `open` vectors hold of the finished ones. That is only a rounding error, but
# the finished values would magnify it beyond the open ones.
decoupled <- function(x, values, vectors, open) {
  finished <- lapply(vectors, columns_of, -open)
  own <- lapply(vectors, columns_of, open)
  precision <- precision_of(x)
  # Each round gains the digits of the type, so this many span its range.
  for (round in 1:20) {
    image <- x %*% own$right
    angles <- list(right = crossprod(finished[[1]], image) / values[-open])
    if (!is.null(own$left)) {
      angles$left <- crossprod(finished$right, crossprod(x, own$left)) / values[-open]
    }
    # A larger angle is between two values that are both mere rounding errors.
    angles <- lapply(angles, function(angle) replace(angle, abs(angle) > sqrt(precision) / 16, 0))
    excess <- max(abs(angles$right * values[-open] * angles[[length(angles)]]))
    is_last <- excess <= precision * max(abs(colSums(own[[1]] * image)))
    for (side in names(own)) {
      before <- own[[side]]
      own[[side]] <- before - finished[[side]] %*% angles[[side]]
      finished[[side]] <- finished[[side]] + tcrossprod(before, angles[[side]])
    }
    if (is_last) break
  }
  order <- order(c(seq_along(values)[-open], open))
  joined <- function(finished, own) columns_of(cbind(finished, own, deparse.level = 0), order)
  Map(joined, finished, own)
}
