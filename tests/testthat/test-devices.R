info_fields <- c(
  "deviceName",
  "deviceVendor",
  "numberOfCores",
  "maxWorkGroupSize",
  "maxWorkItemDim",
  "maxWorkItemSizes",
  "deviceMemory",
  "clockFreq",
  "localMem",
  "maxAllocatableMem",
  "available",
  "deviceExtensions",
  "double_support"
)

test_everywhere("every description agrees on the device in use", {
  contexts <- listContexts()
  expect_named(
    contexts,
    c(
      "context",
      "platform",
      "platform_index",
      "device",
      "device_index",
      "device_type",
      "supported",
      "reason"
    )
  )
  row <- contexts[currentContext(), ]
  expect_identical(
    currentDevice(),
    list(device = row$device, device_index = row$device_index + 1L, device_type = deviceType())
  )
  expect_identical(currentPlatform()$platform, row$platform)
  expect_named(gpuInfo(), info_fields)
  expect_named(cpuInfo(), info_fields)
  expect_identical(gpuInfo(currentDevice()$device_index)$deviceName, row$device)
  if (detectGPUs() == 0) {
    expect_identical(gpuInfo()$deviceName, row$device)
  }
  expect_identical(deviceHasDouble(), gpuInfo(context_idx = row$context)$double_support)
  expect_identical(
    c(detectGPUs(), detectCPUs()),
    c(sum(contexts$device_type == "gpu"), sum(contexts$device_type == "cpu"))
  )
})

test_on_devices("a device is chosen by number or by part of a name, in any case", {
  context <- currentContext()
  expect_identical(
    platformInfo(currentPlatform()$platform_index)$platformName,
    currentPlatform()$platform
  )
  for (id in list(
    as.double(context),
    toupper(substr(currentDevice()$device, 1, 9)),
    tolower(currentPlatform()$platform)
  )) {
    expect_identical(setContext("HOST"), nrow(listContexts()))
    expect_identical(setContext(id), context)
  }
})

test_on_devices("values follow a change of device", {
  x <- whole_matrix(20, 20)
  device <- currentContext()
  squared <- G(x) %*% x
  setContext("host")
  on_host <- profile_of(squared %*% x)
  setContext(device)
  back <- profile_of(on_host$value %*% squared)
  expect_identical(
    c(on_host$kernels$device, back$kernels$device),
    c("host", currentDevice()$device)
  )
  expect_identical(c(on_host$bytes_down, back$bytes_up), c(3200, 3200))
  expect_same(back$value, x %*% x %*% x %*% x %*% x)
})

test_that("a device that does not exist is refused, and the choice stands", {
  before <- currentContext()
  for (id in list(99, 0, 1.5, "no such %s card")) {
    expect_error(setContext(id), "There is no device.*host", class = "oclmatrix_error_device")
  }
  expect_error(setContext(NA), class = "oclmatrix_error_argument")
  expect_error(gpuInfo(99), "There is no device 99", class = "oclmatrix_error_device")
  expect_error(gpuInfo(context_idx = 99), "no context 99", class = "oclmatrix_error_device")
  expect_error(platformInfo(99), "no platform 99", class = "oclmatrix_error_device")
  expect_identical(currentContext(), before)
})

test_that("a bad option is named", {
  bad <- list(
    fallback = "loud",
    verify = "yes",
    timeout = -1,
    memory = 10,
    threads = NA,
    portable = 1
  )
  for (name in names(bad)) {
    withr::with_options(stats::setNames(bad[name], paste0("oclmatrix.", name)), {
      expect_error(G(1), paste0("oclmatrix.", name, " must be"), class = "oclmatrix_error_argument")
    })
  }
})

test_that("library() prints nothing, starts nothing and changes no ordinary call", {
  skip_without_sessions()
  cache <- withr::local_tempdir()
  session <- in_new_session(cache = cache, {
    x <- matrix(1:6, 2, dimnames = list(c("a", "b"), NULL))
    same <- identical(
      list(crossprod(x), tcrossprod(x, x)),
      list(base::crossprod(x), base::tcrossprod(x, x))
    )
    list(same, .(workers_of)(), any(grepl("OpenCL", readLines("/proc/self/maps"))))
  })
  expect_identical(
    session,
    list(value = list(TRUE, integer(), FALSE), warnings = list(), output = character())
  )
  expect_length(list.files(cache, recursive = TRUE), 0)
})

test_that("without any driver the host does the work, silently", {
  skip_without_sessions()
  session <- in_new_session(variables = c(OCL_ICD_VENDORS = withr::local_tempdir()), {
    A <- gpuMatrix(1:4, 2)
    list(as.matrix(A %*% A), gpuInfo()$deviceName, detectPlatforms(), capture.output(gpuReport()))
  })
  expect_identical(session$value[1:3], list(matrix(c(7, 10, 15, 22), 2), "host", 0L))
  expect_match(session$value[[4]], "Install your GPU's OpenCL driver", all = FALSE)
  expect_length(session$warnings, 0)
})

test_that("a platform with no devices is ordinary", {
  empty <- setdiff(seq_len(detectPlatforms()), listContexts()$platform_index + 1)
  skip_if(length(empty) == 0, "every platform has a device")
  expect_identical(detectGPUs(empty[1]) + detectCPUs(empty[1]), 0L)
  expect_true(nzchar(platformInfo(empty[1])$platformName))
})

test_that("OCLMATRIX_DEVICE chooses the device, and no driver enters R's process", {
  skip_without_sessions()
  session <- in_new_session(variables = c(OCLMATRIX_DEVICE = "PoCL"), {
    A <- gpuMatrix(1:4, 2)
    list(
      gpuProfile(A %*% A)$kernels$device,
      any(grepl("OpenCL|pocl", readLines("/proc/self/maps")))
    )
  })
  expect_false(any(session$value[[1]] == "host") || session$value[[2]])
  session <- in_new_session(variables = c(OCLMATRIX_DEVICE = "nonesuch"), {
    list(class(tryCatch(gpuMatrix(1), error = identity))[1], setContext("host") > 0, gpuMatrix(1)[])
  })
  expect_identical(session$value, list("oclmatrix_error_device", TRUE, matrix(1)))
})
