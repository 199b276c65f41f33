sorting_data <- function() {
  list(
    V = c(special$double, rev(special$double)),
    I = c(special$integer, special$integer),
    L = c(TRUE, NA, FALSE, TRUE, FALSE),
    N = c(b = 3, a = 1, d = NA, c = 3, e = -2),
    X = labelled_matrix(c(2, 5, 2, 1, NA, 1, 7, 7, 7, 0, 3, 0), 3, 4)
  )
}

for_each_vector <- function(calls) {
  with_name <- function(name) {
    lapply(calls, function(call) do.call(substitute, list(call, list(V = name))))
  }
  unlist(lapply(lapply(names(sorting_data()), as.name), with_name))
}

test_everywhere("sort(), order() and rank() follow base R on ties, gaps, names and types", {
  ranks <- lapply(c("average", "first", "last", "min", "max"), function(rule) {
    lapply(list(TRUE, FALSE, NA, "keep"), function(gaps) bquote(rank(V, .(gaps), .(rule))))
  })
  calls <- alist(
    sort(V),
    sort(V, decreasing = TRUE),
    sort(V, na.last = TRUE),
    sort(V, TRUE, FALSE),
    order(V),
    order(V, decreasing = TRUE),
    order(V, na.last = FALSE),
    order(V, na.last = NA, decreasing = TRUE),
    rev(V),
    V[order(V)],
    withr::with_seed(1, c(rank(V, ties.method = "random")[], runif(1))),
    by_base_r(sort(V, index.return = TRUE, method = "quick")$x),
    rank(V, ties.method = "none"),
    sort(V, decreasing = NA)
  )
  expect_as_base(for_each_vector(c(calls, unlist(ranks))), sorting_data())
  expect_same(1 / sort(gpuVector(c(1, -0, 2))), c(-Inf, 1, 0.5))
  expect_same(sort(gpuVector(c(NA, NaN))), double())
  expect_same(sort(gpuVector(c(5, 3, 9, 1)), partial = 2)[2], 3)
})

test_everywhere("order() takes several keys of any kind", {
  data <- list(
    A = sample(c(1:3, NA), 200, TRUE),
    B = round(rnorm(200)),
    text = sample(c("b", "B", "a", NA), 200, TRUE),
    level = factor(sample(c("lo", "hi"), 200, TRUE), c("lo", "hi")),
    day = as.Date("2020-01-01") + sample(4, 200, TRUE)
  )
  calls <- alist(
    order(A, B),
    order(text, -B, A),
    order(text, B, method = "radix"),
    order(level, day, A, na.last = NA),
    order(A, B, decreasing = c(TRUE, FALSE), method = "radix"),
    order(B, A, decreasing = TRUE, na.last = FALSE),
    order(A, B[-1]),
    by_base_r(data.frame(text, day)[order(B), "text"])
  )
  expect_as_base(calls, data)
})

test_everywhere("unique() and duplicated() follow base R, for vectors, rows and columns", {
  calls <- alist(
    unique(V),
    duplicated(V),
    anyDuplicated(V),
    unique(V, fromLast = TRUE),
    duplicated(V, fromLast = TRUE),
    anyDuplicated(V, fromLast = TRUE),
    by_base_r(duplicated(V, incomparables = NA))
  )
  expect_as_base(for_each_vector(calls), sorting_data())
  for (cols in c(2, 3, 7)) {
    X <- matrix(sample(c(0, -0, 1, NA), 300 * cols, TRUE), 300)
    expect_as_base(
      c(calls[1:6], alist(unique(t(V), MARGIN = 2), anyDuplicated(1:9 + V[1:9]))),
      list(V = X)
    )
  }
  expect_as_base(
    alist(by_base_r(factor(V)), by_base_r(table(V)), sort(unique(V))),
    list(V = c(3, 1, 3, NA, 2))
  )
})

test_everywhere("findInterval() follows base R at every edge", {
  flags <- expand.grid(rep(list(c(FALSE, TRUE)), 3))
  calls <- lapply(seq_len(nrow(flags)), function(row) {
    as.call(c(alist(findInterval, V, B), unname(flags[row, ])))
  })
  others <- alist(
    findInterval(I, c(-1.5, 2)),
    findInterval(1:4, B),
    findInterval(2, B),
    findInterval(X, 3)
  )
  refused <- alist(findInterval(V, rev(B)), findInterval(V, c(1, NA)))
  for (B in list(c(-7, 0, 0, 1.5, 3, 3), c(-Inf, 1, Inf))) {
    expect_as_base(c(calls, others, refused), c(sorting_data(), list(B = B)))
  }
})

test_everywhere("sorts are right at the edges of tiles, and for any order of the input", {
  for (n in c(2, 17, 2304, 2305, 4352, 4353, 40001)) {
    for (V in list(rnorm(n), sample(3L, n, TRUE), as.double(n:1))) {
      expect_as_base(alist(sort(V), order(V), rank(V), duplicated(V)), list(V = V))
    }
  }
})

test_everywhere("long vectors are sorted by buckets, whatever their ties and scales", {
  n <- 2^22 + 5
  x <- c(rnorm(n / 2), rpois(n / 4, 1), rcauchy(n / 8)^9, rep(NA, n / 8 + 2))[sample(n)]
  X <- gpuVector(x)
  profile <- profile_of(list(sort(X), order(X, decreasing = TRUE)))
  expect_true(identical(profile$value[[1]][], sort(x)))
  expect_true(identical(profile$value[[2]][], order(x, decreasing = TRUE)))
  expect_identical("sort_buckets" %in% profile$kernels$kernel, deviceType() != "host")
})

test_everywhere("orders stay on the device, and can be replayed", {
  expect_resident(
    alist(sum(rank(V) * sort(V)), max(order(V, -V)), sum(unique(round(V)))),
    list(V = rnorm(5000))
  )
  x <- round(rnorm(9000), 1)
  expect_identical(replayed(order(gpuVector(x))), order(x))
})

test_everywhere("sort() drops gaps, whether they came with the data or arose later", {
  data <- list(V = c(3, -1, 0, 2), W = c(3, NaN, 1), I = c(2L, NA, 1L))
  expect_as_base(alist(sort(V), sort(W), sort(I), sort(V / V), sort(`[<-`(V, 2, NA))), data)
})
