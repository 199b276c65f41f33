# Twenty everyday scripts, as their users would write them. Each runs with its data on the device,
# where no call may hand base R more than 64 KiB, and once in base R, where gpuRnorm() is rnorm().
#
#   Rscript bench/scripts.R [pattern of the cases to run]

source("bench/harness.R")

# Data in capitals go to the device. `data` is a function of the two sides.
script <- function(name, sides, data, code) {
  sides <- shrunk(sides)
  code <- substitute(code)
  name <- label(name, sides)
  attempt(name, 1, {
    set.seed(1)
    ordinary <- data(sides[1], sides[2])
    move <- function(x) if (is.matrix(x)) gpuMatrix(x) else gpuVector(x)
    capitals <- grepl("^[A-Z]", names(ordinary))
    moved <- replace(ordinary, capitals, lapply(ordinary[capitals], move))
    run <- function(data) {
      set.seed(2)
      eval(code, data, globalenv())[]
    }
    profile <- allowing_lapack(gpuProfile(run(moved), quiet = TRUE))
    left <- profile$host[profile$host$bytes > 2^16 * profile$host$times, ]
    left <- left[!grepl("LAPACK", left$reason), ]
    if (nrow(left) > 0) {
      stop("it left the device for ", toString(paste(left$call, "as", left$reason)))
    }
    start <- now()
    expected <- run(c(
      ordinary,
      gpuRnorm = rnorm,
      gpuRunif = runif,
      gpuMatrix = matrix,
      nearest = nearest_by_sorting
    ))
    theirs <- now() - start
    error <- discrepancy(fingerprint(profile$value), fingerprint(expected))
    check_agreement(error)
    record(
      name,
      allowing_lapack(seconds(function() run(moved))),
      "base R",
      theirs,
      1,
      error = error
    )
  })
}

nearest_by_sorting <- function(x, k) {
  columns <- t(x)
  others <- function(row) order(colSums((columns - x[row, ])^2))[1 + seq_len(k)]
  list(index = t(vapply(seq_len(nrow(x)), others, integer(k))))
}

normal <- function(n, p) matrix(rnorm(n * p), n, p)
counts <- function(n, p) matrix(rnbinom(n * p, mu = exp(rnorm(n, 3)), size = 4), n, p)
halves <- function(n) factor(rep_len(c("case", "control"), n))

# Genomics -----------------------------------------------------------------------------------------

script("quantile normalization", c(20000, 300), function(n, p) list(X = exp(normal(n, p))), {
  reference <- rowMeans(apply(X, 2, sort))
  normalized <- apply(X, 2, function(x) reference[rank(x, ties.method = "min")])
  apply(log2(normalized), 1, mad)
})

script(
  "t tests of all genes",
  c(50000, 200),
  function(n, p) list(X = normal(n, p), group = halves(p)),
  {
    statistic <- apply(X, 1, function(x) {
      a <- x[group == "case"]
      b <- x[group == "control"]
      (mean(a) - mean(b)) / sqrt(var(a) / length(a) + var(b) / length(b))
    })
    p <- 2 * pt(-abs(statistic), ncol(X) - 2)
    sort(p.adjust(p, "BH"))
  }
)

genotypes <- function(n, p) {
  calls <- matrix(rbinom(n * p, 2, rep(runif(p, 0, 0.5), each = n)), n, p)
  list(G = replace(calls, sample(n * p, n * p / 100), NA), y = rnorm(n))
}
script("association scan", c(2000, 20000), genotypes, {
  frequency <- colMeans(G, na.rm = TRUE) / 2
  G <- G[, pmin(frequency, 1 - frequency) > 0.1]
  G <- apply(G, 2, function(g) {
    g[is.na(g)] <- mean(g, na.rm = TRUE)
    g
  })
  statistic <- nrow(G) * cor(G, y)^2
  inflation <- median(statistic) / qchisq(0.5, 1)
  -log10(pchisq(statistic / inflation, 1, lower.tail = FALSE))
})

cells <- function(n, p) list(X = t(counts(p, n)), type = sample(letters[1:12], n, TRUE))
script("pseudobulk and variable genes", c(20000, 2000), cells, {
  X <- log1p(X / rowSums(X) * 1e4)
  dispersion <- apply(X, 2, function(x) var(x) / mean(x))
  variable <- order(dispersion, decreasing = TRUE)[seq_len(ncol(X) / 4)]
  rowsum(X[, variable], type) / c(table(type))
})

