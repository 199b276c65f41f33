#' Distributions and special functions
#'
#' These run on the device if any of their numbers are there, and fuse as [elementwise] work does.
#'
#' - **Density, probability and quantile:** `dnorm()`, `pnorm()`, `qnorm()`; `dlogis()`,
#'   `plogis()`, `qlogis()`.
#' - **Density and probability:** `dt()`, `pt()`, and likewise for `chisq`, `f`, `gamma`, `beta`,
#'   `binom` and `pois`.
#' - **Special functions:** `lbeta()`, `lchoose()`, `besselK()`; `gamma()` and its kin, in the
#'   `Math` group.
#'
#' Either tail keeps its relative accuracy, also as a logarithm; [oclmatrix-differences] has the
#' tolerances. Base R takes calls with `ncp`, with counts that are not whole, and with a normal or
#' logistic scale that is not positive and finite.
#'
#' @return A value on the device; a result that is one number is an ordinary one.
#' @seealso [gpuRnorm()]
#' @examples
#' statistics <- gpuVector(c(-0.5, 2, 40))
#' 2 * pt(-abs(statistics), df = 18)
#' dbinom(3, 10, plogis(statistics), log = TRUE)
#' besselK(abs(statistics), 1.5)
#' @name distributions
#' @evalRd distribution_aliases()
#' @include stand-ins.R
NULL

distribution_names <- character()

distribution_aliases <- function() method_aliases(distribution_names)

# `compute` has base R's arguments, but for `ncp`. It gets the `numbers` among them so that any
# operation on them gives base R's shape, and may give NULL to leave the call to base R.
stand_in_for_numbers <- function(name, numbers, compute) {
  distribution_names <<- c(distribution_names, name)
  stand_in_for_any(name, numbers, function(...) {
    given <- list(...)
    is_number <- names(given) %in% numbers
    fit <- function() {
      all(vapply(given[is_number], is_plain, NA), vapply(given[!is_number], is_flag, NA))
    }
    result <- if (names(given)[1] != numbers[1] || "ncp" %in% names(given)) {
      NULL
    } else if (length(given) == 1) {
      if (is_plain(..1)) compute(..1)
    } else if (fit()) {
      do.call(compute, replace(given, is_number, recycled(given[is_number])))
    }
    result %or% in_base(name, given)
  })
}

# Base R's mathematical functions recycle silently, and take the attributes of the first of their
# longest operands. Here the first operand gets those, and the others lose theirs.
recycled <- function(operands) {
  is_scalar <- function(x) is.null(attributes(x)) && length(x) == 1
  if (has_device_class(operands[[1]]) && all(vapply(operands[-1], is_scalar, NA))) {
    return(operands)
  }
  sizes <- vapply(operands, length, 0)
  leader <- operands[[which.max(sizes)]]
  spread <- function(x) {
    in_floats <- is.double(x) && gives_floats(operands)
    x <- if (in_floats) make_value(x, "float", NULL) else x
    broadcast(x, 0, if (is.matrix(leader)) dim(leader) else c(length(leader), 1))
  }
  is_uneven <- length(leader) %% sizes != 0
  operands[-1] <- lapply(operands[-1], without_attributes)
  operands[is_uneven] <- lapply(operands[is_uneven], spread)
  if (sizes[1] < length(leader) || !has_device_class(operands[[1]])) {
    operands[[1]] <- inherit(reshape(spread(operands[[1]]), dim(leader)), leader)
  }
  operands
}

# Base R has special rules for other locations and scales.
is_regular_family <- function(location, scale) {
  !any(scale <= 0 | is.infinite(scale), na.rm = TRUE) && !any(is.infinite(location))
}

standardize <- function(x, location, scale) {
  if (!is.double(x)) {
    x <- x + 0
  }
  if (!identical(location, 0)) {
    x <- x - location
  }
  if (identical(scale, 1)) x else x / scale
}

unstandardize <- function(z, location, scale) {
  if (!identical(scale, 1)) {
    z <- z * scale
  }
  if (identical(location, 0)) z else z + location
}

# For a distribution that is symmetric about zero, and for any other through its logit.
tail_of <- function(z, lower.tail, log.p, name = "plogis") {
  if (!is.null(z)) unary(if (log.p) paste("log", name) else name, if (lower.tail) z else -z)
}

density_of <- function(log_density, log) {
  if (log || is.null(log_density)) log_density else exp(log_density)
}

is_whole <- function(x) !is.double(x) || !any(x != round(x), na.rm = TRUE)

stand_in_for_numbers("dnorm", c("x", "mean", "sd"), function(x, mean = 0, sd = 1, log = FALSE) {
  if (is_regular_family(mean, sd)) {
    z <- standardize(x, mean, sd)
    if (log) {
      -(z^2 / 2 + (base::log(sd) + base::log(2 * pi) / 2))
    } else {
      standardize(unary("dnorm", z), 0, sd)
    }
  }
})

stand_in_for_numbers(
  "pnorm",
  c("q", "mean", "sd"),
  function(q, mean = 0, sd = 1, lower.tail = TRUE, log.p = FALSE) {
    if (is_regular_family(mean, sd)) tail_of(standardize(q, mean, sd), lower.tail, log.p, "pnorm")
  }
)

