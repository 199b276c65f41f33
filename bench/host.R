# The host back end beside base R on its BLAS, and PoCL beside CLBlast:
#
#   Rscript bench/host.R [pattern of the cases to run]

source("bench/harness.R")
setContext("host")
message("BLAS: ", extSoftVersion()[["BLAS"]])

square <- function(expr, side, target, name = deparse(substitute(expr))) {
  n <- shrunk(side)
  versus_base(label(name, n), substitute(expr), squares(n), target)
}

square(A %*% B, 2048, 0.8)
if ("Portable Computing Language" %in% listContexts()$platform) {
  setContext("pocl")
  n <- shrunk(2048)
  for (type in c("double", "float")) {
    name <- label(paste(type, "A %*% B"), n, "on PoCL")
    versus(name, quote(A %*% B), squares(n, type), clblast_twin, 1)
  }
  setContext("host")
}
square(crossprod(A), 2048, NA)
square(t(A), 2048, NA)
square(A %*% B, 300, NA)

shape <- shrunk(c(100003, 201))
tall <- list(X = drawn(shape), v = drawn(c(shape[2], 1)), w = drawn(c(shape[1], 1)))
for (expr in alist(crossprod(X), X %*% v, crossprod(X, w))) {
  versus_base(label(deparse(expr), shape), expr, tall, NA)
}

square(exp(-A * A / 2) * B + 1, 4096, 2)
square(sum((A - B)^2), 4096, 2)
square(scale(A), 4096, 2)
square((E <- exp(A - apply(A, 1, max))) / rowSums(E), 4096, 2, "softmax")

n <- shrunk(2000)
everyday <- list(
  v = recycled(rnorm(n^2)),
  k = recycled(sample(100L, n^2, TRUE)),
  A = drawn(c(n, n)),
  X = drawn(c(n^2 %/% 40, 10)),
  g = recycled(sample(100L, n^2 %/% 40, TRUE))
)
exprs <- alist(
  sort(v),
  sort(k),
  order(v),
  order(k),
  order(k, v),
  rank(v),
  quantile(v),
  unique(v),
  unique(k),
  duplicated(k),
  rev(v),
  findInterval(v, -20:20 / 5),
  tabulate(k),
  which(v > 1),
  v[v > 1],
  cumsum(v),
  rep(v, each = 2),
  A[upper.tri(A)],
  apply(A, 1, cumsum),
  apply(A, 1, median),
  apply(A, 2, function(x) (x - mean(x)) / sd(x)),
  cor(X, method = "spearman"),
  rowsum(X, g),
  tapply(v, k, mean),
  ave(v, k),
  gamma(v),
  digamma(v),
  trigamma(v),
  signif(v, 3),
  lbeta(k, 2.5),
  lchoose(k, 7),
  besselK(abs(v), 1.5),
  qnorm(k / 101),
  dt(v, 10),
  pt(v, 10),
  pchisq(v^2, 1),
  pf(v^2, 3, 20),
  dgamma(abs(v), 2.5),
  pbeta(k / 101, 2, 5),
  dbinom(k, 100, 0.5),
  pbinom(k, 100, 0.5),
  dpois(k, 40),
  ppois(k, 40)
)
data <- lapply(everyday, in_memory)
moved <- lapply(everyday, on_device)
for (expr in exprs) {
  name <- label(deparse1(expr), everyday[[intersect(all.vars(expr), names(everyday))[1]]]$shape)
  attempt(name, 1, {
    check_agreement(discrepancy(fingerprint(eval(expr, moved)[]), fingerprint(eval(expr, data))))
    record(
      name,
      seconds(function() queue(eval(expr, moved))),
      "base R",
      seconds(function() eval(expr, data)),
      1
    )
  })
}
for (draw in c("runif", "rnorm")) {
  ours <- paste0("gpuR", substring(draw, 2))
  timed <- function(name) seconds(function() queue(match.fun(name)(n^2)))
  attempt(ours, 1, record(label(ours, n^2), timed(ours), "base R", timed(draw), 1))
}

report()
