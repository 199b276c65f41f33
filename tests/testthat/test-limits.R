# R under the shell's resource limits, and beside a compiler that never returns.

# Runs `code` in a new R under `ulimit`, and gives the lines that it printed.
under_limit <- function(limit, code, cache = withr::local_tempdir(), device = "pocl") {
  skip_without_sessions()
  code <- do.call(bquote, list(substitute(code), parent.frame()))
  script <- withr::local_tempfile(lines = c("library(oclmatrix)", deparse(code)))
  withr::local_envvar(c(
    session_variables(cache, c(OCLMATRIX_DEVICE = device, OPENBLAS_NUM_THREADS = "1")),
    R_LIBS = paste(.libPaths(), collapse = ":")
  ))
  command <- paste("ulimit", limit, "; exec", shQuote(file.path(R.home("bin"), "Rscript")), script)
  system2("bash", c("-c", shQuote(command)), stdout = TRUE, stderr = FALSE, timeout = 200)
}

# The smallest leave no room for a worker.
for (limit in c("-f 10000", "-f 100", "-f 0", "-n 180", "-v 1000000", "-d 600000", "-s 1000")) {
  test_that(paste("R lives and is right under ulimit", limit), {
    printed <- under_limit(limit, device = if (limit %in% c("-f 100", "-f 0")) "" else "pocl", {
      x <- matrix(as.double(1:1e6 %% 7), 1000)
      A <- gpuMatrix(x)
      cat(identical((A %*% A[, 1:9] + 1)[], x %*% x[, 1:9] + 1))
    })
    expect_identical(printed, "TRUE")
  })
}

for (limit in c("-v 4000000", "-d 3000000")) {
  test_that(paste("a result too large for ulimit", limit, "is an error, and no verdict"), {
    cache <- withr::local_tempdir()
    printed <- under_limit(limit, cache = cache, {
      v <- gpuVector(1, 30000)
      failure <- tryCatch(as.matrix(v %*% t(v)), error = identity)
      cat(inherits(failure, "error"), (t(v) %*% v)[1])
    })
    expect_identical(printed, "TRUE 30000")
    later <- in_new_session(cache = cache, variables = c(OCLMATRIX_DEVICE = "pocl"), {
      v <- gpuVector(1, 300)
      gpuProfile(as.matrix(v %*% t(v)), quiet = TRUE)$fallbacks
    })
    expect_identical(list(later$value, later$warnings), list(0, list()))
  })
}

test_that("a compiler that always hangs is waited for twice, however many operations follow", {
  drivers <- local_drivers(faulty = list(at = "build", action = "hang"))
  session <- in_new_session(variables = drivers, {
    options(oclmatrix.timeout = 3)
    x <- matrix(runif(400), 20)
    A <- gpuMatrix(x)
    calls <- alist(A %*% A, A^A, exp(A), A + 1, colSums(A))
    vapply(calls, function(call) isTRUE(all.equal(eval(call)[], eval(call, list(A = x)))), NA)
  })
  expect_identical(session$value, rep(TRUE, 5))
  expect_identical(count_events(drivers, "fault"), 2L)
  expect_one_warning(session, "fallback", "no progress for 3 s while building")
})

test_that("missing values and ties get no sound device blamed", {
  skip_without_sessions()
  cache <- withr::local_tempdir()
  session <- in_new_session(cache = cache, variables = c(OCLMATRIX_DEVICE = "pocl"), {
    options(oclmatrix.verify = TRUE)
    for (type in c("double", "float")) {
      A <- gpuMatrix(c(1, NaN, 2, 3, 3, 3, -Inf, NA, Inf, Inf, 0, -0), 4, type = type)
      for (call in alist(max.col(A, "first"), max.col(A, "last"), which.max(A), cummax(A), sd(A))) {
        eval(call)[]
      }
    }
    grep("where the answer is", capture.output(gpuReport()), value = TRUE)
  })
  expect_identical(list(session$value, session$warnings), list(character(), list()))
})
