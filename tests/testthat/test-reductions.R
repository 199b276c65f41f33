test_everywhere("whole reductions follow base R for each type, with and without NA", {
  samples <- list(
    c(a = 2, b = -7.5, c = 9, d = 9, e = -7.5),
    c(1, NA, 3),
    c(1, NaN, 3),
    c(1, Inf, -Inf),
    c(Inf, 2, 3),
    c(NA_real_, NA),
    c(3L, -2L, NA, 3L),
    c(.Machine$integer.max, 5L),
    c(NA_integer_, NA),
    c(TRUE, NA, TRUE),
    c(FALSE, NA),
    c(TRUE, FALSE),
    double(),
    integer(),
    5
  )
  folds <- c("sum", "prod", "min", "max", "range", "mean", "var", "sd", "any", "all")
  calls <- c(
    lapply(folds, function(fold) call(fold, quote(X))),
    lapply(folds, function(fold) call(fold, quote(X), na.rm = TRUE)),
    alist(
      anyNA(X),
      which.min(X),
      which.max(X),
      cumsum(X),
      cumprod(X),
      cummin(X),
      cummax(X),
      which(X > 1),
      which(X),
      range(X, finite = TRUE),
      max(X, 4, X),
      sum(X, 1L),
      mean(X, trim = 0.2)
    )
  )
  for (x in samples) {
    expect_as_base(calls, list(X = x), 1e-15)
  }
})

test_everywhere("rows and columns are folded as in base R, for any shape", {
  for (shape in list(
    c(3, 4),
    c(1, 700),
    c(700, 1),
    c(2, 40003),
    c(40003, 3),
    c(301, 517),
    c(0, 2)
  )) {
    x <- whole_matrix(shape[1], shape[2])
    if (shape[1] == 3) {
      x <- labelled_matrix(x, 3, 4)
    }
    data <- list(X = x, Y = replace(x, sample(length(x), length(x) / 200 + (length(x) > 0)), NA))
    expect_as_base(
      data = data,
      tolerance = 1e-14,
      alist(
        colSums(Y),
        rowSums(Y),
        colMeans(Y, na.rm = TRUE),
        rowMeans(Y, TRUE),
        colSums(X > 0),
        sum(X),
        sd(X),
        apply(Y, 1, max),
        apply(Y, 2, var, na.rm = TRUE),
        max.col(Y, "first"),
        max.col(X, "last"),
        which.max(X),
        cumsum(X),
        cummax(Y),
        which(Y > 2),
        which(X > 3, arr.ind = TRUE),
        sum(X * seq_len(nrow(X)))
      )
    )
  }
})

test_everywhere("apply() and norm() follow base R", {
  data <- list(
    X = labelled_matrix(c(1, -5, 3, NA, 2, 8), 2, 3),
    I = matrix(c(NA, NA, 3L, .Machine$integer.max), 2),
    Y = random_matrix(5, 4)
  )
  calls <- alist(
    apply(X, 1, sum),
    apply(X, 2, "mean", na.rm = TRUE),
    apply(X, 1, sd),
    apply(X, 2, min),
    apply(X, 1, prod),
    apply(I, 1, sum, na.rm = TRUE),
    apply(I, 2, sum),
    apply(I, 2, max, na.rm = TRUE),
    apply(I, 1, max),
    apply(X, 1, median),
    apply(X, 1:2, sum),
    apply(X, "c", sum),
    apply(X, 3, sum),
    apply(X, 1, sum, 10),
    apply(X, 2, range),
    colSums(X[, 1]),
    norm(Y),
    norm(Y, "I"),
    norm(Y, "F"),
    norm(Y, "m"),
    norm(Y, "2"),
    norm(Y * 1e200, "F"),
    norm(Y * 1e-200, "F"),
    norm(Y * 0, "F"),
    norm(Y, "x"),
    norm(Y[, 1]),
    var(Y)
  )
  expect_as_base(calls, data, 1e-13)
})

test_everywhere("sums keep their digits, and are the same from run to run", {
  x <- rnorm(300007) * 10^runif(300007, -6, 6)
  cancelling <- sample(c(x, -x, 0.1))
  expect_as_base(
    alist(sum(X), mean(X), colSums(cbind(X, X)), cumsum(abs(X))),
    list(X = x),
    2 * 2^-52
  )
  expect_equal(sum(gpuVector(cancelling)), 0.1, tolerance = 1e-13)
  expect_identical(sum(gpuVector(x)), sum(gpuVector(x)))
  expect_as_base(
    alist(sum(X), mean(abs(X)), prod(P), mean(Tenth)),
    list(X = c(1e308, 1e308, -1e308), P = c(2^600, 2^600, 2^-700), Tenth = rep(0.1, 3))
  )
  far <- 1e9 + c(5000, rnorm(1e5))
  expect_equal(var(gpuVector(far)), var(far - 1e9), tolerance = 1e-13)
  expect_equal(sum(gpuVector(0.1, 1e6, type = "float")), 1e5, tolerance = 2e-7)
})

test_everywhere("max.col() breaks ties at random, as base R does", {
  x <- rbind(matrix(c(1, 5, 5 + 1e-7), 200, 3, byrow = TRUE), c(9, 1, 1), c(1, NA, 1))
  columns <- max.col(G(x))[]
  expect_setequal(columns[1:200], 2:3)
  expect_identical(columns[201:202], c(1L, NA))
})

test_on_devices("reductions stay on the device", {
  expect_resident(
    data = list(A = random_matrix(30, 20)),
    alist(
      range(A),
      mean(A > 0),
      any(A > 9),
      norm(A, "F"),
      colMeans(A),
      apply(A, 1, sd),
      which(A > 0),
      max.col(A),
      cumsum(A)
    )
  )
})
