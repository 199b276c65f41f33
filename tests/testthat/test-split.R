# Products from narrow numbers need an NVIDIA card; the crates' tests emulate one.

# The error of some entries of a product, beside abs(x) %*% abs(y). Each factor is cut in halves
# whose products are exact, and sum() adds those in extended precision.
scaled_errors <- function(product, x, y, places) {
  halves <- function(v) {
    high <- v * 134217729 - (v * 134217729 - v)
    cbind(high, v - high)
  }
  apply(places, 1, function(at) {
    a <- halves(x[at[1], ])
    b <- halves(y[, at[2]])
    terms <- cbind(a[, 1] * b[, 1], a[, 1] * b[, 2], a[, 2] * b[, 1], a[, 2] * b[, 2])
    abs(sum(c(terms, -product[at[1], at[2]]))) / max(sum(abs(terms[, 1])), 1e-300)
  })
}

split_profile <- function(form, expr) {
  withr::with_options(list(oclmatrix.split = form), profile_of(as.matrix(expr)))
}

was_split <- function(profile) {
  any(startsWith(profile$kernels$kernel, "gemm_split"))
}

skip_without_form <- function(form) {
  skip_if_not(
    "cl_nv_device_attribute_query" %in% gpuInfo(context_idx = currentContext())$deviceExtensions,
    "needs an NVIDIA card"
  )
  skip_if(form == "wgmma" && !grepl("H[12]00", currentDevice()$device), "needs a Hopper card")
}

for (form in c("mma.sync", "wgmma")) {
  for (type in c("double", "float")) {
    name <- paste("a", type, "product by", form)

    test_on_devices(paste(name, "errs no more than the native one, or is left to it"), {
      skip_without_form(form)
      x <- random_matrix(2001, 1030)
      y <- random_matrix(1030, 2017)
      spans <- function(count) 10^runif(count, -15, 15)
      served <- list(
        normal = list(x, y),
        positive = list(abs(x) + 100, abs(y)),
        `rows of any size` = list(x * spans(2001), t(t(y) * spans(2017))),
        cancelling = list(cbind(x, x), rbind(y, -y * (1 + 1e-6 * rnorm(length(y)))))
      )
      declined <- list(
        `rows that span 30 orders` = list(x * spans(length(x)), y * spans(length(y))),
        triangular = list(x, y * upper.tri(y)),
        sparse = list(x * (runif(length(x)) < 0.02), y)
      )
      places <- cbind(c(1, 2001, sample(2001, 300)), c(1, 2017, sample(2017, 300)))
      for (case in names(c(served, declined))) {
        operands <- lapply(c(served, declined)[[case]], G, type = type)
        rounded <- lapply(operands, as.matrix)
        error_with <- function(form) {
          profile <- split_profile(form, operands[[1]] %*% operands[[2]])
          expect_identical(
            was_split(profile),
            !isFALSE(form) && case %in% names(served),
            info = case
          )
          max(scaled_errors(profile$value, rounded[[1]], rounded[[2]], places))
        }
        expect_lte(error_with(form), error_with(FALSE), label = case)
      }
    })

    test_on_devices(paste(name, "is exact on whole numbers, in any layout and in parts"), {
      skip_without_form(form)
      whole <- function(rows, cols) matrix(sample(c(-9:-1, 1:9), rows * cols, TRUE) + 0, rows, cols)
      x <- whole(2001, 1130)
      y <- whole(1130, 2017)
      X <- G(x, type = type)
      Y <- G(y, type = type)
      calls <- alist(X %*% Y, t(Y) %*% t(X), crossprod(X), tcrossprod(X))
      expected <- lapply(calls, eval, list(X = x, Y = y))
      for (bytes in list(NULL, if (type == "double") 2^29 else 2^27)) {
        withr::local_options(oclmatrix.memory = bytes)
        for (index in seq_along(calls)) {
          profile <- split_profile(form, eval(calls[[index]]))
          # A triangle of floats is more accurate in the native kernel's short slices.
          expect_true(was_split(profile) || (type == "float" && index > 2))
          expect_identical(profile$value, expected[[index]])
        }
      }
      x[cbind(1:3, 5:7)] <- c(NA, Inf, NaN)
      expect_same(split_profile(form, G(x, type = type) %*% Y)$value[1:5, ], x[1:5, ] %*% y)
    })
  }
}

test_that("the option takes only its own values", {
  withr::local_options(oclmatrix.split = "sometimes")
  expect_error(G(diag(2)), "oclmatrix.split", class = "oclmatrix_error_argument")
})

test_on_devices("a split product is replayed as one, although the budget has no room left for it", {
  skip_without_form("mma.sync")
  withr::local_options(oclmatrix.split = "mma.sync")
  X <- G(random_matrix(2048, 2048))
  product <- X %*% X
  first <- product[]
  withr::local_options(oclmatrix.memory = 2^27)
  expect_identical(replayed(product), first)
  expect_false(identical((X %*% X)[], first))
})
