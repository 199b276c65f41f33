#' The nearest rows
#'
#' For each row of `x`, the `k` nearest rows of `y`. The distances are those of [dist()], to the
#' last bit, but only the nearest are ever stored. Ties go to the earlier row, and a distance that
#' is `NA` is the farthest.
#'
#' @param x,y Matrices or data frames with the same columns. Without `y`, the neighbours are the
#'   other rows of `x`.
#' @param k How many neighbours each row gets.
#' @param method As for [distance()].
#' @return A list of two `gpuMatrix` objects, `index` and `distance`. Each has a row for each row of
#'   `x` and `k` columns, the nearest first.
#' @examples
#' X <- as.gpuMatrix(iris[1:4])
#' neighbours <- nearest(X, k = 3)
#' head(neighbours$index)
#' mean(iris$Species[neighbours$index[, 1]] == iris$Species)
#' @export
nearest <- function(x, y = NULL, k = 1, method = "euclidean") {
  metric <- check_metric(method)
  rows <- rows_to_compare(x, y %or% x)
  k <- check_count(k, "k")
  most <- nrow(rows$y) - is.null(y)
  if (k < 1 || k > most) {
    abort("argument", "`k` must be from 1 to ", most, ", the number of rows to choose from.")
  }
  if (ncol(rows$x) == 0) {
    abort("shape", "`x` has no columns.")
  }
  X <- as_real(rows$x, rows$y)
  Y <- if (is.null(y)) X else as_real(rows$y, rows$x)
  firsts <- seq(1, by = block_rows, length.out = ceiling(nrow(X) / block_rows))
  blocks <- lapply(firsts, function(first) {
    block <- if (length(firsts) == 1) {
      X
    } else {
      X[first:min(nrow(X), first + block_rows - 1), , drop = FALSE]
    }
    search_neighbours(as_real(block, X), Y, k, metric, own_row = if (is.null(y)) first else 0)
  })
  lapply(c(index = 1, distance = 2), function(part) {
    parts <- lapply(blocks, `[[`, part)
    result <- if (length(parts) > 1) {
      do.call(rbind, parts)
    } else {
      c(parts, no_neighbours(0, k, X)[part])[[1]]
    }
    shaped_like(result, X, rownames(rows$x))
  })
}

# The rows of `x` that are searched for together, and the products that are stored at a time.
block_rows <- 2^18
block_products <- 2^27

no_neighbours <- function(rows, k, like) {
  lapply(list(NA_integer_, NA_real_), broadcast, 0, c(rows, k), like, as_matrix = TRUE)
}

search_neighbours <- function(X, Y, k, metric, own_row) {
  found <- no_neighbours(nrow(X), k, X)
  sizes <- list(m = nrow(X), n = nrow(Y), k = ncol(X), count = k, own_row = own_row)
  search <- function(start, width, products = NULL) {
    fields <- c(
      sizes,
      metric = metric,
      start = start,
      width = width,
      uses_products = !is.null(products)
    )
    perform("Nearest", c(list(X, Y), found, products), fields)
  }
  if (!metric %in% metrics[1:2] || ncol(X) <= few_columns || nrow(X) < few_columns) {
    return(search(0, nrow(Y)))
  }
  centre <- colMeans(Y, na.rm = TRUE)
  centred <- lapply(list(X, Y), function(Z) synchronize(sweep(Z, 2, centre), wait = FALSE))
  lengths <- lapply(centred, function(Z) rowSums(Z^2))
  most <- min(block_products, getOption("oclmatrix.memory", Inf) / 64) %/% nrow(X) + 2
  for (start in seq(0, nrow(Y) - 1, most)) {
    part <- (start + 1):min(nrow(Y), start + most)
    products <- tcrossprod(centred[[1]], centred[[2]][part, , drop = FALSE])
    found <- search(start, length(part), c(list(products), lengths))
  }
  found
}
