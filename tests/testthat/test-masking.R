# Calls with no device value in them, on base R's objects and on each package's own.
ordinary_calls <- alist(
  cor(rnorm(5), runif(5)),
  backsolve(diag(runif(2)), rnorm(2)),
  forwardsolve(diag(2) * 2, 1:2),
  dist(scale(trees[1:3, ])),
  colSums(stop(errorCondition("own", class = "own"))),
  pmax(1:3, 1:2),
  pmin(c(a = 1), NA, na.rm = TRUE),
  max.col(diag(2), "bad"),
  apply(diag(2), 1, "sum"),
  sd(1:3),
  var(trees),
  which.max(c(a = 1, b = 2)),
  I(1),
  ts(1:3, names = "a"),
  crossprod(1:2),
  diag(2),
  outer(1:2, 1:2),
  norm(diag(2)),
  rowMeans(trees)
)
own_calls <- list(
  BiocGenerics = alist(pmax(1:3, 2), which(c(a = TRUE))),
  Matrix = alist(
    colSums(Diagonal(2)),
    diag(Diagonal(2)),
    norm(Diagonal(2)),
    crossprod(Diagonal(2))
  ),
  SparseM = alist(diag(as.matrix.csr(diag(2))), backsolve(chol(as.matrix.csr(diag(2) + 1)), 1:2)),
  dplyr = alist(slice(mtcars, 1:2), slice(mtcars, n()), slice(n(), .data = head(mtcars))),
  gmp = alist(
    outer(as.bigz(1:2), 1:2),
    apply(matrix.bigz(1:4, 2), 1, sum),
    which.max(as.bigz(1:2))
  ),
  gtools = alist(permute(1:5), permute(1:5, 2)),
  proxy = alist(dist(trees[1:3, ], method = "cosine"), dist(head(trees), trees[1:2, ])),
  spam = alist(forwardsolve(chol(as.spam(diag(3) + 1)), 1:3), rowSums(as.spam(diag(2))))
)

# The other packages of Debian 12 that export one of our names. They are tested where installed.
namesakes <- c(
  "BayesFactor",
  "Brobdingnag",
  "DelayedArray",
  "GenomicFeatures",
  "GenomicRanges",
  "IRanges",
  "OrganismDbi",
  "ResidualMatrix",
  "S4Vectors",
  "SDMTools",
  "ScaledMatrix",
  "SeuratObject",
  "SummarizedExperiment",
  "TFBSTools",
  "XVector",
  "actuar",
  "bbmle",
  "bdsmatrix",
  "bigmemory",
  "circular",
  "destiny",
  "distr",
  "ecodist",
  "elliptic",
  "fingerprint",
  "igraph",
  "metagenomeSeq",
  "modelr",
  "ordinal",
  "pROC",
  "pammtools",
  "permute",
  "phyloseq",
  "plotly",
  "poorman",
  "posterior",
  "psych",
  "raster",
  "seriation",
  "shades",
  "slider",
  "sn",
  "spdl",
  "tensorA",
  "terra",
  "tidygraph",
  "timeSeries",
  "vipor"
)

# What each call gives before and after this package is attached, and what the device calls do.
attach_after <- function(package, calls, device_calls) {
  run <- function(package, calls, device_calls) {
    suppressMessages(suppressWarnings(library(package, character.only = TRUE)))
    # Whatever else the two share is tried on a few ordinary arguments.
    shared <- intersect(
      getNamespaceExports(package),
      parseNamespaceFile("oclmatrix", dirname(find.package("oclmatrix")))$exports
    )
    for (arguments in list(
      list(),
      alist(1:3),
      alist(diag(2) + 1),
      alist(diag(2) + 1, 1:2),
      alist(x = 1:3)
    )) {
      calls <- c(calls, lapply(shared, function(name) as.call(c(as.name(name), arguments))))
    }
    outcome <- function(call) {
      set.seed(1)
      told <- function(condition) list(class(condition), conditionMessage(condition))
      printed <- capture.output(
        value <- tryCatch(eval(call, globalenv()), error = told, warning = told)
      )
      without_addresses <- gsub("0x[0-9a-f]+", "", c(capture.output(value), printed))
      list(deparse(call), without_addresses, runif(1))
    }
    before <- lapply(calls, outcome)
    notes <- capture.output(library(oclmatrix), type = "message")
    assign("A", gpuMatrix(diag(3) + 1), globalenv())
    left <- vapply(
      device_calls,
      function(call) nrow(gpuProfile(eval(call), quiet = TRUE)$host) > 0,
      NA
    )
    list(before = before, after = lapply(calls, outcome), notes = notes, left = device_calls[left])
  }
  callr::r(run, list(package, calls, device_calls), env = c(OCLMATRIX_DEVICE = "host"))
}

