#' Put matrices together
#'
#' `cbind()` and `rbind()` take any mix of device and ordinary matrices and vectors. `diag()` of a
#' `gpuVector` gives the diagonal matrix, on the device.
#'
#' @param ...,deparse.level As for [base::cbind()].
#' @return A `gpuMatrix`.
#' @examples
#' X <- as.gpuMatrix(trees)
#' cbind(intercept = 1, X)
#' rbind(X[1:2, ], mean = colMeans(X))
#' diag(gpuVector(1:3))
#' @evalRd method_aliases("diag")
#' @include stand-ins.R
#' @export
cbind.gpuObject <- function(..., deparse.level = 1) {
  bind("cbind", 2, labelled(list(...), substitute(list(...))[-1], deparse_level(deparse.level)))
}

#' @rdname cbind.gpuObject
#' @export
rbind.gpuObject <- function(..., deparse.level = 1) {
  bind("rbind", 1, labelled(list(...), substitute(list(...))[-1], deparse_level(deparse.level)))
}

# Older versions of R do not pass the level on, but the generic's frame is just above the method's.
deparse_level <- function(passed) {
  above <- sys.parent() - 1
  generic <- if (above > 0) sys.function(above)
  is_generic <- identical(generic, base::cbind) || identical(generic, base::rbind)
  if (is_generic) sys.frame(above)$deparse.level else passed
}

# A vector without a tag is named by the variable that it came from.
labelled <- function(parts, expressions, deparse.level) {
  tags <- names(parts) %or% character(length(parts))
  for (at in which(!nzchar(tags) & lengths(lapply(parts, dim)) < 2)) {
    expression <- expressions[[at]]
    if (deparse.level == 2 || (deparse.level == 1 && is.name(expression))) {
      tags[at] <- deparse(expression, nlines = 1)
    }
  }
  `names<-`(parts, tags)[!vapply(parts, is.null, NA)]
}

# Joins `parts` along `margin`.
bind <- function(name, margin, parts) {
  if (!all(vapply(parts, is_plain, NA))) {
    return(in_base(name, c(parts, deparse.level = 0)))
  }
  shapes <- lapply(parts, dim_of)
  is_matrix <- lengths(shapes) == 2
  spans <- widths <- rep(1, length(parts))
  for (at in seq_along(parts)) {
    spans[at] <- if (is_matrix[at]) shapes[[at]][3 - margin] else length(parts[[at]])
    widths[at] <- if (is_matrix[at]) shapes[[at]][margin] else 1
  }
  span <- max(if (any(is_matrix)) spans[is_matrix] else spans)
  if (any(spans[is_matrix] != span, span %% spans != 0)) {
    return(in_base(name, c(parts, deparse.level = 0)))
  }
  arrange <- function(along, across) if (margin == 1) list(along, across) else list(across, along)
  shape <- unlist(arrange(sum(widths), span))
  result <- native(.External(C_broadcast, FALSE, 0, shape[1], shape[2], common_type(parts), TRUE))
  ends <- cumsum(widths)
  for (at in seq_along(parts)) {
    result <- scatter(result, arrange((ends[at] - widths[at] + 1):ends[at], TRUE), parts[[at]])
  }
  has_names <- any(nzchar(names(parts)), vapply(parts, has_extras, NA))
  labels <- if (has_names) bound_names(parts, margin, widths, spans == span)
  if (!is.null(labels$along) || !is.null(labels$across)) {
    dimnames(result) <- arrange(labels$along, labels$across)
  }
  result
}

bound_names <- function(parts, margin, widths, spans_all) {
  own_names <- function(x, tag) if (is.matrix(x)) dimnames(x)[[margin]] else tag[nzchar(tag)]
  along <- Map(own_names, parts, names(parts))
  along <- if (any(lengths(along) > 0)) {
    filled <- function(names, width) if (length(names) > 0) names else character(width)
    unlist(Map(filled, along, widths), use.names = FALSE)
  }
  # Across, the first part that has names for the whole span gives them.
  across <- lapply(parts[spans_all], function(x) {
    if (is.matrix(x)) dimnames(x)[[3 - margin]] else names(x)
  })
  list(along = along, across = Find(Negate(is.null), across))
}

stand_in("diag", function(x = 1, nrow, ncol, names = TRUE) {
  if (!missing(nrow) || !missing(ncol)) {
    sizes <- c(if (!missing(nrow)) list(nrow = nrow), if (!missing(ncol)) list(ncol = ncol))
    return(in_base("diag", c(list(x), sizes, if (!missing(names)) list(names = names))))
  }
  if (is.matrix(x)) {
    return(base::diag(x, names = names))
  }
  if (!is_plain(x) || is.array(x) || length(x) == 1) {
    return(in_base("diag", list(x)))
  }
  shape <- c(length(x), length(x))
  on_diagonal <- row_numbers(shape) == col_numbers(shape)
  result <- ternary("replace", on_diagonal, x, FALSE)
  # Versions of R differ in whether they keep the names.
  keeps_names <- !is.null(base::names(x)) &&
    !is.null(dimnames(base::diag(c(a = 0, b = 0), names = names)))
  if (keeps_names) {
    dimnames(result) <- rep(list(base::names(x)), 2)
  }
  result
})
