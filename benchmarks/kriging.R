# Usage: kriging.R SAMPLES PLACES OUTPUT, all CSV. Global ordinary kriging of `value`, with the best
# of a spherical, exponential and Gaussian variogram. Prints the seconds, without R's start.
source("timing.R")
suppressMessages(library(gstat))

samples <- read.csv(given[1])
places <- read.csv(given[2])
took <- seconds({
  empirical <- variogram(value ~ 1, ~ x + y, samples)
  model <- suppressWarnings(fit.variogram(empirical, vgm(c("Sph", "Exp", "Gau"))))
  kriged <- krige(value ~ 1, ~ x + y, samples, places, model, debug.level = 0)
})
write.csv(kriged, given[3], row.names = FALSE)
cat(took, "\n")
