#' See what ran where
#'
#' Evaluates `expr`, computes its value if that is on the device, and prints what it took. The
#' package's own checks of programs and results are not counted. A profile waits for each program to
#' be built, so it shows the kernels that a loop settles on.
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
#' \item{`bytes_copied`}{Bytes of ordinary vectors that were copied privately; see [gpuMatrix()].}
#' \item{`fallbacks`}{Tasks that ran elsewhere than on the chosen device, calls that went to base
#'   R, and reads by other code.}
#' \item{`host`}{A data frame of those: the `call`, the `reason`, how many `times`, and the `bytes`
#'   and `seconds` that they took.}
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
  set_profiling(TRUE)
  on.exit(set_profiling(FALSE))
  value <- expr
  synchronize(value)
  after <- native(rust_profile())

  kernels <- added_rows(before$kernels, after$kernels)
  counts <- c(list(launches = sum(kernels$launches)), Map(`-`, after$counts, before$counts))
  tables <- list(kernels = kernels, host = added_rows(before$host, after$host))
  profile <- structure(c(counts, tables, list(value = value)), class = "gpuProfile")
  if (!quiet) {
    print(profile)
  }
  invisible(profile)
}

set_profiling <- function(on) {
  profiling$depth <- profiling$depth + if (on) 1 else -1
  profiling$readers <- character()
  native(rust_set_profiling(profiling$depth > 0))
}

# The difference of two tables of running totals, whose first two columns name a row and whose third
# counts; the longest first.
added_rows <- function(before, after) {
  key <- function(table) paste(table[[1]], table[[2]])
  rows <- as.data.frame(after)
  earlier <- match(key(before), key(rows))
  for (column in names(rows)[-(1:2)]) {
    rows[[column]][earlier] <- rows[[column]][earlier] - before[[column]]
  }
  rows <- rows[rows[[3]] > 0, ]
  `rownames<-`(rows[order(-rows$seconds), ], NULL)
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
  show_table <- function(table) {
    if (nrow(table) > 0) {
      table$ms <- round(1e3 * table$seconds, 3)
      print(table[names(table) != "seconds"], row.names = FALSE, right = FALSE)
    }
  }
  show_table(x$kernels)
  if (nrow(x$host) > 0) {
    cat("On the host:\n")
    show_table(replace(x$host, "bytes", format_bytes(x$host$bytes)))
  }
  invisible(x)
}

#' Memory in use
#'
#' There is no need to call [gc()]. A loop reuses the memory of its earlier values, and one of those
#' that is wanted after all is computed again, with the same bits. The package also collects garbage
#' as memory fills, and moves the least recently used values to the host when a device's budget is
#' spent. The option `oclmatrix.memory` lowers that budget.
#'
#' Memory that has been freed is kept for reuse for a second, and then goes back to the device.
#'
#' @param x A table from `gpuMemory()`.
#' @param ... Ignored.
#' @return A data frame with a row for each device in use and one for the host. It has the `device`
#'   and, in bytes:
#' \describe{
#' \item{`used`}{What live values take.}
#' \item{`budget`}{What they may take. The host's budget is that use plus what is free.}
#' \item{`held`}{What the package has taken from the device, with the memory that it keeps for
#'   reuse. The driver's own needs come on top.}
#' \item{`peak`}{The most that has been held, since the device's worker started.}
#' }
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