device_calls <- alist(
  colSums(A),
  rowMeans(A),
  pmax(0, A),
  pmin(A, A),
  sd(A),
  var(A),
  var(1:3, A),
  cor(A),
  which(A > 1),
  which.max(A),
  crossprod(A),
  diag(A),
  drop(A),
  dist(A),
  apply(A, 1, sum),
  outer(A[, 1], 1:2),
  norm(A),
  t(A),
  mean(A),
  cbind(A, 1),
  diff(A),
  head(A, 2),
  slice(object = A[, 1], 1, 2),
  permute(A, order = 3:1),
  block(A, 1, 2, 1, 2),
  deepcopy(A),
  distance(A, A)
)

for (package in c(names(own_calls), namesakes)) {
  test_that(paste("attaching after", package, "changes no ordinary call"), {
    skip_on_cran()
    skip_if_not_installed("callr")
    skip_if_not(nzchar(system.file(package = package)), paste(package, "is not installed"))
    outcome <- attach_after(package, c(ordinary_calls, own_calls[[package]]), device_calls)
    expect_identical(outcome$after, outcome$before)
    expect_identical(outcome$left, list())
    expect_identical(outcome$notes, character())
  })
}

test_that("every export gives way to an earlier function of its name, and only to ordinary calls", {
  skip_without_sessions()
  session <- callr::r(env = c(OCLMATRIX_DEVICE = "host"), function() {
    names <- parseNamespaceFile("oclmatrix", dirname(find.package("oclmatrix")))$exports
    theirs <- function(first, second, ...) {
      list(match.call(), substitute(first), parent.frame(), missing(second))
    }
    attach(sapply(names, function(name) theirs), name = "earlier", warn.conflicts = FALSE)
    library(oclmatrix)
    count <- 0
    once <- function(x) {
      count <<- count + 1
      x
    }
    is_theirs <- vapply(
      names,
      function(name) {
        found <- eval(call(name, as.call(list(once, 1))), globalenv())
        identical(found[-2], list(call(name, first = found[[2]]), globalenv(), TRUE)) &&
          is.call(found[[2]])
      },
      NA
    )
    A <- oclmatrix::gpuMatrix(1:4, 2)
    count <- 0
    on_device <- list(colSums(once(A))[], count, oclmatrix::colSums(base::diag(2)))
    detach("earlier")
    list(names[!is_theirs], on_device, sd(c(1, 3, 5)))
  })
  expect_identical(session, list(character(), list(c(3, 7), 1, c(1, 1)), 2))
})

for (package in c("Matrix", "BiocGenerics")) {
  test_that(paste("device calls stay on the device when", package, "is attached later"), {
    skip_without_sessions()
    skip_if_not_installed(package)
    calls <- c(
      device_calls,
      alist(
        solve(A),
        chol(A),
        det(A),
        qr.solve(A),
        chol2inv(A),
        rcond(A),
        cov2cor(A),
        kronecker(A, A)
      )
    )
    session <- in_new_session(variables = c(OCLMATRIX_DEVICE = "pocl"), {
      suppressMessages(library(.(package), character.only = TRUE))
      options(oclmatrix.lapack_below = 0)
      A <- gpuMatrix(diag(3) + 1)
      Filter(function(call) nrow(gpuProfile(eval(call), quiet = TRUE)$host) > 0, .(calls))
    })
    expect_identical(session[c("value", "output")], list(value = list(), output = character()))
  })
}
