"""The commands, by subject. Each returns its exit status, or None for 0.

`cli` imports all of these modules at start-up. Django, polars, docker and requests are therefore
imported inside functions, so that a command loads only what it uses.
"""
