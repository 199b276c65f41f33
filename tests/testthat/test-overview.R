test_that("the page of what runs where is that of today's stand-ins and methods", {
  served <- oclmatrix:::served_functions()
  expect_identical(
    served[c("pt", "solve", "median")],
    list(pt = c("q", "df"), solve = c("a", "b"), median = "x")
  )
  partly <- names(Filter(is.character, oclmatrix:::left_to_base))
  expect_identical(setdiff(partly, names(served)), character())
  page <- test_path("../../man/oclmatrix-functions.Rd")
  skip_if_not(file.exists(page), "needs the source")
  expect_identical(setdiff(oclmatrix:::overview_section(), readLines(page)), character())
})
