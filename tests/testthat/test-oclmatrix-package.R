test_that("Matrix and MASS work beside the package, attached in either order", {
  skip_without_sessions()
  skip_if_not_installed("Matrix")
  skip_if_not_installed("MASS")
  for (order in list(c("Matrix", "MASS", "oclmatrix"), c("oclmatrix", "MASS", "Matrix"))) {
    printed <- withr::local_tempfile()
    outcome <- callr::r(
      args = list(order),
      env = c(OCLMATRIX_DEVICE = "host"),
      stdout = printed,
      stderr = "2>&1",
      function(order) {
        for (package in order) {
          library(package, character.only = TRUE)
        }
        x <- matrix(c(2, 1, 1, 3), 2)
        M <- Matrix(x + upper.tri(x))
        S <- Diagonal(2)
        A <- gpuMatrix(x)
        plain <- function(value) unname(as.matrix(value))
        list(
          same = c(
            identical(colSums(x), c(3, 4)),
            identical(diag(2), base::diag(2)),
            identical(pmax(x, 2), base::pmax(x, 2)),
            identical(colSums(M), c(3, 5)),
            identical(diag(M), c(2, 3)),
            identical(which(M > 2), 4L),
            norm(M) == 5,
            identical(plain(M + A), plain(M) + x),
            identical(plain(crossprod(S, A)), x),
            identical(plain(A * S), x * diag(2)),
            identical(plain(A - M), x - plain(M)),
            identical(plain(M * A[, 1]), plain(M) * x[, 1]),
            identical(plain(crossprod(A, M)), x %*% plain(M)),
            identical(plain(crossprod(M, A)), t(plain(M)) %*% x),
            isTRUE(all.equal(plain(ginv(A)), solve(x)))
          ),
          classes = vapply(
            list(colSums(A), diag(A), crossprod(A), t(A), drop(A[, 1, drop = FALSE]), which(A > 1)),
            is,
            NA,
            "gpuObject"
          )
        )
      }
    )
    expect_identical(outcome, list(same = rep(TRUE, 15), classes = rep(TRUE, 6)))
    expect_identical(readLines(printed), character())
  }
})

test_that("another package can import this one and reach the device", {
  skip_without_sessions()
  source <- withr::local_tempdir()
  library <- withr::local_tempdir()
  dir.create(file.path(source, "R"))
  writeLines(
    c("Package: tiny", "Version: 1.0", "Imports: oclmatrix"),
    file.path(source, "DESCRIPTION")
  )
  writeLines(c("import(oclmatrix)", "export(spread)"), file.path(source, "NAMESPACE"))
  writeLines(
    "spread <- function(x) colSums(pmax(crossprod(gpuMatrix(x)), 0)) + diag(gpuMatrix(x))",
    file.path(source, "R", "spread.R")
  )
  installed <- callr::rcmd("INSTALL", c("--no-docs", "-l", library, source))
  expect_false(grepl("Warning", installed$stderr), info = installed$stderr)
  profile <- callr::r(
    libpath = c(library, .libPaths()),
    env = c(OCLMATRIX_DEVICE = "pocl", OCLMATRIX_FALLBACK = "error"),
    function() {
      oclmatrix::gpuProfile(getExportedValue("tiny", "spread")(diag(c(1, 2, 3))), quiet = TRUE)
    }
  )
  expect_identical(list(profile$value[], profile$bytes_down), list(c(2, 6, 12), 0))
})

