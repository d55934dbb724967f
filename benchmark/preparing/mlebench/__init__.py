"""Preparing MLE-bench's competitions. Recipes that YAML cannot express need the extra `data`.

Each is a function in `recipes/` that reads a `Download` and writes upstream's files, byte for byte,
to an `Output`. `pipeline` runs and verifies a recipe, `preparation` adds the download, and `batch`
does that for many competitions. The last two also serve the bundled recipes in YAML.
"""
