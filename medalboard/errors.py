class Refused(Exception):
    """A command cannot do what was asked. The message is for the user."""
