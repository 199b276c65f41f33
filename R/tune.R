#' Tune products to the device
#'
#' A product is computed in tiles, and which tile is fastest depends on the device. Without tuning,
#' the choice rests on the limits that the device declares. `gpuTune()` builds, checks and times
#' each tile that the device in use can run, and stores the outcome for later sessions. A tile that
#' crashes or gives a wrong answer is never used again. [gpuResetCache()] undoes it all, as does a
#' new driver or a new version of this package.
#'
#' The search runs in a process of its own, so it cannot harm any value. It is most useful on GPUs
#' that are not NVIDIA's.
#'
#' @param seconds No further tile is tried after this long; the most important come first.
#' @param quiet Whether to hide the progress bar.
#' @return Invisibly, a data frame of each `kernel` that was tried, its `gflops`, and any `problem`.
#'   It has no rows on the host.
#' @examples
#' gpuTune(seconds = 1)
#' @export
gpuTune <- function(seconds = 50, quiet = FALSE) {
  deadline <- Sys.time() + check_count(seconds, "seconds")
  on.exit(native(rust_close_sandbox()))
  kernels <- native(rust_tunable_kernels())
  outcomes <- list()
  bar <- if (!isTRUE(quiet) && length(kernels) > 0) {
    utils::txtProgressBar(max = length(kernels), style = 3, file = stderr())
  }
  while (length(outcomes) < length(kernels) && Sys.time() < deadline) {
    outcomes <- c(outcomes, native(rust_measure(length(outcomes))))
    if (!is.null(bar)) utils::setTxtProgressBar(bar, length(outcomes))
  }
  if (!is.null(bar)) {
    close(bar)
  }
  invisible(data.frame(
    kernel = as.character(kernels[seq_along(outcomes)]),
    gflops = vapply(outcomes, function(x) if (is.numeric(x)) x / 1e9 else NA_real_, 0),
    problem = vapply(outcomes, function(x) if (is.numeric(x)) NA_character_ else x, "")
  ))
}
