# Writes the tables and the plot of docs/performance.md from the rows that the other scripts have
# added to the file BENCH_RESULTS. A case that was run again replaces its earlier row.
#
#   export BENCH_RESULTS=results.csv SEED=2
#   for s in analyses products algebra maps everyday scripts corners copies host; do
#     Rscript bench/$s.R
#   done
#   Rscript bench/report.R

source("bench/means.R")

rows <- utils::read.csv(Sys.getenv("BENCH_RESULTS"), colClasses = c(failure = "character"))
# The same product is timed beside CLBlast too, with another target.
rows <- rows[!duplicated(rows[c("script", "case", "target")], fromLast = TRUE), ]
titles <- c(
  analyses = "Whole analyses",
  products = "Products",
  algebra = "Factorizations and statistics",
  maps = "Maps, reductions and subscripts",
  everyday = "Sorting, groups, `apply()` and random numbers",
  scripts = "Everyday scripts",
  corners = "Drawn shapes",
  copies = "Private copies and checks for writes",
  host = "The host and PoCL"
)

misses <- function(rows) {
  (rows$speed < rows$target) %in% TRUE
}

speeds_of <- function(rows) {
  ifelse(misses(rows), paste0("**", round(rows$speed, 2), "**"), round(rows$speed, 2))
}

# From a named list of columns, less the empty ones.
markdown <- function(columns) {
  columns <- Filter(function(column) !all(is.na(column)), columns)
  cells <- lapply(unname(columns), function(column) ifelse(is.na(column), "", column))
  rules <- ifelse(names(columns) %in% c("Case", "Peer"), "---", "--:")
  if (length(columns) > 0) {
    c(
      "",
      paste("|", paste(names(columns), collapse = " | "), "|"),
      paste0("|", paste(rules, collapse = "|"), "|"),
      paste("|", do.call(paste, c(cells, sep = " | ")), "|")
    )
  }
}

table_of <- function(rows) {
  markdown(list(
    Case = sprintf("`%s`", rows$case),
    ms = rows$ms,
    Peer = rows$peer,
    `Peer's ms` = rows$peer_ms,
    Speed = speeds_of(rows),
    Target = rows$target,
    `PyTorch, ms` = rows$torch_ms,
    `JAX, ms` = rows$jax_ms,
    `Floor, ms` = replace(rows$floor_ms, rows$peer %in% "copy", NA)
  ))
}

# One line for each analysis, from the rows of its two figures.
table_of_figures <- function(parts) {
  analysis <- function(rows) sub(", [^,]*$", "", rows$case)
  cases <- unique(unlist(lapply(parts, analysis)))
  parts <- lapply(parts, function(rows) rows[match(cases, analysis(rows)), ])
  beside_peers <- function(rows) {
    list(PyTorch = rows$torch_ms, JAX = rows$jax_ms, Speed = speeds_of(rows))
  }
  markdown(c(
    list(Case = sprintf("`%s`", cases), `Ours, on the device` = parts$device$ms),
    beside_peers(parts$device),
    list(`Ours, in to out` = parts$whole$ms),
    beside_peers(parts$whole),
    list(`PyTorch, pinned` = parts$whole$pinned_ms)
  ))
}

sections <- lapply(intersect(names(titles), rows$script), function(script) {
  own <- rows[rows$script == script, ]
  body <- if (script == "analyses") {
    parts <- sapply(names(figures), rows_of, rows = own, simplify = FALSE)
    c(
      "Times are in milliseconds, and the target is 1.",
      table_of_figures(parts),
      "",
      "Small ones are timed from R's data in to results out.",
      table_of(own[!own$case %in% do.call(rbind, parts)$case, ])
    )
  } else if (script == "corners") {
    missed <- own[misses(own), ]
    c("These are the large ones that miss the target.", table_of(missed[order(missed$speed), ]))
  } else {
    table_of(own)
  }
  failed <- own[nzchar(own$failure), ]
  c(
    "",
    paste("###", titles[[script]]),
    "",
    paste0("`bench/", script, ".R`, on ", toString(unique(own$hardware)), "."),
    if (script %in% names(means)) means[[script]](own),
    body,
    if (nrow(failed) > 0) c("", sprintf("- `%s` failed: %s", failed$case, failed$failure))
  )
})

page <- readLines("docs/performance.md")
kept <- page[seq_len(grep("^<!-- bench/report.R", page))]
writeLines(c(kept, unlist(sections)), "docs/performance.md")

shown <- rows[rows$peer %in% c("PyTorch", "JAX") & rows$script != "corners" & !is.na(rows$speed), ]
shown <- shown[order(shown$speed), ]
grDevices::png("docs/performance.png", 1200, 140 + 22 * nrow(shown), res = 110)
graphics::par(mar = c(4, 26, 1, 1), las = 1, cex = 0.8, yaxs = "i")
places <- seq_len(nrow(shown))
plot(
  shown$speed,
  places,
  type = "n",
  log = "x",
  yaxt = "n",
  bty = "n",
  xlim = range(1, shown$speed, shown$target, na.rm = TRUE),
  ylim = c(0, nrow(shown) + 1),
  xlab = "Speed beside the faster of PyTorch and JAX; a tick marks the target",
  ylab = ""
)
graphics::axis(2, places, shown$case, tick = FALSE)
graphics::abline(v = 1, col = "grey50")
graphics::segments(
  1,
  places,
  shown$speed,
  lwd = 7,
  lend = 1,
  col = ifelse(shown$speed < 1, "#D55E00", "#0072B2")
)
graphics::points(shown$target, places, pch = "|")
invisible(grDevices::dev.off())
