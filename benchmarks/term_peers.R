# Records what mgcv, glmmTMB and sdmTMB give for lags, priors, Leroux's prior, ns(), cut() and per= on splines.
# Run from the root: Rscript benchmarks/term_peers.R. It writes tests/data/terms, which tests/reference/test_terms.py reads.
suppressMessages({library(mgcv); library(splines); library(glmmTMB); library(sdmTMB)})
set.seed(1)
folder <- "tests/data/terms/"
places <- 12; periods <- 30; longest <- 4
cells <- expand.grid(east = 1:4, north = 1:3)
W <- 1 * (as.matrix(dist(cells)) == 1)
laplacian <- diag(rowSums(W)) - W
edges <- which(W == 1 & upper.tri(W), arr.ind = TRUE)

d <- expand.grid(t = 1:periods, area = 1:places)
d$x <- round(20 + 3 * as.vector(replicate(places, arima.sim(list(ar = 0.5), periods))), 2)
d$z <- round(runif(nrow(d), 0, 60), 4)
d$g <- c("a", "b", "c")[1 + d$area %% 3]
X <- sapply(0:longest, function(k) ave(d$x, d$area, FUN = function(v) c(rep(NA, k), head(v, periods - k))))
level <- 0.5 * backsolve(chol(0.4 * diag(places) + 0.6 * laplacian), rnorm(places))
slope <- 0.04 * (cells$east - 2.5)
eta <- level[d$area] + (X - 20) %*% c(0.01, 0.06, 0.08, 0.02, 0) + 0.3 * sin(d$z / 10 + d$area %% 3) +
  slope[d$area] * (rowMeans(X) - 20) + 0.15 * sin(X[, 2] / 2)
d$y <- round(eta + rnorm(nrow(d), 0, 0.3), 3)[, 1]
d$cases <- suppressWarnings(rpois(nrow(d), exp(2 + eta)))
write.csv(d, paste0(folder, "panel.csv"), row.names = FALSE, na = "", quote = FALSE)
write.csv(data.frame(from = edges[, 1], to = edges[, 2]), paste0(folder, "edges.csv"), row.names = FALSE, quote = FALSE)

kept <- !is.na(d$y)
d <- d[kept, ]
d$X <- X[kept, ]; d$L <- matrix(0:longest, nrow(d), longest + 1, byrow = TRUE)
d$mean_x <- rowMeans(d$X) - mean(d$X); d$lag2 <- d$X[, 3]
d$place <- factor(d$area); d$g <- factor(d$g); d$A <- diag(places)[d$area, ]
rownames(laplacian) <- colnames(laplacian) <- levels(d$place)
exact <- gam.control(epsilon = 1e-10, newton = list(conv.tol = 1e-9))
records <- list()
record <- function(case, quantity, values) {
  records[[length(records) + 1]] <<- data.frame(case, quantity, value = signif(as.vector(values), 9))
}
linear <- function(case, quantity, fit, rows) {
  record(case, quantity, rows %*% coef(fit))
  record(case, paste(quantity, "sd"), sqrt(rowSums((rows %*% vcov(fit)) * rows)))
}
# Cubic knots at equal steps over the range, widened by 1% at each end.
cubic <- function(v, count) {
  ends <- range(v) + c(-1, 1) * diff(range(v)) / 100
  ends[1] + diff(ends) / (count - 1) * (-3:(count + 2))
}
at_each_lag <- -1:(longest + 1)
# The rows of the predictor where the covariate is `value` at one lag and `usual` at the others, less those at `usual`.
by_lag <- function(fit, value, usual) {
  new <- d[rep(1, longest + 2), ]
  new$X <- usual + (value - usual) * rbind(diag(longest + 1), 0)
  rows <- predict(fit, new, type = "lpmatrix")
  sweep(rows[1:(longest + 1), ], 2, rows[longest + 2, ])
}

