test_that("tuning rejects a wrong tile, harms no value, and lasts into the next session", {
  drivers <- local_drivers(
    faulty = list(at = "launch", action = "wrong", match = "ITEM_ROWS", times = 1)
  )
  cache <- withr::local_tempdir()
  session <- in_new_session(variables = drivers, cache = cache, {
    kept <- synchronize(gpuMatrix(1:4, 2) * 2)
    list(gpuTune(8, quiet = TRUE), gpuProfile(as.matrix(kept), quiet = TRUE))
  })
  tuned <- session$value[[1]]
  expect_length(session$warnings, 0)
  expect_identical(session$value[[2]]$launches, 0)
  expect_identical(sum(is.na(tuned$gflops)), 1L)
  expect_match(tuned$problem[is.na(tuned$gflops)], "where the answer is")
  chosen_with <- function(cache) {
    in_new_session(variables = drivers, cache = cache, {
      gpuProfile(gpuMatrix(1, 512, 512) %*% gpuMatrix(2, 512, 512), quiet = TRUE)$kernels$kernel[1]
    })$value
  }
  expect_identical(chosen_with(withr::local_tempdir()), tuned$kernel[is.na(tuned$gflops)])
  expect_false(chosen_with(cache) == tuned$kernel[is.na(tuned$gflops)])
})

test_everywhere("tuning stops when its time is up", {
  expect_identical(nrow(gpuTune(0, quiet = TRUE)), 0L)
})
