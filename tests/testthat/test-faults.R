# Each test runs a new R process beside driver/faulty.c, under the default settings. Only the wait
# for a hung driver is shortened.

# Trial runs are smaller than this job's launches and copies.
large_launch <- 1100
large_copy <- 2e5

points <- list(
  "listing devices" = list(at = "list"),
  "building" = list(at = "build", match = "gemm_portable"),
  "checking a new program" = list(at = "launch", match = "gemm_portable"),
  "computing" = list(at = "launch", least = large_launch),
  "copying" = list(at = "transfer", least = large_copy)
)
causes <- c(
  abort = "SIGABRT",
  segfault = "SIGSEGV",
  hang = "no progress for 4 s",
  exit = "status 3"
)

for (point in names(points)) {
  for (action in names(causes)) {
    test_that(paste("the host takes over from a driver that does", action, "while", point), {
      drivers <- local_drivers(faulty = c(points[[point]], action = action))
      session <- run_job(drivers, timeout = if (action == "hang") 4 else 30)
      expect_gt(count_events(drivers, "fault"), 0)
      expect_identical(session$value$device, "host")
      expect_one_warning(
        session,
        "fallback",
        paste0(
          if (point != "listing devices") "matrix product.*",
          "faulty.*",
          causes[[action]],
          " while ",
          point
        )
      )
      expect_match(session$value$report, causes[[action]], all = FALSE)
      expect_match(session$value$report, "faulty driver: last words", all = FALSE)
    })
  }
}

for (action in c("abort", "segfault", "hang")) {
  test_that(paste("a driver that would", action, "at exit is never let to"), {
    drivers <- local_drivers(faulty = list(at = "exit", action = action))
    session <- run_job(drivers)
    expect_gt(count_events(drivers, "armed"), 0)
    expect_identical(count_events(drivers, "fault"), 0L)
    expect_identical(list(session$value$device, session$warnings), list("faulty", list()))
  })
}

for (action in c("abort", "hang", "error", "skip")) {
  test_that(paste("work stays on a device that does", action, "once, at a later launch"), {
    drivers <- local_drivers(
      faulty = list(at = "launch", least = large_launch, from = 4, times = 1, action = action)
    )
    session <- run_job(drivers, timeout = if (action == "hang") 4 else 30)
    expect_identical(count_events(drivers, "fault"), 1L)
    expect_identical(session$value$device, "faulty")
    expect_one_warning(session, "restart", "faulty was restarted during a double matrix product")
  })
}

wrongs <- list(
  "skips every kernel" = list(list(action = "skip"), "did not run a kernel"),
  "skips large kernels" = list(list(action = "skip", least = large_launch), "did not run a kernel"),
  "is always wrong" = list(list(action = "wrong"), "where the answer is"),
  "is wrong on large inputs" = list(
    list(action = "wrong", least = large_launch),
    "where the answer is"
  ),
  "refuses launches" = list(list(action = "error"), "CL_OUT_OF_RESOURCES")
)
for (wrong in names(wrongs)) {
  test_that(paste("no result is taken from a driver that", wrong), {
    drivers <- local_drivers(faulty = c(wrongs[[wrong]][[1]], at = "launch"))
    session <- run_job(drivers)
    expect_gt(count_events(drivers, "fault"), 0)
    expect_identical(session$value$device, "host")
    expect_one_warning(session, "fallback", wrongs[[wrong]][[2]])
  })
}

test_that("a driver that goes wrong later is caught: at once if asked, else by random probes", {
  drivers <- local_drivers(
    faulty = list(at = "launch", action = "wrong", least = large_launch, from = 5)
  )
  for (verify in c(TRUE, FALSE)) {
    session <- in_new_session(variables = drivers, {
      options(oclmatrix.verify = .(verify))
      x <- matrix(as.double(sample(-4:4, 300^2, replace = TRUE)), 300)
      A <- gpuMatrix(x)
      kept <- lapply(seq_len(.(if (verify) 6 else 400)), function(turn) synchronize(A %*% A))
      all(vapply(kept, function(product) identical(as.matrix(product), x %*% x), NA))
    })
    expect_true(session$value)
    expect_match(conditionMessage(session$warnings[[1]]), "where the answer is")
  }
})

test_that("a failed build is never launched, and its operation alone leaves the device", {
  drivers <- local_drivers(
    faulty = list(at = "build", action = "error", match = "gemm_portable")
  )
  session <- in_new_session(variables = drivers, {
    A <- gpuMatrix(as.double(1:400), 20)
    gpuProfile(as.matrix(t(A %*% A)), quiet = TRUE)
  })
  expect_identical(session$value$value, t(matrix(1:400, 20) %*% matrix(1:400, 20)))
  expect_setequal(
    with(session$value$kernels, paste(device, kernel)),
    c("host double matrix product", "faulty transpose 8-byte")
  )
  expect_identical(session$value$fallbacks, 1)
  expect_one_warning(
    session,
    "fallback",
    "CL_BUILD_PROGRAM_FAILURE.*Other work stays on the device"
  )
})

