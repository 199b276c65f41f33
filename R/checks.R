# What R CMD check asks for.

# R CMD check, of this package or another, allows two threads and no file outside its own folders.
keep_to_the_rules_of_checks <- function() {
  settings <- list(
    R_USER_CACHE_DIR = tempdir(),
    XDG_CACHE_HOME = tempdir(),
    CUDA_CACHE_PATH = file.path(tempdir(), "cuda"),
    POCL_MAX_PTHREAD_COUNT = "2"
  )
  for (name in names(settings)[!nzchar(Sys.getenv(names(settings)))]) {
    do.call(Sys.setenv, settings[name])
  }
}

# It takes max.col(), qr.solve() and their kin for faulty S3 methods, unless others are registered
# under those names, and max.col() has `...`. These only hand the call on.
#' @rawNamespace S3method(max, col, next_max)
next_max <- function(..., na.rm = FALSE) NextMethod()

#' @evalNamespace sprintf("S3method(qr, %s, next_qr)", qr_lookalikes)
next_qr <- function(x, ...) NextMethod()
qr_lookalikes <- c("coef", "fitted", "Q", "qty", "qy", "R", "resid", "solve")
