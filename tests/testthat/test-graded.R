largest_relative_error <- function(found, expected) max(abs(found / expected - 1))

# One-sided Jacobi rotations find all singular values of a graded matrix to nearly all their digits.
by_jacobi <- function(x) {
  n <- ncol(x)
  both <- rbind(x, diag(n))
  own <- seq_len(nrow(x))
  players <- seq_len(n)
  # A round robin, whose pairs rotate together.
  for (round in seq_len(12 * (n - 1))) {
    a <- both[, players[seq_len(n / 2)], drop = FALSE]
    b <- both[, players[n + 1 - seq_len(n / 2)], drop = FALSE]
    ratio <- (colSums(b[own, ]^2) - colSums(a[own, ]^2)) / (2 * colSums(a[own, ] * b[own, ]))
    tangent <- rep(ifelse(ratio < 0, -1, 1) / (abs(ratio) + sqrt(1 + ratio^2)), each = nrow(both))
    both[, players[seq_len(n / 2)]] <- (a - tangent * b) / sqrt(1 + tangent^2)
    both[, players[n + 1 - seq_len(n / 2)]] <- (b + tangent * a) / sqrt(1 + tangent^2)
    players <- c(1, players[n], players[2:(n - 1)])
  }
  d <- sqrt(colSums(both[own, ]^2) / colSums(both[-own, ]^2))
  list(d = sort(d, TRUE), v = both[-own, order(d, decreasing = TRUE)])
}

test_factoring("the small eigenvalues of a graded matrix keep their digits", {
  x <- random_matrix(600, 210)
  gradings <- list(
    one = c(1e9, rep(1, 209)),
    vast = c(1e40, rep(1, 39)),
    smooth = 10^seq(12, 0, length.out = 30),
    two_left = c(1e9, 1e9, 1, 1)
  )
  for (name in names(gradings)) {
    units <- gradings[[name]]
    s <- cov(sweep(x[, seq_along(units)], 2, units, "*"))
    expected <- with(by_jacobi(chol(s)), list(values = d^2, vectors = v))
    for (order in list(seq_along(units), rev(seq_along(units)))) {
      found <- on_the_device(eigen(G(s[order, order])))
      expect_lt(largest_relative_error(found$values, expected$values), 1e-13, label = name)
      expect_lt(orthogonality(found$vectors), 1e-14, label = name)
      cosines <- colSums(found$vectors * expected$vectors[order, ])
      expect_lt(max(1 - abs(cosines)), 1e-12, label = name)
    }
    values <- on_the_device(eigen(G(s), only.values = TRUE))$values
    expect_lt(largest_relative_error(values, expected$values), 1e-13, label = name)
  }
})

test_factoring("so do the small singular values, whether rows or columns are graded", {
  x <- random_matrix(80, 24)
  for (units in list(c(1e12, rep(1, 23)), 10^seq(15, 0, length.out = 24), c(rep(1e9, 22), 1, 1))) {
    columns <- sweep(x, 2, units, "*")
    for (graded in list(columns, x[1:24, ] * units)) {
      found <- on_the_device(svd(G(graded)))
      expect_lt(
        largest_relative_error(found$d, by_jacobi(if (nrow(graded) > 24) graded else t(graded))$d),
        1e-12
      )
      expect_lt(orthogonality(found$u) + orthogonality(found$v), 1e-14)
      expect_lt(relative_gap(found$u %*% (found$d * t(found$v)), graded), 1e-14)
    }
    expect_lt(
      largest_relative_error(
        prcomp(G(columns))$sdev,
        by_jacobi(scale(columns, scale = FALSE))$d / sqrt(79)
      ),
      1e-12
    )
  }
})

test_factoring("a graded matrix may be singular, or of floats", {
  x <- sweep(random_matrix(50, 8), 2, c(1e4, rep(1, 7)), "*")
  found <- on_the_device(eigen(G(cov(x), type = "float")))
  expect_lt(largest_relative_error(found$values, eigen(cov(x))$values), 1e-5)
  s <- cov(cbind(x, x[, 2], 0, 0))
  found <- on_the_device(eigen(G(s)))
  expect_lt(max(abs(found$values - eigen(s)$values) / pmax(found$values, 1)), 1e-13)
  expect_lt(orthogonality(found$vectors), 1e-14)
})
