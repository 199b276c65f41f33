#' List and choose devices
#'
#' Each device is one *context*, and the host is the last. The default is the best GPU that meets
#' the package's needs, or else the host; OpenCL's CPU devices are used only when chosen. The
#' environment variable `OCLMATRIX_DEVICE` changes the default, and takes what `id` does.
#'
#' Values follow a change of device: each is copied when it is next used.
#'
#' @param id A context number, `"host"`, or part of a device's or its platform's name, in any
#'   letter case.
#' @return
#' `listContexts()` returns a data frame with the columns `context`, `platform`, `platform_index`,
#' `device`, `device_index`, `device_type` (`"gpu"`, `"cpu"`, `"accelerator"` or `"host"`),
#' `supported` and, where that is `FALSE`, `reason`. As in gpuR, its two indices count from 0,
#' while all other indices count from 1.
#'
#' `setContext()` returns the new context number invisibly, and `currentContext()` the current one.
#' `currentDevice()` returns a list of `device`, `device_index` and `device_type`, and
#' `currentPlatform()` one of `platform` and `platform_index`. The host has no platform index.
#' @seealso [gpuInfo()], [gpuReport()]
#' @examples
#' listContexts()
#' before <- currentContext()
#' setContext("host")
#' currentDevice()
#' setContext(before)
#' @export
listContexts <- function() {
  listing <- native(rust_listing())
  column <- function(field, type) vapply(listing$devices, function(device) device[[field]], type)
  platforms <- vapply(listing$platforms, function(platform) platform$platformName, "")
  reasons <- c(column("reason", ""), NA_character_)
  data.frame(
    context = seq_along(reasons),
    platform = c(platforms[column("platform", 0L) + 1], "host"),
    platform_index = c(column("platform", 0L), NA),
    device = c(column(c("info", "deviceName"), ""), "host"),
    device_index = c(column("index", 0L), 0L),
    device_type = c(column("kind", ""), "host"),
    supported = is.na(reasons),
    reason = reasons
  )
}

#' @rdname listContexts
#' @export
setContext <- function(id = 1L) {
  if (length(id) != 1 || !(is.character(id) || is.numeric(id)) || is.na(id)) {
    abort("argument", "`id` must be one context number or one name.")
  }
  native(rust_choose(enc2utf8(format(id, scientific = FALSE))))
  invisible(currentContext())
}

#' @rdname listContexts
#' @export
currentContext <- function() {
  native(rust_context())
}

#' @rdname listContexts
#' @export
currentDevice <- function() {
  context <- listContexts()[currentContext(), ]
  list(
    device = context$device,
    device_index = context$device_index + 1L,
    device_type = context$device_type
  )
}

#' @rdname listContexts
#' @export
currentPlatform <- function() {
  context <- listContexts()[currentContext(), ]
  list(platform = context$platform, platform_index = context$platform_index + 1L)
}

#' Describe a device
#'
#' `gpuInfo()` describes the context's device if it is a GPU, or else the first GPU; where there is
#' no GPU, it describes what is in use. `cpuInfo()` does the same for OpenCL's CPU devices, and
#' describes the host where there is none.
#'
#' @param device_idx,gpu_idx Optionally, a device on the context's platform, counted from 1.
#' @param context_idx A context number from [listContexts()].
#' @return `gpuInfo()` and `cpuInfo()` return a list of `deviceName`, `deviceVendor`,
#'   `numberOfCores` (compute units), `maxWorkGroupSize`, `maxWorkItemDim`, `maxWorkItemSizes`,
#'   `deviceMemory` (bytes), `clockFreq` (MHz), `localMem` (bytes), `maxAllocatableMem` (bytes),
#'   `available` (`"yes"` or `"no"`), `deviceExtensions` and `double_support`. What does not apply
#'   to the host is `NA`.
#'
#'   `deviceHasDouble()` returns `TRUE` or `FALSE`, and `deviceType()` one of `"gpu"`, `"cpu"`,
#'   `"accelerator"` and `"host"`.
#' @examples
#' gpuInfo()$deviceName
#' cpuInfo()$numberOfCores
#' deviceHasDouble()
#' deviceType()
#' @export
gpuInfo <- function(device_idx = NULL, context_idx = currentContext()) {
  context <- find_context(device_idx, context_idx)
  if (is.null(device_idx) && missing(context_idx)) {
    context <- nearest_context("gpu", context, context)
  }
  context_info(context)
}

