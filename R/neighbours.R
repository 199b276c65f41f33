# What other packages need in order to take our values. None of them is loaded for its sake.

# Methods that are set while R runs, and so cannot be kept in the namespace.
added_methods <- new.env()

meet_neighbours <- function() {
  meetings <- list(
    BiocGenerics = meet_bioc_generics,
    knitr = function() assign("knitr", asNamespace("knitr"), misreaders),
    Matrix = meet_matrix,
    MatrixGenerics = meet_matrix_generics,
    vctrs = meet_vctrs
  )
  Map(names(meetings), meetings, f = function(package, meet) {
    if (isNamespaceLoaded(package)) {
      meet()
    }
    setHook(packageEvent(package, "onLoad"), function(...) meet())
  })
}

# Sets a method of another package's generic; `fun` gets the list of its arguments.
add_method <- function(generic, signature, fun) {
  setMethod(generic, signature, method_like(generic, fun), where = added_methods)
}

# The method reads its device values, and calls the generic again with ordinary ones.
add_reading_method <- function(generic, signature) {
  force(generic)
  add_method(generic, signature, function(arguments) {
    read_by(c(generic@generic), arguments, generic)
  })
}

# Matrix takes any S4 object that is not its own for a vector, or looks for slots in it.
meet_matrix <- function() {
  theirs <- structure("Matrix", package = "Matrix")
  operator <- function(e1, e2) read_by(.Generic, list(e1, e2)) # nolint: object_usage_linter.
  for (ours in device_classes) {
    for (pair in list(list(theirs, ours), list(ours, theirs))) {
      setMethod("Ops", pair, operator, where = added_methods)
      for (name in c("crossprod", "tcrossprod")) {
        add_reading_method(getGeneric(name), pair)
      }
    }
  }
  meet_matrix_methods()
  meet_matrix_subscripts(theirs)
}

# Its methods for ordinary matrices would take ours too, and be nearer than any for a wider class.
meet_matrix_methods <- function() {
  is_own <- function(x) is(x, "genericFunction") && x@package == "Matrix"
  exports <- mget(getNamespaceExports("Matrix"), asNamespace("Matrix"), ifnotfound = list(NULL))
  for (generic in c(Filter(is_own, exports), Matrix::solve)) {
    for (signature in signatures_for_matrices(generic)) {
      if (generic@generic != "solve" || signature[[1]] != "gpuMatrix") {
        add_reading_method(generic, signature)
      }
    }
  }
  convert <- function(from, to, strict = TRUE) read_by("as", list(from, to), as)
  for (signature in signatures_for_matrices(coerce)) {
    if (identical(attr(signature[[2]], "package"), "Matrix")) {
      method <- convert
      formals(method)$to <- signature[[2]]
      setMethod("coerce", signature, method, where = added_methods)
    }
  }
}

# Those of a generic's signatures that have "matrix", with our class in its place.
signatures_for_matrices <- function(generic) {
  lapply(findMethods(generic, classes = "matrix"), function(method) {
    signature <- Map(structure, as.list(method@defined), package = method@defined@package)
    replace(unname(signature), method@defined == "matrix", "gpuMatrix")
  })
}

# Its subscripts and the values that it assigns are unions of classes, which know nothing of ours.
meet_matrix_subscripts <- function(theirs) {
  pick <- function(x, i, j, ..., drop = TRUE) {
    subscripts <- subscripts_of(nargs() - 1 - !missing(drop))
    read_by("[", c(list(x), subscripts, if (!missing(drop)) list(drop = drop)))
  }
  assign <- function(x, i, j, ..., value) {
    read_by("[<-", c(list(x), subscripts_of(nargs() - 2), list(value = value)))
  }
  either <- c("ANY", "gpuVector")
  signatures <- expand.grid(i = either, j = either, value = either, stringsAsFactors = FALSE)[-1, ]
  for (signature in asplit(unname(as.matrix(signatures)), 1)) {
    setMethod("[<-", c(list(theirs), signature), assign, where = added_methods)
    if (signature[3] == "ANY") {
      setMethod("[", c(list(theirs), signature), pick, where = added_methods)
    }
  }
}

