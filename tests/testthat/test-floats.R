# These also run on devices without doubles, and so on Mesa.

test_floats("a script on floats stays on the device through masks, means and counts", {
  expect_identical(float_failures(mask_calls, float_data()), character())
})

test_floats("masks of floats give floats only where the device has no doubles", {
  X <- G(random_matrix(5, 4), type = "float")
  types <- vapply(list((X > 0) * 0.5, colMeans(X > 0), colSums(X > 0)), gpuType, "")
  expect_identical(unique(types), if (deviceHasDouble()) "double" else "float")
})

test_floats("positions, and the user's own integers and doubles, keep all their digits", {
  withr::local_options(oclmatrix.fallback = "quiet")
  X <- G(c(1, -1, 2), type = "float")
  large <- 2^24 + 1
  expect_same(which(X > 0) + large, c(1, 3) + large)
  expect_same(max.col(cbind(X, 0), "first") + large, c(1, 2, 1) + large)
  expect_same(as.gpuVector(X, "integer") + large, c(1, -1, 2) + large)
  expect_same(gpuVector(c(1L, 3L)) / 3, c(1, 3) / 3)
  expect_same((G(c(1, -1)) > 0) * 0.1, matrix(c(0.1, 0)))
  expect_same((X > 0) * G(1:3 / 10), matrix(c(0.1, 0, 0.3)))
  terms <- cbind(X > 0, X > 0) * as.integer(large)
  expect_same(by_base_r(apply(terms, 1, sum)), as.integer(c(2, 0, 2) * large))
  for (bound in c(large, large - 0.5, 2.5, 3 - 1e-9, 1e-50, 3e9, -Inf, NA)) {
    x <- as.integer(c(0, 2, 3, large + -1:1, NA))
    expect_same(gpuVector(x) >= bound, x >= bound)
    expect_same(bound == gpuVector(x), bound == x)
  }
})

test_floats("counts beyond a float's whole numbers are exact", {
  rows <- 2^24 + 3
  X <- outer(gpuVector(1, rows, type = "float"), c(1, -1), "+")
  expect_same(colSums(X > 1), c(rows, 0))
  expect_same(sum(X >= 0), as.integer(2 * rows))
  expect_equal((colSums(X) / colSums(X >= 0))[], c(2, 0), tolerance = 1e-6)
})

test_floats("every mathematical function is right at all scales", {
  expect_identical(wrong_functions("float"), character())
})

test_floats("whole quotients, roots and roundings are exact", {
  x <- matrix(as.double(1:200), 200, 200)
  X <- G(x, type = "float")
  multiples <- X * t(X)
  expect_same(multiples / X, t(x))
  expect_same(multiples %/% X, t(x))
  expect_same((1 - multiples) %/% X, (1 - x * t(x)) %/% x)
  expect_same(sqrt(X * X), x)
  edges <- c(-1.234, 1.236, -0.001, 1e10, -1e10, NA, NaN, -Inf)
  expect_same(round(gpuVector(edges, type = "float"), 2), as_float(round(edges, 2)))
  expect_same(round(X / -7, 2), as_float(round(x / -7, 2)))
})

test_floats("products of every form are exact on whole numbers", {
  shapes <- list(
    c(5, 3, 4),
    c(65, 70, 33),
    c(300, 1, 290),
    c(2, 3, 2e5),
    c(40, 36, 7e4),
    c(1500, 1500, 8)
  )
  calls <- alist(X %*% Y, crossprod(t(X), Y), tcrossprod(X), X %*% Y * 2 + 1, A %*% Y)
  for (shape in shapes) {
    data <- list(X = whole_matrix(shape[1], shape[3]), Y = whole_matrix(shape[3], shape[2]))
    data$A <- replace(data$X, 2, NA)
    expect_identical(float_failures(calls, data, 0), character())
  }
})

test_floats("reductions and scans are right for long, wide and square data", {
  calls <- c(
    calls_of(c("sum", "mean", "colSums", "rowMeans", "range", "sd"), alist(A, na.rm = TRUE)),
    calls_of(c("cumsum", "cummax", "which.max", "t", "scale"), alist(X)),
    alist(max.col(X, "last"), apply(X, 2, var), which(A > 2), X[-1, 2:1], rbind(X, Y))
  )
  for (shape in list(c(1e6, 2), c(3, 3e5), c(700, 700))) {
    expect_identical(float_failures(calls, float_data(shape[1], shape[2])), character())
  }
})

