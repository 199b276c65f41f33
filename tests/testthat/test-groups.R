group_data <- function(rows = 60) {
  list(
    X = `colnames<-`(replace(random_matrix(rows, 3), c(2, rows + 9), c(NA, Inf)), c("a", "b", "c")),
    V = replace(rnorm(rows), 7, NA),
    I = replace(sample(-5:9, rows, TRUE), 4, NA),
    L = runif(rows) < 0.5,
    K = sample(c(10L, 2L, 7L), rows, TRUE),
    D = sample(c(0.5, -1, 1e6), rows, TRUE),
    level = factor(sample(c("lo", "hi"), rows, TRUE), c("lo", "unused", "hi")),
    text = sample(c("b", "a", "c"), rows, TRUE),
    gappy = replace(sample(3, rows, TRUE), 1:3, NA)
  )
}

test_everywhere("rowsum() follows base R for every kind of group", {
  calls <- lapply(alist(K, D, level, text, L), function(group) {
    list(
      bquote(rowsum(X, .(group))),
      bquote(rowsum(V, .(group), FALSE, TRUE)),
      bquote(rowsum(I, .(group)))
    )
  })
  others <- alist(
    rowsum(X, rep(1, 60)),
    rowsum(X, 60:1),
    rowsum(abs(K) * 200000000L, text),
    by_base_r(rowsum(X, gappy)),
    rowsum(X, 1:2),
    rowsum(L, K)
  )
  expect_as_base(c(unlist(calls), others), group_data(), 1e-14, 1)
})

test_everywhere("tapply() and ave() follow base R for every summary", {
  calls <- lapply(alist(sum, mean, min, max, prod, var, sd, median), function(fun) {
    bquote(list(
      tapply(V, level, .(fun)),
      tapply(V, K, .(fun), na.rm = TRUE),
      tapply(I, list(a = text, b = D), .(fun)),
      tapply(L, gappy, .(fun)),
      ave(V, text, FUN = .(fun)),
      ave(I, gappy, K, FUN = .(fun))
    ))[-1]
  })
  others <- alist(
    tapply(V, data.frame(text, level), length),
    tapply(I, level, "sum", na.rm = TRUE, default = 0),
    ave(V, level),
    ave(X[, 3]),
    ave(X, rep(text, 3)),
    by_base_r(tapply(V, text, range)),
    by_base_r(tapply(V, text)),
    by_base_r(tapply(V, seq_along(V), max, na.rm = TRUE)),
    by_base_r(ave(V, text, FUN = cumsum)),
    tapply(V, 1:2, sum)
  )
  expect_as_base(c(unlist(lapply(calls, as.list)), others), group_data(), 1e-13)
})

test_everywhere("groups of very different sizes add up exactly, and alike in every run", {
  rows <- 50000
  group <- c(rep(1L, 40000), sample(2:3000, 10000, TRUE))[sample(rows)]
  expect_as_base(
    alist(rowsum(X, K), rowsum(X, sort(K)), tapply(X[, 1], K, max)),
    list(X = whole_matrix(rows, 3), K = group)
  )
  x <- c(1e16, rep(1, rows - 2), -1e16)
  expect_same(rowsum(gpuVector(x), rep("a", rows)), matrix(rows - 2, dimnames = list("a", NULL)))
  X <- G(random_matrix(rows, 2))
  sums <- rowsum(X, group)
  expect_identical(replayed(sums), sums[])
})

test_everywhere("rowsum() of long columns follows base R, whatever the few groups are like", {
  rows <- 20011
  data <- group_data(rows)
  data$W <- replace(whole_matrix(rows, 2), c(5, rows + 1:2), c(NaN, Inf, -Inf))
  data$many <- sample(256L, rows, TRUE)
  groups <- alist(K, D, level, text, L, sort(many), many + 1L, many - 1L, K * 0L + 1L, K * 30L)
  calls <- lapply(groups, function(group) {
    list(bquote(rowsum(W, .(group))), bquote(rowsum(I, .(group), FALSE, TRUE)))
  })
  expect_as_base(unlist(calls), data)
  expect_as_base(alist(rowsum(X, K), rowsum(V, level, na.rm = TRUE)), data, 1e-13, 1)
  huge <- gpuVector(c(1e308, 1e308, rep(0, rows - 3), -1e308))
  expect_same(c(rowsum(huge, rep(3L, rows))[]), 1e308)
  sums <- rowsum(G(data$X), data$K)
  expect_identical(replayed(sums), sums[])
})

test_on_devices("rowsum() by a factor sorts nothing", {
  X <- G(random_matrix(20000, 2))
  expect_identical(profile_of(rowsum(X, gl(4, 5000)))$launches, 5)
})

test_everywhere("tabulate() follows base R", {
  data <- list(I = c(sample(-2:5000, 40000, TRUE), NA), V = c(1.9, 2, 2, 7), L = c(TRUE, FALSE))
  expect_as_base(
    alist(tabulate(I), tabulate(I, 10), tabulate(V), tabulate(V, 9), tabulate(L), tabulate(I, -1)),
    data
  )
})
