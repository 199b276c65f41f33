# OCLMATRIX_TEST_SEEDS, such as "1:5000", runs those programs on every device. A CPU's compiler
# takes half a second for each new chain, so by default it gets few.
seeds_for_device <- function() {
  asked <- as.integer(strsplit(Sys.getenv("OCLMATRIX_TEST_SEEDS"), ":")[[1]])
  count <- c(host = 2000, cpu = 60, gpu = 150, accelerator = 60)[[deviceType()]]
  if (length(asked) == 2) asked[1]:asked[2] else seq_len(count)
}

test_floats("random programs agree with base R step by step, and with themselves when fused", {
  withr::local_options(
    oclmatrix.lapack_below = 0,
    oclmatrix.verify = TRUE,
    # Integers that meet a fraction become doubles.
    oclmatrix.fallback = if (deviceHasDouble()) "warn" else "quiet"
  )
  faults <- function() {
    oclmatrix:::native(oclmatrix:::rust_listing())$devices[currentContext()][[1]]$faults
  }
  before <- faults()
  seeds <- seeds_for_device()
  # Floats have no oracle in base R, but the host's checks judge every result.
  problems <- by_base_r(c(
    if (deviceHasDouble()) lapply(seeds, check_program),
    lapply(seeds[seeds %% 3 == 0], check_program, type = "float")
  ))
  expect_identical(unlist(problems), character())
  expect_identical(faults(), before)
})
