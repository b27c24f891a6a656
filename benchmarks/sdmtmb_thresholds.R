# Simulates responses with threshold effects at the points in tests/data/simulated/points, and records sdmTMB's fits.
# Run from the project's folder: Rscript benchmarks/sdmtmb_thresholds.R

library(sdmTMB)
points <- function(name) read.csv(file.path("tests/data/simulated/points", name))
out <- "tests/data/simulated/thresholds"

set.seed(1)
d <- points("points.csv")[c("x", "y", "z")]
n <- nrow(d)
d$depth <- round(rnorm(n), 2)
rest <- 0.5 * sin(d$x / 1.5) * cos(d$y / 2) + (0.2 + 0.3 * cos(d$x / 2)) * d$z
shapes <- list(breakpt = 0.9 * pmin(d$depth, 0.3), logistic = 1.8 * plogis(log(19) * (d$depth + 0.2) / 0.8) - 1)
families <- list(gaussian = gaussian(), poisson = poisson(), binomial = binomial(), tweedie = tweedie())
for (shape in names(shapes)) {
  eta <- rest + shapes[[shape]]
  d[[paste0(shape, "_gaussian")]] <- round(rnorm(n, eta, 0.5), 3)
  d[[paste0(shape, "_poisson")]] <- rpois(n, exp(1 + eta))
  d[[paste0(shape, "_binomial")]] <- rbinom(n, 1, plogis(0.5 + 2 * eta))
  d[[paste0(shape, "_tweedie")]] <- round(rgamma(n, 2 * rpois(n, 2 * exp(eta / 2)), 4 * exp(-eta / 2)), 3)
}
write.csv(d, file.path(out, "points.csv"), row.names = FALSE, quote = FALSE)

triangulation <- fmesher::fm_rcdt_2d_inla(
  loc = as.matrix(points("mesh_vertices.csv")), tv = as.matrix(points("mesh_triangles.csv")) + 1
)
mesh <- make_mesh(d, c("x", "y"), mesh = triangulation)

# sdmTMB keeps each row on the side of the breakpoint where its search began, so from the default start of 0 it
# maximises the likelihood of a curve that jumps at 0. It is also run with the breakpoint held at geovary's estimate.
held <- c(gaussian = 0.2539, poisson = 0.2471, binomial = 0.03, tweedie = 0.0867)
record <- function(shape, family, breakpoint = NULL) {
  response <- paste0(shape, "_", family)
  control <- if (is.null(breakpoint)) sdmTMBcontrol() else sdmTMBcontrol(
    start = list(b_threshold = cbind(c(1, breakpoint))), map = list(b_threshold = factor(c(1, NA))), multiphase = FALSE
  )
  formula <- as.formula(sprintf("%s ~ z + %s(depth)", response, shape))
  fit <- sdmTMB(formula, d, mesh, family = families[[family]], spatial_varying = ~ 0 + z, control = control)
  table <- tidy(fit)
  own <- table[grepl("^depth-", table$term), ]
  data.frame(
    response, held = !is.null(breakpoint), parameter = sub("depth-", "", own$term), estimate = signif(own$estimate, 6),
    se = signif(own$std.error, 4), log_likelihood = round(as.numeric(logLik(fit)), 5), df = attr(logLik(fit), "df")
  )
}
rows <- lapply(names(families), function(family) {
  rbind(record("logistic", family), record("breakpt", family), record("breakpt", family, held[[family]]))
})
write.csv(do.call(rbind, rows), file.path(out, "sdmtmb.csv"), row.names = FALSE, quote = FALSE)
cat("sdmTMB", format(packageVersion("sdmTMB")), "\n")
