test_everywhere("triangles, row numbers and repetitions follow base R", {
  data <- list(X = labelled_matrix(1:12 / 2, 3, 4), V = c(a = 1, b = 2, c = 3), I = c(2L, 0L, 3L))
  calls <- alist(
    upper.tri(X),
    lower.tri(X, diag = TRUE),
    by_base_r(upper.tri(V)),
    row(X) - col(X),
    row(X, as.factor = TRUE),
    row(V),
    X[upper.tri(X)],
    `[<-`(X, lower.tri(X), -X[lower.tri(X)]),
    rep(X, 2),
    rep(V, each = 2.5),
    rep(V, 2, each = 3),
    rep(V, length.out = 7, each = 2),
    rep(V, len = 2),
    rep(V, I),
    rep(I, 1:6, each = 2),
    rep_len(I, 8),
    by_base_r(rep(V, 0)),
    rep(V, -1),
    rep(V, 1:2),
    V %o% 1:2,
    1:2 %o% I
  )
  expect_as_base(calls, data)
})

test_on_devices("structure costs no upload", {
  X <- G(random_matrix(300, 300))
  v <- X[, 1]
  profile <- profile_of(sum(
    X[upper.tri(X)],
    (row(X) - col(X)) * (v %o% v),
    rep(v, each = 9),
    rep(v, 9)
  ))
  expect_identical(c(profile$bytes_up, profile$fallbacks), c(0, 0))
})

test_everywhere("as.matrix() of distances stays on the device", {
  data <- list(X = labelled_matrix(rnorm(14), 7, 2), Y = random_matrix(40, 3))
  expect_as_base(alist(as.matrix(dist(X)), exp(-as.matrix(dist(Y, "manhattan")))), data, 1e-15)
  expect_s4_class(as.matrix(dist(G(data$Y, type = "float"))), "fgpuMatrix")
  expect_identical(as.matrix(eurodist), base::as.matrix(eurodist))
  changed <- dist(G(data$Y))
  changed[2] <- 99
  expect_identical(as.matrix(changed)[3, 1], 99)
})

test_everywhere("a device value counts in any position", {
  withr::local_options(oclmatrix.lapack_below = 0)
  x <- labelled_matrix(rnorm(60), 12, 5)
  data <- list(
    x = x,
    s = crossprod(x),
    Y = random_matrix(12, 4),
    V = rnorm(12),
    B = random_matrix(5, 3),
    test = x[, 1:4] > 0
  )
  data$short <- cbind(x[, 1:2], x[, 1], x[, 3])
  calls <- alist(
    solve(s, B),
    solve(s, B[, 1]),
    qr.coef(qr(x), Y),
    qr.coef(qr(short), V),
    qr.coef(qr(x[, 1]), Y),
    qr.resid(qr(x), Y),
    qr.resid(qr(short), V),
    qr.fitted(qr(x), Y),
    qr.qty(qr(x), V),
    qr.qy(qr(x), Y),
    qr.solve(x, Y),
    qr.solve(qr(x), V),
    by_base_r(qr.coef(qr(x, LAPACK = TRUE), Y)),
    ifelse(test, Y, -Y),
    ifelse(test, 0, V),
    ifelse(test | TRUE, Y, stop("never")),
    solve(s, Y)
  )
  expect_as_base(calls, data, 1e-11, 1)
  moved <- list2env(replace(data, c("Y", "B"), lapply(data[c("Y", "B")], G)))
  for (call in alist(solve(s, B), qr.coef(qr(x), Y), qr.resid(qr(x), Y), ifelse(test, 0, Y))) {
    expect_s4_class(eval(call, moved), "dgpuMatrix")
  }
})
