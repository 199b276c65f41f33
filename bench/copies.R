# What it costs that no write by compiled code can leave a value stale:
#
#   Rscript bench/copies.R [pattern of the cases to run]

source("bench/harness.R")

# The median time to make a value of a new matrix, which has a name or is a temporary.
upload_seconds <- function(side, is_named) {
  once <- function(turn) {
    x <- matrix(turn + 0.5, side, side)
    let_go <- function() {
      on.exit(x <<- NULL)
      x
    }
    start <- now()
    profile <- gpuProfile(if (is_named) gpuMatrix(x) else gpuMatrix(let_go()), quiet = TRUE)
    stopifnot((profile$bytes_copied > 0) == is_named)
    now() - start
  }
  stats::median(vapply(0:9, once, 0)[-1])
}

for (side in shrunk(c(1024, 4096, 12288))) {
  name <- label("gpuMatrix(x)", c(side, side))
  attempt(name, NA, {
    record(name, upload_seconds(side, TRUE), "a temporary", upload_seconds(side, FALSE), NA)
  })

  name <- label("sum(A) after readRDS()", c(side, side))
  attempt(name, NA, {
    loaded <- unserialize(serialize(gpuMatrix(random(side, side)), NULL))
    fresh <- gpuMatrix(loaded)
    times <- vapply(list(loaded, fresh), function(A) seconds(function() sum(A)), 0)
    record(name, times[1], "after gpuMatrix(A)", times[2], NA)
  })
}

report()
