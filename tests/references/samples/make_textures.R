# Writes textures.csv: for each whole percent of clay, the class at each whole percent of sand.
#
#   Rscript make_textures.R AQP_SOURCE/R/texture.R SOILTEXTURE_SOURCE/R
#
# USDA comes from aqp 2.3.2 (ssc_to_texcl), which settles borders. HYPRES and the German triangle
# come from soiltexture 1.5.3 (TT.points.in.classes), which names every class that touches a point.

paths <- commandArgs(trailingOnly = TRUE)
for (file in c(paths[1], list.files(paths[2], full.names = TRUE))) source(file)

lattice <- subset(expand.grid(SAND = 0:100, CLAY = 0:100), SAND + CLAY <= 100)
lattice$SILT <- 100 - lattice$SAND - lattice$CLAY
touching <- function(system) {
  # The package's trigonometry moves border points by a rounding error, so look all around them.
  found <- 0
  for (angle in 0:11 * pi / 6 + 0.1) {
    near <- transform(lattice, SAND = SAND + 0.01 * cos(angle), CLAY = CLAY + 0.01 * sin(angle))
    near$SILT <- 100 - near$SAND - near$CLAY
    found <- found + TT.points.in.classes(near, system, tri.pos.tst = FALSE)
  }
  apply(found > 0, 1, function(row) paste(colnames(found)[row], collapse = "/"))
}
classes <- list(
  usda = ssc_to_texcl(lattice$SAND, lattice$CLAY, as.is = TRUE),
  hypres = touching("HYPRES.TT"),
  ka5 = touching("DE.BK94.TT")
)
# Runs of one class are written as "class*length".
runs <- function(row) with(rle(row), paste0(values, "*", lengths, collapse = " "))
rows <- lapply(classes, function(class) tapply(unname(class), lattice$CLAY, runs))
write.csv(data.frame(clay = 0:100, rows), "textures.csv", row.names = FALSE, quote = FALSE)
