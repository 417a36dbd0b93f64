"""The two papers' recipes through `mapsoil`, to a million cells on all cores. They have no peer."""

from harness import Row, clock
from region import Region

from scorpan import jobs
from scorpan.core.feedback import Feedback

# The target, the sites and the covariates.
SIZES = {"pittman": ("stock_t_ha", 144, 34), "beucher": ("acid", 5885, 14)}


def stages(region, recipe, target, sites, **options):
    """The seconds up to the explanation, and those after it began."""
    given = {"samples": region.samples(sites), "covariates": region.layers, "target": target}
    times = [clock()]
    feedback = Feedback(info=lambda text: text.startswith("Explaining") and times.append(clock()))
    jobs.mapsoil(**given, **options, recipe=recipe, output=region.folder / "run", feedback=feedback)
    return times[1] - times[0], clock() - times[1]


def rows(folder):
    for recipe, (target, sites, width) in SIZES.items():
        stages(Region(folder / f"warm-{recipe}", 40, 4), recipe, target, 60, trials=0)
        mapping, explaining = stages(Region(folder / recipe, 1000, width), recipe, target, sites)
        work = f"{recipe}, {sites:,} sites and {width} covariates"
        yield Row(f"{work}: explaining", explaining, "training and mapping", mapping, 1)
