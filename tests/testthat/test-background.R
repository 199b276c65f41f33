# Programs that are built in other processes, and what runs meanwhile.

# What `code` gives and warns of, with its kernels.
run_chain <- function(code, data, background) {
  withr::local_options(oclmatrix.background = background)
  warnings <- capture_warnings(profile <- profile_of(eval(code, data, globalenv())))
  list(value = profile$value[], warnings = sort(warnings), kernels = profile$kernels$kernel)
}

test_floats("a chain has the same bits before its program is built as after", {
  skip_if(deviceType() == "host")
  gpuResetCache()
  chains <- alist(
    sqrt(A * 0.3 - B) / (v + 7) - floor(A),
    pmax(A[c(3, NA, 1), ], -B[3:1, 9:1] / 7, na.rm = TRUE) * sign(A[1:3, ]),
    (K * K * 30000L + 1L > 5L | !is.na(A)) - as.gpuMatrix(A * 1e9, "integer"),
    colSums(exp(A / 3 - 1) * log(B) + abs(A), na.rm = TRUE),
    cumsum(replace(A, is.na(A), 2) * 0.25 - v * v),
    Reduce(function(total, k) total * 0.9 + A / k, 1:9, B)
  )
  types <- c(if (deviceHasDouble()) "double", "float")
  if (deviceType() == "cpu") {
    types <- types[1]
  }
  for (type in types) {
    draw <- function() {
      G(replace(random_matrix(301, 9), sample(2709, 20), c(NA, NaN, Inf, -0)), type = type)
    }
    data <- list(A = draw(), B = draw(), v = gpuVector(rnorm(301), type = type))
    data$K <- G(sample(c(NA, -300:300), 2709, TRUE), 301)
    for (code in chains) {
      before <- run_chain(code, data, TRUE)
      after <- run_chain(code, data, FALSE)
      expect_true(identical(before[1:2], after[1:2], num.eq = FALSE), label = deparse(code)[1])
      expect_match(before$kernels, "^interpret", all = FALSE)
      expect_false(any(startsWith(after$kernels, "interpret")))
    }
  }
})

test_on_devices("so have products and factorizations, whichever tile they would take", {
  withr::local_options(oclmatrix.lapack_below = 0)
  gpuResetCache()
  shapes <- list(c(6, 6, 9000), c(3000, 12, 70))
  if (deviceType() == "gpu") {
    shapes <- c(shapes, list(c(1500, 1500, 500), c(101, 203, 20001), c(12, 3000, 700)))
  }
  for (type in if (deviceType() == "gpu") c("double", "float") else "double") {
    for (shape in shapes) {
      A <- G(random_matrix(shape[1], shape[3]), type = type)
      B <- G(random_matrix(shape[3], shape[2]), type = type)
      codes <- alist(A %*% B, crossprod(B), chol(crossprod(B) + diag(1e4, ncol(B))))
      for (code in codes[seq_len(2 + (deviceType() == "gpu"))]) {
        values <- lapply(c(TRUE, FALSE), function(on) run_chain(code, list(A = A, B = B), on)$value)
        expect_identical(values[[1]], values[[2]], info = toString(c(type, shape)))
      }
    }
  }
})

test_that("a loop takes its program over once it is built, and the builder then ends", {
  session <- in_new_session(variables = local_drivers(faulty = list()), {
    options(oclmatrix.background = TRUE)
    A <- gpuMatrix(1:6 / 2, 2)
    kernel <- function() gpuProfile(A * 3 - A / 4, quiet = TRUE)$kernels$kernel
    workers <- function() length(.(workers_of)())
    first <- list(kernel(), workers())
    has_switched <- .(eventually)(kernel() != first[[1]], 60)
    list(first, kernel(), has_switched && .(eventually)(workers() == 1))
  })
  expect_identical(session$value, list(list("interpret double", 2L), "map double * / -", TRUE))
  expect_length(session$warnings, 0)
})

test_that("a compiler that hangs in a builder holds nothing up", {
  drivers <- local_drivers(faulty = list(action = "hang", at = "build", match = "KERNEL map("))
  session <- in_new_session(variables = drivers, {
    options(oclmatrix.background = TRUE, oclmatrix.timeout = 600, oclmatrix.fallback = "error")
    x <- matrix(c(-2.5, 0, NA, 7), 2)
    A <- gpuMatrix(x)
    vapply(1:20, function(k) identical(((A + k)^2 / k > A)[], (x + k)^2 / k > x), NA)
  })
  expect_identical(session$value, rep(TRUE, 20))
  expect_length(session$warnings, 0)
})

test_that("a crash or a wrong answer of the interpreter costs nothing else, and only once", {
  for (fault in list(c("abort", "build"), c("wrong", "launch"))) {
    settings <- list(action = fault[1], at = fault[2], match = "KERNEL interpret(")
    drivers <- local_drivers(faulty = settings)
    cache <- withr::local_tempdir()
    sessions <- lapply(1:2, function(k) {
      in_new_session(variables = drivers, cache = cache, {
        options(oclmatrix.background = TRUE)
        A <- gpuMatrix(1:6 / 2, 2)
        profile <- gpuProfile(if (.(k) == 1) A * 3 - 1 else A / 4 + 1, quiet = TRUE)
        list(c(profile$value[]), unique(profile$kernels$device))
      })
    })
    expect_identical(sessions[[1]]$value, list(1:6 / 2 * 3 - 1, "faulty"))
    expect_identical(sessions[[2]]$value, list(1:6 / 8 + 1, "faulty"))
    expect_one_warning(sessions[[1]], "restart", "interpreter")
    expect_length(sessions[[2]]$warnings, 0)
  }
})
