class CannotMeasure(Exception):
    """A model or a document cannot be used. The message says how to mend it."""
