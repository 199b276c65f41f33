# Every kind of operation on a seeded draw of shapes and types, beside PyTorch and the floor that
# memory sets. Each is drawn once at 10^7 to 10^9 elements, and once at 10 to 10^5.
#
#   SEED=1 Rscript bench/corners.R [pattern of the cases to run]

source("bench/harness.R")
set.seed(as.integer(Sys.getenv("SEED", "1")))

# `passes` over A's bytes are the floor. `most` bounds the elements, and `widest` the columns.
# In PyTorch, `a` and `b` are column-major too.
cases <- list()
case <- function(expr, twin, passes = NA, most = 1e9, widest = Inf, shape = "any") {
  cases[[length(cases) + 1]] <<- list(
    expr = substitute(expr),
    twin = twin,
    passes = passes,
    most = most,
    widest = widest,
    shape = shape
  )
}
case(A + B, "a + b", 3)
case(A^B, "a ** b", 3)
case(A %% 0.3, "a % 0.3", 2)
case(A > B & A < 0.5, "(a > b) & (a < 0.5)", 2.5)
case(exp(A), "a.exp()", 2)
case(lgamma(A), "a.lgamma()", 2)
case(round(A, 2), "a.round(decimals=2)", 2)
case(pnorm(A), "torch.special.ndtr(a)", 2)
case(plogis(A), "a.sigmoid()", 2)
case(pmax(A, B), "torch.maximum(a, b)", 3)
case(ifelse(A > 0, A, B), "torch.where(a > 0, a, b)", 3)
case(as.gpuMatrix(A, "integer"), "a.int()", 1.5)
case(sweep(A, 2, v), "a - v", 2)
case(scale(A), "(a - a.mean(0)) / a.std(0)", 4)
case(outer(u, v, "+"), "u[:, None] + v", 1)
case(t(A), "a.contiguous()", 2)
case(sum(A), "a.sum().item()", 1)
case(range(A), "[x.item() for x in torch.aminmax(a.T)]", 1)
case(sd(A), "a.std().item()", 1)
case(norm(A, "F"), "a.norm().item()", 1)
case(anyNA(A), "a.isnan().any().item()", 1)
case(which.max(A), "a.T.argmax().item()", 1)
case(colSums(A), "a.sum(0)", 1)
case(rowMeans(A), "a.mean(1)", 1)
case(apply(A, 1, max), "a.amax(1)", 1)
case(apply(A, 2, var), "a.var(0)", 1)
case(max.col(A, "first"), "a.argmax(1)", 1)
case(cumsum(A), "a.T.reshape(-1).cumsum(0)", 2)
case(which(A > 0.5), "(a.T.reshape(-1) > 0.5).nonzero()", 1)
case(A[A > 0.5], "a.T[a.T > 0.5]", 1.25)
case(A[rows, ], "a.T[:, rows]", 1.5)
case(A[, cols], "a.T[cols]", 1)
case(replace(A, A < 0, 0), "a.masked_fill(a < 0, 0)", 2)
case(cbind(A, B), "torch.cat([a.T, b.T])", 4)
case(rbind(A, B), "torch.cat([a.T, b.T], 1)", 4)
case(diff(A), "a.diff(dim=0)", 2)
case(kronecker(A, diag(2)), "torch.kron(a.T, torch.eye(2, device='cuda'))", 5, 1e8)
case(A %*% v, "a @ v", 1)
case(crossprod(A, u), "a.T @ u", 1)
case(crossprod(A, B), "a.T @ b", NA, 2e8, 4000, "tall")
case(A %*% t(A[seq_len(ncol(A)), ]), "a @ a[:a.shape[1]].T", NA, 2e8, 4000, "tall")
case(cov(A), "torch.cov(a.T)", NA, 2e8, 4000, "tall")
case(cor(A), "torch.corrcoef(a.T)", NA, 2e8, 4000, "tall")
case(qr.solve(A, u), "torch.linalg.lstsq(a, u[:, None])", NA, 1e8, 2000, "tall")
case(
  prcomp(A),
  "(c := a - a.mean(0)) @ torch.linalg.svd(c, full_matrices=False).Vh.T",
  NA,
  5e7,
  1000,
  "tall"
)
case(distance(A, A[1:3, ]), "torch.cdist(a, a[:3])", NA, 1e8, 1000, "tall")
case(chol(S), "torch.linalg.cholesky(s)", NA, 1e8, Inf, "square")
case(backsolve(S, B), "torch.linalg.solve_triangular(s, b, upper=True)", NA, 1e8, Inf, "square")
case(chol2inv(S), "torch.cholesky_inverse(s, upper=True)", NA, 1e8, Inf, "square")
case(solve(S, u), "torch.linalg.solve(s, u)", NA, 1e8, Inf, "square")
case(solve(S), "torch.linalg.inv(s)", NA, 5e7, Inf, "square")
case(determinant(A), "torch.linalg.slogdet(a)", NA, 1e8, Inf, "square")
case(eigen(S), "torch.linalg.eigh(s)", NA, 1.2e7, Inf, "square")

