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
  reductions <- c("sum", "prod", "min", "max", "range", "mean", "var", "sd", "any", "all")
  calls <- c(
    lapply(reductions, function(reduce) call(reduce, quote(X))),
    lapply(reductions, function(reduce) call(reduce, quote(X), na.rm = TRUE)),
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
      by_base_r(mean(X, trim = 0.2))
    )
  )
  for (x in samples) {
    # Base R has the few elements, and the doubles that it takes for logicals with a warning.
    is_left <- function(call) {
      length(x) < 2 || (is.double(x) && deparse(call[[1]]) %in% c("any", "all"))
    }
    expect_as_base(leaving(calls, is_left), list(X = x), 1e-15)
  }
})

test_everywhere("rows and columns are reduced as in base R, for any shape", {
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
        if (nrow(Y) > 1) max.col(Y, "first") else by_base_r(max.col(Y, "first")),
        if (nrow(X) > 1) max.col(X, "last") else by_base_r(max.col(X, "last")),
        which.max(X),
        cumsum(X),
        cummax(Y),
        which(Y > 2),
        by_base_r(which(X > 3, arr.ind = TRUE)),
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
    by_base_r(apply(I, 2, max, na.rm = TRUE)),
    apply(I, 1, max),
    by_base_r(apply(X, 1, median)),
    by_base_r(apply(X, 1:2, sum)),
    by_base_r(apply(X, "c", sum)),
    apply(X, 3, sum),
    by_base_r(apply(X, 1, sum, 10)),
    by_base_r(apply(X, 2, range)),
    colSums(X[, 1]),
    norm(Y),
    norm(Y, "I"),
    norm(Y, "F"),
    norm(Y, "m"),
    by_base_r(norm(Y, "2")),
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

test_everywhere("max.col() draws the random numbers that base R draws", {
  x <- random_matrix(200, 9)
  x[1:6, 1:3] <- rbind(c(1, 5, 5 + 1e-7), c(1, 1, 9), c(Inf, Inf, 0), c(1, NA, 1), 0, c(NaN, 1, 2))
  draw <- function(m) withr::with_seed(3, list(oclmatrix:::ordinary(max.col(m)), runif(1)))
  expect_identical(by_base_r(draw(G(x))), draw(x))
  expect_identical(draw(G(x[-(1:6), ])), draw(x[-(1:6), ]))
  counts <- matrix(sample(3, 600, TRUE), 100)
  expect_identical(by_base_r(draw(G(counts))), draw(counts))
  expect_same(max.col(G(c(1, NaN, 2, 3), 2), "first"), c(2L, NA))
})

test_everywhere("nothing overflows or underflows on the way that does not in base R", {
  big <- cbind(c(1e308, 1e308, -1e308, 5), c(1.5e308, 1e308, 1.7e308, 1e308))
  far <- cbind(c(1e155, double(9999)), rnorm(1e4) * 1e153, rnorm(1e4) * 1e-155, c(1e308, -1e308))
  expect_as_base(
    alist(
      colSums(X),
      colMeans(X),
      rowMeans(t(X)),
      cumsum(X[, 1]),
      apply(Far, 2, var),
      apply(Far, 2, sd)
    ),
    list(X = big, Far = far),
    1e-13
  )
  for (size in 2^c(-90, 66, 124)) {
    X <- G(random_matrix(300, 3) * size, type = "float")
    x <- X[]
    expect_equal(sd(X) / sd(x), 1, tolerance = 1e-5)
    expect_equal(apply(X, 2, sd)[] / apply(x, 2, sd), rep(1, 3), tolerance = 1e-5)
    expect_equal(colMeans(abs(X))[] / colMeans(abs(x)), rep(1, 3), tolerance = 1e-6)
    expect_equal(as.vector(scale(X)), as.vector(scale(x)), tolerance = 1e-5)
  }
})

test_everywhere("a reduction has the same bits whether its operand is fused or stored", {
  A <- G(random_matrix(1201, 77))
  for (reduce in list(sd, cumsum, function(x) apply(x, 1, var), colMeans)) {
    for (map in list(sin, function(x) exp(sin(x)) * tanh(x))) {
      expect_same(reduce(map(A)), oclmatrix:::ordinary(reduce(synchronize(map(A)))))
    }
  }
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

test_everywhere("sums and extremes of long vectors keep their ties, gaps and infinities", {
  x <- as.double(sample(-3:3, 1500, TRUE))
  calls <- alist(sum(V), min(V), max(V), which.min(V), which.max(V), max(V, na.rm = TRUE))
  for (odd in list(1, 9, -9, NA, NaN, Inf, -Inf)) {
    expect_as_base(c(calls, quote(cumsum(V))), list(V = replace(x, c(700, 1301), odd)))
  }
})

test_on_devices("a loop that sums what it keeps has each sum and each warning in its own turn", {
  run <- function(B) {
    lapply(1:8, function(turn) {
      warnings <- capture_warnings({
        B <<- B - 1 + 0 * sqrt(B)
        total <- sum(B, na.rm = TRUE)
      })
      list(total, warnings)
    })
  }
  x <- matrix(c(4, 50, 6, 70), 2)
  expect_identical(run(G(x)), run(x))
})
