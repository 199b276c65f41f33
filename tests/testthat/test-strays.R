test_everywhere("a value that has been given another class behaves as one of that class", {
  print.reading <- function(x, ...) cat("A reading of", length(x), "\n")
  registerS3method("print", "reading", print.reading)
  shown <- function(x) capture.output(x)
  calls <- alist(
    diff(ts(V)),
    capture.output(str(ts(V))),
    diff(stats::ts(V)),
    stats::ts(V) - stats::lag(stats::ts(V)),
    stats::ts(V) + ts(1:4, start = 2),
    sqrt(stats::ts(V))[2:3],
    diff(as.ts(X)),
    shown(stats::ts(V)),
    shown(.Date(V)),
    shown(structure(V, class = "reading")),
    as.Date(V, origin = "2020-01-01"),
    as.POSIXct(V, origin = "2020-01-01"),
    I(V^2),
    coef(lm(1:4 ~ I(V^2))),
    unclass(X) %*% 1:2 + X[, 1],
    cbind(unclass(X), X)
  )
  data <- list(V = c(1, 4, 9, 16), X = matrix(c(1, 5, 2, 7, 3, 3), 3), shown = shown)
  by_base_r(expect_as_base(calls, data))
})

test_everywhere("generics go by the shape that a value really has", {
  x <- matrix(c(3, 1, 3, 4, 1, 4, 5, 9), 2)
  changes <- alist(
    X,
    X[TRUE],
    rep(X, 2),
    `dim<-`(X, c(2, 2, 2)),
    `attr<-`(X, "dim", NULL),
    `attr<-`(X[TRUE], "dim", c(4L, 2L)),
    `attributes<-`(as.vector(X), attributes(X)),
    lm.fit(cbind(1, 1:8), `dim<-`(X, c(8, 1)))$residuals
  )
  uses <- alist(
    head(x, 3),
    tail(x, 1),
    summary(x),
    unique(x),
    duplicated(x),
    anyDuplicated(x),
    isSymmetric(x),
    as.matrix(x),
    as.data.frame(x),
    data.frame(x),
    subset(x, rep_len(c(TRUE, FALSE), NROW(x))),
    boxplot(x, plot = FALSE),
    t(x),
    x + 1
  )
  for (change in changes) {
    calls <- lapply(uses, function(use) bquote((function(x) .(use))(.(change))))
    by_base_r(expect_as_base(calls, list(X = x)))
  }
})

test_everywhere("str() downloads only what it shows", {
  x <- whole_matrix(500, 400)
  A <- G(x) * 1
  d <- dist(A[, 1:2])
  profile <- profile_of(capture.output(str(A), str(list(d = d))))
  expect_identical(profile$value[1], paste0(" 'dgpuMatrix'", capture.output(str(x))))
  expect_match(profile$value[3], "'dist' num \\[1:124750\\]")
  expect_lt(profile$bytes_down, 2000)
})
