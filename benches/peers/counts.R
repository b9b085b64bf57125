# Hidden counts in the package unmarked. It prints its results and its time, a number on each line.
#
# Usage: counts.R woodpeckers|survey SITES.csv VISITS K [STARTS...]
#
# The file has a row for each site and year: `site`, the counts, the site's three covariates, and those of each visit.

suppressMessages(library(unmarked))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.matrix(read.csv(arguments[2], header = FALSE))
visits <- as.integer(arguments[3])
K <- as.integer(arguments[4])
years <- nrow(rows) / length(unique(rows[, 1]))

by_site <- function(columns) matrix(t(rows[, columns]), ncol = years * length(columns), byrow = TRUE)
frame <- function(names) {
  each <- length(names)
  own <- lapply(seq_len(each), function(k) by_site(4 + visits + k + each * (seq_len(visits) - 1)))
  sites <- setNames(as.data.frame(by_site(1 + visits + 1:3)[, 3 * years - 2:0]), c("a", "b", "c"))
  unmarkedFramePCO(by_site(1 + seq_len(visits)), siteCovs = sites, obsCovs = setNames(own, names), numPrimary = years)
}
timed <- function(work) {
  seconds <- system.time(fit <- suppressWarnings(work))[["elapsed"]]
  list(fit = fit, seconds = seconds)
}

if (arguments[1] == "woodpeckers") {
  data <- frame(c("date", "int"))
  found <- timed(pcountOpen(~ a + I(a^2) + b + c, ~1, ~1, ~ date + I(date^2) + int + I(int^2), data, K = K, control = list(maxit = 500)))
  numbers <- c(found$seconds, -found$fit@negLogLike, SE(found$fit))
} else {
  # One likelihood at the given values. The time of two sites is taken from that of four, which leaves out the setting up.
  data <- frame("p")
  starts <- as.numeric(arguments[-(1:4)])
  once <- function(sites) {
    timed(pcountOpen(~a, ~b, ~c, ~p, data[sites, ], K = K, dynamics = "autoreg", starts = starts, se = FALSE, control = list(maxit = 0)))
  }
  once(1:2)
  two <- once(1:2)
  four <- once(1:4)
  numbers <- c((four$seconds - two$seconds) / 2 * numSites(data), -four$fit@negLogLike)
}
writeLines(format(numbers, digits = 15, trim = TRUE))
