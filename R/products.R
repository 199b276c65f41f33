#' Matrix products and transposes
#'
#' `%*%`, [crossprod()], [tcrossprod()] and [t()] take any mix of device and ordinary matrices and
#' vectors, and follow base R in their shapes, names and errors. A product is queued on the device
#' and the call returns at once. A transposed operand is not copied, and `crossprod(x)` computes one
#' triangle.
#'
#' A product is double, as in base R, unless an operand is a float on the device and the other is
#' not a double on the device. An element is `NA` if its row or column of the operands holds one.
#'
#' A large result with an inner dimension of at most 128 waits instead, as elementwise work does, so
#' that the operations which follow it can run in the same kernel.
#'
#' On NVIDIA's cards from compute capability 8.0 on, a large product is *split*, wherever a short
#' timing on the card shows a gain: doubles into 8-bit residues, whose products are exact, and
#' floats into two 16-bit halves. The error is no larger than without. Operands for which that
#' cannot be promised are multiplied in the plain way: those that are sparse, triangular or not
#' finite, or whose sizes differ widely within a row of `x` or a column of `y`. Splitting takes up
#' to an eighth of the memory budget as workspace; `options(oclmatrix.split = FALSE)` turns it off.
#'
#' @param x A `gpuMatrix` or `gpuVector`. In a product, one operand may be an ordinary numeric or
#'   logical matrix or vector.
#' @return A `gpuMatrix`; a result that is one number is an ordinary 1 x 1 matrix.
#' @examples
#' X <- as.gpuMatrix(trees)
#' crossprod(X)
#' X %*% c(1, 0, -1)
#' t(X) %*% X
#' @name products
#' @evalRd method_aliases("%*%", "crossprod", "tcrossprod")
#' @include stand-ins.R
#' @exportMethod "%*%"
NULL

set_pair_methods("%*%", function(x, y) multiply(x, y, "%*%"))
stand_in("crossprod", pair = TRUE, function(x, y = NULL, ...) {
  multiply(x, if (is.null(y)) x else y, "crossprod")
})
stand_in("tcrossprod", pair = TRUE, function(x, y = NULL, ...) {
  multiply(x, if (is.null(y)) x else y, "tcrossprod")
})

multiply <- function(x, y, form) {
  result <- .External(C_multiply, x, y, form, FALSE)
  if (is.null(result) && !has_own_product(x, form) && !has_own_product(y, form)) {
    result <- .External(C_multiply, x, y, form, TRUE)
  }
  if (!isS4(result)) {
    result <- native(result)
  }
  if (is.null(result)) {
    return(multiply_elsewhere(x, y, form))
  }
  if (!is.null(attr(x, "dimnames")) || !is.null(attr(y, "dimnames"))) {
    dimnames(result) <- product_dimnames(x, y, form, dim(result))
  }
  result
}

# From version 4.3 on, R looks for such S3 methods.
has_own_product <- function(x, form) {
  getRversion() >= "4.3" && has_s3_method(c(form, "matrixOps"), x)
}

# Complex numbers are base R's business, and other packages' matrices are theirs.
multiply_elsewhere <- function(x, y, form) {
  for (operand in list(x, y)) {
    is_foreign <- (isS4(operand) && !has_device_class(operand)) || has_own_product(operand, form)
    if (!is_numbers(operand) && !is.complex(operand) && !is_foreign) {
      abort(
        "type",
        "requires numeric/complex matrix/vector arguments, but one is ",
        describe_class(operand),
        if (is.data.frame(operand)) "; use as.gpuMatrix() on it"
      )
    }
  }
  on_host(form, list(x, y), fun = match.fun(form), kind = "shape")
}

product_dimnames <- function(x, y, form, shape) {
  # An array that is not a matrix lends its first names where it spans the whole side.
  side <- function(operand, margin, extent, lends) {
    labels <- attr(operand, "dimnames")
    if (is.matrix(operand)) {
      labels[margin]
    } else if (lends && length(operand) == extent) {
      labels[1]
    }
  }
  rows <- side(x, if (form == "crossprod") 2 else 1, shape[1], form == "%*%")
  cols <- side(y, if (form == "tcrossprod") 1 else 2, shape[2], form != "tcrossprod")
  if (is.null(rows[[1]]) && is.null(cols[[1]])) {
    return(NULL)
  }
  c(if (is.null(rows)) list(NULL) else rows, if (is.null(cols)) list(NULL) else cols)
}

#' @rdname products
#' @export
t.gpuObject <- function(x) {
  if (!holds_numbers(x) || length(dim_of(x)) > 2) {
    return(on_host("t", list(x), kind = "shape"))
  }
  result <- native(.External(C_transpose, x))
  if (!has_extras(x)) {
    return(result)
  }
  kept <- attributes(x)
  if (is.matrix(x)) {
    if (!is.null(kept$dimnames)) dimnames(result) <- rev(kept$dimnames)
  } else if (!is.null(names(x))) {
    dimnames(result) <- c(list(NULL), if (is.array(x)) dimnames(x) else list(names(x)))
  }
  inherit(result, x, "others")
}
