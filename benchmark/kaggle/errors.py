class KaggleError(Exception):
    """A fault that the operator can mend or wait out. The message never holds a credential."""
