# Every call of a distribution on all rows of `grid`, for both tails and on both scales.
expect_distribution <- function(name, grid, tolerance = 1e-12) {
  names(grid) <- LETTERS[seq_along(grid)]
  call_of <- function(prefix, ...) {
    as.call(c(as.name(paste0(prefix, name)), lapply(names(grid), as.name), ...))
  }
  plain <- list(call_of("d"), call_of("p"), call_of("p", lower.tail = FALSE))
  expect_as_base(plain, as.list(grid), tolerance, 1e-290)
  expect_as_base(
    list(call_of("p", log.p = TRUE), call_of("p", lower.tail = FALSE, log.p = TRUE)),
    as.list(grid),
    tolerance,
    1e-290
  )
  expect_as_base(list(call_of("d", log = TRUE)), as.list(grid), tolerance, 1)
}

edges <- c(-Inf, -1, 0, 1, 2, Inf, NA)

test_everywhere("t, chi-squared and F keep their accuracy in both tails", {
  sizes <- c(1e-200, 1e-9, 0.01, 0.3, 1.7, 2.5, 9, 30, 1e4, 1e200)
  freedoms <- c(0.01, 0.5, 1, 3, 18, 250, 1e5)
  expect_distribution("t", expand.grid(c(sizes, -sizes, edges), c(freedoms, -1, 0, Inf, NA)))
  expect_distribution("chisq", expand.grid(c(sizes, 240, 99000, edges), c(freedoms, -1, 0, 2, NA)))
  expect_distribution(
    "f",
    expand.grid(c(sizes[2:9], 0.98, edges[-6]), c(freedoms[-7], 0, 2, Inf), c(freedoms[-7], Inf)),
    1e-11
  )
})

test_everywhere("gamma and beta keep their accuracy for tiny and huge shapes", {
  shapes <- c(1e-12, 0.001, 0.5, 1, 2.5, 40, 101, 3000)
  expect_distribution(
    "gamma",
    expand.grid(c(1e-250, 1e-5, 0.7, 1.4, 38, 110, 2900, edges), c(shapes, 0, -1), c(1, 0.25, -1))
  )
  shares <- c(1e-200, 1e-7, 0.01, 0.03, 0.4, 0.5, 0.51, 0.97, 1 - 1e-9)
  expect_distribution("beta", expand.grid(c(shares, edges), c(shapes[-8], -1), shapes[-8]))
  expect_distribution("beta", expand.grid(shares, c(0, 2, Inf), c(0, 2, Inf)))
  near <- function(centre, spread) centre + spread * c(-30, -3, -0.1, 0, 0.5, 5, 25)
  expect_distribution("gamma", data.frame(near(1e9, 3e4), 1e9), 1e-11)
  expect_distribution("beta", data.frame(near(0.25, 2e-4), 1e6, 3e6), 1e-10)
})

test_everywhere("binomial and Poisson follow base R", {
  counts <- c(0:3, 9, 10, 48, 500, 5100, -1, Inf, NA)
  expect_distribution(
    "binom",
    expand.grid(counts, c(0, 1, 10, 50, 10000, -1), c(0, 1e-9, 0.05, 0.5, 0.99, 1, 2, NA))
  )
  expect_distribution("pois", expand.grid(counts, c(0, 1e-9, 0.8, 10, 5000, -1, Inf, NA)))
  calls <- alist(
    ppois(V, 2),
    pbinom(V, 5, 0.3),
    by_base_r(dpois(V, 2)),
    by_base_r(pbinom(1, V, 0.5))
  )
  expect_as_base(calls, list(V = c(0.5, 2 - 1e-9, 3)), 1e-13)
})

test_everywhere("normal and logistic quantiles and densities follow base R", {
  p <- c(1e-300, 1e-20, 0.01, 0.075, 0.3, 0.5, 0.93, 1 - 1e-12, 0, 1, -1, 2, NA, NaN)
  data <- list(P = p, L = c(-600, -30, -3, -0.7, -1e-5, -1e-30, 0, -Inf, 1), V = special$double)
  calls <- lapply(c("qnorm", "qlogis"), function(name) {
    list(
      call(name, quote(P)),
      call(name, quote(P), 2, 3, FALSE),
      call(name, quote(L), log.p = TRUE)
    )
  })
  expect_as_base(c(unlist(calls), alist(dlogis(V), dlogis(V, 1, 2, TRUE))), data, 1e-14, 1e-300)
  far <- -10^c(3, 4, 6, 20, 300)
  expect_equal(
    pnorm(qnorm(gpuVector(far), log.p = TRUE)[], log.p = TRUE) / far,
    rep(1, 5),
    tolerance = 1e-14
  )
})