script("marker genes by rank sums", c(10000, 1000), cells, {
  sizes <- c(table(type))
  sums <- rowsum(apply(X, 2, rank), type)
  z <- (sums - sizes * (nrow(X) + 1) / 2) / sqrt(sizes * (nrow(X) - sizes) * (nrow(X) + 1) / 12)
  pnorm(z, lower.tail = FALSE, log.p = TRUE)
})

script("size factors and dispersions", c(20000, 100), function(n, p) list(Y = counts(n, p)), {
  centres <- rowMeans(log(Y))
  factors <- apply(Y, 2, function(y) exp(median((log(y) - centres)[is.finite(centres)])))
  mu <- rowMeans(sweep(Y, 2, factors, "/")) %o% factors
  size <- rep(2, nrow(Y))
  for (iteration in 1:4) {
    score <- rowSums(digamma(Y + size) - digamma(size) - log1p(mu / size) + (mu - Y) / (size + mu))
    slope <- rowSums(trigamma(Y + size) - trigamma(size) + 1 / size - 1 / (size + mu))
    size <- size * exp(pmax(pmin(score / abs(slope) / size, 0.5), -0.5))
  }
  size
})

# Spatial statistics -------------------------------------------------------------------------------

sites <- function(n, p) list(S = matrix(runif(n * p), n, p), Z = rnorm(n))

script("Matern likelihood", c(2500, 2), sites, {
  h <- as.matrix(dist(S)) / 0.1
  K <- 2^(1 - 1.3) / gamma(1.3) * h^1.3 * besselK(h, 1.3)
  diag(K) <- 1.1
  R <- chol(K)
  -sum(log(diag(R))) - sum(backsolve(R, Z, transpose = TRUE)^2) / 2
})

script("empirical variogram", c(4000, 2), sites, {
  D <- as.matrix(dist(S))
  pairs <- upper.tri(D)
  bins <- findInterval(D[pairs], seq(0, 0.7, 0.05))
  tapply(outer(Z, Z, "-")[pairs]^2 / 2, bins, mean)
})

script("local Moran's I", c(6000, 2), sites, {
  neighbours <- nearest(S, k = 8)$index
  z <- (Z - mean(Z)) / sd(Z)
  local <- z * rowMeans(gpuMatrix(z[neighbours], nrow(S)))
  2 * pnorm(-abs(local) * sqrt(8))
})

script("Ripley's K and the G function", c(4000, 2), sites, {
  D <- as.matrix(dist(S))
  radii <- seq(0.005, 0.25, 0.005)
  K <- cumsum(tabulate(findInterval(D[lower.tri(D)], radii) + 1, length(radii))) * 2 / nrow(S)^2
  diag(D) <- Inf
  cbind(K, G = findInterval(radii / 10, sort(apply(D, 1, min))) / nrow(S))
})

# MCMC ---------------------------------------------------------------------------------------------

binary_data <- function(n, p) list(X = normal(n, p), Y = rbinom(n, 1, 0.4))

script("Metropolis, 100 chains", c(5000, 10), binary_data, {
  posterior <- function(B) {
    colSums(dbinom(Y, 1, plogis(X %*% B), log = TRUE)) + colSums(dnorm(B, 0, 5, log = TRUE))
  }
  B <- gpuMatrix(gpuRnorm(ncol(X) * 100, 0, 0.1), ncol(X))
  current <- posterior(B)
  for (iteration in 1:30) {
    proposal <- B + gpuRnorm(length(B), 0, 0.02)
    proposed <- posterior(proposal)
    accepted <- log(gpuRunif(100)) < proposed - current
    B[, accepted] <- proposal[, accepted]
    current <- ifelse(accepted, proposed, current)
  }
  B
})

script("probit Gibbs sampler", c(200000, 20), binary_data, {
  R <- chol(crossprod(X))
  beta <- matrix(0, ncol(X))
  for (iteration in 1:30) {
    eta <- drop(X %*% beta)
    below <- pnorm(0, eta)
    u <- gpuRunif(nrow(X))
    z <- qnorm(ifelse(Y == 1, below + u * (1 - below), u * below), eta)
    beta <- backsolve(R, backsolve(R, crossprod(X, z), transpose = TRUE) + gpuRnorm(ncol(X)))
  }
  beta
})

