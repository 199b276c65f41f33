# Every kind of operation on a seeded draw of shapes and types, beside the faster of PyTorch and JAX
# and the floor that memory sets. Each is drawn once at 10^7 to 2.5 * 10^8 elements, where three
# libraries can still share a card, and once at 10 to 10^5.
#
#   SEED=1 Rscript bench/corners.R [pattern of the cases to run]

source("bench/harness.R")
source("bench/means.R")
set.seed(as.integer(Sys.getenv("SEED", "1")))

# `passes` over A's bytes are the floor. `most` bounds the elements, and `widest` the columns.
# The peers get our bytes, so their matrices are the transposes of ours, results included.
cases <- list()
case <- function(
  expr,
  passes,
  ...,
  most = 2.5e8,
  widest = Inf,
  form = "any",
  view = view_by(),
  draw = rnorm
) {
  cases[[length(cases) + 1]] <<- list(
    expr = substitute(expr),
    peers = twins(..., transposed = TRUE),
    passes = passes,
    most = most,
    widest = widest,
    form = form,
    view = view,
    draw = draw
  )
}
tall <- function(..., most = 2e8, widest = 4000) {
  case(..., passes = NA, most = most, widest = widest, form = "tall")
}
square <- function(..., most = 1e8) {
  case(..., passes = NA, most = most, form = "square")
}
from_zero <- view_by(function(places) places - 1L)

case(A + B, 3, "A + B")
case(A^B, 3, "A ** B", draw = runif)
case(A %% 0.3, 2, "A % 0.3")
case(A > B & A < 0.5, 2.5, "(A > B) & (A < 0.5)")
case(exp(A), 2, "xp.exp(A)")
case(lgamma(A), 2, "A.lgamma()", "jax.scipy.special.gammaln(A)")
case(round(A, 2), 2, "xp.round(A, decimals=2)")
case(pnorm(A), 2, "torch.special.ndtr(A)", "jax.scipy.special.ndtr(A)")
case(plogis(A), 2, "A.sigmoid()", "jax.nn.sigmoid(A)")
case(pmax(A, B), 3, "xp.maximum(A, B)")
case(ifelse(A > 0, A, B), 3, "xp.where(A > 0, A, B)")
case(as.gpuMatrix(A, "integer"), 1.5, "A.int()", "A.astype(jnp.int32)")
case(sweep(A, 2, v), 2, "A - v[:, None]")
case(scale(A), 4, "(A - A.mean(1)[:, None]) / xp.std(A, 1, correction=1)[:, None]")
case(outer(u, v, "+"), 1, "u + v[:, None]")
case(t(A), 2, "A.T.contiguous()", "A.T")
case(sum(A), 1, "A.sum()")
case(
  range(A),
  1,
  "torch.aminmax(A)",
  "(A.min(), A.max())",
  view = view_by(theirs = "x[0].new_tensor(x)")
)
case(sd(A), 1, "xp.std(A, correction=1)")
case(norm(A, "F"), 1, "xp.linalg.norm(A)")
case(anyNA(A), 1, "xp.isnan(A).any()")
case(which.max(A), 1, "A.argmax()", view = from_zero)
case(colSums(A), 1, "A.sum(1)")
case(rowMeans(A), 1, "A.mean(0)")
case(apply(A, 1, max), 1, "xp.amax(A, 0)")
case(apply(A, 2, var), 1, "xp.var(A, 1, correction=1)")
case(max.col(A, "first"), 1, "A.argmax(0)", view = from_zero)
case(cumsum(A), 2, "A.reshape(-1).cumsum(0)")
# JAX cannot jit a result whose length depends on the data, and is slow without.
case(
  which(A > 0.5),
  1,
  "(A.view(-1) > 0.5).nonzero()",
  "jnp.flatnonzero(A > 0.5)",
  jit = FALSE,
  most = 1e8,
  view = from_zero
)
case(A[A > 0.5], 1.25, "A[A > 0.5]", jit = FALSE, most = 1e8)
case(A[rows, ], 1.5, "A[:, rows]")
case(A[, cols], 1, "A[cols]")
case(replace(A, A < 0, 0), 2, "xp.where(A < 0, 0, A)")
case(cbind(A, B), 4, "xp.vstack([A, B])")
case(rbind(A, B), 4, "xp.hstack([A, B])")
case(diff(A), 2, "xp.diff(A)")
case(
  kronecker(A, diag(2)),
  5,
  "torch.kron(A, torch.eye(2, dtype=A.dtype, device=A.device))",
  "jnp.kron(A, jnp.eye(2, dtype=A.dtype))",
  most = 1e8
)
case(A %*% v, 1, "v @ A")
case(crossprod(A, u), 1, "A @ u")
tall(crossprod(A, B), "B @ A.T")
tall(A %*% t(A[seq_len(ncol(A)), ]), "A[:, : len(A)].T @ A")
tall(cov(A), "xp.cov(A)")
tall(cor(A), "xp.corrcoef(A)")
tall(qr.solve(A, u), "xp.linalg.lstsq(A.T, u[:, None])[0]", most = 1e8, widest = 2000)
tall(
  prcomp(A),
  "(C := A.T - A.mean(1)) @ xp.linalg.svd(C, full_matrices=False).Vh.T",
  most = 5e7,
  widest = 1000,
  view = scores_view
)
tall(
  distance(A, A[1:3, ]),
  "torch.cdist(A.T[:3], A.T)",
  "jnp.linalg.norm(A[:, :3, None] - A[:, None], axis=0)",
  most = 1e8,
  widest = 1000
)
square(chol(S), "xp.linalg.cholesky(S)")
square(
  backsolve(S, B),
  "torch.linalg.solve_triangular(S.T, B.T, upper=True).T",
  "solve_triangular(S.T, B.T).T"
)
square(
  chol2inv(S),
  "torch.cholesky_inverse(S)",
  "jax.scipy.linalg.cho_solve((S, True), jnp.eye(len(S), dtype=S.dtype))"
)
square(solve(S, u), "xp.linalg.solve(S, u)")
square(solve(S), "xp.linalg.inv(S)", most = 5e7)
square(determinant(A), "xp.linalg.slogdet(A.T)", view = view_by(function(d) d$modulus, "x[1]"))
square(eigen(S), "xp.linalg.eigh(S)", most = 1.2e7, view = eigen_view)

