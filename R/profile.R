#' See what ran where
#'
#' Evaluates `expr`, computes its value if that is on the device, and prints what it took. The
#' package's own checks of programs and results are not counted.
#'
#' @param expr An expression.
#' @param quiet Whether to leave the printing out.
#' @param x A profile.
#' @param ... Ignored.
#' @return Invisibly, a list of class `gpuProfile`:
#' \describe{
#' \item{`launches`}{Kernels launched; a task on the host counts as one.}
#' \item{`builds`}{Programs built, from source or from the cache.}
#' \item{`bytes_up`, `bytes_down`}{Bytes copied to and from devices.}
#' \item{`fallbacks`}{Tasks that ran elsewhere than on the chosen device.}
#' \item{`kernels`}{A data frame of `device`, `kernel`, `launches` and `seconds`.}
#' \item{`value`}{The value of `expr`.}
#' }
#' @examples
#' A <- gpuMatrix(rnorm(10000), 100, 100)
#' profile <- gpuProfile(t(A) %*% A)
#' profile$bytes_down
#' @export
gpuProfile <- function(expr, quiet = FALSE) {
  before <- native(rust_profile())
  native(rust_set_profiling(TRUE))
  on.exit(rust_set_profiling(FALSE))
  value <- synchronize(expr)
  after <- native(rust_profile())

  key <- function(kernels) paste(kernels$device, kernels$kernel)
  kernels <- as.data.frame(after$kernels)
  earlier <- match(key(before$kernels), key(kernels))
  for (column in c("launches", "seconds")) {
    kernels[[column]][earlier] <- kernels[[column]][earlier] - before$kernels[[column]]
  }
  kernels <- kernels[kernels$launches > 0, ]
  kernels <- kernels[order(-kernels$seconds), ]
  rownames(kernels) <- NULL

  counts <- c(list(launches = sum(kernels$launches)), Map(`-`, after$counts, before$counts))
  profile <- structure(c(counts, list(kernels = kernels, value = value)), class = "gpuProfile")
  if (!quiet) {
    print(profile)
  }
  invisible(profile)
}

#' @rdname gpuProfile
#' @export
print.gpuProfile <- function(x, ...) {
  cat(sprintf(
    "launches: %.0f   builds: %.0f   up: %s   down: %s   fallbacks: %.0f\n",
    x$launches,
    x$builds,
    format_bytes(x$bytes_up),
    format_bytes(x$bytes_down),
    x$fallbacks
  ))
  if (nrow(x$kernels) > 0) {
    table <- cbind(
      x$kernels[c("device", "kernel", "launches")],
      ms = round(1e3 * x$kernels$seconds, 3)
    )
    print(table, row.names = FALSE, right = FALSE)
  }
  invisible(x)
}

#' Memory in use
#'
#' There is no need to call [gc()]: the package collects garbage as memory fills, and moves the
#' least recently used values to the host when a device's budget is spent. The option
#' `oclmatrix.memory` lowers that budget.
#'
#' @param x A table from `gpuMemory()`.
#' @param ... Ignored.
#' @return A data frame with a row for each device in use and one for the host: `device`, and the
#'   bytes `used` by live values and the `budget`. The host's budget is that use plus what is free.
#' @examples
#' A <- gpuMatrix(0, 1000, 1000)
#' gpuMemory()
#' @export
gpuMemory <- function() {
  structure(as.data.frame(native(rust_memory())), class = c("gpuMemory", "data.frame"))
}

#' @rdname gpuMemory
#' @export
print.gpuMemory <- function(x, ...) {
  table <- as.data.frame(lapply(x, function(column) {
    if (is.numeric(column)) format_bytes(column) else column
  }))
  print(table, row.names = FALSE, right = FALSE)
  invisible(x)
}

format_bytes <- function(bytes) {
  one <- function(count) format(structure(count, class = "object_size"), "auto", standard = "IEC")
  vapply(bytes, one, "")
}
