"""From raw data to a competition's public and private parts, by a declarative recipe."""

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.gathering import gather_raw
from benchmark.preparing.manifest import Manifest
from benchmark.preparing.preparation import prepare
from benchmark.preparing.recipe import SECRET_SEED_BITS, Recipe, bundled_recipe
from benchmark.preparing.recipe_parsing import parse_recipe
from benchmark.preparing.surveying import survey
from graders.progress import Progress

__all__ = [
    "SECRET_SEED_BITS",
    "Manifest",
    "PreparationError",
    "Progress",
    "Recipe",
    "bundled_recipe",
    "gather_raw",
    "parse_recipe",
    "prepare",
    "survey",
]
