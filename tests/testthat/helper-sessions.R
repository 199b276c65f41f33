skip_without_sessions <- function() {
  skip_on_cran()
  skip_if_not_installed("callr")
  skip_if_not("Portable Computing Language" %in% listContexts()$platform, "PoCL is not installed")
}

session_variables <- function(cache, variables) {
  defaults <- c(R_USER_CACHE_DIR = cache, OCLMATRIX_DEVICE = "", OCLMATRIX_FALLBACK = "")
  # A test that chooses the drivers wants no others.
  if ("OCL_ICD_VENDORS" %in% names(variables)) {
    defaults["OCL_ICD_FILENAMES"] <- ""
  }
  c(callr::rcmd_safe_env(), variables, defaults[setdiff(names(defaults), names(variables))])
}

# Evaluates `code` in a new R process. Returns its value, its warnings and all that it printed.
in_new_session <- function(code, variables = character(), cache = withr::local_tempdir()) {
  run <- function(code) {
    library(oclmatrix)
    set.seed(1)
    warnings <- list()
    value <- withCallingHandlers(eval(code, globalenv()), warning = function(warning) {
      warnings[[length(warnings) + 1]] <<- warning
      invokeRestart("muffleWarning")
    })
    list(value = value, warnings = warnings)
  }
  output <- withr::local_tempfile()
  code <- do.call(bquote, list(substitute(code), parent.frame()))
  outcome <- callr::r(
    run,
    list(code),
    env = session_variables(cache, variables),
    stdout = output,
    stderr = "2>&1",
    timeout = 300
  )
  c(outcome, list(output = readLines(output)))
}

# An R process that takes commands as a user's does.
local_console <- function(variables, envir = parent.frame()) {
  skip_without_sessions()
  variables <- session_variables(withr::local_tempdir(.local_envir = envir), variables)
  console <- callr::r_session$new(callr::r_session_options(env = variables))
  withr::defer(console$kill(), envir = envir)
  console$run(function() library(oclmatrix))
  console
}

compile_library <- function(source, library, flags = NULL) {
  stopifnot(system2("cc", shQuote(c("-shared", "-fPIC", "-o", library, source, flags))) == 0)
}

faulty_library <- function() {
  library <- file.path(tempdir(), "faulty.so")
  if (!file.exists(library)) {
    skip_if_not(file.exists("/usr/include/CL/cl_icd.h"), "the OpenCL headers are not installed")
    compile_library(test_path("driver", "faulty.c"), library, "-ldl")
  }
  library
}

# A folder of drivers, each a list of the settings that driver/faulty.c describes.
local_drivers <- function(..., envir = parent.frame()) {
  skip_without_sessions()
  folder <- withr::local_tempdir(.local_envir = envir)
  drivers <- list(...)
  for (name in names(drivers)) {
    library <- file.path(folder, paste0(name, ".so"))
    file.copy(faulty_library(), library)
    writeLines(library, file.path(folder, paste0(name, ".icd")))
    configure_driver(folder, name, drivers[[name]])
  }
  c(OCL_ICD_VENDORS = folder)
}

configure_driver <- function(folder, name, settings) {
  values <- vapply(c(name = name, settings), format, "", scientific = FALSE)
  writeLines(paste(names(values), values), file.path(folder, paste0(name, ".so.conf")))
  file.create(file.path(folder, paste0(name, ".so.log")))
}

count_events <- function(drivers, event, name = "faulty") {
  sum(readLines(file.path(drivers, paste0(name, ".so.log"))) == event)
}

# Products in a new process, which must be right and silent whatever the drivers do.
job <- quote({
  x <- matrix(as.double(sample(-4:4, 300^2, replace = TRUE)), 300)
  A <- gpuMatrix(x)
  profiles <- lapply(1:3, function(turn) gpuProfile(as.matrix(A %*% A %*% A), quiet = TRUE))
  list(
    right = all(vapply(profiles, function(profile) identical(profile$value, x %*% x %*% x), NA)),
    device = unique(profiles[[3]]$kernels$device),
    report = capture.output(gpuReport())
  )
})

run_job <- function(drivers, timeout = 30, ...) {
  session <- in_new_session(variables = drivers, ..., {
    options(oclmatrix.timeout = .(timeout))
    .(job)
  })
  expect_true(session$value$right)
  expect_identical(session$output, character())
  expect_identical(count_events(drivers, "violation"), 0L)
  session
}

expect_one_warning <- function(session, class, pattern) {
  expect_length(session$warnings, 1)
  expect_s3_class(session$warnings[[1]], paste0("oclmatrix_warning_", class))
  expect_match(conditionMessage(session$warnings[[1]]), pattern)
}

# The workers of a process; a copy of it is sent to new sessions.
workers_of <- function(pid = Sys.getpid()) {
  command <- c("-P", pid, "-f", "[o]clmatrix-worker")
  as.integer(suppressWarnings(system2("pgrep", shQuote(command), stdout = TRUE)))
}
environment(workers_of) <- baseenv()

eventually <- function(condition, seconds = 10) {
  condition <- substitute(condition)
  deadline <- Sys.time() + seconds
  while (!eval.parent(condition) && Sys.time() < deadline) {
    Sys.sleep(0.02)
  }
  eval.parent(condition)
}
