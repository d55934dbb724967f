class UpstreamError(Exception):
    """A file of upstream's that cannot be used. The message names it and says how to mend it."""
