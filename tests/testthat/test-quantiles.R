test_everywhere("quantiles of every type are base R's", {
  probs <- c(0, 0.001, 0.1, 0.25, 1 / 3, 0.5, 0.5 - 2^-54, 0.7, 0.975, 1)
  vectors <- list(
    rnorm(2),
    rnorm(10),
    round(rnorm(101)),
    sample(9L, 20, TRUE),
    rep(4L, 5),
    c(-Inf, 1, Inf, Inf),
    c(TRUE, FALSE, TRUE)
  )
  for (V in vectors) {
    calls <- lapply(1:9, function(type) bquote(quantile(V, .(probs), type = .(type))))
    expect_as_base(c(calls, alist(quantile(V), median(V), IQR(V), mad(V), fivenum(V))), list(V = V))
  }
})

test_everywhere("medians and quantiles treat gaps and arguments as base R does", {
  calls <- alist(
    median(V),
    median(V, na.rm = TRUE),
    quantile(V),
    quantile(V, na.rm = TRUE),
    quantile(V, c(0.3, NA), TRUE, names = FALSE),
    quantile(V, 1 / 3, TRUE, digits = 3),
    quantile(V, 1.2, TRUE),
    IQR(V, TRUE, type = 6),
    mad(V, na.rm = TRUE),
    mad(V, na.rm = TRUE, low = TRUE),
    mean(V, trim = 0.25),
    mean(V, trim = 0.25, na.rm = TRUE),
    mean(V, trim = 0.6, na.rm = TRUE)
  )
  vectors <- list(
    c(a = 4, b = NA, c = 1, d = 9, e = NaN, f = 2),
    c(3L, NA, 1L, 8L),
    c(2L, NA, 5L),
    matrix(c(1e308, 1.5e308, 1e-320, 1.7e308), 2)
  )
  for (V in vectors) {
    expect_as_base(calls, list(V = V))
  }
  expect_as_base(calls[1:4], list(V = c(NA_real_, NA)))
})

test_everywhere("p.adjust() follows base R", {
  calls <- lapply(setdiff(p.adjust.methods, c("hommel", "none")), function(method) {
    list(bquote(p.adjust(P, .(method))), bquote(p.adjust(P, .(method), 900)))
  })
  p <- c(round(runif(300)^4, 3), NA, 0, 1)
  expect_as_base(
    c(unlist(calls), alist(by_base_r(p.adjust(P, "hommel")), p.adjust(P, "BH", 2))),
    list(P = setNames(p, seq_along(p))),
    1e-15
  )
})

test_everywhere("Spearman's correlation follows base R", {
  X <- labelled_matrix(round(rnorm(60)), 20, 3)
  data <- list(X = X, Y = replace(X, c(3, 25), NA)^2, v = rnorm(20), K = cbind(X, 1))
  calls <- alist(
    cor(X, method = "spearman"),
    cov(X, v, method = "spearman"),
    cor(X[, 1], v, method = "spearman"),
    cor(Y, X, method = "spearman"),
    cor(Y, X, "complete", "spearman"),
    cor(X, use = "pairwise", method = "spearman"),
    cor(K, method = "spearman"),
    by_base_r(cor(Y, use = "pairwise", method = "spearman")),
    cor(Y, use = "all.obs", method = "spearman")
  )
  expect_as_base(calls, data, 1e-13, 1)
})

test_everywhere("quantiles of long columns are right for ties, near ties, gaps and all signs", {
  rows <- 3001
  columns <- list(
    rnorm(rows),
    rexp(rows)^9,
    rpois(rows, 1),
    1 + sample(900, rows, TRUE) * 2^-52,
    rep(c(-0, 0, NA), length = rows),
    rep(7, rows)
  )
  X <- do.call(cbind, c(columns, list(replace(runif(rows), 9, NaN))))
  calls <- alist(
    apply(X, 2, median),
    apply(X[-1, ], 2, median, TRUE),
    apply(X, 2, quantile, c(0, 0.999), TRUE)
  )
  expect_as_base(calls, list(X = X))
  expect_as_base(calls, list(X = matrix(sample(c(-2000000000L, 5:900, NA), 3 * rows, TRUE), rows)))
})
