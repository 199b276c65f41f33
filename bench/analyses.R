# The analyses of jobs.R. A small one is timed beside base R, and a large one beside the faster of
# PyTorch and JAX: with the data on the device, and from R's data in to results out.
#
#   Rscript bench/analyses.R [pattern of the cases to run]

source("bench/harness.R")
source("bench/jobs.R")
source("bench/means.R")

for (name in names(jobs)) {
  job <- jobs[[name]]
  size <- shrunk(job$sizes[[1]])
  versus_base(label(name, size), job$run, job$data(size[1], size[2]), 1, in_to_out = TRUE)

  size <- shrunk(job$sizes[[2]])
  operands <- job$data(size[1], size[2])
  cases <- vapply(figures, label, "", name = name, shape = size)
  versus(cases[["device"]], job$run, operands, twins(job$twin), 1)
  versus(cases[["whole"]], job$run, operands, twins(job$twin), 1, in_to_out = TRUE)
}

report()
writeLines(means$analyses(do.call(rbind, results)))
