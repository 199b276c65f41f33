# Each test runs a new R process beside driver/faulty.c, under the default settings. Only the wait
# for a hung driver is shortened.

# Trial runs are smaller than this job's launches and copies.
large_launch <- 1100
large_copy <- 2e5

job <- quote({
  x <- matrix(as.double(sample(-4:4, 300^2, replace = TRUE)), 300)
  A <- gpuMatrix(x)
  profiles <- lapply(1:3, function(turn) gpuProfile(as.matrix(A %*% A %*% A), quiet = TRUE))
  list(
    right = all(vapply(profiles, function(profile) identical(profile$value, x %*% x %*% x), NA)),
    device = unique(profiles[[3]]$kernels$device),
    report = capture.output(gpuReport())
  )
})

run_job <- function(drivers, timeout = 30, ...) {
  session <- in_new_session(variables = drivers, ..., {
    options(oclmatrix.timeout = .(timeout))
    .(job)
  })
  expect_true(session$value$right)
  expect_identical(session$output, character())
  expect_identical(count_events(drivers, "violation"), 0L)
  session
}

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
      drivers <- local_drivers(faulty = list(at = "launch", action = "wrong", least = 2700))
      session <- in_new_session(variables = drivers, {
        x <- matrix(runif(2e6), 4000)
        all.equal(eval(quote(.(call)), list(A = gpuMatrix(x))), eval(quote(.(call)), list(A = x)))
      })
      expect_gt(count_events(drivers, "fault"), 0)
      expect_true(session$value)
    }
  )
}

modest <- list(
  "has only OpenCL 1.1" = list(old = 1, group = 256, local = 2^15, buffer = 2^28),
  "aborts on pow" = list(old = 1, at = "build", action = "abort", match = "pow("),
  "has small limits" = list(group = 32, local = 2^14, buffer = 2^26, memory = 2^28),
  "writes to stdout" = list(at = "launch", action = "print")
)
for (kind in names(modest)) {
  test_that(paste("products run on a device that", kind), {
    drivers <- local_drivers(faulty = modest[[kind]])
    session <- run_job(drivers)
    expect_identical(list(session$value$device, session$warnings), list("faulty", list()))
    if (kind == "writes to stdout") expect_gt(count_events(drivers, "fault"), 0)
  })
}

test_that("a device without fp64 keeps floats and gives doubles to the host", {
  drivers <- local_drivers(faulty = list(no_fp64 = 1))
  session <- in_new_session(variables = drivers, {
    x <- matrix(as.double(1:400), 20)
    lapply(c("float", "double"), function(type) {
      gpuProfile(as.matrix(gpuMatrix(x, type = type) %*% x), quiet = TRUE)
    })
  })
  for (profile in session$value) {
    expect_identical(profile$value, matrix(1:400, 20) %*% matrix(1:400, 20))
  }
  expect_identical(
    vapply(session$value, function(profile) profile$kernels$device, ""),
    c("faulty", "host")
  )
  expect_one_warning(session, "fallback", "no double precision")
  expect_identical(count_events(drivers, "violation"), 0L)
})

test_that("a GPU without fp64 runs a script on floats with no double in any kernel", {
  drivers <- local_drivers(faulty = list(no_fp64 = 1))
  calls <- alist(
    colMeans(X > 0),
    (X > 0) * 0.5 * Y,
    ifelse(X > 0, 1, 0),
    colSums(X) / colSums(X > 0)
  )
  session <- in_new_session(.(float_failures)(.(calls), .(float_data())), drivers)
  expect_identical(list(session$value, session$warnings), list(character(), list()))
  expect_identical(count_events(drivers, "violation"), 0L)
})

test_that("a device without a compiler is listed as unsupported and never asked to build", {
  drivers <- local_drivers(faulty = list(no_compiler = 1))
  session <- run_job(drivers)
  expect_one_warning(session, "fallback", "no OpenCL C compiler")
  expect_match(
    session$value$report,
    "not supported: the device has no OpenCL C compiler",
    all = FALSE
  )
  session <- in_new_session(
    variables = drivers,
    list(listContexts(), tryCatch(setContext(1), error = identity))
  )
  expect_identical(session$value[[1]]$supported, c(FALSE, TRUE))
  expect_s3_class(session$value[[2]], "oclmatrix_error_device")
  expect_identical(count_events(drivers, "build"), 0L)
})

