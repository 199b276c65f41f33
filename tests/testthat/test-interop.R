test_everywhere("generics that look at the class give base R's answers", {
  withr::local_pdf(NULL)
  calls <- alist(
    diff(X),
    diff(X, 2),
    diff(X, 1, 2),
    diff(X, 9),
    diff(X, 0),
    sort(X, TRUE),
    sort(X, index.return = TRUE),
    as.table(X),
    all.equal(X, X[] + 1),
    barplot(X),
    marginSums(X, 1),
    summary(X),
    quantile(X),
    unique(X),
    stats::lm.fit(cbind(1, X), 1:4)$rank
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
