axpy <- c(
  "// y + a * x, and a shift \\",
  "   that goes on",
  "typedef double real;",
  "#define STEP(i) \\",
  "  y[i] += a * x[i] + shift",
  "__kernel void axpy(__global const real *x, /* the result */ __global real *y,",
  "                   const real a, unsigned int shift) { STEP(get_global_id(0)); }"
)

test_on_devices("a kernel is a function of matrices and scalars that leaves its inputs alone", {
  x <- matrix(1:6 / 2, 2, dimnames = list(c("p", "q"), NULL))
  X <- G(x)
  Y <- X * 2
  kernel <- gpuKernel(axpy, "axpy")
  expect_same(kernel(X, Y, 0.5, 3L), 2.5 * x + 3)
  expect_same(kernel(shift = 0, a = 1, y = as.data.frame(x), x = 1:6)[, 1], x[, 1] + 1:2)
  expect_same(kernel(X, X, 1, 0, .global = 2) * 1, x + c(x[1:2], 0, 0, 0, 0))
  expect_same(list(X[], Y[]), list(x, 2 * x))

  grid <- gpuKernel(
    "kernel __attribute__((reqd_work_group_size(2, 1, 1)))
     void places(global float *c, global int *match, local int *scratch, long t) {
       const int row = get_global_id(0), at = row + get_global_id(1) * get_global_size(0);
       scratch[row] = at;
       barrier(CLK_LOCAL_MEM_FENCE);
       c[at] = get_global_id(1);
       match[at] = scratch[1 - row] + t;
     }"
  )
  results <- grid(x, integer(6), 2, -1, .local = c(2, 1))
  expect_s4_class(results$c, "fgpuMatrix")
  expect_same(unname(results$c[]), col(x) - 1)
  expect_same(results$match, c(0L, -1L, 2L, 1L, 4L, 3L))
})

test_on_devices("a wrong name, source, count or type is an error that says so", {
  expect_error(gpuKernel(axpy, "axpi"), "which are: axpy", class = "oclmatrix_error_kernel")
  expect_error(gpuKernel("nowhere.cl"), "no file", class = "oclmatrix_error_argument")
  expect_error(
    gpuKernel(sub("shift$", "shaft", axpy)),
    ":7:.*shaft",
    class = "oclmatrix_error_kernel"
  )
  expect_error(
    gpuKernel("kernel void f(global char *x) {}"),
    "`char`",
    class = "oclmatrix_error_kernel"
  )
  expect_error(
    gpuKernel(c("#pragma OPENCL EXTENSION cl_nobody_has : enable", axpy)),
    "lacks the extension cl_nobody_has"
  )
  kernel <- gpuKernel(axpy)
  expect_error(kernel(1, 2, 3), "shift is missing", class = "oclmatrix_error_argument")
  expect_error(kernel(1, 2, 3, 4, 5), "given more", class = "oclmatrix_error_argument")
  expect_error(kernel(G(1, type = "float"), 2, 3, 4), "`x` must be of type double, but is float")
  expect_error(kernel(1, 2, 1:2, 4), "`a` must be one number", class = "oclmatrix_error_type")
  expect_error(kernel(1, 2, 3, -1), "a uint holds", class = "oclmatrix_error_type")
  expect_error(kernel(1, 2, 3, 4, .global = 0), "positive", class = "oclmatrix_error_argument")
  expect_same(kernel(1, 2, 3, 4), 9)
})

test_on_devices("a file saved on Windows builds as a clean one does", {
  text <- paste0(c("// Gr\u00f6\u00dfe", axpy), "\r\n", collapse = "")
  marks <- list(`UTF-8` = c(0xef, 0xbb, 0xbf), `UTF-16LE` = c(0xff, 0xfe), CP1252 = NULL)
  for (encoding in names(marks)) {
    file <- withr::local_tempfile(pattern = "my kernel", fileext = ".cl")
    writeBin(c(as.raw(marks[[encoding]]), iconv(text, "UTF-8", encoding, toRaw = TRUE)[[1]]), file)
    expect_same(gpuKernel(file)(1:2, 3:4, 2, 1), c(6, 9), info = encoding)
  }
})

test_on_devices("gpuR's custom_opencl() defines a function that assigns its results", {
  file <- file.path(withr::local_tempdir(), "both.cl")
  writeLines(c(axpy, "kernel void negate(global double *y) { y[get_global_id(0)] *= -1; }"), file)
  queues <- list("axpy", c("axpy", "negate"), "axpy", "axpy")
  objects <- c(x = "vclVector", y = "vclVector", a = "scalar", shift = "scalar")
  custom_opencl(file, setup_opencl(objects, c("IN", "OUT", "IN", "IN"), queues), "double")
  u <- v <- vclVector(c(1, 2))
  both(u, v, 2, 1)
  expect_same(list(u[], v[]), list(c(1, 2), c(-4, -7)))
})

test_that("a kernel that crashes or never ends costs no other value", {
  skip_without_sessions()
  session <- in_new_session(variables = c(OCLMATRIX_DEVICE = "pocl"), {
    kept <- synchronize(gpuMatrix(1:4, 2) * 2)
    stray <- gpuKernel("kernel void stray(global int *x, long at) { x[at] = 7; }")
    endless <- gpuKernel("kernel void endless(volatile global int *x) { while (x[0]) {} }")
    endless(0L)
    options(oclmatrix.timeout = 3)
    problems <- c(
      tryCatch(endless(1L), oclmatrix_error_kernel = conditionMessage),
      tryCatch(stray(1L, 2^50), oclmatrix_error_kernel = conditionMessage)
    )
    options(oclmatrix.timeout = NULL)
    list(
      problems,
      stray(1L, 0)[],
      gpuProfile(as.matrix(kept), quiet = TRUE)[c("value", "launches")]
    )
  })
  expect_match(session$value[[1]][1], "no progress for 3 s")
  expect_match(session$value[[1]][2], "crashed with SIG")
  expect_identical(session$value[2:3], list(7L, list(value = matrix(1:4 * 2, 2), launches = 0)))
  expect_length(session$warnings, 0)
})

test_that("a kernel in doubles is never built for a device without them", {
  drivers <- local_drivers(faulty = list(no_fp64 = 1, at = "build", action = "abort"))
  session <- in_new_session(
    variables = drivers,
    tryCatch(gpuKernel(.(axpy)), error = conditionMessage)
  )
  expect_match(session$value, "no double precision")
  expect_identical(count_events(drivers, "fault"), 0L)
})
