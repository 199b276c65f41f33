test_on_devices("under fallback = \"error\", base R does no work that is not small", {
  x <- matrix(runif(250^2), 250)
  data <- list(A = G(x), x = x)
  calls <- alist(
    round(A, 1:2),
    sort(A, index.return = TRUE),
    pt(A, 3, ncp = 1),
    A + 1i,
    A %*% (x + 1i),
    apply(A, 1, toString),
    tapply(A, row(x), toString),
    cor(A, method = "kendall"),
    dist(A, "canberra"),
    eigen(A),
    qr(A, LAPACK = TRUE),
    chol(A, pivot = TRUE),
    ifelse(A > 0.5, "a", "b"),
    max.col(round(A)),
    cbind(A, "a"),
    `[<-`(A, 70000, value = 1)
  )
  for (call in calls) {
    expect_error(
      eval(call, data),
      "for base R",
      class = "oclmatrix_error_fallback",
      info = deparse(call)
    )
  }
  expect_error(chol(-data$A), "leading minor", class = "oclmatrix_error_value")
  expect_identical(summary(data$A), summary(x))
  expect_same(by_base_r(round(data$A[1:9, ], 1:2)), round(x[1:9, ], 1:2))
  withr::local_options(oclmatrix.fallback = "warn")
  expect_same(expect_silent(by_base_r(round(data$A, 1:2))), round(x, 1:2))
})

test_everywhere("a profile lists each call that left the device, with its reason, bytes and time", {
  A <- G(runif(600), 30)
  profile <- profile_of(by_base_r(
    for (turn in 1:2) {
      list(dist(A, "canberra"), pt(A + 1, 3, 1))
    }
  ))
  rows <- profile$host[order(profile$host$call), ]
  expect_identical(
    as.list(rows[c("call", "times", "bytes")]),
    list(
      call = c("dist(A, \"canberra\")", "pt(A + 1, 3, 1)"),
      times = c(2, 2),
      bytes = c(9600, 9600)
    )
  )
  expect_match(rows$reason, "no kernel")
  expect_true(all(rows$seconds > 0) && profile$fallbacks == 4)
  expect_output(print(profile), "On the host:.*dist\\(A, .*no kernel")
  expect_identical(nrow(profile_of(as.matrix(exp(A)))$host), 0L)
})

test_everywhere("a profile names each function that read a value, which is never refused", {
  A <- G(random_matrix(3000, 5)) + 0
  y <- rnorm(3000)
  for (turn in 1:2) {
    profile <- profile_of(list(lm.fit(A, y), base::colSums(A), base::svd(A)))
    rows <- profile$host[grepl("reads the elements", profile$host$reason), ]
    expect_setequal(rows$call, c("lm.fit(A, y)", "base::colSums(A)", "base::svd(A)"))
    expect_true(all(rows$bytes >= 8 * length(A)))
  }
  expect_match(profile_of(sum(A))$host$call, "checking a value for changes")
  A <- G(A)
  expect_identical(nrow(profile_of(sum(A))$host), 0L)
})

test_that("no function but on_host() hands a download to base R", {
  namespace <- asNamespace("oclmatrix")
  methods <- lapply(as.list(namespace$stand_ins), `[[`, "ours")
  functions <- c(Filter(function(x) is.function(x) && !isS4(x), as.list(namespace)), methods)
  downloads <- vapply(functions, function(fun) "ordinary" %in% all.names(body(fun)), NA)
  asked_for <- c("gather_by_any", "as.matrix.gpuObject", "frame_as_matrix", "print.gpuObject")
  no_numbers <- c("declassed", "ifelse_in_base", "plain_attributes", "reshape")
  single_numbers <- c(
    "associate",
    "count_of_draws",
    "for_draws",
    "IQR",
    "quantile_arguments",
    "moments_of_pairs",
    "scalar_argument",
    "Summary.gpuObject"
  )
  subscripts <- c(
    "is_distinct",
    "is_within",
    "pairwise_moments",
    "permute",
    "gather_block",
    "rep.gpuObject",
    "replace_in_lines",
    "shared_names",
    "subscript_lines",
    "with_names",
    "which"
  )
  one_for_each_column <- c(
    "column_counts",
    "column_scales",
    "determinant.gpuObject",
    "householder_form",
    "kept_shares",
    "orthonormal_scaled_rows",
    "prcomp.gpuObject",
    "rayleigh_quotients",
    "try_eigen"
  )
  one_for_each_group <- c("groups_by", "sums_by_any_keys", "sums_by_small_keys")
  expect_setequal(
    setdiff(names(which(downloads)), "on_host"),
    c(
      asked_for,
      one_for_each_group,
      "draw_normal",
      no_numbers,
      single_numbers,
      subscripts,
      one_for_each_column
    )
  )
})

test_everywhere("arguments reach base R under any name, and its conditions name the user's call", {
  calls <- alist(
    cbind(name = c("a", "b", "c"), x = V),
    rbind(n = 1:2, arguments = V),
    sort(V, na = TRUE),
    pmin(n = V, 1:2),
    outer(cbind(V), 1:2, function(x, y, n) x + y + n, n = 3),
    kronecker(V, 1:2, function(x, y, name) x + y + name, name = 3)
  )
  V <- c(2, NA, 1)
  for (call in calls) {
    expect_false(identical(observe(call, list(V = V))$value, "an error"), label = deparse1(call))
  }
  by_base_r(expect_as_base(calls, list(V = V)))
  V <- gpuVector(V)
  warning <- by_base_r(tryCatch(pmax(V, 1:2), warning = identity))
  expect_identical(conditionCall(warning), quote(pmax(V, 1:2)))
})
