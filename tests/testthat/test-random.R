# The numbers of a call, the seed that it leaves, and the number that R draws next.
stream_of <- function(draw, skipped = 0) {
  set.seed(42)
  runif(skipped)
  list(numbers = draw()[], seed = globalenv()$.Random.seed, following = runif(1))
}

test_everywhere("uniform numbers and the seed are R's own, from any place in the stream", {
  for (case in list(
    c(2, 0),
    c(624, 0),
    c(625, 0),
    c(1000, 623),
    c(1, 5),
    c(0, 0),
    c(2^22 + 77, 3)
  )) {
    ours <- stream_of(function() gpuRunif(case[1]), case[2])
    expect_true(identical(ours, stream_of(function() runif(case[1]), case[2])))
  }
  expect_identical(
    stream_of(function() gpuRunif(1:9, -2L, gpuVector(c(0.1, 5)))),
    stream_of(function() runif(1:9, -2L, c(0.1, 5)))
  )
})

test_everywhere("normal numbers are R's own within 2 ulp", {
  for (count in c(5, 312, 1200001)) {
    ours <- stream_of(function() gpuRnorm(count), 1)
    theirs <- stream_of(function() rnorm(count), 1)
    expect_identical(ours[-1], theirs[-1])
    expect_lte(
      max(abs(ours$numbers - theirs$numbers) / 2^(floor(log2(abs(theirs$numbers))) - 52)),
      2
    )
  }
  expect_equal(
    stream_of(function() gpuRnorm(7, gpuVector(1:3), 2)),
    stream_of(function() rnorm(7, 1:3, 2)),
    tolerance = 1e-15
  )
})

test_everywhere("other generators, and parameters that skip draws, give R's numbers too", {
  expect_identical(
    stream_of(function() gpuRnorm(6, 1, c(0, 1))),
    stream_of(function() rnorm(6, 1, c(0, 1)))
  )
  expect_identical(
    stream_of(function() gpuRunif(6, 1, 1:2)),
    stream_of(function() runif(6, 1, 1:2))
  )
  expect_warning(gpuRunif(3, 2, 1), "NAs produced")
  expect_error(gpuRnorm(-1), "`n` must be", class = "oclmatrix_error_argument")
  withr::defer(RNGkind("default", "default"))
  for (kinds in list(c("L'Ecuyer-CMRG", "Inversion"), c("Mersenne-Twister", "Box-Muller"))) {
    RNGkind(kinds[1], kinds[2])
    expect_identical(stream_of(function() gpuRnorm(10)), stream_of(function() rnorm(10)))
    expect_identical(stream_of(function() gpuRunif(10)), stream_of(function() runif(10)))
  }
})

test_on_devices("numbers are drawn on the device, and a replay gives them again", {
  profile <- profile_of(synchronize(gpuMatrix(gpuRnorm(1e5), 1000, 100)))
  expect_lt(profile$bytes_up + profile$bytes_down, 6000)
  set.seed(7)
  expect_identical(replayed(profile$value), profile$value[])
  rm(".Random.seed", envir = globalenv())
  expect_false(identical(gpuRunif(9)[], gpuRunif(9)[]))
})
