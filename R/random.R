#' R's own random numbers, drawn on the device
#'
#' `gpuRunif()` and `gpuRnorm()` give what [runif()] and [rnorm()] would after the same
#' [set.seed()], and leave `.Random.seed` as they would. So a script gives the same results with
#' either, and may mix them. The numbers are equal to the last bit. Only an R that was compiled to
#' fuse multiplications with additions, as on ARM, may differ in the last digits.
#'
#' That holds on the device for R's default generators, the Mersenne Twister and inversion. With
#' any other [RNGkind()], or with parameters for which R skips draws, such as an `sd` of zero, R
#' draws the numbers and they are uploaded.
#'
#' @param n How many numbers to draw; if it has several elements, its length.
#' @param min,max,mean,sd As in base R, on the device or not.
#' @return A `gpuVector` of doubles. `gpuMatrix(gpuRnorm(n * p), n, p)` makes a matrix of it, and
#'   leaves it on the device.
#' @examples
#' set.seed(1)
#' gpuRnorm(3)
#' set.seed(1)
#' rnorm(3)
#' @export
gpuRunif <- function(n, min = 0, max = 1) {
  count <- count_of_draws(n)
  is_regular <- is_plain(min) && is_plain(max) && count > 1
  width <- if (is_regular) for_draws(max, count) - for_draws(min, count)
  if (!is_regular || !all(is.finite(width) & width > 0) || !has_default_generator(count, 1)) {
    return(drawn_by_base("runif", count, min, max))
  }
  unstandardize(draw_uniform(count), for_draws(min, count), width)
}

#' @rdname gpuRunif
#' @export
gpuRnorm <- function(n, mean = 0, sd = 1) {
  count <- count_of_draws(n)
  is_regular <- is_plain(mean) &&
    is_plain(sd) &&
    all(is.finite(mean)) &&
    all(is.finite(sd) & sd > 0)
  if (!is_regular || !has_default_generator(count, 2)) {
    return(drawn_by_base("rnorm", count, mean, sd))
  }
  unstandardize(
    draw_normal(count),
    for_draws(mean, count),
    for_draws(sd, count)
  )
}

count_of_draws <- function(n) {
  if (length(n) == 1) check_count(ordinary(n), "n") else length(n)
}

# A parameter as doubles, which are recycled over the draws without a warning.
for_draws <- function(x, count) {
  if (length(x) == 1) {
    as.double(ordinary(x))
  } else {
    change_type(broadcast(x, 0, c(count, 1)), "double")
  }
}

drawn_by_base <- function(name, count, ...) {
  reason <- "R draws these numbers itself"
  gpuVector(on_host(name, list(count, ...), reason, "never"))
}

# Whether the first `kinds` of RNGkind() are the defaults, and the seed is one that R leaves alone.
has_default_generator <- function(count, kinds) {
  if (!exists(".Random.seed", globalenv(), inherits = FALSE)) {
    set.seed(NULL)
  }
  seed <- globalenv()$.Random.seed
  count > 1 &&
    all((RNGkind() == c("Mersenne-Twister", "Inversion", ""))[seq_len(kinds)]) &&
    is.integer(seed) &&
    length(seed) == 626 &&
    seed[2] %in% 1:624 &&
    !identical(seed[-(1:2)], integer(624)) &&
    !native(.External(C_lacks_doubles))
}

current_seed <- function() globalenv()$.Random.seed[-1]

# A long jump takes milliseconds, so this comes once the device has its work.
use_up_words <- function(count) {
  home <- globalenv()
  home$.Random.seed[-1] <- native(.External(C_seed_after, current_seed(), count))
}

draw_uniform <- function(count) {
  uniforms <- native(.External(C_draw, current_seed(), count, FALSE))
  use_up_words(count)
  uniforms
}

# In the tails, the last digits hang on how the C library rounds a logarithm. So R itself takes the
# few numbers, about one in 4000, for which that is a close call.
draw_normal <- function(count) {
  uniforms <- native(.External(C_draw, current_seed(), count, TRUE))
  normals <- synchronize(unary("sure qnorm", uniforms), wait = FALSE)
  use_up_words(2 * count)
  doubtful <- positions_where(is.na(normals))
  if (length(doubtful) == 0) {
    return(normals)
  }
  scatter(normals, list(doubtful), stats::qnorm(ordinary(gather(uniforms, list(doubtful)))))
}
