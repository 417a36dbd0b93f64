"""The names by which people know targets and their maps."""

from ..models.model import Model
from ..models.recipes import RECIPES
from ..models.response import Response


def display_name(response: Response) -> str:
    return response.title or response.name


def map_title(model: Model) -> str:
    """With the recipe, unless that is the default."""
    recipe, name = model.record.get("recipe"), display_name(model.response)
    return f"{name} ({recipe})" if recipe and recipe != RECIPES["best"].title else name
