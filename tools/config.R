# Checks for Rust and writes src/Makevars.

requirement <- read.dcf("DESCRIPTION", "SystemRequirements")
least <- sub(".*rustc >= ([0-9.]+).*", "\\1", requirement)
Sys.setenv(PATH = paste(Sys.getenv("PATH"), path.expand("~/.cargo/bin"), sep = .Platform$path.sep))

version_of <- function(tool) {
  if (nzchar(Sys.which(tool))) system2(tool, "--version", stdout = TRUE)[1] else NA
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

# DEBUG and NOT_CRAN are what rextendr and devtools set.
debug <- nzchar(Sys.getenv("DEBUG"))
developing <- debug || nzchar(Sys.getenv("NOT_CRAN"))
kept_target <- Sys.getenv("CARGO_TARGET_DIR")
values <- c(
  TARGET_DIR = if (nzchar(kept_target)) kept_target else "./rust/target",
  PROFILE_DIR = if (debug) "debug" else "release",
  CARGO_FLAGS = paste(if (!debug) "--release", if (!developing) "--jobs 2"),
  CLEAN_TARGET = if (developing) "" else "./rust/target"
)
makevars <- readLines("src/Makevars.in")
for (name in names(values)) {
  makevars <- gsub(paste0("@", name, "@"), values[[name]], makevars, fixed = TRUE)
}
writeLines(makevars, "src/Makevars")
