# Fits the peers to the table in tests/data/observations, and records their results beside it.
# Run by observation_peers.py, which writes that table.
suppressMessages({library(glmmTMB); library(mgcv); library(survival)})
folder <- commandArgs(TRUE)[1]
d <- read.csv(file.path(folder, "table.csv"), stringsAsFactors = TRUE)
d$id <- factor(d$id); d$year <- factor(d$year); d$row <- factor(seq_len(nrow(d)))
rows <- list()
keep <- function(case, peer, loglik, slope, se, dispersion = NA) {
  rows[[case]] <<- data.frame(case, peer = paste(peer, packageVersion(peer)), loglik = as.numeric(loglik), slope, se, dispersion)
}
tmb <- function(case, ...) {
  m <- do.call(glmmTMB, list(..., data = d))
  x <- summary(m)$coefficients$cond["x", ]
  keep(case, "glmmTMB", logLik(m), x[[1]], x[[2]], unname(fixef(m)$disp["geartrawl"]))
}
surv <- function(case, formula, dist, ...) {
  m <- do.call(survreg, list(formula, data = d, dist = dist, ...))
  keep(case, "survival", logLik(m), coef(m)[["x"]], sqrt(vcov(m)["x", "x"]))
}

tmb("weights_gaussian", y ~ x + (1 | id), weights = d$w)
tmb("weights_nbinom2", catch ~ x + (1 | id), weights = d$se * 2, family = nbinom2)
tmb("se", estimate ~ x + (1 | row), dispformula = ~ 0 + offset(log(se)))
tmb("words", state ~ x + (1 | id), family = binomial)
for (family in c("gaussian", "nbinom1", "nbinom2", "gamma", "tweedie", "beta", "student")) {
  response <- c(gaussian = "uneven", student = "uneven", nbinom1 = "catch", nbinom2 = "catch", gamma = "amount", tweedie = "biomass", beta = "share")[[family]]
  own <- switch(family, gamma = Gamma("log"), beta = beta_family(), student = t_family(), tweedie = glmmTMB::tweedie(),
                nbinom1 = glmmTMB::nbinom1(), nbinom2 = glmmTMB::nbinom2(), gaussian())
  held <- if (family == "student") list(map = list(psi = factor(NA)), start = list(psi = log(5)))
  do.call(tmb, c(list(paste0("dispersion_", family), as.formula(paste(response, "~ x + (1 | id)")), dispformula = ~ gear + x, family = own), held))
}
tmb("dispersion_zi_nbinom2", inflated ~ x, dispformula = ~ gear, ziformula = ~ 1, family = glmmTMB::nbinom2())
tmb("dispersion_group", uneven ~ x, dispformula = ~ gear + (1 | id))

surv("censored_gaussian", Surv(lower, upper, type = "interval2") ~ x, "gaussian")
surv("censored_student", Surv(lower, upper, type = "interval2") ~ x, "t", parms = 5)
surv("censored_lognormal", Surv(exp(lower), exp(upper), type = "interval2") ~ x, "lognormal")
surv("censored_rounded", Surv(floor(y), floor(y) + 1, type = "interval2") ~ x, "gaussian", weights = d$w)
surv("censored_exponential", Surv(exp(lower), exp(upper), type = "interval2") ~ x, "exponential")
surv("censored_dispersion", Surv(lower, upper, type = "interval2") ~ x + strata(gear), "gaussian")

# Counts below 10, and above 24, are known only as that. mgcv's standard errors use the expected information.
hidden <- cbind(ifelse(d$cases < 10, 9.5, pmin(d$cases, 24.5)), ifelse(d$cases < 10, -Inf, ifelse(d$cases > 24, Inf, d$cases)))
m <- gam(hidden ~ x + offset(log(pop)), data = d, family = cpois(), method = "ML")
keep("censored_poisson", "mgcv", logLik(m), coef(m)[["x"]], NA)

write.csv(do.call(rbind, rows), file.path(folder, "peers.csv"), row.names = FALSE)
