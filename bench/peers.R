# Times a case beside its peers in Python, which peers.py runs; harness.R reads this file.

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
