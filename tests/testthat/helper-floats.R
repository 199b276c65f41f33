# Scripts on floats, which a device without doubles must run whole.

as_float <- function(x) {
  is_number <- !is.na(x)
  x[is_number] <- readBin(writeBin(as.double(x[is_number]), raw(), size = 4), 0, sum(is_number), 4)
  x
}

# A and B have gaps, and X and Y have none.
float_data <- function(rows = 70, cols = 9) {
  draw <- function() as_float(random_matrix(rows, cols))
  gaps <- function(x) replace(x, sample(length(x), 5), c(NA, NA, NA, NaN, NA))
  list(A = gaps(draw()), B = gaps(draw()), X = draw(), Y = draw(), w = as_float(runif(rows)))
}

mask_calls <- alist(
  colMeans(A > 0, na.rm = TRUE),
  rowMeans(is.na(A)),
  mean(A > 0, na.rm = TRUE),
  (A > 0) * 0.5,
  1 - (X > Y),
  (X > 0) / 3L,
  exp(X > 0) * Y,
  (X > 0) * w,
  (X > 0) & w,
  ((X > 0) + (Y > 0))[, 2:3] / 2,
  t(X > 0 & !is.na(A)) * 0.1,
  ifelse(A > 0, 1, 0),
  ifelse(X > 0, 1L, 0.5) * Y,
  ifelse(round(X), 1, 2),
  pmax(X > 0, 0.25),
  round(X > 0, 1) * Y,
  as.numeric(X > 0) * X,
  ifelse(X > 0, 2L, 5L) / 10,
  replace(X > 0, 1:3, 0.5),
  cbind(0.5, X > 0),
  colSums(A, na.rm = TRUE) / colSums(!is.na(A)),
  rowSums(X > 0) / ncol(X),
  X[rowSums(X > 0) > 4, ],
  X[, colSums(is.na(A)) == 0],
  sweep(X > 0, 2, colSums(X > 0), "/"),
  scale(X > 0),
  sum(X > 0) + sd(X > 0) + prod(X[1:3] > -9),
  apply(X > 0, 2, sum),
  apply((X > 0) + (Y > 0), 1, sum),
  apply(X > 0, 2, var),
  cumsum(X[, 1] > 0) / sum(X[, 1] > 0),
  cumsum((X > 0) - (Y > 0)),
  crossprod(X > 0),
  (X > 0) %*% t(Y),
  (X > 0) %*% seq(0.1, 0.9, 0.1),
  outer(X[, 1] > 0, Y[1, ] > 0),
  cor(X > 0),
  cor(A, B, use = "pairwise"),
  cov(A, use = "complete"),
  norm(X > 0, "F"),
  pnorm(X > 0),
  dist(X > 0),
  X[which(X > 1)],
  X[X > Y],
  `[<-`(X, X < 0, X[X < 0] * 2),
  which(X > 0) > length(X) / 4,
  X[max.col(X, "first") == 1, ],
  mean(max.col(X, "first") == rep_len(c(1, 2), nrow(X))),
  crossprod(outer(max.col(X, "first"), 1:9, "=="), X)
)

# The calls that do not give base R's value to a float's precision, or that leave the device.
float_failures <- function(calls, data, tolerance = 2e-5) {
  moved <- data
  capitals <- grepl("^[A-Z]", names(data))
  moved[capitals] <- lapply(data[capitals], gpuMatrix, type = "float")
  problem <- function(call) {
    profile <- gpuProfile(oclmatrix:::ordinary(eval(call, moved, globalenv())), quiet = TRUE)
    expected <- eval(call, data, globalenv())
    is_left <- deviceType() != "host" && (profile$fallbacks > 0 || profile$launches == 0)
    found <- list(profile$value, typeof(profile$value))
    c(
      all.equal(found, list(expected, typeof(expected)), tolerance),
      if (is_left) "not on the device"
    )
  }
  problems <- vapply(calls, function(call) toString(tryCatch(problem(call), error = toString)), "")
  paste(calls, problems, sep = ": ")[problems != "TRUE"]
}
environment(float_failures) <- globalenv()

# The mathematical functions that miss base R's value for a number of some size, and those numbers.
wrong_functions <- function(type) {
  rounded <- if (type == "float") as_float else identity
  sizes <- c(10^runif(600, -12, 12), runif(400, 0, 12), 1:40 / 4, 1e18, Inf, 0)
  x <- rounded(c(sizes, -sizes, NA, NaN))
  functions <- c(
    "abs sign sqrt floor ceiling trunc round exp expm1 log log2 log10 log1p cos sin tan",
    "acos asin atan cosh sinh tanh acosh asinh atanh lgamma plogis pnorm dnorm"
  )
  calls <- c(
    calls_of(unlist(strsplit(functions, " ")), alist(X)),
    alist(X^3, abs(X)^0.5, X %% 3, X %/% 3, 1 / X, log(X, 3)),
    alist(plogis(X, log.p = TRUE), pnorm(X, log.p = TRUE))
  )
  X <- gpuVector(x, type = type)
  unlist(lapply(calls, function(call) {
    found <- suppressWarnings(eval(call)[])
    expected <- rounded(suppressWarnings(eval(call, list(X = x))))
    # These two are bounded beside 1, and any device may flush a subnormal number.
    floor <- if (deparse(call) %in% c("lgamma(X)", "pnorm(X, log.p = TRUE)")) 1 else 1e-31
    found <- snap(found, expected, if (type == "float") 1e-5 else 1e-12, floor)
    sprintf("%s at %g", deparse(call), head(x[!mapply(identical, found, expected)], 3))
  }))
}
