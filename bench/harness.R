# Times a case from R and its peer in the same run, and prints a table.
#
# A timed region ends when the result exists. After a warm-up, the median of three to nine rounds is
# taken. A case under a millisecond is queued `repeats` times and waited for once, on both sides.

library(oclmatrix)
options(oclmatrix.fallback = "error")

bench_script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
wanted <- c(commandArgs(TRUE), "")[1]
results <- list()

# The peer starts up while the first case is prepared.
answers <- tempfile()
system2("mkfifo", answers)
questions <- pipe(paste("python3 bench/peers.py >", answers), "w")
answers <- fifo(answers, "r", blocking = TRUE)

peer <- function(setup, expression, repeats) {
  writeLines(
    gsub("\n", "\\n", paste(repeats, setup, expression, sep = "\t"), fixed = TRUE),
    questions
  )
  flush(questions)
  suppressWarnings(as.double(readLines(answers, 1)))[1]
}

now <- function() {
  as.double(Sys.time())
}

seconds <- function(work, repeats = 1, finish = TRUE) {
  # Warming up builds the programs, and lets the pool of buffers grow to its steady size.
  work()
  start <- now()
  while (repeats > 1 && now() - start < 0.1) {
    synchronize(
      for (turn in seq_len(repeats)) {
        work()
      }
    )
  }
  times <- double()
  while (length(times) < 10 && (length(times) < 4 || sum(times[-1]) * repeats < 0.5)) {
    start <- now()
    for (turn in seq_len(repeats)) {
      work()
    }
    if (finish) {
      synchronize()
    }
    times <- c(times, (now() - start) / repeats)
    synchronize()
  }
  stats::median(times[-1])
}

# Elementwise work waits until it is needed; this sends it to the device without waiting for it.
queue <- function(x) {
  synchronize(x, wait = FALSE)
}

# Normal draws; beyond a few million they repeat, with a period that no shape here divides.
random <- function(rows, cols) {
  x <- rep_len(rnorm(min(rows * cols, 4000037)), rows * cols)
  dim(x) <- c(rows, cols)
  x
}

# Draws from -1 to 1, made on the device, where a billion of them take no time.
random_on_device <- function(rows, cols, type = "double") {
  waves <- outer(gpuVector(runif(rows, 1, 100)), gpuVector(runif(cols, 1, 100)))
  synchronize(as.gpuMatrix((waves * 1e6) %% 2 - 1, type))
}

dtype <- function(type) c(double = "float64", float = "float32")[[type]]

is_wanted <- function(name) {
  grepl(wanted, name)
}

hardware <- function() {
  device <- if (currentDevice()$device_type == "gpu") currentDevice()$device else "a CPU"
  paste(device, "with", parallel::detectCores(), "host cores")
}

# `target` is the least that the peer's time over ours should be. If BENCH_RESULTS names a file,
# the row is also added to it, for report.R.
record <- function(name, ours, peer_name, theirs, target, floor = NA) {
  row <- data.frame(
    case = name,
    ms = signif(1e3 * ours, 3),
    peer = peer_name,
    peer_ms = signif(1e3 * theirs, 3),
    speed = round(theirs / ours, 2),
    target = target,
    floor_ms = signif(1e3 * floor, 3)
  )
  message(paste(row, collapse = "  "))
  results[[length(results) + 1]] <<- row
  file <- Sys.getenv("BENCH_RESULTS")
  if (nzchar(file)) {
    row <- cbind(row, hardware = hardware(), script = sub("[.]R$", "", basename(bench_script)))
    utils::write.table(
      row,
      file,
      file.exists(file),
      sep = ",",
      qmethod = "double",
      row.names = FALSE,
      col.names = !file.exists(file)
    )
  }
}

# Times `expr` beside PyTorch's `twin`, a set-up and an expression; `check` judges our result.
versus <- function(name, expr, twin, target, check, repeats = 1, peer_name = "PyTorch") {
  if (!is_wanted(name)) {
    return(invisible())
  }
  work <- eval.parent(bquote(function() .(substitute(expr))))
  stopifnot(isTRUE(check(work())))
  record(name, seconds(work, repeats), peer_name, peer(twin[1], twin[2], repeats), target)
}

report <- function() {
  table <- do.call(rbind, results)
  table$met <- ifelse(table$speed >= table$target, "yes", "NO")
  cat("\n", hardware(), ", ", R.version.string, "\n\n", sep = "")
  print(table, row.names = FALSE, right = FALSE, width = 200)
}