script("posterior summaries", c(4000, 2000), function(n, p) list(Draws = normal(n, p)), {
  scores <- qnorm((apply(Draws, 2, rank) - 3 / 8) / (nrow(Draws) + 1 / 4))
  chain <- rep_len(1:4, nrow(Draws))
  means <- rowsum(scores, chain) / (nrow(Draws) / 4)
  within <- colMeans((scores - means[chain, ])^2)
  summaries <- apply(Draws, 2, function(x) {
    c(mean = mean(x), sd = sd(x), quantile(x, c(0.025, 0.5, 0.975)))
  })
  rbind(summaries, rhat = sqrt(1 + apply(means, 2, var) / within))
})

poisson_fit <- function(n, p) list(X = normal(n, 5), Y = rpois(n, 2), Draws = normal(p, 5) / 20)
script("WAIC and predictive checks", c(10000, 1000), poisson_fit, {
  rates <- 2 * exp(tcrossprod(X, Draws))
  pointwise <- dpois(Y, rates, log = TRUE)
  lppd <- apply(pointwise, 1, function(x) max(x) + log(mean(exp(x - max(x)))))
  cbind(lppd - apply(pointwise, 1, var), rowMeans(ppois(Y, rates)))
})

# Resampling ---------------------------------------------------------------------------------------

script(
  "bootstrap of robust statistics",
  c(5000, 2000),
  function(n, p) list(V = rexp(n), times = p),
  {
    resamples <- gpuMatrix(V[ceiling(gpuRunif(length(V) * times, 0, length(V)))], length(V))
    statistics <- apply(resamples, 2, function(x) c(median(x), mean(x, trim = 0.1), IQR(x)))
    apply(statistics, 1, quantile, c(0.025, 0.975))
  }
)

script(
  "permutation test of the largest t",
  c(500, 5000),
  function(n, p) list(X = normal(n, p), Y = rnorm(n)),
  {
    shuffled <- apply(gpuMatrix(gpuRunif(nrow(X) * 2000), nrow(X)), 2, function(u) Y[order(u)])
    largest <- apply(abs(cor(X, shuffled)), 2, max)
    1 - findInterval(abs(cor(X, Y)), sort(largest)) / 2001
  }
)

script("leave-one-out neighbours and AUC", c(4000, 30), binary_data, {
  neighbours <- nearest(scale(X), k = 15)$index
  votes <- apply(neighbours, 1, function(rows) cumsum(Y[rows]) / seq_along(rows))
  apply(votes, 1, function(score) (mean(rank(score)[Y == 1]) - (sum(Y) + 1) / 2) / sum(Y == 0))
})

# Finance ------------------------------------------------------------------------------------------

script("Asian and barrier options", c(250, 100000), function(n, p) list(days = n, paths = p), {
  steps <- gpuMatrix(gpuRnorm(days * paths, 0.03 / days, 0.2 / sqrt(days)), days)
  prices <- 100 * exp(apply(steps, 2, cumsum))
  payoffs <- apply(prices, 2, function(s) {
    c(max(mean(s) - 100, 0), if (min(s) < 85) 0 else max(s[days] - 100, 0))
  })
  rowMeans(payoffs)
})

returns <- function(n, p) list(R = matrix(rt(n * p, 4) / 100, n, p))

script("value at risk and drawdowns", c(2500, 5000), returns, {
  apply(R, 2, function(r) {
    risk <- quantile(r, 0.01, names = FALSE)
    wealth <- cumprod(1 + r)
    c(risk, mean(r[r <= risk]), max(1 - wealth / cummax(wealth)), mean(r) / sd(r))
  })
})

script("copula and decile portfolios", c(2500, 1500), returns, {
  dependence <- 2 * sin(pi / 6 * cor(R, method = "spearman"))
  deciles <- ceiling(10 * t(apply(R[-nrow(R), ], 1, rank)) / ncol(R))
  excess <- R[-1, ] - ave(R[-1, ], row(deciles))
  cbind(tapply(excess, deciles, mean), quantile(dependence[upper.tri(dependence)], 1:10 / 11))
})

report()
