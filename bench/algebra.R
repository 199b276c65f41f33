# Factorizations and statistics on an NVIDIA GPU, beside PyTorch and base R:
#
#   Rscript bench/algebra.R [pattern of the cases to run]

source("bench/harness.R")

# Whether two ways to multiply a random vector agree, which any wrong element would spoil.
agree <- function(length, one, other) {
  probe <- gpuVector(rnorm(length))
  sqrt(sum((one(probe) - other(probe))^2) / sum(other(probe)^2)) < 1e-9
}

twins <- function(n) {
  sprintf(
    "a, b = randn(%d, %d), randn(%d, %d); s = a.T @ a + torch.eye(%d, device='cuda')",
    n,
    n,
    n,
    n,
    n
  )
}
for (n in c(500, 2048, 4096, 8192)) {
  if (!any(is_wanted(paste(c("chol,", "solve(A, B),", "qr,", "eigen,", "svd,"), n)))) {
    next
  }
  A <- gpuMatrix(runif(n^2, -1, 1), n, n)
  B <- gpuMatrix(random(n, n))
  S <- synchronize(crossprod(A) + diag(gpuVector(1, n)))
  times <- function(M) function(v) M %*% v
  checks <- list(
    chol = function(R) agree(n, function(v) crossprod(R, R %*% v), times(S)),
    solve = function(X) agree(n, function(v) A %*% (X %*% v), times(B)),
    qr = function(d) agree(n, function(v) qr.qy(d, qr.R(d) %*% v), times(A)),
    eigen = function(e) {
      agree(n, function(v) e$vectors %*% (e$values * crossprod(e$vectors, v)), times(S))
    },
    svd = function(s) agree(n, function(v) s$u %*% (s$d * crossprod(s$v, v)), times(A))
  )
  if (n == 500) {
    data <- list(A = A[], B = B[], S = S[])
    for (expr in alist(chol(S), solve(A, B), qr(A), eigen(S), svd(A), cov(A), dist(A), prcomp(A))) {
      ours <- seconds(function() synchronize(eval(expr)))
      record(
        paste0(deparse(expr), ", 500"),
        ours,
        "base R",
        seconds(function() eval(expr, data)),
        1
      )
    }
  } else if (n == 2048) {
    versus("eigen, 2048", eigen(S), c(twins(n), "torch.linalg.eigh(s)"), 0.5, checks$eigen)
    versus("svd, 2048", svd(A), c(twins(n), "torch.linalg.svd(a)"), 2, checks$svd)
  } else {
    versus(
      paste("chol,", n),
      chol(S),
      c(twins(n), "torch.linalg.cholesky(s)"),
      if (n == 4096) 0.5 else 1,
      checks$chol
    )
    versus(
      paste("solve(A, B),", n),
      solve(A, B),
      c(twins(n), "torch.linalg.solve(a, b)"),
      1,
      checks$solve
    )
    versus(paste("qr,", n), qr(A), c(twins(n), "torch.linalg.qr(a, mode='r')"), 1, checks$qr)
  }
}

x <- random(200000, 500)
X <- gpuMatrix(x)
y <- gpuVector(rnorm(200000))
tall <- "x, y = randn(200000, 500), randn(200000, 1)"
corner <- function(fun) function(result) all.equal(result[1:3, 1:3][], fun(x[, 1:3]))
versus("cov, 200000 x 500", cov(X), c(tall, "torch.cov(x.T)"), 1.5, corner(cov))
versus("cor, 200000 x 500", cor(X), c(tall, "torch.corrcoef(x.T)"), 1.5, corner(cor))
versus(
  "least squares, 200000 x 500",
  qr.solve(X, y),
  c(tall, "torch.linalg.lstsq(x, y)"),
  2,
  function(beta) max(abs(crossprod(X, y - X %*% beta))) < 1e-8
)
versus(
  "prcomp, 200000 x 500",
  prcomp(X),
  c(tall, "(c := x - x.mean(0)) @ torch.linalg.svd(c, full_matrices=False).Vh.T"),
  2,
  function(pca) all.equal(sd(pca$x[, 7]), pca$sdev[7])
)

x <- random(10000, 100)
X <- gpuMatrix(x)
versus(
  "dist, 10000 x 100",
  dist(X),
  c("x = randn(10000, 100)", "torch.cdist(x, x)"),
  1.5,
  function(d) all.equal(d[1:2], c(dist(x[1:3, ]))[1:2])
)

report()
