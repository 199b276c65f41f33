#' Run an OpenCL kernel of your own
#'
#' `gpuKernel()` builds a kernel and returns an R function with the kernel's own parameters. No C++
#' compiler is needed.
#'
#' | Parameter | Argument |
#' |---|---|
#' | `global const T *`, `constant T *` | A matrix or vector, column by column |
#' | `global T *` | The same. The kernel gets a copy, which the function returns |
#' | `local T *` | The number of elements |
#' | `double`, `float`, `int`, `uint`, `long`, `ulong` | One number |
#'
#' `T` is `double`, `float` or `int`. A value on the device must have that type, or be logical for
#' `int`; an ordinary one is converted. An `int` that is `NA` is `INT_MIN`.
#'
#' The function also takes `.global`, the number of work-items in each dimension, and `.local`,
#' those of a work-group. By default there is one work-item for each element of the first result: by
#' row and column if the source calls `get_global_id(1)`, and otherwise in one dimension.
#'
#' The kernel runs on the current device or, if that is the host, on the first OpenCL device. The
#' device must have double precision and the extensions that the source needs. Nothing can check a
#' kernel's results, so it runs in a process of its own on copies of its arguments: a stray write,
#' a crash or an endless loop costs no other value. It is stopped after
#' `getOption("oclmatrix.timeout")` seconds.
#'
#' @param source OpenCL C, or the path of a file with it.
#' @param name The kernel's name, if the source has several.
#' @return A function. It returns the one result, or a named list if there are several.
#' @seealso [custom_opencl()] for gpuR's way.
#' @examples
#' source <- "
#'   kernel void saxpy(global const float *x, global float *y, float a) {
#'     y[get_global_id(0)] += a * x[get_global_id(0)];
#'   }"
#' if (sum(listContexts()$supported) > 1) {
#'   saxpy <- gpuKernel(source)
#'   saxpy(x = 1:3, y = gpuVector(c(10, 20, 30), type = "float"), a = 0.5)
#' }
#' @export
gpuKernel <- function(source, name = NULL) {
  kernel <- build_kernel(read_source(source), name)
  function_of(c(names(kernel$parameters), ".global", ".local"), function(arguments, ...) {
    results <- run_kernel(kernel, arguments, arguments$.global, arguments$.local)
    if (length(results) == 1) results[[1]] else results
  })
}

build_kernel <- function(text, name) {
  declared <- kernels_in(text)
  name <- name %or% names(declared)
  if (!is.character(name) || length(name) != 1 || !name %in% names(declared)) {
    known <- if (length(declared) > 0) toString(names(declared)) else "none"
    abort("kernel", "`name` must be one of the source's kernels, which are: ", known, ".")
  }
  kernel <- list(
    program = c(text, name, extensions_of(text)),
    is_grid = grepl("get_global_id\\s*\\(\\s*1", text)
  )
  native(rust_run_kernel(kernel$program, list(), list(), list(NULL, NULL)))
  parameters <- setdiff(trimws(strsplit(declared[[name]], ",", fixed = TRUE)[[1]]), c("", "void"))
  parameters <- lapply(parameters, read_parameter, text)
  kernel$parameters <- `names<-`(parameters, vapply(parameters, `[[`, "", "name"))
  if (!"out" %in% vapply(parameters, `[[`, "", "kind")) {
    problem <- "`%s` has no global parameter that it may write to, so it has no result."
    abort("kernel", sprintf(problem, name))
  }
  kernel
}

# A function of `names`, which calls `body` with its arguments, its call and its caller's frame.
function_of <- function(names, body) {
  optional <- startsWith(names, ".")
  collect <- function(call, frame, caller) {
    extra <- eval(quote(...length()), frame)
    lacking <- setdiff(names[!optional], names(call))
    if (extra > 0 || length(lacking) > 0) {
      problem <- if (extra > 0) "was given more" else paste(toString(lacking), "is missing")
      abort("argument", "The kernel takes ", toString(names[!optional]), ", but ", problem, ".")
    }
    body(mget(names, frame), call, caller)
  }
  formals <- c(
    `names<-`(rep(list(substitute()), sum(!optional) + 1), c(names[!optional], "...")),
    `names<-`(vector("list", sum(optional)), names[optional])
  )
  # The functions are inlined, since a parameter may have the name of any of them.
  arguments <- lapply(c(match.call, environment, parent.frame), function(fun) as.call(list(fun)))
  as.function(
    c(formals, as.call(c(quote(.collect), arguments))),
    list2env(list(.collect = collect), parent = topenv())
  )
}

refuse_argument <- function(parameter, kind, ...) {
  abort(kind, "`", parameter$name, "` must be ", ..., ".")
}

scalar_argument <- function(parameter, x) {
  type <- parameter$type
  if (!is_numbers(x) || length(x) != 1) {
    refuse_argument(parameter, "type", "one number")
  }
  x <- as.double(ordinary(x))
  if (parameter$kind == "local") {
    size <- if (type %in% c("float", "int", "uint")) 4 else 8
    return(size * max(1, check_count(x, parameter$name)))
  }
  lowest <- c(int = -2^31, uint = 0, long = -2^53, ulong = 0)[type]
  highest <- c(int = 2^31 - 1, uint = 2^32 - 1, long = 2^53, ulong = 2^53)[type]
  if (!is.na(lowest) && !isTRUE(x == trunc(x) && x >= lowest && x <= highest)) {
    refuse_argument(parameter, "type", "a whole number that a ", type, " holds")
  }
  x
}

