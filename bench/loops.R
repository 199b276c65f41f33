# What a loop costs beyond its kernels, in time and in memory. Each case runs in a new process.
#
#   Rscript bench/loops.R [pattern of the cases to run]

source("bench/harness.R")
source("bench/jobs.R")

# `measure` gives a vector of figures by name.
case <- function(name, measure, ...) {
  if (is_wanted(name)) {
    figures <- or_error(in_new_process(measure, list(...), c(BENCH_SHRINK = shrink)))
    is_error <- inherits(figures, "error")
    shown <- if (is_error) conditionMessage(figures) else paste(names(figures), signif(figures, 3))
    cat(name, ": ", toString(shown), "\n", sep = "")
  }
}

# The turns that follow the first three, in a process whose collections are slow.
loop <- function(turn, turns, budget = NULL) {
  heap <- list(paste0("cell", seq_len(5e6 / shrink)), as.list(seq_len(1e6 / shrink)))
  options(oclmatrix.memory = budget)
  side <- shrunk(4000)
  frame <- list2env(lapply(squares(side), on_device), parent = globalenv())
  run <- function(turns) {
    eval(bquote(for (turn in seq_len(.(turns))) .(turn)), frame)
    synchronize()
  }
  gpuProfile(run(3), quiet = TRUE)
  collecting <- gc.time()[3]
  start <- now()
  run(turns)
  spent <- now() - start
  collecting <- gc.time()[3] - collecting
  kernels <- sum(gpuProfile(run(20), quiet = TRUE)$kernels$seconds) / 20
  c(
    `ms a turn` = 1e3 * spent / turns,
    `over its kernels` = spent / turns / kernels,
    `% collecting` = 100 * collecting / spent,
    `GB at most` = gpuMemory()$peak[1] / 1e9,
    `million strings` = length(heap[[1]]) / 1e6
  )
}

plain <- quote({
  B <- B * 0.5 + A
  sum(B)
})
wrapped <- quote({
  step <- function(state) tryCatch(list(B = state$B * 0.5 + A), error = stop)
  B <- step(list(B = B))$B
  lapply(list(B), function(x) sum(x))
})
for (turns in c(300, 3000, 30000)) {
  case(paste(turns, "turns"), loop, plain, turns)
}
case("3000 turns through lists and closures", loop, wrapped, 3000)
case("3000 turns in 6 GB", loop, plain, 3000, 6e9)
case("300 products that are thrown away", loop, quote(C <- A %*% B), 300)

growing <- function(longest) {
  x <- gpuVector(c(0, 0))
  for (length in seq(3, longest)) {
    x <- gpuVector(double(length)) + sum(x)
  }
  busy <- gpuMemory()
  Sys.sleep(1.5)
  c(`MB at most` = busy$peak[1], `MB when idle` = gpuMemory()$held[1]) / 1e6
}
case("growing vectors", growing, 33000 / shrink)

uploads <- function(turns, side) {
  for (turn in seq_len(turns)) {
    sum(gpuMatrix(matrix(turn + 0, side, side)))
  }
  peak <- gpuMemory()$peak[1]
  status <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
  c(`GB at most` = peak, `GB at most in R` = 1024 * as.double(gsub("\\D", "", status))) / 1e9
}
for (turns in c(100, 1000)) {
  case(paste(turns, "uploads of 8 MB"), uploads, turns, shrunk(1000))
  case(paste(30 * turns, "uploads of 80 KB"), uploads, 30 * turns, 100)
}

round_trip <- function(turns) {
  v <- gpuVector(rnorm(1000))
  gpuProfile(sum(v * v), quiet = TRUE)
  start <- now()
  for (turn in seq_len(turns)) {
    sum(v * v)
  }
  c(us = 1e6 * (now() - start) / turns)
}
for (turns in c(2000, 20000)) {
  case(paste(turns, "round trips of sum(v * v)"), round_trip, turns / shrink)
}

analysis <- function(expr, operands) {
  work <- work_of(expr, operands)
  profile <- function() sum(allowing_lapack(gpuProfile(work(), quiet = TRUE))$kernels$seconds)
  kernels <- min(replicate(3, profile()))
  spent <- allowing_lapack(seconds(work))
  c(ms = 1e3 * spent, `over its kernels` = spent / kernels)
}
for (name in c("conjugate gradients", "ridge")) {
  size <- shrunk(jobs[[name]]$sizes[[2]])
  case(label(name, size), analysis, jobs[[name]]$run, jobs[[name]]$data(size[1], size[2]))
}

# Base R's diag() takes milliseconds, in which the device has nothing to do.
size <- shrunk(jobs$ridge$sizes[[2]])
case(
  label("ridge", size, "with its diagonal matrices made beforehand"),
  function(analysis, job, size) {
    made <- lapply(10^(-2:2), diag, size[2])
    assign("diag", function(penalty, side) made[[round(log10(penalty)) + 3]], globalenv())
    analysis(job$run, job$data(size[1], size[2]))
  },
  analysis,
  jobs$ridge,
  size
)