test_that("a driver that fails every allocation is set aside", {
  drivers <- local_drivers(faulty = list(at = "allocate", action = "error"))
  session <- run_job(drivers)
  expect_one_warning(session, "fallback", "kept failing.*CL_MEM_OBJECT_ALLOCATION_FAILURE")
})

test_that("a small device takes 100 times its memory in temporaries, and a product beyond it", {
  drivers <- local_drivers(faulty = list(group = 64, local = 2^14, buffer = 2^23, memory = 2^25))
  session <- in_new_session(variables = c(drivers, OCLMATRIX_FALLBACK = "error"), {
    resident <- function() as.double(strsplit(readLines("/proc/self/statm"), " ")[[1]][2]) * 4096
    v <- gpuVector(as.double(1:256))
    before <- resident()
    loop <- gpuProfile(
      for (turn in 1:6400) {
        square <- tcrossprod(v)
      },
      quiet = TRUE
    )
    grown <- resident() - before
    x <- matrix(as.double(sample(-4:4, 2500 * 8, replace = TRUE)), 2500)
    list(grown, loop$bytes_down, identical(as.matrix(gpuMatrix(x) %*% t(x)), x %*% t(x)))
  })
  expect_lt(session$value[[1]], 2^27)
  expect_lt(session$value[[2]], 0.05 * 6400 * 2^19)
  expect_true(session$value[[3]])
  expect_identical(count_events(drivers, "violation"), 0L)
})

shortages <- list(
  "from an allocation" = list(),
  "as CL_OUT_OF_RESOURCES from a launch" = list(at = "full", action = "error"),
  "by a crash" = list(at = "full", action = "abort"),
  "by skipping a launch" = list(at = "full", action = "skip")
)
for (form in names(shortages)) {
  test_that(paste("a device is used within the memory that it has, if it tells of that", form), {
    drivers <- local_drivers(faulty = c(shortages[[form]], real_memory = 2^26))
    session <- in_new_session(variables = c(drivers, OCLMATRIX_FALLBACK = "error"), {
      kept <- lapply(1:60, function(i) synchronize(tcrossprod(gpuVector(i, 1024))))
      list(vapply(kept, max, 0), gpuMemory()$budget[1])
    })
    expect_gt(count_events(drivers, "fault"), 0)
    expect_identical(session$value[[1]], (1:60)^2)
    expect_true(session$value[[2]] > 2^25 && session$value[[2]] < 2^26)
    expect_one_warning(session, "restart", "its memory ran out")
  })
}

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

test_that("a device that divides floats loosely gives whole quotients exactly", {
  drivers <- local_drivers(faulty = list(loose = 1))
  x <- matrix(as.double(1:200), 200, 200)
  session <- in_new_session(variables = c(drivers, OCLMATRIX_FALLBACK = "error"), {
    X <- gpuMatrix(.(x), type = "float")
    list((X * t(X) / X)[], ((X * t(X)) %/% X)[], ((1 - X * t(X)) %/% X)[])
  })
  expect_identical(session$value, list(t(x), t(x), (1 - x * t(x)) %/% x))
})

test_that("doubles are factored in work-groups of 32, and each size is refused only once", {
  drivers <- local_drivers(faulty = list(kernel_group = 32))
  x <- random_matrix(70, 70)
  s <- crossprod(x)
  session <- in_new_session(variables = c(drivers, OCLMATRIX_FALLBACK = "error"), {
    options(oclmatrix.lapack_below = 0)
    S <- gpuMatrix(.(s))
    found <- list(solve(gpuMatrix(.(x)))[], chol(S)[], eigen(S)$values)
    list(found, gpuProfile(cumsum(S), quiet = TRUE)$builds)
  })
  expect_equal(session$value, list(list(solve(x), chol(s), eigen(s)$values), 1), tolerance = 1e-10)
  expect_identical(count_events(drivers, "violation"), 0L)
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
