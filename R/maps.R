#' Elementwise operations
#'
#' The operators, the `Math` and `Math2` groups, `log(x, base)`, `xor()`, `is.na()` and its kin,
#' `pmin()`, `pmax()`, `ifelse()`, `plogis()`, `pnorm()` and `dnorm()` run on the device, with any
#' mix of device and ordinary operands and with base R's recycling.
#'
#' They wait until a result is needed. A whole chain of them, with the reduction that ends it, is
#' then one kernel and one pass over memory. Numbers and sizes are the kernel's arguments, so a loop
#' that changes them builds nothing new.
#'
#' `gamma()`, `digamma()`, `trigamma()`, `cospi()`, `sinpi()`, `tanpi()` and `signif()` are computed
#' by base R from a download. So are `round()` to several numbers of digits at once, `ifelse()` of
#' an ordinary `test`, and anything that involves complex numbers, text or another class.
#'
#' @param x A `gpuMatrix` or `gpuVector`.
#' @param ...,na.rm As for [base::pmin()], to which calls with no device value are handed on.
#' @return A value on the device; a result that is one number is an ordinary one.
#' @seealso [oclmatrix-differences]
#' @examples
#' A <- gpuMatrix(c(-2, 0, NA, 3), 2)
#' exp(-A * A / 2) * c(1, 10) + 1
#' ifelse(A > 0, A, 0.1 * A)
#' pmax(0, A)
#' @name elementwise
#' @evalRd method_aliases("Ops", "Math", "Math2", "log", "ifelse", "plogis", "pnorm", "dnorm")
#' @include classes.R
#' @exportMethod Ops Math Math2 log ifelse plogis pnorm dnorm
NULL

# Each of these gives NULL where the table of operations cannot serve.
unary <- function(name, x) {
  native(rust_unary(name, x))
}

binary <- function(name, x, y) {
  native(rust_binary(name, x, y))
}

`%or%` <- function(x, otherwise) {
  if (is.null(x)) otherwise else x
}

is_one_number <- function(x) {
  is.numeric(x) && length(x) == 1 && is.null(attributes(x)) && !is.na(x)
}

# An R function call costs a microsecond, so the common cases make none that they can avoid.
# "ANY" alone would lose to the methods that S4 supplies for vectors and arrays.
set_pair_methods("Ops", others = c("vector", "structure", "array", "ANY"), function(e1, e2) {
  result <- rust_binary(.Generic, e1, e2)
  if (isS4(result)) result else native(result) %or% in_base(.Generic, e1, e2)
})

set_methods("Ops", seconds = "missing", function(e1, e2) {
  unary(.Generic, e1) %or% in_base(.Generic, e1)
})

set_methods("Math", function(x) {
  result <- rust_unary(.Generic, x)
  if (isS4(result)) {
    result
  } else if (startsWith(.Generic, "cum")) {
    cumulate(.Generic, x)
  } else {
    native(result) %or% in_base(.Generic, x)
  }
})

set_methods("log", function(x, ...) {
  logarithm <- function(base) {
    if (missing(base)) {
      unary("log", x)
    } else if (is_one_number(base) && base %in% c(2, 10)) {
      unary(paste0("log", base), x)
    } else {
      binary("log", x, base)
    }
  }
  logarithm(...) %or% in_base(base::log, x, ...)
})

set_methods("Math2", function(x, digits) {
  if (missing(digits)) {
    digits <- if (.Generic == "round") 0 else 6
  }
  on_device <- .Generic == "round" && is.double(x) && is_one_number(digits) && abs(digits) <= 22
  (if (on_device) round_to(x, floor(digits + 0.5))) %or% in_base(.Generic, x, digits)
})

round_to <- function(x, digits) {
  if (digits == 0) {
    return(unary("round", x))
  }
  # As in base R, a number whose fifteen significant digits end before `digits` is left alone.
  limit <- 2^(floor((15 - digits) / log10(2) - 0.5) + 1)
  if (type_of(x) == "float") {
    limit <- min(limit, 2^24 / 10^digits)
  }
  native(rust_ternary("round to", x, 10^digits, limit))
}

#' @rdname elementwise
#' @export
`!.gpuObject` <- function(x) unary("!", x) %or% in_base("!", x)

classify <- function(name, x) unary(name, x) %or% in_base(name, x)

#' @rdname elementwise
#' @export
is.na.gpuObject <- function(x) classify("is.na", x)

