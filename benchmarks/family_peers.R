# Fits one case of family_speed.py with an installed peer, and prints its result as a line of JSON.
#
#   Rscript family_peers.R FOLDER PEER FAMILY RESPONSE FIELD
#
# FOLDER holds table.csv, and vertices.csv, triangles.csv and edges.csv. FIELD is none, group, mesh or areas.
# The clock covers the fit with its standard errors.

args <- commandArgs(trailingOnly = TRUE)
peer <- args[2]; family <- args[3]; response <- args[4]; field <- args[5]
part <- function(name) read.csv(file.path(args[1], paste0(name, ".csv")))
suppressMessages({ library(peer, character.only = TRUE); library(survival) })

d <- part("table")
d$site <- factor(d$site)
d$grade <- factor(d$grade, c("none", "mild", "moderate", "severe"), ordered = TRUE)
d$use <- factor(d$use, c("forest", "crops", "pasture"))
right <- paste("~ x", if (field == "group") "+ (1 | site)")
formula <- as.formula(paste(response, right))

if (field == "mesh") {
  mesh <- make_mesh(d, c("east", "north"), mesh = fmesher::fm_rcdt_2d_inla(
    loc = as.matrix(part("vertices")), tv = as.matrix(part("triangles")) + 1L, extend = FALSE, refine = FALSE
  ))
}
if (field == "areas") {
  edges <- as.matrix(part("edges"))
  ids <- sort(unique(c(edges)))
  neighbours <- lapply(ids, function(id) match(c(edges[edges[, 1] == id, 2], edges[edges[, 2] == id, 1]), ids))
  names(neighbours) <- ids
  d$area <- factor(d$area, ids)
  right <- "~ x + s(area, bs = 'mrf', xt = list(nb = neighbours))"
}

# Each gives the log likelihood, and the slope of x in each part with its standard error.
result <- function(fit, slopes, errors, ...) list(log_likelihood = c(logLik(fit)), slopes = slopes, errors = errors, ...)
peers <- list(
  glmmTMB = function() {
    delta <- startsWith(family, "delta_")
    kind <- sub("^beta$", "beta_family", sub("delta_", "", family))
    fit <- glmmTMB(formula, d, family = get(kind)(), ziformula = as.formula(if (delta) right else "~0"))
    tables <- coef(summary(fit))
    # Its first part is the chance of a zero, and ours that of presence.
    result(fit, c(if (delta) -tables$zi["x", 1], tables$cond["x", 1]), c(if (delta) tables$zi["x", 2], tables$cond["x", 2]))
  },
  sdmTMB = function() {
    fit <- if (field == "mesh") sdmTMB(formula, d, mesh, family = get(family)())
      else sdmTMB(formula, d, spatial = "off", family = get(family)())
    table <- summary(fit$sd_report, "fixed")
    table <- table[rownames(table) %in% c("b_j", "b_j2"), ]
    slopes <- seq(2, nrow(table), 2)
    result(fit, table[slopes, 1], table[slopes, 2])
  },
  mgcv = function() {
    d$y <- switch(family, ordinal = as.integer(d$grade), multinomial = as.integer(d$use) - 1, cox = d$days)
    formula <- as.formula(paste("y", right))
    fit <- switch(family,
      ordinal = gam(formula, ocat(R = 4), d, method = "REML"),
      multinomial = gam(list(formula, as.formula(right)), multinom(K = 2), d, method = "REML", drop.unused.levels = FALSE),
      cox = gam(formula, cox.ph(), d, weights = died, method = "REML")
    )
    own <- names(coef(fit)) %in% c("x", "x.1")
    result(fit, coef(fit)[own], sqrt(diag(vcov(fit)))[own])
  },
  MASS = function() {
    fit <- polr(formula, d, Hess = TRUE, control = list(reltol = 1e-12))
    result(fit, coef(fit), sqrt(vcov(fit)["x", "x"]), first_row = predict(fit, d[1, ], type = "probs"))
  },
  nnet = function() {
    fit <- multinom(formula, d, trace = FALSE, reltol = 1e-12)
    result(fit, coef(fit)[, "x"], summary(fit)$standard.errors[, "x"], first_row = predict(fit, d[1, ], type = "probs"))
  },
  survival = function() {
    if (family == "cox") {
      fit <- coxph(formula, d)
      curve <- summary(survfit(fit, d[1, ]), c(100, 400))
      return(result(fit, coef(fit), sqrt(vcov(fit)), first_row = curve$surv, first_row_errors = curve$std.err))
    }
    # It models the log of the time, whose slope is minus the scale times the log hazard ratio.
    fit <- survreg(formula, d)
    slope <- -coef(fit)["x"] / fit$scale
    change <- c(0, -1 / fit$scale, -slope)
    result(fit, slope, sqrt(change %*% vcov(fit) %*% change))
  },
  flexsurv = function() {
    fit <- if (family == "weibull") flexsurvreg(formula, data = d, dist = "weibullPH") else {
      knots <- log(part("knots")$time)
      flexsurvspline(formula, d, knots = knots[-c(1, length(knots))], bknots = range(knots))
    }
    set.seed(1)
    curve <- summary(fit, d[1, ], t = c(100, 400), se = TRUE, B = 40000)[[1]]
    # Its errors for a spline's curve are below even the Weibull's, and a seventh below coxph's, so they are left out.
    errors <- if (family == "weibull") list(first_row_errors = curve$se)
    c(result(fit, fit$res["x", "est"], fit$res["x", "se"], first_row = curve$est), errors)
  }
)

clock <- system.time(found <- peers[[peer]]())
found$cpu <- clock[["user.self"]] + clock[["sys.self"]]
text <- function(name) sprintf('"%s": [%s]', name, paste(sprintf("%.9g", found[[name]]), collapse = ", "))
cat(sprintf('{"version": "%s", %s}\n', packageVersion(peer), paste(sapply(names(found), text), collapse = ", ")))