# Its methods are for a union of classes, which knows nothing of ours.
meet_matrix_generics <- function() {
  for (name in setdiff(getNamespaceExports("MatrixGenerics"), names(stand_ins))) {
    generic <- getExportedValue("MatrixGenerics", name)
    if (is(generic, "genericFunction")) add_reading_method(generic, "gpuObject")
  }
  share_stand_ins("MatrixGenerics")
}

meet_bioc_generics <- function() share_stand_ins("BiocGenerics")

# Gives our methods to those of a package's generics that have our names but methods of their own.
# They would hide ours if that package were attached later.
share_stand_ins <- function(package) {
  lapply(intersect(getNamespaceExports(package), names(stand_ins)), function(name) {
    generic <- getExportedValue(package, name)
    if (!is(generic, "genericFunction") || shares_methods(get(name), generic)) {
      return()
    }
    on <- stand_ins[[name]]$on
    # S4 cannot tell a mix of classes in `...` from any other.
    signatures <- if (identical(on, "...")) list("ANY") else as.list(device_classes)
    if (length(on) > 1 && length(generic@signature) > 1) {
      seconds <- expand.grid(c("ANY", device_classes), device_classes, stringsAsFactors = FALSE)
      signatures <- c(signatures, asplit(unname(as.matrix(seconds)), 1))
    }
    for (signature in signatures) {
      add_method(generic, c(signature), function(arguments) do.call(name, quoted(arguments)))
    }
  })
}

# To vctrs, and so to tibble and dplyr, a value is the ordinary vector or matrix that it stands for.
meet_vctrs <- function() {
  register <- function(generic, class, method) {
    registerS3method(generic, class, method, asNamespace("vctrs"))
  }
  plain <- function(x) if (has_device_class(x)) declassed(x) else x
  prototype <- function(x) if (has_device_class(x)) unname(vctrs::vec_slice(declassed(x), 0)) else x
  common <- function(x, y, ..., x_arg = "", y_arg = "") {
    # So vctrs asks of a subscript, and would take numbers for a mask if they had a common type.
    if (is.numeric(x) && is.logical(y) && nzchar(x_arg) && !nzchar(y_arg)) {
      vctrs::stop_incompatible_type(x, y, x_arg = x_arg, y_arg = y_arg)
    }
    vctrs::vec_ptype2(prototype(x), prototype(y), ..., x_arg = x_arg, y_arg = y_arg)
  }
  cast <- function(x, to, ...) vctrs::vec_cast(plain(x), prototype(to), ...)
  for (ours in concrete_classes) {
    register("vec_proxy", ours, function(x, ...) plain(x))
    register("vec_ptype", ours, function(x, ...) `oldClass<-`(prototype(x), oldClass(x)))
    register("vec_restore", ours, function(x, to, ...) x)
    others <- c(concrete_classes, "double", "integer", "logical", "complex")
    for (pair in c(paste0(ours, ".", others), paste0(others, ".", ours))) {
      register("vec_ptype2", pair, common)
      register("vec_cast", pair, cast)
    }
  }
}

# Functions that take a part of their argument `x`, and then go wrong or become very slow unless
# that part is ordinary: rank() compares classed elements in R, pair by pair, and kable() rounds
# only what has the class "numeric".
misreaders <- new.env()

is_misreader <- function(frame) {
  home <- parent.env(frame)
  fun <- if (identical(home, .BaseNamespaceEnv)) {
    base::rank
  } else if (identical(home, misreaders$knitr)) {
    home$kable
  }
  !is.null(fun) && is_frame_of(frame, fun)
}

is_frame_of <- function(frame, fun) {
  identical(do.call(sys.function, list(), envir = frame), fun)
}

# Matrix() makes a vector of any S4 object that is not its own, and with that loses the shape. So
# its call of this starts it again with the ordinary matrix, and returns from it.
#' @rdname interop
#' @export
as.vector.gpuObject <- function(x, mode = "any") {
  frame <- parent.frame(2)
  is_matrix_call <- is.matrix(x) &&
    environmentName(parent.env(frame)) == "Matrix" &&
    is_frame_of(frame, Matrix::Matrix)
  if (is_matrix_call) {
    arguments <- given_arguments(frame, formals(Matrix::Matrix))
    do.call("return", list(read_by("Matrix", arguments, Matrix::Matrix)), envir = frame)
  }
  NextMethod()
}
