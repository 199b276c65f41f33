forms <- list(`%*%`, crossprod, tcrossprod)

test_everywhere("vectors, names and empty extents follow base R in every mix", {
  named <- function(rows, cols) {
    labels <- list(r = letters[seq_len(rows)], c = LETTERS[seq_len(cols)])
    structure(whole_matrix(rows, cols), dimnames = labels)
  }
  operands <- list(
    double(),
    2,
    c(a = 1, b = 2),
    c(1, 2, 3),
    whole_matrix(1, 1),
    named(1, 2),
    named(2, 1),
    whole_matrix(2, 2),
    named(2, 3),
    whole_matrix(1, 0),
    whole_matrix(0, 2),
    array(c(1, 2), 2, list(k = c("p", "q"))),
    matrix(1, 2, 2, dimnames = list(NULL, c("u", "v")))
  )
  for (form in forms) {
    for (x in operands) {
      expected <- lapply(operands, function(y) outcome_of(form(x, y)))
      expect_same(lapply(operands, function(y) outcome_of(form(on_device(x), y))), expected)
      expect_same(lapply(operands, function(y) outcome_of(form(x, on_device(y)))), expected)
      expect_same(
        lapply(operands, function(y) outcome_of(form(on_device(x), on_device(y)))),
        expected
      )
      expect_same(outcome_of(form(on_device(x))), outcome_of(form(x)))
    }
  }
  for (x in operands) {
    expect_same(t(on_device(x)), t(x))
  }
})

test_everywhere("products are exact on whole numbers, for any shape and transposes", {
  shapes <- list(
    c(5, 2, 1),
    c(3, 2, 1031),
    c(1, 257, 129),
    c(263, 1, 67),
    c(127, 131, 137),
    c(256, 256, 64),
    c(2, 3, 100003),
    c(6, 6, 70001),
    c(4001, 3, 5),
    c(11, 1009, 13),
    c(301, 299, 1),
    c(1, 1, 300007)
  )
  for (shape in shapes) {
    x <- whole_matrix(shape[1], shape[3])
    y <- whole_matrix(shape[3], shape[2])
    for (type in c("double", "float")) {
      A <- G(x, type = type)
      B <- G(y, type = type)
      info <- paste(type, toString(shape))
      expect_same(A %*% B, x %*% y, info)
      expect_same(crossprod(G(t(x), type = type), B), x %*% y, info)
      expect_same(tcrossprod(A, t(y)), x %*% y, info)
      expect_same(t(B) %*% t(A), t(x %*% y), info)
    }
  }
})

test_everywhere("rounding stays within the bound for the type", {
  x <- random_matrix(70, 900) * 10^runif(70, -8, 8)
  y <- random_matrix(900, 50)
  scale <- abs(x) %*% abs(y)
  expect_lt(max(abs(as.matrix(G(x) %*% G(y)) - x %*% y) / scale), 8 * 2^-52)
  expect_lt(max(abs(as.matrix(G(x, type = "float") %*% y) - x %*% y) / scale), 8 * 2^-23)
})

test_everywhere("crossprod(X) is exactly symmetric", {
  for (shape in list(c(40, 3), c(3001, 70), c(50, 333), c(20, 1100))) {
    x <- random_matrix(shape[1], shape[2])
    for (result in list(as.matrix(crossprod(G(x))), as.matrix(tcrossprod(G(t(x)))))) {
      expect_equal(result, crossprod(x), tolerance = 1e-13)
      expect_same(result, t(result))
    }
  }
})

test_everywhere("the result is double unless a float is asked for", {
  x <- matrix(c(1, 0, 1, 1), 2)
  types <- c("double", "float", "integer", "logical")
  for (left in types) {
    for (right in types) {
      product <- G(x, type = left) %*% G(x, type = right)
      is_float <- "float" %in% c(left, right) && !"double" %in% c(left, right)
      expect_identical(gpuType(product), if (is_float) "float" else "double")
      expect_same(product, x %*% x)
    }
  }
  expect_identical(gpuType(x %*% G(x, type = "float")), "float")
  largest <- matrix(.Machine$integer.max, 2, 2)
  expect_same(G(largest) %*% largest, largest %*% largest)
  expect_identical(gpuVector(1:3) %*% 1:3, matrix(14))
})

test_everywhere("NA, NaN and Inf propagate, and stay apart", {
  for (n in c(1, 40)) {
    x <- whole_matrix(37, 29)
    y <- whole_matrix(29, n)
    x[cbind(c(2, 5, 9, 9, 20), c(1, 7, 3, 4, 29))] <- c(NA, NaN, Inf, -Inf, Inf)
    y[29, 1] <- 0
    expected <- x %*% y
    expect_true(any(is.nan(expected)) && any(is.na(expected) & !is.nan(expected)))
    for (type in c("double", "float")) {
      expect_same(G(x, type = type) %*% y, expected)
      expect_same(crossprod(y, t(G(x, type = type))), t(expected))
    }
  }
  counts <- matrix(c(1L, NA, 3L, 4L, 5L, 6L), 2)
  expect_same(crossprod(G(counts)), crossprod(counts))
  expect_same(G(counts > 3) %*% c(1, 0, 1), (counts > 3) %*% c(1, 0, 1))
})

