# The host back end beside base R on its BLAS, and PoCL beside CLBlast:
#
#   Rscript bench/host.R [pattern of the cases to run]

source("bench/harness.R")
setContext("host")
message("BLAS: ", extSoftVersion()[["BLAS"]])

square <- function(expr, side, target, name = deparse(substitute(expr))) {
  n <- shrunk(side)
  versus_base(label(name, n), substitute(expr), squares(n), target)
}

square(A %*% B, 2048, 0.8)
if ("Portable Computing Language" %in% listContexts()$platform) {
  setContext("pocl")
  n <- shrunk(2048)
  for (type in c("double", "float")) {
    name <- label(paste(type, "A %*% B"), n, "on PoCL")
    versus(name, quote(A %*% B), squares(n, type), clblast_twin, 1)
  }
  setContext("host")
}
square(crossprod(A), 2048, NA)
square(t(A), 2048, NA)
square(A %*% B, 300, NA)

shape <- shrunk(c(100003, 201))
tall <- list(X = drawn(shape), v = drawn(c(shape[2], 1)), w = drawn(c(shape[1], 1)))
for (expr in alist(crossprod(X), X %*% v, crossprod(X, w))) {
  versus_base(label(deparse(expr), shape), expr, tall, NA)
}

square(exp(-A * A / 2) * B + 1, 4096, 2)
square(sum((A - B)^2), 4096, 2)
square(scale(A), 4096, 2)
square((E <- exp(A - apply(A, 1, max))) / rowSums(E), 4096, 2, "softmax")

report()
