warnings_of <- function(expr) {
  messages <- character()
  withCallingHandlers(expr, warning = function(warning) {
    messages <<- c(messages, conditionMessage(warning))
    invokeRestart("muffleWarning")
  })
  messages
}

test_everywhere("a warning comes once, when its value or one made from it is first read", {
  A <- G(c(-1, 4))
  expect_silent(root <- sqrt(A))
  expect_silent(sum(A + 1))
  expect_silent(synchronize())
  warning <- expect_warning(as.matrix(root * 2), "NaNs produced", class = "oclmatrix_warning_value")
  expect_identical(conditionCall(warning), quote(sqrt(...)))
  expect_silent(as.matrix(root))
  expect_warning(sum(G(1:2) + .Machine$integer.max), "integer overflow")
  expect_warning(max(G(NA_real_, 2), na.rm = TRUE), "to max; returning -Inf")
  expect_silent(as.matrix(log(abs(A))))
})

test_everywhere("work that has been done does not warn in the read of another value", {
  A <- G(c(-1, 4, 9, 16), 2)
  bad <- synchronize(log(A), wait = FALSE) %*% A
  good <- sqrt(abs(A))
  expect_silent(as.matrix(good))
  expect_identical(warnings_of(capture.output(bad)), "NaNs produced")
})

test_everywhere("each step of a fused chain has its own warning", {
  A <- G(c(-1, 4))
  quiet <- suppressWarnings(log(A))
  expect_silent(as.matrix(quiet + sqrt(abs(A))))
  loud <- sqrt(A)
  both <- suppressWarnings(log(A)) + loud + log(A) + (G(1:2) + .Machine$integer.max)
  expect_identical(
    warnings_of(sum(both)),
    c("NaNs produced", "NaNs produced", "NAs produced by integer overflow")
  )
  expect_silent(as.matrix(loud))
})

test_everywhere("handlers that act on a warning get it as in base R", {
  outcomes <- function(x) {
    seen <- 0
    count <- function(warning) seen <<- seen + 1
    list(
      tryCatch(log(x), warning = conditionMessage),
      tryCatch(log(x), condition = conditionMessage),
      tryCatch(log(x), simpleWarning = conditionMessage),
      tryCatch(log(abs(x)), warning = conditionMessage)[],
      tryCatch(suppressWarnings(log(x)), warning = conditionMessage)[],
      suppressWarnings(tryCatch(log(x), warning = conditionMessage)),
      tryCatch(suppressWarnings(log(x), classes = "other"), warning = conditionMessage),
      suppressWarnings(withCallingHandlers(log(x), warning = count))[],
      seen,
      suppressWarnings(colSums(cbind(log(x)), na.rm = TRUE))[],
      tryCatch(sum(x), warning = conditionMessage)
    )
  }
  expect_silent(found <- outcomes(gpuVector(c(-1, 1))))
  expect_identical(found, outcomes(c(-1, 1)))
})

test_everywhere("neither calling handlers nor suppressWarnings() make an operation wait", {
  A <- G(c(-1, 4))
  expect_identical(profile_of(is.null(withCallingHandlers(log(A), warning = identity)))$launches, 0)
  expect_identical(profile_of(is.null(suppressWarnings(log(A))))$launches, 0)
  expect_identical(profile_of(is.null(tryCatch(log(A), error = identity)))$launches, 0)
})

test_everywhere("after a read by other code, the warning comes with the value's next use", {
  A <- G(c(-1, 4))
  root <- sqrt(A)
  expect_silent(c(root))
  expect_silent(sum(A))
  expect_warning(root + 1, "NaNs produced")
  expect_silent(as.matrix(root))
})

test_everywhere("a warning outlives the history that it is in, and a long loop keeps few", {
  A <- G(c(-1, 4))
  B <- sqrt(A)
  for (turn in 1:9000) {
    B <- B + log(A) * 0
  }
  expect_length(warnings_of(sum(B)), 50)
})

test_everywhere("a condition's call holds no data", {
  calls <- list(
    conditionCall(tryCatch(max(G(NA_real_, 500, 500), na.rm = TRUE), warning = identity)),
    conditionCall(tryCatch(do.call(`%*%`, list(G(1, 500, 2), G(1, 500, 2))), error = identity))
  )
  expect_identical(calls[[1]], quote(max(`<dgpuMatrix>`, na.rm = TRUE)))
  expect_lt(nchar(deparse1(calls[[2]])), 80)
})

for (device in c("host", "pocl")) {
  test_that(paste("at the top level, warnings on", device, "come when they should"), {
    skip_without_sessions()
    script <- withr::local_tempfile(
      lines = c(
        "library(oclmatrix); options(warn = 1); A <- gpuMatrix(c(-1, 4))",
        "x <- c(sqrt(A))",
        "message('read')",
        "L <- suppressWarnings(synchronize(log(A))); M <- synchronize(acos(A))",
        "message('fork')",
        "x <- parallel::mccollect(parallel::mcparallel(sum(L + M)))",
        "options(warn = 2); message(try(log(A), silent = TRUE)); x <- sum(L + M)"
      )
    )
    variables <- session_variables(withr::local_tempdir(), c(OCLMATRIX_DEVICE = device))
    output <- callr::rscript(script, env = variables, show = FALSE)$stderr
    expect_identical(
      strsplit(trimws(gsub("\\s*\n +", " ", output)), "\n")[[1]],
      c(
        "Warning in sqrt(...) : NaNs produced",
        "read",
        "Warning in acos(...) : NaNs produced",
        "fork",
        "Error in log(A) : (converted from warning) NaNs produced"
      )
    )
  })
}
