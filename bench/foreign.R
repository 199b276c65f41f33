# Gives device values to every function of base, stats and utils that takes numbers, and lists the
# calls that get another result than with ordinary ones, or become over a hundred times slower.
#
#   Rscript bench/foreign.R [pattern of the functions to try]

library(oclmatrix)
grDevices::pdf(NULL)
setwd(tempdir())

# These act on the process, on files or on the network, or tell of an object's own representation.
left_out <- paste(
  "^(q|quit|browser|readline|menu|select.list|scan|sink|edit|fix|de|page|recover|debugger|Recall)$",
  "^(Sys|sys|file|dir|gc|mem|Rprof|rc|env|dyn|set|un?trace|trace|un?debug|lock|R)([._A-Z]|$|tort)",
  "ocket|url|URL|nsl|download|ackage|mirror|contrib|Search|help|demo|example|vignette|post",
  "[.]report|system|unlink|save|dump|write|dput|history|attach|library|require|options|warn",
  "Connection|Callback|class|Class|S4|attr|^is$|inherits|serial|identical|object.size|^print",
  "^(is.object|is.vector|str)$",
  "^(proc.time|date|timestamp|tempfile|repeat|while|function|return|on.exit|txtProgressBar|cat)$",
  "^(data.?entry|emacs|pico|vi|xedit|xemacs|View|tracemem|retracemem|capture.output|hashtab)$",
  sep = "|"
)
pattern <- c(commandArgs(TRUE), "")[1]

set.seed(1)
ordinary <- list(
  V = round(runif(20000, 1, 9), 3),
  W = round(runif(20000), 3),
  L = runif(20000) > 0.5,
  A = matrix(round(runif(20000, 1, 9), 3), 2000),
  S = crossprod(matrix(runif(3600), 60)),
  Few = c(3, 1, 2),
  groups = sample(5000, 20000, TRUE)
)
moved <- function() {
  move <- function(x) if (is.matrix(x)) gpuMatrix(x) else gpuVector(x)
  c(lapply(ordinary[names(ordinary) != "groups"], move), ordinary["groups"])
}
argument_lists <- alist(
  f(V),
  f(L),
  f(A),
  f(S),
  f(Few),
  f(V, W),
  f(V, groups),
  f(V, 2),
  f(A, 1),
  f(A, 2),
  f(S, S),
  f(V, Few),
  f(V, sqrt),
  f(sqrt, V),
  f(A, 1, sum),
  f(V, groups, sum),
  f(V ~ W)
)

without_device_values <- function(x) {
  if (is.list(x)) {
    x <- `attributes<-`(lapply(unclass(x), without_device_values), attributes(x))
  }
  if (!is.atomic(x) && !is.list(x)) {
    return(typeof(x))
  }
  x <- oclmatrix:::ordinary(x)
  if (isS4(x)) asS4(x, FALSE, FALSE) else x
}

attempt <- function(call, data, limit) {
  set.seed(2)
  start <- Sys.time()
  on.exit(setTimeLimit())
  setTimeLimit(elapsed = limit)
  value <- tryCatch(suppressMessages(suppressWarnings(eval(call, data))), error = identity)
  setTimeLimit()
  list(value = value, seconds = as.double(Sys.time() - start, "secs"))
}

# A line about the call, or NULL if all is well.
judge <- function(call) {
  expected <- attempt(call, ordinary, 0.5)
  if (inherits(expected$value, "error") || utils::object.size(expected$value) > 5e7) {
    return(NULL)
  }
  found <- attempt(call, moved(), 5)
  verdict <- if (inherits(found$value, "error")) {
    paste("error:", conditionMessage(found$value))
  } else if (found$seconds > max(0.1, 100 * expected$seconds)) {
    sprintf("slow: %.2g s for %.2g s", found$seconds, expected$seconds)
  } else {
    values <- lapply(list(expected$value, found$value), without_device_values)
    same <- tryCatch(all.equal(values[[1]], values[[2]]), error = conditionMessage)
    if (!isTRUE(same)) paste("differs:", same[1])
  }
  if (!is.null(verdict)) substr(paste(deparse(call), verdict), 1, 200)
}

# Compiled code heeds no time limit, so each function has a process of its own.
judge_function <- function(package, name) {
  job <- parallel::mcparallel(silent = TRUE, {
    head <- call("::", as.name(package), as.name(name))
    unlist(lapply(argument_lists, function(call) judge(`[[<-`(call, 1, head))))
  })
  lines <- parallel::mccollect(job, wait = FALSE, timeout = 40)
  if (is.null(lines)) {
    tools::pskill(job$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(job))
    lines <- paste0(package, "::", name, " takes too long to be judged")
  }
  writeLines(as.character(unlist(lines)))
}

for (package in c("base", "stats", "utils")) {
  names <- grep(pattern, sort(getNamespaceExports(package)), value = TRUE)
  for (name in names[!grepl(left_out, names) & !startsWith(names, ".")]) {
    if (is.function(getExportedValue(package, name))) judge_function(package, name)
  }
}