test_that("every function that the package masks treats ordinary objects as before", {
  s <- crossprod(labelled_matrix(sin(1:12), 4, 3))
  d <- qr(s)
  calls <- alist(
    apply(s, 1, "max"),
    backsolve(s, 1:3),
    backsolve(s, 1:3, 2, FALSE),
    chol2inv(s),
    chol2inv(s, 2),
    colMeans(s),
    colSums(s, TRUE),
    cor(s),
    cor(1:3, s, method = "k"),
    cov(s),
    cov2cor(s),
    crossprod(s),
    diag(2),
    diag(nrow = 2),
    diag(s, names = FALSE),
    c(dist(s)),
    dnorm(1, log = TRUE),
    drop(s[1, , drop = FALSE]),
    eigen(s),
    eigen(s, TRUE, TRUE),
    forwardsolve(s, 1:3),
    I(1:2),
    ifelse(TRUE, 1, stop()),
    kronecker(s, 1:2),
    mahalanobis(s, 1:3, diag(3)),
    max.col(s, "f"),
    norm(s),
    norm(s, "2"),
    outer(1:2, 1:3),
    outer(1:2, 1:3, "paste", sep = ""),
    plogis(0),
    pmax(s, 0),
    pmin(1:3, NA, na.rm = TRUE),
    pnorm(1, 2),
    qr.coef(d, 1:3),
    qr.fitted(d, 1:3),
    qr.Q(d),
    qr.qty(d, 1:3),
    qr.qy(d, 1:3),
    qr.R(d),
    qr.resid(d, 1:3),
    qr.solve(diag(2)),
    rcond(s),
    rcond(s, "I"),
    rcond(s, triangular = TRUE),
    rowMeans(s),
    rowSums(trees),
    sd(1:3),
    svd(s),
    svd(s, 0),
    sweep(s, 1, 1:3),
    tcrossprod(1:2),
    ts(1:3, 5),
    toeplitz(1:2),
    embed(1:3, 2),
    rle(c(1, 1)),
    var(1:3),
    var(s, use = "all"),
    which(s > 0, TRUE),
    which.max(s),
    which.min(s),
    1:2 %o% 1:3,
    as.matrix(trees),
    as.matrix(dist(s)),
    ave(1:4, c(1, 1, 2, 2), FUN = cumsum),
    findInterval(s, 0:2, left.open = TRUE),
    ifelse(s > 9, stop(), 1),
    IQR(s, type = 1),
    order(c("b", "a"), decreasing = TRUE),
    order(),
    p.adjust(1:3 / 9, "fdr"),
    rank(c("b", "a"), ties.method = "f"),
    row(s) - col(s),
    solve(s + diag(3), 1:3),
    solve(qr(diag(2))),
    tabulate(c(2, 2)),
    tapply(1:4, c(1, 1, 2, 2), sum, simplify = FALSE),
    upper.tri(s) | lower.tri(s, TRUE),
    dgamma(1, 2, scale = 3) + pgamma(1, 2, 3),
    pt(1, 2, ncp = 1)
  )
  calls <- c(
    calls,
    calls_of(
      c("qnorm", "qlogis", "dlogis", "dt", "dchisq", "pchisq", "lbeta", "besselK"),
      alist(0.5, 2)
    ),
    calls_of(c("dpois", "ppois", "lchoose"), alist(3, 2)),
    calls_of(c("df", "pf", "dbeta", "pbeta", "dbinom", "pbinom"), alist(1, 2, 0.5))
  )
  for (call in calls) {
    expect_identical(
      eval(call),
      eval(call, list(s = s, d = d), asNamespace("stats")),
      info = deparse(call)
    )
  }
  primitives <- c("%*%", "Ops", "Math", "Math2", "log", "show")
  shadowing <- intersect(
    getNamespaceExports("oclmatrix"),
    c(ls(baseenv()), getNamespaceExports("stats"))
  )
  expect_setequal(
    setdiff(shadowing, primitives),
    intersect(unlist(lapply(calls, all.names)), setdiff(shadowing, primitives))
  )
})

test_that("no name is defined twice in the package", {
  files <- Sys.glob(test_path("../../R/*.R"))
  skip_if(length(files) == 0, "needs the source")
  code <- unlist(lapply(files, function(file) as.list(parse(file))))
  is_definition <- function(x) {
    is.call(x) && identical(x[[1]], quote(`<-`)) && "function" %in% all.names(x[[3]])[1]
  }
  names <- vapply(Filter(is_definition, code), function(x) deparse(x[[2]]), "")
  expect_identical(names[duplicated(names)], character())
})
