on_device <- function(x, type = NULL) {
  device <- oclmatrix:::to_device(x, if (is.null(type)) typeof(x) else type, dim(x))
  oclmatrix:::inherit(device, x)
}

# With its attributes in the order of their names.
in_order <- function(value) {
  if (is.atomic(value) && !is.null(attributes(value))) {
    attributes(value) <- attributes(value)[order(names(attributes(value)))]
  }
  value
}

# A call's value as an ordinary object, or its failure, and whether it warned.
observe <- function(call, data) {
  warned <- FALSE
  value <- withCallingHandlers(
    outcome_of(synchronize(eval(call, data, globalenv()))),
    warning = function(warning) {
      warned <<- TRUE
      invokeRestart("muffleWarning")
    }
  )
  list(value = in_order(value), warned = warned && !identical(value, "an error"))
}

# `found`, with every element that is within the tolerance made equal to the expected one.
snap <- function(found, expected, tolerance, floor = 0) {
  if (
    is.object(expected) ||
      !is.double(found) ||
      !is.double(expected) ||
      length(found) != length(expected)
  ) {
    return(found)
  }
  close <- which(
    abs(c(found) - c(expected)) <= tolerance * pmax(abs(c(expected)), floor) & is.finite(expected)
  )
  found[close] <- expected[close]
  for (name in grep("^scaled:", names(attributes(found)), value = TRUE)) {
    attr(found, name) <- snap(attr(found, name), attr(expected, name), tolerance, floor)
  }
  found
}

# Each call must give base R's value, warning or error when the data in capitals is on the device.
# It must get there without base R, unless it is marked with by_base_r().
expect_as_base <- function(calls, data, tolerance = 0, floor = 0) {
  data$by_base_r <- by_base_r
  moved <- data
  capitals <- grepl("^[A-Z]", names(data))
  moved[capitals] <- lapply(data[capitals], on_device)
  for (call in calls) {
    text <- paste(deparse(call), collapse = " ")
    expected <- observe(call, data)
    profile <- profile_of(observe(call, moved))
    found <- profile$value
    found$value <- snap(found$value, expected$value, tolerance, floor)
    expect_same(found, expected, info = text)
    may_leave <- deviceType() == "host" ||
      "by_base_r" %in% all.names(call) ||
      host_work$is_expected ||
      identical(expected$value, "an error")
    expect_true(may_leave || nrow(profile$host) == 0, label = paste(text, "staying on the device"))
  }
}

# None of the calls may download more than a few numbers, and each must launch something.
expect_resident <- function(calls, data) {
  data <- lapply(data, on_device)
  for (call in calls) {
    profile <- profile_of(eval(call, data, globalenv()))
    expect_lte(profile$bytes_down, 64, label = deparse(call)[1])
    expect_identical(
      unique(profile$kernels$device),
      currentDevice()$device,
      info = deparse(call)[1]
    )
  }
}

labelled_matrix <- function(data, rows, cols) {
  matrix(data, rows, cols, dimnames = list(r = letters[seq_len(rows)], c = LETTERS[seq_len(cols)]))
}

special <- list(
  double = c(
    0,
    -0,
    1,
    -1,
    2,
    -2.5,
    0.5,
    1.5,
    0.1,
    3,
    -7,
    1e-310,
    1e300,
    -30.25,
    Inf,
    -Inf,
    NA,
    NaN
  ),
  integer = c(0L, 1L, -1L, 2L, -7L, 5L, 46341L, .Machine$integer.max, -.Machine$integer.max, NA),
  logical = c(TRUE, FALSE, NA)
)

# Marks those of the calls that are meant to go to base R.
leaving <- function(calls, is_left) {
  lapply(calls, function(call) if (is_left(call)) call("by_base_r", call) else call)
}
