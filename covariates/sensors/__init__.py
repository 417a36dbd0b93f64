"""Dense readings of yield monitors and proximal sensors, from points to a surface."""
