from .base import Algorithm, Extent, Group, Number, RasterDestination
from .shared import LEVEL, MASK, MODEL, MODEL_COVARIATES, SCHEDULER, THREADS


class Predict(Algorithm):
    title = "Predict a map"
    section = Group.MAPS
    keywords = "predict, map, uncertainty, interval, probability, area of applicability"
    summary = (
        "Applies a model to every cell, with its uncertainty.\n\n"
        "Only the maps that you ask for are computed."
    )
    parameters = (
        MODEL,
        MODEL_COVARIATES,
        MASK,
        Extent("EXTENT", "Extent", "Map only this rectangle.", advanced=True),
        LEVEL,
        Number(
            "THRESHOLD",
            "Threshold",
            "The value whose chance of being exceeded is mapped.",
            advanced=True,
        ),
        SCHEDULER,
        THREADS,
        RasterDestination(
            "OUTPUT",
            "Prediction",
            "The amount; or the class, numbered from 1 in sorted order, with its label.",
            required=True,
        ),
        RasterDestination("PROBABILITY", "Probability", "For classes: a band per class."),
        RasterDestination("INTERVAL", "Interval", "For amounts: the bands lower, upper and width."),
        RasterDestination(
            "EXCEEDANCE", "Exceedance", "For amounts: the chance of exceeding the threshold."
        ),
        RasterDestination("MEMBERS", "Members", "Each learner's own map, a band each."),
        RasterDestination(
            "APPLICABILITY",
            "Applicability",
            "How unlike the samples each cell is, and whether the model's scores hold there.",
        ),
    )