kernel_argument <- function(parameter, x) {
  if (parameter$kind %in% c("scalar", "local")) {
    return(scalar_argument(parameter, x))
  }
  type <- parameter$type
  x <- as_numbers(x)
  fitting <- if (type == "int") c("integer", "logical") else type
  if (length(x) == 0) {
    refuse_argument(parameter, "shape", "a matrix or a vector with elements")
  }
  if (has_device_class(x) && !gpuType(x) %in% fitting) {
    refuse_argument(parameter, "type", "of type ", fitting[1], ", but is ", gpuType(x))
  }
  if (type == "int" && is.double(x) && any(x != trunc(x), na.rm = TRUE)) {
    refuse_argument(parameter, "type", "whole numbers")
  }
  if (has_device_class(x)) x else inherit(to_device(x, fitting[1], dim(x)), x)
}

check_sizes <- function(sizes, name, counts) {
  is_whole <- is.numeric(sizes) && isTRUE(all(sizes >= 1 & sizes < 2^53 & sizes == trunc(sizes)))
  if (!is_whole || !length(sizes) %in% counts) {
    problem <- "`%s` must be a positive whole number for each of up to three dimensions."
    abort("argument", sprintf(problem, name))
  }
  as.double(sizes)
}

# The results, by their parameters' names.
run_kernel <- function(kernel, arguments, global = NULL, local = NULL) {
  arguments <- Map(kernel_argument, kernel$parameters, arguments[names(kernel$parameters)])
  kinds <- vapply(kernel$parameters, function(x) if (x$kind == "scalar") x$type else x$kind, "")
  first <- arguments[[match("out", kinds)]]
  global <- global %or% if (kernel$is_grid) c(NROW(first), NCOL(first)) else length(first)
  global <- check_sizes(global, ".global", 1:3)
  local <- if (!is.null(local)) check_sizes(local, ".local", length(global))
  results <- native(rust_run_kernel(kernel$program, as.list(kinds), arguments, list(global, local)))
  `names<-`(results, names(kinds)[kinds == "out"])
}

#' gpuR's way to run a kernel of your own
#'
#' `setup_opencl()` describes a function's arguments, and `custom_opencl()` makes that function from
#' a file of kernels, as [gpuKernel()] does. It is also assigned, in the caller's frame, to the
#' file's name without its extension. When it is called, it runs the kernels in turn, and assigns
#' each `"OUT"` or `"INOUT"` result to the variable that was passed.
#'
#' A matrix reaches a kernel column by column, without padding.
#'
#' @param objects For each argument, `"scalar"` or a class such as `"vclMatrix"`.
#' @param intents For each argument, `"IN"`, `"OUT"` or `"INOUT"`.
#' @param queues For each argument, the names of the kernels that take it.
#' @param kernel_maps For each argument, its name in the kernels; by default, `names(objects)`.
#' @param kernel The path of a file of OpenCL C.
#' @param cl_args What `setup_opencl()` returns.
#' @param type Ignored, since the kernels declare their own types.
#' @return `setup_opencl()` returns a data frame, and `custom_opencl()` the function, invisibly.
#' @examples
#' file <- file.path(tempdir(), "twice.cl")
#' writeLines("kernel void TWICE(global float *x) { x[get_global_id(0)] *= 2; }", file)
#' cl_args <- setup_opencl("vclVector", "INOUT", list("TWICE"), "x")
#' if (sum(listContexts()$supported) > 1) {
#'   custom_opencl(file, cl_args, "float")
#'   v <- vclVector(1:3, type = "float")
#'   twice(v)
#'   v
#' }
#' @export
custom_opencl <- function(kernel, cl_args, type = NULL) {
  text <- read_source(kernel)
  queues <- strsplit(cl_args$queues, ",", fixed = TRUE)
  kernels <- lapply(unique(unlist(queues)), function(name) {
    built <- build_kernel(text, name)
    given <- cl_args$map[vapply(queues, function(queue) name %in% queue, NA)]
    if (length(given) != length(built$parameters)) {
      taken <- toString(names(built$parameters))
      abort("kernel", sprintf("`%s` takes %s, but is given %s.", name, taken, toString(given)))
    }
    if (!setequal(given, names(built$parameters))) {
      names(built$parameters) <- given
    }
    built
  })
  made <- function_of(cl_args$map, function(arguments, call, caller) {
    for (built in kernels) {
      results <- run_kernel(built, arguments)
      arguments[names(results)] <- results
    }
    for (name in cl_args$map[cl_args$intents != "IN"]) {
      rebind(call[[name]], arguments[[name]], caller)
    }
    invisible()
  })
  assign(tools::file_path_sans_ext(basename(kernel)), made, parent.frame())
  invisible(made)
}

#' @rdname custom_opencl
#' @export
setup_opencl <- function(objects, intents, queues, kernel_maps = NULL) {
  maps <- kernel_maps %or% names(objects)
  intents <- chartr("a-z", "A-Z", intents)
  if (any(lengths(list(intents, queues, maps)) != length(objects))) {
    abort("argument", "`intents`, `queues` and `kernel_maps` must each be as long as `objects`.")
  }
  if (!all(intents %in% c("IN", "OUT", "INOUT"))) {
    abort("argument", "Each of `intents` must be \"IN\", \"OUT\" or \"INOUT\".")
  }
  queues <- vapply(queues, paste, "", collapse = ",")
  data.frame(object = objects, intents, queues, map = unlist(maps), row.names = NULL)
}
