# Usage: local_kriging.R POINTS PLACES OUTPUT
# Prints the seconds that gstat takes to fit a variogram and krige from 32 neighbours.
# POINTS has x, y and z, and PLACES has x and y. Reading and writing are not timed.
source("timing.R")
suppressMessages(library(gstat))

points <- read.csv(given[1])
points <- points[!duplicated(points[c("x", "y")]), ]
places <- read.csv(given[2])
set.seed(1)
spent <- seconds({
  # All pairs of 200,000 points would take longer than the kriging.
  some <- points[sample(nrow(points), min(nrow(points), 15000)), ]
  model <- suppressWarnings(fit.variogram(variogram(z ~ 1, ~ x + y, some), vgm(c("Exp", "Sph"))))
  kriged <- krige(z ~ 1, ~ x + y, points, places, model, nmax = 32, debug.level = 0)
})
write.csv(data.frame(z = kriged$var1.pred), given[3], row.names = FALSE)
cat(spent, "\n")
