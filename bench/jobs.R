# Eight analyses, written for ordinary matrices and run unchanged on the device.

# `data(n, p)` describes the operands of `run`; `twin` is in with_torch.py and with_jax.py.
jobs <- list()

jobs$ridge <- list(
  sizes = list(c(20000, 200), c(200000, 1000)),
  data = function(n, p) list(X = drawn(c(n, p)), y = drawn(c(n, 1))),
  run = quote({
    X <- scale(X)
    gram <- crossprod(X)
    moment <- crossprod(X, y)
    do.call(
      cbind,
      lapply(10^(-2:2), function(penalty) solve(gram + diag(penalty, ncol(X)), moment))
    )
  }),
  twin = "ridge(X, y)"
)

jobs$logistic <- list(
  sizes = list(c(10000, 100), c(200000, 500)),
  data = function(n, p) list(X = drawn(c(n, p)), y = drawn(c(n, 1), function(k) rbinom(k, 1, 0.5))),
  run = quote({
    beta <- matrix(0, ncol(X))
    for (iteration in 1:8) {
      mu <- plogis(X %*% beta)
      weights <- drop(mu * (1 - mu))
      beta <- beta + solve(crossprod(X * sqrt(weights)), crossprod(X, y - mu))
    }
    beta
  }),
  twin = "logistic(X, y)"
)

jobs$`randomized SVD` <- list(
  sizes = list(c(4000, 1000), c(50000, 4000)),
  data = function(n, p) list(X = drawn(c(n, p)), sketch = drawn(c(p, ceiling(p / 20)))),
  run = quote({
    Q <- qr.Q(qr(X %*% sketch))
    for (iteration in 1:2) {
      Q <- qr.Q(qr(X %*% crossprod(X, Q)))
    }
    svd(crossprod(Q, X), nu = 0, nv = 0)$d
  }),
  twin = "randomized_svd(X, sketch)"
)

jobs$`Gaussian process` <- list(
  sizes = list(c(1000, 8), c(12000, 8)),
  data = function(n, p) {
    list(X = drawn(c(n, p)), y = drawn(c(n, 1)), new = drawn(c(n %/% 4, p)))
  },
  run = quote({
    kernel <- function(A, B) exp(tcrossprod(A, B) / 4 - outer(rowSums(A^2), rowSums(B^2), "+") / 8)
    K <- kernel(X, X)
    diag(K) <- diag(K) + 0.1
    R <- chol(K)
    V <- backsolve(R, kernel(X, new), transpose = TRUE)
    cbind(crossprod(V, backsolve(R, y, transpose = TRUE)), 1 - colSums(V^2))
  }),
  twin = "gaussian_process(X, y, new)"
)

jobs$`k-means` <- list(
  sizes = list(c(10000, 20), c(1000000, 64)),
  data = function(n, p) list(X = drawn(c(n, p))),
  run = quote({
    centres <- X[seq_len(ncol(X)), ]
    for (iteration in 1:20) {
      nearest <- max.col(sweep(tcrossprod(X, centres), 2, rowSums(centres^2) / 2), "first")
      members <- outer(nearest, seq_len(nrow(centres)), "==")
      centres <- crossprod(members, X) / colSums(members)
    }
    centres
  }),
  twin = "k_means(X)"
)

jobs$`non-negative factorization` <- list(
  sizes = list(c(1000, 500), c(20000, 5000)),
  data = function(n, p) {
    rank <- ceiling(p / 50)
    lapply(list(V = c(n, p), W = c(n, rank), H = c(rank, p)), drawn, function(k) abs(rnorm(k)))
  },
  run = quote({
    for (iteration in 1:50) {
      H <- H * crossprod(W, V) / (crossprod(W) %*% H + 1e-9)
      W <- W * tcrossprod(V, H) / (W %*% tcrossprod(H) + 1e-9)
    }
    H
  }),
  twin = "factorization(V, W, H)"
)

jobs$`neural network` <- list(
  sizes = list(c(2000, 32), c(100000, 256)),
  data = function(n, p) {
    small <- function(k) rnorm(k) / p
    list(
      X = drawn(c(n, p)),
      Y = recycled(c(diag(10)[sample(10, n, TRUE), ]), c(n, 10)),
      W1 = drawn(c(p, 2 * p), small),
      W2 = drawn(c(2 * p, 10), small)
    )
  },
  run = quote({
    for (iteration in 1:30) {
      hidden <- tanh(X %*% W1)
      scores <- exp(hidden %*% W2)
      error <- (scores / rowSums(scores) - Y) / nrow(X)
      W1 <- W1 - 0.5 * crossprod(X, tcrossprod(error, W2) * (1 - hidden^2))
      W2 <- W2 - 0.5 * crossprod(hidden, error)
    }
    W2
  }),
  twin = "neural_network(X, Y, W1, W2)"
)

jobs$`conjugate gradients` <- list(
  sizes = list(c(1500, 1500), c(12000, 12000)),
  data = function(n, p) {
    # A period of n + 1 shifts each column by one: A is 0.8 to the power of distances on a ring.
    list(A = recycled(0.8^pmin(0:n, (n + 1):1), c(n, n)), b = drawn(c(n, 1)))
  },
  run = quote({
    x <- 0 * b
    direction <- residual <- b
    size <- sum(residual^2)
    for (iteration in 1:100) {
      image <- A %*% direction
      step <- size / sum(direction * image)
      x <- x + step * direction
      residual <- residual - step * image
      previous <- size
      size <- sum(residual^2)
      direction <- residual + size / previous * direction
    }
    x
  }),
  twin = "conjugate_gradients(A, b)"
)
