# Products on an NVIDIA GPU, beside PyTorch (cuBLAS) and CLBlast:
#
#   Rscript bench/products.R [pattern of the cases to run]

source(sub(
  "^--file=(.*)products.R$",
  "\\1harness.R",
  grep("^--file=", commandArgs(), value = TRUE)
))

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

squares <- function(n) sprintf("a, b = randn(%d, %d), randn(%d, %d)", n, n, n, n)
for (n in c(1024, 4096, 8192)) {
  x <- random(n, n)
  y <- random(n, n)
  A <- gpuMatrix(x)
  B <- gpuMatrix(y)
  name <- paste("A %*% B,", n)
  versus(
    name,
    A %*% B,
    c(squares(n), "a @ b"),
    if (n == 1024) 1.1 else 0.9,
    is_product(x, y),
    repeats = if (n == 1024) 100 else 1
  )
  if (n == 1024) {
    next
  }
  versus(
    name,
    A %*% B,
    c(sprintf("product = Clblast(%d)", n), "product()"),
    4,
    is_product(x, y),
    peer_name = "CLBlast"
  )
  if (n == 8192) {
    next
  }
  versus(
    "R matrices in and out, 4096",
    as.matrix(gpuMatrix(x) %*% gpuMatrix(y)),
    c(paste0(squares(n), "; a, b = a.cpu(), b.cpu()"), "(a.cuda() @ b.cuda()).cpu()"),
    3,
    is_product(x, y)
  )
}

x <- random(4099, 4099)
y <- random(4099, 4099)
A <- gpuMatrix(x)
B <- gpuMatrix(y)
# PyTorch is row-major, so its b @ a does what our A %*% B does.
versus("A %*% B, 4099", A %*% B, c(squares(4099), "b @ a"), 0.8, is_product(x, y))
versus("t(A) %*% B, 4099", t(A) %*% B, c(squares(4099), "b @ a.T"), 0.8, is_product(t(x), y))
versus("A %*% t(B), 4099", A %*% t(B), c(squares(4099), "b.T @ a"), 0.8, is_product(x, t(y)))
versus(
  "t(A) %*% t(B), 4099",
  t(A) %*% t(B),
  c(squares(4099), "b.T @ a.T"),
  0.8,
  is_product(t(x), t(y))
)

x <- random(200000, 500)
X <- gpuMatrix(x)
versus(
  "crossprod(X), 200000 x 500",
  crossprod(X),
  c("x = randn(200000, 500)", "x.T @ x"),
  1.5,
  is_product(t(x), x)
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

# Shapes that no tile was tuned to.
for (shape in list(
  c(517, 523, 509),
  c(3000, 2000, 1500),
  c(50021, 7, 3001),
  c(100003, 300, 61),
  c(33, 47, 1000003)
)) {
  x <- random(shape[1], shape[3])
  y <- random(shape[3], shape[2])
  A <- gpuMatrix(x)
  B <- gpuMatrix(y)
  twin <- do.call(sprintf, c("a, b = randn(%d, %d), randn(%d, %d)", as.list(shape[c(3, 1, 2, 3)])))
  versus(
    paste("A %*% B,", paste(shape, collapse = " x ")),
    A %*% B,
    c(twin, "b @ a"),
    NA,
    is_product(x, y),
    repeats = 100
  )
}

n <- 16384
x <- random(n, n)
v <- random(n, 1)
A <- gpuMatrix(x)
V <- gpuMatrix(v)
# Copying half the matrix moves as many bytes as reading all of it.
copy <- c("a, b = randn(8192, 16384), randn(8192, 16384)", "b.copy_(a)")
versus("A %*% v, 16384", A %*% V, copy, 0.85, is_product(x, v), repeats = 100, peer_name = "copy")
versus(
  "crossprod(A, v), 16384",
  crossprod(A, V),
  copy,
  0.85,
  function(result) is_product(t(v), x)(t(result)),
  repeats = 100,
  peer_name = "copy"
)
if (is_wanted("in 2 GiB")) {
  resident <- seconds(function() A %*% A)
  options(oclmatrix.memory = 2^31)
  stopifnot(is_product(x, x)(A %*% A))
  record("A %*% A, 16384, in 2 GiB", seconds(function() A %*% A), "resident", resident, 0.5)
  options(oclmatrix.memory = NULL)
}

report()
