G <- gpuMatrix

# The host, PoCL, and whatever OCLMATRIX_DEVICE names.
contexts_under_test <- function() {
  contexts <- listContexts()
  pocl <- which(contexts$platform == "Portable Computing Language" & contexts$supported)
  pocl <- if (identical(Sys.getenv("NOT_CRAN"), "true")) head(pocl, 1)
  named <- Sys.getenv("OCLMATRIX_DEVICE")
  contexts[unique(c(nrow(contexts), pocl, if (nzchar(named)) setContext(named))), ]
}

# What base R has computed for us since a test began, as setup.R traces it.
host_work <- list2env(list(names = character(), is_expected = FALSE))

# Marks work that is meant to go to base R. Any other fails its test.
by_base_r <- function(expr) {
  before <- host_work$is_expected
  host_work$is_expected <- TRUE
  on.exit(host_work$is_expected <- before)
  expr
}

expect_no_host_work <- function(code) {
  host_work$names <- character()
  code
  if (deviceType() != "host") {
    expect_identical(unique(host_work$names), character(), label = "What was left to base R")
  }
}

# Runs a test on each back end. No work may fall back, so the host cannot pass for a device.
test_everywhere <- function(description, code, devices_only = FALSE, needs_doubles = TRUE) {
  code <- call("{", call("expect_no_host_work", substitute(code)))
  contexts <- contexts_under_test()
  if (devices_only) {
    contexts <- contexts[contexts$device_type != "host", ]
  }
  if (needs_doubles) {
    contexts <- contexts[vapply(contexts$context, deviceHasDouble, NA, gpu_idx = NULL), ]
  }
  before <- currentContext()
  withr::defer(setContext(before))
  withr::local_options(oclmatrix.fallback = "error")
  for (row in seq_len(nrow(contexts))) {
    setContext(contexts$context[row])
    withr::with_seed(
      1,
      eval(
        bquote(test_that(.(paste0(description, " [", contexts$device[row], "]")), .(code))),
        parent.frame()
      )
    )
  }
}

test_on_devices <- function(description, code) {
  eval.parent(substitute(test_everywhere(description, code, devices_only = TRUE)))
}

# As test_everywhere(), and on devices without doubles too.
test_floats <- function(description, code) {
  eval.parent(substitute(test_everywhere(description, code, needs_doubles = FALSE)))
}

random_matrix <- function(rows, cols) {
  matrix(rnorm(rows * cols), rows, cols)
}

# Small whole numbers, whose products are exact in every type and order of summation.
whole_matrix <- function(rows, cols) {
  matrix(as.double(sample(-4:4, rows * cols, replace = TRUE)), rows, cols)
}

profile_of <- function(expr) {
  gpuProfile(expr, quiet = TRUE)
}

# Base R's identical() tells NA from NaN, which not every version of testthat does.
expect_same <- function(object, expected, info = NULL) {
  object <- oclmatrix:::ordinary(object)
  if (identical(object, expected)) {
    return(succeed())
  }
  texts <- lapply(list(object, expected), function(x) deparse(x, control = c("all", "digits17")))
  if (identical(texts[[1]], texts[[2]])) {
    return(fail("The two are printed alike, but are not identical.", info))
  }
  first <- which(!mapply(identical, texts[[1]][seq_along(texts[[2]])], texts[[2]]))[1]
  fail(paste0("Found:    ", texts[[1]][first], "\nExpected: ", texts[[2]][first]), info)
}

outcome_of <- function(expr) {
  tryCatch(oclmatrix:::ordinary(expr), error = function(error) "an error")
}

# A forked child has no worker, so it replays whatever it reads.
replayed <- function(x) {
  skip_on_os("windows")
  parallel::mccollect(parallel::mcparallel(x[]))[[1]]
}