test_that("a compiler that aborts on pow costs that operation alone, however it is fused", {
  drivers <- local_drivers(faulty = list(old = 1, at = "build", action = "abort", match = "pow("))
  session <- in_new_session(variables = drivers, {
    x <- matrix(runif(400), 20)
    A <- gpuMatrix(x)
    profiles <- list(
      gpuProfile(as.matrix((A + 1)^A * 2), quiet = TRUE),
      gpuProfile(sum(A^(A - 3)), quiet = TRUE)
    )
    list(
      isTRUE(all.equal(lapply(profiles, `[[`, "value"), list((x + 1)^x * 2, sum(x^(x - 3))))),
      lapply(profiles, function(profile) {
        with(profile$kernels, list(kernel[device == "host"], sum(device == "faulty")))
      })
    )
  })
  expect_identical(session$value, list(TRUE, rep(list(list("double `^`", 2L)), 2)))
  expect_one_warning(session, "fallback", "double `\\^` ran on the host.*SIGABRT while building")
  expect_identical(count_events(drivers, "fault"), 2L)
})

test_that("a chain that fails although its parts pass runs unfused, on the device", {
  drivers <- local_drivers(faulty = list(at = "build", action = "segfault", match = " v4 ="))
  session <- in_new_session(variables = drivers, {
    A <- gpuMatrix(c(1, 2, 3))
    lapply(1:2, function(turn) gpuProfile(as.matrix((A + 1) * 2), quiet = TRUE))[[2]]
  })
  expect_identical(
    session$value[c("launches", "fallbacks", "value")],
    list(launches = 2, fallbacks = 0, value = matrix(c(4, 6, 8)))
  )
  expect_identical(count_events(drivers, "fault"), 1L)
})

for (call in alist(
  as.matrix(exp(A) + 1),
  sum(A * A),
  as.matrix(rowSums(A)),
  as.matrix(cumsum(A))
)) {
  test_that(
    paste("no wrong", deparse(call), "is taken from a driver that fails only on large inputs"),
    {
      # More work-items than any trial has. A scan takes fewer than the others.
      least <- if ("cumsum" %in% all.names(call)) 1000 else 2700
      drivers <- local_drivers(faulty = list(at = "launch", action = "wrong", least = least))
      session <- in_new_session(variables = drivers, {
        x <- matrix(runif(2e6), 4000)
        all.equal(eval(quote(.(call)), list(A = gpuMatrix(x))), eval(quote(.(call)), list(A = x)))
      })
      expect_gt(count_events(drivers, "fault"), 0)
      expect_true(session$value)
    }
  )
}

test_that("a driver that fails every allocation is set aside", {
  drivers <- local_drivers(faulty = list(at = "allocate", action = "error"))
  session <- run_job(drivers)
  expect_one_warning(session, "fallback", "kept failing.*CL_MEM_OBJECT_ALLOCATION_FAILURE")
})

