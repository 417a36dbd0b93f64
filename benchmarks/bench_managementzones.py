"""The variance that zones explain in a wheat field, beside k-means with a majority filter."""

from harness import DATA
from rasterio.features import sieve

from scorpan import jobs
from scorpan.tests.support.farm import burn, explained, filtered_k_means, wheat_maps

HEADER = ["zones", "MIN_AREA", "Scorpan", "k-means, filtered and sieved", "without the sieve"]


def rows(folder):
    maps, output = folder / "wheat.tif", folder / "zones.gpkg"
    image = wheat_maps(DATA, maps)
    for count in (2, 3, 4, 5):
        usual = filtered_k_means(image, count, 3)
        for hectares in (0.1, 0.5, 1):
            jobs.managementzones(maps=maps, count=count, min_area=hectares, output=output)
            found = burn(output, maps), sieve(usual, round(100 * hectares), mask=usual > 0), usual
            yield [str(count), f"{hectares} ha", *(f"{explained(image, z):.2%}" for z in found)]
