# Drivers that are installed but give no device, and loaders other than the usual one.

first_use <- quote({
  A <- gpuMatrix(diag(2))
  list(
    right = identical(solve(A %*% A + 1)[], solve(diag(2) + 1)),
    device = currentDevice()$device,
    report = paste(capture.output(gpuReport()), collapse = "\n")
  )
})

# A folder with an .icd file of each text.
local_registry <- function(..., envir = parent.frame()) {
  skip_without_sessions()
  folder <- withr::local_tempdir(.local_envir = envir)
  texts <- c(...)
  Map(writeLines, texts, file.path(folder, paste0(names(texts), ".icd")))
  c(OCL_ICD_VENDORS = folder)
}

compiled <- function(source, name, flags = NULL, envir = parent.frame()) {
  skip_without_sessions()
  library <- file.path(withr::local_tempdir(.local_envir = envir), name)
  compile_library(withr::local_tempfile(fileext = ".c", lines = source), library, flags)
  library
}

test_that("a GPU's driver that gives no device is explained, and the first use says so once", {
  skip_without_sessions()
  needed <- compiled("int needed(void) { return 1; }", "libneeded.so")
  flags <- c("-L", dirname(needed), "-lneeded")
  needy <- compiled("int needed(void); int f(void) { return needed(); }", "libigdrcl.so", flags)
  cardless <- compiled("void *clGetExtensionFunctionAddress() { return 0; }", "libamdocl64.so")
  cases <- list(
    c("libnvidia-opencl.so.404", "could not be loaded.*No such file", "nvidia-smi"),
    c(needy, "could not be loaded: libneeded.so", "intel-opencl-icd anew"),
    c(cardless, "offers no platform", "/dev/kfd"),
    c(needed, "not an OpenCL driver", "Update this driver"),
    c("", "names no library", "remove its registration")
  )
  for (case in cases) {
    session <- in_new_session(.(first_use), local_registry(card = case[1]))
    expect_identical(session$value[1:2], list(right = TRUE, device = "host"))
    expect_one_warning(session, "fallback", paste0("on the host instead of .*", case[2]))
    expect_match(session$value$report, paste0("Driver .*", case[2], ".*", case[3]))
    expect_match(session$value$report, "OpenCL loader: /.*libOpenCL.so")
  }
})

test_that("the warning comes although no kernel is ever asked for", {
  session <- in_new_session(det(gpuMatrix(diag(2))), local_registry(card = "libamdocl404.so"))
  expect_one_warning(session, "fallback", "libamdocl404.so")
})

test_that("an absence that hides no GPU is reported without a warning", {
  drivers <- local_drivers(healthy = list())
  writeLines("libnvidia-opencl.so.404", file.path(drivers, "broken.icd"))
  registries <- list(
    "libnvidia-opencl.so.404: absent" = drivers,
    "libpocl.so.404: absent" = local_registry(cpu = "libpocl.so.404"),
    "nowhere: absent, because the folder cannot be read" = c(OCL_ICD_VENDORS = "/nowhere")
  )
  for (line in names(registries)) {
    session <- in_new_session(.(first_use), registries[[line]])
    expect_match(session$value$report, line, fixed = TRUE)
    expect_length(session$warnings, 0)
  }
})

test_that("the report says how to wake Mesa's rusticl", {
  skip_if_not(file.exists("/etc/OpenCL/vendors/rusticl.icd"), "Mesa is not installed")
  variables <- c(local_registry(mesa = "libRusticlOpenCL.so.1"), RUSTICL_ENABLE = "none")
  session <- in_new_session(.(first_use), variables)
  expect_match(session$value$report, "it finds no device\n.*RUSTICL_ENABLE names its driver")
  expect_length(session$warnings, min(1, length(Sys.glob("/dev/dri/renderD*"))))
})

test_that("a missing loader is explained", {
  drivers <- local_drivers(healthy = list())
  broken <- withr::local_tempdir()
  writeLines("not a library", file.path(broken, "libOpenCL.so.1"))
  session <- in_new_session(variables = c(drivers, OPENCL_DYLIB_PATH = ""), {
    Sys.setenv(LD_LIBRARY_PATH = .(broken))
    .(first_use)
  })
  expect_one_warning(session, "fallback", "there is no OpenCL loader")
  expect_match(session$value$report, "OpenCL loader: none;.*libOpenCL.so.1.*ocl-icd-libopencl1")
})

test_that("a loader that puts no slash after its folder finds the driver", {
  loader <- compiled(
    name = "libcareless.so",
    c(
      "#include <stdio.h>",
      "#include <stdlib.h>",
      "int clGetPlatformIDs() {",
      "  char path[4096];",
      '  snprintf(path, sizeof path, "%sdriver.icd", getenv("OCL_ICD_VENDORS"));',
      '  exit(fopen(path, "r") ? 7 : 8);',
      "}"
    )
  )
  variables <- c(local_registry(card = "libcard.so"), OPENCL_DYLIB_PATH = loader)
  expect_match(in_new_session(.(first_use), variables)$value$report, "exited with status 7")
})

test_that("folders that are not ASCII serve in the C locale", {
  drivers <- local_drivers(healthy = list())
  folder <- file.path(withr::local_tempdir(), rawToChar(as.raw(c(0x47, 0x72, 0xC3, 0xBC, 0x6E))))
  dir.create(folder)
  file.copy(c(find.package("oclmatrix"), dir(drivers, full.names = TRUE)), folder, recursive = TRUE)
  writeLines(file.path(folder, "healthy.so"), file.path(folder, "healthy.icd"), useBytes = TRUE)
  script <- "library(oclmatrix); A <- gpuMatrix(2, 2, 2); cat(sum(A %*% A), currentDevice()$device)"
  withr::local_envvar(session_variables(
    folder,
    c(
      LC_ALL = "C",
      R_LIBS = folder,
      TMPDIR = folder,
      OCL_ICD_VENDORS = folder,
      OCLMATRIX_FALLBACK = "error"
    )
  ))
  printed <- system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(script)), stdout = TRUE)
  expect_identical(printed, "32 healthy")
  expect_gt(length(dir(file.path(folder, "R", "oclmatrix"))), 0)
})
