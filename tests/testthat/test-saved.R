# The files in saved/ were written by the release whose format version is in their names.

test_everywhere("values of format 1 open whole", {
  saved <- readRDS(test_path("saved", "values-1.rds"))
  x <- as.matrix(trees)
  gaps <- matrix(c(1, NA, 0, NaN, -2.5, Inf), 2, dimnames = list(c("a", "b"), NULL))
  for (type in c("double", "float", "integer", "logical")) {
    as_type <- function(x) suppressWarnings(`storage.mode<-`(x, sub("float", "double", type)))
    expect_identical(
      c(gpuType(saved$matrices[[type]]), gpuType(saved$vectors[[type]])),
      c(type, type)
    )
    expect_same(t(saved$matrices[[type]]), t(as_type(gaps)))
    expect_same(rev(saved$vectors[[type]]), rev(as_type(c(p = 1, q = NA, r = 0))))
  }
  expect_equal(log(saved$waiting)[], x / 100)
  expect_equal(oclmatrix:::ordinary(saved$scaled), scale(x))
  expect_identical(summary(saved$cube), summary(1:8))
  expect_identical(diff(saved$series), diff(ts(c(1, 4, 9, 16))))
  expect_identical(sum(saved$frame$v), 2)
  expect_equal(c(saved$dist), c(dist(x)))
  expect_equal(abs(saved$eigen$vectors)[], abs(eigen(cov(x))$vectors))
})

test_everywhere("a qr and a prcomp of format 1 can be used", {
  load(test_path("saved", "models-1.RData"))
  x <- cbind(one = 1, as.matrix(trees[1:2]))
  y <- trees$Volume
  expect_equal(qr.coef(decomposition, y)[], qr.coef(qr(x), y))
  expect_equal((qr.Q(decomposition) %*% qr.R(decomposition))[], x)
  expect_equal(qr.coef(deficient, y)[], qr.coef(qr(cbind(x, twice = 2 * x[, 2])), y))
  expect_equal(qr.resid(deficient, y)[], qr.resid(qr(x), y))
  expected <- prcomp(trees, scale. = TRUE)
  expect_equal(summary(components)$importance, summary(expected)$importance)
  expect_equal(abs(components$x)[], abs(expected$x))
  expect_equal(abs(predict(components, trees[1:3, ])), abs(predict(expected, trees[1:3, ])))
})