#' @rdname gpuInfo
#' @export
cpuInfo <- function(device_idx = NULL, context_idx = currentContext()) {
  context <- find_context(device_idx, context_idx)
  if (is.null(device_idx) && missing(context_idx)) {
    context <- nearest_context("cpu", context, nrow(listContexts()))
  }
  context_info(context)
}

#' @rdname gpuInfo
#' @export
deviceHasDouble <- function(gpu_idx = NULL, context_idx = currentContext()) {
  context_info(find_context(gpu_idx, context_idx))$double_support
}

#' @rdname gpuInfo
#' @export
deviceType <- function(device_idx = NULL, context_idx = currentContext()) {
  listContexts()$device_type[find_context(device_idx, context_idx)]
}

check_index <- function(index, count, what) {
  if (!is.numeric(index) || length(index) != 1 || !index %in% seq_len(count)) {
    given <- deparse(index, nlines = 1, control = NULL)
    there <- ngettext(count, "there is", "there are")
    abort("device", sprintf("There is no %s %s: %s %d.", what, given, there, count))
  }
  index
}

find_context <- function(device_idx, context_idx) {
  contexts <- listContexts()
  context <- check_index(context_idx, nrow(contexts), "context")
  if (is.null(device_idx)) {
    return(context)
  }
  siblings <- which(contexts$platform_index %in% contexts$platform_index[context])
  siblings[check_index(device_idx, length(siblings), "device")]
}

nearest_context <- function(type, context, otherwise) {
  of_type <- which(listContexts()$device_type == type)
  c(intersect(context, of_type), of_type, otherwise)[1]
}

context_info <- function(context) {
  listing <- native(rust_listing())
  if (context <= length(listing$devices)) {
    return(listing$devices[[context]]$info)
  }
  list(
    deviceName = "host",
    deviceVendor = R.version$platform,
    numberOfCores = listing$threads,
    maxWorkGroupSize = NA_real_,
    maxWorkItemDim = NA_real_,
    maxWorkItemSizes = NA_real_,
    deviceMemory = listing$memory,
    clockFreq = NA_real_,
    localMem = NA_real_,
    maxAllocatableMem = listing$memory,
    available = "yes",
    deviceExtensions = character(),
    double_support = TRUE
  )
}

#' Count and describe OpenCL platforms
#'
#' A platform is one installed driver. It may have no devices.
#'
#' @param platform_idx A platform, counted from 1; for the counts, `NULL` means all of them.
#' @return `platformInfo()` returns a list of `platformName`, `platformVendor`, `platformVersion`
#'   and `platformExtensions`. The others return a count, which is 0 without OpenCL.
#' @examples
#' detectGPUs()
#' detectCPUs()
#' if (detectPlatforms() > 0) platformInfo(1)$platformName
#' @export
platformInfo <- function(platform_idx = 1L) {
  native(rust_listing())$platforms[[check_index(platform_idx, detectPlatforms(), "platform")]]
}

#' @rdname platformInfo
#' @export
detectPlatforms <- function() {
  length(native(rust_listing())$platforms)
}

#' @rdname platformInfo
#' @export
detectGPUs <- function(platform_idx = NULL) {
  count_devices("gpu", platform_idx)
}

#' @rdname platformInfo
#' @export
detectCPUs <- function(platform_idx = NULL) {
  count_devices("cpu", platform_idx)
}

count_devices <- function(type, platform_idx) {
  contexts <- listContexts()
  if (!is.null(platform_idx)) {
    index <- check_index(platform_idx, detectPlatforms(), "platform") - 1
    contexts <- contexts[contexts$platform_index %in% index, ]
  }
  sum(contexts$device_type == type)
}
