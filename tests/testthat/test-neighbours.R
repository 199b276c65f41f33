# Each call must give what it gives when the data in capitals is ordinary.
expect_taken <- function(calls, data) {
  by_base_r(expect_as_base(calls, data, 1e-14))
  for (call in calls) {
    expect_false(identical(observe(call, data)$value, "an error"), label = deparse(call)[1])
  }
}

test_everywhere("rank() and the tests that use it compare no elements in R", {
  data <- list(V = round(rnorm(5000), 1), W = c(NA, rnorm(4999)))
  expect_taken(
    alist(
      base::rank(V),
      base::rank(W, ties.method = "min"),
      wilcox.test(V, W)$p.value,
      order(V > 0)
    ),
    data
  )
  V <- gpuVector(data$V)
  expect_lt(profile_of(base::rank(V))$launches, 5)
  expect_false(is.object(base::rank(V)))
})

test_everywhere("functions that insist on a plain vector, or go through it by element, get one", {
  calls <- alist(rle(V), embed(V, 2), toeplitz(V), diffinv(V), lengths(V), simplify2array(V))
  expect_taken(calls, list(V = c(1, 1, 2)))
  V <- synchronize(gpuVector(1:5000) + 1L)
  expect_identical(profile_of(lengths(V))$host$times, 1)
})

test_everywhere("data frames get ordinary columns", {
  expect_taken(
    alist(
      data.frame(v = V, X),
      as.data.frame(V),
      cbind(trees[1:2, ], V),
      transform(trees[1:2, ], v = V)
    ),
    list(V = c(1.5, 2), X = labelled_matrix(1:4, 2, 2))
  )
})

test_everywhere("vctrs, tibbles and dplyr take values as the vectors that they are", {
  skip_if_not_installed("dplyr")
  expect_taken(
    data = list(V = c(3, 1, 2), I = c(1L, 1L), X = diag(2)),
    alist(
      dplyr::bind_rows(data.frame(v = rowSums(X)), data.frame(v = 3)),
      dplyr::bind_rows(tibble::tibble(v = V), tibble::tibble(v = I), tibble::tibble(v = TRUE)),
      dplyr::arrange(tibble::tibble(v = V), v),
      dplyr::inner_join(tibble::tibble(v = V), data.frame(v = 2:3, k = 1:2), by = "v"),
      format(tibble::tibble(x = X, i = I)),
      vctrs::vec_c(V, TRUE, I),
      vctrs::vec_c(X, X),
      vctrs::vec_cast(I, double()),
      vctrs::vec_slice(c("a", "b"), I),
      tibble::tibble(a = 1:3)[V > 1, ]
    )
  )
})

test_everywhere("knitr rounds a table to the digits that are asked for", {
  skip_if_not_installed("knitr")
  expect_taken(
    alist(knitr::kable(X, digits = 2), knitr::kable(X[, 1], digits = 1)),
    list(X = matrix(pi, 2, 2))
  )
})

test_everywhere("Matrix takes values as operands, subscripts and data", {
  skip_if_not_installed("Matrix")
  m <- Matrix::Matrix(diag(3) + upper.tri(diag(3)), sparse = TRUE)
  expect_taken(
    data = list(X = matrix(c(2, 0, 1, 0, 3, 0, 0, 1, 5), 3), I = 3:2, V = c(7, 8, 9), m = m),
    alist(
      Matrix::Matrix(X),
      Matrix::Matrix(X, sparse = FALSE),
      Matrix::Matrix(V, 1),
      methods::as(X, "Matrix"),
      methods::as(X, "CsparseMatrix"),
      methods::as(X, "unpackedMatrix"),
      Matrix::isTriangular(X),
      Matrix::triu(X),
      # Later versions take any S4 object for their own, as ?`oclmatrix-differences` says.
      Matrix::drop0(if ("isS4" %in% all.names(body(Matrix::drop0))) X[] else X),
      m[I, ],
      m[I, I, drop = FALSE],
      `[<-`(m, 1, , value = V),
      m * X,
      cbind(m, X),
      Matrix::solve(m, X),
      Matrix::symmpart(X),
      Matrix::nearPD(crossprod(X))$eigenvalues
    )
  )
})

test_everywhere("MatrixGenerics finds its methods", {
  skip_if_not_installed("MatrixGenerics")
  expect_taken(
    alist(
      MatrixGenerics::rowVars(X),
      MatrixGenerics::colQuantiles(X, probs = 0.3),
      MatrixGenerics::rowRanks(X)
    ),
    list(X = random_matrix(4, 3))
  )
})

test_that("an operand's own S3 product is not passed over", {
  skip_if(getRversion() < "4.3", "R looks for such methods from 4.3 on")
  registerS3method("%*%", "own_product", function(x, y) "own")
  registerS3method("matrixOps", "own_group", function(x, y) "group")
  A <- G(diag(2))
  expect_identical(A %*% structure(diag(2), class = "own_product"), "own")
  expect_identical(structure(diag(2), class = "own_group") %*% A, "group")
})
