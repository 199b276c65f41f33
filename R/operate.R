# Operations on values; src/rust/src/operate.rs is the other half.

rust_unary <- function(name, x) .External(oclmatrix_operate, "unary", name, x)
rust_binary <- function(name, x, y) .External(oclmatrix_operate, "binary", name, x, y)
rust_ternary <- function(name, x, y, z) .External(oclmatrix_operate, "ternary", name, x, y, z)
rust_sum_lines <- function(x, fold, margin, skip_missing) {
  .External(oclmatrix_operate, "sum_lines", x, fold, margin, skip_missing)
}
rust_spread <- function(x, margin, rows, cols, element, dim) {
  .External(oclmatrix_operate, "spread", x, margin, rows, cols, element, dim)
}
rust_reduce <- function(x, fold, margin, skip_missing) {
  .External(oclmatrix_operate, "reduce", x, fold, margin, skip_missing)
}
rust_scan <- function(x, fold) .External(oclmatrix_operate, "scan", x, fold)
rust_make <- function(x, element, dim, is_temporary = FALSE) {
  .External(oclmatrix_operate, "make", x, element, dim, is_temporary)
}
rust_is_unshared <- function(name, frame) .External(oclmatrix_operate, "is_unshared", name, frame)
rust_tell_postponed_warnings <- function() .External(oclmatrix_operate, "tell_postponed_warnings")
rust_refuses_host <- function() .External(oclmatrix_operate, "refuses_host")
rust_bare <- function(x, element) .External(oclmatrix_operate, "bare", x, element)
rust_download <- function(x) .External(oclmatrix_operate, "download", x)
rust_runs <- function(x, offsets, run) .External(oclmatrix_operate, "runs", x, offsets, run)
rust_synchronize <- function(x, wait) .External(oclmatrix_operate, "synchronize", x, wait)
rust_multiply <- function(x, y, form, takes_classes) {
  .External(oclmatrix_operate, "multiply", x, y, form, takes_classes)
}
rust_transpose <- function(x) .External(oclmatrix_operate, "transpose", x)
rust_pick_plain <- function(x, i, j, arity, drops) {
  .External(oclmatrix_operate, "pick_plain", x, i, j, arity, drops)
}
rust_assign_plain <- function(x, i, j, arity, value) {
  .External(oclmatrix_operate, "assign_plain", x, i, j, arity, value)
}
rust_pick <- function(x, i, j, layout, dim) {
  .External(oclmatrix_operate, "pick", x, i, j, layout, dim)
}
rust_assign <- function(x, i, j, layout, value) {
  .External(oclmatrix_operate, "assign", x, i, j, layout, value)
}
rust_factor <- function(method, inputs) .External(oclmatrix_operate, "factor", method, inputs)
rust_distances <- function(metric, inputs, packed) {
  .External(oclmatrix_operate, "distances", metric, inputs, packed)
}
