on_pocl <- c(OCLMATRIX_DEVICE = "pocl", OCLMATRIX_FALLBACK = "error")

is_alive <- function(pids) {
  states <- suppressWarnings(system2(
    "ps",
    c("-o", "state=", "-p", paste(pids, collapse = ",")),
    stdout = TRUE
  ))
  any(states != "Z")
}

test_that("a job is right although its worker is killed at random, 200 times", {
  skip_without_sessions()
  session <- in_new_session(variables = on_pocl, {
    p <- diag(8)[c(2:8, 1), ]
    x <- matrix(rnorm(64), 8)
    P <- gpuMatrix(p)
    iterate <- function(X, P, kill_at) {
      for (turn in 1:60) {
        X <- if (turn %% 7 == 0) t(X) else P %*% X
        if (turn == kill_at) killed <<- killed + sum(tools::pskill(.(workers_of)(), tools::SIGKILL))
      }
      as.matrix(X)
    }
    killed <- 0
    expected <- iterate(x, p, 0)
    iterate(gpuMatrix(x), P, 0)
    right <- vapply(
      sample(60, 200, replace = TRUE),
      function(at) identical(iterate(gpuMatrix(x), P, at), expected),
      NA
    )
    c(sum(right), killed)
  })
  expect_identical(session$value[1], 200)
  expect_gte(session$value[2], 200)
  expect_one_warning(session, "restart", "SIGKILL")
})

test_that("a value that is computed again has the same bits", {
  skip_without_sessions()
  session <- in_new_session(variables = on_pocl, {
    A <- gpuMatrix(rnorm(9e4), 3000, 30)
    product <- A %*% crossprod(A)
    before <- as.matrix(product)
    tools::pskill(.(workers_of)(), tools::SIGKILL)
    again <- gpuProfile(as.matrix(product), quiet = TRUE)
    c(identical(again$value, before), again$launches >= 2)
  })
  expect_identical(session$value, c(TRUE, TRUE))
})

for (device in c("host", "pocl")) {
  test_that(paste("an interrupt ends long work on", device, "and earlier values stay usable"), {
    console <- local_console(c(OCLMATRIX_DEVICE = device, OCLMATRIX_FALLBACK = "error"))
    console$run(function() {
      assign("earlier", synchronize(gpuMatrix(1:4, 2) %*% diag(2)), globalenv())
      assign("A", gpuMatrix(1, 9000, 9000), globalenv())
      NULL
    })
    console$call(function() {
      tryCatch(as.matrix(A %*% A %*% A)[1], interrupt = function(interrupt) "interrupted")
    })
    Sys.sleep(2)
    # A terminal signals the whole process group.
    system2(Sys.which("kill"), c("-INT", "--", -console$get_pid()))
    expect_identical(console$poll_process(5000), "ready")
    expect_identical(console$read()$result, "interrupted")
    expect_identical(
      console$run(function() as.matrix(earlier %*% diag(2))),
      matrix(c(1, 2, 3, 4), 2)
    )
  })
}

test_that("a time limit ends a wait as it ends any R code, also inside a base function", {
  drivers <- local_drivers(faulty = list(at = "transfer", action = "hang", least = 2e5, times = 1))
  session <- in_new_session(variables = drivers, {
    square <- tcrossprod(gpuVector(1, 300))
    setTimeLimit(elapsed = 1, transient = TRUE)
    stopped <- tryCatch(base::colSums(square), error = conditionMessage)
    setTimeLimit()
    list(stopped, unique(base::colSums(square)))
  })
  expect_identical(session$value, list("reached elapsed time limit", 300))
})

test_that("a long wait shows progress, in an interactive session only", {
  drivers <- local_drivers(faulty = list(at = "list", action = "hang"))
  script <- withr::local_tempfile(
    lines = "options(oclmatrix.timeout = 4); oclmatrix::detectGPUs(); q('no')"
  )
  withr::local_envvar(drivers)
  output <- function(...) {
    paste(
      system2(
        file.path(R.home("bin"), "R"),
        c("--vanilla", ...),
        stdin = script,
        stdout = TRUE,
        stderr = TRUE
      ),
      collapse = ""
    )
  }
  expect_match(output("--interactive"), "Waiting for .*: listing devices \\(3 s\\)")
  expect_false(grepl("Waiting", output()))
})

test_that("time spent suspended is not held against a driver", {
  drivers <- local_drivers(faulty = list(at = "launch", action = "slow", least = 1100))
  console <- local_console(drivers)
  console$run(function() {
    dim(assign("A", synchronize(gpuMatrix(diag(300)) %*% diag(300)), globalenv()))
  })
  console$call(function() {
    options(oclmatrix.timeout = 1.5, warn = 2)
    identical(as.matrix(A %*% A %*% A %*% A %*% A), diag(300))
  })
  Sys.sleep(0.5)
  everything <- c(console$get_pid(), workers_of(console$get_pid()))
  tools::pskill(everything, tools::SIGSTOP)
  Sys.sleep(3)
  tools::pskill(everything, tools::SIGCONT)
  console$poll_process(60000)
  expect_true(console$read()$result)
})