# Gives a case its shape and type.
draw_case <- function(case, least, most, target) {
  length <- exp(runif(1, log(least), log(min(most, case$most))))
  side <- exp(runif(1, log(max(3, length / 1e7)), log(min(sqrt(length), case$widest))))
  shape <- ceiling(if (case$form == "square") rep(sqrt(length), 2) else c(length / side, side))
  case$shape <- shrunk(if (case$form == "any") sample(shape) else shape)
  c(case, type = sample(c("double", "float"), 1), target = target)
}

operands_of <- function(case) {
  shape <- case$shape
  half_of <- function(count) recycled(sample(count, count %/% 2 + 1))
  sapply(all.vars(case$expr), simplify = FALSE, function(name) {
    switch(
      name,
      u = drawn(shape[1], case$draw, case$type),
      v = drawn(shape[2], case$draw, case$type),
      rows = half_of(shape[1]),
      cols = half_of(shape[2]),
      drawn(shape, case$draw, case$type, gram = name == "S")
    )
  })
}

time_case <- function(case) {
  is_float <- case$type == "float"
  is_algebra <- is.na(case$passes)
  versus(
    paste0(deparse(case$expr), ", ", case$type, " ", label(NULL, case$shape)),
    case$expr,
    operands_of(case),
    case$peers,
    case$target,
    repeats = if (is_algebra) {
      1
    } else if (is.na(case$target)) {
      20
    } else {
      5
    },
    view = case$view,
    # The peers' long sums and iterations in float are not accurate to many digits.
    tolerance = if (!is_float) {
      1e-7
    } else if (is_algebra) {
      1e-2
    } else {
      1e-3
    },
    bytes = case$passes * prod(case$shape) * if (is_float) 4 else 8
  )
}

# All shapes are drawn before any data, so that they depend on the seed alone.
large <- lapply(cases, draw_case, 1e7, Inf, 0.7)
small <- lapply(cases, draw_case, 10, 1e5, NA)

attempt("beyond 32 bits", NA, {
  # 50000^2 floats: the last column and the last element lie past any 32-bit index.
  n <- shrunk(50000)
  u <- seq_len(n) %% 7
  v <- seq_len(n) %% 5 + 1
  local({
    A <- synchronize(outer(gpuVector(u, type = "float"), v))
    stopifnot(
      as.matrix(colSums(A)) == sum(u) * v,
      as.matrix(t(A) %*% (seq_len(n) == n)) == u[n] * v,
      max(synchronize(t(A + 1))) == 31
    )
  })
  release_buffers()
  message("Sums, products, maps and transposes are right at ", n^2, " elements.")
})

for (case in c(large, small)) {
  if (case$form == "any") time_case(case) else allowing_lapack(time_case(case))
}

report()
writeLines(means$corners(do.call(rbind, results)))