#' @rdname elementwise
#' @export
is.nan.gpuObject <- function(x) classify("is.nan", x)

#' @rdname elementwise
#' @export
is.finite.gpuObject <- function(x) classify("is.finite", x)

#' @rdname elementwise
#' @export
is.infinite.gpuObject <- function(x) classify("is.infinite", x)

is_plain <- function(x) {
  holds_numbers(x) && length(x) > 0 && (!is.object(x) || has_device_class(x))
}

#' @rdname elementwise
#' @export
pmin <- function(..., na.rm = FALSE) {
  for (x in list(...)) {
    if (has_device_class(x)) return(parallel_extreme("pmin", list(...), na.rm))
  }
  base::pmin(..., na.rm = na.rm)
}

#' @rdname elementwise
#' @export
pmax <- function(..., na.rm = FALSE) {
  for (x in list(...)) {
    if (has_device_class(x)) return(parallel_extreme("pmax", list(...), na.rm))
  }
  base::pmax(..., na.rm = na.rm)
}

is_flag <- function(x) {
  is.logical(x) && length(x) == 1 && !is.na(x)
}

parallel_extreme <- function(name, operands, na.rm) {
  sizes <- vapply(operands, length, 0)
  fit <- all(vapply(operands, is_plain, NA)) && all(max(sizes) %% sizes == 0)
  if (!fit || length(operands) < 2 || !is_flag(na.rm)) {
    return(do.call(in_base, c(list(getExportedValue("base", name)), operands, na.rm = na.rm)))
  }
  # Only the first operand has a say in the shape, so the others' need not conform.
  first <- operands[[1]]
  shape <- if (length(first) == max(sizes)) dim(first)
  operands <- lapply(operands, function(x) {
    if (identical(dim(x), shape) || !is.array(x)) x else reshape(x, NULL)
  })
  row <- if (na.rm) paste(name, "na.rm") else name
  result <- Reduce(function(x, y) binary(row, x, y), operands)
  inherit(if (has_extras(result)) reshape(result, shape) else result, first)
}

set_methods("ifelse", function(test, yes, no) {
  if (!is_plain(test) || !is_plain(yes) || !is_plain(no)) {
    return(in_base(base::ifelse, test, yes, no))
  }
  # A side that is never taken has no say in the type.
  if (typeof(yes) != typeof(no)) {
    taken <- c(any(test != 0, na.rm = TRUE), any(test == 0, na.rm = TRUE))
    if (!taken[1]) {
      yes <- NA
    }
    if (!taken[2]) no <- NA
  }
  native(rust_ternary("ifelse", test, yes, no))
})

# (x - centre) / scale, or NULL if base R has special rules for this scale.
standardize <- function(x, centre, scale, ...) {
  fits <- function(other) {
    is_plain(other) &&
      length(x) %% length(other) == 0 &&
      (!is.array(other) || identical(dim(other), dim(x)))
  }
  usable <- is_plain(x) && fits(centre) && fits(scale) && all(vapply(list(...), is_flag, NA))
  if (!usable || !isTRUE(all(is.finite(scale) & scale > 0))) {
    return(NULL)
  }
  if (!is.double(x)) {
    x <- x + 0
  }
  if (!identical(centre, 0)) {
    x <- x - centre
  }
  if (identical(scale, 1)) x else x / scale
}

probability <- function(name, q, centre, scale, lower.tail, log.p) {
  z <- standardize(q, centre, scale, lower.tail, log.p)
  if (is.null(z)) {
    return(in_base(getExportedValue("stats", name), q, centre, scale, lower.tail, log.p))
  }
  unary(if (log.p) paste("log", name) else name, if (lower.tail) z else -z)
}

set_methods("plogis", function(q, location = 0, scale = 1, lower.tail = TRUE, log.p = FALSE) {
  probability("plogis", q, location, scale, lower.tail, log.p)
})

set_methods("pnorm", function(q, mean = 0, sd = 1, lower.tail = TRUE, log.p = FALSE) {
  probability("pnorm", q, mean, sd, lower.tail, log.p)
})

set_methods("dnorm", function(x, mean = 0, sd = 1, log = FALSE) {
  z <- standardize(x, mean, sd, log)
  if (is.null(z)) {
    in_base(stats::dnorm, x, mean, sd, log)
  } else if (log) {
    -(z^2 / 2 + (base::log(sd) + base::log(2 * pi) / 2))
  } else {
    unary("dnorm", z) / sd
  }
})