test_that("no worker outlives R, even after kill -9 with a driver that hangs", {
  drivers <- local_drivers(faulty = list(at = "build", action = "hang"))
  console <- local_console(drivers)
  shared_before <- list.files("/dev/shm")
  console$call(function() gpuMatrix(diag(2)) %*% diag(2))
  expect_true(eventually(count_events(drivers, "fault") > 0))
  workers <- workers_of(console$get_pid())
  expect_true(is_alive(workers))
  tools::pskill(console$get_pid(), tools::SIGKILL)
  expect_true(eventually(!is_alive(workers)))
  expect_identical(list.files("/dev/shm"), shared_before)
})

for (device in c("host", "pocl")) {
  test_that(paste("values work in forked children on", device, "and the parent's live on"), {
    skip_without_sessions()
    session <- in_new_session(
      variables = c(OCLMATRIX_DEVICE = device, OCLMATRIX_FALLBACK = "error"),
      {
        x <- matrix(as.double(sample(-4:4, 200^2, replace = TRUE)), 200)
        squared <- synchronize(gpuMatrix(x) %*% x)
        doomed <- squared %*% x
        workers <- .(workers_of)()
        children <- parallel::mclapply(1:3, mc.cores = 3, function(i) {
          rm(doomed, envir = globalenv())
          gc()
          if (i == 3) {
            setContext("host")
          }
          squared %*% (x * i)
        })
        after <- gpuProfile(as.matrix(doomed), quiet = TRUE)
        c(
          identical(lapply(children, as.matrix), lapply(1:3, function(i) x %*% x %*% x * i)),
          identical(after$value, x %*% x %*% x),
          after$launches == 0,
          identical(workers, .(workers_of)())
        )
      }
    )
    expect_identical(list(session$value, session$warnings), list(rep(TRUE, 4), list()))
  })
}

test_that("values work in socket clusters and futures, each process on its own device", {
  skip_if_not_installed("future")
  drivers <- local_drivers(first = list(), second = list())
  session <- in_new_session(variables = c(drivers, OCLMATRIX_FALLBACK = "error"), {
    A <- gpuMatrix(1:4, 2, type = "float") %*% diag(2)
    cluster <- parallel::makeCluster(2)
    answers <- parallel::clusterApply(cluster, c("first", "second"), A = A, function(device, A) {
      oclmatrix::setContext(device)
      oclmatrix::gpuProfile(A %*% A, quiet = TRUE)
    })
    parallel::stopCluster(cluster)
    options(future.globals.onReference = "error")
    future::plan(future::multisession, workers = 2)
    later <- future::value(future::future(A %*% A, packages = "oclmatrix"))
    future::plan(future::sequential)
    products <- c(lapply(answers, `[[`, "value"), list(later))
    list(
      vapply(answers, function(answer) answer$kernels$device, ""),
      vapply(products, gpuType, ""),
      lapply(products, as.matrix)
    )
  })
  expect_identical(
    session$value,
    list(c("first", "second"), rep("float", 3), rep(list(matrix(c(7, 10, 15, 22), 2)), 3))
  )
})

test_that("a saved value opens in a new session, and without the package", {
  skip_without_sessions()
  file <- withr::local_tempfile()
  A <- G(diag(100), type = "float") %*% matrix(1:10000, 100)
  renamed <- A
  colnames(renamed) <- 1:100
  save(A, renamed, file = file)
  session <- in_new_session(variables = on_pocl, {
    load(.(file))
    list(gpuType(renamed), as.matrix(t(A)))
  })
  expect_identical(session$value, list("float", t(matrix(as.double(1:10000), 100))))
  bare <- callr::r(libpath = .Library, args = list(file), function(file) {
    load(file)
    c(sum(unclass(A)), sum(unclass(renamed)), isNamespaceLoaded("oclmatrix"))
  })
  expect_identical(bare, c(50005000, 50005000, 0))
})

test_that("a million steps neither grow in memory nor overflow the stack", {
  skip_without_sessions()
  session <- in_new_session(variables = on_pocl, {
    resident <- function() as.double(strsplit(readLines("/proc/self/statm"), " ")[[1]][2]) * 4096
    A <- gpuMatrix(0, 4, 4)
    # R's own heap grows to its working size first.
    for (turn in 1:4e5) {
      A <- A + 1
    }
    before <- resident()
    for (turn in 1:1e6) {
      A <- A + 1
    }
    c(max(A), resident() - before)
  })
  expect_identical(session$value[1], 1.4e6)
  expect_lt(session$value[2], 2^24)
})

test_that("a long product is launched in parts", {
  skip_without_sessions()
  session <- in_new_session(variables = on_pocl, {
    A <- gpuMatrix(1, 2500, 2500)
    profile <- gpuProfile(A %*% A, quiet = TRUE)
    c(profile$launches, range(profile$value))
  })
  expect_gt(session$value[1], 1)
  expect_identical(session$value[-1], c(2500, 2500))
})
