#' Classes of matrices and vectors on a device
#'
#' A `gpuMatrix` is an R matrix, and a `gpuVector` an R vector, whose elements may be on a device.
#' The first letter of the class gives the type: `dgpuMatrix` (double), `fgpuMatrix` (float),
#' `igpuMatrix` (integer) and `lgpuMatrix` (logical), and likewise for vectors. All of them inherit
#' from `gpuObject`, and from gpuR's names for them, such as `vclMatrix` and `fvclVector`.
#'
#' Functions without a method for these classes get the elements from the device when they ask for
#' them. [saveRDS()] and [save()] store an ordinary vector with its attributes, which
#' [unclass()] recovers even without this package.
#'
#' @seealso [gpuMatrix()], [gpuType()]
#' @examples
#' A <- gpuMatrix(1:6, 2, 3)
#' class(A)
#' is(A, "gpuMatrix")
#' is.matrix(A)
#' @name gpuMatrix-class
#' @aliases dgpuMatrix-class fgpuMatrix-class igpuMatrix-class lgpuMatrix-class gpuVector-class
#' @aliases gpuObject-class dgpuVector-class fgpuVector-class igpuVector-class lgpuVector-class
#' @aliases vclMatrix-class dvclMatrix-class fvclMatrix-class ivclMatrix-class
#' @aliases vclVector-class dvclVector-class fvclVector-class ivclVector-class
#' @exportClass vclMatrix dvclMatrix fvclMatrix ivclMatrix
#' @exportClass vclVector dvclVector fvclVector ivclVector
#' @exportClass gpuMatrix dgpuMatrix fgpuMatrix igpuMatrix lgpuMatrix
#' @exportClass gpuObject gpuVector dgpuVector fgpuVector igpuVector lgpuVector
NULL

setClass("gpuObject", contains = "VIRTUAL")

# gpuR's second family of names, for inherits() and for other packages' methods.
for (family in c("vclMatrix", "vclVector")) {
  setClass(family, contains = "VIRTUAL")
  for (prefix in c("d", "f", "i")) {
    setClass(paste0(prefix, family), contains = c(family, "VIRTUAL"))
  }
}

setClass("gpuMatrix", contains = c("gpuObject", "matrix", "vclMatrix", "VIRTUAL"))
setClass("dgpuMatrix", contains = c("gpuMatrix", "dvclMatrix"))
setClass("fgpuMatrix", contains = c("gpuMatrix", "fvclMatrix"))
setClass("igpuMatrix", contains = c("gpuMatrix", "ivclMatrix"))
setClass("lgpuMatrix", contains = "gpuMatrix")

setClass("gpuVector", contains = c("gpuObject", "vclVector", "VIRTUAL"))
# As a direct superclass, gpuObject has its S3 methods found before those for numbers.
setClass("dgpuVector", contains = c("gpuVector", "gpuObject", "numeric", "dvclVector"))
setClass("fgpuVector", contains = c("gpuVector", "gpuObject", "numeric", "fvclVector"))
setClass("igpuVector", contains = c("gpuVector", "gpuObject", "integer", "ivclVector"))
setClass("lgpuVector", contains = c("gpuVector", "gpuObject", "logical"))

concrete_classes <- c(base::outer(c("d", "f", "i", "l"), c("gpuMatrix", "gpuVector"), paste0))
device_classes <- c("gpuMatrix", "gpuVector")

# Some base functions copy the class but not the mark of an S4 object, or add another class to it,
# so its name decides.
has_device_class <- function(x) {
  is.object(x) && .External(C_has_device_class, x)
}

holds_numbers <- function(x) {
  is.double(x) || is.integer(x) || is.logical(x)
}

# Base functions leak the class onto results of other types, such as those of fft().
is_device_value <- function(x) {
  holds_numbers(x) && has_device_class(x)
}

# Whether `x` has numbers or logicals, and no class but ours. Base R deals with all other operands.
is_plain <- function(x) .External(C_is_plain, x)

# The type in which a list of values meet; the bridge's promotion.rs has the rule.
common_type <- function(values) native(.External(C_common_type, values))

# Whether they give floats where base R gives doubles.
gives_floats <- function(values) common_type(c(values, 0)) == "float"

real_type <- function(values) if (gives_floats(values)) "float" else "double"

# Only a float's can differ from what R sees.
type_of <- function(x) if (is.double(x)) common_type(list(x)) else typeof(x)

`%or%` <- function(x, otherwise) {
  if (is.null(x)) otherwise else x
}

# The function that base R has under a name.
base_function <- function(name) {
  .BaseNamespaceEnv[[name]] %or%
    getExportedValue(if (name %in% c("head", "tail")) "utils" else "stats", name)
}

# Sets `method` for a first argument with a device class, and a second of each of `seconds`.
set_methods <- function(generic, method, seconds = list(NULL), firsts = device_classes) {
  for (first in firsts) {
    for (second in seconds) {
      setMethod(generic, c(first, second), method)
    }
  }
}

# Sets `method` for every call in which one of two arguments has a device class.
set_pair_methods <- function(generic, method, others = "ANY") {
  for (ours in device_classes) {
    for (other in c(device_classes, others)) {
      setMethod(generic, c(ours, other), method)
    }
    for (other in others) {
      setMethod(generic, c(other, ours), method)
    }
  }
}

# For roxygen: the aliases of all our methods for some generics.
method_aliases <- function(...) {
  unlist(lapply(c(...), function(generic) {
    signatures <- gsub("#", ",", names(findMethods(generic, classes = c(device_classes, "gpuQR"))))
    paste0("\\alias{", gsub("%", "\\\\%", generic), ",", signatures, "-method}")
  }))
}
