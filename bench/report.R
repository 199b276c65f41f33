# Writes the table and the plot of docs/performance.md from the rows that the other scripts have
# added to the file BENCH_RESULTS:
#
#   export BENCH_RESULTS=results.csv SEED=2
#   for script in analyses products algebra maps corners host; do Rscript bench/$script.R; done
#   Rscript bench/report.R

rows <- utils::read.csv(Sys.getenv("BENCH_RESULTS"))
rows <- rows[!is.na(rows$speed), ]
titles <- c(
  analyses = "Whole analyses",
  products = "Products",
  algebra = "Factorizations and statistics",
  maps = "Maps, reductions and subscripts",
  corners = "Drawn shapes",
  host = "The host and PoCL"
)
geometric_mean <- function(x) sprintf("%.2f", exp(mean(log(x))))

table_of <- function(rows) {
  missed <- !is.na(rows$target) & rows$speed < rows$target
  speed <- ifelse(missed, paste0("**", rows$speed, "**"), rows$speed)
  cells <- list(
    paste0("`", rows$case, "`"),
    rows$ms,
    rows$peer,
    rows$peer_ms,
    speed,
    ifelse(is.na(rows$target), "", rows$target)
  )
  has_floor <- any(!is.na(rows$floor_ms))
  if (has_floor) {
    cells <- c(cells, list(ifelse(is.na(rows$floor_ms), "", rows$floor_ms)))
  }
  c(
    paste0("| Case | ms | Peer | Peer's ms | Speed | Target |", if (has_floor) " Floor, ms |"),
    paste0("|---|--:|---|--:|--:|--:|", if (has_floor) "--:|"),
    paste("|", do.call(paste, c(cells, sep = " | ")), "|")
  )
}

section_of <- function(script) {
  own <- rows[rows$script == script, ]
  about <- paste0("`bench/", script, ".R`, on ", toString(unique(own$hardware)), ".")
  if (script == "analyses") {
    about <- c(
      about,
      paste0(
        "The geometric mean beside PyTorch is ",
        geometric_mean(own$speed[own$peer == "PyTorch"]),
        "."
      )
    )
  }
  if (script == "corners") {
    large <- !is.na(own$target)
    about <- c(
      about,
      sprintf(
        "The geometric mean beside PyTorch is %s on %d large cases, and %s on %d small ones.",
        geometric_mean(own$speed[large]),
        sum(large),
        geometric_mean(own$speed[!large]),
        sum(!large)
      )
    )
    about <- c(about, "These are the large ones that miss the target.")
    own <- own[large & own$speed < own$target, ]
    own <- own[order(own$speed), ]
  }
  c("", paste("###", titles[[script]]), "", about, "", table_of(own))
}

page <- readLines("docs/performance.md")
kept <- page[seq_len(grep("^<!-- bench/report.R", page))]
writeLines(
  c(kept, unlist(lapply(intersect(names(titles), rows$script), section_of))),
  "docs/performance.md"
)

shown <- rows[
  rows$peer == "PyTorch" & rows$script %in% c("analyses", "products", "algebra", "maps"),
]
shown <- shown[order(shown$speed), ]
grDevices::png("docs/performance.png", 1100, 140 + 22 * nrow(shown), res = 110)
graphics::par(mar = c(4, 20, 1, 1), las = 1, cex = 0.8, yaxs = "i")
places <- seq_len(nrow(shown))
plot(
  shown$speed,
  places,
  type = "n",
  log = "x",
  yaxt = "n",
  bty = "n",
  ylim = c(0, nrow(shown) + 1),
  xlab = "Speed beside PyTorch; a tick marks the target",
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
