test_everywhere("sweep(), scale() and outer() follow base R", {
  data <- list(
    X = labelled_matrix(c(1, 5, 3, NA, 2, 8, 4, 4, 4), 3, 3),
    V = c(a = 1, b = 2, c = 4),
    I = 1:3,
    x = whole_matrix(3, 3),
    E = matrix(0, 0, 2)
  )
  expect_as_base(
    data = data,
    tolerance = 1e-15,
    alist(
      sweep(X, 1, V),
      sweep(X, 2, 1:3, "/"),
      sweep(x, 2, V, `*`),
      sweep(X, 2, V, pmax),
      by_base_r(sweep(X, "c", V)),
      sweep(X, 1, 1:2),
      sweep(X, 2, V, function(a, b) a + 2 * b),
      sweep(X, 1:2, x),
      scale(X),
      scale(X, FALSE),
      scale(X, scale = FALSE),
      scale(X, V, 1:3),
      scale(X, 1:2),
      scale(V),
      scale(E),
      scale(X[1, , drop = FALSE]),
      outer(V, 1:2),
      outer(I, I),
      outer(1:2, I, "+"),
      outer(V, V, "-"),
      outer(I, V, ">"),
      outer(V, I, function(a, b) abs(a) - b),
      by_base_r(outer(X, I)),
      by_base_r(outer(I, integer())),
      by_base_r(V %o% I),
      by_base_r(outer(I, I, paste))
    )
  )
  expect_identical(gpuType(scale(G(data$x, type = "float"), 1:3 / 3)), "float")
})

test_on_devices("the expanded operand is never built", {
  withr::local_options(oclmatrix.memory = 2^20)
  v <- rnorm(1000)
  profile <- profile_of(sum(abs(outer(gpuVector(v), v, "-"))))
  expect_equal(profile$value, sum(abs(outer(v, v, "-"))), tolerance = 1e-15)
  expect_identical(profile$bytes_up, 16000)
  X <- G(random_matrix(40, 30))
  expect_identical(profile_of(sweep(X, 2, v[1:30]) * 2)$launches, 1)
  expect_identical(
    unlist(profile_of(scale(X))[c("launches", "bytes_down")]),
    c(launches = 3, bytes_down = 0)
  )
})
