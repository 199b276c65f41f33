# Base R copies our class, and the mark of an S4 object, onto results that have another shape or
# another class. The methods here make such a stray behave as what it now is.

#' @include stand-ins.R
#' @importFrom graphics barplot
#' @importFrom grDevices as.raster
NULL

# An S3 object that still has the mark.
is_stray <- function(x) {
  isS4(x) && is.atomic(x) && is.object(x) && is.null(attr(oldClass(x), "package"))
}

unmarked <- function(x) {
  if (is_stray(x)) asS4(x, FALSE, FALSE) else x
}

# The same object without our class, whose elements stay on the device until R reads them.
declassed <- function(x) {
  if (!holds_numbers(x)) {
    return(ordinary(x))
  }
  `attributes<-`(native(.External(C_bare, x, typeof(x))), plain_attributes(x))
}

stand_in("I", function(x) base::I(declassed(x)))

# ts() would leave the mark on its result, and the others take no vector that has a class.
stand_in_by_reading <- function(name) {
  stand_in(name, method_like(base_function(name), function(arguments) read_by(name, arguments)))
}
for (name in c("embed", "rle", "toeplitz", "ts")) {
  stand_in_by_reading(name)
}

# The methods that S4 has for these pass over the S3 methods of whatever has the mark.
mend_methods_for_strays <- function() {
  again <- function(generic, ...) do.call(generic, lapply(list(...), unmarked))
  mend <- function(generic, signatures, step) {
    for (signature in signatures) {
      method <- with_first_step(getMethod(generic, signature)@.Data, step)
      setMethod(generic, signature, method, where = added_methods)
    }
  }
  pairs <- list(c("structure", "structure"), c("structure", "vector"), c("structure", "array"))
  has_stray <- bquote(.(is_stray)(e1) || (nargs() == 2 && .(is_stray)(e2)))
  operate_again <- bquote(if (.(has_stray)) return(.(again)(.Generic, e1, e2)))
  mend("Ops", unique(c(pairs, lapply(pairs, rev))), operate_again)
  mend("Math", "structure", bquote(if (.(is_stray)(x)) return(.(again)(.Generic, x))))
  print_plainly <- bquote(if (.(is_stray)(object)) return(invisible(print(.(unmarked)(object)))))
  mend("show", c("oldClass", "ANY"), print_plainly)
}

# Generics of base R that have methods for matrices, arrays or numbers, and their packages. S3 would
# choose among those by our class's name, which may outlive the shape that it speaks of.
subscripting_generics <- c(head = "utils", tail = "utils", subset = "base")
reading_generics <- c(
  as.Date = "base",
  as.POSIXct = "base",
  as.POSIXlt = "base",
  as.raster = "grDevices",
  as.table = "base",
  as.ts = "stats",
  barplot = "graphics",
  boxplot = "graphics",
  diffinv = "stats",
  edit = "utils",
  isSymmetric = "base",
  lengths = "base",
  relist = "utils",
  summary = "base"
)

# Dispatches again, on an empty object of the type and the shape that `x` really has.
subscripting_method <- function(generic, package) {
  method <- bquote(function(x, ...) UseMethod(.(generic), .(emptied)(x)))
  eval(method, asNamespace(package))
}

emptied <- function(x) {
  `dim<-`(vector(typeof(x)), if (is.array(x)) 0 * dim(x))
}

reading_method <- function(generic, package) {
  force(generic)
  force(package)
  function(...) read_by(generic, list(...), getExportedValue(package, generic))
}

# Without the mark of an S4 object, a class inherits nothing, so each gets the methods itself.
register_methods_by_shape <- function() {
  register <- function(generic, package, method) {
    for (class in c("gpuObject", concrete_classes)) {
      registerS3method(generic, class, method, asNamespace(package))
    }
  }
  for (generic in names(subscripting_generics)) {
    package <- subscripting_generics[[generic]]
    register(generic, package, subscripting_method(generic, package))
  }
  for (generic in names(reading_generics)) {
    package <- reading_generics[[generic]]
    register(generic, package, reading_method(generic, package))
  }
  own <- c("all.equal", "as.data.frame", "as.matrix", "print", "solve", "str")
  for (generic in c(own, "anyDuplicated", "duplicated", "unique")) {
    register(generic, if (generic == "str") "utils" else "base", get(paste0(generic, ".gpuObject")))
  }
}
