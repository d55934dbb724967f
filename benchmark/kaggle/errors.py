class KaggleError(Exception):
    """A fault that the operator can fix or wait out. The message never holds a credential."""


class DataWithheld(KaggleError):
    """This account cannot have one competition's data, though it may have another's."""


class RulesNotAccepted(DataWithheld):
    pass
