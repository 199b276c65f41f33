test_everywhere("each type keeps its values, NA included, under its class", {
  data <- list(
    double = c(pi, NA, NaN, -Inf),
    float = c(0.5, NA, NaN, -Inf),
    integer = c(1L, NA, -3L, .Machine$integer.max),
    logical = c(TRUE, NA, FALSE, TRUE)
  )
  for (type in names(data)) {
    A <- G(data[[type]], 2, 2, type = type)
    v <- gpuVector(data[[type]], type = type)
    expect_identical(c(class(A), class(v)), paste0(substr(type, 1, 1), c("gpuMatrix", "gpuVector")))
    expect_true(is(A, "gpuMatrix") && is(v, "gpuVector") && validObject(A) && validObject(v))
    expect_identical(c(gpuType(A), gpuType(v)), c(type, type))
    expect_same(t(t(A)), matrix(data[[type]], 2))
    expect_same(v, data[[type]])
  }
})

test_everywhere("the type follows the data unless it is asked for", {
  expect_identical(
    vapply(list(1, 1L, TRUE), function(x) gpuType(G(x)), ""),
    c("double", "integer", "logical")
  )
  expect_same(G(c(1.9, -1.9), type = "Integer"), matrix(c(1L, -1L)))
  expect_same(G(c(0, 2, NaN), type = "LOGICAL"), matrix(c(FALSE, TRUE, NA)))
  expect_same(G(c(1L, NA), type = "double"), matrix(c(1, NA)))
  expect_same(G(0.1, type = "float"), matrix(0.10000000149011612))
  expect_same(G(G(c(0.1, NA)), type = "float"), matrix(c(0.10000000149011612, NA)))
  expect_identical(gpuType(as.gpuVector(G(1, type = "float"))), "float")
})

test_everywhere("gpuMatrix() reads its arguments as matrix() does", {
  labels <- list(row = c("a", "b"), col = NULL)
  cases <- list(
    list(1:6),
    list(1:6, 2),
    list(1:6, ncol = 2),
    list(1:6, 2, 3, byrow = TRUE),
    list(1:2, 2, 3),
    list(0, 2.9, 3),
    list(1:6, 2, dimnames = labels),
    list(nrow = 2, ncol = 2),
    list(double(), 0, 3),
    list(matrix(1:6, 2, dimnames = labels), 3, 2),
    list(array(1:8, c(2, 2, 2))),
    list(c(a = 1))
  )
  for (arguments in cases) {
    expect_same(do.call(G, arguments), do.call(matrix, arguments))
  }
  expect_warning(G(1:5, 2, 3), class = "oclmatrix_warning")
})

test_everywhere("matrices, data frames and named vectors keep their shape and names", {
  mixed <- data.frame(a = 1:2, b = c(TRUE, NA), c = c(0.5, 2), row.names = c("x", "y"))
  for (object in list(mtcars, trees, mixed, mixed[1:2], state.x77, c(a = 1, b = 2))) {
    expect_same(as.gpuMatrix(object), as.matrix(object))
  }
  expect_same(G(mtcars), as.matrix(mtcars))
  expect_same(G(occupationalStatus), unclass(occupationalStatus))
  expect_same(as.gpuVector(c(a = 1, b = 2)), c(a = 1, b = 2))
  expect_same(as.gpuVector(diag(2)), c(1, 0, 0, 1))
  expect_same(gpuVector(length = 3, type = "integer"), integer(3))
  expect_same(gpuVector(1:2, 4), c(1L, 2L, 1L, 2L))
})

test_everywhere("changing the source or a copy changes nothing else", {
  source <- whole_matrix(200, 200)
  expected <- source + 0
  A <- G(source)
  B <- A
  source[1, 1] <- 99
  B[2, 2] <- 99
  expect_same(A, expected)
  expect_same(A %*% A, expected %*% expected)
  expect_identical(B[2, 2], 99)
})

test_everywhere("bad input is refused with its cause, and values live on", {
  A <- G(diag(2))
  expect_error(G("a"), "of type character", class = "oclmatrix_error_type")
  expect_error(G(1i), "of type complex", class = "oclmatrix_error_type")
  expect_error(G(NULL), "of type NULL", class = "oclmatrix_error_type")
  expect_error(gpuVector(Sys.Date()), "of class Date", class = "oclmatrix_error_type")
  expect_error(G(iris), "`Species` is of class factor", class = "oclmatrix_error_type")
  expect_error(G(1, type = "half"), "not \"half\"", class = "oclmatrix_error_type")
  expect_error(G(1, -1), "`nrow`", class = "oclmatrix_error_argument")
  expect_error(G(1, 1, c(1, 2)), "`ncol`", class = "oclmatrix_error_argument")
  expect_error(G(1:4, 2, dimnames = list(1:3, NULL)), class = "oclmatrix_error_argument")
  expect_error(G(0, 1e7, 1e7), "TiB is needed", class = "oclmatrix_error_memory")
  expect_error(G(0, 1e14), "TiB is needed", class = "oclmatrix_error_memory")
  expect_error(gpuVector(length = 1e14), "TiB is needed", class = "oclmatrix_error_memory")
  expect_same(A %*% A, diag(2))
})

test_everywhere("a logical in the fourth place is byrow, as in matrix()", {
  labels <- list(c("a", "b"), NULL)
  expect_same(G(1:6, 2, 3, TRUE), matrix(1:6, 2, 3, TRUE))
  expect_same(G(1:6, 2, 3, FALSE, labels), matrix(1:6, 2, 3, FALSE, labels))
  expect_same(G(1:6, 2, 3, "double", TRUE), matrix(1:6 + 0, 2, 3, TRUE))
  expect_error(G(1:6, 2, type = TRUE), class = "oclmatrix_error_type")
})

test_everywhere("as.gpuMatrix() takes a class's own way to a matrix", {
  expect_same(as.gpuMatrix(eurodist), as.matrix(eurodist))
})

test_everywhere("a vector is copied unless nothing else can reach it", {
  x <- rnorm(1e4)
  holder <- list(x + 0)
  passing <- function(...) gpuVector(...)
  copied <- function(expr) profile_of(expr)$bytes_copied / 8e4
  expect_identical(
    c(
      copied(G(x, 100, 100)),
      copied(G(holder[[1]], 100, 100)),
      copied(passing(x + 1)),
      copied(lapply(holder, gpuVector))
    ),
    rep(1, 4)
  )
  expect_identical(c(copied(G(structure(x, a = 1), 100, 100)), copied(G(0, 100, 100) + x)), c(1, 1))
  expect_identical(
    c(copied(G(x + 1, 100, 100)), copied(gpuVector(x + 1)), copied(as.gpuMatrix(x + 1))),
    rep(0, 3)
  )
})

test_everywhere("a device vector becomes a matrix without leaving the device", {
  v <- gpuVector(1:6)
  profile <- profile_of(list(gpuMatrix(v, 2), gpuMatrix(v, ncol = 2, byrow = TRUE)))
  expect_identical(nrow(profile$host), 0L)
  expect_identical(
    lapply(profile$value, `[`),
    list(matrix(1:6, 2), matrix(1:6, ncol = 2, byrow = TRUE))
  )
})
