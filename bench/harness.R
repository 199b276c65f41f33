# Checks a case against its peers, times both sides in the same run, and prints a table.
#
# Both sides build the same operands on the device, so the very results that are timed can be
# compared. A case that fails is recorded with its message, and the script goes on.
#
# BENCH_RESULTS names a file that collects the rows for report.R. BENCH_SHRINK=32 divides all sides
# by 32, which tries a script on a CPU.

library(oclmatrix)
source("bench/rows.R")
source("bench/peers.R")

shrink <- as.double(Sys.getenv("BENCH_SHRINK", "1"))
# Shrunk cases are small enough to go to R's LAPACK.
options(oclmatrix.fallback = if (shrink == 1) "error" else "warn")

bench_script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
wanted <- c(commandArgs(TRUE), "")[1]
results <- list()

is_wanted <- function(name) {
  grepl(wanted, name)
}

shrunk <- function(sides) {
  pmax(pmin(sides, 16), ceiling(sides / shrink))
}

label <- function(name, shape, ...) {
  toString(c(name, paste(sprintf("%.0f", shape), collapse = " x "), ...))
}

with_options <- function(settings, code) {
  before <- options(settings)
  on.exit(options(before))
  code
}

# Small factorizations are meant to go to R's LAPACK.
allowing_lapack <- function(code) {
  with_options(list(oclmatrix.fallback = "warn"), code)
}

has_gpu <- function() {
  currentDevice()$device_type == "gpu"
}

# Timing -------------------------------------------------------------------------------------------

now <- function() {
  as.double(Sys.time())
}

# The median of up to nine rounds, after one that is dropped; peers.py counts rounds in the same
# way. A case under a millisecond is queued `repeats` times and waited for once.
seconds <- function(work, repeats = 1, finish = TRUE) {
  one_round <- function() {
    on.exit(synchronize())
    start <- now()
    for (turn in seq_len(repeats)) {
      work()
    }
    if (finish) {
      synchronize()
    }
    now() - start
  }
  # Warming up builds the programs, and lets the pool of buffers grow to its steady size.
  with_options(list(oclmatrix.background = FALSE), one_round())
  start <- now()
  while (now() - start < 0.1) {
    one_round()
  }
  times <- double()
  while (length(times) < 10 && sum(times) < (if (length(times) < 4) 1 else 0.3)) {
    times <- c(times, one_round())
  }
  stats::median(if (length(times) > 1) times[-1] else times) / repeats
}

# Elementwise work waits until it is needed; this sends it to the device without waiting for it.
queue <- function(x) {
  synchronize(x, wait = FALSE)
}

# Operands -----------------------------------------------------------------------------------------

# Describes `values` recycled to a shape, which each side can build for itself in no time. With
# `gram`, that matrix X is replaced by the positive definite crossprod(X) + nrow(X) * I.
recycled <- function(values, shape = length(values), type = typeof(values), gram = FALSE) {
  list(values = values, shape = shape, type = type, gram = gram)
}

# Beyond a million the draws repeat. The period is a prime, so columns differ.
drawn <- function(shape, draw = rnorm, type = "double", gram = FALSE) {
  recycled(as.double(draw(min(prod(shape), 1000003))), shape, type, gram)
}

squares <- function(n, type = "double", draw = rnorm) {
  list(A = drawn(c(n, n), draw, type), B = drawn(c(n, n), draw, type))
}

in_memory <- function(operand) {
  x <- rep_len(operand$values, prod(operand$shape))
  if (length(operand$shape) == 2) {
    dim(x) <- operand$shape
  }
  if (operand$gram) crossprod(x) + diag(nrow(x), nrow(x)) else x
}

on_device <- function(operand) {
  x <- gpuVector(operand$values, type = operand$type)
  size <- prod(operand$shape)
  if (length(x) < size) {
    x <- outer(x, double(ceiling(size / length(x))), "+")[seq_len(size)]
  }
  if (length(operand$shape) == 2) {
    dim(x) <- operand$shape
  }
  if (operand$gram) {
    x <- crossprod(x) + nrow(x) * identity_matrix(nrow(x), operand$type)
  }
  synchronize(x)
}

random <- function(rows, cols) {
  in_memory(drawn(c(rows, cols)))
}

# A function that evaluates `expr`: on the device, or from ordinary matrices to an ordinary matrix.
work_of <- function(expr, operands, in_to_out = FALSE) {
  data <- lapply(operands, if (in_to_out) in_memory else on_device)
  if (in_to_out) {
    function() as.matrix(eval(expr, lapply(data, gpuMatrix), globalenv()))
  } else {
    function() queue(eval(expr, data, globalenv()))
  }
}

