# Elementwise chains, reductions and subscripts on an NVIDIA GPU, beside PyTorch:
#
#   Rscript bench/maps.R [pattern of the cases to run]

source("bench/harness.R")

# Times `expr` on `data` beside its twin, after checking it against base R on the first columns.
compare <- function(expr, data, twin, target, peer_name = "PyTorch", name = deparse(expr)) {
  name <- paste0(name, ", ", paste(dim(data$A), collapse = " x "))
  if (!is_wanted(name)) {
    return(invisible())
  }
  large <- length(data$A) > 2^24
  side <- if (large) 500 else 4096
  repeats <- if (large) 10 else 100
  corner <- function(x) {
    if (is.matrix(x)) x[seq_len(min(nrow(x), side)), seq_len(min(ncol(x), side))] else x
  }
  few <- lapply(data, corner)
  stopifnot(all.equal(
    as.vector(eval(expr, few)),
    as.vector(eval(expr, lapply(few, function(x) x[])))
  ))
  work <- eval(bquote(function() queue(.(expr))), data, environment())
  record(name, seconds(work, repeats), peer_name, peer(twin[1], twin[2], repeats), target)
}

n <- 4096
data <- list(A = gpuMatrix(random(n, n)), B = gpuMatrix(random(n, n)), rows = sample(n, n / 2))
setup <- "a, b, rows = *randn(2, 4096, 4096), torch.randperm(4096, device='cuda')[:2048]"
compare(quote(exp(-A * A / 2) * B + 1), data, c(setup, "torch.exp(-a * a / 2) * b + 1"), 3)
compare(quote(sum((A - B)^2)), data, c(setup, "((a - b) ** 2).sum().item()"), 2)
compare(quote(scale(A)), data, c(setup, "(a - a.mean(0)) / a.std(0)"), 2)
softmax <- quote({
  E <- exp(A - apply(A, 1, max))
  E / rowSums(E)
})
stepwise <- "(e := torch.exp(a - a.amax(1, keepdim=True))) / e.sum(1, keepdim=True)"
compare(softmax, data, c(setup, stepwise), 2, name = "softmax")
compare(softmax, data, c(setup, "torch.softmax(a, 1)"), NA, "torch.softmax", name = "softmax")
# PyTorch is row-major, so its columns lie in memory as our rows do.
compare(quote(A[rows, ]), data, c(setup, "a[:, rows]"), 1)
compare(quote(A[, rows]), data, c(setup, "a[rows]"), 1)
compare(
  quote(replace(A, A < 0, 0)),
  data,
  c(setup, "a.__setitem__(a < 0, 0)"),
  1,
  name = "A[A < 0] <- 0"
)
compare(quote(cumsum(A)), data, c(setup, "a.view(-1).cumsum(0)"), NA)
compare(quote(A[A > 1]), data, c(setup, "a[a > 1]"), NA)

small <- gpuMatrix(random(10, 10))
for (expr in alist(small + small, exp(small), small %*% small, colSums(small), small[, 2])) {
  name <- paste("R's time for", deparse(expr))
  if (!is_wanted(name)) {
    next
  }
  loop <- eval(bquote(function() {
    for (turn in 1:100) {
      .(expr)
    }
  }))
  record(name, seconds(loop, finish = FALSE) / 100, "limit", 15e-6, 1)
}
if (is_wanted("column")) {
  fill <- function(A) {
    for (j in 1:1000) {
      A[, j] <- j
    }
  }
  record(
    "1000 column assignments, 4096 x 4096",
    seconds(function() fill(data$A)),
    "PyTorch",
    peer(setup, "[a[j].fill_(j) for j in range(1000)]", 1),
    NA
  )
}

# A map moves as many bytes as a copy of the matrix, and a reduction as many as a copy of half.
copy <- function(length) c(sprintf("a, b = randn(%.0f), randn(%.0f)", length, length), "b.copy_(a)")
whole <- gpuVector(random(2^28, 1))
for (shape in list(c(2^14, 2^14), c(2^23, 32), c(32, 2^23), c(268400, 1000))) {
  data <- list(A = synchronize(`dim<-`(whole[seq_len(prod(shape))], shape)))
  maps <- if (shape[1] == 2^14) {
    alist(A * 2, exp(A), log1p(abs(A)), tanh(A), pnorm(A), t(A))
  } else {
    alist(t(A))
  }
  for (expr in maps) {
    compare(expr, data, copy(prod(shape)), 0.8, "copy")
  }
  folds <- alist(colSums(A), rowSums(A), apply(A, 1, max), apply(A, 2, var), apply(A, 1, var))
  for (expr in c(folds, if (shape[1] == 2^14) alist(sum(A), colMeans(A)))) {
    compare(expr, data, copy(prod(shape) / 2), 0.8, "copy")
  }
}

report()
