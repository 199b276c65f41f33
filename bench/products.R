# Products on an NVIDIA GPU, beside the faster of PyTorch and JAX (both cuBLAS), and CLBlast:
#
#   Rscript bench/products.R [pattern of the cases to run]

source("bench/harness.R")

# A product is split only if each line's elements are of much the same size, as normal ones are.
draws <- list(
  normal = rnorm,
  `Poisson(1) counts` = function(k) rpois(k, 1),
  `0/1` = function(k) rbinom(k, 1, 0.5),
  `log-normal` = rlnorm
)

# A %*% B under the options in `...`.
square <- function(side, type, target, note = NULL, ..., draw = rnorm, peers = twins("A @ B")) {
  n <- shrunk(side)
  name <- label(paste(type, "A %*% B"), n, note)
  repeats <- if (side <= 1024) 100 else 1
  with_options(
    list(...),
    versus(name, quote(A %*% B), squares(n, type, draw), peers, target, repeats)
  )
}
square(1024, "double", 1.1)
square(4096, "double", 0.9)
square(4096, "double", 4, peers = clblast_twin)
for (type in c("double", "float")) {
  for (name in names(draws)) {
    square(8192, type, c(double = 1.3, float = 2)[[type]], name, draw = draws[[name]])
  }
  square(8192, type, NA, "split by mma.sync", oclmatrix.split = "mma.sync")
}
square(8192, "double", 0.9, "not split", oclmatrix.split = FALSE)
square(16384, "double", 1.3)
square(4096, "float", 2)
square(4096, "double", 2, "portable", oclmatrix.portable = TRUE, peers = clblast_twin)
square(4096, "float", 1.25, "portable", oclmatrix.portable = TRUE, peers = clblast_twin)

n <- shrunk(4096)
name <- label("R matrices in and out", n)
versus(name, quote(A %*% B), squares(n), twins("A @ B"), 3, in_to_out = TRUE)

n <- shrunk(4099)
transposes <- alist(
  `A @ B` = A %*% B,
  `A.T @ B` = t(A) %*% B,
  `A @ B.T` = A %*% t(B),
  `A.T @ B.T` = t(A) %*% t(B)
)
for (twin in names(transposes)) {
  expr <- transposes[[twin]]
  versus(label(deparse(expr), n), expr, squares(n), twins(twin), 0.8)
}

shape <- shrunk(c(200000, 500))
name <- label("crossprod(X)", shape)
versus(name, quote(crossprod(X)), list(X = drawn(shape)), twins("X.T @ X"), 1.5)

name <- "chain of 1000 products, 100"
attempt(name, 1, {
  x <- random(100, 100)
  rotation <- gpuMatrix(qr.Q(qr(x)))
  chain <- function(B) {
    for (turn in 1:1000) {
      B <- rotation %*% B
    }
    B
  }
  stopifnot(all.equal(colSums(as.matrix(chain(gpuMatrix(x)))^2), colSums(x^2)))
  record(name, seconds(function() chain(rotation)), "limit", 0.03, 1)
})

n <- shrunk(16384)
operands <- list(A = drawn(c(n, n)), v = drawn(c(n, 1)))
thin <- alist(`A @ v` = A %*% v, `A.T @ v` = crossprod(A, v))
for (twin in names(thin)) {
  expr <- thin[[twin]]
  versus(label(deparse(expr), n), expr, operands, copy_twin(twin), 0.85, 20, bytes = 8 * n^2)
}

# Empty caches for three processes, and the same ones, now filled, for three more.
caches <- replicate(3, tempfile())
limits <- c(`first product` = 1, `first product, warm cache` = 0.5)
for (name in names(limits)) {
  attempt(name, 1, {
    times <- vapply(caches, FUN.VALUE = 0, function(cache) {
      # The driver is still closing the last process's context.
      Sys.sleep(0.5)
      env <- c(R_USER_CACHE_DIR = cache, CUDA_CACHE_PATH = cache)
      first_run(quote(A %*% A), list(A = drawn(c(100, 100))), env)
    })
    record(name, median(times), "limit", limits[[name]], 1)
  })
}

name <- label("A %*% A", n, "not split, in 2 GiB")
attempt(name, 0.5, {
  options(oclmatrix.split = FALSE)
  work <- work_of(quote(A %*% A), operands["A"])
  resident <- seconds(work)
  expected <- fingerprint(work())
  options(oclmatrix.memory = 2^31)
  capped <- seconds(work)
  result <- synchronize(work())
  options(oclmatrix.memory = NULL)
  check_agreement(discrepancy(fingerprint(result), expected))
  record(name, capped, "resident", resident, 0.5)
})

report()
