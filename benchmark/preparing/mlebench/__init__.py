"""Recipes for MLE-bench's competitions that YAML cannot express. They need the extra `data`.

Each is a function in `recipes/` that reads a `Download` and writes upstream's files, byte for byte,
to an `Output`. `facts.json` has upstream's checksums, and `pipeline.py` runs and verifies a recipe.
"""
