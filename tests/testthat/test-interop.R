test_everywhere("generics that look at the class give base R's answers", {
  withr::local_pdf(NULL)
  calls <- alist(
    diff(X),
    diff(X, 2),
    diff(X, 1, 2),
    by_base_r(diff(X, 9)),
    diff(X, 0),
    by_base_r(sort(X, TRUE)),
    by_base_r(sort(X, index.return = TRUE)),
    by_base_r(as.table(X)),
    by_base_r(all.equal(X, X[] + 1)),
    by_base_r(barplot(X)),
    by_base_r(marginSums(X, 1)),
    by_base_r(summary(X)),
    by_base_r(quantile(X)),
    by_base_r(unique(X)),
    by_base_r(stats::lm.fit(cbind(1, X), 1:4)$rank)
  )
  for (x in list(
    labelled_matrix(c(3, 1, 4, 1, 5, 9, 2, 6), 4, 2),
    c(a = 2L, b = 7L, c = 1L, d = 8L)
  )) {
    expect_as_base(calls, list(X = x), 1e-15)
  }
  expect_output(print(marginSums(G(1, 2, 3), 1)), "gpuVector of 2")
})

test_everywhere("all.equal() compares the elements of every kind of vector", {
  for (x in list(c(0.5, 2), 1:2, c(TRUE, NA))) {
    expect_true(all.equal(gpuVector(x), x))
    expect_false(isTRUE(all.equal(gpuVector(x), rev(x))))
  }
})