for (method in c("ML", "REML")) for (family in c("gaussian", "poisson")) {
  d$response <- if (family == "gaussian") d$y else d$cases
  case <- paste("lags", family, tolower(method))
  fit <- gam(response ~ s(L, by = X, bs = "ps", m = c(0, 2), k = longest + 1) + s(place, bs = "re"), family = family,
             data = d, knots = list(L = at_each_lag), method = method, control = exact)
  record(case, "loglik", -fit$gcv.ubre)
  linear(case, "by lag", fit, by_lag(fit, 21, 20))
  linear(case, "summed", fit, t(colSums(by_lag(fit, 21, 20))))
}

fit <- gam(y ~ te(X, L, bs = "ps", m = list(c(2, 2), c(0, 2)), k = c(10, longest + 1), np = FALSE) + s(place, bs = "re"),
           data = d, knots = list(X = cubic(d$X, 8), L = at_each_lag), method = "REML", control = exact)
linear("curved", "by lag at 25", fit, by_lag(fit, 25, 20))
linear("curved", "summed", fit, t(sapply(c(14, 17, 25), function(v) colSums(by_lag(fit, v, 20)))))

fit <- gam(y ~ s(L, by = X, bs = "ps", m = c(0, 2), k = longest + 1) + s(place, bs = "mrf", xt = list(penalty = laplacian)) +
             B, paraPen = list(B = list(diag(places - 1))), knots = list(L = at_each_lag), method = "REML", control = exact,
           data = within(d, B <- (A * mean_x) %*% with(eigen(laplacian), vectors[, -places] %*% diag(values[-places]^-0.5))))
record("varying", "fitted", fitted(fit)[1:40])

fit <- gam(y ~ lag2 + A, paraPen = list(A = list(diag(places), laplacian)), data = d, method = "ML", control = exact)
record("leroux", "loglik", -fit$gcv.ubre)
record("leroux", "rho", fit$sp[2] / sum(fit$sp))
record("leroux", "sd", sqrt(fit$reml.scale / sum(fit$sp)))

fit <- gam(y ~ g + s(z, by = g, id = 1, bs = "ps", k = 10), data = d, knots = list(z = cubic(d$z, 8)), method = "ML",
           control = exact)
record("per ml", "loglik", -fit$gcv.ubre)
record("per ml", "sds", sqrt(fit$reml.scale * c(1, fit$smooth[[1]]$S.scale / fit$sp)))
record("per reml", "fitted", fitted(update(fit, method = "REML"))[1:40])

tmb <- function(case, formula, ...) {
  fit <- glmmTMB(formula, data = d, family = poisson, ...)
  record(case, "loglik", logLik(fit))
  record(case, "slopes", fixef(fit)$cond[-1])
}
tmb("lag", cases ~ lag2 + (1 | place))
tmb("ns", cases ~ ns(z, 4) + (1 | place))
tmb("ns knots", cases ~ ns(z, knots = c(20, 30), Boundary.knots = c(5, 50)) + (1 | place))
tmb("cut", cases ~ cut(z, 4) + (1 | place))
tmb("cut breaks", cases ~ cut(z, c(-Inf, 10, 35, Inf), right = FALSE) + (1 | place))
tmb("held", cases ~ x + z + (1 | place), start = list(beta = c(0, 0.03, 0)), map = list(beta = factor(c(1, NA, 2))))

# For fixed effects, sdmTMB 1.1.0.9004 reads the second argument of normal() as a variance.
fit <- sdmTMB(cases ~ x + z + (1 | place), data = d, spatial = "off", family = poisson(),
              priors = sdmTMBpriors(b = normal(c(NA, 0.02, NA), c(NA, 0.005^2, NA))))
record("prior", "loglik", logLik(fit))
record("prior", "slopes", tidy(fit)$estimate[-1])
record("prior", "slopes sd", tidy(fit)$std.error[-1])

write.csv(do.call(rbind, records), paste0(folder, "peers.csv"), row.names = FALSE, quote = FALSE)
