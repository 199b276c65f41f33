# Compiled code writes in place. Each script must give the same with device values as without.

writer_library <- function() {
  library <- file.path(tempdir(), "writer.so")
  if (!file.exists(library)) {
    file.copy(test_path("driver", "writer.c"), tempdir())
    callr::rcmd("SHLIB", "writer.c", wd = tempdir(), fail_on_status = TRUE)
  }
  library
}

# In a script, `V` makes a value, `x` is a vector of `n` numbers, and `mishap()` may lose the
# device.
writes <- alist(
  "into the vector that a value was made from" = {
    A <- V(x)
    pending <- A * 2
    .Call("write_now", x, n)
    mishap()
    list(A[], pending[], sum(A), x)
  },
  "into an ordinary operand" = {
    pending <- V(x) + x
    product <- V(x) %*% x
    .Call("write_now", x, n)
    mishap()
    list(pending[], product[1])
  },
  "into a vector that is in a list as well" = {
    holder <- list(x + 0)
    A <- V(holder[[1]])
    .Call("write_now", holder[[1]], 1)
    mishap()
    A[]
  },
  "into the value itself" = {
    A <- V(x) + 1
    earlier <- A * 2
    lapply(c("write_now", "write_despite_const", "write_element"), function(how) {
      .Call(how, A, n)
      later <- A * 3
      mishap()
      list(sum(A), A[n], earlier[], later[])
    })
  },
  "by a pointer that it has kept" = {
    A <- V(x)
    .Call("keep_pointer", A)
    lapply(c(1, n), function(at) {
      before <- A + 0
      .Call("write_later", at)
      mishap()
      list(sum(A), before[], (A + 0)[], unserialize(serialize(A, NULL))[])
    })
  },
  "into a value that was read from a file" = {
    A <- unserialize(serialize(V(x), NULL))
    before <- A + 0
    .Call("write_now", A, n)
    mishap()
    list(sum(A), before[])
  },
  "as data.table does" = {
    table <- data.table::setDT(list(value = V(rev(x)), ordinary = rev(x)))
    A <- V(table$ordinary)
    total <- sum(table$value)
    data.table::setorder(table, "ordinary")
    data.table::set(table, 2L, "value", 0)
    mishap()
    list(total, cumsum(table$value)[], table$value[], A[])
  }
)

for (name in names(writes)) {
  test_that(paste("the outcome is base R's when code writes", name), {
    skip_without_sessions()
    if (grepl("data.table", name)) {
      skip_if_not_installed("data.table")
    }
    for (device in c("host", "pocl")) {
      session <- in_new_session(variables = c(OCLMATRIX_DEVICE = device), {
        dyn.load(.(writer_library()))
        run <- function(V, n, mishap = function() NULL) {
          x <- as.double(seq_len(n) %% 100)
          rapply(list(.(writes[[name]])), as.vector, how = "list")
        }
        kill <- function() tools::pskill(.(workers_of)(), tools::SIGKILL)
        # Small values stay on the host for a while, and the largest are copied by several threads.
        lapply(c(50, 2e4, 3e6), function(n) {
          expected <- run(function(x) x + 0, n)
          forked <- parallel::mccollect(parallel::mcparallel(run(gpuVector, n)))[[1]]
          found <- list(run(gpuVector, n), run(gpuVector, n, kill), forked)
          vapply(found, identical, NA, expected)
        })
      })
      expect_identical(session$value, rep(list(rep(TRUE, 3)), 3), info = device)
    }
  })
}

test_that("a value outlives a write to its source in a forked child, and after an interrupt", {
  console <- local_console(c(OCLMATRIX_DEVICE = "pocl"))
  console$run(args = list(writer_library()), function(library) {
    dyn.load(library)
    x <- as.double(1:2e4)
    assign("A", gpuMatrix(x, 200), globalenv())
    .Call("write_now", x, 1)
  })
  total <- sum(1:2e4)
  expect_equal(
    console$run(function() parallel::mclapply(1:2, function(i) sum(A))),
    list(total, total)
  )
  console$call(function() {
    large <- gpuMatrix(1, 9000, 9000)
    tryCatch(sum(large %*% large %*% large), interrupt = function(interrupt) "interrupted")
  })
  Sys.sleep(2)
  system2(Sys.which("kill"), c("-INT", "--", -console$get_pid()))
  console$poll_process(5000)
  expect_identical(console$read()$result, "interrupted")
  expect_equal(console$run(function() sum(unserialize(serialize(A, NULL)))), total)
})
