# Devices that lack something: doubles, a compiler, memory, large work-groups or exact division.
# Each test runs a new R process beside driver/faulty.c.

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
