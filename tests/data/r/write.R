# Writes the files in this folder: Rscript write.R
plain <- data.frame(id = c("01", "02", "03"), name = c("\u00c9vora", NA, "Beja"), n = c(3L, 4L, 120L), x = c(0.1, NA, -2.5))
saveRDS(plain, "t.rds")
save(plain, file = "t.RData", compress = "xz")

typed <- data.frame(
  f = factor(c("b", "a", NA), c("b", "a")),
  season = factor(c("wet", "dry", "wet"), c("wet", "dry"), ordered = TRUE),
  day = as.Date(c("2020-01-31", NA, "1960-02-01")),
  moment = as.POSIXct("2020-07-01 12:00", tz = "Europe/Lisbon") + 0:2,
  seen = c(TRUE, NA, FALSE),
  count = c(1L, NA, 3L),
  row.names = c("x", "y", "z")
)
typed$scaled <- scale(1:3)
typed$zone <- structure(c(2, 1, 2), labels = c(south = 1, north = 2), class = c("haven_labelled", "vctrs_vctr", "double"))
typed$geometry <- structure(list(c(0, 0), c(1, 0), c(2, 0)), class = c("sfc_POINT", "sfc"))
class(typed) <- c("sf", "tbl_df", "tbl", "data.frame")
model <- lm(x ~ n, plain)
half <- function(x) x / 2
save(model, plain, typed, half, file = "several.rda", version = 2)
