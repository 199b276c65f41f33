# Eight analyses, written for ordinary matrices and run unchanged on the device. Each is timed from
# ordinary data in to ordinary results out: beside base R when small, and PyTorch when large.
#
#   Rscript bench/analyses.R [pattern of the cases to run]

source("bench/harness.R")

# `data(n, p)` makes the arguments of `run`; `twin` is PyTorch's `run`, on data of the same shapes.
jobs <- list()

jobs$ridge <- list(
  sizes = list(c(20000, 200), c(200000, 1000)),
  data = function(n, p) list(X = random(n, p), y = random(n, 1)),
  run = function(X, y) {
    X <- scale(X)
    gram <- crossprod(X)
    moment <- crossprod(X, y)
    do.call(
      cbind,
      lapply(10^(-2:2), function(penalty) solve(gram + diag(penalty, ncol(X)), moment))
    )
  },
  twin = "
def run(X, y):
    X = (X - X.mean(0)) / X.std(0)
    gram, moment, eye = X.T @ X, X.T @ y, torch.eye(X.shape[1], device='cuda')
    return torch.cat([torch.linalg.solve(gram + 10.0**k * eye, moment) for k in range(-2, 3)], 1)"
)

jobs$logistic <- list(
  sizes = list(c(10000, 100), c(200000, 500)),
  data = function(n, p) list(X = random(n, p), y = (random(n, 1) > 0) + 0),
  run = function(X, y) {
    beta <- matrix(0, ncol(X))
    for (iteration in 1:8) {
      mu <- plogis(X %*% beta)
      weights <- drop(mu * (1 - mu))
      beta <- beta + solve(crossprod(X * sqrt(weights)), crossprod(X, y - mu))
    }
    beta
  },
  twin = "
def run(X, y):
    beta = X.new_zeros(X.shape[1], 1)
    for _ in range(8):
        mu = torch.sigmoid(X @ beta)
        Z = X * (mu * (1 - mu)).sqrt()
        beta = beta + torch.linalg.solve(Z.T @ Z, X.T @ (y - mu))
    return beta"
)

jobs$`randomized SVD` <- list(
  sizes = list(c(4000, 1000), c(50000, 4000)),
  data = function(n, p) list(X = random(n, p), sketch = random(p, p / 20)),
  run = function(X, sketch) {
    Q <- qr.Q(qr(X %*% sketch))
    for (iteration in 1:2) {
      Q <- qr.Q(qr(X %*% crossprod(X, Q)))
    }
    svd(crossprod(Q, X), nu = 0, nv = 0)$d
  },
  twin = "
def run(X, sketch):
    Q = torch.linalg.qr(X @ sketch).Q
    for _ in range(2):
        Q = torch.linalg.qr(X @ (X.T @ Q)).Q
    return torch.linalg.svdvals(Q.T @ X)"
)

jobs$`Gaussian process` <- list(
  sizes = list(c(1000, 8), c(12000, 8)),
  data = function(n, p) list(X = random(n, p), y = random(n, 1), new = random(n / 4, p)),
  run = function(X, y, new) {
    kernel <- function(A, B) exp(tcrossprod(A, B) / 4 - outer(rowSums(A^2), rowSums(B^2), "+") / 8)
    K <- kernel(X, X)
    diag(K) <- diag(K) + 0.1
    R <- chol(K)
    V <- backsolve(R, kernel(X, new), transpose = TRUE)
    cbind(crossprod(V, backsolve(R, y, transpose = TRUE)), 1 - colSums(V^2))
  },
  twin = "
def run(X, y, new):
    kernel = lambda A, B: torch.exp(-torch.cdist(A, B) ** 2 / 8)
    K = kernel(X, X)
    K.diagonal().add_(0.1)
    L = torch.linalg.cholesky(K)
    V = torch.linalg.solve_triangular(L, kernel(X, new), upper=False)
    z = torch.linalg.solve_triangular(L, y, upper=False)
    return torch.cat([V.T @ z, 1 - (V**2).sum(0)[:, None]], 1)"
)

jobs$`k-means` <- list(
  sizes = list(c(10000, 20), c(1000000, 64)),
  data = function(n, p) list(X = random(n, p)),
  run = function(X) {
    centres <- X[seq_len(ncol(X)), ]
    for (iteration in 1:20) {
      nearest <- max.col(sweep(tcrossprod(X, centres), 2, rowSums(centres^2) / 2), "first")
      members <- outer(nearest, seq_len(nrow(centres)), "==")
      centres <- crossprod(members, X) / colSums(members)
    }
    centres
  },
  twin = "
def run(X):
    k = X.shape[1]
    centres = X[:k]
    for _ in range(20):
        nearest = (X @ centres.T - (centres**2).sum(1) / 2).argmax(1)
        members = torch.nn.functional.one_hot(nearest, k).double()
        centres = members.T @ X / members.sum(0)[:, None]
    return centres"
)

