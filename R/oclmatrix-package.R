#' oclmatrix: GPU matrices on any OpenCL device
#'
#' [gpuMatrix()] makes a matrix that behaves as base R's does and computes on a device.
#' [listContexts()] shows the devices, [gpuProfile()] what ran where, and [gpuReport()] why.
#'
#' @section Options:
#' \describe{
#' \item{`oclmatrix.fallback`}{What happens to work that the chosen device cannot do: it runs on
#'   the next GPU or the host with one warning (`"warn"`, the default) or with none (`"quiet"`),
#'   or it is refused (`"error"`). `"error"` also refuses a call that has no kernel, such as
#'   `dist(A, "canberra")`, if it would hand base R more than 64 KiB. It never refuses
#'   `as.matrix()`, or another package's reading of a value. The environment variable
#'   `OCLMATRIX_FALLBACK` sets the default.}
#' \item{`oclmatrix.verify`}{`TRUE` has the host probe every result, instead of a sample of them.}
#' \item{`oclmatrix.timeout`}{The seconds that a driver may go without progress; 30 by default.}
#' \item{`oclmatrix.memory`}{The most bytes to use on a device; by default, four fifths of its
#'   memory.}
#' \item{`oclmatrix.threads`}{The threads that the host computes and copies with; by default, one
#'   for each core.}
#' \item{`oclmatrix.background`}{Whether new programs are built by other processes, while slower
#'   ones that give the same bits stand in. By default they are on a GPU, except within
#'   [gpuProfile()] and in forks. `FALSE` waits for each, as a benchmark should.}
#' \item{`oclmatrix.lapack_below`}{The size below which a factorization goes to R's LAPACK; see
#'   [solvers].}
#' \item{`oclmatrix.portable`}{`TRUE` switches off the kernels that are only for NVIDIA's cards.}
#' \item{`oclmatrix.split`}{`FALSE` keeps large products from being split for NVIDIA's tensor cores,
#'   and `"mma.sync"` or `"wgmma"` has them split in that form without a timing; see [products].}
#' }
#' The environment variable `OCLMATRIX_DEVICE` names the device to start on, as [setContext()] does.
#'
#' @section Conditions:
#' Errors inherit from `oclmatrix_error` and warnings from `oclmatrix_warning`.
#'
#' | Class | Cause |
#' |---|---|
#' | `oclmatrix_error_argument` | An argument or option has a value that makes no sense. |
#' | `oclmatrix_error_shape` | Shapes do not conform. |
#' | `oclmatrix_error_type` | Data is not numeric or logical, or a type is unknown. |
#' | `oclmatrix_error_value` | A matrix is singular, not positive definite or not finite. |
#' | `oclmatrix_error_device` | A device does not exist or cannot be used. |
#' | `oclmatrix_error_kernel` | A kernel of your own has failed; see [gpuKernel()]. |
#' | `oclmatrix_error_memory` | A result is too large for any memory at hand. |
#' | `oclmatrix_error_fallback` | Work would leave the device, and that is forbidden. |
#' | `oclmatrix_warning_fallback` | Work has left the device. |
#' | `oclmatrix_warning_value` | NaNs were produced, or the like; see [oclmatrix-differences]. |
#' | `oclmatrix_warning_restart` | A driver failed and was restarted. |
#'
#' A function that knows nothing of this package reads a value through R's own interface, where an
#' error can only be a plain one.
#'
#' @section Other packages:
#' Many functions of base R are not generic, so this package exports its own `colSums()`, `dist()`
#' and others. Attaching it changes no call that has no device value in it: such a call goes to the
#' function that it would have reached before, whichever package that belongs to. The exception is
#' gpuR, whose names this package takes over.
#'
#' A package that is attached later hides our functions with its own of the same name, as usual;
#' write `oclmatrix::` then. Matrix, BiocGenerics and MatrixGenerics work in either order.
#'
#' @import methods
#' @importFrom stats dnorm embed plogis pnorm sd toeplitz ts var
#' @importFrom stats ave IQR median p.adjust quantile
#' @importFrom stats dbeta dbinom dchisq df dgamma dlogis dpois dt
#' @importFrom stats pbeta pbinom pchisq pf pgamma ppois pt qlogis qnorm
#' @keywords internal
"_PACKAGE"

.onLoad <- function(libname, pkgname) {
  # A package that devtools has loaded from source has its worker in src/.
  folders <- c(paste(c("bin", .Platform$r_arch), collapse = "/"), "src")
  worker <- paste0("oclmatrix-worker", if (.Platform$OS.type == "windows") ".exe")
  workers <- file.path(getNamespaceInfo(pkgname, "path"), folders, worker)
  if (nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_"))) {
    keep_to_the_rules_of_checks()
  }
  add_first_steps(asNamespace(pkgname))
  mend_default_rcond()
  register_methods_by_shape()
  mend_methods_for_strays()
  meet_neighbours()
  addTaskCallback(end_top_level_call, name = "oclmatrix")
  rust_set_up(
    worker = path_bytes(workers[which.max(file.exists(workers))]),
    cache = path_bytes(cache_folder()),
    scratch = path_bytes(file.path(tempdir(), "oclmatrix")),
    interactive = interactive()
  )
}

.onUnload <- function(libpath) {
  removeTaskCallback("oclmatrix")
}

.onAttach <- function(libname, pkgname) {
  attached <- as.environment(paste0("package:", pkgname))
  # Masking that changes no call is no news.
  if (forward_masked_functions(attached)) {
    assign(".conflicts.OK", TRUE, envir = attached)
  }
}

cache_folder <- function() {
  path.expand(tools::R_user_dir("oclmatrix", "cache"))
}

path_bytes <- function(path) {
  charToRaw(if (Encoding(path) == "unknown") path else enc2native(path))
}
