# Records and prints the rows of a benchmark; harness.R reads this file.

hardware <- function() {
  device <- if (has_gpu()) currentDevice()$device else "a CPU"
  paste(device, "with", parallel::detectCores(), "host cores")
}

# The times that have columns of their own, whichever is the fastest.
time_columns <- c(
  PyTorch = "torch_ms",
  JAX = "jax_ms",
  `PyTorch, pinned` = "pinned_ms",
  `base R, one thread` = "one_thread_ms",
  `base R, all threads` = "all_threads_ms",
  copy = "floor_ms"
)

# `target` is the least that the peer's time over ours should be.
record <- function(name, ours, peer_name, theirs, target, times = NULL, error = NA, failure = "") {
  ms <- function(time) signif(1e3 * unname(time), 3)
  row <- data.frame(
    case = name,
    ms = ms(ours),
    peer = peer_name,
    peer_ms = ms(theirs),
    speed = signif(unname(theirs / ours), 3),
    target = target
  )
  row[time_columns] <- as.list(ms(c(times, none = NA)[names(time_columns)]))
  row$error <- signif(error, 2)
  row$failure <- gsub("\\s+", " ", failure)
  message(paste(row[1:6], collapse = "  "), if (nzchar(failure)) paste("  FAILED:", row$failure))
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

or_error <- function(code) {
  tryCatch(code, error = identity)
}

value_of <- function(outcome) {
  if (inherits(outcome, "error")) stop(outcome) else outcome
}

# Runs `code` if the case is wanted, and records any error as its row.
attempt <- function(name, target, code) {
  if (is_wanted(name)) {
    tryCatch(code, error = function(error) {
      record(name, NA, NA, NA, target, failure = conditionMessage(error))
    })
  }
  invisible()
}

# Records our time beside that of the fastest peer whose result agrees with ours. Each of `peers`
# is an error, or a list of its `seconds` and its result's `error`.
record_fastest <- function(name, ours, peers, target, tolerance, floor = NULL) {
  field <- function(key) vapply(peers, function(peer) c(peer[[key]], NA_real_)[1], 0)
  verdicts <- lapply(peers, function(peer) {
    or_error(check_agreement(value_of(peer)$error, tolerance))
  })
  failures <- vapply(Filter(Negate(is.null), verdicts), conditionMessage, "")
  times <- field("seconds")
  # Pinning takes time of its own, and R's data is in ordinary memory.
  best <- names(which.min(times[!names(times) %in% c(names(failures), "PyTorch, pinned")]))[1]
  record(
    name,
    ours,
    c(best, NA_character_)[1],
    c(times[best], NA)[1],
    target,
    c(times, copy = floor),
    max(0, stats::na.omit(field("error"))),
    paste(names(failures), failures, sep = ": ", collapse = "; ")
  )
}

report <- function() {
  table <- do.call(rbind, results)
  if (is.null(table)) {
    return(invisible())
  }
  table$met <- ifelse(table$speed >= table$target, "yes", "NO")
  shown <- table[names(table) != "failure" & colSums(!is.na(table)) > 0]
  cat("\n", hardware(), ", ", R.version.string, "\n\n", sep = "")
  print(format(shown, drop0trailing = TRUE), row.names = FALSE, right = FALSE, width = 200)
  failed <- table[nzchar(table$failure), ]
  cat("\n", sprintf("FAILED %s: %s\n", failed$case, failed$failure), sep = "")
}
