test_factoring("Q and R are as accurate as base R's, for any shape, condition and scale", {
  inputs <- list(
    random_matrix(300, 40),
    random_matrix(70, 70),
    random_matrix(9, 31),
    hilbert(12),
    kahan(50),
    with_singular_values(150, 10^seq(0, -15, length.out = 35)),
    1e150 * random_matrix(20, 5),
    1e-150 * random_matrix(20, 5)
  )
  for (x in inputs) {
    factors <- on_the_device((function(d) list(Q = qr.Q(d), R = qr.R(d)))(qr(G(x), tol = 0)))
    base <- qr(x, tol = 0)
    expect_like_lapack(
      relative_gap(factors$Q %*% factors$R, x),
      relative_gap(qr.Q(base) %*% qr.R(base), x),
      toString(dim(x))
    )
    expect_like_lapack(orthogonality(factors$Q), orthogonality(qr.Q(base)), toString(dim(x)))
  }
})

test_factoring("the decomposition and all that uses it are base R's", {
  tall <- labelled_matrix(rnorm(100), 20, 5)
  dummies <- cbind(
    one = 1,
    diag(3)[rep(1:3, 7)[1:20], ],
    zero = 0,
    tall[, 1:2],
    twice = 2 * tall[, 1],
    last = tall[, 5]
  )
  calls <- alist(
    qr(X)$rank,
    qr(X)$pivot,
    qr.Q(qr(X)),
    qr.R(qr(X)),
    qr.coef(qr(X), Y),
    qr.coef(qr(X), y),
    qr.fitted(qr(X), y),
    qr.resid(qr(X), Y),
    qr.qy(qr(X), Y),
    qr.qty(qr(X), y),
    qr.solve(X, y),
    qr.Q(qr(X), complete = TRUE),
    by_base_r(qr.X(qr(X), ncol = ncol(X))),
    qr.coef(qr(X), 1:3),
    by_base_r(base::qr.coef(qr(X), y)),
    qr.solve(X)
  )
  for (x in list(tall, dummies, tall[1:5, ], t(tall))) {
    data <- list(
      X = x,
      Y = matrix(rnorm(2 * nrow(x)), ncol = 2, dimnames = list(NULL, c("p", "q"))),
      y = rnorm(nrow(x))
    )
    expect_as_base(calls, data, 1e-11, 1)
    expect_s3_class(on_the_device(qr(G(x))), "qr")
  }
  expect_as_base(alist(qr(X)$qr, qr(X)$qraux), list(X = tall), 1e-13, 1)
  expect_as_base(alist(qr(X)$rank), list(X = replace(tall, 3, NA)))
})

test_factoring("the Longley regression has as many correct digits as lm()", {
  # The values that NIST certifies, in the units of R's data set.
  certified <- c(
    -3482258.63459582,
    15.0618722713733,
    -0.358191792925910e-01,
    -2.02022980381683,
    -1.03322686717359,
    -0.511041056535807e-01,
    1829.15146461355
  )
  x <- cbind(1, sweep(as.matrix(longley[1:6]), 2, c(1, 1000, 10, 10, 1000, 1), "*"))
  x[, -2] <- round(x[, -2])
  y <- round(1000 * longley$Employed)
  digits <- function(coefficients) floor(min(-log10(abs(coefficients / certified - 1))))
  expect_gte(digits(on_the_device(qr.solve(G(x), y))), digits(stats::lm.fit(x, y)$coefficients))
})

test_factoring("a column that is left out keeps its own small part of R", {
  x <- cbind(diag(4)[, 1:3], c(1, 1, 1, 5e-8))
  found <- on_the_device(qr(G(x)))
  expect_identical(found$rank, 3L)
  expect_equal(abs(found$qr[4, 4]) / 5e-8, 1, tolerance = 1e-7)

  x <- random_matrix(130, 120)
  x[, c(5, 40, 41, 119)] <- x[, 1:4] + 1e-9 * random_matrix(130, 4)
  found <- on_the_device(qr(G(x)))
  expected <- qr(x)
  expect_identical(found[c("rank", "pivot")], expected[c("rank", "pivot")])
  expect_lt(max(abs(diag(found$qr) / diag(expected$qr) - 1)), 1e-5)
})

test_factoring("what is not finite is refused as in base R", {
  data <- list(X = random_matrix(9, 4), y = c(NA, 1:8), Y = c(1:8, Inf))
  calls <- alist(qr.resid(qr(X), y), qr.fitted(qr(X), Y), qr.solve(X, y))
  expect_as_base(calls, data)
  expect_as_base(alist(by_base_r(qr.coef(qr(X), Y)), qr.coef(qr(X), y)), data)
})