draw_shape <- function(case, least, most) {
  length <- exp(runif(1, log(least), log(min(most, case$most))))
  side <- exp(runif(1, log(max(3, length / 1e7)), log(min(sqrt(length), case$widest))))
  shape <- ceiling(if (case$shape == "square") rep(sqrt(length), 2) else c(length / side, side))
  if (case$shape == "any") sample(shape) else shape
}

setup <- "a, b = randn(2, %.0f, %.0f, dtype=torch.%s).mT; u, v = a[:, 0].clone(), a[0].clone()
rows, cols = (torch.randperm(n, device='cuda')[:n // 2 + 1] for n in a.shape)
if a.shape[0] == a.shape[1]: s = a.T @ a + len(a) * torch.eye(len(a), device='cuda')"
# Bytes a second, from PyTorch's copy of a gibibyte.
bandwidth <- 2^31 / peer("a, b = randn(2, 2**27)", "b.copy_(a)", 10)

time_case <- function(case, shape, type) {
  name <- paste0(
    deparse(case$expr),
    ", ",
    type,
    " ",
    paste(format(shape, scientific = FALSE, trim = TRUE), collapse = " x ")
  )
  if (!is_wanted(name)) {
    return(invisible())
  }
  data <- new.env()
  data$A <- random_on_device(shape[1], shape[2], type)
  delayedAssign("B", random_on_device(shape[1], shape[2], type), assign.env = data)
  delayedAssign(
    "S",
    synchronize(crossprod(data$A) + shape[1] * identity_matrix(shape[1], type)),
    assign.env = data
  )
  delayedAssign("u", gpuVector(rnorm(shape[1]), type = type), assign.env = data)
  delayedAssign("v", gpuVector(rnorm(shape[2]), type = type), assign.env = data)
  delayedAssign("rows", gpuVector(sample(shape[1], shape[1] %/% 2 + 1)), assign.env = data)
  delayedAssign("cols", gpuVector(sample(shape[2], shape[2] %/% 2 + 1)), assign.env = data)
  work <- eval(bquote(function() queue(.(case$expr))), data)
  is_large <- prod(shape) > 1e6
  repeats <- if (is.na(case$passes)) {
    1
  } else if (is_large) {
    5
  } else {
    20
  }
  ours <- suppressWarnings(seconds(work, repeats))
  bytes <- case$passes * prod(shape) * if (type == "double") 8 else 4

  theirs <- peer(sprintf(setup, shape[2], shape[1], dtype(type)), case$twin, repeats)
  record(name, ours, "PyTorch", theirs, if (is_large) 0.7 else NA, bytes / bandwidth)
}

for (case in cases) {
  for (range in list(c(1e7, 1e9), c(10, 1e5))) {
    shape <- draw_shape(case, range[1], range[2])
    type <- sample(c("double", "float"), 1)
    time_case(case, shape, type)
  }
}

if (is_wanted("beyond 32 bits")) {
  # 50000^2 floats: the last column and the last element lie past any 32-bit index.
  A <- synchronize(outer(gpuVector(1:50000 %% 7, type = "float"), 1:50000 %% 5 + 1))
  stopifnot(
    length(A) > 2^31,
    identical(colSums(A)[], sum(1:50000 %% 7) * (1:50000 %% 5 + 1)),
    identical(c(t(A) %*% (1:50000 == 50000)), 50000 %% 7 * (1:50000 %% 5 + 1)),
    max(synchronize(t(A + 1))) == 31
  )
  message("Sums, products, maps and transposes are right at ", length(A), " elements.")
}

report()
