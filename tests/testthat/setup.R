# Everything that the tests and their drivers write stays in the temporary directory.
withr::local_envvar(
  R_USER_CACHE_DIR = file.path(tempdir(), "cache"),
  XDG_CACHE_HOME = Sys.getenv("XDG_CACHE_HOME", file.path(tempdir(), "cache")),
  POCL_MAX_PTHREAD_COUNT = "2",
  .local_envir = teardown_env()
)

# Most tests use a program once, so builders would leave it untried. test-background.R has those.
withr::local_options(
  oclmatrix.background = getOption("oclmatrix.background", FALSE),
  .local_envir = teardown_env()
)

# Notes each time that base R computes a result from a device value; see expect_no_host_work().
suppressMessages(trace(
  "on_host",
  where = asNamespace("oclmatrix"),
  print = FALSE,
  exit = bquote(
    if (exists("result", inherits = FALSE) && bytes > 0 && reason != foreign_read) {
      if (!.(host_work)$is_expected) assign("names", c(.(host_work)$names, name), .(host_work))
    }
  )
))
withr::defer(suppressMessages(untrace("on_host", where = asNamespace("oclmatrix"))), teardown_env())
