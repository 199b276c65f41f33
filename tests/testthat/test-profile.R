test_on_devices("a profile counts launches, builds and bytes, and can be nested", {
  x <- random_matrix(50, 40)
  synchronize(crossprod(G(x)))
  outer <- profile_of({
    A <- G(x)
    inner <- profile_of(crossprod(A))
    as.matrix(crossprod(A))
  })
  counts <- c("launches", "builds", "bytes_up", "bytes_down", "fallbacks")
  expect_identical(unlist(inner[counts], use.names = FALSE), c(1, 0, 0, 0, 0))
  expect_identical(unlist(outer[counts], use.names = FALSE), c(2, 0, 8 * 50 * 40, 8 * 40 * 40, 0))
  expect_gt(outer$kernels$seconds, 0)
  expect_output(gpuProfile(crossprod(A)), "launches: 1 .*gemm_")
})

test_on_devices("a matrix takes its own size, until it is dead", {
  used <- function() with(gpuMemory(), used[device == currentDevice()$device])
  before <- used()
  A <- tcrossprod(gpuVector(1, 301))
  expect_identical(used() - before, 8 * 301^2)
  rm(A)
  expect_identical(used(), before)
  expect_output(print(gpuMemory()), "used +budget")
})

test_on_devices("values beyond the budget move to the host and come back", {
  withr::local_options(oclmatrix.memory = 2^20)
  x <- whole_matrix(100, 100)
  A <- G(x)
  profile <- profile_of(lapply(1:40, function(i) A %*% (diag(100) * i)))
  expect_gt(profile$bytes_down, 0)
  expect_lte(with(gpuMemory(), used[device == currentDevice()$device]), 2^20)
  for (i in 1:40) {
    expect_same(profile$value[[i]] %*% A, i * x %*% x)
  }
})

test_everywhere("probing every result raises no false alarm", {
  withr::local_options(oclmatrix.verify = TRUE)
  expect_no_condition(
    for (turn in 1:40) {
      type <- c("double", "float")[turn %% 2 + 1]
      reach <- c(double = 320, float = 44)[[type]] * runif(1)
      wild <- function(rows, cols) {
        x <- random_matrix(rows, cols) * 10^runif(rows * cols, -reach, reach / 2)
        replace(x, sample(length(x), 1), sample(c(NA, NaN, Inf, 0), 1))
      }
      extents <- sample(c(1, 3, 50, 170), 3, replace = TRUE)
      synchronize(t(G(wild(extents[1], extents[2]), type = type) %*% wild(extents[2], extents[3])))
    }
  )
  expect_length(
    oclmatrix:::native(oclmatrix:::rust_listing())$devices[currentContext()][[1]]$faults,
    0
  )
})
