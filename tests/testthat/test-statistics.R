test_everywhere("cov(), var() and cor() follow base R, with any use of missing values", {
  x <- labelled_matrix(rnorm(100), 20, 5)
  data <- list(
    X = x,
    Y = unname(x[, 1:2])^2,
    V = x[, 3] + 1,
    y = x[, 4:5],
    Gaps = replace(x, c(2, 25, 26, 90), c(NA, NaN, NA, NA)),
    Flat = cbind(x, 3)
  )
  with_each_use <- function(use) {
    as.list(bquote(list(cov(Gaps, use = .(use)), cor(Gaps, use = .(use)), cor(Gaps, Y, .(use)))))[
      -1
    ]
  }
  expect_as_base(
    data = data,
    tolerance = 1e-13,
    floor = 1,
    c(
      alist(
        cov(X),
        cor(X),
        var(X),
        cov(X, Y),
        cor(y, X),
        cor(V, X),
        cov(V, V),
        cor(V, y[, 1]),
        var(V, V),
        cor(Flat),
        cor(V),
        cov(X, Y[-1, ]),
        cor(X, method = "spearman"),
        cov(X, use = "none"),
        var(Gaps, na.rm = TRUE),
        cov(X[1, , drop = FALSE]),
        cov2cor(cov(X)),
        cov2cor(X)
      ),
      unlist(lapply(c("everything", "complete", "pairwise", "all.obs"), with_each_use))
    )
  )
})

test_everywhere("distances follow base R, and a dist object is a real one", {
  x <- labelled_matrix(rnorm(130), 26, 5)
  plain <- function(d) `attr<-`(d, "call", NULL)
  for (data in list(
    x,
    replace(x, c(3, 30, 31), c(NA, NA, Inf)),
    x[, 1],
    matrix(sin(1:3500), 700, 5),
    x[1:2, ]
  )) {
    for (method in c("euclidean", "manhattan", "max", "canberra")) {
      expect_equal(
        plain(dist(on_device(data), method)),
        plain(dist(data, method)),
        tolerance = 1e-14
      )
    }
  }
  expect_identical(stats::hclust(dist(G(x)))$merge, stats::hclust(dist(x))$merge)
  between <- as.matrix(dist(x))[1:9, 20:26]
  expect_equal(as.matrix(distance(G(x[1:9, ]), x[20:26, ])), between, tolerance = 1e-14)
  expect_equal(
    as.matrix(distance(as.data.frame(x[1:9, ]), G(x[20:26, ]), "SQEUCLIDEAN")),
    between^2,
    tolerance = 1e-14
  )
  expect_error(distance(G(x), x[, -1]), "5 columns and `y` has 4", class = "oclmatrix_error_shape")
  expect_error(distance(G(x), x, "cosine"), class = "oclmatrix_error_argument")
})

test_everywhere("nothing cancels far from the origin, or between near neighbours", {
  x <- round(random_matrix(60, 4) * 1024) / 1024
  x[2, ] <- x[1, ]
  x[4, ] <- x[3, ] + 2^-20
  far <- G(x + 2^30)
  expect_equal(as.matrix(cov(far)), cov(x), tolerance = 1e-13)
  expect_lt(max(abs(c(dist(far)) / c(dist(x)) - 1), na.rm = TRUE), 1e-13)
  expect_identical(diag(distance(far, far))[], double(60))
})

test_everywhere("mahalanobis(), kronecker() and prcomp() follow base R", {
  withr::local_options(oclmatrix.lapack_below = 0)
  x <- as.matrix(USArrests)
  expect_as_base(
    data = list(X = x, I = matrix(1:6, 2), s = cov(x), y = diag(2)),
    tolerance = 1e-11,
    floor = 1,
    alist(
      mahalanobis(X, colMeans(X), cov(X)),
      mahalanobis(X[2, ], FALSE, s, TRUE),
      kronecker(I, I),
      kronecker(y, I),
      kronecker(I, I, "+"),
      I %x% y,
      kronecker(I, 2),
      prcomp(X)$sdev,
      abs(prcomp(X, scale. = TRUE)$x),
      abs(prcomp(X, rank. = 2)$rotation),
      prcomp(X, scale. = TRUE)$scale,
      dim(prcomp(X, tol = 0.1)$x),
      names(prcomp(X, FALSE)),
      prcomp(cbind(X, 1), scale. = TRUE),
      summary(prcomp(X))$importance,
      abs(predict(prcomp(X), X[1:3, ]))
    )
  )
})

test_on_devices("statistics stay on the device", {
  expect_resident(
    data = list(X = random_matrix(50, 6)),
    alist(cov(X), cor(X), distance(X, X), kronecker(X, X), length(dist(X)))
  )
})
