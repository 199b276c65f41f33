# Times a case from R and its peer in the same run, and prints a table.
#
# A timed region ends when the result exists. After a warm-up, the median of three to nine rounds is
# taken. A case under a millisecond is queued `repeats` times and waited for once, on both sides.

library(oclmatrix)
options(oclmatrix.fallback = "error")

bench_folder <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
wanted <- c(commandArgs(TRUE), "")[1]
results <- list()

peer <- local({
  process <- NULL
  function(setup, expression, repeats) {
    if (is.null(process)) {
      answers <- tempfile()
      system2("mkfifo", answers)
      command <- paste("python3", shQuote(file.path(bench_folder, "peers.py")), ">", answers)
      process <<- list(
        questions = pipe(command, "w"),
        answers = fifo(answers, "r", blocking = TRUE)
      )
    }
    writeLines(
      gsub("\n", "\\n", paste(repeats, setup, expression, sep = "\t"), fixed = TRUE),
      process$questions
    )
    flush(process$questions)
    suppressWarnings(as.double(readLines(process$answers, 1)))[1]
  }
})

now <- function() {
  as.double(Sys.time())
}

seconds <- function(work, repeats = 1, finish = TRUE) {
  # Warming up builds the programs, and lets the pool of buffers grow to its steady size.
  work()
  start <- now()
  while (repeats > 1 && now() - start < 0.3) {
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

is_wanted <- function(name) {
  grepl(wanted, name)
}

# `target` is the least that the peer's time over ours should be.
record <- function(name, ours, peer_name, theirs, target) {
  row <- data.frame(
    case = name,
    ms = signif(1e3 * ours, 3),
    peer = peer_name,
    peer_ms = signif(1e3 * theirs, 3),
    speed = round(theirs / ours, 2),
    target = target
  )
  message(paste(row, collapse = "  "))
  results[[length(results) + 1]] <<- row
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

# Checks a product through one random vector, which any wrong element would spoil.
is_product <- function(x, y, tolerance = 1e-11) {
  function(result) {
    probe <- rnorm(ncol(y))
    all.equal(as.matrix(result) %*% probe, x %*% (y %*% probe), tolerance = tolerance)
  }
}

report <- function() {
  table <- do.call(rbind, results)
  table$met <- ifelse(table$speed >= table$target, "yes", "NO")
  cat(
    "\n",
    currentDevice()$device,
    ", ",
    parallel::detectCores(),
    " cores, ",
    R.version.string,
    "\n\n",
    sep = ""
  )
  rows <- c(
    list(names(table), rep("---", ncol(table))),
    lapply(split(table, seq_len(nrow(table))), unlist)
  )
  for (row in rows) {
    cat("|", paste(row, collapse = " | "), "|\n")
  }
}
