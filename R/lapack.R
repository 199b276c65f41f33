# What the factorizations share: the choice between the device and R's LAPACK, and small tools.

# Below the limit, a download and LAPACK are faster.
is_for_lapack <- function(x, other_side = 0) {
  limit <- getOption("oclmatrix.lapack_below", 200)
  if (!is_one_number(limit)) {
    abort("argument", "The option oclmatrix.lapack_below must be a number.")
  }
  shape <- sides_of(x)
  max(shape, other_side) * min(shape)^2 < limit^3
}

# Whether work of this shape goes to the device.
is_for_device <- function(x, other_side = 0, least_side = 3) {
  !is_for_lapack(x, other_side) &&
    is_countable(x) &&
    is.matrix(x) &&
    min(dim(x)) >= least_side &&
    native(.External(C_has_device))
}

is_square <- function(x) {
  shape <- dim_of(x)
  length(shape) == 2 && shape[1] == shape[2]
}

# Base R's factorization of downloaded values; the first is the matrix. `has_failed` says that the
# device has tried, and found it singular or not finite.
in_lapack <- function(name, x, ..., has_failed = FALSE) {
  arguments <- list(x, ...)
  result <- if (is_for_lapack(x, max(vapply(arguments, function(x) sides_of(x)[2], 0)))) {
    on_host(name, arguments, "it is small, and faster in LAPACK", "never", kind = "value")
  } else if (has_failed) {
    reason <- "the matrix is nearly singular, or not finite"
    on_host(name, arguments, reason, "unless it fails", kind = "value")
  } else {
    on_host(name, arguments, kind = "value")
  }
  if (!is.list(result)) {
    return(back_to_device(result, arguments))
  }
  vectors <- names(result) %in% c("u", "v", "vectors") & lengths(result) > 0
  result[vectors] <- lapply(result[vectors], back_to_device, arguments)
  result
}

# Runs a task of src/rust/crates/ops/src/task.rs, and gives its one output or a list of several.
# `fields` are those of its structure, by name.
perform <- function(task, inputs, fields, element = real_type(inputs)) {
  native(.External(C_perform, `names<-`(list(c(fields, element = element)), task), inputs))
}

# The same elements as floats or doubles, with no attribute but their dimensions.
as_real <- function(x, like = x) {
  shape <- if (length(dim_of(x)) == 2) dim_of(x) else c(length(x), 1L)
  make_value(x, real_type(list(x, like)), shape)
}

precision_of <- function(x) {
  if (gives_floats(list(x))) 2^-23 else .Machine$double.eps
}

row_numbers <- function(shape) broadcast(NULL, 1, shape, as_matrix = TRUE)
col_numbers <- function(shape) broadcast(NULL, 2, shape, as_matrix = TRUE)

identity_like <- function(x, shape) {
  as_real(row_numbers(shape) == col_numbers(shape), x)
}

# Numbers between -1/2 and 1/2 with no pattern that matters, which leave R's random numbers alone.
noise_like <- function(x, shape) {
  wave <- sin(as_real(broadcast(NULL, 0, shape, as_matrix = TRUE), x)) * 4375.85
  wave - round(wave)
}

# A power of two that is near the largest element; 0 if that is, and NA if it is not finite.
scale_of <- function(x) {
  largest <- max(abs(x))
  if (is.finite(largest)) 2^floor(log2(largest)) else NA
}

# Copies a list of values to the host, so that none is ever replayed. That is for eigenvectors and
# their like, whose signs another device might choose differently.
checkpoint <- function(values) {
  native(.External(C_checkpoint, values))
  values
}

# The result for a right-hand side `b`: a vector if that is one.
shaped_like <- function(result, b, row_names = NULL, col_names = NULL) {
  if (!is.matrix(b)) {
    return(`names<-`(reshape(result, NULL), row_names))
  }
  if (!is.null(row_names) || !is.null(col_names)) {
    dimnames(result) <- list(row_names, col_names)
  }
  result
}
