library(testthat)
library(oclmatrix)

test_check("oclmatrix")