test_everywhere("any argument may be on the device, and lends the result its attributes", {
  data <- list(
    X = labelled_matrix(1:6 / 7, 2, 3),
    V = c(a = 1, b = 2),
    I = 1:4,
    x = labelled_matrix(1:6, 2, 3)
  )
  calls <- alist(
    dnorm(1, X),
    pnorm(x, V, X),
    qnorm(0.3, sd = V),
    dbinom(x, 9L, X),
    dbinom(1:0, prob = X, size = 1, log = TRUE),
    pt(df = I, X),
    pgamma(2, X, scale = V),
    pgamma(I, 2, X),
    dpois(I, 2.5),
    pbeta(X, c(p = 1, q = 2), 3),
    lbeta(2, X),
    besselK(1, V),
    by_base_r(pt(X, 3, ncp = 1)),
    by_base_r(pchisq(X, 3, 1)),
    by_base_r(dnorm(X, 0, c(0, 1))),
    by_base_r(pt(X, double())),
    pgamma(X, 2, 2, 2),
    pt(X),
    pt(X, "a")
  )
  expect_as_base(calls, data, 1e-13)
})

test_everywhere("the gamma function and its kin follow base R", {
  x <- c(
    1:25,
    1e-300,
    1e-8,
    0.5,
    1.46,
    9.99,
    33.3,
    171.5,
    172,
    -1e-9,
    -0.5,
    -2.3,
    -30.25,
    -3,
    0,
    Inf,
    NA,
    NaN
  )
  expect_as_base(alist(gamma(V), trigamma(V[-26])), list(V = x), 2e-13)
  expect_as_base(alist(digamma(V)), list(V = c(x, 1e200)), 1e-14, 1)
  expect_same(factorial(gpuVector(0:18)), cumprod(c(1, 1:18)))
  expect_as_base(
    alist(sinpi(V), cospi(V), tanpi(V)),
    list(V = c(-9:9 / 4, 0.1, 1e6 + 0.3, 1e300, Inf, NA)),
    1e-9
  )
  shapes <- c(1e-200, 1e-5, 0.5, 1, 2, 9, 45, 1e7, 1e200, 0, -1, Inf, NA)
  expect_as_base(alist(lbeta(A, B)), as.list(expand.grid(A = shapes, B = shapes)), 1e-13, 1)
  pairs <- expand.grid(N = c(0:5, 40, 1e9, 2.5, -3, -0.5, NA), K = c(-1:6, 39, NA))
  expect_as_base(alist(lchoose(N, K), by_base_r(lchoose(N, K + 0.3))), as.list(pairs), 1e-13, 1)
})

test_everywhere("besselK() follows base R for all orders", {
  grid <- expand.grid(
    X = c(1e-100, 1e-6, 0.02, 1, 2, 7.5, 60, 600),
    N = c(0, 0.01, 0.5, 1, 1.5, -2.5)
  )
  large <- expand.grid(X = c(0.5, 9, 150), N = c(20, 90.5))
  expect_as_base(alist(besselK(X, N), besselK(X, N, TRUE)), as.list(rbind(grid, large)), 2e-13)
  expect_as_base(
    alist(besselK(X, 1.5), besselK(X[-1], 0, TRUE)),
    list(X = c(-1, 0, 1e4, Inf, NA)),
    1e-13
  )
})

test_everywhere("signif() follows base R", {
  data <- list(
    V = c(rnorm(300) * 10^sample(-12:12, 300, TRUE), 0.15, 2.5, 1000, 99999.5),
    E = special$double,
    I = c(123456L, -987L, NA)
  )
  expect_as_base(
    alist(signif(V), signif(V, 1), signif(V, 3), signif(V, -2), signif(V, 30), signif(I, 2)),
    data
  )
  expect_as_base(alist(signif(E, 2), signif(E * 1e-290, 4)), data, 1e-15, 1e-305)
})
