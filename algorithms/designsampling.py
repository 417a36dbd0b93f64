from dataclasses import replace

from ..samples.options import DESIGN_METHODS
from .base import Algorithm, Choice, FeatureSource, Group, Integer, Raster, Symbols, TableOutput
from .shared import COVARIATES, KINDS, MASK, REPORT, SEED, THREADS, labelled


class DesignSampling(Algorithm):
    title = "Design a sampling"
    section = Group.SAMPLES
    keywords = "sampling design, cLHS, Latin hypercube, stratified random, survey, fieldwork"
    summary = (
        "Chooses where to take new samples.\n\n"
        "Use the Latin hypercube to train a model, and the stratified random design to audit a map."
    )
    parameters = (
        COVARIATES,
        Integer(
            "COUNT",
            "Number of samples",
            "How many new places to choose.",
            minimum=1,
            preset=100,
            required=True,
        ),
        Choice(
            "METHOD",
            "Method",
            "The Latin hypercube covers the covariates' ranges. The stratified random design "
            "gives each point a weight, for unbiased estimates.",
            options=labelled(DESIGN_METHODS, "Conditioned Latin hypercube", "Stratified random"),
            default="clhs",
        ),
        replace(MASK, label="Area to sample", help="Polygons or a raster. No point lies outside."),
        FeatureSource(
            "EXISTING",
            "Existing samples",
            "The Latin hypercube fills the gaps that these leave.",
            shape="Point",
        ),
        Raster(
            "COST",
            "Cost",
            "Cheap cells are preferred, and nodata cells are never chosen.",
            advanced=True,
        ),
        *KINDS,
        SEED,
        THREADS,
        TableOutput(
            "OUTPUT",
            "Places to sample",
            "The new points.",
            shape="Point",
            style=Symbols(label="id"),
            required=True,
        ),
        REPORT,
    )
