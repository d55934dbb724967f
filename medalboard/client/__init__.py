"""Talking to a site through its API. Nothing here imports Django, or needs a site's home."""
