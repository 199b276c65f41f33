# The faulty driver spoils the output of one kernel at a time, and no wrong value may reach R.

# A case is a call, the kernel that is spoiled under it, and the type of its operands. `output` is
# the type of the kernel's output, where that is not the operands' own.
cases <- function(kernel, types, calls, output = NULL) {
  for_type <- function(type) {
    spoiled <- output %or% if (type %in% c("double", "float")) type else "int"
    lapply(calls, function(call) list(call = call, type = type, spoil = paste(kernel, spoiled)))
  }
  unlist(lapply(types, for_type), recursive = FALSE)
}

operands <- quote(function(type) {
  draw <- function(count) {
    switch(
      type,
      logical = sample(c(TRUE, FALSE), count, TRUE),
      integer = sample(c(-9:-1, 1:9), count, TRUE),
      runif(count, 0.1, 0.9)
    )
  }
  set.seed(1)
  data <- list(
    X = matrix(draw(1600), 40),
    Y = matrix(draw(1600), 40),
    S = if (type %in% c("double", "float")) crossprod(matrix(rnorm(4000), 100)) else matrix(1),
    Column = draw(40),
    Long = matrix(draw(2048 * 3), 2048),
    Gaps = matrix(replace(draw(1600), 7, NA), 40),
    Large = matrix(draw(1600) + 1L, 40)
  )
  move <- function(x) {
    synchronize(if (is.matrix(x)) gpuMatrix(x, type = type) else gpuVector(x, type = type))
  }
  c(lapply(data, move), list(Test = gpuMatrix(runif(1600) < 0.5, 40, type = "logical")))
})

# Each case runs on a sound driver, and then on the spoiled one. Its
# program has been proven by then, so a probe must notice first, and a trial after the restart.
expect_caught <- function(cases) {
  drivers <- local_drivers(faulty = list())
  session <- in_new_session(variables = drivers, {
    options(oclmatrix.verify = TRUE, oclmatrix.lapack_below = 0, oclmatrix.fallback = "quiet")
    switch_file <- .(file.path(drivers, "faulty.so.spoil"))
    outcome <- function(case) {
      gpuResetCache()
      data <- eval(.(operands))(case$type)
      run <- function() {
        found <- eval(case$call, data)
        as.vector(unlist(lapply(if (is.list(found)) found else list(found), `[`)))
      }
      sound <- gpuProfile(run(), quiet = TRUE)
      writeLines(case$spoil, switch_file)
      on.exit(unlink(switch_file))
      spoiled <- run()
      faults <- unlist(oclmatrix:::native(oclmatrix:::rust_listing())$devices[[1]]$faults)
      was_caught <- function(stage) any(grepl(paste("the device gave .*", stage), faults))
      if (!identical(unique(sound$kernels$device), "faulty")) {
        "left a sound device"
      } else if (!was_caught("computing")) {
        "passed the probes"
      } else if (!was_caught("checking a new program")) {
        "passed its trials"
      } else if (!isTRUE(all.equal(abs(spoiled), abs(sound$value), tolerance = 1e-4))) {
        "gave a wrong value"
      }
    }
    unlist(lapply(.(cases), function(case) {
      sprintf(
        "%s of %s, with %s spoiled, %s",
        deparse(case$call),
        case$type,
        case$spoil,
        outcome(case)
      )
    }))
  })
  expect_identical(session$value, character())
}

reals <- c("double", "float")
numbers <- c(reals, "integer")

# A call for each row of the table, by its name and the number of its operands.
rows <- as.data.frame(oclmatrix:::rust_operations())
row_calls <- Map(
  function(name, arity) as.call(c(as.name(name), alist(X, Y)[seq_len(arity)])),
  rows$name,
  pmin(rows$arity, 2)
)
irregular <- alist(
  square = X^2,
  ifelse = ifelse(Test, X, Y),
  replace = replace(X, Test, Y[1]),
  "pmin na.rm" = pmin(X, Y, na.rm = TRUE),
  "pmax na.rm" = pmax(X, Y, na.rm = TRUE),
  "round to" = round(X, 2),
  "log plogis" = plogis(X, log.p = TRUE),
  "log pnorm" = pnorm(X, log.p = TRUE),
  signif = signif(X, 2),
  lchoose = lchoose(Large + 7, 3),
  besselK = besselK(X, Y),
  "sure qnorm" = oclmatrix:::unary("sure qnorm", X),
  "qnorm of log" = qnorm(-X, log.p = TRUE),
  "qlogis of log" = qlogis(-X, log.p = TRUE),
  acosh = acosh(Large),
  floor = floor(Large),
  trunc = trunc(Large)
)
distributions <- grep("^(logit p|log d)", rows$name, value = TRUE)
irregular[distributions] <- Map(
  distributions,
  rows$arity[match(distributions, rows$name)],
  f = function(name, arity) {
    if (arity == 2) {
      bquote(oclmatrix:::binary(.(name), X, Large))
    } else {
      bquote(oclmatrix:::ternary(.(name), X, Large, Y))
    }
  }
)
row_calls[names(irregular)] <- irregular

