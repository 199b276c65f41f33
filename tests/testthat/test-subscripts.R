subscripts <- alist(
  2,
  c(3, 1, 1),
  2:3,
  -1,
  -(1:3),
  0,
  c(0, 2),
  c(2, NA),
  NA,
  TRUE,
  c(TRUE, FALSE),
  c(TRUE, NA, FALSE),
  1.9,
  NULL,
  9,
  c(-1, 2),
  "b",
  c("c", "a"),
  "z",
  factor(c("z", "y")),
  list(1),
  I,
  I / 1,
  Mask,
  -I
)
indices <- list(I = c(3L, 1L, 3L), Mask = c(TRUE, NA, TRUE))
# With a negative subscript, `[[` on a matrix gives base R 4.2 no steady answer to compare with.
fill <- function(template) {
  is_erratic <- startsWith(deparse(template[[1]]), "[[") && identical(template[[2]], quote(X))
  is_negative <- vapply(subscripts, function(index) "-" %in% all.names(index), NA)
  lapply(subscripts[!(is_erratic & is_negative)], function(index) {
    do.call(substitute, list(template, list(s = index)))
  })
}
square <- function(data) matrix(data, 3, 3, dimnames = list(r = letters[1:3], c = letters[1:3]))

test_everywhere("every kind of subscript reads what it does in base R", {
  calls <- unlist(lapply(
    alist(X[s, ], X[, s], X[s, s], X[s, 2, drop = FALSE], X[2, s], X[s], V[s], X[[s, 2]], V[[s]]),
    fill
  ))
  # Base R works out a subscript on the device that is negative or recycled, or that selects names.
  calls <- leaving(calls, function(call) grepl("-I|^X.Mask.$|^V.(I|Mask)", deparse(call)))
  expect_as_base(calls, c(indices, list(X = square(1:9 / 2), V = c(a = 1.5, b = 2, c = NA))))
  expect_as_base(calls, c(indices, list(X = matrix(1:9, 3), V = c(TRUE, FALSE, NA))))
  expect_as_base(
    data = list(
      X = square(c(1:8, NA) / 2),
      P = cbind(c(1, 3), c(2, 2)),
      E = matrix(0, 0, 2),
      V = c(1, 2)
    ),
    alist(
      X[P],
      X[cbind(1:3, 3:1)],
      X[cbind(c(1, 0, NA), 1)],
      X[cbind(4, 1)],
      X[cbind("a", "c")],
      X[X > 2],
      X[X > 9],
      X[X == 1],
      X[cbind(1, 2, 3)],
      X[1, 2, 3],
      V[1, 2],
      E[, 1],
      E[1, ],
      E[0],
      diag(X),
      diag(X, names = FALSE),
      diag(unname(X)[, 1:2]),
      head(X, 2),
      tail(X, 2),
      tail(unname(X), -1),
      head(X, c(2, 1)),
      head(V, 1),
      rev(V),
      by_base_r(sort(X)),
      by_base_r(X[order(X[, 1], decreasing = TRUE), ])
    )
  )
})

test_everywhere("every kind of subscript replaces what it does in base R", {
  templates <- alist(
    `[<-`(X, s, , value = 0),
    `[<-`(X, , s, value = c(7, 8, 9)),
    `[<-`(X, s, s, value = W),
    `[<-`(X, s, value = -1),
    `[<-`(V, s, value = W),
    `[[<-`(V, s, value = 0),
    `[[<-`(X, s, 1, value = 0)
  )
  # Base R also has repeated subscripts on the device, and whatever lengthens, has NA or warns.
  is_left <- function(call) {
    text <- deparse(call)
    "I" %in%
      all.vars(call) ||
      startsWith(text, "`[<-`(V") ||
      (endsWith(text, "-1)") && grepl("NA|\"|Mask", text)) ||
      (startsWith(text, "`[[<-`(V") && grepl("9|z", text))
  }
  expect_as_base(
    leaving(unlist(lapply(templates, fill)), is_left),
    c(indices, list(X = square(1:9 / 2), V = c(a = 1, b = 2, c = 3), W = c(7, 8, 9)))
  )
  expect_as_base(
    data = list(X = square(c(1:8, NA)), Y = square(1:9 / 2), P = cbind(c(1, 3, 1), 2)),
    alist(
      `[<-`(X, X > 4, value = 0L),
      `[<-`(X, X > 4, value = 0.5),
      `[<-`(X, X > 4, value = 1:4),
      `[<-`(X, Y > 3, value = 1:3),
      `[<-`(X, Y > 3, value = Y[Y > 3]),
      by_base_r(`[<-`(X, P, value = 1:3)),
      `[<-`(X, , value = 1:3),
      `[<-`(X, , , value = Y),
      by_base_r(`[<-`(X, 1, 1, value = "a")),
      `[<-`(X, 1, 1, value = NULL),
      `[<-`(X, 0, 1, value = 0.5),
      `[<-`(X, 1, , value = 1:2),
      `[<-`(X, 1, 1, 1, value = 0),
      `diag<-`(X, 0),
      `diag<-`(Y, X[, 1]),
      `[<-`(Y, upper.tri(Y), value = NA),
      replace(Y, 2, TRUE)
    )
  )
})

test_everywhere("a loop of assignments copies once, and no other variable changes", {
  x <- whole_matrix(50, 40)
  original <- A <- G(x)
  expected <- x
  snapshots <- list()
  profile <- profile_of(
    for (j in 2:40) {
      A[, j] <- A[, j - 1] + 1
      A[1, j] <- j
      if (j %% 10 == 0) snapshots[[j / 10]] <- A
    }
  )
  copies <- with(profile$kernels, sum(launches[kernel %in% c("map double", "double copy")]))
  expect_identical(copies, 1)
  for (j in 2:40) {
    expected[, j] <- expected[, j - 1] + 1
    expected[1, j] <- j
    if (j %% 10 == 0) expect_same(snapshots[[j / 10]], expected)
  }
  expect_same(A, expected)
  expect_same(original, x)
})

