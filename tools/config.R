# Checks for Rust and writes src/Makevars, or src/Makevars.win.

requirement <- read.dcf("DESCRIPTION", "SystemRequirements")
least <- sub(".*rustc >= ([0-9.]+).*", "\\1", requirement)
Sys.setenv(PATH = paste(Sys.getenv("PATH"), path.expand("~/.cargo/bin"), sep = .Platform$path.sep))

version_of <- function(tool) {
  # rustup's stand-ins fail where no toolchain is installed.
  tryCatch(
    system2(tool, "--version", stdout = TRUE, stderr = FALSE)[1],
    condition = function(failure) NA
  )
}
tools <- vapply(c("cargo", "rustc"), function(tool) as.character(version_of(tool)), "")
found <- numeric_version(sub("^[a-z]+ ([0-9.]+).*", "\\1", tools), strict = FALSE)
if (anyNA(found) || any(found < least)) {
  stop(
    "oclmatrix needs Rust ",
    least,
    " or later (cargo and rustc), but found ",
    if (anyNA(tools)) "none" else toString(tools),
    ".\nInstall it from your system's packages or from https://rustup.rs, and try again.",
    call. = FALSE
  )
}
message("Using ", toString(tools))

# R CMD check objects to these files at the top of a tarball, so they travel under tools/.
if (!file.exists("Cargo.toml")) {
  stopifnot(file.copy(list.files("tools/workspace", full.names = TRUE), "."))
}

# A release has its crates with it, and leaves the user's own Cargo folder alone.
vendored <- file.exists("src/rust/vendor.tar.xz")
if (vendored) {
  stopifnot(untar("src/rust/vendor.tar.xz", exdir = "src") == 0)
}

# DEBUG and NOT_CRAN are what rextendr and devtools set.
debug <- nzchar(Sys.getenv("DEBUG"))
developing <- debug || nzchar(Sys.getenv("NOT_CRAN"))
is_linux <- Sys.info()[["sysname"]] == "Linux"
kept_target <- Sys.getenv("CARGO_TARGET_DIR")
cargo <- c(
  if (vendored) "CARGO_HOME=./vendor/.home",
  "cargo build --locked --manifest-path=./rust/Cargo.toml",
  if (vendored) "--offline --config=./rust/vendor-config.toml",
  if (!developing) "--jobs 2"
)
values <- c(
  TARGET_DIR = if (nzchar(kept_target)) kept_target else file.path(getwd(), "src/rust/target"),
  PROFILE = if (debug) "dev" else "release",
  PROFILE_DIR = if (debug) "debug" else "release",
  WORKER_PROFILE = if (debug) "dev" else "worker",
  WORKER_DIR = if (debug) "debug" else "worker",
  CARGO = paste(cargo, collapse = " "),
  # Rust's own library brings along megabytes that a release never uses, and the names of
  # local symbols would take the package past the 5 MB that R CMD check allows.
  LINK_FLAGS = if (is_linux && !debug) {
    "-Wl,--gc-sections,--exclude-libs,ALL,--strip-debug,--discard-all"
  } else {
    ""
  },
  # A release has its wrappers with it.
  WRAPPERS = if (vendored) "" else "wrappers",
  CLEAN_TARGET = paste("./vendor", if (!developing) "./rust/target")
)
file <- if (.Platform$OS.type == "windows") "src/Makevars.win" else "src/Makevars"
makevars <- readLines(paste0(file, ".in"))
for (name in names(values)) {
  makevars <- gsub(paste0("@", name, "@"), values[[name]], makevars, fixed = TRUE)
}
# A binary connection keeps Windows from writing carriage returns, which make refuses.
connection <- file(file, "wb")
writeLines(makevars, connection)
close(connection)
