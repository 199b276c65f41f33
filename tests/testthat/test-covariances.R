test_everywhere("rows that a pair leaves out play no part", {
  for (outlier in c(1e8, 1e9, 1e300, Inf)) {
    x <- cbind(c(2, 3, 5, 6.5, outlier), c(1, 4, 3, 7, NA), c(NA, 1, 1, 1, 1))
    expect_as_base(
      alist(
        cor(X, use = "pairwise")[1:2, 2:3],
        cov(X, use = "pairwise")[1:2, 2],
        cor(X[, 1], X[, 2], use = "pairwise")
      ),
      list(X = x),
      1e-14
    )
  }
  # Two groups far apart, of which most pairs see only one.
  x <- random_matrix(400, 12) + c(0, 1e7)
  x[cbind(rep(seq(2, 400, 2), 6), rep(1:6, each = 200))] <- NA
  expect_as_base(
    alist(cor(X, use = "pairwise"), cor(X, X, use = "pairwise")),
    list(X = x),
    1e-13,
    1
  )
})

test_everywhere("a constant has no pairwise correlation, even with itself", {
  flat <- cbind(c(1, 4, 2, 8), 0.1)
  for (x in list(flat, replace(flat, 1, NA))) {
    expect_as_base(alist(cor(X, use = "pairwise"), cor(X)), list(X = x), 1e-14)
  }
})

test_everywhere("squares do not overflow or underflow", {
  expect_equal(cor(gpuVector(c(1, 3, 4) * 1e160), 1:3), cor(c(1, 3, 4), 1:3), tolerance = 1e-14)
  x <- random_matrix(30, 3)
  for (use in c("everything", "pairwise")) {
    expect_equal(cor(G(x %*% diag(c(1e-170, 1, 1e300))), use = use)[], cor(x), tolerance = 1e-14)
    floats <- G(x %*% diag(c(1e-25, 1, 1e25)), type = "float")
    expect_equal(cor(floats, use = use)[], cor(x), tolerance = 1e-5)
  }
  expect_as_base(alist(cov(X)), list(X = rbind(x, c(2e154, 0, 1))), 1e-13)
})

test_everywhere("a pair keeps its digits where a column's elements differ only by a rounding", {
  y <- c(-6.4, 0.9, -1.9, 8)
  found <- cor(on_device(c(1, 1 - 2^-52, 1 - 2^-52, NA)), y, use = "pairwise")
  expect_equal(found, cor(c(1, 0, 0), y[1:3]), tolerance = 1e-14)
})
