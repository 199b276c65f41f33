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
        by_base_r(cor(X, method = "spearman")),
        cov(X, use = "none"),
        var(Gaps, na.rm = TRUE),
        by_base_r(cov(X[1, , drop = FALSE])),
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
      mark <- if (method == "canberra" || NROW(data) < 3) by_base_r else identity
      expect_identical(plain(mark(dist(on_device(data), method))), plain(dist(data, method)))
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
      by_base_r(kronecker(I, 2)),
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

test_everywhere("distances that tie in base R tie here, with few columns or many", {
  grid <- as.matrix(expand.grid(1:10, 1:10))[-1, ]
  expect_identical(sum(dist(G(grid)) <= 1), 178L)
  genotypes <- matrix(sample(0:2, 60 * 90, TRUE), 60)
  gappy <- replace(genotypes, sample(length(genotypes), 9), NA)
  for (x in list(grid, grid / 10, genotypes, genotypes / 10, genotypes * 1e9 + 1, gappy)) {
    expect_identical(c(dist(G(x + 0))), c(dist(x)))
  }
  uses_products <- function(x) any(grepl("product", profile_of(dist(G(x)))$kernels$kernel))
  expect_true(uses_products(genotypes) && uses_products(random_matrix(60, 90)))
  expect_equal(
    c(dist(G(sin(genotypes + 1:5400)))),
    c(dist(sin(genotypes + 1:5400))),
    tolerance = 1e-14
  )
})

test_everywhere("distances of floats are right where their squares are no floats", {
  for (cols in c(3, 40)) {
    for (size in c(1e-25, 1e20)) {
      X <- G(random_matrix(20, cols) * size, type = "float")
      expect_equal(c(dist(X)) / c(dist(X[])), rep(1, 190), tolerance = 1e-5)
    }
  }
})
