# Everything that the tests and their drivers write stays in the temporary directory.
withr::local_envvar(
  R_USER_CACHE_DIR = file.path(tempdir(), "cache"),
  XDG_CACHE_HOME = Sys.getenv("XDG_CACHE_HOME", file.path(tempdir(), "cache")),
  POCL_MAX_PTHREAD_COUNT = "2",
  .local_envir = teardown_env()
)
