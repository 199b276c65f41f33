# Sorting, scans, selections, groups, neighbours, apply() and random numbers on an NVIDIA GPU,
# beside the faster of PyTorch and JAX:
#
#   Rscript bench/everyday.R [pattern of the cases to run]

source("bench/harness.R")

# Draws that repeat would be ties, so these are all drawn.
distinct <- function(shape, draw = rnorm) recycled(as.double(draw(prod(shape))), shape)

case <- function(
  expr,
  operands,
  target,
  ...,
  name = deparse1(substitute(expr)),
  view = view_by(),
  note = NULL
) {
  shape <- operands[[1]]$shape
  repeats <- if (prod(shape) < 2e7) 10 else 1
  versus(label(name, shape, note), substitute(expr), operands, twins(...), target, repeats, view)
}
from_one <- view_by(theirs = "x + 1")

for (n in ceiling(10^(6:8) / shrink^2)) {
  delayedAssign("v", list(v = distinct(n)))
  case(sort(v), v, 1, "v.sort().values", "v.sort()")
  case(order(v), v, 1, "v.argsort(stable=True)", view = from_one)
}
counts <- list(v = drawn(ceiling(3e7 / shrink^2), function(n) rpois(n, 3)))
case(order(v), counts, 1, "v.argsort(stable=True)", view = from_one, note = "counts")

# The peers get each line in one piece of memory where R has it so, and else as a strided one.
for (shape in lapply(list(c(4095, 4095), c(20001, 1001), c(200000, 101)), shrunk)) {
  delayedAssign("A", list(A = distinct(shape)))
  case(apply(A, 2, median), A, 2, "median(A)", transposed = TRUE)
  case(apply(A, 1, median), A, 2, "median(A)")
  case(apply(A, 2, rank), A, 2, "ranks(A)", transposed = TRUE)
  case(apply(A, 1, rank), A, 2, "ranks(A).T")
  case(cor(A, method = "spearman"), A, 2, "xp.corrcoef(ranks(A))", transposed = TRUE)
}

for (shape in lapply(list(c(4096, 4096), c(300000, 333)), shrunk)) {
  A <- list(A = drawn(shape))
  case(cumsum(A), A, 1, "A.reshape(-1).cumsum(0)", transposed = TRUE)
  case(apply(A, 2, cumsum), A, 1, "A.cumsum(1)", transposed = TRUE)
  case(apply(A, 1, cumsum), A, 1, "A.cumsum(1).T")
  case(
    which(A > 1),
    A,
    1,
    "xp.where(A.reshape(-1) > 1)[0]",
    jit = FALSE,
    transposed = TRUE,
    view = from_one
  )
  case(A[A > 1], A, 1, "A[A > 1]", jit = FALSE, transposed = TRUE)
  case(
    apply(A, 2, function(x) (x - mean(x)) / sd(x)),
    A,
    1.2,
    "(A - A.mean(1)[:, None]) / xp.std(A, 1, correction=1)[:, None]",
    transposed = TRUE,
    name = "z-scores by apply()"
  )
  case(
    apply(A, 2, function(x) (x - median(x)) / mad(x)),
    A,
    1.2,
    "robust_scores(A)",
    transposed = TRUE,
    name = "robust scores by apply()"
  )
  case(
    apply(A, 1, function(r) {
      wealth <- cumprod(1 + r / 100)
      max(1 - wealth / cummax(wealth))
    }),
    A,
    1.2,
    "drawdown(A)",
    name = "drawdowns by apply()"
  )
}

for (sizes in list(c(1e6, 100, 100), c(1e5, 2000, 20), c(1e7, 10, 1e5))) {
  shape <- shrunk(sizes[1:2])
  count <- min(sizes[3], shape[1])
  operands <- list(X = drawn(shape), g = recycled(sample(rep_len(seq_len(count), shape[1]))))
  case(
    rowsum(X, g),
    operands,
    2,
    sprintf("group_sums(X, g, %d)", count),
    note = paste(count, "groups")
  )
}

for (cols in c(3, 50)) {
  shape <- c(shrunk(50000), cols)
  operands <- list(X = distinct(shape), Y = distinct(shape))
  case(nearest(X, Y, 10)$distance, operands, 2, "neighbours(X, Y, 10)", name = "nearest(X, Y, 10)")
}

count <- ceiling(1e8 / shrink^2)
attempt(label("gpuRnorm(n)", count), 1, {
  set.seed(1)
  ours <- gpuRnorm(count)
  set.seed(1)
  check_agreement(max(abs(ours - rnorm(count))), 0)
  record(label("gpuRnorm(n)", count), seconds(function() queue(gpuRnorm(count))), "limit", 0.01, 1)
})

report()