stand_in_for_numbers(
  "qnorm",
  c("p", "mean", "sd"),
  function(p, mean = 0, sd = 1, lower.tail = TRUE, log.p = FALSE) {
    if (is_regular_family(mean, sd)) {
      z <- unary(if (log.p) "qnorm of log" else "qnorm", p)
      unstandardize(if (lower.tail) z else -z, mean, sd)
    }
  }
)

stand_in_for_numbers(
  "dlogis",
  c("x", "location", "scale"),
  function(x, location = 0, scale = 1, log = FALSE) {
    if (is_regular_family(location, scale)) {
      size <- abs(standardize(x, location, scale))
      odds <- exp(-size)
      if (log) -(size + 2 * log1p(odds) + base::log(scale)) else odds / ((1 + odds)^2 * scale)
    }
  }
)

stand_in_for_numbers(
  "plogis",
  c("q", "location", "scale"),
  function(q, location = 0, scale = 1, lower.tail = TRUE, log.p = FALSE) {
    if (is_regular_family(location, scale)) {
      tail_of(standardize(q, location, scale), lower.tail, log.p)
    }
  }
)

stand_in_for_numbers(
  "qlogis",
  c("p", "location", "scale"),
  function(p, location = 0, scale = 1, lower.tail = TRUE, log.p = FALSE) {
    if (is_regular_family(location, scale)) {
      z <- unary(if (log.p) "qlogis of log" else "qlogis", p)
      unstandardize(if (lower.tail) z else -z, location, scale)
    }
  }
)

stand_in_for_numbers("dt", c("x", "df"), function(x, df, log = FALSE) {
  density_of(binary("log dt", x, df), log)
})

stand_in_for_numbers("pt", c("q", "df"), function(q, df, lower.tail = TRUE, log.p = FALSE) {
  tail_of(binary("logit pt", q, df), lower.tail, log.p)
})

stand_in_for_numbers("dchisq", c("x", "df"), function(x, df, log = FALSE) {
  density_of(ternary("log dgamma", x, df / 2, 2), log)
})

stand_in_for_numbers("pchisq", c("q", "df"), function(q, df, lower.tail = TRUE, log.p = FALSE) {
  tail_of(ternary("logit pgamma", q, df / 2, 2), lower.tail, log.p)
})

stand_in_for_numbers("df", c("x", "df1", "df2"), function(x, df1, df2, log = FALSE) {
  density_of(ternary("log df", x, df1, df2), log)
})

stand_in_for_numbers(
  "pf",
  c("q", "df1", "df2"),
  function(q, df1, df2, lower.tail = TRUE, log.p = FALSE) {
    tail_of(ternary("logit pf", q, df1, df2), lower.tail, log.p)
  }
)

stand_in_for_numbers(
  "dgamma",
  c("x", "shape", "rate", "scale"),
  function(x, shape, rate = 1, scale = 1 / rate, log = FALSE) {
    if (missing(rate) || missing(scale)) density_of(ternary("log dgamma", x, shape, scale), log)
  }
)

stand_in_for_numbers(
  "pgamma",
  c("q", "shape", "rate", "scale"),
  function(q, shape, rate = 1, scale = 1 / rate, lower.tail = TRUE, log.p = FALSE) {
    if (missing(rate) || missing(scale)) {
      tail_of(ternary("logit pgamma", q, shape, scale), lower.tail, log.p)
    }
  }
)

stand_in_for_numbers("dbeta", c("x", "shape1", "shape2"), function(x, shape1, shape2, log = FALSE) {
  density_of(ternary("log dbeta", x, shape1, shape2), log)
})

stand_in_for_numbers(
  "pbeta",
  c("q", "shape1", "shape2"),
  function(q, shape1, shape2, lower.tail = TRUE, log.p = FALSE) {
    tail_of(ternary("logit pbeta", q, shape1, shape2), lower.tail, log.p)
  }
)

stand_in_for_numbers("dbinom", c("x", "size", "prob"), function(x, size, prob, log = FALSE) {
  if (is_whole(x) && is_whole(size)) density_of(ternary("log dbinom", x, size, prob), log)
})

stand_in_for_numbers(
  "pbinom",
  c("q", "size", "prob"),
  function(q, size, prob, lower.tail = TRUE, log.p = FALSE) {
    if (is_whole(size)) tail_of(ternary("logit pbinom", q, size, prob), lower.tail, log.p)
  }
)

stand_in_for_numbers("dpois", c("x", "lambda"), function(x, lambda, log = FALSE) {
  if (is_whole(x)) density_of(binary("log dpois", x, lambda), log)
})

stand_in_for_numbers(
  "ppois",
  c("q", "lambda"),
  function(q, lambda, lower.tail = TRUE, log.p = FALSE) {
    tail_of(binary("logit ppois", q, lambda), lower.tail, log.p)
  }
)

stand_in_for_numbers("lbeta", c("a", "b"), function(a, b) binary("lbeta", a, b))

stand_in_for_numbers("lchoose", c("n", "k"), function(n, k) {
  if (is_whole(k)) binary("lchoose", n, k)
})

stand_in_for_numbers("besselK", c("x", "nu"), function(x, nu, expon.scaled = FALSE) {
  ternary("besselK", x, nu, expon.scaled)
})
