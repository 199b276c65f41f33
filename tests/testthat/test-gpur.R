test_everywhere("gpuR's constructors give the one family of classes, under both its names", {
  x <- matrix(1:6 / 2, 2)
  for (type in c("double", "float", "integer")) {
    prefixed <- paste0(c("", substr(type, 1, 1)), "vcl")
    A <- vclMatrix(x, type = type)
    expect_identical(class(A), class(G(x, type = type)))
    expect_true(all(inherits(A, paste0(prefixed, "Matrix"), which = TRUE) > 0))
    expect_true(all(inherits(as.vclVector(A), paste0(prefixed, "Vector"), which = TRUE) > 0))
    expect_false(inherits(A, "vclVector"))
  }
  expect_false(inherits(vclMatrix(x), "fvclMatrix"))
  expect_same(vclMatrix(nrow = 2, ncol = 3), matrix(0, 2, 3))
  expect_same(vclMatrix(7, 2, 2, "int"), matrix(7L, 2, 2))
  expect_same(vclVector(length = 2L, type = "float"), c(0, 0))
  expect_same(vclVector(G(x), col = 2), x[, 2])
  expect_same(vclVector(G(x), row = 2), x[2, ])
  expect_identical(vclVector(1:3)[, ], 1:3)
  for (size in c(0, 1, 3)) {
    expect_same(identity_matrix(size), diag(size))
  }
  expect_identical(gpuType(identity_matrix(2, "float")), "float")
})

test_on_devices("ctx_id places a value, and leaves the context as it was", {
  before <- currentContext()
  A <- vclMatrix(diag(2), ctx_id = nrow(listContexts()))
  expect_output(print(A), "on host")
  expect_error(gpuVector(1, ctx_id = 99), class = "oclmatrix_error_device")
  expect_identical(currentContext(), before)
  expect_same(A + 1, diag(2) + 1)
})

test_everywhere("blocks, slices, permutations and copies never write through", {
  x <- matrix(1:12 / 2, 3)
  A <- vclMatrix(x, type = "float")
  for (part in list(deepcopy(A), block(A, 1L, 2L, 1L, 3L), slice(as.vclVector(A), 1, 4))) {
    part[1] <- 99
    expect_same(A, x)
  }
  expect_same(block(A, 2, 3, 4, 4), x[2:3, 4, drop = FALSE])
  expect_s4_class(block(A, 2, 2, 4, 4), "fgpuMatrix")
  expect_same(slice(vclVector(x), 2, 5), x[2:5])
  expect_same(permute(A, order = c(3, 1, 2)), x[c(3, 1, 2), ])
  expect_same(permute(A, 2, 4:1), x[, 4:1])
  expect_same(permute(vclVector(1:3), order = 3:1), 3:1)
  expect_error(block(A, 3, 2, 1, 1), "3 to 2 is not a range", class = "oclmatrix_error_argument")
  expect_error(slice(vclVector(1:3), 1, 4), "within 1 to 3", class = "oclmatrix_error_argument")
  expect_error(permute(A, order = c(1, 1, 2)), "once", class = "oclmatrix_error_argument")
})

test_everywhere("inplace() rebinds the caller's variable, and no other", {
  x <- matrix(1:4 / 2, 2)
  A <- B <- vclMatrix(x)
  held <- list(v = vclVector(1:2))
  inplace(`+`, A, B)
  inplace(`-`, 1, A)
  inplace(abs, A)
  inplace(`*`, held$v, 2L)
  expect_same(A, abs(1 - 2 * x))
  expect_same(B, x)
  expect_same(held$v, c(2L, 4L))
  expect_error(inplace(exp, A + 1), "not a variable", class = "oclmatrix_error_argument")
  expect_error(inplace(exp, x), class = "oclmatrix_error_type")
})

test_that("the helpers answer for the devices at hand", {
  helpers <- quote(vapply(
    c(
      has_gpu_skip,
      has_multiple_gpu_skip,
      has_cpu_skip,
      has_double_skip,
      has_multiple_double_skip,
      pocl_check
    ),
    function(helper) tryCatch(is.null(helper()), skip = function(skip) FALSE),
    NA
  ))
  drivers <- local_drivers(first = list(no_fp64 = 1), second = list(no_fp64 = 1))
  session <- in_new_session(variables = drivers, {
    passed <- .(helpers)
    refusal <- tryCatch(assert_has_double(1, 1), oclmatrix_error_device = conditionMessage)
    list(passed, refusal, set_device_context("CPU"), deviceType(), assert_has_double())
  })
  expect_identical(session$value[[1]], c(TRUE, TRUE, FALSE, FALSE, FALSE, TRUE))
  expect_match(session$value[[2]], "no double precision")
  expect_identical(session$value[3:5], list(1L, "host", NULL))
})
