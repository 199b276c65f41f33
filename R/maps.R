#' Elementwise operations
#'
#' The operators, the `Math` and `Math2` groups, `log(x, base)`, `xor()`, `is.na()` and its kin,
#' `pmin()`, `pmax()` and `ifelse()` run on the device, with any mix of device and ordinary operands
#' and with base R's recycling. So do the [distributions].
#'
#' They wait until a result is needed. A whole chain of them, with the reduction that ends it, is
#' then one kernel and one pass over memory. Numbers and sizes are the kernel's arguments, so a loop
#' that changes them builds nothing new.
#'
#' Base R computes `round()` to several numbers of digits at once from a download, and anything that
#' involves complex numbers, text or another class.
#'
#' @param x A `gpuMatrix` or `gpuVector`.
#' @return A value on the device; a result that is one number is an ordinary one.
#' @seealso [oclmatrix-differences]
#' @examples
#' A <- gpuMatrix(c(-2, 0, NA, 3), 2)
#' exp(-A * A / 2) * c(1, 10) + 1
#' ifelse(A > 0, A, 0.1 * A)
#' pmax(0, A)
#' @name elementwise
#' @evalRd method_aliases("Ops", "Math", "Math2", "log", "ifelse")
#' @include stand-ins.R
#' @exportMethod Ops Math Math2 log
NULL

# Each of these gives NULL where the table of operations cannot serve.
unary <- function(name, x) native(.External(C_unary, name, x))
binary <- function(name, x, y) native(.External(C_binary, name, x, y))
ternary <- function(name, x, y, z) native(.External(C_ternary, name, x, y, z))

is_one_number <- function(x) {
  is.numeric(x) && length(x) == 1 && is.null(attributes(x)) && !is.na(x)
}

# An R function call costs a microsecond, so the common cases make none that they can avoid.
# "ANY" alone would lose to the methods that S4 supplies for vectors and arrays.
set_pair_methods("Ops", others = c("vector", "structure", "array", "ANY"), function(e1, e2) {
  result <- .External(C_binary, .Generic, e1, e2)
  if (isS4(result)) result else native(result) %or% in_base(.Generic, list(e1, e2))
})

set_methods("Ops", seconds = "missing", function(e1, e2) {
  unary(.Generic, e1) %or% in_base(.Generic, list(e1))
})

set_methods("Math", function(x) {
  result <- .External(C_unary, .Generic, x)
  if (isS4(result)) {
    result
  } else if (startsWith(.Generic, "cum")) {
    cumulate(.Generic, x)
  } else {
    native(result) %or% in_base(.Generic, list(x))
  }
})

set_methods("log", function(x, ...) {
  logarithm <- function(base) {
    if (missing(base)) {
      unary("log", x)
    } else if (is_one_number(base) && base %in% c(2, 10)) {
      unary(paste0("log", base), x)
    } else if (is_recycled_over(base, x)) {
      binary("log", x, without_attributes(base))
    }
  }
  logarithm(...) %or% in_base("log", list(x, ...))
})

# In base R's mathematical functions, only the first of the longest arguments lends its attributes.
is_recycled_over <- function(other, x) {
  is_plain(other) && is_plain(x) && length(x) %% length(other) == 0
}

without_attributes <- function(x) {
  if (is.array(x) || has_extras(x)) reshape(x, NULL) else x
}

set_methods("Math2", function(x, digits) {
  given <- if (!missing(digits)) list(digits)
  digits <- c(given, if (.Generic == "round") 0 else 6)[[1]]
  result <- if (.Generic == "signif") {
    if (is_recycled_over(digits, x)) to_digits(x, digits)
  } else if (!is_one_number(digits) || !is_plain(x)) {
    NULL
  } else if (is.double(x)) {
    if (abs(digits) <= 22) round_to(x, floor(digits + 0.5))
  } else if (digits >= 0) {
    # Versions of R differ in the type.
    like <- do.call(round, c(list(vector(typeof(x), 1)), given))
    inherit(change_type(x, common_type(list(x, like))), x)
  }
  result %or% in_base(.Generic, c(list(x), given))
})

to_digits <- function(x, digits) {
  rounded <- binary("signif", x, without_attributes(digits))
  # Versions of R differ in the type.
  if (is.double(signif(vector(typeof(x), 1), 1))) {
    rounded
  } else {
    inherit(change_type(rounded, "integer"), x)
  }
}

