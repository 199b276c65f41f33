# The host back end beside base R on its BLAS, with as many threads, and PoCL beside CLBlast:
#
#   Rscript bench/host.R [pattern of the cases to run]

source("bench/harness.R")
setContext("host")
message("BLAS: ", extSoftVersion()[["BLAS"]])

versus_base <- function(name, expr, data, target) {
  if (!is_wanted(name)) {
    return(invisible())
  }
  expr <- substitute(expr)
  ours <- lapply(data, gpuMatrix)
  stopifnot(all.equal(as.vector(eval(expr, ours)), as.vector(eval(expr, data))))
  theirs <- seconds(function() eval(expr, data))
  # OpenBLAS's threads spin for a while after their work.
  Sys.sleep(0.5)
  record(name, seconds(function() synchronize(eval(expr, ours))), "base R", theirs, target)
}

square <- list(A = random(2048, 2048), B = random(2048, 2048))
versus_base("A %*% B, 2048", A %*% B, square, 0.8)
if (is_wanted("PoCL") && "Portable Computing Language" %in% listContexts()$platform) {
  setContext("pocl")
  for (type in c("double", "float")) {
    A <- gpuMatrix(square$A, type = type)
    twin <- sprintf("product = Clblast(2048, numpy.%s, Clblast.CPU)", dtype(type))
    is_right <- function(result) {
      all.equal(result[1, ], drop(square$A[1, ] %*% square$A), tolerance = 1e-5)
    }
    versus(
      paste(type, "A %*% A, 2048, on PoCL"),
      A %*% A,
      c(twin, "product()"),
      1,
      is_right,
      peer_name = "CLBlast"
    )
  }
  setContext("host")
}
versus_base("crossprod(A), 2048", crossprod(A), square, NA)
versus_base("t(A), 2048", t(A), square, NA)
versus_base("A %*% B, 300", A %*% B, list(A = random(300, 300), B = random(300, 300)), NA)
tall <- list(X = random(100003, 201), v = random(201, 1), w = random(100003, 1))
versus_base("crossprod(X), 100003 x 201", crossprod(X), tall, NA)
versus_base("X %*% v, 100003 x 201", X %*% v, tall, NA)
versus_base("crossprod(X, w), 100003 x 201", crossprod(X, w), tall, NA)

large <- list(A = random(4096, 4096), B = random(4096, 4096))
versus_base("exp(-A * A / 2) * B + 1, 4096", exp(-A * A / 2) * B + 1, large, 2)
versus_base("sum((A - B)^2), 4096", sum((A - B)^2), large, 2)
versus_base("scale(A), 4096", scale(A), large, 2)
versus_base("softmax, 4096", (E <- exp(A - apply(A, 1, max))) / rowSums(E), large, 2)

report()