test_that("any number of wrong functions leave the rest on the device", {
  wrong <- c("sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "asinh")
  drivers <- local_drivers(faulty = list())
  writeLines(sprintf("#undef %1$s\n#define %1$s(x) (x)", wrong), file.path(drivers, "faulty.so.cl"))
  session <- in_new_session(variables = drivers, {
    x <- matrix(runif(400), 20)
    A <- gpuMatrix(x)
    is_right <- function(f) isTRUE(all.equal(sum(f(A + 1) * 2), sum(f(x + 1) * 2)))
    right <- vapply(lapply(.(wrong), match.fun), is_right, NA)
    list(all(right), unique(gpuProfile(sum(exp(A %*% A)), quiet = TRUE)$kernels$device))
  })
  expect_identical(session$value, list(TRUE, "faulty"))
  messages <- vapply(session$warnings, conditionMessage, "")
  expect_identical(
    sub("The double (.*) ran on the host.*", "\\1", grep("ran on", messages, value = TRUE)),
    wrong
  )
})

test_that("a function that is wrong only for large numbers fails its trials", {
  drivers <- local_drivers(faulty = list())
  prelude <- c(
    "double narrow_sin(double x) { return isfinite(x) && fabs(x) > 1e6 ? 0 : sin(x); }",
    "#undef sin",
    "#define sin narrow_sin"
  )
  writeLines(prelude, file.path(drivers, "faulty.so.cl"))
  x <- replace(runif(1e5), 54321, 1e9)
  session <- in_new_session(sum(sin(gpuVector(.(x)))), drivers)
  expect_equal(session$value, sum(sin(x)), tolerance = 1e-12)
  expect_match(
    conditionMessage(session$warnings[[1]]),
    "sin ran on the host.*checking a new program"
  )
})

test_that("a slow but healthy driver is not condemned", {
  drivers <- local_drivers(faulty = list(at = "launch", action = "slow", least = large_launch))
  session <- in_new_session(variables = drivers, {
    A <- synchronize(gpuMatrix(diag(300)) %*% diag(300))
    options(oclmatrix.timeout = 1.5)
    for (turn in 1:10) {
      A <- A %*% A
    }
    identical(as.matrix(A), diag(300))
  })
  expect_gt(count_events(drivers, "fault"), 10)
  expect_identical(list(session$value, session$warnings), list(TRUE, list()))
})

for (point in c("list", "build")) {
  test_that(paste("a healthy driver is used beside one that aborts at", point), {
    drivers <- local_drivers(faulty = list(at = point, action = "abort"), healthy = list())
    session <- run_job(drivers)
    expect_gt(count_events(drivers, "fault"), 0)
    expect_identical(session$value$device, "healthy")
    expect_length(session$warnings, if (point == "list") 0 else 1)
  })
}

test_that("the policy decides between a warning, silence and an error", {
  drivers <- local_drivers(faulty = list(no_fp64 = 1))
  product <- quote(tryCatch(as.matrix(gpuMatrix(diag(2)) %*% diag(2)), error = identity))
  quiet <- in_new_session(.(product), c(drivers, OCLMATRIX_FALLBACK = "Quiet"))
  expect_identical(list(quiet$value, quiet$warnings), list(diag(2), list()))
  expect_s3_class(
    in_new_session(.(product), c(drivers, OCLMATRIX_FALLBACK = "error"))$value,
    "oclmatrix_error_fallback"
  )
})

test_that("a proven fault is remembered by later sessions, until the cache is reset", {
  drivers <- local_drivers(
    faulty = list(at = "build", action = "abort", match = "gemm_portable")
  )
  cache <- withr::local_tempdir()
  run_job(drivers, cache = cache)
  configure_driver(drivers, "faulty", list())
  expect_one_warning(run_job(drivers, cache = cache), "fallback", "SIGABRT")
  in_new_session(gpuResetCache(), drivers, cache)
  expect_identical(run_job(drivers, cache = cache)$value$device, "faulty")
})

test_that("the cache is private, and damage to it or a place it cannot be in does no harm", {
  drivers <- local_drivers(faulty = list())
  cache <- withr::local_tempdir()
  run_job(drivers, cache = cache)
  files <- list.files(cache, recursive = TRUE, full.names = TRUE)
  expect_identical(unique(format(file.mode(c(files, dirname(files))))), c("600", "700"))
  for (file in files) {
    writeBin(rev(readBin(file, "raw", 1000)), file)
  }
  for (place in c(cache, file.path(files[1], "beneath a file"))) {
    session <- run_job(drivers, cache = place)
    expect_identical(list(session$value$device, session$warnings), list("faulty", list()))
  }
})

test_that("a map that fails inside a product runs after it instead, on the device", {
  drivers <- local_drivers(faulty = list(at = "launch", action = "abort", match = "given,"))
  session <- in_new_session(variables = drivers, {
    x <- matrix(as.double(sample(-4:4, 2048 * 3, replace = TRUE)), 2048)
    profile <- gpuProfile(as.matrix(tcrossprod(gpuMatrix(x)) + 1), quiet = TRUE)
    list(identical(profile$value, tcrossprod(x) + 1), unique(profile$kernels$device))
  })
  expect_gt(count_events(drivers, "fault"), 0)
  expect_identical(session$value, list(TRUE, "faulty"))
  expect_one_warning(session, "restart", "SIGABRT")
})

test_that("the host takes the steps of eigen() and svd() that a device cannot build", {
  drivers <- local_drivers(faulty = list(at = "build", action = "error", match = "symmetrize"))
  session <- in_new_session(variables = drivers, {
    x <- crossprod(matrix(rnorm(300 * 220), 300))
    profile <- gpuProfile(eigen(gpuMatrix(x)), quiet = TRUE)
    rebuilt <- with(profile$value, as.matrix(vectors %*% (t(vectors) * values)))
    list(x = x, rebuilt = rebuilt, d = svd(gpuMatrix(x))$d, kernels = profile$kernels)
  })
  found <- session$value
  expect_equal(found$rebuilt, found$x, tolerance = 1e-12)
  expect_equal(found$d, svd(found$x)$d, tolerance = 1e-12)
  expect_identical(
    found$kernels$kernel[found$kernels$device == "host"],
    "double eigendecomposition"
  )
  expect_one_warning(session, "fallback", "eigendecomposition ran on the host")
})
