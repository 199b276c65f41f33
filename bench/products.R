# Products on an NVIDIA GPU, beside PyTorch (cuBLAS) and CLBlast:
#
#   Rscript bench/products.R [pattern of the cases to run]

source("bench/harness.R")

first_product <- function(cache) {
  code <- "library(oclmatrix); x <- rnorm(1e4); start <- Sys.time(); A <- gpuMatrix(x, 100, 100)
           synchronize(A %*% A); cat(Sys.time() - start)"
  caches <- paste0(c("R_USER_CACHE_DIR=", "CUDA_CACHE_PATH="), shQuote(cache))
  Sys.sleep(1)
  as.double(system2(
    file.path(R.home("bin"), "Rscript"),
    c("-e", shQuote(code)),
    stdout = TRUE,
    env = caches
  ))
}
if (is_wanted("first product")) {
  caches <- replicate(3, tempfile())
  record("first product", median(sapply(caches, first_product)), "limit", 1, 1)
  record("first product, warm cache", median(sapply(caches, first_product)), "limit", 0.5, 1)
}

# Checks a product through one random vector, which any wrong element would spoil.
is_product <- function(A, B) {
  function(result) {
    probe <- gpuVector(rnorm(ncol(B)))
    tolerance <- if (gpuType(A) == "float") 1e-5 else 1e-11
    all.equal(result %*% probe, A %*% (B %*% probe), tolerance = tolerance)
  }
}

squares <- function(n, type = "double") {
  sprintf("a, b = randn(2, %d, %d, dtype=torch.%s)", n, n, dtype(type))
}

# A %*% B under some options.
square <- function(n, type, target, label = NULL, ..., peer_name = "PyTorch") {
  name <- toString(c(paste(type, "A %*% B"), n, label))
  if (!is_wanted(name)) {
    return(invisible())
  }
  before <- options(...)
  on.exit(if (...length() > 0) options(before))
  A <- random_on_device(n, n, type)
  B <- random_on_device(n, n, type)
  twin <- c(squares(n, type), "a @ b")
  if (peer_name == "CLBlast") {
    twin <- c(sprintf("product = Clblast(%d, numpy.%s)", n, dtype(type)), "product()")
  }
  versus(name, A %*% B, twin, target, is_product(A, B), if (n <= 1024) 100 else 1, peer_name)
}
square(1024, "double", 1.1)
square(4096, "double", 0.9)
square(4096, "double", 4, peer_name = "CLBlast")
square(8192, "double", 1.3)
square(8192, "double", 4, peer_name = "CLBlast")
square(16384, "double", 1.3)
square(8192, "double", 0.9, "not split", oclmatrix.split = FALSE)
square(8192, "double", NA, "split by mma.sync", oclmatrix.split = "mma.sync")
square(4096, "float", 2)
square(8192, "float", 2)
square(8192, "float", NA, "split by mma.sync", oclmatrix.split = "mma.sync")
square(4096, "double", 2, "portable", oclmatrix.portable = TRUE, peer_name = "CLBlast")
square(4096, "float", 1.25, "portable", oclmatrix.portable = TRUE, peer_name = "CLBlast")

x <- random(4096, 4096)
versus(
  "R matrices in and out, 4096",
  as.matrix(gpuMatrix(x) %*% gpuMatrix(x)),
  c(paste0(squares(4096), ".cpu()"), "(a.cuda() @ b.cuda()).cpu()"),
  3,
  function(result) is_product(gpuMatrix(x), x)(result)
)

A <- random_on_device(4099, 4099)
B <- random_on_device(4099, 4099)
# PyTorch is row-major, so its b @ a does what our A %*% B does.
versus("A %*% B, 4099", A %*% B, c(squares(4099), "b @ a"), 0.8, is_product(A, B))
versus("t(A) %*% B, 4099", t(A) %*% B, c(squares(4099), "b @ a.T"), 0.8, is_product(t(A), B))
versus("A %*% t(B), 4099", A %*% t(B), c(squares(4099), "b.T @ a"), 0.8, is_product(A, t(B)))
versus(
  "t(A) %*% t(B), 4099",
  t(A) %*% t(B),
  c(squares(4099), "b.T @ a.T"),
  0.8,
  is_product(t(A), t(B))
)

X <- random_on_device(200000, 500)
versus(
  "crossprod(X), 200000 x 500",
  crossprod(X),
  c("x = randn(200000, 500)", "x.T @ x"),
  1.5,
  is_product(t(X), X)
)

x <- random(100, 100) / 10
A <- gpuMatrix(qr.Q(qr(x)))
chain <- function(B) {
  for (turn in 1:1000) {
    B <- A %*% B
  }
  B
}
if (is_wanted("chain")) {
  stopifnot(all.equal(colSums(as.matrix(chain(gpuMatrix(x)))^2), colSums(x^2)))
  record("chain of 1000 products, 100", seconds(function() chain(A)), "limit", 0.03, 1)
}

A <- random_on_device(16384, 16384)
V <- random_on_device(16384, 1)
# Copying half the matrix moves as many bytes as reading all of it.
copy <- c("a, b = randn(8192, 16384), randn(8192, 16384)", "b.copy_(a)")
versus(
  "A %*% v, 16384",
  A %*% V,
  copy,
  0.85,
  function(result) all.equal(drop(result), rowSums(sweep(A, 2, V, "*"))),
  repeats = 20,
  peer_name = "copy"
)
versus(
  "crossprod(A, v), 16384",
  crossprod(A, V),
  copy,
  0.85,
  function(result) all.equal(drop(result), colSums(A * drop(V))),
  repeats = 20,
  peer_name = "copy"
)
if (is_wanted("in 2 GiB")) {
  options(oclmatrix.split = FALSE)
  resident <- seconds(function() A %*% A)
  probe <- (A %*% (A %*% V))[]
  options(oclmatrix.memory = 2^31)
  stopifnot(all.equal((A %*% A %*% V)[], probe))
  record(
    "A %*% A, 16384, not split, in 2 GiB",
    seconds(function() A %*% A),
    "resident",
    resident,
    0.5
  )
  options(oclmatrix.memory = NULL)
}

report()
