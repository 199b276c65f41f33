# The first run of the small analyses of jobs.R in a new process, beyond twice a later run. It goes
# from R's data in to results out, and includes the driver's start. The caches, the driver's too,
# are empty; or they hold what all the other analyses have left there; or what this one has.
#
#   Rscript bench/first.R [pattern of the cases to run]

source("bench/harness.R")
source("bench/jobs.R")

runs <- function(expr, operands, background) {
  options(oclmatrix.fallback = "warn", oclmatrix.background = background)
  work <- work_of(expr, operands, in_to_out = TRUE)
  start <- now()
  first <- work()
  spent <- now() - start
  # This waits for all programs.
  if (!identical(first, gpuProfile(work(), quiet = TRUE)$value)) {
    stop("the first run has other bits")
  }
  spent - 2 * seconds(work)
}

excess <- function(job, cache, background = NULL) {
  size <- shrunk(job$sizes[[1]])
  arguments <- list(job$run, job$data(size[1], size[2]), background)
  in_new_process(runs, arguments, c(R_USER_CACHE_DIR = cache, CUDA_CACHE_PATH = cache))
}

jobs <- jobs[is_wanted(names(jobs))]
caches <- vapply(jobs, function(job) tempfile(), "")
table <- data.frame(empty = mapply(excess, jobs, caches))
table$`after the others` <- vapply(names(jobs), FUN.VALUE = 0, function(name) {
  cache <- tempfile()
  dir.create(cache, mode = "0700")
  for (other in caches[names(jobs) != name]) {
    file.copy(list.files(other, full.names = TRUE), cache, recursive = TRUE)
  }
  excess(jobs[[name]], cache)
})
table$`after itself` <- mapply(excess, jobs, caches)
table$`empty, without builders` <- vapply(jobs, function(job) excess(job, tempfile(), FALSE), 0)
cat("Seconds, on ", hardware(), "\n", sep = "")
print(round(table, 2))
