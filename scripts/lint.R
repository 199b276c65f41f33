# Lints all R code. Tests and benchmarks use what their helpers define, so those names are declared.

library(testthat)
library(oclmatrix)
defined_in <- function(file) {
  assignments <- Filter(function(code) identical(code[[1]], quote(`<-`)), as.list(parse(file)))
  vapply(assignments, function(code) deparse(code[[2]]), "")
}
helpers <- c(
  Sys.glob("tests/testthat/helper-*.R"),
  paste0("bench/", c("harness", "peers", "rows"), ".R")
)
for (name in c(unlist(lapply(helpers, defined_in)), ".", "R_PACKAGE_DIR", "R_ARCH")) {
  assign(name, function(...) NULL)
}

lints <- lintr::lint_dir()
print(lints)
quit(status = length(lints) > 0)