test_everywhere("t() moves every element of any shape and type", {
  for (shape in list(c(7, 37), c(64, 32), c(1, 9), c(0, 3), c(2, 5003), c(517, 301))) {
    x <- matrix(seq_len(prod(shape)), shape[1], shape[2])
    x[length(x)] <- NA
    expect_same(t(G(x)), t(x))
    expect_same(t(G(x / 8)), t(x / 8))
    expect_same(t(G(x / 8, type = "float")), t(x / 8))
  }
  reshaped <- t(G(1:6, 2, 3))
  dim(reshaped) <- c(2, 3)
  expect_same(crossprod(reshaped), crossprod(matrix(t(matrix(1:6, 2)), 2)))
})

test_everywhere("a transposed operand is not copied", {
  A <- G(random_matrix(60, 50))
  profile <- profile_of(list(t(A) %*% A, A %*% t(A), crossprod(t(A), t(t(t(A))))))
  expect_identical(
    unlist(profile[c("launches", "bytes_up", "bytes_down")], use.names = FALSE),
    c(3, 0, 0)
  )
  expect_match(profile$kernels$kernel, "gemm|product")
  expect_identical(unique(profile$kernels$device), currentDevice()$device)
})

test_on_devices("a product larger than the device's memory runs on it in tiles", {
  withr::local_options(oclmatrix.memory = 2^20)
  x <- whole_matrix(410, 390)
  tall <- whole_matrix(30000, 9)
  profile <- profile_of(list(G(x) %*% t(x), crossprod(G(x)), crossprod(G(tall))))
  expect_same(lapply(profile$value, as.matrix), list(tcrossprod(x), crossprod(x), crossprod(tall)))
  expect_identical(unique(profile$kernels$device), currentDevice()$device)
})

test_on_devices("double tensor cores are used where there are some", {
  A <- G(random_matrix(100, 100))
  has_cores <- grepl("NVIDIA.*(A100|H100|H200)", currentDevice()$device)
  expect_match(profile_of(A %*% A)$kernels$kernel, if (has_cores) "_tensor" else "_portable")
  withr::local_options(oclmatrix.portable = TRUE)
  expect_match(profile_of(A %*% A)$kernels$kernel, "_portable|sum_slices")
})

test_everywhere("operands that do not fit are refused at once, under the user's call", {
  A <- G(1, 2, 3)
  error <- expect_error(A %*% A, class = "oclmatrix_error_shape")
  expect_identical(
    conditionMessage(error),
    "non-conformable arguments: a 2 x 3 matrix and a 2 x 3 matrix"
  )
  expect_identical(conditionCall(error), quote(A %*% A))
  expect_error(crossprod(A, 1:5), "a vector of length 5", class = "oclmatrix_error_shape")
  for (other in list("a", factor(1:3), list(1, 2, 3), NULL, trees)) {
    expect_error(A %*% other, "requires numeric", class = "oclmatrix_error_type")
  }
  long <- gpuVector(0, 3e6)
  expect_error(tcrossprod(long), "3000000 x 3000000.*65.5 TiB", class = "oclmatrix_error_memory")
  expect_same(tcrossprod(A), matrix(3, 2, 2))
})

test_everywhere("complex numbers and Matrix's classes get their own products", {
  x <- whole_matrix(3, 3)
  expect_same(by_base_r(G(x) %*% (x + 1i)), x %*% (x + 1i))
  skip_if_not_installed("Matrix")
  sparse <- Matrix::Matrix(diag(3) * 2 + upper.tri(x), sparse = TRUE)
  expect_equal(as.matrix(by_base_r(G(x) %*% sparse)), x %*% as.matrix(sparse), ignore_attr = TRUE)
  expect_equal(
    as.matrix(by_base_r(sparse %*% gpuVector(x[, 1]))),
    as.matrix(sparse) %*% x[, 1],
    ignore_attr = TRUE
  )
})

test_on_devices("a map runs inside the shallow product that feeds it, until that is wanted again", {
  x <- whole_matrix(2051, 9)
  y <- whole_matrix(9, 1030)
  bias <- rnorm(1030)
  is_fused <- function(profile) grepl("then", profile$kernels$kernel)
  for (type in c("double", "float")) {
    X <- G(x, type = type)
    Y <- G(y, type = type)
    profile <- profile_of(as.matrix(tanh(sweep(X %*% Y / 8, 2, bias, "+"))))
    expect_true(is_fused(profile))
    expect_equal(
      profile$value,
      tanh(sweep(x %*% y / 8, 2, bias, "+")),
      tolerance = if (type == "float") 1e-6 else 1e-14
    )
  }
  X <- G(x)
  expect_warning(roots <- as.matrix(sqrt(tcrossprod(X))), "NaNs produced")
  expect_same(roots, suppressWarnings(sqrt(tcrossprod(x))))
  expect_gte(profile_of(is.null(X %*% y))$bytes_up, 8 * length(y))
  # A shape that was wanted again is remembered, so each device gets one of its own.
  y <- y[, -seq_len(currentContext())]
  twice <- function() {
    product <- X %*% y
    expect_identical(as.matrix(product * 2), x %*% y * 2)
    expect_identical(as.matrix(product), x %*% y)
  }
  expect_true(any(is_fused(profile_of(twice()))))
  expect_false(any(is_fused(profile_of(twice()))))
})

test_on_devices("a replay gives the same bits after the budget has shrunk", {
  X <- G(random_matrix(400, 400))
  product <- X %*% X
  first <- product[]
  withr::local_options(oclmatrix.memory = 2^20)
  expect_identical(replayed(product), first)
  # Under this budget, a new product is summed in other parts.
  expect_false(identical((X %*% X)[], first))
})
