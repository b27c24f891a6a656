# Fits one case of benchmarks/lags.py with mgcv: Rscript lags.R FOLDER CURVED PEER
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
path <- function(name) file.path(arguments[1], name)
curved <- as.logical(arguments[2])
d <- read.csv(path("rows.csv"))
d$X <- as.matrix(read.csv(path("lags.csv")))
count <- ncol(d$X)
d$L <- matrix(1:count, nrow(d), count, byrow = TRUE)
d$place <- factor(d$place); d$year <- factor(d$year)
W <- as.matrix(read.csv(path("neighbours.csv"), header = FALSE))
field <- list(nb = setNames(apply(W > 0, 1, which, simplify = FALSE), levels(d$place)))
# A field times a covariate keeps its own level, which the lags give already. These columns are the rest of it.
spread <- with(eigen(diag(rowSums(W)) - W), vectors[, -nrow(W)] %*% diag(values[-nrow(W)]^-0.5))
d$slopes <- spread[as.integer(d$place), ] * (rowMeans(d$X) - mean(d$X))

ends <- range(d$X) + c(-1, 1) * diff(range(d$X)) / 100
knots <- list(L = 0:(count + 1), X = ends[1] + diff(ends) / 7 * (-3:10), season = c(1, max(d$season) + 1))
lagged <- if (curved) {
  y ~ te(X, L, bs = "ps", m = list(c(2, 2), c(0, 2)), k = c(10, count), np = FALSE)
} else {
  y ~ s(L, by = X, bs = "ps", m = c(0, 2), k = count)
}
formula <- update(lagged, ~ . + offset(log(population)) + s(place, bs = "mrf", xt = field) + slopes +
                    s(season, bs = "cp", k = 12) + s(year, bs = "re"))
given <- list(formula, data = d, family = nb(), knots = knots[c("L", if (curved) "X", "season")],
              paraPen = list(slopes = list(diag(nrow(W) - 1))))
took <- system.time(fit <- switch(arguments[3],
  bam = do.call(bam, given), discrete = do.call(bam, c(given, discrete = TRUE)), gam = do.call(gam, c(given, method = "REML"))
))

# The effect of the second value against the first, at each lag and then summed.
values <- scan(path("values.txt"), quiet = TRUE)
new <- d[rep(1, count + 1), ]
new$X <- values[1] + diff(values) * rbind(diag(count), 0)
rows <- predict(fit, new, type = "lpmatrix", discrete = FALSE)
rows <- sweep(rows[1:count, ], 2, rows[count + 1, ])
rows <- rbind(rows, colSums(rows))
write.csv(data.frame(estimate = rows %*% coef(fit), sd = sqrt(rowSums((rows %*% vcov(fit)) * rows)),
                     cpu = took[["user.self"]] + took[["sys.self"]], wall = took[["elapsed"]]),
          path("found.csv"), row.names = FALSE)