for (type in c(numbers, "logical")) {
  test_that(paste("a spoiled map of", type, "is caught, for every row of the table"), {
    rules <- switch(
      type,
      logical = c("Logic", "Choice"),
      integer = c("Number", "Test", "Choice"),
      c("Number", "Real", "Test", "Choice")
    )
    is_test <- rows$rule == "Test"
    chosen <- rows$rule %in% rules
    expect_gt(sum(chosen), 4)
    tests <- cases("map", type, row_calls[chosen & is_test], "int")
    expect_caught(c(cases("map", type, row_calls[chosen & !is_test]), tests))
  })
}

test_that("a spoiled reduction, subscript or conversion is caught", {
  extremes <- alist(min(X), max(X))
  moments <- alist(mean(X), prod(Large[1:9]), var(X[, 1]), sd(X), scale(X, FALSE))
  places <- alist(which.min(X), which.max(X), max.col(X, "last"), max.col(X))
  expect_caught(c(
    cases("reduce", numbers, extremes),
    cases("reduce", reals, c(alist(sum(X), rowSums(X), colSums(X)), moments)),
    cases("reduce", "integer", alist(sum(X)), "double"),
    cases("reduce", reals, places, "int"),
    cases("reduce", "integer", places[1:2], "int"),
    cases("scan", numbers, alist(cumsum(X), cummin(X), cummax(X))),
    cases("scan", reals, alist(cumprod(Large[1:9]))),
    cases("map", numbers, alist(X[40:1, ], `[<-`(X, 40:1, 2, Column), diag(Column))),
    cases("map", "double", alist(gpuMatrix(X, type = "float")), "float"),
    cases("map", c("float", "integer"), alist(gpuMatrix(X, type = "double")), "double"),
    cases("transpose", numbers, alist(t(X)))
  ))
})

test_that("a spoiled product, factorization or distance is caught", {
  expect_caught(c(
    cases("gemm_portable", reals, alist(X %*% Y, crossprod(X), tcrossprod(Long) + 1)),
    cases("gemv", reals, alist(X %*% Y[, 1])),
    cases("restore_na", reals, alist(Gaps %*% Y)),
    cases("factor_block", reals, alist(chol(S), qr.R(qr(S)), determinant(S)$modulus)),
    cases("trsm_block", reals, alist(backsolve(S, Y), forwardsolve(S, Y, transpose = TRUE))),
    cases("reflect", "double", alist(eigen(S, only.values = TRUE)$values)),
    cases("bisect", "double", alist(eigen(S, only.values = TRUE)$values)),
    cases("iterate", "double", alist(eigen(S))),
    cases(
      "distances",
      reals,
      alist(dist(X), dist(X, "manhattan"), dist(X, "maximum"), distance(X, Y))
    )
  ))
})

test_that("a spoiled sort, selection, group, neighbour or draw is caught", {
  expect_caught(c(
    cases("sort_tiles", numbers, alist(sort(X))),
    cases("sort_tiles", "double", alist(order(X), order(Long)), "int"),
    cases("rank_entries", reals, alist(rank(X), apply(X, 1, rank))),
    cases("rank_entries", "integer", alist(rank(X, ties.method = "min"), duplicated(Column))),
    cases("pick", numbers, alist(median(Column), apply(Long, 2, quantile))),
    cases("select_by_digits", numbers, alist(median(X))),
    cases("search", "double", alist(findInterval(X, 1:9 / 10)), "int"),
    cases("scan", reals, alist(apply(X, 1, cumsum), apply(X, 2, cummax))),
    cases("pack", "double", alist(which(X > 0.5)), "int"),
    cases("count_selected", "double", alist(which(X > 0.5)), "int"),
    cases("positions", "double", alist(which(X > 0.5)), "int"),
    cases("tabulate", "integer", alist(tabulate(X, 9))),
    cases(
      "reduce_groups",
      reals,
      alist(rowsum(X, rep(1:4, 10)), tapply(Column, rep(1:4, 10), max))
    ),
    cases("merge_slices", reals, alist(rowsum(rep(Column, 500), rep(1:4, 5000)))),
    cases("merge_heaps", reals, alist(nearest(X, Y, 3), nearest(Long, k = 2))),
    cases("draw", "double", alist(withr::with_seed(1, gpuRunif(999))))
  ))
})
