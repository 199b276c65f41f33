# Each function, over the rows and over the columns of each matrix.
expect_applied <- function(functions, matrices, ..., tolerance = 1e-13) {
  for (X in matrices) {
    for (margin in 1:2) {
      size <- dim(X)[3 - margin]
      data <- list(
        X = X,
        w = seq_len(size) / 2,
        W = cos(seq_len(size)),
        g = factor(rep_len(c("a", "b"), size))
      )
      calls <- lapply(functions, function(fun) as.call(c(quote(apply), quote(X), margin, fun, ...)))
      expect_as_base(calls, data, tolerance, 1)
    }
  }
}

complete_matrices <- function() {
  list(random_matrix(6, 9), labelled_matrix(sample(9L, 35, TRUE), 5, 7))
}

gappy_matrices <- function() {
  list(
    replace(random_matrix(7, 6), c(2, 10, 11), NA),
    labelled_matrix(replace(sample(9L, 30, TRUE), 8, NA), 6, 5)
  )
}

test_everywhere("apply() runs a function of elementwise steps and summaries on all lines at once", {
  functions <- alist(
    function(x) (x - mean(x)) / sd(x),
    function(x) x / sum(x * w) + W,
    function(v) exp(v - max(v, 0)) > 0.5,
    function(x) c(low = min(x), range(x), n = length(x), spread = c(a = var(x), b = 1)),
    function(x) ifelse(x > mean(x), x, 0L),
    function(x) pmin(pmax(x, 0), median(x)),
    function(x) sum(dnorm(x, mean(x), 2, log = TRUE)) + pt(x[1], 3),
    function(x) any(x > 8) | all(x > 0),
    function(x) sum(is.na(x)),
    function(x) round(as.numeric(x) / 3, 1),
    function(x) mean(x[g == "a"]) - x[[2]],
    function(x) weighted.mean(x, w),
    function(x) 7,
    function(x, power = 2) sqrt(sum(abs(x)^power)),
    range,
    identity,
    scale
  )
  expect_applied(functions, c(complete_matrices(), gappy_matrices()))
})

test_everywhere("apply() sorts, ranks and scans all lines at once", {
  functions <- alist(
    cumsum,
    cummax,
    function(x) cumprod(x / 3),
    which.min,
    rank,
    order,
    rev,
    diff,
    median,
    mad,
    function(x) sort(x, na.last = TRUE),
    function(x) rank(-x, "keep", "min"),
    function(x) x[order(x, decreasing = TRUE)][1:2],
    function(x) w[which.max(x)] + x[which.min(x)],
    function(x) c(head(x, 2), tail(x, 1)),
    function(x) quantile(x, c(0.1, 0.5), na.rm = TRUE),
    function(x) quantile(x, 0.3, na.rm = TRUE, type = 1),
    function(x) median(x, na.rm = TRUE) / (stats::IQR(x, TRUE) + IQR(x, TRUE)),
    function(x) max(1 - cumsum(x) / cummax(cumsum(abs(x)) + 1))
  )
  expect_applied(functions, c(complete_matrices(), gappy_matrices()))
  whole <- alist(
    sort,
    quantile,
    function(x) sort(x, TRUE)[2],
    function(x) mean(x, trim = 0.2),
    function(x) cor(x, W, method = "spearman")
  )
  expect_applied(whole, c(complete_matrices(), list(labelled_matrix(1:12, 3, 4))))
  expect_applied(alist(quantile), gappy_matrices(), probs = 0.9, na.rm = TRUE)
})

test_everywhere("apply() takes parts of lines, assignments and branches", {
  functions <- alist(
    function(x) mean(x[x > 0]),
    function(x) c(sum(x[x > 1], na.rm = TRUE), median(x[x > -1]), length(x[x > 0])),
    function(x) sum(w[x > 0] * x[x > 0]),
    function(x) c(sd(na.omit(x)), length(unique(round(x))), length(which(x > 0))),
    function(x) weighted.mean(x, w, na.rm = TRUE),
    function(x) sum(sort(x)),
    function(x) {
      x[is.na(x)] <- mean(x, na.rm = TRUE)
      x[1:2] <- 0
      x
    },
    function(x) if (anyNA(x)) NA else mean(x),
    function(x) {
      mean <- mean(x, na.rm = TRUE)
      if (mean > 5 || x[[1]] %% 2 < 1 && !anyNA(x)) {
        return(x - mean(x))
      }
      if (mean < 0) -x else x
    },
    function(x) {
      centre <- function(v, by = median(v)) v - by
      centre(x)^2
    }
  )
  expect_applied(functions, c(complete_matrices(), gappy_matrices()))
})

test_everywhere("apply() is right for one line, for lines of one, and for long or many lines", {
  functions <- alist(cumsum, rank, sort, median, function(x) x - mean(x), function(x) {
    quantile(x, 0.3)
  })
  shapes <- list(c(1, 6), c(3, 5000), c(300, 37), c(2, 70000))
  matrices <- lapply(shapes, function(shape) whole_matrix(shape[1], shape[2]))
  expect_applied(functions[1], matrices)
  expect_applied(functions[-1], matrices[1:3])
})

test_everywhere("any other function goes to base R, once for each line", {
  x <- labelled_matrix(c(1, 5, 3, -2, 2, 8), 2, 3)
  mean <- function(x) sum(x) * 100
  functions <- alist(
    function(x) paste(x, collapse = ""),
    function(x) x[x > 1],
    function(x) names(which.max(x)),
    function(x) withr::with_seed(1, sample(x)),
    function(x) list(x),
    function(x) {
      for (v in x) {
        return(v)
      }
    },
    tabulate,
    function(x) x %*% x,
    function(x) x + 1:4,
    function(x) if (x[1] > 2) x else x[1],
    function(x) if (x[1] > 2) stop("too large") else 1,
    function(x) cumsum(as.integer(x) * 268435455L),
    function(x) missing_variable
  )
  by_base_r(expect_applied(functions, list(x)))
  expect_same(apply(G(x), 2, function(x) mean(x)), apply(x, 2, mean))
  calls <- 0
  counting <- function(x) {
    calls <<- calls + 1
    sum(x)
  }
  profile <- profile_of(by_base_r(apply(G(x), 2, function(x) counting(x * 2))))
  expect_identical(list(profile$value, calls), list(colSums(x * 2), 3))
  expect_match(profile$host$reason, "`<<-` in its function")
})

test_everywhere("functions that share their code keep their own variables and defaults", {
  x <- whole_matrix(4, 3)
  shifted <- function(by, sum = base::sum) function(x, times = 1) times * sum(x + by)
  doubled <- shifted(1)
  formals(doubled)$times <- 2
  for (fun in list(shifted(1), shifted(5), doubled, shifted(1, max), shifted(1))) {
    expect_same(apply(G(x), 2, fun), apply(x, 2, fun))
  }
})

test_on_devices("the launches of apply() do not grow with the number of lines", {
  launches <- function(cols) {
    X <- G(random_matrix(50, cols))
    profile_of(sum(apply(X, 2, function(x) cumsum(rank(x)) / mad(x))))$launches
  }
  expect_identical(launches(200), launches(20))
})
