# Prints the authors and the licence of each bundled crate, from a file of `cargo metadata`.

crates <- jsonlite::fromJSON(commandArgs(TRUE))$packages
crates <- crates[!is.na(crates$source), ]
authors <- vapply(crates$authors, function(names) toString(sub(" *<.*", "", names)), "")
authors <- ifelse(nzchar(authors), authors, paste("the contributors to", crates$repository))
writeLines(c(
  "This package is built with these Rust crates, whose sources are in src/rust/vendor.tar.xz.",
  "",
  paste0(crates$name, " ", crates$version, " (", crates$license, "): ", authors)
))
