# Runs a test on each device, with even the smallest factorization sent to it.
test_factoring <- function(description, code) {
  withr::local_options(oclmatrix.lapack_below = 0)
  eval.parent(substitute(test_everywhere(description, code, devices_only = TRUE)))
}

# The value of `expr` as ordinary objects; no part of it may have been left to the host.
on_the_device <- function(expr) {
  profile <- profile_of(expr)
  expect_identical(
    unique(profile$kernels$device),
    currentDevice()$device,
    info = deparse(substitute(expr))[1]
  )
  value <- profile$value
  if (is.list(value)) {
    `attributes<-`(lapply(value, oclmatrix:::ordinary), attributes(value))
  } else {
    oclmatrix:::ordinary(value)
  }
}

relative_gap <- function(found, expected) {
  norm(as.matrix(found - expected), "F") / max(norm(as.matrix(expected), "F"), 1e-300)
}

orthogonality <- function(Q) {
  relative_gap(crossprod(Q), diag(ncol(Q)))
}

# Our error may be ten times LAPACK's on the same input, where that counts as at least one rounding.
expect_like_lapack <- function(ours, lapacks, info = NULL, precision = 2^-52) {
  expect_lte(ours, 10 * max(lapacks, precision), label = paste(info, deparse(substitute(ours))[1]))
}

with_singular_values <- function(rows, values) {
  orthogonal <- function(n) qr.Q(qr(random_matrix(n, length(values))))
  orthogonal(rows) %*% (values * t(orthogonal(length(values))))
}

with_eigenvalues <- function(values) {
  Q <- qr.Q(qr(random_matrix(length(values), length(values))))
  x <- Q %*% (values * t(Q))
  (x + t(x)) / 2
}

hilbert <- function(n) 1 / (outer(1:n, 1:n, "+") - 1)

wilkinson <- function(half) {
  x <- diag(abs(-half:half))
  replace(x, abs(row(x) - col(x)) == 1, 1)
}

kahan <- function(n, angle = 1.2) {
  sin(angle)^(seq_len(n) - 1) * (diag(n) - cos(angle) * upper.tri(diag(n)))
}
