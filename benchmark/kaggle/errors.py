class KaggleError(Exception):
    """A fault that the operator can fix or wait out. The message never holds a credential."""
