nearest_in_base <- function(x, y, k, method = "euclidean") {
  all <- base::as.matrix(stats::dist(rbind(x, y), method))
  rows <- seq_len(nrow(x))
  candidates <- function(row) if (is.null(y)) rows[-row] else nrow(x) + seq_len(nrow(y))
  index <- vapply(
    rows,
    function(row) candidates(row)[order(all[row, candidates(row)])[1:k]],
    integer(k)
  )
  index <- matrix(index, ncol = k, byrow = TRUE)
  list(
    index = index - if (is.null(y)) 0L else nrow(x),
    distance = matrix(all[cbind(rows, c(index))], ncol = k)
  )
}

expect_nearest <- function(x, y, k, ...) {
  expect_identical(lapply(nearest(G(x), y, k, ...), `[`), nearest_in_base(x, y, k, ...))
}

test_everywhere("nearest() gives the neighbours that dist() and order() do, ties and all", {
  for (cols in c(1, 3, 40)) {
    for (draw in list(rnorm, function(n) sample(0:2, n, TRUE) / 10, function(n) 1e9 + rnorm(n))) {
      x <- matrix(draw(70 * cols), 70)
      y <- matrix(draw(333 * cols), 333)
      expect_nearest(x, y, 5)
      expect_nearest(y, NULL, 1)
    }
    expect_nearest(x[1, , drop = FALSE], y, 333)
    expect_nearest(x, y, 7, "manhattan")
    expect_nearest(x, NULL, 69, "maximum")
    x[1:3, 1] <- c(NA, Inf, NaN)
    x[5, ] <- NA
    expect_nearest(x, NULL, 69)
  }
})

test_everywhere("nearest() goes through many blocks, and never holds all distances", {
  withr::local_options(oclmatrix.memory = 2^22)
  expect_nearest(random_matrix(1100, 20), NULL, 3)
  x <- matrix(runif(2^18 + 9))
  withr::local_options(oclmatrix.memory = NULL)
  expect_same(nearest(x, matrix(c(0, 1)))$index, 1L + (x > 0.5))
})

test_everywhere("nearest() takes data frames, keeps row names, and names what is wrong", {
  found <- nearest(mtcars, k = 2)
  expect_identical(rownames(found$distance), rownames(mtcars))
  expect_s4_class(found$index, "igpuMatrix")
  expect_identical(dim(nearest(mtcars[0, ], mtcars, 3)$index), c(0L, 3L))
  expect_error(nearest(mtcars, k = 32), "from 1 to 31", class = "oclmatrix_error_argument")
  expect_error(nearest(mtcars, trees), "11 columns", class = "oclmatrix_error_shape")
  expect_error(nearest(iris), "`Species`", class = "oclmatrix_error_type")
})
