# scripts/test-drivers also runs this on Mesa's doubles, whose mathematical library has real faults.

test_on_devices("whatever a driver's library gets wrong, values are right and the rest stays", {
  x <- whole_matrix(30, 30)
  withr::with_options(list(oclmatrix.fallback = "quiet"), {
    profile <- profile_of(wrong_functions("double"))
    # One large number among many would pass any sample.
    angles <- replace(runif(1e5), 54321, 1e9)
    expect_equal(sum(sin(gpuVector(angles) * 2)), sum(sin(angles * 2)), tolerance = 1e-12)
    expect_same(cumsum(gpuVector(c(1, Inf, -Inf))), c(1, Inf, NaN))
  })
  expect_identical(profile$value, character())
  expect_identical(profile$fallbacks > 0, currentPlatform()$platform == "rusticl")
  expect_identical(on_the_device(colSums(abs(G(x) %*% x + 1))), colSums(abs(x %*% x + 1)))
})
