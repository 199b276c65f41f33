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

# It takes max.col() for a faulty S3 method, unless that has `...` and another is registered under
# its name. It would say the same of qr.solve() and its kin if any code here called qr().
#' @rawNamespace S3method(max, col, next_max)
next_max <- function(..., na.rm = FALSE) NextMethod()

# ts() has this variable of its own in a default, which our method shares.
utils::globalVariables("nseries")
