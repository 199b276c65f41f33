test_factoring("eigen() is as accurate as LAPACK, with repeated and clustered values too", {
  inputs <- list(
    random = with_eigenvalues(rnorm(150)),
    small = with_eigenvalues(1:3),
    hilbert = hilbert(40),
    wilkinson = wilkinson(20),
    identity = diag(35),
    repeated = with_eigenvalues(rep(c(-1, 0, 2), 20)),
    clustered = with_eigenvalues(1 + (1:50) * 1e-14),
    ones = matrix(1, 30, 30),
    graded = with_eigenvalues(10^seq(0, -15, length.out = 60)),
    huge = 1e150 * hilbert(6),
    tiny = 1e-150 * hilbert(6)
  )
  residual <- function(x, e) relative_gap(e$vectors %*% (e$values * t(e$vectors)), x)
  for (name in names(inputs)) {
    x <- inputs[[name]]
    found <- on_the_device(eigen(G(x)))
    expected <- eigen(x)
    expect_s3_class(found, "eigen")
    expect_lt(
      max(abs(found$values - expected$values)),
      2 * max(nrow(x), 8) * 2^-52 * max(abs(expected$values)),
      label = name
    )
    expect_like_lapack(residual(x, found), residual(x, expected), name)
    expect_like_lapack(orthogonality(found$vectors), orthogonality(expected$vectors), name)
  }
})

test_factoring("svd() is as accurate as LAPACK, for any shape, rank and scale", {
  inputs <- list(
    square = random_matrix(70, 70),
    tall = random_matrix(500, 33),
    wide = random_matrix(5, 90),
    hilbert = hilbert(20),
    kahan = kahan(40),
    graded = with_singular_values(90, 10^seq(0, -15, length.out = 45)),
    repeated = with_singular_values(40, rep(c(2, 1), 10)),
    deficient = cbind(0, whole_matrix(30, 3) %*% whole_matrix(3, 8)),
    huge = 1e150 * hilbert(6),
    tiny = 1e-150 * hilbert(6)
  )
  residual <- function(x, s) relative_gap(s$u %*% (s$d * t(s$v)), x)
  for (name in names(inputs)) {
    x <- inputs[[name]]
    found <- on_the_device(svd(G(x)))
    expected <- svd(x)
    expect_lt(
      max(abs(found$d - expected$d)),
      2 * max(dim(x), 16) * 2^-52 * expected$d[1],
      label = name
    )
    expect_like_lapack(residual(x, found), residual(x, expected), name)
    for (side in c("u", "v")) {
      expect_like_lapack(orthogonality(found[[side]]), orthogonality(expected[[side]]), name)
    }
  }
})

test_factoring("floats are decomposed to a float's precision", {
  x <- random_matrix(60, 25)
  found <- on_the_device(svd(G(x, type = "float")))
  expect_lt(relative_gap(found$u %*% (found$d * t(found$v)), x), 30 * 2^-23)
  expect_lt(orthogonality(found$u) + orthogonality(found$v), 30 * 2^-23)
})

test_everywhere("the structure and the errors are base R's", {
  withr::local_options(oclmatrix.lapack_below = 0)
  shapes <- function(result) {
    lapply(result, function(part) c(NROW(part), NCOL(part), is.matrix(part)))
  }
  data <- list(
    S = with_eigenvalues(1:6),
    X = random_matrix(7, 4),
    U = matrix(1:9, 3) + diag(3),
    N = replace(diag(4), 1, Inf),
    shapes = shapes
  )
  expect_as_base(
    data = data,
    tolerance = 1e-13,
    floor = 1,
    alist(
      shapes(eigen(S, only.values = TRUE)),
      shapes(svd(X, 0, 0)),
      shapes(svd(X, 2, 1)),
      shapes(svd(t(X), 1, 0)),
      by_base_r(shapes(svd(X, 7))),
      by_base_r(eigen(U)$values),
      eigen(U, symmetric = TRUE)$values,
      abs(eigen(S)$vectors),
      abs(svd(t(X), nv = 2)$v),
      by_base_r(eigen(S * 0)$values),
      by_base_r(svd(X * 0)$d),
      eigen(X),
      eigen(N),
      svd(N),
      norm(X, "2")
    )
  )
})