jobs$`non-negative factorization` <- list(
  sizes = list(c(1000, 500), c(20000, 5000)),
  data = function(n, p) {
    lapply(list(V = random(n, p), W = random(n, p / 50), H = random(p / 50, p)), abs)
  },
  run = function(V, W, H) {
    for (iteration in 1:50) {
      H <- H * crossprod(W, V) / (crossprod(W) %*% H + 1e-9)
      W <- W * tcrossprod(V, H) / (W %*% tcrossprod(H) + 1e-9)
    }
    H
  },
  twin = "
def run(V, W, H):
    for _ in range(50):
        H = H * (W.T @ V) / (W.T @ W @ H + 1e-9)
        W = W * (V @ H.T) / (W @ (H @ H.T) + 1e-9)
    return H"
)

jobs$`neural network` <- list(
  sizes = list(c(2000, 32), c(100000, 256)),
  data = function(n, p) {
    list(
      X = random(n, p),
      Y = diag(10)[sample(10, n, TRUE), ],
      W1 = random(p, 2 * p) / p,
      W2 = random(2 * p, 10) / p
    )
  },
  run = function(X, Y, W1, W2) {
    for (iteration in 1:30) {
      hidden <- tanh(X %*% W1)
      scores <- exp(hidden %*% W2)
      error <- (scores / rowSums(scores) - Y) / nrow(X)
      W1 <- W1 - 0.5 * crossprod(X, tcrossprod(error, W2) * (1 - hidden^2))
      W2 <- W2 - 0.5 * crossprod(hidden, error)
    }
    W2
  },
  twin = "
def run(X, Y, W1, W2):
    for _ in range(30):
        hidden = torch.tanh(X @ W1)
        error = (torch.softmax(hidden @ W2, 1) - Y) / X.shape[0]
        W1 = W1 - 0.5 * (X.T @ (error @ W2.T * (1 - hidden**2)))
        W2 = W2 - 0.5 * (hidden.T @ error)
    return W2"
)

jobs$`conjugate gradients` <- list(
  sizes = list(c(1500, 1500), c(12000, 12000)),
  data = function(n, p) {
    list(A = as.matrix(0.8^abs(outer(gpuVector(1:n), 1:n, "-"))), b = random(n, 1))
  },
  run = function(A, b) {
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
  },
  twin = "
def run(A, b):
    x, direction, residual = torch.zeros_like(b), b, b
    size = (residual**2).sum()
    for _ in range(100):
        image = A @ direction
        step = size / (direction * image).sum()
        x, residual = x + step * direction, residual - step * image
        previous, size = size, (residual**2).sum()
        direction = residual + size / previous * direction
    return x"
)

on_device <- function(job, data) {
  as.matrix(do.call(job$run, lapply(data, gpuMatrix)))
}

for (name in Filter(is_wanted, names(jobs))) {
  job <- jobs[[name]]
  label <- function(size) {
    paste0(name, ", ", paste(format(size, scientific = FALSE, trim = TRUE), collapse = " x "))
  }
  data <- do.call(job$data, as.list(job$sizes[[1]]))
  in_base <- function() as.matrix(do.call(job$run, data))
  stopifnot(all.equal(on_device(job, data), in_base(), tolerance = 1e-5, check.attributes = FALSE))
  record(
    label(job$sizes[[1]]),
    seconds(function() on_device(job, data)),
    "base R",
    seconds(in_base),
    1
  )

  data <- do.call(job$data, as.list(job$sizes[[2]]))
  profile <- gpuProfile(on_device(job, data), quiet = TRUE)
  stopifnot(profile$bytes_down < 0.05 * profile$bytes_up + 2^23)
  file <- tempfile()
  connection <- file(file, "wb")
  for (x in data) {
    writeBin(`dim<-`(as.matrix(t(gpuMatrix(x))), NULL), connection)
  }
  close(connection)
  shapes <- toString(vapply(data, function(x) sprintf("(%d, %d)", nrow(x), ncol(x)), ""))
  setup <- sprintf("%s\ndata = load('%s', [%s])", job$twin, file, shapes)
  theirs <- peer(setup, "run(*[x.cuda() for x in data]).cpu()", 1)
  record(label(job$sizes[[2]]), seconds(function() on_device(job, data)), "PyTorch", theirs, 1)
  unlink(file)
}

report()
large <- do.call(rbind, results)
cat(
  "\nGeometric mean beside PyTorch:",
  round(exp(mean(log(large$speed[large$peer == "PyTorch"]))), 2),
  "\n"
)
