"""Errors, by whose fault they are."""


class GradingFault(Exception):
    """Our fault: wrong answers, a crash or an exceeded cap. The submission is not to blame."""


class UnknownGrader(LookupError):
    """No grader is declared for this competition and version."""


class InvalidDeclaration(ValueError):
    """A grader's declaration is wrong."""


class Unreadable(Exception):
    """A file cannot be read as a table at all. The message is for whoever made the file."""
