"""Turns raw data into a competition's public and private parts, by a declarative recipe.

A bundled recipe is one file, recipes/COMPETITION.yaml. A new recipe key is declared in recipe.py
and read in recipe_parsing.py. pipeline.py calls the other modules in order.
"""

from benchmark.preparing.errors import PreparationError
from benchmark.preparing.manifest import Manifest
from benchmark.preparing.pipeline import prepare
from benchmark.preparing.preview import survey
from benchmark.preparing.raw_folder import gather_raw
from benchmark.preparing.recipe import SECRET_SEED_BITS, Recipe, bundled_recipe
from benchmark.preparing.recipe_parsing import parse_recipe

__all__ = [
    "SECRET_SEED_BITS",
    "Manifest",
    "PreparationError",
    "Recipe",
    "bundled_recipe",
    "gather_raw",
    "parse_recipe",
    "prepare",
    "survey",
]