test_floats("a driver that cuts long loops short passes off no result", {
  withr::local_options(oclmatrix.fallback = "quiet")
  # One work-item takes a whole row here.
  x <- rbind(c(5, rep(1, 59998), 9), c(9, rep(1, 59999)))
  expect_same(by_base_r(max.col(G(x, type = "float"))), c(60000L, 1L))
})

test_floats("factorizations are right through several levels of blocks", {
  withr::local_options(oclmatrix.lapack_below = 0)
  x <- as_float(random_matrix(300, 150))
  data <- list(X = x, S = as_float(crossprod(x) / 300), A = x[1:150, ] + 30 * diag(150)[150:1, ])
  calls <- alist(
    chol(S),
    solve(A),
    solve(S, t(X)),
    determinant(A)$modulus,
    backsolve(chol(S), A, transpose = TRUE),
    qr.coef(qr(X), X[, 1:2] + 1),
    eigen(S)$values,
    with(eigen(S), vectors %*% (values * t(vectors))),
    with(svd(X), u %*% (d * t(v))),
    prcomp(X)$sdev,
    dist(X),
    dist(X, "manhattan")
  )
  expect_identical(float_failures(calls, data), character())
})

test_floats("sorting, groups, apply() and neighbours stay on a device without doubles", {
  calls <- alist(
    sort(A),
    order(A, decreasing = TRUE),
    rank(round(A)),
    quantile(A, c(0.1, 0.55), na.rm = TRUE),
    mad(X),
    unique(round(A[, 1])),
    findInterval(A, c(-1, 0, 0.5)),
    tabulate(findInterval(X, c(-1, 0, 0.5)), 3),
    cor(X, method = "spearman"),
    p.adjust(pnorm(X), "BH"),
    rowsum(A, rep_len(1:3, nrow(A)), na.rm = TRUE),
    rowsum(rep_len(A, 20000), rep_len(1:70, 20000), na.rm = TRUE),
    tapply(X, X > 0, mean),
    tapply(X > 1, rep_len(1:3, length(X)), sum),
    ave(X[, 1], Y[, 1] > 0, FUN = median),
    apply(A, 1, function(x) (x - median(x, TRUE)) / sd(x[!is.na(x)])),
    apply(X, 1, function(x) cumsum(rank(x))),
    apply(X, 2, function(x) if (x[1] > 0) mean(x > 0) else quantile(x, 0.3)),
    rep(X[upper.tri(X)], each = 2)
  )
  for (shape in list(c(70, 9), c(30000, 3))) {
    expect_identical(float_failures(calls, float_data(shape[1], shape[2])), character())
  }
  for (cols in c(2, 30)) {
    x <- whole_matrix(400, cols)
    found <- nearest(G(x, type = "float"), k = 4)
    expect_same(
      found$index,
      unname(t(apply(base::as.matrix(dist(x)) + diag(Inf, 400), 1, order)[1:4, ]))
    )
  }
  set.seed(1)
  drawn <- gpuRnorm(9)
  expect_same(drawn, withr::with_seed(1, rnorm(9)))
})

test_floats("distributions and special functions of floats are right at all scales", {
  draw <- function(decades) matrix(as_float(10^runif(2000, -decades, decades)))
  data <- list(
    X = draw(2),
    A = draw(2),
    B = draw(2),
    P = matrix(as_float(runif(2000)^3)),
    K = round(draw(2))
  )
  calls <- alist(
    pt(X, A, lower.tail = FALSE, log.p = TRUE),
    dt(X, A, log = TRUE),
    pf(X, A, B),
    df(X, A, B, log = TRUE),
    pgamma(X, A, log.p = TRUE),
    dgamma(X, A, B, log = TRUE),
    pbeta(P, A, B, log.p = TRUE),
    dbeta(P, A, B, log = TRUE),
    pbinom(K, 150, P),
    dbinom(K, 150, P),
    ppois(K, A),
    dpois(K, A, log = TRUE),
    qnorm(P),
    qlogis(P),
    gamma(X / 4),
    digamma(X),
    log(trigamma(X)),
    lbeta(A, B),
    lchoose(150, K),
    log(besselK(X, P * 4, TRUE)),
    sinpi(X),
    signif(X, 3)
  )
  expect_identical(float_failures(calls, data, 1e-4), character())
})
