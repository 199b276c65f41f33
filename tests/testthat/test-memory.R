test_on_devices("a loop's earlier values are replayed with the bits that they had", {
  x <- random_matrix(80, 80) / 9
  A <- G(x)
  B <- A
  kept <- list()
  seen <- list()
  for (turn in 1:12) {
    B <- (B %*% A) * 0.5 + A
    kept[[turn]] <- B
    seen[[turn]] <- as.matrix(B * 1)
  }
  profile <- profile_of(lapply(rev(kept), as.matrix))
  expect_identical(rev(profile$value), seen)
  # Their buffers had been taken.
  expect_gt(profile$launches, 0)
})

test_on_devices("they keep their bits when the device changes", {
  A <- G(random_matrix(80, 80) / 9)
  kept <- Reduce(function(B, turn) B %*% A, 1:12, A, accumulate = TRUE)
  again <- Reduce(function(B, turn) G(as.matrix(B %*% A)), 1:12, A, accumulate = TRUE)
  context <- currentContext()
  withr::defer(setContext(context))
  setContext("host")
  expect_identical(lapply(kept, as.matrix), lapply(again, as.matrix))
})

test_that("a loop takes a few buffers and no collection, and an idle worker gives them back", {
  session <- in_new_session(variables = local_drivers(faulty = list()), {
    options(oclmatrix.memory = 2^25)
    A <- gpuMatrix(1, 256, 256)
    state <- list(B = A)
    step <- function(state) tryCatch(list(B = state$B * 0.5 + A), error = stop)
    collections <- 0
    suppressMessages(trace(gc, quote(collections <<- collections + 1), print = FALSE))
    for (turn in 1:500) {
      state <- step(state)
      total <- lapply(list(state$B), sum)[[1]]
    }
    counts <- c(total = total / 256^2, collections = collections)
    rm(state)
    gc()
    Sys.sleep(1.5)
    c(counts, unlist(gpuMemory()[1, c("used", "held", "peak")]) / (8 * 256^2))
  })
  expect_identical(session$value[1:4], c(total = 2, collections = 0, used = 1, held = 1))
  expect_lte(session$value[["peak"]], 10)
})

test_that("spare buffers of sizes that have been outgrown do not pile up", {
  session <- in_new_session(variables = local_drivers(faulty = list()), {
    for (length in seq(1e4, 4e5, length.out = 150)) {
      sum(gpuVector(1, length))
      gc(full = FALSE)
    }
    gpuMemory()$peak[1]
  })
  # All sizes together would take 110 MB.
  expect_lt(session$value, 35e6)
})

test_everywhere("temporaries that values have taken over last as long as those do", {
  values <- lapply(1:30, function(k) gpuVector(rep(k + 0, 1e4)))
  kept <- c(2, 17, 30)
  before <- gc()["Vcells", "used"]
  values <- values[kept]
  gc()
  expect_gt(before - gc()["Vcells", "used"], 26e4)
  expect_identical(lapply(values, replayed), lapply(kept, rep, 1e4))
})
