install <- function(files, folder) {
  destination <- file.path(R_PACKAGE_DIR, paste0(folder, R_ARCH))
  dir.create(destination, recursive = TRUE, showWarnings = FALSE)
  stopifnot(file.copy(files, destination, overwrite = TRUE))
}

install(c(paste0("oclmatrix", SHLIB_EXT), Sys.glob("symbols.rds")), "libs")
install(paste0("oclmatrix-worker", if (.Platform$OS.type == "windows") ".exe"), "bin")
