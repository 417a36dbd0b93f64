"""From any source to its layer."""

from .array_layer import ArrayLayer
from .file_layer import FileLayer
from .layer import Layer
from .source import ArraySource, RasterLike, as_source


def open_layer(raster: RasterLike) -> Layer:
    source = as_source(raster)
    return ArrayLayer(source) if isinstance(source, ArraySource) else FileLayer(source)
