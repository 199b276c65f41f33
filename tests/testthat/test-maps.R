operations <- as.data.frame(oclmatrix:::rust_operations())
operations <- operations[vapply(operations$name, exists, NA, envir = asNamespace("stats")), ]
# lchoose() leaves a `k` that is not whole to base R.
operations <- operations[operations$arity < 3 & operations$name != "lchoose", ]
tolerances <- c(
  Exact = 0,
  Rounded = 0,
  Discontinuous = 1e-15,
  Library = 1e-14,
  Periodic = 1e-14,
  Loose = 1e-12,
  Series = 1e-12,
  LogSeries = 1e-12
)

call_of <- function(row, ...) {
  as.call(c(as.name(row$name), list(...)[seq_len(row$arity)]))
}

# Where an NA meets a NaN, base R's answer depends on the machine; so do a huge remainder, and
# what overflows an integer of its own.
is_settled <- function(row, x, y) {
  meets <- is.na(x) & is.na(y) & is.nan(x) != is.nan(y)
  huge <- row$accuracy == "Discontinuous" &
    is.finite(x) &
    is.finite(y) &
    y != 0 &
    abs(x / y) > 2^10 &
    is.double(x + 0L * y)
  overflows <- abs(y) %in% 1e300 & (row$name == "signif" | (row$name == "^" & x %in% -Inf))
  row$arity == 1 | !(meets | huge | overflows)
}

test_everywhere("every row of the table agrees with base R on special values of every type", {
  for (row in split(operations, seq_len(nrow(operations)))) {
    # Integers reach the mathematical functions through one cast, which a few rows show.
    is_exact <- row$accuracy %in% c("Exact", "Rounded", "Discontinuous")
    for (type in if (currentDevice()$device_type != "cpu") {
      names(special)
    } else {
      c("double", if (is_exact) "integer")
    }) {
      pairs <- expand.grid(X = special[[type]], Y = special[[type]])
      pairs <- pairs[is_settled(row, pairs$X, pairs$Y), ]
      floor <- if (row$accuracy %in% c("Loose", "LogSeries", "Discontinuous")) 1 else 1e-300
      expect_as_base(
        list(call_of(row, quote(X), quote(Y))),
        as.list(pairs),
        tolerances[[row$accuracy]],
        floor
      )
    }
  }
})

test_everywhere("random chains give base R's answer at each step, and the same bits fused", {
  draw <- function(shape) {
    type <- sample(names(special), 1, prob = c(3, 1, 1))
    pool <- c(special[[type]], if (type == "double") rnorm(30))
    size <- sample(c(prod(shape), prod(shape), shape[1], 1), 1)
    x <- sample(pool[!is.nan(pool)], size, replace = TRUE)
    if (size == prod(shape)) matrix(x, shape[1]) else x
  }
  for (chain in seq_len(if (currentDevice()$device_type == "cpu") 5 else 60)) {
    shape <- sample(c(2, 3, 17, 130), 2, replace = TRUE)
    stepwise <- fused <- on_device(matrix(rnorm(prod(shape)), shape[1]))
    for (step in 1:4) {
      row <- operations[sample(nrow(operations), 1, prob = operations$arity^2), ]
      other <- draw(shape)
      moved <- if (runif(1) < 0.5) on_device(other) else other
      call <- if (row$arity == 2 && runif(1) < 0.5 && !row$name %in% c("log", "pmin", "pmax")) {
        call_of(row, quote(y), quote(x))
      } else {
        call_of(row, quote(x), quote(y))
      }
      x <- as.matrix(stepwise)
      expected <- suppressWarnings(eval(call, list(x = x, y = other)))
      suppressWarnings({
        stepwise <- synchronize(eval(call, list(x = stepwise, y = moved)))
        fused <- eval(call, list(x = fused, y = moved))
      })
      found <- snap(as.matrix(stepwise), expected, tolerances[[row$accuracy]], 1)
      settled <- suppressWarnings(is_settled(row, x, other) & is_settled(row, other, x)) %in% TRUE
      expect_same(
        replace(found, !settled, NA),
        replace(expected, !settled, NA),
        info = deparse(call)
      )
    }
    expect_same(suppressWarnings(as.matrix(fused)), as.matrix(stepwise))
  }
})

