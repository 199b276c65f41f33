#' Mathematical functions
#'
#' @param x A `gpuMatrix` or `gpuVector`.
#' @name maps
#' @evalRd method_aliases("Math")
#' @include classes.R
#' @exportMethod Math
#' @keywords internal
NULL

# The method that S4 supplies for arrays fails on the cumulative functions.
setMethod("Math", "gpuMatrix", function(x) callGeneric(ordinary(x)))
