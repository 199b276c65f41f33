#' What runs where
#'
#' These functions run on the device when a value that is there stands in one of the arguments
#' shown. So do the operators, the `Math`, `Math2` and `Summary` groups, and every function that is
#' written in terms of them, such as `mad()`, `det()` and `factorial()`.
#'
#' Any other function gets the right answer from a download, as do the uses in the last column and
#' all operands of another type or class. [gpuProfile()] lists such calls in your own code, and
#' `options(oclmatrix.fallback = "error")` refuses the large ones that come through this package.
#'
#' @evalRd overview_section()
#' @seealso [elementwise], [reductions], [sorting], [quantiles], [groups], [apply], [distributions],
#'   [products], [solvers], [oclmatrix-differences]
#' @name oclmatrix-functions
NULL

# The uses that a function leaves to base R; TRUE stands for all of them.
left_to_base <- list(
  all.equal = TRUE,
  apply = "functions with other calls than those in its help",
  as.data.frame = TRUE,
  as.matrix = "all but a dist",
  as.vector = TRUE,
  ave = "other functions than sums, means, extremes and their kin",
  chol = "pivot = TRUE",
  cor = "Kendall's; Spearman's of pairs with gaps",
  cov = "Kendall's; Spearman's of pairs",
  dchisq = "ncp",
  dbeta = "ncp",
  df = "ncp",
  dt = "ncp",
  dist = "canberra, binary, minkowski",
  duplicated = "incomparables",
  eigen = "matrices that are not symmetric",
  embed = TRUE,
  I = TRUE,
  outer = "arrays",
  p.adjust = "hommel",
  pbeta = "ncp",
  pchisq = "ncp",
  pf = "ncp",
  print = TRUE,
  pt = "ncp",
  qr = "LAPACK = TRUE",
  rle = TRUE,
  rowsum = "missing groups",
  sort = "index.return",
  str = TRUE,
  tapply = "other functions than sums, means, extremes and their kin",
  toeplitz = TRUE,
  ts = TRUE,
  unique = "incomparables"
)

# By function, the arguments that it takes device values on: the stand-ins, and the S3 methods.
served_functions <- function() {
  generics <- sub("[.]gpuObject$", "", ls(topenv(), pattern = "^[a-z].*[.]gpuObject$"))
  first_argument <- function(generic) names(formals(topenv()[[paste0(generic, ".gpuObject")]]))[1]
  served <- sapply(generics, first_argument, simplify = FALSE)
  served[names(stand_ins)] <- lapply(names(stand_ins), function(name) stand_ins[[name]]$on)
  served <- served[!vapply(left_to_base[names(served)], isTRUE, NA)]
  served[order(chartr("A-Z", "a-z", names(served)), method = "radix")]
}

# For roxygen.
overview_section <- function() {
  served <- served_functions()
  left <- vapply(left_to_base[names(served)], toString, "")
  rows <- sprintf(
    "\\code{%s} \\tab \\code{%s} \\tab %s \\cr",
    names(served),
    vapply(served, toString, ""),
    left
  )
  heads <- "\\strong{Function} \\tab \\strong{Device values in} \\tab \\strong{Left to base R} \\cr"
  c("\\section{Functions}{\\tabular{lll}{", heads, gsub("%", "\\%", rows, fixed = TRUE), "}}")
}
