# Sourced by the test scripts: runs steps, each with a log in the folder $logs, and counts outcomes.

rm -rf "$logs"
mkdir -p "$logs"
# Drivers keep their compiled kernels here, which makes later runs faster.
export XDG_CACHE_HOME="$PWD/target/cache"

step() {
  local outcome=ok
  "$1" >"$logs/$1.log" 2>&1 || { outcome=FAILED; touch "$logs/$1.failed"; }
  echo "$outcome: $1 (at $SECONDS s)"
}

# The R tests whose files match a pattern (=), or all others (!).
r_tests() {
  Rscript -e 'files <- commandArgs(TRUE)
              results <- as.data.frame(testthat::test_dir("tests/testthat", files[1], invert = files[2] == "!",
                package = "oclmatrix", load_package = "installed", reporter = "summary", stop_on_failure = FALSE))
              bad <- results$failed > 0 | results$error | results$warning > 0
              cat("test result:", sum(!bad & !results$skipped), "passed;", sum(bad), "failed\n")
              quit(status = any(bad))' "$@"
}
in_new_processes='faults|limits|masking|modest|report|sessions|spoiled|writes'
in_floats='floats|programs'

total() { cat "$logs"/*.log | grep -a '^test result' | grep -oE "[0-9]+ $1" | awk '{sum += $1} END {print sum + 0}'; }

summarize() {
  local failed mark
  failed=$(total failed)
  for mark in "$logs"/*.failed; do
    [ -e "$mark" ] || continue
    tail -n 150 "${mark%.failed}.log"
    grep -aqE '^test result.* [1-9][0-9]* failed' "${mark%.failed}.log" || failed=$((failed + 1))
  done
  echo "$(total passed) passed, $failed failed"
  [ "$failed" = 0 ]
}
