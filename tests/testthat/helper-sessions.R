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

faulty_library <- function() {
  library <- file.path(tempdir(), "faulty.so")
  if (!file.exists(library)) {
    skip_if_not(file.exists("/usr/include/CL/cl_icd.h"), "the OpenCL headers are not installed")
    source <- test_path("driver", "faulty.c")
    stopifnot(system2("cc", shQuote(c("-shared", "-fPIC", "-o", library, source, "-ldl"))) == 0)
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
