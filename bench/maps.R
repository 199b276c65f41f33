# Elementwise chains, reductions and subscripts on an NVIDIA GPU, beside the faster of PyTorch and
# JAX, and beside a copy:
#
#   Rscript bench/maps.R [pattern of the cases to run]

source("bench/harness.R")

n <- shrunk(4096)
operands <- c(squares(n), list(rows = recycled(sample(n, n %/% 2))))
case <- function(expr, target, ..., name = deparse(substitute(expr)), repeats = 100) {
  versus(label(name, c(n, n)), substitute(expr), operands, twins(...), target, repeats)
}
case(exp(-A * A / 2) * B + 1, 3, "xp.exp(-A * A / 2) * B + 1")
case(sum((A - B)^2), 2, "((A - B) ** 2).sum()")
case(scale(A), 2, "(A - A.mean(0)) / xp.std(A, 0, correction=1)")
case(
  (E <- exp(A - apply(A, 1, max))) / rowSums(E),
  2,
  "torch.softmax(A, 1)",
  "jax.nn.softmax(A, 1)",
  name = "softmax"
)
case(A[rows, ], 1, "A[:, rows]", transposed = TRUE)
case(A[, rows], 1, "A[rows]", transposed = TRUE)
case(replace(A, A < 0, 0), 1, "xp.where(A < 0, 0, A)", name = "A[A < 0] <- 0")
count <- shrunk(1000)
case(
  {
    for (j in seq_len(count)) {
      A[, j] <- j
    }
    A
  },
  NA,
  sprintf("fill_columns(A, %d)", count),
  transposed = TRUE,
  name = paste(count, "column assignments"),
  repeats = 1
)

x <- random(10, 10)
for (expr in alist(small + small, exp(small), small %*% small, colSums(small), small[, 2])) {
  name <- paste("R's time for", deparse(expr))
  attempt(name, 1, {
    small <- gpuMatrix(x)
    check_agreement(discrepancy(fingerprint(eval(expr)), fingerprint(eval(expr, list(small = x)))))
    loop <- eval(bquote(function() {
      for (turn in 1:100) {
        .(expr)
      }
    }))
    record(name, seconds(loop, finish = FALSE) / 100, "limit", 15e-6, 1)
  })
}

# Each is named by the PyTorch code that checks it.
beside_copy <- function(shape, passes, ...) {
  exprs <- eval(substitute(alist(...)))
  shape <- shrunk(shape)
  operands <- list(A = drawn(shape))
  bytes <- passes * 8 * prod(shape)
  for (twin in names(exprs)) {
    name <- label(deparse(exprs[[twin]]), shape)
    versus(name, exprs[[twin]], operands, copy_twin(twin), 0.8, 10, bytes = bytes)
  }
}
square <- c(2^14, 2^14)
beside_copy(
  square,
  passes = 2,
  `A * 2` = A * 2,
  `A.exp()` = exp(A),
  `A.abs().log1p()` = log1p(abs(A)),
  `A.tanh()` = tanh(A),
  `torch.special.ndtr(A)` = pnorm(A)
)
beside_copy(square, passes = 1, `A.sum()` = sum(A), `A.mean(0)` = colMeans(A))
for (shape in list(square, c(2^23, 32), c(32, 2^23), c(268400, 1000))) {
  beside_copy(shape, passes = 2, A.T = t(A))
  beside_copy(
    shape,
    passes = 1,
    `A.sum(0)` = colSums(A),
    `A.sum(1)` = rowSums(A),
    `A.amax(1)` = apply(A, 1, max),
    `A.var(0)` = apply(A, 2, var),
    `A.var(1)` = apply(A, 1, var)
  )
}

report()
