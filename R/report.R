#' Explain the state of every device
#'
#' Puts each supported device through its checks, and prints which OpenCL loader is in use; for
#' every platform and device whether it is supported, what passed and what failed; and for every
#' installed driver that gives no device, why and what to do. Paste it into a bug report.
#'
#' `gpuResetCache()` forgets the programs that were built and the faults that were found, in this
#' session and on disk. Both are kept for each device and driver version under
#' `tools::R_user_dir("oclmatrix", "cache")`, for at most 30 days and in at most 64 MiB.
#'
#' @return `gpuReport()` returns the lines that it prints, invisibly.
#' @seealso `vignette("devices", package = "oclmatrix")`
#' @examples
#' \donttest{
#' gpuReport()
#' }
#' @export
gpuReport <- function() {
  native(rust_examine())
  listing <- native(rust_listing())
  in_use <- tryCatch(currentDevice()$device, oclmatrix_error = function(error) {
    paste("nothing.", conditionMessage(error))
  })
  version <- getNamespaceVersion("oclmatrix")
  lines <- c(
    toString(c(paste("oclmatrix", version), R.version.string, R.version$platform)),
    paste("In use:", in_use),
    report_settings(),
    report_loader(listing),
    unlist(lapply(seq_along(listing$platforms), report_platform, listing = listing)),
    unlist(lapply(listing$absences, report_absence)),
    report_advice()
  )
  writeLines(lines)
  invisible(lines)
}

#' @rdname gpuReport
#' @export
gpuResetCache <- function() {
  invisible(native(rust_reset_cache()))
}

indent <- function(lines) {
  paste0("  ", lines, recycle0 = TRUE)
}

report_settings <- function() {
  variables <- Sys.getenv(c(
    "OCLMATRIX_DEVICE",
    "OCLMATRIX_FALLBACK",
    "OCL_ICD_VENDORS",
    "OCL_ICD_FILENAMES",
    "OPENCL_DYLIB_PATH",
    "OPENCL_VENDOR_PATH",
    "RUSTICL_ENABLE"
  ))
  chosen <- options()[startsWith(names(options()), "oclmatrix.")]
  settings <- c(variables[nzchar(variables)], vapply(chosen, toString, ""))
  paste0(names(settings), " = ", settings, recycle0 = TRUE)
}

report_loader <- function(listing) {
  if (is.na(listing$loader_problem)) {
    return(paste("OpenCL loader:", if (is.na(listing$loader)) "not known" else listing$loader))
  }
  advice <- "Install one. On Debian and Ubuntu, that is ocl-icd-libopencl1."
  c(paste("OpenCL loader: none;", listing$loader_problem), indent(advice))
}

report_absence <- function(absence) {
  advice <- absence$advice[nzchar(absence$advice)]
  c("", report_outcome(absence$outcome, "Driver ", failed = "absent, because"), indent(advice))
}

report_platform <- function(index, listing) {
  platform <- listing$platforms[[index]]
  contexts <- which(vapply(listing$devices, function(device) device$platform + 1 == index, NA))
  devices <- unlist(Map(report_device, contexts, listing$devices[contexts]))
  title <- sprintf("Platform %d: %s (%s)", index, platform$platformName, platform$platformVersion)
  c("", title, indent(if (length(devices)) devices else "no devices"))
}

report_device <- function(context, device) {
  info <- device$info
  outcomes <- function(outcomes, label = "") unlist(lapply(outcomes, report_outcome, label))
  limits <- "%s in buffers of up to %s; work-groups of %.0f; %s local; %s"
  sizes <- format_bytes(c(info$deviceMemory, info$maxAllocatableMem, info$localMem))
  doubles <- if (info$double_support) "doubles" else 'no doubles, so use type = "float"'
  details <- c(
    paste0(device$version, ", driver ", device$driver),
    sprintf(limits, sizes[1], sizes[2], info$maxWorkGroupSize, sizes[3], doubles),
    if (is.na(device$reason)) "supported" else paste("not supported:", device$reason),
    if (device$portable) "its vendor's own kernels failed, so the portable ones are used",
    outcomes(device$verdicts),
    outcomes(device$checks, "program "),
    outcomes(device$faults, "recent ")
  )
  c(paste0("Context ", context, ": ", info$deviceName, " (", device$kind, ")"), indent(details))
}

report_outcome <- function(outcome, label, failed = "FAILED:") {
  verdict <- if (is.na(outcome$problem)) "passed" else paste(failed, outcome$problem)
  log <- strsplit(outcome$log, "\n", fixed = TRUE)[[1]]
  c(paste0(label, outcome$subject, ": ", verdict), paste0("  | ", log, recycle0 = TRUE))
}

report_advice <- function() {
  contexts <- listContexts()
  if (any(contexts$supported & contexts$device_type == "gpu")) {
    return(NULL)
  }
  advice <- c(
    if (any(contexts$device_type == "gpu")) {
      "Update the driver that failed above; gpuResetCache() makes the package try again."
    },
    "Install your GPU's OpenCL driver: NVIDIA's comes with its display driver, AMD's is",
    "  rocm-opencl-icd or mesa-opencl-icd, and Intel's is intel-opencl-icd. Then restart R.",
    if (grepl("microsoft", Sys.info()[["release"]], ignore.case = TRUE)) {
      "NVIDIA offers no OpenCL device under WSL2."
    }
  )
  c("", "No usable GPU was found, so by default work runs on the host.", indent(advice))
}
