# Factorizations and statistics on an NVIDIA GPU: small ones beside base R, and large ones beside
# the faster of PyTorch and JAX.
#
#   Rscript bench/algebra.R [pattern of the cases to run]

source("bench/harness.R")

# Signs of vectors are arbitrary, and the peers give the lower triangle and all distances.
views <- list(
  chol = view_by(t),
  qr = view_by(function(d) abs(qr.R(d)), "abs(x)"),
  eigen = eigen_view,
  svd = view_by(function(s) s$u %*% (s$d * t(s$v)), "x[0] * x[1] @ x[2]"),
  prcomp = scores_view,
  dist = view_by(gpuVector, "x[x.new_ones(x.shape).triu(1).bool()]")
)
view_of <- function(expr) {
  c(views[[deparse(expr[[1]])]], view_by())
}

operands_of <- function(expr, sides) {
  shape <- rep_len(sides, 2)
  sapply(all.vars(expr), simplify = FALSE, function(name) {
    drawn(if (name == "y") c(shape[1], 1) else shape, gram = name == "S")
  })
}

n <- shrunk(500)
for (expr in alist(chol(S), solve(A, B), qr(A), eigen(S), svd(A), cov(A), dist(A), prcomp(A))) {
  versus_base(label(deparse(expr), n), expr, operands_of(expr, n), 1, view_of(expr))
}

large <- function(expr, sides, target, ...) {
  expr <- substitute(expr)
  sides <- shrunk(sides)
  name <- label(deparse(expr), sides)
  versus(name, expr, operands_of(expr, sides), twins(...), target, view = view_of(expr))
}
large(eigen(S), 2048, 0.5, "xp.linalg.eigh(S)")
large(svd(A), 2048, 2, "xp.linalg.svd(A)")
for (n in c(4096, 8192)) {
  large(chol(S), n, if (n == 4096) 0.5 else 1, "xp.linalg.cholesky(S)")
  large(solve(A, B), n, 1, "xp.linalg.solve(A, B)")
  large(qr(A), n, 1, "torch.linalg.qr(A, mode='r').R", "jnp.linalg.qr(A, mode='r')")
}

tall <- c(200000, 500)
large(cov(X), tall, 1.5, "xp.cov(X.T)")
large(cor(X), tall, 1.5, "xp.corrcoef(X.T)")
large(qr.solve(X, y), tall, 2, "xp.linalg.lstsq(X, y)[0]")
large(prcomp(X), tall, 2, "(C := X - X.mean(0)) @ xp.linalg.svd(C, full_matrices=False).Vh.T")
large(dist(X), c(10000, 100), 1.5, "torch.cdist(X, X)", "jnp.sqrt(squared_distances(X, X))")

report()
