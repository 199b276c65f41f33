test_factoring("chol() has LAPACK's residual, at block edges and at any scale", {
  inputs <- c(
    lapply(c(3, 31, 32, 33, 257, 300), function(n) crossprod(random_matrix(n + 5, n))),
    list(
      hilbert(10),
      with_eigenvalues(10^seq(0, -14, length.out = 70)),
      1e-150 * hilbert(5),
      1e150 * hilbert(5)
    )
  )
  for (x in inputs) {
    R <- on_the_device(chol(G(replace(x, lower.tri(x), NA))))
    expect_true(all(R[lower.tri(R)] == 0))
    expect_like_lapack(relative_gap(crossprod(R), x), relative_gap(crossprod(chol(x)), x), nrow(x))
  }
})

test_factoring("solve() has LAPACK's backward error, and pivots", {
  backward <- function(a, x, b) {
    norm(as.matrix(a %*% x - b), "F") / (norm(a, "F") * norm(as.matrix(x), "F"))
  }
  inputs <- c(
    lapply(c(3, 33, 64, 259, 600), function(n) random_matrix(n, n)),
    list(
      diag(40)[40:1, ],
      hilbert(9),
      kahan(60),
      wilkinson(20) + 0.5,
      with_singular_values(80, 10^seq(0, -15, length.out = 80))
    ),
    list(1e150 * random_matrix(9, 9), 1e-150 * random_matrix(9, 9))
  )
  for (a in inputs) {
    b <- random_matrix(nrow(a), 5)
    expect_like_lapack(
      backward(a, on_the_device(solve(G(a), b, tol = 0)), b),
      backward(a, solve(a, b, tol = 0), b),
      nrow(a)
    )
  }
})

test_factoring("results have base R's values, shapes and names", {
  S <- crossprod(random_matrix(60, 45)) / 45
  dimnames(S) <- rep(list(paste0("v", 1:45)), 2)
  data <- list(
    S = S,
    A = S + upper.tri(S) / 10,
    R = chol(S),
    B = matrix(rnorm(90), 45, dimnames = list(NULL, 1:2)),
    b = rnorm(45),
    I = diag(3L, 4) + 1L
  )
  calls <- alist(
    chol(S),
    chol2inv(R),
    chol2inv(R, 40),
    solve(A),
    solve(A, B),
    solve(A, b),
    solve(I),
    det(A),
    det(A[c(2, 1, 3:45), ]),
    det(-I),
    backsolve(R, B),
    backsolve(R, b, transpose = TRUE),
    backsolve(R, B, k = 35),
    forwardsolve(t(R), b),
    forwardsolve(S, B, transpose = TRUE),
    rcond(I),
    rcond(I, "I"),
    determinant(A)$modulus,
    determinant(A, FALSE)$sign
  )
  expect_as_base(calls, data, 1e-10, 1e-2)
  for (call in calls) {
    on_the_device(eval(call, lapply(data, on_device)))
  }
})

test_factoring("floats are factored as floats", {
  x <- crossprod(random_matrix(200, 70))
  A <- G(x, type = "float")
  expect_identical(c(gpuType(chol(A)), gpuType(solve(A, 1:70))), c("float", "float"))
  expect_lt(relative_gap(crossprod(on_the_device(chol(A))), x), 4 * 2^-23)
  expect_lt(relative_gap(x %*% on_the_device(solve(A)), diag(70)), 100 * 2^-23)
})

test_everywhere("errors come as in base R", {
  withr::local_options(oclmatrix.lapack_below = 0)
  indefinite <- `diag<-`(diag(40), c(rep(1, 36), -1, 1, 1, 1))
  expect_error(chol(G(indefinite)), "minor of order 37", class = "oclmatrix_error_value")
  expect_error(solve(G(1, 5, 5)), "exactly singular", class = "oclmatrix_error_value")
  expect_error(
    solve(G(hilbert(13)), 1:13),
    "computationally singular",
    class = "oclmatrix_error_value"
  )
  expect_error(solve(G(hilbert(13))), "computationally singular", class = "oclmatrix_error_value")
  expect_as_base(
    data = list(
      A = diag(4) + 1,
      Z = matrix(1, 4, 4),
      W = matrix(1, 4, 5),
      N = replace(diag(4), 5, NA)
    ),
    alist(
      chol(W),
      solve(W),
      solve(A, 1:3),
      solve(A, "a"),
      backsolve(Z - diag(4), 1:4),
      backsolve(A, 1:3),
      by_base_r(det(Z)),
      det(W),
      by_base_r(det(N)),
      by_base_r(rcond(Z)),
      by_base_r(chol(N)),
      chol2inv(Z - diag(4))
    )
  )
})

test_everywhere("small problems go to LAPACK, and the profile says so", {
  profile <- profile_of(by_base_r(solve(G(diag(3) * 2))))
  expect_identical(with(profile$kernels, paste(device, kernel)), "host base R's solve.default")
  expect_s4_class(profile$value, "dgpuMatrix")
})

test_that("a factorization that is lost with its device is made again on the host", {
  drivers <- local_drivers(faulty = list(at = "transfer", action = "abort", least = 5e4, from = 2))
  session <- in_new_session(variables = drivers, {
    options(oclmatrix.lapack_below = 0)
    x <- crossprod(matrix(rnorm(2e4), 200))
    A <- gpuMatrix(x)
    results <- list(chol(A), solve(A, 1:100), qr(A)$qr)
    results <- c(lapply(results, function(result) result[]), list(eigen(A)$values))
    all.equal(results, list(chol(x), solve(x, 1:100), qr(x)$qr, eigen(x)$values))
  })
  expect_gt(count_events(drivers, "fault"), 0)
  expect_true(session$value)
})

test_that("no wrong factor is taken from a driver", {
  drivers <- local_drivers(
    faulty = list(at = "launch", action = "wrong", match = "choose_pivots", least = 2e4)
  )
  session <- in_new_session(variables = drivers, {
    x <- crossprod(matrix(rnorm(1e5), 400))
    all.equal(as.matrix(chol(gpuMatrix(x))), chol(x))
  })
  expect_true(session$value)
  expect_one_warning(session, "fallback", "Cholesky factorization ran on the host")
})

test_on_devices("solve() takes Cholesky's way only for a positive definite matrix", {
  withr::local_options(oclmatrix.lapack_below = 0)
  s <- crossprod(random_matrix(150, 140))
  nearly <- `[<-`(s, 140, 1, 1)
  for (a in list(s, s - diag(140) * 50, nearly)) {
    profile <- profile_of(solve(G(a), 1:140))
    expect_equal(profile$value[], solve(a, 1:140), tolerance = 1e-10)
    expect_identical("choose_pivots" %in% profile$kernels$kernel, !identical(a, s))
  }
})

test_everywhere("LU gives its factors, and the order of the rows as integers", {
  x <- random_matrix(301, 70)
  for (type in c("double", "float")) {
    found <- oclmatrix:::lu(G(x, type = type))
    expect_s4_class(found[[2]], "igpuVector")
    expect_setequal(found[[2]][], 1:301)
    both <- as.matrix(found[[1]])
    lower <- both * lower.tri(both) + diag(1, 301, 70)
    upper <- (both * upper.tri(both, diag = TRUE))[1:70, ]
    expect_equal(
      lower %*% upper,
      x[found[[2]][], ],
      tolerance = if (type == "float") 1e-5 else 1e-13
    )
  }
})