# The package keeps spare buffers up to its budget, which would leave the peers too little memory.
release_buffers <- function() {
  if (sum(gpuMemory()$used) > 2^32) {
    gc()
  }
  with_options(list(oclmatrix.memory = 2^33), synchronize(gpuVector(1:2)))
}

# Checks -------------------------------------------------------------------------------------------

# What is compared of a result that is not a unique matrix: an R function, and Python code in `x`.
view_by <- function(ours = identity, theirs = "x") {
  list(ours = ours, theirs = theirs)
}
eigen_view <- view_by(
  function(e) e$vectors %*% (e$values * t(e$vectors)),
  "x[1] * x[0] @ x[1].T"
)
scores_view <- view_by(function(pca) colSums(pca$x^2), "(x**2).sum(0)")

# The length, the mean size of all elements, and 256 scattered ones, as in peers.py.
fingerprint <- function(x) {
  c(length(x), mean(abs(x)), as.matrix(x[(0:255 * 2654435761) %% length(x) + 1]))
}

# The largest relative difference between the parts of two fingerprints.
discrepancy <- function(ours, theirs) {
  relative <- function(part) {
    gaps <- ifelse(ours[part] == theirs[part], 0, ours[part] - theirs[part])
    sqrt(sum(gaps^2) / max(sum(theirs[part]^2), .Machine$double.xmin))
  }
  if (ours[1] == theirs[1]) max(relative(2), relative(-(1:2))) else Inf
}

check_agreement <- function(error, tolerance = 1e-7) {
  if (!isTRUE(error <= tolerance)) {
    stop("the results differ by ", signif(error, 2))
  }
}

# New R processes ----------------------------------------------------------------------------------

# Calls `fun` in a process that has read this file, with the environment variables `env`.
in_new_process <- function(fun, arguments, env) {
  file <- tempfile()
  on.exit(unlink(file))
  environment(fun) <- globalenv()
  saveRDS(list(fun, arguments), file, compress = FALSE)
  code <- "source('bench/harness.R'); file <- commandArgs(TRUE); job <- readRDS(file)
           saveRDS(or_error(do.call(job[[1]], job[[2]], TRUE)), file, compress = FALSE)"
  status <- system2(
    file.path(R.home("bin"), "Rscript"),
    shQuote(c("-e", code, file)),
    env = paste0(names(env), "=", shQuote(env)),
    timeout = 60
  )
  if (status != 0) {
    stop("a new R process ended with status ", status)
  }
  value_of(readRDS(file))
}

# The seconds from ordinary matrices to an ordinary result, in a process that has yet to open the
# device.
first_run <- function(expr, operands, env) {
  run <- function(expr, operands) {
    work <- work_of(expr, operands, in_to_out = TRUE)
    start <- now()
    result <- work()
    list(seconds = now() - start, fingerprint = fingerprint(result))
  }
  first <- in_new_process(run, list(expr, operands), env)
  check_agreement(discrepancy(first$fingerprint, fingerprint(work_of(expr, operands)())))
  first$seconds
}

# Times `expr` beside base R, on the better of one thread and all. OpenBLAS's threads wait for each
# other by spinning, so its LU takes many times as long if one of them lacks a core, as may happen
# on a virtual machine. It reads their number only when it is loaded.
versus_base <- function(name, expr, operands, target, view = view_by(), in_to_out = FALSE) {
  in_base <- function(expr, operands) {
    data <- lapply(operands, in_memory)
    result <- NULL
    list(seconds = seconds(function() result <<- eval(expr, data)), result = result)
  }
  attempt(
    name,
    target,
    allowing_lapack({
      operands <- operands[intersect(all.vars(expr), names(operands))]
      ours <- time_ours(expr, operands, list(), 1, view, in_to_out)
      threads <- c(`base R, one thread` = 1, `base R, all threads` = parallel::detectCores())
      outcomes <- lapply(threads, function(count) {
        or_error({
          base <- in_new_process(in_base, list(expr, operands), c(OPENBLAS_NUM_THREADS = count))
          error <- discrepancy(ours$fingerprint, fingerprint(view$ours(base$result)))
          list(seconds = base$seconds, error = error)
        })
      })
      record_fastest(name, ours$seconds, outcomes, target, 1e-7)
    })
  )
}