test_everywhere("shapes, names and recycling follow base R", {
  data <- list(
    A = labelled_matrix(c(1, -2, NA, 4, 0, 6), 2, 3),
    B = matrix(1:6 / 2, 2),
    V = c(u = 1, v = 2),
    E = matrix(0, 0, 3),
    W = c(1, 2, 3),
    One = matrix(7L),
    b = matrix(6:1 / 2, 2),
    named = c(p = 1, q = 2),
    Tagged = structure(matrix(1:6 / 2, 2), unit = "m")
  )
  expect_as_base(
    data = data,
    alist(
      A + B,
      B + A,
      b + A,
      A + b,
      A + V,
      V + A,
      named + B,
      B + W,
      B + 1:4 / 2,
      V + named,
      1 + V,
      V + 1:4 / 2,
      named + W,
      A + t(B),
      A + 1:12,
      by_base_r(A + NULL),
      by_base_r(A + double()),
      E + 1,
      by_base_r(E + W),
      E + E,
      exp(E),
      by_base_r(A > "0"),
      A + "a",
      by_base_r(A + 1i),
      One / 2L,
      by_base_r(One + W),
      -A,
      +(A > 0),
      Tagged + B,
      B + Tagged,
      Tagged > B,
      abs(Tagged),
      is.na(Tagged),
      !A,
      xor(A > 0, B > 1),
      by_base_r(A + factor(1:2)),
      by_base_r(B + data.frame(b)),
      by_base_r(W + ts(1:3)),
      by_base_r(as.Date("2020-01-01") + V),

      by_base_r(gamma(B)),
      by_base_r(signif(B / 7, 2)),
      by_base_r(round(A / 7, 1:2)),
      as.integer(A),
      as.double(V),
      as.logical(A),
      as.integer(B * 1e10),
      as.vector(A),
      drop(A),
      drop(t(V)),
      by_base_r(drop(One)),
      `dim<-`(A, NULL),
      `dim<-`(A, 3:2),
      `dim<-`(V, 1:2),
      `dim<-`(A, 4),
      `dimnames<-`(A, NULL),
      by_base_r(`storage.mode<-`(A, "integer"))
    )
  )
  expect_as_base(alist(log(B, 2), by_base_r(log(base = 10, B)), log(B, 3), log(B, W)), data, 1e-14)
  expect_s4_class(`dim<-`(gpuVector(1:4), c(2, 2)), "igpuMatrix")
  expect_s4_class(drop(G(1:4)), "igpuVector")
  expect_error(G(1, 2, 3) + G(1, 3, 2), "2 x 3 and 3 x 2", class = "oclmatrix_error_shape")
})

test_everywhere("pmin(), pmax() and ifelse() follow base R", {
  data <- list(
    A = labelled_matrix(c(1, -2, NA, 4, 0, 6), 2, 3),
    V = c(u = 1, v = NA),
    I = 1:6,
    b = matrix(6:1 / 2, 3)
  )
  expect_as_base(
    data = data,
    alist(
      pmax(A, 0),
      pmax(0, A),
      pmax(A, b),
      pmax(b, A),
      pmax(V, A),
      pmax(A, V, 2, na.rm = TRUE),
      pmin(V, 0),
      pmin(I, 3L, na.rm = TRUE),
      by_base_r(pmax(A)),
      by_base_r(pmax(A, 1:4)),
      by_base_r(pmax(A, NULL)),
      by_base_r(pmax(I, "3")),
      pmax(1, 2, A),
      ifelse(A > 0, A, 0),
      ifelse(A > 0, V, b),
      ifelse(A, 1L, 0L),
      ifelse(I > 0, 1L, 0.5),
      ifelse(I > 3, 1L, 0.5),
      ifelse(V > 0, b, 2),
      by_base_r(ifelse(A > 0, "yes", "no")),
      by_base_r(ifelse(b > 1, A, 0))
    )
  )
})

test_everywhere("rounding to digits is base R's, exactly", {
  x <- c(
    0.15,
    0.25,
    0.35,
    2.675,
    -1.005,
    1250,
    1350,
    1e15 + 0.5,
    1e-20,
    NA,
    NaN,
    Inf,
    rnorm(500) * 10^runif(500, -3, 14)
  )
  calls <- lapply(c(-3, -2, 0, 1, 2, 2.4, 7, 15), function(digits) bquote(round(X, .(digits))))
  expect_as_base(c(calls, quote(by_base_r(round(I, -1)))), list(X = x, I = c(5L, 15L, NA)))
})

test_everywhere("distributions keep their accuracy in the tails, with any parameters", {
  data <- list(
    X = c(seq(-37, 37, length.out = 199), -Inf, Inf, NA),
    Far = c(-38, -500, -1e10, 800),
    S = c(1, 2)
  )
  expect_as_base(
    data = data,
    tolerance = 1e-14,
    floor = 1e-300,
    alist(
      pnorm(X),
      pnorm(X, lower.tail = FALSE),
      dnorm(X),
      plogis(X),
      plogis(X, log.p = TRUE),
      plogis(Far, log.p = TRUE),
      pnorm(X, 1, 2),
      dnorm(X, 1, S),
      dnorm(X, 1, 2, log = TRUE),
      plogis(X, 1, 2, FALSE),
      by_base_r(pnorm(X, sd = 0)),
      by_base_r(dnorm(X, sd = -1))
    )
  )
  expect_as_base(alist(pnorm(X, log.p = TRUE), pnorm(Far, log.p = TRUE)), data, 1e-12, 1e-300)
})

