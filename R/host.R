# Work that leaves the device. on_host() is the only way from our methods to base R's.

# Up to this many bytes, base R is faster than a device, and is never refused.
small_bytes <- 2^16

# How many profiles are being taken, and the readers that they have been told of.
profiling <- list2env(list(depth = 0, readers = character()))

# apply() listens for this, and then has base R do the whole.
leaving_device <- structure(
  list(message = "", call = NULL),
  class = c("oclmatrix_leaving", "condition")
)

no_kernel <- function(name) paste0("the device has no kernel for this use of `", name, "`")
foreign_read <- "it reads the elements in R"

device_bytes <- function(values) {
  bytes <- 0
  for (x in values) {
    if (is_device_value(x)) bytes <- bytes + length(x) * (4 + 4 * is.double(x))
  }
  bytes
}

# Calls `fun` with downloads in place of the device values among `arguments`. Under
# `oclmatrix.fallback = "error"`, work that is not small is refused: "at once", "never", or
# "unless it fails", where the device has met a problem for which base R has the right words.
# Base R's conditions get the class of `kind`, or are left alone if that is NULL.
on_host <- function(
  name,
  arguments,
  reason = no_kernel(name),
  refused = "at once",
  fun = base_function(name),
  kind = "argument"
) {
  # An empty subscript is a symbol.
  positions <- vapply(arguments, is.object, NA)
  bytes <- device_bytes(arguments[positions])
  if (bytes > 0) {
    signalCondition(leaving_device)
  }
  is_refused <- refused != "never" && bytes > small_bytes && native(.External(C_refuses_host))
  if (is_refused && refused == "at once") {
    refuse(name, reason)
  }
  start <- if (profiling$depth > 0 && bytes > 0) Sys.time()
  arguments[positions] <- lapply(arguments[positions], ordinary)
  work <- function() do.call(fun, quoted(arguments))
  result <- if (is.null(kind)) work() else as_base(work(), kind)
  if (is_refused) {
    refuse(name, reason)
  }
  if (!is.null(start)) {
    kernel <- if (reason == foreign_read) "" else paste("base R's", name)
    count_on_host(outermost_call(sys.nframe()), reason, kernel, bytes, Sys.time() - start)
  }
  result
}

# For do.call(), which must leave an empty subscript empty.
quoted <- function(arguments) {
  is_code <- vapply(arguments, is.language, NA)
  if (!any(is_code)) {
    return(arguments)
  }
  is_code <- is_code & !vapply(arguments, identical, NA, substitute())
  replace(arguments, is_code, lapply(arguments[is_code], enquote))
}

refuse <- function(name, reason) {
  problem <- sprintf("`%s` would leave %s for base R: %s.", name, currentDevice()$device, reason)
  advice <- " Give it as.matrix(x) or x[] to do that on purpose, or set "
  abort("fallback", problem, advice, 'options(oclmatrix.fallback = "warn").')
}

# on_host(), with the result back on the device. The arguments come as a list, since their names are
# the user's and could match ours.
in_base <- function(name, arguments, ...) {
  back_to_device(on_host(name, arguments, ...), arguments)
}

# on_host() for a function that only reads its arguments, as any other package's may.
read_by <- function(name, arguments, fun = base_function(name), kind = NULL) {
  on_host(name, arguments, foreign_read, "never", fun, kind)
}

# Puts a result of at least `least` elements on the device, as floats if `sources` would give them.
back_to_device <- function(result, sources, least = 2) {
  if (!holds_numbers(result) || is.object(result) || length(result) < least) {
    return(result)
  }
  type <- if (is.double(result) && gives_floats(sources)) "float" else typeof(result)
  inherit(to_device(result, type, dim(result)), result)
}

count_on_host <- function(call, reason, kernel, bytes, seconds) {
  native(rust_count_fallback(enc2utf8(call), reason, kernel, bytes, as.double(seconds, "secs")))
}

# Rust calls this, during a profile, when other code reads a value. Without `seconds`, the elements
# were in R already; that can happen for each element, so it counts once for each reader.
count_read <- function(bytes, seconds = NULL) {
  reader <- outermost_call(sys.nframe() - 1)
  if (!is.null(seconds) || !reader %in% profiling$readers) {
    count_on_host(reader, foreign_read, "", bytes, seconds %or% 0)
  }
  profiling$readers <- union(profiling$readers, reader)
}

is_foreign_namespace <- function(home) {
  isNamespace(home) && !"oclmatrix" %in% c(getNamespaceName(home), names(getNamespaceImports(home)))
}

is_package_code <- function(frame) {
  isNamespace(topenv(environment(sys.function(frame))))
}

# The text of the call by which the user's own code came to `frame`.
outermost_call <- function(frame) {
  parents <- sys.parents()
  is_profile <- function(frame) identical(sys.function(frame), gpuProfile)
  profile <- Position(is_profile, seq_len(frame), right = TRUE, nomatch = 0)
  leads_on <- function(parent) parent > profile && parent < frame && is_package_code(parent)
  while (is_package_code(frame) && leads_on(parents[frame])) {
    frame <- parents[frame]
  }
  call <- if (frame == profile) substitute(expr, sys.frame(frame)) else written_call(frame)
  text <- deparse(call, width.cutoff = 500, nlines = 1)
  if (nchar(text) > 60) paste0(substr(text, 1, 57), "...") else text
}