round_to <- function(x, digits) {
  if (digits == 0) {
    return(unary("round", x))
  }
  # As in base R, a number whose fifteen significant digits end before `digits` is left alone.
  limit <- 2^(floor((15 - digits) / log10(2) - 0.5) + 1)
  if (type_of(x) == "float") {
    limit <- min(limit, 2^24 / 10^digits)
  }
  ternary("round to", x, 10^digits, limit)
}

#' @rdname elementwise
#' @export
`!.gpuObject` <- function(x) unary("!", x) %or% in_base("!", list(x))

classify <- function(name, x) unary(name, x) %or% in_base(name, list(x))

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

stand_in_for_dots("pmin", function(..., na.rm = FALSE) parallel_extreme("pmin", list(...), na.rm))
stand_in_for_dots("pmax", function(..., na.rm = FALSE) parallel_extreme("pmax", list(...), na.rm))

is_flag <- function(x) {
  is.logical(x) && length(x) == 1 && !is.na(x)
}

# Whether an operator would give the result the attributes of `x`, and no others.
is_led_by <- function(x, y) {
  !has_extras(x) && !has_extras(y) && (length(y) == 1 && is.null(dim_of(y)) || is_shaped_like(x, y))
}

is_shaped_like <- function(x, y) identical(dim_of(x), dim_of(y)) && length(x) == length(y)

parallel_extreme <- function(name, operands, na.rm) {
  if (length(operands) == 2 && isFALSE(na.rm) && is_led_by(operands[[1]], operands[[2]])) {
    return(binary(name, operands[[1]], operands[[2]]) %or% in_base(name, operands))
  }
  sizes <- vapply(operands, length, 0)
  fit <- all(vapply(operands, is_plain, NA)) && all(max(sizes) %% sizes == 0)
  if (!fit || length(operands) < 2 || !is_flag(na.rm)) {
    return(in_base(name, c(operands, na.rm = na.rm)))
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

stand_in("ifelse", function(test, yes, no) {
  if (!is_plain(test)) {
    return(ifelse_in_base(test, yes, no))
  }
  # Counting the test makes R wait, which is needless if the sides have nothing left to evaluate.
  is_at_hand <- function(side) is.atomic(side) || is_operand_of(side, substitute(test, frame))
  frame <- environment()
  is_direct <- is_at_hand(substitute(yes)) &&
    is_at_hand(substitute(no)) &&
    typeof(yes) == typeof(no)
  taken <- if (is_direct) c(TRUE, TRUE) else taken_sides(test)
  # A side that is never taken has no say in the type either.
  yes <- if (taken[1]) yes else NA
  no <- if (taken[2]) no else NA
  if (is_plain(yes) && is_plain(no)) {
    ternary("ifelse", test, yes, no)
  } else {
    ifelse_in_base(test, yes, no)
  }
})

# Of an ordinary test. This evaluates the sides that base R would, and in its order.
has_device_side <- function(test, yes, no) {
  is.logical(test) &&
    !is.object(test) &&
    length(test) > 1 &&
    ((any(test, na.rm = TRUE) && has_device_class(yes)) ||
      (!all(test, na.rm = TRUE) && has_device_class(no)))
}

stand_ins$ifelse$first_step <- bquote(
  if (!missing(test) && .(has_device_side)(test, yes, no)) {
    return(.(stand_ins$ifelse$ours)(test, yes, no))
  }
)

ifelse_in_base <- function(test, yes, no) {
  sides <- list()
  seen <- function(side) {
    sides <<- c(sides, list(side))
    ordinary(side)
  }
  result <- on_host("ifelse", list(test), fun = function(test) {
    base::ifelse(test, seen(yes), seen(no))
  })
  back_to_device(result, c(list(test), sides))
}

operators <- c("(", "!", "&", "|", "+", "-", "*", "/", "^", "==", "!=", "<", "<=", ">", ">=")

# Whether `code` cannot be evaluated without the variable `name`.
is_operand_of <- function(name, code) {
  variables <- all.vars(code)
  is.name(name) &&
    as.character(name) %in% variables &&
    all(all.names(code) %in% c(variables, operators))
}

# Whether the test is TRUE anywhere, and whether it is FALSE anywhere.
taken_sides <- function(test) {
  holds <- if (is.logical(test)) test else test != 0
  count <- sum(holds)
  if (is.na(count)) {
    c(any(holds, na.rm = TRUE), !all(holds, na.rm = TRUE))
  } else {
    c(count > 0, count < length(test))
  }
}