test_everywhere("floats stay floats beside ordinary numbers, and keep NA apart from NaN", {
  x <- matrix(c(0.5, -2, NA, NaN, 3, Inf), 2)
  A <- G(x, type = "float")
  results <- list(
    A * 2 + x,
    sqrt(abs(A)) %% 1.5,
    pmax(A, 0) + G(1L, 2, 3),
    ifelse(A > 0, A, 0.25),
    round(A / 3, 2),
    by_base_r(gamma(abs(A)))
  )
  expected <- list(
    x * 2 + x,
    sqrt(abs(x)) %% 1.5,
    pmax(x, 0) + 1,
    ifelse(x > 0, x, 0.25),
    round(x / 3, 2),
    gamma(abs(x))
  )
  expect_identical(unique(vapply(results, gpuType, "")), "float")
  for (at in seq_along(results)) {
    expect_same(snap(results[[at]][], expected[[at]], 1e-6), expected[[at]])
  }
  expect_identical(gpuType(A + G(x)), "double")
  expect_same(G(2^24, 2, type = "float") + 1, matrix(2^24, 2))
})

test_everywhere("ifelse() evaluates only the sides that it takes", {
  v <- gpuVector(c(1, 2, 3))
  expect_same(ifelse(v > 0, v, stop("no")), c(1, 2, 3))
  expect_same(ifelse(v < 0, stop("yes"), 0L), integer(3))
  expect_same(ifelse(v > NA, stop("yes"), stop("no")), rep(NA, 3))
  expect_identical(by_base_r(ifelse(v > 0, "a", stop("no"))), rep("a", 3))
  draw <- function(v) withr::with_seed(1, c(ifelse(v > 0, v, rnorm(1))[], runif(1)))
  expect_identical(draw(v), draw(c(1, 2, 3)))
  expect_identical(profile_of(ifelse(v > 2, v, 0))$launches, 1)
})

test_everywhere("only the first argument of log() and the distributions lends its names", {
  data <- list(
    V = c(1, 2),
    N = c(a = 3, b = 4),
    n = c(a = 3, b = 4),
    X = matrix(1:6, 2),
    Y = matrix(2:7, 3)
  )
  calls <- alist(log(V, N), log(V, n), log(X, Y), dnorm(V, N, n), dnorm(V, 0, N, TRUE), pnorm(X, Y))
  expect_as_base(calls, data, 1e-14)
})

test_everywhere("a chain is one launch, and a loop over numbers and sizes builds once", {
  turn <- function(size, number) {
    A <- G(rnorm(size * 3), size)
    profile_of(exp(-A * A / number) * G(1, size, 3) + seq_len(size))
  }
  expect_identical(turn(10, 2)$launches, 1)
  for (size in c(11, 300, 5000)) {
    expect_identical(unlist(turn(size, size)[c("launches", "builds")]), c(launches = 1, builds = 0))
  }
  A <- G(rnorm(60), 20)
  profile <- profile_of(sum((A - 1)^2))
  expect_identical(profile$launches, 1)
})

test_everywhere("a value that is used again is stored, and a long chain is cut", {
  shared <- G(rnorm(50)) * 2 + 1
  expect_identical(
    profile_of(
      for (turn in 1:10) {
        sum(shared)
      }
    )$launches,
    11
  )
  A <- G(0, 10, 10)
  profile <- profile_of({
    for (turn in 1:3000) {
      A <- A + 1
    }
    A
  })
  expect_same(A, matrix(3000, 10, 10))
  expect_true(profile$launches %in% 100:200)
  for (turn in 1:200) {
    A <- (A + A) / 2
  }
  expect_same(A, matrix(3000, 10, 10))
})

test_on_devices("elementwise work stays on the device", {
  data <- list(A = random_matrix(30, 20), V = rnorm(30))
  expect_resident(
    data = data,
    alist(
      pmax(0, A) + round(A, 2) * V,
      ifelse(A > 0, 1L, 0.5),
      pnorm(A, V, 2),
      as.gpuMatrix(A, "integer")
    )
  )
})

test_on_devices("an ordinary diagonal matrix is not uploaded whole, and keeps every bit", {
  x <- random_matrix(100, 100)
  A <- G(x)
  diagonal <- diag(c(NA, -0, Inf, rnorm(97)))
  profile <- profile_of(A / diagonal)
  expect_same(profile$value, x / diagonal)
  expect_identical(profile$bytes_up, 800)
  for (at in c(2, 100, 101, 9999)) {
    nearly <- replace(diagonal, at, -0)
    expect_same(A / nearly, x / nearly)
  }
})