test_everywhere("keeping the value from before each assignment costs no more than a copy", {
  beta <- gpuVector(0, 20)
  changes <- double()
  profile <- profile_of(
    for (turn in 1:200) {
      old <- beta
      beta[turn %% 20 + 1] <- turn
      changes[turn] <- sum(beta - old)
    }
  )
  expect_identical(changes, as.double(pmin(1:200, 20)))
  expect_lt(profile$launches, 5 * 200)
  branch <- beta
  for (turn in 1:3) {
    expect_identical(sum(replace(branch, turn, 0) != beta), 1L)
  }
})

test_everywhere("more assignments than a history holds are all kept", {
  v <- gpuVector(0, 9000)
  for (at in 1:9000) {
    v[at] <- at
  }
  expect_same(v, as.double(1:9000))
})

test_everywhere("cbind(), rbind() and diag() follow base R", {
  data <- list(
    X = labelled_matrix(1:6 / 2, 2, 3),
    U = matrix(1:6, 2),
    V = c(p = 1, q = 2),
    L = c(TRUE, NA, FALSE),
    v = 3:4,
    E = matrix(0, 2, 0)
  )
  expect_as_base(
    data = data,
    alist(
      cbind(X, X),
      cbind(1, X),
      cbind(U, V),
      cbind(U, U),
      cbind(V, v),
      cbind(a = V, V + 1, 7L),
      cbind(v, U, NULL),
      cbind(V),
      by_base_r(cbind(U, E)),
      by_base_r(cbind(U, L)),
      cbind(U, t(U)),
      by_base_r(cbind(U, "a")),
      by_base_r(cbind(U, data.frame(k = 1:2))),
      rbind(X, L),
      rbind(U, X, total = colSums(X)),
      rbind(L, TRUE),
      rbind(V, V, V),
      diag(V),
      diag(L),
      by_base_r(diag(V, 3)),
      diag(V, names = FALSE),
      diag(U, 2)
    )
  )
  expect_identical(gpuType(cbind(1, G(1:2, type = "float"))), "float")
})

test_on_devices("subscripts stay on the device", {
  expect_resident(
    data = list(A = random_matrix(30, 20), I = c(5L, 2L, 9L)),
    alist(
      A[I, ],
      A[-1, c(TRUE, FALSE)],
      A[A[, 1] > 0, ],
      A[A > 0],
      A[cbind(I, I)],
      head(A),
      diag(A),
      cbind(1, A),
      `[<-`(A, A < 0, value = 0),
      `[<-`(A, 2, , value = 1:20),
      `diag<-`(A, 0),
      diag(A[, 1])
    )
  )
})

test_everywhere("a longer mask lengthens a vector, and many subscripts stay on the device", {
  expect_as_base(alist(by_base_r(`[<-`(V, c(TRUE, FALSE, FALSE), value = 0))), list(V = c(1, 2)))
  expect_as_base(alist(`[<-`(V, I, value = V)), list(V = rnorm(3e4), I = sample(3e4)))
})

test_everywhere("cbind() and rbind() name their results as base R does", {
  data <- list(V = c(a = 1, b = 2), X = labelled_matrix(1:4, 2, 2))
  expect_as_base(
    data = data,
    alist(
      cbind(V, V + 1, deparse.level = 0),
      rbind(V, V + 1, deparse.level = 2),
      cbind(V, X),
      cbind(X, V),
      rbind(V, X)
    )
  )
})

test_everywhere("reading every version of an assigned matrix takes launches in proportion", {
  for (budget in list(NULL, 2^21)) {
    withr::local_options(oclmatrix.memory = budget)
    A <- G(0, 100, 100)
    versions <- list()
    for (turn in 1:400) {
      A[turn] <- turn
      versions[[turn]] <- A
    }
    profile <- profile_of(vapply(rev(versions), function(version) version[[200]], 0))
    expect_identical(profile$value, rep(c(200, 0), c(201, 199)))
    expect_lt(profile$launches, 8 * 400)
  }
})

test_on_devices("a loop over elements downloads the value once", {
  v <- synchronize(gpuVector(1:5000) * 2L)
  profile <- profile_of(Reduce(function(total, at) total + v[at], 1:200, 0L))
  expect_identical(profile$value, 40200L)
  expect_identical(
    profile_of(v[4000])[c("value", "bytes_down")],
    list(value = 8000L, bytes_down = 0)
  )
})

test_on_devices("a range of any direction is never uploaded", {
  x <- random_matrix(300, 20)
  A <- synchronize(G(x))
  profile <- profile_of(list(A[2:299, 20:3], A[seq(1, 299, 2), ], A[5000:4001]))
  expect_identical(profile$bytes_up, 0)
  expected <- list(x[2:299, 20:3], x[seq(1, 299, 2), ], x[5000:4001])
  expect_identical(lapply(profile$value, `[`), expected)
})

test_on_devices("subscripts that were uploaded are not checked on the device", {
  x <- whole_matrix(6, 5)
  A <- G(x)
  rows <- gpuVector(c(6L, 1L, 6L))
  profile <- profile_of(A[rows, ])
  expect_same(profile$value, x[c(6, 1, 6), ])
  expect_identical(c(profile$launches, profile$bytes_down), c(1, 0))
  by_base_r({
    expect_error(A[, rows], "out of bounds")
    for (odd in list(c(2L, 0L, 1L), c(-1L, -2L), c(NA, 3L))) {
      expect_same(A[gpuVector(odd), ], x[odd, ])
    }
  })
})
