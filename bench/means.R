# The geometric means of a script's rows, for that script to print and for report.R.

# How the names of a large analysis's rows end.
figures <- c(device = "on the device", whole = "in to out")

rows_of <- function(rows, figure) {
  rows[endsWith(as.character(rows$case), figures[[figure]]), ]
}

# Says so if some cases failed, since the mean of the others may flatter.
geometric_mean <- function(speeds) {
  count <- sum(!is.na(speeds))
  paste0(
    sprintf("%.2f", exp(mean(log(as.double(speeds)), na.rm = TRUE))),
    if (count < length(speeds)) sprintf(" (only %d of %d cases)", count, length(speeds))
  )
}

means <- list(
  analyses = function(rows) {
    whole <- rows_of(rows, "whole")
    c(
      sprintf(
        "Beside the faster of PyTorch and JAX, the geometric mean is %s with data on the device.",
        geometric_mean(rows_of(rows, "device")$speed)
      ),
      sprintf(
        "From R's data in to results out it is %s, and %s beside PyTorch from pinned memory.",
        geometric_mean(whole$speed),
        geometric_mean(whole$pinned_ms / whole$ms)
      )
    )
  },
  corners = function(rows) {
    large <- !is.na(rows$target)
    sprintf(
      "The geometric mean beside the faster of PyTorch and JAX is %s on %d %s cases.",
      c(geometric_mean(rows$speed[large]), geometric_mean(rows$speed[!large])),
      c(sum(large), sum(!large)),
      c("large", "small")
    )
  }
)
