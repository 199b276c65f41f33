# Checks a case against its peers, times both sides in the same run, and prints a table.
#
# Both sides build the same operands on the device, so the very results that are timed can be
# compared. A case that fails is recorded with its message, and the script goes on.
#
# BENCH_RESULTS names a file that collects the rows for report.R. BENCH_SHRINK=32 divides all sides
# by 32, which tries a script on a CPU.

library(oclmatrix)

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

# Rows ---------------------------------------------------------------------------------------------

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

# Peers in Python ----------------------------------------------------------------------------------

python <- new.env()

start_python <- function() {
  path <- tempfile()
  system2("mkfifo", path)
  # Libraries print to the standard output, so the answers have a descriptor of their own.
  python$questions <- pipe(paste("exec python3 bench/peers.py 3>", shQuote(path)), "w")
  python$answers <- fifo(path, "r", blocking = TRUE)
  # The first large product times its kernels, which it must do before the peers use the card.
  if (has_gpu()) {
    for (type in c("double", "float")) {
      or_error(synchronize(work_of(quote(A %*% A), list(A = drawn(c(8192, 8192), type = type)))()))
    }
  }
}

to_json <- function(x) {
  if (!is.list(x)) {
    return(switch(
      typeof(x),
      character = encodeString(x, quote = "\""),
      logical = tolower(x),
      sprintf("%.0f", x)
    ))
  }
  items <- vapply(x, to_json, "")
  if (is.null(names(x))) {
    paste0("[", toString(items), "]")
  } else {
    paste0("{", toString(paste0("\"", names(x), "\": ", items)), "}")
  }
}

# Sends the fields of a Request in peers.py. If Python has ended, hear() says so.
tell <- function(request) {
  if (is.null(python$answers)) {
    start_python()
  }
  line <- to_json(c(request, gpu = has_gpu()))
  or_error({
    writeLines(line, python$questions)
    flush(python$questions)
  })
}

hear <- function() {
  answer <- if (!is.null(python$answers)) readLines(python$answers, 1)
  if (length(answer) == 0) {
    eapply(python, function(connection) or_error(suppressWarnings(close(connection))))
    rm(list = ls(python), envir = python)
    stop("Python crashed or took too long")
  }
  if (startsWith(answer, "!")) {
    stop(substring(answer, 2))
  }
  as.double(strsplit(answer, " ")[[1]])
}

ask <- function(request) {
  tell(request)
  hear()
}

# Writes the operands' values for Python to read.
exported <- function(operands) {
  unname(Map(names(operands), operands, f = function(name, operand) {
    file <- tempfile()
    writeBin(as.double(operand$values), file)
    c(list(name = name, file = file, shape = as.list(operand$shape)), operand[c("type", "gram")])
  }))
}

# The time that PyTorch's copy takes to move as many bytes, from one timing of a gibibyte.
copy_seconds <- function(bytes) {
  if (is.null(python$rate)) {
    A <- drawn(shrunk(c(2^14, 2^13)))
    copy <- list(library = "torch", code = "B.copy_(A)", operands = exported(list(A = A, B = A)))
    python$rate <- 16 * prod(A$shape) / ask(c(copy, repeats = 10))
  }
  bytes / python$rate
}

# A case in Python: expressions in the operands and in the names of with_torch.py and with_jax.py,
# where `xp` is the library. The peers are row-major. Where the order in memory is what matters,
# `transposed` gives them our bytes, which they see as the transpose, and expects the same back.
twins <- function(torch, jax = torch, jit = TRUE, transposed = FALSE) {
  list(
    PyTorch = list(library = "torch", code = torch, transposed = transposed),
    JAX = list(library = "jax", code = jax, transposed = transposed, jit = jit)
  )
}

# For a case that is timed beside a copy, PyTorch's `code` only gives the right result.
copy_twin <- function(code) {
  list(copy = twins(code)$PyTorch)
}

clblast_twin <- list(CLBlast = list(library = "clblast", code = "A @ B"))

# Checks and times our side, while the peers that have been told to check theirs compile.
time_ours <- function(expr, operands, peers, repeats, view, in_to_out) {
  prepared <- or_error({
    work <- work_of(expr, operands, in_to_out)
    result <- work()
    seen <- view$ours(result)
    fingerprint(seen)
  })
  theirs <- lapply(peers, function(peer) or_error(hear()))
  list(
    fingerprint = value_of(prepared),
    theirs = theirs,
    is_exact = !is.double(seen),
    is_downloaded = !is.object(result) && is.atomic(result),
    seconds = seconds(work, repeats)
  )
}

# Times `expr` beside the fastest of `peers`. The floor is a copy that moves `bytes`.
versus <- function(
  name,
  expr,
  operands,
  peers,
  target,
  repeats = 1,
  view = view_by(),
  tolerance = if (operands[[1]]$type == "float") 1e-4 else 1e-7,
  bytes = NA,
  in_to_out = FALSE
) {
  attempt(name, target, {
    operands <- operands[intersect(all.vars(expr), names(operands))]
    floor <- if (!is.na(bytes)) copy_seconds(bytes)
    if (in_to_out) {
      peers$`PyTorch, pinned` <- c(peers$PyTorch, pinned = TRUE)
    }
    shared <- list(operands = exported(operands), view = view$theirs, upload = in_to_out)
    requests <- lapply(peers, c, shared)
    lapply(requests, tell)
    ours <- or_error(time_ours(expr, operands, peers, repeats, view, in_to_out))
    release_buffers()
    ours <- value_of(ours)

    timing <- list(repeats = repeats, download = ours$is_downloaded)
    outcomes <- Map(names(peers), requests, ours$theirs, f = function(peer, request, theirs) {
      or_error(list(
        error = discrepancy(ours$fingerprint, value_of(theirs)),
        seconds = if (peer == "copy") floor else ask(c(request, timing))
      ))
    })
    unlink(vapply(shared$operands, `[[`, "", "file"))
    tolerance <- if (ours$is_exact) 1e-12 else tolerance
    record_fastest(name, ours$seconds, outcomes, target, tolerance, floor)
  })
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
