test_everywhere("as.matrix() and empty subscripts give ordinary objects", {
  x <- as.matrix(trees)
  A <- G(x)
  expect_identical(list(as.matrix(A), A[], A[, ], A[, , drop = FALSE]), list(x, x, x, x))
  expect_identical(G(1:3)[, ], 1:3)
  expect_identical(gpuVector(c(a = 1))[], c(a = 1))
  expect_identical(as.matrix(gpuVector(1:2)), matrix(1:2))
})

test_everywhere("print() shows the shape, type, device and a corner, and downloads only that", {
  x <- whole_matrix(300, 200)
  dimnames(x) <- list(paste0("r", 1:300), NULL)
  product <- G(x, type = "float") %*% diag(200)
  profile <- profile_of(capture.output(product))
  expect_identical(
    profile$value,
    c(
      paste0("<gpuMatrix 300 x 200, float, on ", currentDevice()$device, ">"),
      capture.output(x[1:10, 1:6]),
      "... and 290 more rows, 194 more columns"
    )
  )
  expect_lte(profile$bytes_down, 10 * 6 * 4)
  expect_output(print(gpuVector(1:11)), "gpuVector of 11, integer.*1 more element$")
  expect_output(print(G(0, 0, 3)), "0 x 3")
})

test_everywhere("functions that know nothing of the package get the right values", {
  x <- crossprod(whole_matrix(40, 12)) + diag(12)
  calls <- alist(
    base::sum(m),
    base::diag(m),
    range(m),
    quantile(m),
    stats::lm.fit(m, 1:12)$coefficients,
    base::solve.default(m),
    base::eigen(m)$values,
    apply(m, 1, median),
    rev(m),
    m[2:3, -1],
    paste(m),
    as.integer(m),
    is.na(m),
    order(m),
    cumsum(m),
    stats::cor(m),
    m[[5]],
    summary(c(m)),
    base::crossprod(m),
    unique(c(m)),
    as.data.frame(m),
    m^2 + 1,
    fft(m),
    isSymmetric(unclass(m))
  )
  for (call in calls) {
    expect_equal(
      oclmatrix:::ordinary(by_base_r(eval(call, list(m = G(x) %*% diag(12))))),
      eval(call, list(m = x)),
      tolerance = 1e-12,
      info = deparse(call)
    )
  }
})

test_everywhere("objects onto which base R has leaked the class still work", {
  x <- whole_matrix(4, 1)
  leaks <- list(
    function(m) base::drop(m),
    function(m) `storage.mode<-`(m, "integer"),
    fft,
    function(m) `dim<-`(m, NULL),
    function(m) `dim<-`(m, c(1, 2, 2)),
    function(m) by_base_r(`[<-`(m, 1, 1, "a"))
  )
  for (leak in leaks) {
    expect_same(outcome_of(crossprod(leak(G(x)))), outcome_of(crossprod(leak(x))))
    expect_same(outcome_of(t(leak(G(x)))), outcome_of(t(leak(x))))
    expect_output(print(leak(G(x))))
  }
})

test_everywhere("floats that are given other values become doubles, unrounded", {
  A <- G(c(1, 2, 3, 4), 2, type = "float")
  saved <- unserialize(serialize(A, NULL))
  expect_identical(gpuType(saved), "float")
  changed <- `attributes<-`(c(0.1, 2, 3, 4), attributes(A))
  expect_identical(gpuType(asS4(changed)), "double")
  expect_same(asS4(changed) %*% diag(2), matrix(c(0.1, 2, 3, 4), 2))
})

test_everywhere("saved values keep their elements, type and names", {
  x <- matrix(c(1, NA, 0, 1), 2, dimnames = list(c("a", "b"), NULL))
  file <- withr::local_tempfile()
  for (type in c("double", "float", "integer", "logical")) {
    values <- list(t(G(x, type = type)), gpuVector(x, type = type))
    saveRDS(values, file)
    read <- readRDS(file)
    expect_identical(lapply(read, class), lapply(values, class))
    expect_identical(lapply(read, gpuType), list(type, type))
    expect_identical(read, values)
    expect_same(crossprod(read[[1]]), tcrossprod(x))
  }
})

test_on_devices("a value that R has seen, saved or renamed is uploaded once more at most", {
  x <- whole_matrix(120, 120)
  uploads <- function(A) {
    profile_of(
      for (i in 1:3) {
        A %*% A
      }
    )$bytes_up /
      (8 * length(x))
  }
  A <- G(x) %*% diag(120)
  read <- unserialize(serialize(A, NULL))
  expect_true(identical(A, read))
  expect_identical(c(uploads(A), uploads(read), uploads(read)), c(0, 1, 0))
  renamed <- G(x)
  other <- renamed
  dimnames(renamed) <- list(1:120, NULL)
  expect_identical(c(uploads(renamed), uploads(other)), c(0, 0))
  expect_identical(serialize(read, NULL), serialize(unserialize(serialize(A, NULL)), NULL))
})

test_everywhere("writes through R's own interface are seen by the next operation only", {
  x <- whole_matrix(120, 120)
  for (A in list(G(x) %*% diag(120), unserialize(serialize(G(x), NULL)))) {
    before <- t(A)
    changed <- x
    for (turn in 1:2) {
      A[turn, 3] <- changed[turn, 3] <- 50
      expect_same(A %*% A, changed %*% changed)
    }
    expect_same(before, t(x))
  }
})

test_everywhere("C code that keeps a pointer and writes later is seen too", {
  x <- whole_matrix(5, 3)
  scope <- list2env(list(X = G(x), beta = gpuVector(c(1, 2, 3))))
  slopes <- numericDeriv(quote(as.vector(as.matrix(X %*% beta))), "beta", scope)
  expect_equal(attr(slopes, "gradient"), x, tolerance = 1e-6)
})

test_on_devices("synchronize() computes without downloading", {
  A <- G(random_matrix(30, 20))
  profile <- profile_of({
    synchronize(t(A))
    NULL
  })
  expect_identical(c(profile$launches, profile$bytes_down), c(1, 0))
  expect_invisible(synchronize())
})
