# What history, checks and collections cost a long loop, on the device in use:
#
#   Rscript bench/upkeep.R

source("bench/harness.R")

share <- function(name, part, whole) {
  cat(sprintf("%s: %.1f%% of %.1f s\n", name, 100 * part / whole, whole))
}

# History is cut by a download every 4096 steps; the time of those is its cost.
P <- gpuMatrix(diag(100)[c(2:100, 1), ])
A <- synchronize(P %*% random(100, 100))
checkpoint <- seconds(function() as.matrix(P %*% A))
start <- now()
for (turn in 1:2e5) {
  A <- P %*% A
}
synchronize(A)
share("history in 200000 products of 100 x 100", checkpoint * 2e5 / 4096, now() - start)

for (bytes in c(2^28, gpuMemory()$budget[1])) {
  options(oclmatrix.memory = bytes)
  side <- min(4096, round(sqrt(bytes / 8 / 32)))
  B <- gpuMatrix(random(side, side))
  before <- gc.time()[3]
  start <- now()
  for (turn in seq_len(100 * bytes / (8 * side^2))) {
    C <- queue(B + turn)
  }
  synchronize()
  share(
    sprintf("collection in 100 budgets of %.1f GiB", bytes / 2^30),
    gc.time()[3] - before,
    now() - start
  )
}
